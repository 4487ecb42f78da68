"""Works the page in a real browser, with the mouse and the keys, and reads what Plotly has drawn."""

import contextlib
import csv
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from harness import wait_for

PLACE = """const [plot, x, y] = arguments;
plot.scrollIntoView({block: "nearest"});
const {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
return [box.left + xaxis._offset + xaxis.d2p(x),
        box.top + yaxis._offset + (y === null ? yaxis._length / 2 : yaxis.d2p(y))];"""
TRACES = """const list = (numbers) => numbers && Array.from(numbers, (one) => one?.length ? list(one) : one);
return (arguments[0].data ?? []).filter((trace) => !trace.fill).map(({name, x, y, z, zmin, zmax}) =>
  JSON.stringify({name, x: list(x), y: list(y), z: list(z), zmin, zmax}));"""


class Browser:
    def __init__(self, driver: Any, downloads: Path):
        self.driver, self.downloads = driver, downloads

    def open(self, address: str) -> None:
        """Opens a page with none of the choices that an earlier test has made."""
        self.driver.get("about:blank")
        origin = "http://" + address.split("/")[0]
        self.driver.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"})
        self.driver.get_log("browser")
        self.driver.get(f"http://{address}/")

    def __getitem__(self, selector: str) -> Any:
        return self.driver.find_element("css selector", f"#{selector}")

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def says(self, selector: str, text: str) -> None:
        try:
            wait_for(lambda: text in self[selector].text, f"{text!r} in {selector}")
        except AssertionError as error:
            raise AssertionError(f"{error}, which has {self[selector].text!r}; {self.errors()}") from None

    def shows(self, plot: str, key: str, value: object) -> None:
        wait_for(lambda: self[plot].get_attribute(f"data-{key}") == str(value), f"{value} {key} in {plot}")

    def choose(self, name: str, text: str) -> None:
        """Chooses the option of a list that begins with `text`."""

        def options() -> list[Any]:
            script = "return [...arguments[0].options].filter((one) => one.text.startsWith(arguments[1]))"
            return self.run(script, self[name], text)

        wait_for(options, f"{text!r} in the list {name}")[0].click()

    def type(self, selector: str, text: object) -> None:
        self[selector].clear()
        self[selector].send_keys(str(text))

    def traces(self, plot: str) -> list[dict[str, Any]]:
        """The lines or the pictures of a plot, with NaN where they have no number."""
        found = [json.loads(trace) for trace in self.run(TRACES, self[plot])]
        return [
            {k: np.array(v, float) if isinstance(v, list) else v for k, v in one.items()} for one in found
        ]

    def draws(self, plot: str, key: str, expected: Any, index: int = 0, **tolerance: float) -> None:
        """Waits until the numbers `key` of one of a plot's traces are the expected ones."""

        def drawn() -> Any:
            return (self.traces(plot)[index:] or [{}])[0].get(key)

        def agrees() -> bool:
            found = drawn()
            return np.shape(found) == np.shape(expected) and np.allclose(
                found, expected, equal_nan=True, **tolerance
            )

        try:
            wait_for(agrees, f"the expected {key} in {plot}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{drawn()}\nis not\n{expected}\n{self.errors()}") from None

    def layout(self, plot: str, path: str) -> Any:
        return self.run(f"return arguments[0]._fullLayout?.{path}", self[plot])

    def _mouse(self, plot: str, points: Sequence[tuple[float, float | None]]) -> tuple[Any, list[list[int]]]:
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        wait_for(
            lambda: self.layout(plot, "width") == self[plot].get_property("clientWidth"), f"the plot {plot}"
        )
        places = [[round(at) for at in self.run(PLACE, self[plot], float(x), y)] for x, y in points]
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(*places[0]).pause(0.1)
        return actions, places[1:]

    def point(self, plot: str, x: float, y: float | None = None, clicks: int = 0) -> None:
        """Moves the mouse to a place that is given in the plot's own units."""
        actions, _ = self._mouse(plot, [(x, y)])
        for _ in range(clicks):
            actions.pointer_action.click()
        actions.perform()

    def drag(self, plot: str, *points: tuple[float, float | None]) -> None:
        actions, places = self._mouse(plot, points)
        actions.pointer_action.pointer_down()
        for place in places:
            actions.pointer_action.move_to_location(*place).pause(0.1)
        actions.pointer_action.pointer_up()
        actions.perform()

    def download(self, plot: str) -> list[list[str]]:
        self[f"{plot}-tools .download"].click()
        (path,) = wait_for(
            lambda: [p for p in self.downloads.glob(f"*-{plot}.csv") if p.stat().st_size], "the file"
        )
        rows = list(csv.reader(path.read_text().splitlines()))
        path.unlink()
        return rows

    def errors(self) -> list[str]:
        """What the page has logged, but for the server's refusals, which the page deals with."""
        logged = [entry["message"] for entry in self.driver.get_log("browser")]
        return [line for line in logged if "the server responded with a status of 4" not in line]


@contextlib.contextmanager
def chromium(downloads: Path) -> Iterator[Browser]:
    """A browser with the window of a small laptop, which can reach nothing but loopback."""
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless=new",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--no-proxy-server",
    ):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        screen = {"width": 1366, "height": 768, "deviceScaleFactor": 1, "mobile": False}
        chrome.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        yield Browser(chrome, downloads)
