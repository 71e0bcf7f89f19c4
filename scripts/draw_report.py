"""Redraws docs/report.png, from the command at the top of docs/reports.md."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from browsers import Browser

PICTURE = Path(__file__).parent.parent / "docs/report.png"
COMMANDS = ["median random:f32:200000 --explain --profile median.ron", "report median.ron --html median.html"]
WIDTH = 1200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ipusim", type=Path, help="the binary to run")
    binary = parser.parse_args().ipusim.resolve()
    page = Browser("chromium", dark=False)
    with page.driver, tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS:
            subprocess.check_output([binary, *command.split()], cwd=folder)
        page.open(Path(folder, "median.html"), WIDTH)
        page.value("document.documentElement.style.overflow = 'hidden'")
        page.value(
            "show({step: largest(steps.map(step => step.vertices ? step.end - step.start : 0), 0, steps.length)})"
        )
        page.resize(WIDTH, round(page.value("byId('charts').getBoundingClientRect().bottom")) + 12)
        page.driver.save_screenshot(PICTURE)


if __name__ == "__main__":
    main()
