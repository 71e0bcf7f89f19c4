"""Checks the histogram, argmax and median of GPT-2's embedding table against NumPy.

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


def histogram(table: Array) -> tuple[str, dict[str, Array]]:
    levels = np.exp2(np.arange(-24, 15, dtype=np.float32))
    counts = np.bincount(np.digitize(np.abs(table).ravel(), levels), minlength=len(levels) + 1)
    return f"histogram {INPUT} --levels pow2:-24:14 --absolute", {"counts": counts.astype(np.uint32)}


def argmax(table: Array) -> tuple[str, dict[str, Array]]:
    return f"argmax {INPUT} --axis 1", {"indices": table.argmax(axis=1).astype(np.int32)}


def median(table: Array) -> tuple[str, dict[str, Array]]:
    middle = np.argsort(table, axis=1, kind="stable")[:, (table.shape[1] - 1) // 2]
    values = table[np.arange(len(table)), middle]
    return f"median {INPUT} --axes 1", {"values": values, "indices": middle.astype(np.int32)}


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
    table = load_file(checkpoint)["wte.weight"]
    cases = [histogram, argmax, median]
    run_checks(binary, ((case.__name__, partial(check, checkpoint, *case(table))) for case in cases))


if __name__ == "__main__":
    main()
