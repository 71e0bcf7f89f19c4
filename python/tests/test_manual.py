"""The Python in the manual and in docstrings runs."""

import doctest
import importlib
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_pages_python_runs(page):
    shutil.copytree(ROOT / "profiles", "profiles")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {})


@pytest.mark.parametrize("module", ["ipusim", "ipusim._study", "ipusim.popxl"])
def test_docstrings_are_right(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed
