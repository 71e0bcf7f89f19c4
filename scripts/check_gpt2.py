"""Checks each operation on GPT-2's embedding table, and the histogram of its every tensor, against NumPy.

Downloads the checkpoint (548 MB) into the Hugging Face cache, and is skipped if the hub does not give it.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from checking import Array, Command, run_checks, same
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors.numpy import load_file

INPUT = "model.safetensors --tensor wte.weight"
LEVELS = "--levels pow2:-24:14 --absolute"


def magnitudes(tensor: Array) -> Array:
    levels = np.exp2(np.arange(-24, 15, dtype=np.float32))
    return np.bincount(np.digitize(np.abs(tensor).ravel(), levels), minlength=len(levels) + 1).astype(np.uint32)


def histogram(table: Array) -> tuple[str, dict[str, Array]]:
    return f"histogram {INPUT} {LEVELS}", {"counts": magnitudes(table)}


def every_histogram(tensors: dict[str, Array]) -> tuple[str, dict[str, Array]]:
    rows = np.stack([magnitudes(tensors[name]) for name in sorted(tensors)])
    expected = {"counts_by_tensor": rows, "counts": rows.sum(axis=0, dtype=np.uint32)}
    return f"histogram model.safetensors --tensor * {LEVELS}", expected


def argmax(table: Array) -> tuple[str, dict[str, Array]]:
    return f"argmax {INPUT} --axis 1", {"indices": table.argmax(axis=1).astype(np.int32)}


def median(table: Array) -> tuple[str, dict[str, Array]]:
    middle = np.argsort(table, axis=1, kind="stable")[:, (table.shape[1] - 1) // 2]
    values = table[np.arange(len(table)), middle]
    return f"median {INPUT} --axes 1", {"values": values, "indices": middle.astype(np.int32)}


def top_k(table: Array) -> tuple[str, dict[str, Array]]:
    return f"topk {INPUT} --k 5", {"indices": np.argsort(-table, axis=1, kind="stable")[:, :5].astype(np.int32)}


def quantile(table: Array) -> tuple[str, dict[str, Array]]:
    return f"quantile {INPUT} --q 0.001,0.999", {"values": np.quantile(table, [0.001, 0.999], method="lower")}


def check(checkpoint: Path, line: str, expected: dict[str, Array], command: Command) -> None:
    (command.folder / "model.safetensors").symlink_to(checkpoint)
    found = command.results(line)
    for name, array in expected.items():
        same(found[name], array)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the ipusim command")
    binary = parser.parse_args().binary
    try:
        checkpoint = Path(hf_hub_download("openai-community/gpt2", "model.safetensors"))
    except (HfHubHTTPError, LocalEntryNotFoundError, ConnectionError) as refusal:
        print(f"Skipped, because the hub did not give GPT-2: {refusal}")
        return
    tensors = load_file(checkpoint)
    cases = {case.__name__: case(tensors["wte.weight"]) for case in [histogram, argmax, median, top_k, quantile]}
    cases["every histogram"] = every_histogram(tensors)
    run_checks(binary, ((name, partial(check, checkpoint, *case)) for name, case in cases.items()))


if __name__ == "__main__":
    main()
