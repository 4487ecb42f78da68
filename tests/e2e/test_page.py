"""The data that the daemon keeps for its page. test_browser.py has the page itself."""

import json

import numpy as np
import stacks
from contract import SHAPE, config, end, frame, send
from harness import Daemon, wait_for


def table(daemon, route):
    rows, columns, step, *cells = np.frombuffer(daemon.fetch(route), float)
    return np.reshape(cells, (int(rows), int(columns), -1)), step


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
