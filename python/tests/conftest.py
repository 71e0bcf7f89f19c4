"""The tests run on the installed package."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command() -> Callable[..., Any]:
    """Runs the `ipusim` command with `--json`, and gives what it printed."""

    def run(*arguments: object) -> Any:
        return json.loads(subprocess.check_output([sys.executable, "-m", "ipusim", *map(str, arguments), "--json"]))

    return run
