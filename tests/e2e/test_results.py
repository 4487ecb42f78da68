"""What subscribers and files get of good frames."""

import json
import resource
import shutil
import time

import h5py
import numpy as np
import pytest
from contract import SHAPE, THRESHOLD, check, config, end, frame, send, start
from harness import Daemon, encode
from silx.io import nxdata

PIXELS = SHAPE[0] * SHAPE[1]


@pytest.fixture(scope="module")
def daemon(scatterd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    sections = config(
        folder, events={"threshold": THRESHOLD, "max_fill": 0.5}, write={"directory": "out", "frames": True}
    )
    sections["integrations"].append({"name": "cake", "bins": 5, "azimuth_bins": 4, "unit": "2th_deg"})
    with Daemon(folder, sections) as running:
        yield running
        running.stop()


def test_times_and_values_stay_with_their_frames(daemon):
    times = [1.7e9 + 250e-6, 1.7e9]
    began = time.time()
    send(daemon, "values", [2, 0], time=times, values={"rotation": [0.5, None]}, source=["c.cbf", "a.cbf"])
    send(daemon, "values", [1], values={"temperature": [300]})
    end(daemon, "values", 4)
    heard = daemon.until_end("values")
    check(heard, "end", "ddd.")
    for topic in ("pattern/q/", "events/"):
        headers = [message.header for message in heard.on(topic)]
        assert [t for h in headers for t in h["time"]][:2] == times
        assert [v for h in headers for v in h["values"]["rotation"]] == [0.5, None, None]
    with h5py.File(heard.end["file"]) as file:
        values = file["entry/values"]
        assert [values["time"][2], values["time"][0]] == times
        assert began <= values["time"][1] <= time.time()
        np.testing.assert_array_equal(values["rotation"], [np.nan, np.nan, 0.5, np.nan])
        np.testing.assert_array_equal(values["temperature"], [np.nan, 300, np.nan, np.nan])
        assert np.isnan(values["monitor"]).all()
        assert file["entry/ledger/source"].asstr()[()].tolist() == ["a.cbf", "", "c.cbf", ""]


def test_the_monitor_divides_the_pattern(daemon):
    monitors = [1, 4, 1e-6, 1e9]
    heard = daemon.run_series("monitor", [frame(0)] * 4, monitor=monitors)
    pattern = heard.pattern("q")
    for key in ("intensity", "sigma"):
        np.testing.assert_allclose(pattern[key], pattern[key][0] / np.c_[monitors], rtol=1e-6)
    assert (pattern["sum_signal"] == pattern["sum_signal"][0]).all()
    with h5py.File(heard.end["file"]) as file:
        assert file["entry/q/monitor/data"][()].tolist() == monitors
        assert file["entry/q/monitor_applied"][()]


@pytest.mark.parametrize("encoding", ["raw", "bslz4"])
def test_each_bit_depth_has_its_own_invalid_value(daemon, encoding):
    valid = {
        "uint32": [2**16 - 1, 255],
        "uint16": [2**16 - 2, 255],
        "uint8": [254, 127],
        "int16": [2**15 - 1, 255],
    }
    images = {}
    for dtype, bright in valid.items():
        images[dtype] = np.ones(SHAPE, dtype)
        images[dtype].flat[100:103] = [*bright, -1 if dtype == "int16" else np.iinfo(dtype).max]
        daemon.send_frames(f"{dtype}_{encoding}", [images[dtype]], encoding)
        end(daemon, f"{dtype}_{encoding}", 1)
    for dtype, bright in valid.items():
        heard = daemon.until_end(f"{dtype}_{encoding}")
        assert heard.pattern("q")["sum_signal"].sum() == PIXELS - 3 + sum(bright)
        assert heard.pattern("q")["count"].sum() == PIXELS - 1
        np.testing.assert_array_equal(heard.events()[0], [[100, 101], bright])
        with h5py.File(heard.end["file"]) as file:
            assert file["entry/process/frame_dtype"].asstr()[()] == file["entry/data/data"].dtype == dtype
            np.testing.assert_array_equal(file["entry/data/data"][0], images[dtype])


@pytest.mark.parametrize("encoding", ["raw", "byte_offset"])
def test_only_all_ones_is_invalid_and_only_in_its_frame(daemon, encoding):
    frames = np.zeros((3, *SHAPE), np.uint32)
    frames[:, 3, 4] = [2**32 - 1, 2**32 - 100, 7]
    heard = daemon.run_series(f"all_ones_{encoding}", frames, encoding)
    pattern = heard.pattern("q")
    np.testing.assert_allclose(pattern["sum_signal"].sum(axis=1), [0, 2**32 - 100, 7], rtol=1e-6)
    assert pattern["sum_normalization"].sum(axis=1).tolist() == [PIXELS - 1, PIXELS, PIXELS]
    assert [counts.tolist() for _, counts in heard.events().values()] == [[], [2**32 - 100], []]


def test_float_frames_have_float_counts_and_leave_nan_out(daemon):
    image = np.zeros(SHAPE, np.float32)
    image.flat[[5, 6]] = [np.nan, 12.5]
    heard = daemon.run_series("float", [image])
    assert heard.pattern("q")["count"].sum() == PIXELS - 1
    assert heard.events()[0][1].tolist() == [12.5]
    with h5py.File(heard.end["file"]) as file:
        assert file["entry/events/counts"][()].tolist() == [12.5]


def test_a_frame_past_max_fill_is_flagged_and_keeps_its_pattern(daemon):
    heard = daemon.run_series("bright", [frame(0) + 100, frame(1)])
    assert heard.end["totals"]["events_left_out"] == 1
    assert [flag for m in heard.on("events/") for flag in m.header["events_left_out"]] == [True, False]
    with h5py.File(heard.end["file"]) as file:
        assert file["entry/events/left_out"][()].tolist() == [1, 0]
        assert file["entry/events/length"][()].tolist() == [0, (frame(1) >= THRESHOLD).sum()]
        assert file["entry/q/data/sum_signal"][0].sum() == (frame(0) + 100).sum()


@pytest.mark.parametrize(("first", "hdf5_filter"), [("bslz4", 32008), ("lz4", 32004), ("cbf", 32008)])
def test_frames_are_stored_whatever_their_encoding(daemon, first, hdf5_filter):
    name = f"stored_{first}"
    for i, encoding in enumerate([first, "raw", "byte_offset", "bslz4", "lz4"]):
        send(daemon, name, [2 * i], encoding=encoding)
    end(daemon, name, 10)
    heard = daemon.until_end(name)
    check(heard, "end", "d." * 5)
    with h5py.File(heard.end["file"]) as file:
        stored = file["entry/data/data"]
        assert stored.id.get_create_plist().get_filter(0)[0] == hdf5_filter
        np.testing.assert_array_equal(stored, [frame(i) * (1 - i % 2) for i in range(10)])
        if first != "cbf":
            assert stored.id.read_direct_chunk((0, 0, 0)) == (0, encode(frame(0), first))


def test_the_file_is_nexus_and_says_how_it_was_made(daemon):
    heard = daemon.run_series("nexus", [frame(0), frame(1)])
    with h5py.File(heard.end["file"]) as file:
        assert file.attrs["format_version"] == 1
        plot = nxdata.get_default(file)
        assert (plot.signal.name, plot.errors.name) == ("/entry/q/data/I", "/entry/q/data/I_errors")
        np.testing.assert_array_equal(plot.axes[1], heard.pattern("q")["radial"])
        assert plot.axes[1].attrs["units"] == "1/nm"
        assert file["entry/q/instrument/monochromator/wavelength"][()] == pytest.approx(1)

        cake = nxdata.get_default(file["entry/cake"])
        assert (cake.signal.shape, cake.errors) == ((2, 4, 5), None)
        np.testing.assert_array_equal(cake.signal, heard.pattern("cake")["intensity"])
        np.testing.assert_array_equal(cake.axes[1], heard.pattern("cake")["azimuthal"])
        assert not heard.pattern("cake")["sigma"].any()

        process = file["entry/process"]
        assert json.loads(process["config"][()]) == json.loads((daemon.folder / "config.json").read_text())
        assert process["poni"].asstr()[()] == (daemon.folder / "geometry.poni").read_text()


def test_a_file_is_read_while_it_is_written(daemon):
    def rows_done(file):
        state, signal = file["entry/ledger/state"], file["entry/q/data/sum_signal"]
        state.refresh()
        done = np.flatnonzero(state[()] == 1)
        signal.refresh()
        assert signal[()][done].sum(axis=1).tolist() == [frame(i).sum() for i in done]
        return done.tolist()

    def opened():
        try:
            return h5py.File(daemon.out / "live.h5", swmr=True)
        except OSError:
            return None

    send(daemon, "live", [1])
    with daemon.wait_for(opened, "a readable file") as file:
        daemon.wait_for(lambda: rows_done(file) == [1], "the first row")
        send(daemon, "live", [3, 0])
        daemon.wait_for(lambda: rows_done(file) == [0, 1, 3], "further rows")
        end(daemon, "live", 4)
        heard = daemon.until_end("live")  # with the reader still there
    check(heard, "end", "dd.d")


def test_a_killed_daemon_leaves_its_flushed_rows(scatterd, tmp_path):
    def flushed():
        try:
            with h5py.File(daemon.out / "killed.h5", swmr=True) as file:
                return file["entry/ledger/state"][()].tolist() == [1, 1]
        except OSError:
            return False

    with Daemon(tmp_path, config(tmp_path)) as daemon:
        send(daemon, "killed", [0, 1])
        daemon.wait_for(flushed, "a flush")
    with h5py.File(daemon.out / "killed.h5", swmr=True) as file:
        assert file["entry/q/data/sum_signal"][1].sum() == frame(1).sum()
        assert file["entry/ledger/reason"][()] == b""


def test_a_correction_image_that_changes_applies_to_the_next_series(scatterd, tmp_path):
    def outcome(level):
        np.save(tmp_path / "dark.npy", np.full(SHAPE, level, np.float32))
        heard = daemon.run_series("dark", [frame(0)])
        with h5py.File(heard.end["file"]) as file:
            return heard.pattern("q")["sum_signal"].sum(), file["entry/process/checksums/dark"][()]

    np.save(tmp_path / "dark.npy", np.zeros(SHAPE, np.float32))
    with Daemon(tmp_path, config(tmp_path, corrections={"dark": "dark.npy"})) as daemon:
        sums, checksums = zip(*[outcome(level) for level in (1, 2, 1)], strict=True)
    assert list(sums) == [frame(0).sum() - level * PIXELS for level in (1, 2, 1)]
    assert checksums[0] == checksums[2] != checksums[1]


def test_shapes_change_between_series_without_a_geometry(scatterd, tmp_path):
    with Daemon(tmp_path, {"events": {"threshold": 1}, "write": None}) as daemon:
        for shape in [(3, 5), (130, 70), (1, 1)]:
            image = np.zeros(shape, np.uint16)
            image[-1, -1] = 4
            heard = daemon.run_series("any", [image])
            np.testing.assert_array_equal(heard.events()[0], [[image.size - 1], [4]])
            assert heard.on("events/")[0].header["shape"] == list(shape)
            assert heard.end["file"] is None


@pytest.mark.parametrize(("fault", "cause"), [("full", "File too large"), ("folder", "Not a directory")])
def test_a_failed_write_is_reported_and_the_next_series_tries_again(scatterd, tmp_path, fault, cause):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        check(daemon.run_series("before", [frame(0)]), "complete", "d")
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        shutil.rmtree(daemon.out)
        if fault == "full":
            resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (30_000, limits[1]))
        else:
            daemon.out.touch()
        heard = daemon.run_series("lost", [frame(0)])
        assert heard.pattern("q")["ids"].tolist() == [0]
        assert cause in heard.end["write_error"]
        assert daemon.series("lost")["write_error"] == heard.end["write_error"]
        assert daemon.request("/healthz") == (503, heard.end["write_error"] + "\n")

        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        if fault == "folder":
            daemon.out.unlink()
        check(daemon.run_series("after", [frame(0)]), "complete", "d")
        assert daemon.request("/healthz")[0] == 200
        daemon.stop()


def test_meta_file_names_the_file_inside_the_folder(daemon):
    for name, wish, outcome in [("in", "user/x.h5", "user/x.h5"), ("escape", "../x.h5", "escape.h5")]:
        start(daemon, name, meta={"file": wish})
        end(daemon, name, 0)
        assert daemon.until_end(name).end["file"] == str(daemon.out / outcome)
    assert not (daemon.folder / "x.h5").exists()
