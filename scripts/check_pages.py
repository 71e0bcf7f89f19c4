"""Uses ipusim's pages, opened from files, in headless Chromium and Firefox.

python scripts/check_pages.py target/release/ipusim
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from browsers import BROWSERS, Browser
from selenium.webdriver import Keys

Checks = Iterator[tuple[str, bool]]

NAME = "</script><img src=x onerror=alert(1)>"
FILES = {
    "names.ron": f"""(
        tiles: 16,
        inputs: [(name: "=1+1", source: "random:f16:8x1000")],
        steps: [ArgMax(name: "{NAME}", input: "=1+1", output: "best", axis: 1)],
        outputs: ["best"],
    )""",
    "counts.ron": """(
        inputs: [(name: "x", source: "random:f32:200000")],
        steps: [Histogram(input: "x", output: "y", levels: [0])],
        outputs: ["y"],
    )""",
    "study.ron": """(workload: "counts.ron", estimate: true, axes: [
        Levels(["pow2:-4:4", "0,1", "even:0:1:100"]), Tiles([1, 4, 1500]), Mapping(["linear", "transposed"]),
    ])""",
}
COMMANDS = [
    "run names.ron --profile names.profile.ron",
    "run names.ron --target bow --set workers=8 --profile bow.ron",
    "median random:f32:512x768 --axes 1 --explain --profile median.ron",
    # One tile in the middle of the chip holds all the data, and sends it in step 2.
    "argmax random:f32:9000 --mapping tile:777 --plan poplibs --profile lone.ron",
    "report names.profile.ron --html names.html",
    "report lone.ron --html lone.html",
    "report old.ron --html old.html",
    "diff names.profile.ron bow.ron --html diff.html",
    "study study.ron --out .",
]
OLD_PROFILE = Path(__file__).parent.parent / "tests/cli/samples/profile-v1.ron"
# A driver may put the pointer a pixel from where it was told to, so ask where it is.
WATCH_PIXEL = """timeline.addEventListener("mousemove", ({ clientX, clientY }) => {
    const { left, top } = timeline.getBoundingClientRect();
    const [x, y] = [clientX - Math.round(left), clientY - Math.round(top)].map(Math.floor);
    window.pixel = [...timeline.getContext("2d").getImageData(x, y, 1, 1).data];
})"""


def numbers(text: str) -> list[int]:
    return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", text)]


def view(page: Browser) -> list[int]:
    """The first and last cycle, then the first and last tile."""
    return numbers(page.find("#view").text)


def sorted_by(page: Browser, table: str, header: str, shown: str) -> list[str]:
    """Clicks a heading, and gives the column called `shown`."""
    headings = {heading.text: heading for heading in page.find_all(f"{table} th")}
    headings[header].click()
    column = "[...arguments[0].closest('table').tBodies[0].rows].map(r => r.cells[arguments[0].cellIndex].textContent)"
    return list(page.value(column, headings[shown]))


def click_step(page: Browser, kind: str) -> list[str]:
    """Clicks the first row of one step of this kind, and gives its cells."""
    rows = "[...document.querySelectorAll('#steps tbody tr')].map(row => [...row.cells].map(cell => cell.textContent))"
    at, cells = next((at, row) for at, row in enumerate(page.value(rows)) if row[1] == kind and row[4] == "1")
    page.find(f"#steps tbody tr:nth-child({at + 1}) td:nth-child(2)").click()
    return list(cells)


def lone_tile(page: Browser) -> Checks:
    width, height = page.value("[timeline.chart.width, timeline.chart.height]")
    column = page.value("Math.floor(timeline.chart.x(middle(span(777, 2))))")
    page.value(WATCH_PIXEL)
    rows = range(777 * height // 1472 - 3, 777 * height // 1472 + 4)
    seen = [(page.hover("timeline", column, row), page.value("pixel")) for row in rows]
    orange = [tip for tip, (red, _, blue, _) in seen if red > 2 * blue]
    yield "hover describes the one busy tile where it is drawn", len(orange) == 1 and "Tile 777:" in orange[0]
    yield "hover beside it describes idle tiles", sum("(sync)" in tip for tip, _ in seen) == len(rows) - 1
    click_step(page, "compute")
    page.find("#slowest").click()
    row = page.value("Math.floor(timeline.chart.y(view.lane + 0.5))")
    yield "hover names the vertex", "Vertices: argmax_gather" in page.hover("timeline", width // 2, row)
    tips = [page.hover("memory", 777 * width // 1472 + shift, 100) for shift in range(-2, 3)]
    yield "hover reaches the fullest tile", sum(tip.startswith("Tile 777:") for tip in tips) == 1


def peak(page: Browser, folder: Path) -> Checks:
    memory = json.loads((folder / "median.json").read_text())["memory"]
    largest = page.find_all("table")[-1].text.split("\n")[1].rsplit(" ", 1)[0]
    column = page.value("fullestSteps.findIndex(step => step?.live === peak.bytes)")
    tip = page.hover("live", column + 1, 60)
    words = [memory["peak_step"], f"{memory['peak_tile_bytes']:,} bytes", f"tile {memory['peak_tile']}"]
    yield "the chart reaches the peak, and says what is live", all(word in tip for word in [*words, f"{largest}: "])
    yield "the headline names the same step", memory["peak_step"] in page.find("dl").text


def navigation(page: Browser) -> Checks:
    whole = view(page)
    name, _, text, *_ = click_step(page, "compute")
    cycles = numbers(text)[0]
    start, end, *_ = view(page)
    yield "a row zooms to its step", cycles <= end - start <= 2 * cycles and end - start < whole[1] / 2
    title = page.find("#detail-title").text
    yield "a row opens its step", title.startswith(name) and "Its vertices" in page.find("#detail").text
    yield "it shows the step's loops", "slots a trip" in page.find("#detail pre").text
    page.enter("#tile", "900")
    yield "it goes to a tile", view(page)[2:] == [892, 907]
    page.find("#slowest").click()
    slowest = numbers(page.find("#detail p").text.split("slowest is")[1])[0]
    yield "it goes to the slowest tile", view(page)[2] <= slowest <= view(page)[3]

    page.enter("#tile", "900")
    start, end, *_ = view(page)
    chart = page.find("#timeline")
    chart.send_keys(Keys.ARROW_RIGHT, Keys.ARROW_DOWN)
    moved = view(page)
    yield "arrows pan", moved[0] > start and abs(moved[1] - moved[0] - end + start) <= 1 and moved[2:] == [896, 911]
    chart.send_keys("+]")
    closer = view(page)
    yield "keys zoom", abs(2 * (closer[1] - closer[0]) - end + start) <= 3 and closer[3] - closer[2] == 7
    drag = page.point("timeline", 400, 200).key_down(Keys.SHIFT).click_and_hold().move_by_offset(-200, -150)
    drag.release().key_up(Keys.SHIFT).perform()
    yield "a drag with Shift pans", all(now > was for now, was in zip(view(page), closer, strict=True))
    chart.send_keys("n")
    yield "n opens the next step", page.find("#detail-title").text != title
    page.find("#reset").click()
    yield "the button resets", view(page) == whole and not page.find("#detail").is_displayed()

    page.point("timeline", 100, 100).click_and_hold().move_by_offset(200, 60).release().perform()
    yield "a drag zooms", view(page)[0] > 0 and view(page)[3] - view(page)[2] < 400
    page.point("timeline", 100, 100).double_click().perform()
    yield "a double click resets", view(page) == whole
    tip = page.hover("timeline", 300, 20)
    page.point("timeline", 300, 20).click().perform()
    yield "a click opens the step under it", page.find("#detail-title").text.startswith(tip.split("\n")[0])
    click_step(page, "exchange")
    yield "an exchange opens to its ports", re.search(r"tile \d+ receives", page.find("#detail").text) is not None


def step_sorting(page: Browser) -> Checks:
    first = page.value("[...document.querySelectorAll('#steps tbody tr')].map(row => row.cells[2].textContent)")
    for order in ("descending", "ascending"):
        *device, _, _, _ = [numbers(cell)[0] for cell in sorted_by(page, "#steps", "Cycles", "Cycles")]
        hosts_last = all(" host " in row.text for row in page.find_all("#steps tbody tr")[-3:])
        yield f"steps sort {order}, host last", device == sorted(device, reverse=order == "descending") and hosts_last
    yield "a third click restores program order", sorted_by(page, "#steps", "Cycles", "Cycles") == first


def median(page: Browser, folder: Path) -> Checks:
    yield from peak(page, folder)
    yield from navigation(page)
    yield from step_sorting(page)
    lines = """Math.max(...[...document.querySelectorAll("td")].map(cell => cell.offsetHeight)) / 21"""
    yield "no cell is wrapped to a sliver", page.value(lines) < 5


def study(page: Browser) -> Checks:
    table = "main > section:first-of-type"
    levels = list(dict.fromkeys(sorted_by(page, table, "levels", "levels")))
    yield "levels sort by how many they are", levels == ["0,1", "pow2:-4:4", "even:0:1:100"]
    for _ in range(2):
        yield "failed points sort last", sorted_by(page, table, "Cycles", "Caveat")[-6:] == ["does not fit"] * 6
    tips = page.value("[...document.querySelectorAll('svg title')].map(title => title.textContent.split('\\n')[0])")
    has_unit = r"[\d,]+ (cycles|bytes)$|.*does not fit"
    yield "tooltips have units", len(tips) > 18 and all(re.match(has_unit, tip) for tip in tips)
    outside = """[...document.querySelectorAll("svg text")].filter(text => {
        const [box, all] = [text.getBBox(), text.ownerSVGElement.viewBox.baseVal];
        return box.x < 0 || box.x + box.width > all.width || box.y + box.height > all.height;
    }).length"""
    yield "no label is cut off", page.value(outside) == 0


def names(page: Browser) -> Checks:
    if page.find_all("#steps"):
        click_step(page, "compute")
    text = page.find("main").text
    yield "names stay text", NAME in text and "=1+1" in text and not page.find_all("img")


def diff(page: Browser) -> Checks:
    yield from names(page)
    words = ["workers=8 (was 6)", "Extrapolated", "total microseconds"]
    yield "it says what it compares", all(word in page.find("main").text for word in words)


def old(page: Browser) -> Checks:
    click_step(page, "compute")
    yield "it opens a step", "argmax_rows" in page.find("#detail").text
    yield "it says what it lacks", "version 1 lacks listings" in page.find("main").text


def any_page(page: Browser, dark: bool) -> Checks:
    red = numbers(page.value("getComputedStyle(document.body).backgroundColor"))[0]
    yield "it follows the colour scheme", (red < 128) == dark
    too_wide = "[...document.querySelectorAll('html, .scroll')].filter(box => box.scrollWidth > box.clientWidth).length"
    yield "nothing is wider than the window", page.value(too_wide) == 0
    problems = page.value("[...problems, ...performance.getEntriesByType('resource').map(entry => entry.name)]")
    yield " ".join(["it has no errors and fetches nothing", *problems]), not problems


def check_all(binary: Path, folder: Path, browsers: list[str]) -> Checks:
    for name, text in FILES.items():
        (folder / name).write_text(text)
    shutil.copy(OLD_PROFILE, folder / "old.ron")
    for command in [*COMMANDS, "report median.ron --html median.html --json"]:
        printed = subprocess.check_output([binary, *command.split()], cwd=folder)
    (folder / "median.json").write_bytes(printed)
    pages: dict[str, Callable[[Browser], Checks]] = {
        "lone": lone_tile,
        "median": lambda page: median(page, folder),
        "names": names,
        "old": old,
        "diff": diff,
        "results": study,
    }
    for browser in browsers:
        for dark, width in [(False, 900), (True, 1400)]:
            page = Browser(browser, dark)
            with page.driver:
                for name, check in pages.items():
                    page.open(folder / f"{name}.html", width)
                    for checks in (check(page), any_page(page, dark)):
                        yield from ((f"{browser} at {width}, {name}: {what}", passed) for what, passed in checks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ipusim", type=Path, help="the binary to check")
    parser.add_argument("--browser", choices=BROWSERS, action="append", help="only this one")
    arguments = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name, passed in check_all(arguments.ipusim.resolve(), Path(folder), arguments.browser or BROWSERS):
            if not passed:
                print("FAILED", name)
            results.append(passed)
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
