"""scatter show. test_manual.py has its tables of averages, of g2 and of voxels."""

import harness
from contract import config, end, send, start
from harness import Daemon, Process

ESCAPE = "\x1b[2Jt"


def test_it_waits_for_the_end_and_gives_the_verdict_and_the_values(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        path = daemon.out / "s.h5"
        with Process(tmp_path / "shown", "scatter", "show", "--wait", "--strict", path, "rotation") as show:
            show.wait_for_log("waiting for")
            start(daemon, "s", frames=4)
            send(daemon, "s", [0, 1, 3], values={"rotation": [5, 6.5, 9]}, monitor=[1, 2, 3])
            end(daemon, "s", 4)
            assert show.wait() == 1
    assert 's: 3 of 4 frames are done; the verdict is "lost_frames"' in show.log
    assert [line.split() for line in show.log.splitlines()[-4:]] == [
        ["0", "5"],
        ["1", "6.5"],
        ["2", "-"],
        ["3", "9"],
    ]
    summary = [line.split() for line in harness.run("scatter", "show", path).stdout.splitlines()]
    assert ["rotation", "3", "5", "6.5", "9"] in summary and ["temperature", "0", "-", "-", "-"] in summary
    refused = harness.run("scatter", "show", path, "absent", check=False)
    assert refused.returncode == 1 and "rotation" in refused.stderr


def test_a_series_name_cannot_reach_the_terminal(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        send(daemon, ESCAPE, [0])
        end(daemon, ESCAPE, 1)
        shown = harness.run("scatter", "show", "--strict", daemon.until_end().end["file"]).stdout
    assert "[2Jt" in shown and "\x1b" not in shown


def test_it_shows_the_files_of_the_first_release(released):
    for name in ("full", "merged"):
        assert "frames are done" in harness.run("scatter", "show", released / "9bc8301" / f"{name}.h5").stdout
