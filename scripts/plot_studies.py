"""Redraws the plots in docs/studies.md, by taking each from its example study's own page."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the ipusim command")
    binary = parser.parse_args().binary.resolve()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for study in sorted(ROOT.glob("profiles/studies/*.ron")):
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run([binary, "study", study, "--out", folder], check=True, stdout=subprocess.DEVNULL)
                page.goto(Path(folder, "results.html").as_uri())
                page.locator(".plots section").first.screenshot(path=ROOT / f"docs/plots/{study.stem}.png")


if __name__ == "__main__":
    main()
