"""A disk that stalls or is full, and a device that fails, as tests/faults/faults.cpp makes them."""

import subprocess
import sys
import threading

import harness
import numpy as np
import pytest
import stacks
from contract import SHAPE, THRESHOLD, check, config, end, frame, send, start, wait_for_rows, wait_for_total
from harness import Daemon


def faulty(folder, **sections):
    preload = {"LD_PRELOAD": str(harness.BIN.parent / "lib" / "libfaults.so"), "SCATTERD_FAULTS": str(folder)}
    return Daemon(folder, config(folder, **sections), env=preload)


@pytest.mark.parametrize("overload", ["wait", "shed"])
def test_a_stalled_disk_leaves_the_stats_running_and_loses_nothing_unnoticed(tmp_path, overload):
    count = 3000
    with faulty(
        tmp_path, overload=overload, batch={"frames": 4}, series={"grace_s": 0.1, "silence_s": 0.5}
    ) as daemon:
        (tmp_path / "stall").touch()

        def stream():
            start(daemon, "s", frames=count)
            for first in range(0, count, 10):
                send(daemon, "s", range(first, first + 10))
            end(daemon, "s", count)

        sender = threading.Thread(target=stream)
        sender.start()
        daemon.wait_for((tmp_path / "stalled").exists, "the writer to stall")
        began = daemon.stats()["uptime_s"]
        daemon.wait_for(lambda: daemon.stats()["uptime_s"] > began + 2, "longer than the series' timeouts")
        if overload == "shed":
            daemon.wait_for(lambda: daemon.stats()["frames"]["received"] == count, "all frames")
        stats = daemon.stats()
        assert (
            stats["frames"]["done"] < count
            and stats["frames"]["missing"] == 0
            and stats["queues"]["writer"] > 0
        )
        for route in ("/metrics", "/healthz", "/series/s", "/series", "/live/state", "/config"):
            daemon.get(route)
        (tmp_path / "stall").unlink()
        sender.join()
        heard = daemon.until_end("s")
        rows = "".join(".dcs"[state] for state in stacks.read(heard.end["file"])["ledger/state"])
        assert len(rows) == count and set(rows) == ({"d"} if overload == "wait" else {"d", "s"})
        check(heard, "complete", rows)
        assert daemon.stats()["frames"] == heard.end["totals"]


def test_a_full_disk_is_latched_and_writing_resumes_with_the_next_series(tmp_path):
    with faulty(tmp_path) as daemon:
        send(daemon, "s", range(3))
        wait_for_total(daemon, "s", "done", 3)
        (tmp_path / "full").touch()
        send(daemon, "s", range(3, 6))
        daemon.wait_for(lambda: daemon.request("/healthz")[0] == 503, "the error")
        (tmp_path / "full").unlink()
        send(daemon, "s", range(6, 9))
        end(daemon, "s", 9)
        heard = daemon.until_end("s")
        for report in (heard.end["write_error"], daemon.request("/healthz")[1], daemon.log):
            assert "No space left on device" in report
        assert heard.pattern("q")["ids"].tolist() == list(range(9))
        check(daemon.run_series("next", [frame(0)]), "complete", "d")
        assert daemon.request("/healthz")[0] == 200
        daemon.stop()


def test_a_chunk_that_fails_behind_the_writer_is_reported_and_its_rows_are_never_done(tmp_path):
    count = 3500  # These take 12 MB, and chunks are written behind once the file has 4 MiB.
    bright = np.random.default_rng(0).integers(THRESHOLD, 1 << 30, (count, *SHAPE), np.int32)
    with faulty(tmp_path) as daemon:
        (tmp_path / "behind").touch()
        heard = daemon.run_series("s", list(bright))
        assert "Input/output error" in heard.end["write_error"]
        (tmp_path / "behind").unlink()
        assert not daemon.run_series("next", list(bright)).end.get("write_error")
        daemon.stop()
    harness.run("scatter", "recover", heard.end["file"])
    for name, least, most in (("s", 0, count - 1), ("next", count, count)):
        stored = stacks.read(daemon.out / f"{name}.h5")
        done = np.flatnonzero(stored["ledger/state"] == 1)
        assert least <= len(done) <= most
        for row in done:
            counts = stored["events/counts"][int(stored["events/start"][row]) :]
            assert np.array_equal(counts[: bright[row].size], bright[row].ravel())


def test_a_device_error_enters_its_frames_in_the_ledger_closes_the_file_and_exits(tmp_path):
    with faulty(tmp_path) as daemon:
        send(daemon, "s", range(2))
        wait_for_total(daemon, "s", "done", 2)
        (tmp_path / "device").touch()
        send(daemon, "s", range(2, 5))
        heard = daemon.until_end("s")
        check(heard, "shutdown", "ddsss")
        assert "the device failed" in heard.end["first_error"] and daemon.wait() == 1


def test_a_device_that_fails_its_first_kernel_never_gets_ready(tmp_path):
    (tmp_path / "device").touch()
    with pytest.raises(AssertionError, match="exit status 1 before a healthy daemon"), faulty(tmp_path):
        pass


HOLD = """import h5py, sys
held = [h5py.File(sys.argv[1]), h5py.File(sys.argv[2], swmr=True)]
assert held[1]["entry/q/data/sum_signal"][0].sum() == int(sys.argv[3])
print(flush=True)
sys.stdin.read()"""


def test_readers_that_hold_files_open_block_nothing_and_see_a_single_frame(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        daemon.run_series("s", [frame(0)])
        start(daemon, "open")
        send(daemon, "open", [0])
        wait_for_rows(daemon, daemon.out / "open.h5", 1)
        command = [
            sys.executable,
            "-c",
            HOLD,
            daemon.out / "s.h5",
            daemon.out / "open.h5",
            str(frame(0).sum()),
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
            assert reader.stdout.readline() == b"\n"
            check(daemon.run_series("s", [frame(0), frame(1)]), "complete", "dd")
            send(daemon, "open", [1])
            end(daemon, "open", 2)
            heard = daemon.until_end("open")
            assert reader.poll() is None
        check(heard, "complete", "dd")
