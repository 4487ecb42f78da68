"""The live page, in a real browser."""

import json
import shutil

import numpy as np
import pytest
import stacks
from contract import SHAPE, config, end, frame, send
from harness import Daemon, wait_for

HOSTILE = "<img src=x onerror=alert(1)>"
COUNT_PIXELS = """const [canvas, colour] = arguments;
const data = document.querySelector(canvas).getContext("2d").getImageData(0, 0, 999, 999).data;
const isNear = (i) => data[i + 3] > 128 && colour.every((part, c) => Math.abs(data[i + c] - part) < 9);
return data.filter((_, i) => i % 4 === 0 && isNear(i)).length"""


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1400,1300"):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument("--no-proxy-server")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def table(daemon, route):
    rows, columns, step, *cells = np.frombuffer(daemon.fetch(route), float)
    return np.reshape(cells, (int(rows), int(columns), -1)), step


@pytest.mark.slow
def test_the_page_shows_a_scan_and_takes_users_text_as_text(tmp_path, browser):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.support.select import Select

    def element(name):
        return browser.find_element("id", name)

    def shows(name, key, value):
        wait_for(lambda: element(name).get_attribute(f"data-{key}") == value, f"{value} {key} in {name}")

    def pixels(canvas, *colour):
        return browser.execute_script(COUNT_PIXELS, canvas, colour)

    def axis(name, which):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((label) => Number(label.textContent))"
        )
        return browser.execute_script(script, f"#{name} .dygraph-axis-label-{which}")

    integrations = [
        {"name": "q", "bins": 12, "errors": "poisson", "windows": [{"name": HOSTILE, "range": [0.5, 1.5]}]},
        {"name": "cake", "bins": 6, "azimuth_bins": 4},
    ]
    sections = {"name": HOSTILE, "integrations": integrations, "xpcs": {"rings": {"bins": 2}}}
    sections["corrections"] = {"mask": stacks.saved(tmp_path, np.eye(*SHAPE))}
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        browser.get(f"http://{daemon.http_address}/")
        wait_for(lambda: element("health").text == "healthy", "the stats")
        jitter = np.random.default_rng(0).normal(0, 0.01, (2, 48))
        motors = {"rotation": np.arange(48) % 8 + jitter[0], "temperature": np.arange(48) // 8 + jitter[1]}
        send(daemon, HOSTILE, range(48), values={name: numbers.tolist() for name, numbers in motors.items()})
        end(daemon, HOSTILE, 50)
        lags = daemon.until_end().on("g2/")[-1].arrays["lags"]

        wait_for(lambda: element("health").text == f"{HOSTILE}: lost_frames", "the verdict")
        shows("waterfall", "cells", "48x12")
        shows("pattern", "points", "12")
        shows("trace", "points", "48")
        shows("map", "cells", "6x8")
        shows("g2", "points", str((lags > 0).sum()))
        shows("frame", "cells", "24x37")
        assert pixels("#frame", 225, 50, 50) > 100
        for chart in ("pattern", "trace", "g2"):
            assert pixels(f"#{chart} canvas", 31, 95, 168) > 100, chart
        wait_for(lambda: element("ledger").text.splitlines()[-1].split()[:2] == ["48", "48"], "the ledger")
        assert (
            element("name").text == HOSTILE
            and HOSTILE in element("series").text
            and HOSTILE in element("trace").text
        )
        assert "2 missing" in element("problems").text and "copy_to_slot" in element("profile").text

        whole = axis("pattern", "x")
        drag = ActionChains(browser).move_to_element(element("pattern")).click_and_hold()
        drag.move_by_offset(40, 0).move_by_offset(40, 0).release().perform()
        wait_for(lambda: np.ptp(axis("pattern", "x")) < np.ptp(whole) / 3, "the zoom")
        element("log-x").click()
        wait_for(
            lambda: len(steps := np.diff(axis("pattern", "x"))) > 1 and steps[-1] > 2 * steps[0], "a log axis"
        )
        Select(element("trace-x")).select_by_visible_text("temperature")
        wait_for(
            lambda: "temperature" in element("trace").text and max(axis("trace", "x")) < 6, "another axis"
        )
        Select(element("integration")).select_by_visible_text("cake")
        shows("cake", "cells", "4x6")

        assert not browser.find_elements("tag name", "img") and browser.get_log("browser") == []
        loaded = browser.execute_script(
            "return performance.getEntriesByType('resource').map((one) => one.name)"
        )
        assert loaded and all(name.startswith(f"http://{daemon.http_address}/") for name in loaded)
    wait_for(lambda: "no answer" in element("health").text, "the page to notice the daemon's end")


def test_a_long_series_is_thinned_to_frames_that_it_has(tmp_path):
    settings = config(
        tmp_path, corrections={"solid_angle": False, "mask": stacks.saved(tmp_path, np.eye(*SHAPE))}
    )
    ids = [*range(1, 1100, 2), 1_000_000]
    with Daemon(tmp_path, settings) as daemon:
        send(daemon, "s", ids[:-1], values={"rotation": ids[:-1]})
        daemon.wait_for(lambda: json.loads(daemon.get("/live/state")).get("frame") == ids[-2], "the view")
        waterfall, step = table(daemon, "/live/waterfall")
        send(daemon, "s", ids[-1:], values={"rotation": ids[-1:]})
        end(daemon, "s", None)
        pattern = daemon.until_end().pattern("q")
        assert step == 4
        np.testing.assert_array_equal(waterfall[..., 0], pattern["intensity"][:-1:2])
        state = json.loads(daemon.get("/live/state"))
        np.testing.assert_array_equal(np.float32(state["patterns"][0]["sigma"]), pattern["sigma"][-1])
        values, step = table(daemon, "/live/values?x=0&y=3")
        kept = values[~np.isnan(values[:, 0, 0]), :2, 0]
        assert step == 4 and kept.tolist() == [[i, i] for i in ids[::2]]
        thumbnail, _ = table(daemon, "/live/frame")
        np.testing.assert_array_equal(
            thumbnail[..., 0], np.where(np.eye(*SHAPE), np.nan, frame(state["sample"]["frame"]))
        )
        np.testing.assert_array_equal(thumbnail[..., 1], np.eye(*SHAPE))


def test_the_frame_on_the_page_is_of_the_series_beside_it(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        for name in ("former", "latest"):
            daemon.run_series(name, [frame(0)])
            wait_for(
                lambda name=name: json.loads(daemon.get("/live/state")).get("series") == name, "the series"
            )
            assert (json.loads(daemon.get("/live/state")).get("sample") or {"series": name})["series"] == name
