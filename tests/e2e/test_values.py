"""Monitors, values that come late, averages, and the choice of outputs."""

import contract
import harness
import numpy as np
import pytest
import stacks
from contract import end, frame, send, start
from harness import Daemon

KEYS = ("I", "I_errors", "sum_normalization", "std", "sum_normalization2")


def config_with(folder, **integration):
    windows = [{"name": "area", "range": [1, 2]}]
    return contract.config(
        folder,
        integrations=[{"name": "q", "bins": 12, "errors": "poisson", "windows": windows} | integration],
    )


def values(daemon, series, ids, link=0, **keys):
    daemon.send({"type": "values", "series": series, "ids": ids} | keys, link=link)


def test_late_values_give_what_values_in_the_frames_give(tmp_path):
    config = config_with(tmp_path, errors="azimuthal") | {
        "late_values": {"names": ["monitor", "rotation"], "timeout_s": 100}
    }
    monitors, angles = [2, 0.5, 7, 1e6], [10, 20, 30, 40]
    with Daemon(tmp_path, config, inputs=2) as daemon:
        send(daemon, "with", range(4), monitor=monitors, values={"rotation": angles})
        end(daemon, "with", 4)
        expected = stacks.read(daemon.until_end("with").end["file"])

        values(daemon, "late", [3], monitor=monitors[3:])
        values(daemon, "late", [3, 0], values={"rotation": [40, 10]})
        send(daemon, "late", range(4), monitor=[None, 0.5, None, None])
        end(daemon, "late", 4)
        daemon.wait_for(lambda: daemon.stats()["series_closed"] == 2, "the frames")
        values(daemon, "late", [2, 1, 0], link=1, monitor=[7, 99, 2], values={"rotation": [30, 20, None]})
        heard = daemon.until_end("late")
    late = stacks.read(heard.end["file"])
    for key in [f"q/data/{key}" for key in KEYS] + ["values/area", "values/monitor", "values/rotation"]:
        np.testing.assert_allclose(late[key], expected[key], rtol=3e-7, err_msg=key)
    assert heard.end["bad_monitors"] == 0
    np.testing.assert_array_equal(heard.pattern("q")["intensity"], late["q/data/I"])
    assert [area for message in heard.on("values/") for area in message.header["values"]["area"]] == late[
        "values/area"
    ].tolist()
    np.testing.assert_array_equal(heard.events()[2][0], np.flatnonzero(frame(2) >= contract.THRESHOLD))


@pytest.mark.parametrize("late", [False, True])
def test_a_missing_or_zero_monitor_is_flagged_and_never_taken_as_one(tmp_path, late):
    config = config_with(tmp_path, average={}) | (
        {"late_values": {"names": ["monitor"], "timeout_s": 1}} if late else {}
    )
    with Daemon(tmp_path, config) as daemon:
        if late:
            values(daemon, "s", [1, 2], monitor=[0, 2])
        send(daemon, "s", range(3), **({} if late else {"monitor": [None, 0, 2]}))
        send(daemon, "s", [3])
        end(daemon, "s", 4)
        heard = daemon.until_end("s")
    stored = stacks.read(heard.end["file"])
    assert (heard.end["bad_monitors"], stored["ledger/bad_monitor"].tolist()) == (3, [1, 1, 0, 1])
    assert [flag for message in heard.on("pattern/q/") for flag in message.header["bad_monitor"]] == [
        True,
        True,
        False,
        True,
    ]
    assert np.isnan(stored["q/data/I"][[0, 1, 3]]).all() and np.isnan(stored["values/area"][[0, 1, 3]]).all()
    assert (stored["q/data/sum_signal"] > 0).all()
    np.testing.assert_allclose(stored["q/series_average/I"][0], stored["q/data/I"][2], rtol=1e-6)


def test_values_that_come_too_late_do_not_reach_the_next_series_of_that_name(tmp_path):
    with Daemon(
        tmp_path, config_with(tmp_path) | {"late_values": {"names": ["monitor"], "timeout_s": 0.2}}
    ) as daemon:
        for _ in range(2):
            start(daemon, "s")
            send(daemon, "s", [0])
            end(daemon, "s", 1)
            assert daemon.until_end("s").end["bad_monitors"] == 1
            values(daemon, "s", [0], monitor=[5])
        daemon.wait_for_log("too late")


def test_a_native_input_gives_the_monitors_of_a_detectors_stream(tmp_path):
    address = harness.free_address()
    config = config_with(tmp_path) | {"late_values": {"names": ["monitor"], "timeout_s": 100}}
    daemon = Daemon(
        tmp_path,
        config
        | {
            "inputs": [
                {"protocol": "stream_v2", "bind": address},
                {"connect": (own := harness.free_address())},
            ]
        },
        inputs=0,
    )
    with daemon:
        daemon.pushes.append(daemon._sender(own, connect=False))
        harness.run(
            "scatter",
            "send",
            stacks.saved(tmp_path, np.stack([frame(0, "u2")] * 2)),
            "--protocol",
            "stream_v2",
            "--connect",
            address,
        )
        series = daemon.receive().header["series"]
        values(daemon, series, [0, 1], monitor=[1, 4])
        intensity = daemon.until_end(series).pattern("q")["intensity"]
    np.testing.assert_array_equal(intensity[0], 4 * intensity[1])


def test_averages_pool_the_sums(tmp_path):
    with Daemon(tmp_path, config_with(tmp_path, average={"frames": 3})) as daemon:
        send(daemon, "s", [1, 0, 2, 2, 7, 6], monitor=[2, 1, 4, 4, 1, 1])
        end(daemon, "s", 8)
        heard = daemon.until_end("s")
    stored = stacks.read(heard.end["file"])
    signal, variance, divisor = (
        stored[f"q/data/sum_{key}"].astype(float) for key in ("signal", "variance", "normalization")
    )
    for group, row, ids in (
        ("average", 0, [0, 1, 2]),
        ("average", 2, [6, 7]),
        ("series_average", 0, [0, 1, 2, 6, 7]),
    ):
        np.testing.assert_allclose(
            stored[f"q/{group}/I"][row], signal[ids].sum(0) / divisor[ids].sum(0), rtol=1e-12
        )
        np.testing.assert_allclose(
            stored[f"q/{group}/I_errors"][row], variance[ids].sum(0) ** 0.5 / divisor[ids].sum(0), rtol=1e-12
        )
    np.testing.assert_allclose(divisor[:3] / divisor[0], np.full((12, 3), [1, 2, 4]).T)
    assert stored["q/average/frames"].tolist() == [3, 0, 2] and np.isnan(stored["q/average/I"][1]).all()
    assert [message.header["ids"] for message in heard.on("average/q/")] == [[0], [6]]
    np.testing.assert_array_equal(
        heard.on("series_average/q/")[0].arrays["intensity"], stored["q/series_average/I"]
    )


def test_each_sink_takes_the_arrays_and_frames_that_it_is_told(tmp_path):
    cake = {
        "name": "cake",
        "bins": 5,
        "azimuth_bins": 4,
        "write": {"arrays": ["count"], "every": 3},
        "publish": {"arrays": ["intensity"], "every": 2},
    }
    quiet = {"name": "quiet", "write": {"every": 0}, "publish": {"every": 0}, "average": {}}
    with Daemon(tmp_path, contract.config(tmp_path, integrations=[cake, quiet])) as daemon:
        heard = daemon.run_series("s", [frame(i) for i in range(5)])
    published, stored = heard.pattern("cake"), stacks.read(heard.end["file"])
    assert published.keys() == {"ids", "time", "radial", "azimuthal", "intensity"} and published[
        "ids"
    ].tolist() == [0, 2, 4]
    assert {key for key in stored if key.startswith(("cake/data", "quiet/data"))} == {
        f"cake/data/{key}" for key in ("count", "radial_axis", "azimuthal_axis")
    }
    assert np.isfinite(stored["cake/data/count"]).all(axis=(1, 2)).tolist() == [
        True,
        False,
        False,
        True,
        False,
    ]
    assert not heard.on("pattern/quiet/") and stored["quiet/series_average/frames"] == 5


def test_a_monitor_beyond_float32_gives_no_intensity(tmp_path):
    monitors = stacks.monitors(tmp_path, ["inf", 1e39, 1e-40, 1])
    stored = stacks.reduce(tmp_path, config_with(tmp_path), np.stack([frame(0)] * 4), *monitors)
    assert (
        np.isnan(stored["q/data/I"]).all(axis=1).tolist()
        == stored["ledger/bad_monitor"].tolist()
        == [1, 1, 1, 0]
    )


def test_values_that_come_with_the_first_frame_are_kept(tmp_path):
    odd = {"a/b": [1], "time": [1], "note": ["text"]}
    with Daemon(tmp_path, contract.config(tmp_path)) as daemon:
        contract.send(daemon, "s", [0], values={"x": [3], "rotation": [1]} | odd)
        contract.send(daemon, "s", [1], values={"latecomer": [5], "x": [4]})
        contract.end(daemon, "s", 2)
        heard = daemon.until_end()
    stored = stacks.read(heard.end["file"])
    assert {key[7:] for key in stored if key.startswith("values/")} == {
        "time",
        "monitor",
        "rotation",
        "temperature",
        "x",
    }
    assert (
        stored["values/x"].tolist()
        == [3, 4]
        == [x for m in heard.on("events/") for x in m.header["values"]["x"]]
    )
    assert heard.end["verdict"] == "whole"
    assert all(f'the value "{name}" is not kept' in daemon.log for name in (*odd, "latecomer"))
