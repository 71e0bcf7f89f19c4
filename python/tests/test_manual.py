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
    shutil.copytree(ROOT / "examples", "examples")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert blocks
    names = {}
    exec(compile("\n".join(blocks), page, "exec"), names)
    for test in [test for name, test in names.items() if name.startswith("test_")]:
        for value in test.pytestmark[0].args[1]:
            test(value)


@pytest.mark.parametrize("module", ["ipusim", "ipusim._study", "ipusim.popxl", "ipusim.vertex"])
def test_docstrings_are_right(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed
