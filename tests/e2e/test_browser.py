"""The page in a real browser: each thing that a person can do on it, and the numbers that it then shows."""

import json
import re

import harness
import numpy as np
import pytest
import stacks
import two_detectors
from browser import chromium
from contract import SHAPE, config, end, frame, send, start
from harness import Daemon, Process, free_port, wait_for
from numpy.testing import assert_allclose

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)>"
TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="module")
def chrome(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("downloads")) as opened:
        yield opened


@pytest.fixture
def browser(chrome):
    yield chrome
    errors = [line for line in chrome.errors() if "net::ERR_" not in line]
    chrome.driver.get("about:blank")
    assert errors == []


def run(daemon, name, ids, **keys):
    """Sends a series of the frames with these seeds, and gives its file's datasets."""
    heard = daemon.run_series(
        name, [frame(i) for i in ids], values={"temperature": [300 + 10 * i for i in ids]}, **keys
    )
    return stacks.read(heard.end["file"])


def area(result, low, high):
    """The area under each curve between two positions, where a bin counts by its overlap."""
    axis = result["q/data/radial_axis"]
    half = (axis[1] - axis[0]) / 2
    return result["q/data/I"] @ np.clip(np.minimum(axis + half, high) - np.maximum(axis - half, low), 0, None)


def dragged(browser, low, high):
    """Drags over the curve, and gives the ends of the range that the page has taken."""
    browser.choose("drag", "drag picks")
    wait_for(lambda: browser.layout("pattern", "dragmode") == "select", "the mode of a drag")
    browser.drag("pattern", (low, None), ((low + high) / 2, None), (high, None))
    browser.says("range-text", "Range")
    ends = [float(number) for number in re.findall(r"[\d.]+", browser["range-text"].text)]
    assert ends == pytest.approx([low, high], abs=(high - low) / 10)
    return ends


def simulated(folder, *options):
    """Gives the settings that scatter simulate writes for a sample, with none of its addresses."""
    harness.run("scatter", "simulate", *options, "--frames", 0, "--write-config", folder / "sample.json")
    settings = json.loads((folder / "sample.json").read_text())
    return {key: value for key, value in settings.items() if key not in ("inputs", "publish", "stats")}


def test_the_header_tells_the_truth_and_users_text_stays_text(tmp_path, browser):
    integrations = [
        {"name": "q", "bins": 12, "errors": "poisson", "windows": [{"name": HOSTILE, "range": [0.5, 1.5]}]},
        {"name": "cake", "bins": 6, "azimuth_bins": 4},
    ]
    sections = {"name": HOSTILE, "integrations": integrations, "xpcs": {"rings": {"bins": 2}}}
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        browser.open(daemon.http_address)
        browser.says("health", "healthy")
        jitter = np.random.default_rng(0).normal(0, 0.01, (2, 48))
        motors = {"rotation": np.arange(48) % 8 + jitter[0], "temperature": np.arange(48) // 8 + jitter[1]}
        start(daemon, HOSTILE, frames=50, meta={"sample": HOSTILE})
        send(daemon, HOSTILE, range(48), values={name: numbers.tolist() for name, numbers in motors.items()})
        browser.says("progress", "48 of 50")
        assert browser["health"].get_attribute("class") == "good"
        end(daemon, HOSTILE, 50)
        lags = daemon.until_end().on("g2/")[-1].arrays["lags"]

        browser.says("health", f"{HOSTILE}: lost_frames")
        assert "flawed" in browser["header"].get_attribute("class")
        browser.shows("map", "cells", "6x8")
        browser.shows("g2", "points", (lags > 0).sum())
        browser.shows("frame", "cells", "24x37")
        browser.choose("trace-y", HOSTILE)
        browser.says("trace", HOSTILE)
        assert browser["name"].text == browser["sample-name"].text == HOSTILE
        browser.choose("integration", "cake")
        browser.shows("cake", "cells", "4x6")

        browser.run("arguments[0].click()", browser["daemon-tab"])
        browser.says("problems", "2 missing")
        assert HOSTILE in browser["series"].text and "copy_to_slot" in browser["profile"].text
        assert not browser["experiment"].is_displayed() and not browser.driver.find_elements(
            "tag name", "img"
        )
        loaded = browser.run("return performance.getEntriesByType('resource').map((one) => one.name)")
        assert all(name.startswith((f"http://{daemon.http_address}/", "data:")) for name in loaded)
    browser.says("health", "no answer")


def test_earlier_curves_are_recalled_pinned_subtracted_and_downloaded_and_choices_last(tmp_path, browser):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        first, second = run(daemon, "=first", range(6)), run(daemon, "second", range(6, 10))
        browser.open(daemon.http_address)
        browser.draws("pattern", "y", second["q/data/I"][-1])
        browser.choose("recall", "=first")
        browser.draws("pattern", "y", first["q/data/I"][-1])
        browser.shows("waterfall", "cells", "6x12")
        browser.point("waterfall", first["q/data/radial_axis"][5], 2, clicks=1)
        browser.draws("pattern", "y", first["q/data/I"][2])
        browser["pin"].click()
        browser["follow"].click()
        browser.draws("pattern", "y", second["q/data/I"][-1])
        browser.draws("pattern", "y", first["q/data/I"][2], index=1)
        heading, *rows = browser.download("pattern")
        assert heading[-1] == "'=first, frame 2"
        assert_allclose(np.array(rows, float)[:, 1], second["q/data/I"][-1], rtol=1e-6)

        browser["pins .subtract"].click()
        browser.choose("span", "all series")
        browser.choose("waterfall-y", "temperature")
        for _ in range(2):
            browser.draws("pattern", "y", second["q/data/I"][-1] - first["q/data/I"][2], atol=1e-5)
            browser.draws("waterfall", "y", 300 + 10 * np.arange(10))
            browser.driver.refresh()
        browser.shows("waterfall", "cells", "10x12")
        table = np.array(browser.download("waterfall")[1:], float)
        assert_allclose(table[:, 1:], np.vstack([first["q/data/I"], second["q/data/I"]]), rtol=1e-6)
        browser["pins .remove"].click()
        browser.choose("trace-y", "temperature")
        browser.draws("trace", "y", 300 + 10 * np.arange(10))
        browser.point("trace", 4, 340, clicks=1)
        browser.draws("pattern", "y", first["q/data/I"][4])


def test_an_image_zooms_reads_out_takes_colour_limits_and_fills_the_window(tmp_path, browser):
    large = np.random.default_rng(0).integers(1, 1000, (600, 700)).astype(np.int32)
    settings = config(tmp_path) | {
        "geometry": harness.write_poni(tmp_path / "large.poni", large.shape),
        "events": None,
    }
    with Daemon(tmp_path, settings) as daemon:
        daemon.run_series("s", [large])
        browser.open(daemon.http_address)
        browser.says("frame-foot", "Means of")
        browser["frame-tools .expand"].click()
        wait_for(lambda: browser["frame"].get_property("clientWidth") > 1200, "the whole window")
        browser.shows("frame", "cells", "600x700")
        browser.drag("frame", (100, 200), (120, 220), (140, 240))
        wait_for(lambda: len(browser.traces("frame")[0]["x"]) < 100, "the zoom")
        browser.point("frame", 120, 215)
        browser.says("frame-foot", f"counts {large[215, 120]} at 120, 215")
        browser["frame-foot .log"].click()
        browser.type("frame-foot .low", "2,5")
        browser.type("frame-foot .high", "40\n")
        wait_for(
            lambda: [browser.traces("frame")[0][key] for key in ("zmin", "zmax")] == [2.5, 40], "the limits"
        )
        browser.point("frame", 120, 215, clicks=2)
        browser.shows("frame", "cells", "600x700")


def test_a_dragged_range_is_traced_and_with_the_token_kept_as_is_a_mask(tmp_path, browser):
    (tmp_path / "token").write_text(TOKEN)
    integrations = [{"name": "q", "bins": 30, "split": "no", "errors": "poisson"}]
    settings = config(tmp_path, integrations=integrations, access={"token_file": "token"})

    def keep(token):
        browser.type("token", token)
        browser["keep-submit"].click()

    with Daemon(tmp_path, settings) as daemon:
        before = run(daemon, "before", range(5))
        browser.open(daemon.http_address)
        browser.shows("pattern", "points", 30)
        ends = dragged(browser, *before["q/data/radial_axis"][[6, 20]])
        browser.draws("trace", "y", area(before, *ends), rtol=1e-5)

        browser["keep-range"].click()
        browser.type("keep-name", "kept")
        keep("not-the-token")
        browser.says("keep-error", "that is not the token")
        assert daemon.stats()["revision"] == 0
        keep(TOKEN)
        browser.says("message", "It is saved in config.json")
        browser["keep-range"].click()
        browser.type("keep-name", "peak")
        browser.choose("keep-kind", "a fit: Gaussian")
        keep(TOKEN)
        wait_for(lambda: daemon.stats()["revision"] == 2 and not browser["keep"].is_displayed(), "the fit")

        browser["draw-mask"].click()
        wait_for(lambda: browser.layout("frame", "dragmode") == "drawrect", "the tool")
        browser.drag("frame", (4.5, 2.5), (9, 6), (14.5, 8.5))
        wait_for(lambda: browser.layout("frame", "shapes?.length") == 1, "the rectangle")
        browser["keep-mask"].click()
        keep(TOKEN)
        browser.says("message", "The mask applies")
        after = run(daemon, "after", range(5))
    mask = np.zeros(SHAPE, bool)
    mask[3:9, 5:15] = True
    np.testing.assert_array_equal(np.load(tmp_path / "drawn-mask-1.npy") != 0, mask)
    assert after["q/data/sum_signal"][0].sum() == frame(0)[~mask].sum()
    assert_allclose(after["values/kept"], area(after, *ends), rtol=1e-5)
    assert len(after["values/peak_state"]) == 5


def test_a_scans_map_and_slice_lead_to_their_patterns_live_and_in_scatter_view(tmp_path, browser):
    options = ("--sample", "ct", "--points", 21, "--lines", 20, "--side", 96, "--line-series")

    def check_page():
        browser.choose("map-z", "copper_200")
        browser.draws("map", "z", last["scan/data/copper_200"], rtol=1e-5)
        browser.point("map", 4, last["scan/data/slow_axis"][7], clicks=1)
        browser.draws("pattern", "y", stacks.read(daemon.out / "ct_0007.h5")["q/data/I"][12])
        browser.draws("slice", "z", last["tomography/total"], rtol=1e-5)
        browser.choose("slice-z", "copper_fraction")
        browser.draws("slice", "z", last["tomography/maps/copper_fraction"], rtol=1e-5)
        browser.point("slice", last["tomography/data/x_axis"][7], last["tomography/data/y_axis"][8], clicks=1)
        browser.draws("pattern", "y", last["tomography/data/slices"][:, 8, 7])
        browser.says("pattern", "copper:")
        ends = dragged(browser, 33, 37)
        voxels = last | {"q/data/I": np.moveaxis(last["tomography/data/slices"], 0, -1)}
        browser.draws("slice", "z", area(voxels, *ends), rtol=1e-4, atol=1e-3)
        lines = [area(stacks.read(daemon.out / f"ct_{line:04}.h5"), *ends) for line in range(20)]
        browser.draws("map", "z", lines, rtol=1e-4)

    with Daemon(tmp_path, simulated(tmp_path, *options), bind=True) as daemon:
        browser.open(daemon.http_address)
        harness.run("scatter", "simulate", *options, "--connect", daemon.addresses[0])
        last = stacks.read(daemon.until_end("ct_0019").end["file"])
        browser.says("progress", "line 20 of 20")
        check_page()
    port = free_port()
    with Process(tmp_path / "view.log", "scatter", "view", daemon.out, "--port", port) as view:
        view.wait_for_log(f"127.0.0.1:{port}")
        browser.open(f"127.0.0.1:{port}")
        browser.says("health", "whole")
        check_page()
        assert not browser["keep-range"].is_displayed()


def test_fits_and_phases_are_drawn_on_the_curve_of_a_growing_file(tmp_path, browser):
    options = ("--sample", "ramp", "--side", 300)
    harness.run("scatter", "simulate", *options, "--frames", 3, "--output", tmp_path / "ramp.h5")
    frames, port = stacks.read(tmp_path / "ramp.h5")["data/data"], free_port()
    with Daemon(tmp_path, simulated(tmp_path, *options)) as daemon:
        daemon.send_frames("s", frames[:1])
        wait_for((daemon.out / "s.h5").exists, "the file")
        with Process(tmp_path / "view.log", "scatter", "view", daemon.out / "s.h5", "--port", port) as view:
            view.wait_for_log(f"127.0.0.1:{port}")
            browser.open(f"127.0.0.1:{port}")
            browser.says("health", "growing")
            browser.says("pattern", "ferrite: 100%, a 2.866")
            curve, fit = browser.traces("pattern")
            assert_allclose(fit["y"].max(), np.nanmax(curve["y"][abs(curve["x"] - 53.7) < 1]), rtol=0.05)
            ticks = browser.layout("pattern", "shapes.map((shape) => shape.x0 ?? shape.path)")
            assert any(str(tick).lstrip("M").startswith("30.99") for tick in ticks), ticks
            daemon.send_frames("s", frames[1:], ids=[1, 2])
            browser.says("pattern", "austenite: 100%")


def test_g2_has_its_q_and_its_fit(tmp_path, browser):
    options = ("--xpcs", "--slope", 3, "--side", 128)
    with Daemon(tmp_path, simulated(tmp_path, *options), bind=True) as daemon:
        harness.run("scatter", "simulate", *options, "--frames", 600, "--connect", daemon.addresses[0])
        g2 = daemon.until_end().on("g2/")[-1].arrays
        browser.open(daemon.http_address)
        browser.choose("g2-region", "q 26.5")
        lags = g2["lags"] > 0
        browser.draws("g2", "y", g2["g2"][3, lags])
        decay = np.exp(-2 * g2["fit_rate"][3] * g2["lags"][lags])
        assert np.isfinite(decay).all()
        browser.draws("g2", "y", g2["fit_baseline"][3] + g2["fit_contrast"][3] * decay, index=1)
        browser.draws("decay", "y", g2["fit_rate"])
        browser.draws("decay", "x", g2["radial"] ** 2)


def test_each_detector_has_a_page_and_without_files_it_shows_what_is_in_memory(tmp_path, browser):
    with two_detectors.Beamline(tmp_path, {"write": None}) as daemon:
        for detector in two_detectors.SHAPES:
            daemon.whole(detector, "s", 3)
        daemon.wait_for_done("both", 3)
        browser.open(daemon.http_address)
        wait_for(lambda: browser.driver.current_url.endswith("/detectors/saxs/"), "the first detector's page")
        browser.says("lacking", "writes no files")
        browser.shows("frame", "cells", "60x70")
        browser.driver.find_element("link text", "both").click()
        browser.shows("waterfall", "cells", "3x40")
        browser["paused"].click()
        daemon.whole("saxs", "t", 5)
        daemon.whole("waxs", "t", 5)
        daemon.wait_for_done("both", 8)
        assert browser["waterfall"].get_attribute("data-cells") == "3x40"
        browser["paused"].click()
        browser.shows("waterfall", "cells", "5x40")
