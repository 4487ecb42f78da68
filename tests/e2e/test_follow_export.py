"""Export from a file that the daemon is still writing."""

import signal

import pytest
from contract import config, end, send, start, wait_for_rows
from harness import Daemon, Process, run


@pytest.fixture
def daemon(scatterd, tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as running:
        yield running


def follow(daemon, *options, folder="live"):
    arguments = ("export", daemon.out / "scan.h5", "--follow", "--csv", daemon.folder / folder, *options)
    return Process(daemon.folder / f"{folder}.log", "scatter", *arguments)


def wait_for_curve(daemon, follower, frame, folder="live"):
    follower.wait_for((daemon.folder / folder / f"scan_{frame:05}.csv").exists, f"the curve {frame}")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_each_frame_comes_once_as_it_is_done_and_as_from_the_closed_file(daemon):
    with follow(daemon, "--frames", "0-2,4-") as follower:
        follower.wait_for_log("waiting for")
        start(daemon, "scan")
        for ids in ([0], [3, 4], [1], range(5, 300)):
            send(daemon, "scan", ids, monitor=[i + 1 for i in ids])
            wait_for_curve(daemon, follower, ids[-1])
        end(daemon, "scan", 300)
        assert follower.wait() == 0, follower.log
        assert "exported 298 frames; 1 more have no curve\n" in follower.log
    result = daemon.until_end().end["file"]
    run("scatter", "export", result, "--csv", daemon.folder / "later", "--frames", "0-2,4-")
    assert contents(daemon.folder / "live") == contents(daemon.folder / "later")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly(daemon, number):
    send(daemon, "scan", [0, 1])
    with follow(daemon) as follower:
        wait_for_curve(daemon, follower, 1)
        follower.process.send_signal(number)
        assert follower.wait() == 0
        assert ", and was interrupted" in follower.log
    assert sorted(contents(daemon.folder / "live")) == ["scan_00000.csv", "scan_00001.csv", "scan_frames.csv"]


def test_a_dead_writer_is_noticed_by_each_follower_and_after_recovery(daemon):
    send(daemon, "scan", [0, 1])
    with follow(daemon) as one, follow(daemon, folder="other") as other:
        wait_for_curve(daemon, one, 1)
        wait_for_curve(daemon, other, 1, "other")
        daemon.process.kill()
        for follower in (one, other):
            assert follower.wait() == 1
            assert "exported 2 frames" in follower.log and "without closing its series" in follower.log
    run("scatter", "recover", daemon.out / "scan.h5")
    with follow(daemon, folder="recovered") as follower:
        assert follower.wait() == 1 and "without closing its series" in follower.log
    assert contents(daemon.folder / "recovered") == contents(daemon.folder / "live")


def test_a_writer_that_dies_before_its_first_frame_is_noticed(daemon):
    start(daemon, "scan")
    daemon.wait_for((daemon.out / "scan.h5").exists, "the file")
    with follow(daemon) as follower:
        daemon.process.kill()
        assert follower.wait() == 1 and "without closing its series" in follower.log


def test_it_stays_with_a_file_that_is_renamed(daemon):
    send(daemon, "scan", [0])
    with follow(daemon) as follower:
        wait_for_curve(daemon, follower, 0)
        (daemon.out / "scan.h5").rename(daemon.out / "renamed.h5")
        send(daemon, "scan", [1])
        end(daemon, "scan", 2)
        assert follower.wait() == 0, follower.log
        assert "exported 2 frames\n" in follower.log


def test_a_file_that_is_removed_or_is_no_result_ends_it(daemon):
    send(daemon, "scan", [0])
    wait_for_rows(daemon, daemon.out / "scan.h5", 1)
    with follow(daemon) as follower:
        wait_for_curve(daemon, follower, 0)
        (daemon.out / "scan.h5").unlink()
        assert follower.wait() == 1 and "was removed" in follower.log
    ended = run(
        "scatter", "export", daemon.folder / "config.json", "--follow", "--dat", daemon.folder, check=False
    )
    assert ended.returncode == 1 and "config.json: cannot open it as HDF5" in ended.stderr
