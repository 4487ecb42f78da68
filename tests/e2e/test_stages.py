"""A stage's columns reach every output, although no output knows the stage."""

import csv
import shutil

import h5py
import numpy as np
import pytest
import stacks
from browser import chromium
from contract import SHAPE, config, end, frame, start, wait_for_rows
from harness import DEVICE, PATIENCE_S, Daemon, encode, run
from test_schemas import validator

from scatterd import Reducer, Result, Subscriber

STAGES = {"projection": {"rows": [3, 20]}}
MASK = np.eye(*SHAPE)
FRAMES = np.array([frame(i) for i in range(6)])
FRAMES[:, 5, 7:30] = -1
SUMS = np.where((FRAMES < 0) | (MASK != 0), 0, FRAMES)[:, 3:20].sum(1).astype(float)
PEAKS = SUMS.argmax(1).astype(float)
CORRUPT = 2
CHUNKS = [b"broken" if i == CORRUPT else encode(one, "bslz4") for i, one in enumerate(FRAMES)]
DONE = [i for i in range(len(FRAMES)) if i != CORRUPT]


def projecting(folder, **sections):
    return {"stages": STAGES, "corrections": {"mask": stacks.saved(folder, MASK)}} | sections


def only(rows, array):
    """The array with NaN in its other rows."""
    kept = np.full_like(array, np.nan)
    kept[rows] = array[rows]
    return kept


def send_chunks(daemon, ids):
    header = {"type": "frames", "series": "s", "ids": ids, "shape": SHAPE, "dtype": "int32"}
    daemon.send(header | {"encoding": "bslz4"}, *(CHUNKS[i] for i in ids))


def run_part(daemon, ids):
    """Sends those frames of the series, and gives what was published."""
    start(daemon, "s")
    send_chunks(daemon, ids)
    end(daemon, "s", len(FRAMES))
    return daemon.until_end()


def merged(folder, *arguments):
    run("scatter", "merge", *arguments, "--output", folder / "merged.h5")
    return folder / "merged.h5"


def exported(result, folder, *options):
    """The lines of each group's CSV file, by the group's name."""
    run("scatter", "export", result, "--columns", folder, "--series", "x", *options)
    return {path.stem[2:]: list(csv.reader(path.read_text().splitlines())) for path in folder.glob("*.csv")}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The files of a whole series, of its even frames and of its odd ones. They have no curves."""
    folder = tmp_path_factory.mktemp("stages")
    sections = {"events": {"threshold": 10}, "values": ["=motor"], "series": {"grace_s": 0.1}}
    with Daemon(folder, projecting(folder, **sections)) as daemon:
        return [run_part(daemon, ids).end["file"] for ids in ([5, 4, 3, 2, 1, 0], [4, 0, 2], [1, 5, 3])]


def copy_with(folder, path, change):
    """A copy of a result file, after `change` was called with its /entry."""
    copy = shutil.copy(path, folder)
    with h5py.File(copy, "r+") as file:
        change(file["entry"])
    return copy


def assert_has_events(result, group, frames, line=()):
    for i in frames:
        pixels = np.flatnonzero((FRAMES[i] >= 10) & (MASK == 0))
        np.testing.assert_array_equal(result.column(group, "pixels", (*line, i)), pixels)
        np.testing.assert_array_equal(result.column(group, "counts", (*line, i)), FRAMES[i].flat[pixels])


def test_the_file_has_the_column_and_the_value(files):
    with Result(files[0]) as result:
        assert result.columns == {
            "events": ["left_out", "pixels", "counts"],
            "projection": ["sum"],
            "values": ["=motor", "monitor", "projection_peak", "time"],
        }
        assert result.file["entry/projection/sum"].attrs["units"] == "counts"
        np.testing.assert_array_equal(result.column("projection", "sum"), only(DONE, SUMS))
        np.testing.assert_array_equal(result.column("projection", "sum", -1), SUMS[-1])
        np.testing.assert_array_equal(result.column("projection", "column"), range(SHAPE[1]))
        np.testing.assert_array_equal(result.values["projection_peak"], only(DONE, PEAKS))
        first, corrupt = result.column("events", "pixels", slice(1, 3))
        assert first.tolist() == result.events(1)[0].tolist() and corrupt.size == 0
        for names in (("ledger", "state"), ("projection", "mean")):
            with pytest.raises(KeyError, match="is none of"):
                result.column(*names)


def test_the_messages_have_the_column_and_the_value(tmp_path):
    with (
        Daemon(tmp_path, projecting(tmp_path)) as daemon,
        Subscriber(daemon.publish_address, "columns/projection/") as subscriber,
    ):
        run_part(daemon, list(range(len(FRAMES))))
        messages = list(subscriber.until_end(PATIENCE_S))
    assert sorted(i for message in messages for i in message.ids) == DONE
    for message in messages:
        validator("published", "columns").validate(message.header)
        np.testing.assert_array_equal(message["column"], range(SHAPE[1]))
        np.testing.assert_array_equal(message["sum"], SUMS[message.ids])
        np.testing.assert_array_equal(message.values["projection_peak"], PEAKS[message.ids])


def test_the_page_plots_the_column_and_offers_the_value(tmp_path):
    with Daemon(tmp_path, projecting(tmp_path)) as daemon, chromium(tmp_path) as browser:
        browser.open(daemon.http_address)
        run_part(daemon, list(range(len(FRAMES))))
        browser.shows("column", "points", SHAPE[1])
        browser.says("column-panel", "projection")
        browser.choose("trace-y", "projection_peak")
        assert browser.errors() == []


@pytest.mark.parametrize("on_device", [False, True])
def test_the_reducer_gives_the_column_and_the_value(on_device):
    if on_device:
        pytest.importorskip("pyopencl")
    reducer = Reducer(stages=STAGES, corrections={"mask": MASK}, device={"type": DEVICE})
    with pytest.warns(RuntimeWarning, match="corrupt"):
        batch = reducer(CHUNKS, encoding="bslz4", dtype="int32", shape=SHAPE, on_device=on_device)
    sums = batch.columns["projection"]["sum"]
    np.testing.assert_array_equal(sums.get() if on_device else sums, only(DONE, SUMS))
    np.testing.assert_array_equal(batch.columns["projection"]["column"], range(SHAPE[1]))
    np.testing.assert_array_equal(batch.columns["values"]["projection_peak"], only(DONE, PEAKS))


def test_all_rows_are_summed_by_default():
    frames = FRAMES.clip(0).astype(np.uint16)
    frames[:, 5, 7] = 0xFFFF
    batch = Reducer(stages={"projection": {}}, device={"type": DEVICE})(frames)
    np.testing.assert_array_equal(batch.columns["projection"]["sum"], (frames % 0xFFFF).sum(1))


def test_a_merge_has_the_column_and_the_value(tmp_path, files):
    with Result(merged(tmp_path, *files[1:])) as result:
        np.testing.assert_array_equal(result.column("projection", "sum"), only(DONE, SUMS))
        np.testing.assert_array_equal(result.values["projection_peak"], only(DONE, PEAKS))


def test_a_stack_has_the_column_and_can_be_exported(tmp_path, files):
    lines = [[0, 4], [1, 3, 5]]
    stack = merged(tmp_path, "--stack", *files[1:])
    with Result(stack) as result:
        np.testing.assert_array_equal(result.column("projection", "sum"), [only(ids, SUMS) for ids in lines])
        np.testing.assert_array_equal(result.values["projection_peak"], [only(ids, PEAKS) for ids in lines])
        assert_has_events(result, "events", lines[1], line=(1,))
    header, *table = exported(stack, tmp_path)["projection"]
    assert header == ["line", "frame", "column", "sum"]
    assert np.array(table, float).tolist() == [
        [line, i, *item] for line, ids in enumerate(lines) for i in ids for item in enumerate(SUMS[i])
    ]


def test_a_ragged_group_of_any_name_is_merged(tmp_path, files):
    parts = [copy_with(tmp_path, path, lambda entry: entry.move("events", "spots")) for path in files[1:]]
    with Result(merged(tmp_path, *parts)) as result:
        assert_has_events(result, "spots", DONE)


@pytest.mark.parametrize("released", [1, 2])
def test_events_without_the_attributes_are_merged_with_newer_ones(tmp_path, files, released):
    def forget(entry):
        del entry["events"].attrs["fixed_columns"], entry["events"].attrs["ragged_columns"]

    parts = [copy_with(tmp_path, files[i], forget) if i == released else files[i] for i in (1, 2)]
    with Result(merged(tmp_path, *parts)) as result:
        assert_has_events(result, "events", DONE)


def test_parts_with_different_axes_are_refused(tmp_path, files):
    def shift(entry):
        entry["projection/column_axis"][0] = -1

    parts = files[1], copy_with(tmp_path, files[2], shift)
    refused = run("scatter", "merge", *parts, "--mixed", "--output", tmp_path / "m.h5", check=False)
    assert refused.returncode == 1 and "/entry/projection/column_axis" in refused.stderr


def test_parts_with_different_settings_of_a_stage_are_refused(tmp_path):
    parts = [
        stacks.reduce_to_file(tmp_path, {"stages": {"projection": {"rows": [0, rows]}}}, FRAMES)
        for rows in (1, 2)
    ]
    refused = run("scatter", "merge", "--stack", *parts, "--output", tmp_path / "m.h5", check=False)
    assert "differ in their settings" in refused.stderr


def test_a_killed_daemons_columns_are_recovered(tmp_path):
    with Daemon(tmp_path, projecting(tmp_path)) as daemon:
        send_chunks(daemon, DONE)
        wait_for_rows(daemon, daemon.out / "s.h5", len(DONE))
    run("scatter", "recover", daemon.out / "s.h5")
    with Result(daemon.out / "s.h5") as result:
        np.testing.assert_array_equal(result.column("projection", "sum"), only(DONE, SUMS))


def test_an_export_has_every_group(tmp_path, files):
    tables = exported(files[0], tmp_path)
    assert {name: table[0] for name, table in tables.items()} == {
        "events": ["frame", "item", "left_out", "pixels", "counts"],
        "projection": ["frame", "column", "sum"],
        "values": ["frame", "state", "'=motor", "monitor", "projection_peak", "time"],
    }
    sums = [[i, *item] for i in DONE for item in enumerate(SUMS[i])]
    assert np.array(tables["projection"][1:], float).tolist() == sums
    assert np.array(tables["events"][1:], int).tolist() == [
        [i, item, 0, pixel, FRAMES[i].flat[pixel]]
        for i in DONE
        for item, pixel in enumerate(np.flatnonzero((FRAMES[i] >= 10) & (MASK == 0)))
    ]
    assert [line[:5] for line in tables["values"][2:4]] == [
        ["1", "done", "", "", f"{PEAKS[1]:.0f}"],
        ["2", "corrupt", "", "", ""],
    ]


def test_an_export_takes_chosen_frames_and_groups_and_replaces_nothing(tmp_path, files):
    tables = exported(files[0], tmp_path, "--group", "values", "--first", 1, "--last", 5, "--every", 2)
    assert list(tables) == ["values"] and [line[0] for line in tables["values"]] == ["frame", "1", "3"]
    for options, cause in [
        ([], "exists"),
        (["--group", "q"], "values, events, projection"),
        (["--first", 6], "6 rows"),
        (["--every", 0], "--every"),
        (["--average"], "--average"),
    ]:
        refused = run(
            "scatter", "export", files[0], "--columns", tmp_path, "--series", "x", *options, check=False
        )
        assert refused.returncode == 1 and cause in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["x_values.csv"]


def test_an_export_has_a_cakes_axes_and_only_the_written_frames(tmp_path):
    cake = {"name": "cake", "bins": 4, "azimuth_bins": 4, "write": {"every": 2, "arrays": ["intensity"]}}
    path = stacks.reduce_to_file(
        tmp_path, config(tmp_path, integrations=[cake], events={"threshold": 99}), FRAMES
    )
    tables = exported(path, tmp_path)
    assert tables["events"][1] == ["0", "", "0", "", ""]
    assert tables["cake"][0] == ["frame", "azimuthal", "radial", "I"]
    *places, intensity = np.array(tables["cake"][1:], float).T
    with Result(path) as result:
        grid = np.meshgrid([0, 2, 4], result.pattern("azimuthal"), result.pattern("radial"), indexing="ij")
        np.testing.assert_array_equal(places, np.reshape(grid, (3, -1)))
        np.testing.assert_array_equal(np.float32(intensity), result.column("cake", "I")[::2].ravel())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stages": {"projecton": {}}}, "projecton"),
        ({"stages": {"projection": {"row": [0, 1]}}}, '"row"'),
        ({"stages": {"projection": {"rows": [1]}}}, "stages.projection.rows"),
        ({"stages": {"projection": {"rows": [-1, 4]}}}, "stages.projection.rows"),
        ({"stages": {"projection": {"rows": [4, 4]}}}, "stages.projection.rows"),
        ({"stages": {"projection": {"rows": [0, SHAPE[0] + 1]}}}, "stages.projection.rows"),
        ({"integrations": [{"name": "projection"}]}, '"projection"'),
        ({"values": ["projection_peak"]}, '"projection_peak"'),
    ],
)
def test_a_mistake_is_refused_by_name(tmp_path, change, cause):
    assert cause in stacks.refusal(tmp_path, config(tmp_path, stages=STAGES) | change)
