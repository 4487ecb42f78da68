"""Monitors and values for frames that come from files: in tables, headers, datasets and result files."""

import json

import fabio
import h5py
import harness
import numpy as np
import pytest
import stacks
from contract import SHAPE, config, end, frame, send, start
from harness import Daemon

FRAMES = np.stack([frame(0)] * 3)
NOON = 1_772_366_400  # 2026-03-01 12:00 UTC


def with_table(folder, text, *arguments, frames=FRAMES):
    (folder / "table.csv").write_bytes(text.encode())
    return stacks.reduce(folder, config(folder), frames, "--values", folder / "table.csv", *arguments)


def scan_file(folder, name="scan.h5", **datasets):
    with h5py.File(folder / name, "w") as file:
        file["entry/data/data"] = FRAMES
        file["entry/scan"] = h5py.SoftLink("/entry/data")
        for key, numbers in datasets.items():
            file[f"entry/data/{key}"] = numbers
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "id,monitor,rotation\n1,4,0.5\n0,2,\n",
        "id,monitor,rotation,\n1,4,0.5,\n,,,\n0,2,,\n",
        '\ufeff"Monitor"; ROTATION\r\n\r\n2;nan\r\n# a remark\r\n4;+.5',
        "monitor  rotation\n 2 nan\n4\t5e-1\n",
        "sep=;\nmonitor;rotation\n2,0;n/a\n4;0,5\n",
        'monitor,rotation\n"2,0",#N/A\n4,"0,5"\n',
        "Monitor log of scan 12\n\nid\tmonitor\trotation\n\tcounts\tdeg\n0\t2\t-\n1\t4\t0.5\n",
        'Scan 12,,\nsample,monitor (counts),rotation [deg]\n"LaB6, ""old""",2,N/A\nLaB6,4,0.5\n',
        "# the monitor of scan 12\n# monitor rotation\n2 nan\n4 0.5\n",
        "frame,state,monitor,rotation,time\n0,done,2,,\n1,done,4,0.5,\n2,missing,,,\n",
    ],
)
def test_a_table_gives_files_their_values(tmp_path, text):
    stored = with_table(tmp_path, text)
    np.testing.assert_array_equal(
        [stored["values/monitor"], stored["values/rotation"]], [[2, 4, np.nan], [np.nan, 0.5, np.nan]]
    )
    assert stored["ledger/bad_monitor"].tolist() == [0, 0, 1]
    np.testing.assert_array_equal(stored["q/data/I"][0], 2 * stored["q/data/I"][1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("monitr\n1", "line 1: the column"),
        ("monitor;rotation\n1.2,5;2", 'line 2: "1.2,5" is no number'),
        ("monitor\trotation\n1,500\t2", 'line 2: "1,500" may have a decimal mark or one between thousands'),
        ("monitor;rotation\n1.500;2,5", 'line 2: "1.500" may have'),
        ("id,monitor\n0,1\n0,2", "line 3"),
        ("id,monitor\n0,1\n1", "line 3: it has 1 columns, not 2"),
        ("monitor", "no line"),
        ("monitor\n1\n\n2", "line 4: the blank line"),
        ("time,monitor\n" + "".join(f"{i},1\n" for i in range(8)), "8 timed lines for 3 frames.*--by-time"),
        ("time (ms),monitor\n0,1\n1,1\n2,1\n", "must be in seconds"),
    ],
)
def test_a_bad_table_is_refused_by_its_line(tmp_path, text, cause):
    with pytest.raises(AssertionError, match=cause):
        with_table(tmp_path, text)


def test_further_columns_are_kept_and_an_exported_table_is_read_again(tmp_path):
    first = with_table(tmp_path, "monitor,pressure,note\n1,7,a\n2,8,b\n3,9,c\n")
    assert first["values/pressure"].tolist() == [7, 8, 9] and "values/note" not in first
    harness.run("scatter", "export", *tmp_path.glob("result*.h5"), "--csv", tmp_path, "--series", "s")
    again = with_table(tmp_path, (tmp_path / "s_frames.csv").read_text())
    for key in ("values/pressure", "values/monitor", "values/time", "q/data/I"):
        np.testing.assert_array_equal(again[key], first[key])


@pytest.mark.parametrize("written", [lambda s: NOON + s, lambda s: f"2026-03-01 13:00:{s:02}+01:00"])
def test_a_log_is_joined_by_time(tmp_path, written):
    scan = scan_file(tmp_path, times=NOON + np.array([1, 4.5, 30]))
    log = "time,monitor,rotation\n" + "".join(
        f"{written(s)},{10 + s},{s if s % 4 == 0 else ''}\n" for s in range(0, 16, 2)
    )
    (tmp_path / "log.csv").write_text(log)
    options = (tmp_path, config(tmp_path), scan, "--values", tmp_path / "log.csv", "--by-time")
    with pytest.raises(AssertionError, match="needs the frames' times"):
        harness.run_reduce(*options)
    stored = stacks.read(harness.run_reduce(*options, "--value", "time=/entry/scan/times"))
    found = [stored["values/time"] - NOON, stored["values/monitor"], stored["values/rotation"]]
    np.testing.assert_allclose(found, [[1, 4.5, 30], [11, 14.5, np.nan], [1, 4.5, np.nan]])
    assert stored["ledger/verdict"] == b"bad_monitors"


def test_datasets_of_each_file_or_of_another_give_values(tmp_path):
    parts = [scan_file(tmp_path, f"s_{n}.h5", i0=[n, 2 * n, 4 * n], energy=10 + n) for n in (1, 2)]
    motors = scan_file(tmp_path, "motors.h5", x=np.arange(6).reshape(2, 3))
    sources = ("monitor=/entry/scan/i0", "energy=/entry/scan/energy", f"rotation={motors}::/entry/scan/x")
    options = [word for source in sources for word in ("--value", source)]
    stored = stacks.read(harness.run_reduce(tmp_path, config(tmp_path), *parts, *options))
    assert stored["values/monitor"].tolist() == [1, 2, 4, 2, 4, 8]
    assert stored["values/energy"].tolist() == [11] * 3 + [12] * 3
    assert stored["values/rotation"].tolist() == list(range(6))
    np.testing.assert_array_equal(stored["q/data/I"][0], 8 * stored["q/data/I"][5])
    with pytest.raises(AssertionError, match=r"gets no .monitor. from ./entry/scan/io"):
        harness.run_reduce(
            tmp_path, config(tmp_path), *parts, "--value", "monitor=/entry/scan/io", output="b.h5"
        )


@pytest.mark.parametrize("kind", ["edf", "cbf"])
def test_headers_give_values_to_reduce_and_to_send(tmp_path, kind):
    for n in (1, 2):
        path = tmp_path / f"a_{n}.{kind}"
        if kind == "edf":
            header = {
                "Flux": f"{n}e3",
                "motor_mne": "x Phi",
                "motor_pos": f"0 -{n}.5",
                "date": f"2026-03-01T12:00:0{n}Z",
            }
            fabio.edfimage.EdfImage(frame(0), header).write(str(path))
        else:
            lines = (
                f"# 2026-03-01T12:00:0{n}Z\r\n# Flux_before 9\r\n# Flux {n}e3 ph/s\r\n# Phi -{n}.5 deg.\r\n"
            )
            head, rest = harness.encode(frame(0), "cbf").split(b"\n", 1)
            path.write_bytes(head + b"\n" + lines.encode() + rest)
    arguments = [
        tmp_path / f"a_*.{kind}",
        "--value",
        "monitor=flux",
        "--value",
        "phi=Phi",
        "--value",
        "time=date",
    ]
    reduced = harness.run_reduce(tmp_path, config(tmp_path), *arguments)
    with Daemon(tmp_path, config(tmp_path), bind=True) as daemon:
        harness.run("scatter", "send", *arguments, "--connect", daemon.addresses[0])
        streamed = daemon.until_end().end["file"]
    for stored in map(stacks.read, (reduced, streamed)):
        found = [stored[f"values/{name}"].tolist() for name in ("monitor", "phi", "time")]
        assert found == [[1000, 2000], [-1.5, -2.5], [NOON + 1, NOON + 2]]


def test_a_result_file_with_frames_gives_the_first_runs_results(tmp_path):
    settings = config(tmp_path, write={"directory": "out", "frames": True}, scalars=[{"name": "total"}])
    with Daemon(tmp_path, settings) as daemon:
        start(daemon, "s", meta={"sample": "LaB6"})
        send(
            daemon, "s", [0, 1, 3], monitor=[1, 2, 4], values={"rotation": [5, 6, 7], "unnamed": [8, 9, None]}
        )
        end(daemon, "s", 4)
        file = daemon.until_end().end["file"]
    first = stacks.read(file)
    again = stacks.read(harness.run_reduce(tmp_path, config(tmp_path), file))
    assert json.loads(again["meta"]) == {"sample": "LaB6"} and "values/total" not in again
    for key in (
        "q/data/I",
        "ledger/state",
        *(f"values/{name}" for name in ("time", "monitor", "rotation", "unnamed")),
    ):
        np.testing.assert_array_equal(again[key], first[key], key)
    assert again["q/data/I"].shape == (4, 12) and again["process/frame_shape"].tolist() == list(SHAPE)
