"""Opens pages from files in headless Chromium or Firefox. Each browser and its driver must be on PATH."""

import shutil
import sys
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement

BROWSERS = ["chromium", "firefox"]
# Runs before a page's own scripts.
WATCH_ERRORS = """() => {
    window.problems = [];
    addEventListener("error", event => problems.push(event.message));
}"""


def program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"{name} is not on PATH")


def start(browser: str, dark: bool) -> WebDriver:
    scheme = 0 if dark else 1
    if browser == "firefox":
        firefox = webdriver.FirefoxOptions()
        firefox.binary_location, firefox.enable_bidi = program("firefox-esr"), True
        firefox.add_argument("-headless")
        firefox.set_preference("layout.css.prefers-color-scheme.content-override", scheme)
        return webdriver.Firefox(firefox, webdriver.FirefoxService(program("geckodriver")))
    chromium = webdriver.ChromeOptions()
    chromium.binary_location, chromium.enable_bidi = program("chromium"), True
    # Chromium's sandbox does not start as root, which is what containers run as.
    for flag in ["--headless", "--no-sandbox", "--disable-dev-shm-usage"]:
        chromium.add_argument(flag)
    chromium.add_argument(f"--blink-settings=preferredColorScheme={scheme}")
    return webdriver.Chrome(chromium, webdriver.ChromeService(program("chromedriver")))


class Browser:
    """One window, used as a reader would use it."""

    def __init__(self, name: str, dark: bool) -> None:
        self.driver = start(name, dark)
        self.driver.script.pin(WATCH_ERRORS)

    def open(self, path: Path, width: int, height: int = 1000) -> None:
        self.driver.get(path.resolve().as_uri())
        self.resize(width, height)

    def resize(self, width: int, height: int) -> None:
        window = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(window, {"width": width, "height": height})
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def value(self, expression: str, *arguments: object) -> Any:
        """Firefox runs a driver's scripts apart from the page's, unless the page makes the function itself."""
        return self.driver.execute_script(
            f"return window.Function({f'return {expression}'!r})(...arguments)", *arguments
        )

    def find(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def point(self, chart: str, column: int, row: int) -> ActionChains:
        """Starts with the pointer on a pixel of a chart."""
        self.value("byId(arguments[0]).scrollIntoView({block: 'center'})", chart)
        box = self.value("byId(arguments[0]).getBoundingClientRect().toJSON()", chart)
        left, top = self.value("[MARGIN.left, MARGIN.top]")
        actions = ActionChains(self.driver, duration=0)
        x, y = int(box["left"] + 0.5) + left + column, int(box["top"] + 0.5) + top + row
        pointer: Any = actions.w3c_actions.pointer_action
        pointer.move_to_location(x, y)
        actions.w3c_actions.key_action.pause()
        return actions

    def hover(self, chart: str, column: int, row: int) -> str:
        self.point(chart, column, row).perform()
        return self.find("#tip").text

    def enter(self, selector: str, text: str) -> None:
        self.find(selector).clear()
        self.find(selector).send_keys(text, Keys.ENTER)
