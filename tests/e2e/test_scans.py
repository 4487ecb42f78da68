"""Scans: which frame lies at which point, the maps in files and messages, and when a new scan begins."""

import json

import h5py
import harness
import jsonschema
import numpy as np
import pytest
import stacks
from harness import Daemon, Heard

POINTS, LINES = 6, 4
BY_ID = {"fast": {"points": POINTS}, "slow": {"points": LINES}}
BY_VALUE = {
    "fast": {"value": "x", "range": [-5, 5], "points": POINTS},
    "slow": {"value": "y", "positions": [0, 3, 1, 7]},
}
X, Y = np.linspace(-5, 5, POINTS), BY_VALUE["slow"]["positions"]
# Each frame is one number in all its pixels, which the value `level` gives back.
LEVELS = 100 * np.arange(1, LINES + 1)[:, None] + np.arange(POINTS)


def config_with(folder, scan):
    return {
        "geometry": stacks.poni(folder, (8, 8)),
        "integrations": [{"name": "q", "bins": 4}],
        "scalars": [{"name": "level", "statistic": "mean"}],
        "values": ["x", "y"],
        "series": {"grace_s": 0.05},
        "scan": scan,
    }


def send(daemon, name, levels, *, lost=(), x=None, y=None, meta=None, announce=True) -> Heard:
    ids = [i for i in range(len(levels)) if i not in lost]
    daemon.send({"type": "start", "series": name, "frames": len(levels) if announce else None, "meta": meta})
    given = {key: np.broadcast_to(np.array(v, object), len(levels)) for key, v in {"x": x, "y": y}.items()}
    if ids:
        frames = [np.full((8, 8), levels[i], np.int32) for i in ids]
        daemon.send_frames(name, frames, ids=ids, values={key: list(v[ids]) for key, v in given.items()})
    daemon.send({"type": "end", "series": name, "frames": len(levels)})
    return daemon.until_end(name)


def scan_in(path):
    found = stacks.read(path.end["file"] if isinstance(path, Heard) else path)
    return {key.removeprefix("scan/"): value for key, value in found.items() if key.startswith("scan/")}


def published_map(heard, name="values/level"):
    """Pastes the bands of all messages together, as a subscriber does."""
    whole = np.full((LINES, POINTS), np.nan)
    for message in (message for series in heard for message in series.on("map/")):
        first, band = int(message.arrays["first_line"][0]), message.arrays[name]
        whole[first : first + len(band)] = band
    return whole


def without(levels, *cells):
    levels = levels.astype(float)
    for cell in cells:
        levels[cell] = np.nan
    return levels


def test_one_series_fills_a_snake_by_its_ids_and_a_lost_frame_stays_marked(tmp_path):
    order = LEVELS.copy()
    order[1::2] = order[1::2, ::-1]
    with Daemon(tmp_path, config_with(tmp_path, BY_ID | {"snake": True})) as daemon:
        first = send(daemon, "a", order.ravel(), lost=[7])
        second = send(daemon, "b", [*order.ravel() + 1, 5, 5], announce=False)
    scan = scan_in(first)
    np.testing.assert_array_equal(scan["data/level"], without(LEVELS, (1, 4)))
    np.testing.assert_array_equal(published_map([first]), scan["data/level"])
    assert list(scan["id"][1]) == [11, 10, 9, 8, 0, 6] and list(scan["series"][1]) == [1, 1, 1, 1, 0, 1]
    assert np.isfinite(scan["data/time"]).sum() == LEVELS.size - 1 and scan["off_grid"] == 0

    np.testing.assert_array_equal(scan_in(second)["data/level"], LEVELS + 1)
    assert scan_in(second)["off_grid"] == 2 and second.end["verdict"] == "left_out"
    last = second.on("map/")[-1]
    assert last.arrays["scan"] == 2 and last.arrays["is_final"] == 1
    schema = json.loads((harness.ROOT / "proto/schemas/published.schema.json").read_text())
    jsonschema.validate(last.header, {"$defs": schema["$defs"], "$ref": "#/$defs/map"})


def test_measured_positions_may_jitter_and_those_off_the_grid_are_reported(tmp_path):
    chance = np.random.default_rng(0)
    x, y = np.tile(X, LINES) + chance.uniform(-0.9, 0.9, LEVELS.size), np.repeat(Y, POINTS) + 0.3
    x[8] = X[2] + 0.1
    # Of these, one is further from that point than its frame, one is beyond the grid, and one is nowhere.
    levels = [*LEVELS.ravel()[:9], 1, *LEVELS.ravel()[9:], 2, 3]
    x, y = [*x[:9], X[2] + 0.8, *x[9:], 6.1, None], [*y[:9], 3, *y[9:], 0, 0]
    with Daemon(tmp_path, config_with(tmp_path, BY_VALUE)) as daemon:
        heard = send(daemon, "a", levels, x=x, y=y)
        assert '"x" = 6.1' in daemon.log and "2 frames were off the scan's grid" in daemon.log
    scan = scan_in(heard)
    np.testing.assert_array_equal(scan["data/level"], LEVELS)
    assert (scan["off_grid"], scan["surplus"], scan["lines_redone"]) == (2, 1, 0)
    assert list(scan["data/slow_axis"]) == Y and heard.end["verdict"] == "left_out"


@pytest.mark.parametrize("backwards", [False, True])
def test_a_line_done_again_within_a_series_leaves_nothing_of_the_former(tmp_path, backwards):
    points = 12
    scan = {"fast": {"value": "x", "range": [0, 11], "points": points}, "slow": BY_VALUE["slow"]}
    way = np.arange(points)[:: -1 if backwards else 1]
    # The first pass loses the point at which the second begins, and the second loses one that the first has.
    with Daemon(tmp_path, config_with(tmp_path, scan | {"series_are_lines": False})) as daemon:
        levels, x = [*[7] * points, *(way + 100)], [*range(points), *way.tolist()]
        heard = send(daemon, "a", levels, x=x, y=3, lost=[int(way[0]), points + 9])
    found = scan_in(heard)
    np.testing.assert_array_equal(found["data/level"][1], without(np.arange(points) + 100, way[9]))
    assert found["lines_redone"] == 1


def test_the_last_lines_file_holds_the_scan_and_the_next_first_line_begins_another(tmp_path):
    with Daemon(tmp_path, config_with(tmp_path, BY_VALUE)) as daemon:

        def line(name, index, levels, **keys):
            return send(daemon, name, levels, x=X.tolist(), y=Y[index], **keys)

        heard = [line("l0", 0, LEVELS[0]), line("bad", 1, [9] * POINTS), line("l2", 2, LEVELS[2])]
        daemon.reload(scalars=[*daemon.config["scalars"], {"name": "sum"}])
        heard += [line("l1", 1, LEVELS[1], lost=[3]), line("l3", 3, LEVELS[3])]
        again = line("l2 again", 2, LEVELS[2] + 50)
        another = line("m0", 0, LEVELS[0])
    assert all(len(scan_in(one)["data/level"]) == 0 for one in (*heard[:-1], another))
    scan = scan_in(heard[-1])
    np.testing.assert_array_equal(scan["data/level"], without(LEVELS, (1, 3)))
    np.testing.assert_array_equal(published_map(heard), scan["data/level"])
    np.testing.assert_array_equal(scan["data/sum"], without(64 * LEVELS, 0, 2, (1, 3)))
    assert list(scan["series_names"][scan["series"][:, 0] - 1]) == [b"l0", b"l1", b"l2", b"l3"]
    np.testing.assert_array_equal(scan_in(again)["data/level"][2], LEVELS[2] + 50)
    assert [int(one.on("map/")[-1].arrays["scan"][0]) for one in (again, another)] == [1, 2]


def test_lines_by_id_follow_their_order_their_names_and_meta_also_in_scatter_analyze(tmp_path):
    config = config_with(tmp_path, BY_ID | {"snake": True})
    with Daemon(tmp_path, config) as daemon:
        heard = [send(daemon, "l0", LEVELS[0]), send(daemon, "l1", [9] * POINTS)]
        heard += [send(daemon, "l1", LEVELS[1, ::-1]), send(daemon, "l2", LEVELS[2], lost=range(POINTS))]
        heard += [send(daemon, "l3", LEVELS[3, ::-1])]
        np.testing.assert_array_equal(scan_in(heard[-1])["data/level"], without(LEVELS, 2))
        heard += [send(daemon, "other", LEVELS[2], meta={"grid_line": 2})]
        np.testing.assert_array_equal(scan_in(heard[-1])["data/level"], LEVELS)
        # A scan that is given up is not continued by one with another name.
        numbers = [
            int(send(daemon, f"m{i}", LEVELS[0], meta={"grid": grid}).on("map/")[-1].arrays["scan"][0])
            for i, grid in enumerate("aab")
        ]
        assert numbers == [2, 2, 3] and "scan 2 did not come to its end" in daemon.log
    files = [one.end["file"] for one in heard if one.end["totals"]["done"] > 0]
    analysis = harness.write_config(tmp_path / "analysis", config)
    harness.run(
        "scatter",
        "analyze",
        *files[:3],
        files[4],
        files[3],
        "--config",
        analysis,
        "--output",
        tmp_path / "all.h5",
    )
    np.testing.assert_array_equal(scan_in(tmp_path / "all.h5")["data/level"], LEVELS)

    harness.run("scatter", "merge", "--stack", files[0], files[3], "--output", tmp_path / "stack.h5")
    with h5py.File(tmp_path / "stack.h5") as file:
        assert "scan" not in file["entry"]


@pytest.mark.parametrize("placed_by", ["value", "meta", "order"])
def test_scatter_analyze_takes_the_later_try_of_a_line_wherever_its_file_is_given(tmp_path, placed_by):
    config = config_with(tmp_path, BY_VALUE if placed_by == "value" else BY_ID)
    with Daemon(tmp_path, config) as daemon:

        def line(name, index, levels):
            meta = {"grid_line": index} if placed_by == "meta" else None
            return send(daemon, name, levels, x=X.tolist(), y=Y[index], meta=meta).end["file"]

        first, spoiled = line("l0", 0, LEVELS[0]), line("l1", 1, [9] * POINTS)
        again = line("l1" if placed_by == "order" else "l1_again", 1, LEVELS[1])
        rest = [line(f"l{index}", index, LEVELS[index]) for index in (2, 3)]
    options = ("--config", tmp_path / "config.json", "--output", tmp_path / "all.h5")
    said = harness.run("scatter", "analyze", first, again, spoiled, *rest, *options).stderr
    np.testing.assert_array_equal(scan_in(tmp_path / "all.h5")["data/level"], LEVELS)
    assert f"{spoiled} began before {again}" in said


def test_scatter_analyze_joins_a_table_to_the_lines_of_a_scan_by_id(tmp_path):
    with Daemon(tmp_path, config_with(tmp_path, BY_ID)) as daemon:
        files = [send(daemon, f"l{index}", LEVELS[index]).end["file"] for index in range(LINES)]
    (tmp_path / "table.csv").write_text("x\n" + "".join(f"{level + 1}\n" for level in LEVELS.flat))
    options = ("--config", tmp_path / "config.json", "--output", tmp_path / "all.h5")
    harness.run("scatter", "analyze", *files, *options, "--values", tmp_path / "table.csv")
    np.testing.assert_array_equal(scan_in(tmp_path / "all.h5")["data/x"], LEVELS + 1)


def test_a_scan_that_is_stopped_within_a_line_is_written_as_it_stands(tmp_path):
    with Daemon(tmp_path, config_with(tmp_path, BY_ID)) as daemon:
        send(daemon, "l0", LEVELS[0])
        daemon.send({"type": "start", "series": "l1", "frames": POINTS})
        daemon.send_frames("l1", [np.full((8, 8), LEVELS[1, 0], np.int32)])
        while daemon.receive().topic != "values/":
            pass
        daemon.stop()
    expected = without(LEVELS, (1, slice(1, None)), slice(2, None))
    np.testing.assert_array_equal(scan_in(daemon.out / "l1.h5")["data/level"], expected)


LARGE = {"fast": {"points": 1000}, "slow": {"range": [0, 179], "points": 500}}
Q = {"integration": "q"}


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"scan": None, "tomography": Q}, 'tomography needs the key "scan"'),
        ({"values": ["x"]}, 'scan.slow.value is "y", which is none of the frames\' values'),
        ({"scan": BY_ID | {"slow": {"positions": [1, 2, 1]}}}, "scan.slow has the position 1 twice"),
        ({"tomography": {"integration": "other"}}, "which is no integration"),
        (
            {"tomography": Q | {"center": 20}},
            "tomography.center must be a position of scan.fast, from -5 to 5",
        ),
        ({"tomography": Q, "integrations": [{"name": "q", "azimuth_bins": 4}]}, "must give a curve"),
        ({"shard": "a"}, "cannot be split among shards"),
        ({"scan": {"fast": {"points": 65536}, "slow": {"points": 65536}}}, "Lower the scan's points"),
        (
            {"scan": LARGE, "tomography": Q, "integrations": [{"name": "q", "bins": 2000}]},
            'Lower the bins of "q" or the scan\'s points, or raise limits.memory_mb',
        ),
    ],
)
def test_a_scan_that_cannot_work_is_refused_with_what_to_change(tmp_path, sections, words):
    config = config_with(tmp_path, BY_VALUE) | {"inputs": [{"protocol": "native", "bind": "ipc://frames"}]}
    config |= {"write": {"directory": "out"}} | sections
    assert words in stacks.refusal(
        tmp_path, {key: value for key, value in config.items() if value is not None}
    )
