"""`scatter analyze` gives the bits that the daemon gives, from stored and from growing files."""

import json
import os

import crystals
import harness
import numpy as np
import pytest
import stacks
from contract import wait_for_rows
from curves import Station, peak
from harness import Daemon, Process
from numpy.testing import assert_allclose, assert_array_equal

import scatterd

pytestmark = pytest.mark.usefixtures("scatter", "scatterd")

AXIS = {"bins": 300, "radial_range": [22, 58], "split": "bbox"}


@pytest.fixture
def station(tmp_path):
    return Station(tmp_path, (12, 280), centre=(-10.5, -30.3), distance=0.175, wavelength=3e-11)


@pytest.fixture
def frames(station):
    def iron(a):
        lines = ((2, 300), (4, 45), (6, 85))
        return lambda q: 30 + sum(peak(q, 20 * np.pi * n**0.5 / a, 0.6, area) for n, area in lines)

    return station.counted([iron(2.86 + 0.003 * i) for i in range(8)])


@pytest.fixture
def analysis(station):
    empty = stacks.reduce_to_file(
        station.folder, station.config(**AXIS), station.counted([lambda q: 20 + 0 * q])
    )
    return {
        "background": {"file": str(empty), "scale": 0.9},
        "windows": [{"name": "w", "range": [29, 33]}],
        "fits": [{"name": "p", "range": [28, 34]}],
        "phases": [{"name": "iron", "cif": str(crystals.saved(station.folder, crystals.BCC_IRON))}],
        "average": {"frames": 4, "reject": {"probability": 1e-30}},
    }


def arguments(station, config, *files, output="analysed.h5"):
    path = harness.write_config(station.folder / "analysis", config)
    return ("scatter", "analyze", "--config", path, "--output", station.folder / output, *files)


def analysed(station, config, *files):
    harness.run(*arguments(station, config, *files), "--overwrite")
    return stacks.read(station.folder / "analysed.h5")


def check_same(found, wanted, compare=assert_array_equal):
    names = [name for name in wanted if name.startswith(("values/", "q_subtracted/", "q/data", "q/average/"))]
    assert {"values/p_center", "values/iron_a", "values/w_width", "q/average/values/iron_a"} < set(names)
    assert np.isfinite(wanted["values/iron_a"]).sum() >= 6
    for name in names:
        if name != "values/time":
            compare(found[name], wanted[name], err_msg=name)


def test_stored_curves_give_the_bits_of_the_live_analysis(station, frames, analysis):
    config, monitors = station.config(**AXIS, **analysis), stacks.monitors(station.folder, range(2, 10))
    live = stacks.reduce(station.folder, config, frames, *monitors)
    plain = stacks.reduce_to_file(station.folder, station.config(**AXIS), frames, *monitors)
    check_same(analysed(station, {"integrations": [{"name": "q"} | analysis]}, plain), live)
    with_fits = stacks.reduce_to_file(station.folder, config, frames, *monitors)
    check_same(analysed(station, config, with_fits), live)


def test_late_monitors_give_the_bits_of_those_that_came_late_to_the_daemon(station, frames, analysis):
    config, monitors = station.config(**AXIS, **analysis), [1.5 + i / 7 for i in range(8)]
    with Daemon(station.folder, config | {"late_values": {"names": ["monitor"], "timeout_s": 100}}) as daemon:
        daemon.send_frames("s", frames)
        daemon.send({"type": "values", "series": "s", "ids": list(range(8)), "monitor": monitors})
        daemon.send({"type": "end", "series": "s", "frames": 8})
        live = stacks.read(daemon.until_end().end["file"])
    table = stacks.monitors(station.folder, monitors)
    plain = stacks.reduce_to_file(station.folder, station.config(**AXIS), frames)
    check_same(analysed(station, config, plain, *table), live)
    wrong = stacks.reduce_to_file(
        station.folder, config, frames, *stacks.monitors(station.folder, [3, 0] * 4)
    )
    mended = analysed(station, config, wrong, *table)
    assert_allclose(mended["q/data/I"], live["q/data/I"], rtol=1e-6)
    assert_allclose(mended["values/p_area"], live["values/p_area"], rtol=1e-4)
    assert mended["ledger/verdict"] == b"whole"


def test_a_growing_file_is_followed_with_its_lost_frames(station, frames, analysis):
    config = station.config(**AXIS, **analysis)
    with Daemon(station.folder, config) as daemon:
        daemon.send_frames("s", frames[:3])
        wait_for_rows(daemon, daemon.out / "s.h5", 3)
        command = arguments(station, config, daemon.out / "s.h5")
        with Process(station.folder / "follow.log", *command, "--follow") as follower:
            wait_for_rows(follower, station.folder / "analysed.h5", 3)
            daemon.send_frames("s", frames[4:], ids=range(4, 8))
            daemon.send({"type": "end", "series": "s", "frames": 9})
            assert follower.wait() == 0 and "verdict: lost_frames" in follower.log, follower.log
        live = stacks.read(daemon.until_end().end["file"])
    found = stacks.read(station.folder / "analysed.h5")
    assert found["ledger/state"].tolist() == [1, 1, 1, 0, 1, 1, 1, 1, 0]
    check_same(found, live)


def test_several_files_are_joined_and_python_does_the_same(station, frames, analysis, monkeypatch):
    parts = [
        stacks.reduce_to_file(station.folder, station.config(**AXIS), part) for part in np.split(frames, [3])
    ]
    monkeypatch.setenv("PATH", f"{harness.BIN}{os.pathsep}{os.environ['PATH']}")
    settings = analysis | {"device": {"type": harness.DEVICE}, "values": ["T"]}
    with scatterd.analyze(parts, station.folder / "joined.h5", table={"T": range(8)}, **settings) as result:
        assert_array_equal(result.values["T"], range(8))
    whole = stacks.reduce(station.folder, station.config(**AXIS, **analysis), frames)
    check_same(stacks.read(station.folder / "joined.h5"), whole)
    with pytest.raises(ValueError, match="needs at least 7 bins"):
        scatterd.analyze(parts, station.folder / "no.h5", fits=[{"name": "p", "range": [1, 2]}])


def refusal(station, config, *files):
    ended = harness.run(*arguments(station, config, *files, output="refused.h5"), check=False)
    assert ended.returncode == 1 and not list(station.folder.glob("refused*")), ended.stderr
    return ended.stderr


def flat(station, level, series, **integration):
    """A result file of two frames that have this count in every pixel."""
    frames = np.full((2, *station.q.shape), level, np.int32)
    config = station.config(**AXIS, **integration)
    return stacks.reduce_to_file(station.folder, config, frames, "--series", series)


def check_subtracted(found, level):
    assert_allclose(found["q_subtracted/intensity"][found["q/data/count"] > 0], level, rtol=1e-5)


def test_samples_get_late_monitors_only_if_their_background_has_its_own(station):
    buffer, table = flat(station, 20, "buffer"), stacks.monitors(station.folder, [4, 4])
    sample = flat(station, 100, "sample", background={"file": buffer})
    config = station.config(**AXIS, background={"series": "buffer*"})
    for files in ([buffer, sample], [sample]):
        assert f"the background in {files[0]} has none" in refusal(station, config, *files, *table)
    by_file = arguments(station, station.config(**AXIS, background={"file": buffer}), sample, *table)
    assert "their scales may differ" in harness.run(*by_file).stderr

    own_table = stacks.monitors(station.folder, [2, 2])
    harness.run(*arguments(station, station.config(**AXIS), buffer, *own_table, output="buffer.h5"))
    both = arguments(station, config, station.folder / "buffer.h5", sample, "--overwrite")
    assert "their scales may differ" in harness.run(*both).stderr
    assert "their scales may differ" not in harness.run(*both, *table).stderr
    check_subtracted(stacks.read(station.folder / "analysed.h5"), 100 / 4 - 20 / 2)


def test_files_keep_their_recorded_background_only_if_it_is_the_same(station):
    buffers = [flat(station, level, "buffer") for level in (20, 30)]
    a, b, other = (flat(station, 100, "sample", background={"file": buffers[i]}) for i in (0, 0, 1))
    config = station.config(**AXIS, background={"series": "buffer*"})
    check_subtracted(analysed(station, config, a, b), 80)
    assert f"{a} and {other} have recorded different backgrounds" in refusal(station, config, a, b, other)
    bare = flat(station, 100, "sample")
    assert f"{bare} has recorded none" in refusal(station, config, a, bare)
    check_subtracted(analysed(station, config, a, other, buffers[1]), 70)


def test_values_of_an_earlier_analysis_are_left_out_unless_they_are_named(station, frames, analysis):
    config = station.config({"scalars": [{"name": "total"}]}, **AXIS, **analysis)
    earlier = stacks.reduce_to_file(station.folder, config, frames)
    stored, table = stacks.read(earlier), stacks.monitors(station.folder, [2] * 8)
    fits = [{"name": "p", "range": [28, 34], "model": "gaussian"}]
    config = station.config({"values": ["iron_a"]}, **AXIS, fits=fits)
    said = harness.run(*arguments(station, config, earlier, *table)).stderr
    found = stacks.read(station.folder / "analysed.h5")
    for name in ("w", "w_width", "p_eta", "iron_amount"):
        assert f"values/{name}" in stored and f"values/{name}" not in found and f" {name}" in said
    for name in ("total", "iron_a"):
        assert_array_equal(found[f"values/{name}"], stored[f"values/{name}"])
    assert "values/p_center" in found and "p_center" not in said


def test_a_reducer_in_python_gives_the_values_of_the_file(station, frames, analysis):
    del analysis["average"]
    config = station.config(**AXIS, **analysis)
    stored = stacks.reduce(station.folder, config, frames)
    reducer = scatterd.Reducer(config.pop("geometry"), **config, device={"type": harness.DEVICE})
    reduced = reducer(frames)
    for name in ("p_center", "iron_a", "w_centroid"):
        assert_array_equal(reduced.values[name], stored[f"values/{name}"])


def test_the_files_of_the_first_release_are_analysed(station, released):
    tried = 0
    # The file of a killed daemon needs scatter recover first.
    for path in sorted(path for path in released.rglob("*.h5") if path.stem != "killed"):
        stored = stacks.read(path)
        if "ledger/state" not in stored or stored["ledger/state"].ndim > 1 or "process/config" not in stored:
            continue
        names = [one["name"] for one in json.loads(stored["process/config"]).get("integrations", [])]
        for name in (name for name in names if stored.get(f"{name}/data/I", np.zeros(0)).ndim == 2):
            axis = stored[f"{name}/data/radial_axis"]
            windows = [{"name": "everything", "range": [axis.min(), axis.max()]}]
            found = analysed(station, {"integrations": [{"name": name, "windows": windows}]}, path)
            assert_array_equal(found[f"{name}/data/I"], stored[f"{name}/data/I"])
            assert_array_equal(found["ledger/state"], stored["ledger/state"])
            assert np.isfinite(found["values/everything_centroid"]).any()
            tried += 1
    assert tried > 0


def test_what_cannot_be_analysed_is_refused_and_nothing_is_overwritten(station, frames):
    plain = stacks.reduce_to_file(station.folder, station.config(**AXIS), frames)
    other = stacks.reduce_to_file(station.folder, station.config(**AXIS | {"bins": 200}), frames)
    fitted = {"integrations": [{"name": "q", "fits": [{"name": "p", "range": [28, 34]}]}]}
    (station.folder / "mine.h5").write_text("mine")
    for config, files, output, message in [
        (fitted, [plain], "mine.h5", "--overwrite"),
        (fitted, [plain, "--overwrite"], plain.name, "one of the files to analyse"),
        (fitted, [plain, other], "new.h5", other.name),
        (fitted, [station.poni], "new.h5", station.poni.name),
        ({"integrations": [{"name": "tth"}]}, [plain], "new.h5", "it has those of: q"),
        ({"integrations": [{"name": "q", "bins": 7}]}, [plain], "new.h5", "only scatter reduce can"),
    ]:
        ended = harness.run(*arguments(station, config, *files, output=output), check=False)
        assert ended.returncode == 1 and message in ended.stderr, ended.stderr
    assert (station.folder / "mine.h5").read_text() == "mine" and not list(station.folder.glob("new*"))
