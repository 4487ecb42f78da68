"""A bad week at a beamline: reused names, removed files, restarts, and senders that say odd things."""

import shutil
import signal

import h5py
import numpy as np
import pytest
import stacks
import zmq
from contract import config, end, frame, send, start, wait_for_rows, wait_for_total
from harness import Daemon, free_address

LATE = {"late_values": {"names": ["rotation"], "timeout_s": 1}}


def send_rotation(daemon, series, ids, angle):
    daemon.send({"type": "values", "series": series, "ids": ids, "values": {"rotation": [angle] * len(ids)}})


def test_late_values_go_to_the_latest_series_of_their_name(tmp_path):
    with Daemon(tmp_path, config(tmp_path, **LATE)) as daemon:
        for ids, angle in (([0], 10), ([0, 1], 20)):
            start(daemon, "line", frames=2)
            send_rotation(daemon, "line", ids, angle)
            send(daemon, "line", [0, 1])
            end(daemon, "line", 2)
        files = sorted(daemon.until_end().end["file"] for _ in range(2))
    angles = [stacks.read(file)["values/rotation"] for file in files]
    np.testing.assert_array_equal(angles, [[10, np.nan], [20, 20]])


def test_only_so_many_series_wait_for_late_values(tmp_path):
    sections = {"late_values": {"names": ["rotation"], "timeout_s": 1000}, "limits": {"open_series": 2}}
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        for number in range(6):
            send(daemon, f"line{number}", [0])
            end(daemon, f"line{number}", 1)
            daemon.wait_for(lambda closed=number + 1: daemon.stats()["frames"]["done"] == closed, "the frame")
        assert [daemon.until_end().end["series"] for _ in range(2)] == ["line0", "line1"]
        assert "series wait for late values" in daemon.log


@pytest.mark.parametrize("late", [False, True])
def test_a_negative_monitor_is_bad_and_so_is_one_below_the_least(tmp_path, late):
    sections = {
        "corrections": {"least_monitor": 1e-6},
        "late_values": {"names": ["monitor"]} if late else None,
    }
    monitors = {"monitor": [1, -0.001, 1e-9, 1e-6]}
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        send(daemon, "s", range(4), **({} if late else monitors))
        if late:
            daemon.send({"type": "values", "series": "s", "ids": [0, 1, 2, 3]} | monitors)
        end(daemon, "s", 4)
        heard = daemon.until_end().end
    stored = stacks.read(heard["file"])
    assert heard["bad_monitors"] == 2 and list(stored["ledger/bad_monitor"]) == [0, 1, 1, 0]
    assert list(np.isnan(stored["q/data/I"]).all(axis=1)) == [False, True, True, False]
    assert list(stored["values/monitor"]) == monitors["monitor"]


def test_a_removed_file_is_a_write_error(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        send(daemon, "s", [0])
        wait_for_rows(daemon, daemon.out / "s.h5", 1)
        shutil.rmtree(daemon.out)
        end(daemon, "s", 1)
        assert "was removed" in daemon.until_end().end["write_error"]
        assert not daemon.run_series("next", [frame(0)]).end["write_error"]


def test_a_senders_text_stays_text_and_short(tmp_path):
    forged = "2026-01-01 00:00:00.000 info: stopped"
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        texts = [f"Traceback:\n{forged}\n\x1b[2J" + "x" * (1 << 20)]
        daemon.send({"type": "frames", "series": "s", "ids": [0], "error": texts}, b"")
        end(daemon, "s", 1)
        assert len(daemon.until_end().end["first_error"]) < 2100
        assert (
            f"    {forged}" in daemon.log.splitlines() and "\x1b" not in daemon.log and len(daemon.log) < 9000
        )


def test_a_result_cannot_have_the_name_of_a_note(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        start(daemon, "s", meta={"file": ".scatterd-open-1.h5"})
        end(daemon, "s", 0)
        assert daemon.until_end().end["file"] == str(daemon.out / "s.h5")


def test_after_a_restart_a_long_series_goes_on_and_a_closed_one_is_forgotten(tmp_path):
    address = free_address()

    def started(**sections):
        settings = config(tmp_path, limits={"id_jump": 100}, inputs=[{"bind": address}], **sections)
        daemon = Daemon(tmp_path, settings, inputs=0)
        daemon.pushes.append(daemon.context.socket(zmq.PUSH))
        daemon.pushes[0].connect(address)
        return daemon

    with started(series={"silence_s": 0.3}) as daemon:
        start(daemon, "silent", frames=1, meta={"sample": "old"})
        daemon.until_end()
        daemon.stop()
    with started() as daemon:
        start(daemon, "long")
        send(daemon, "long", [0])
        wait_for_total(daemon, "long", "done", 1)
        daemon.stop()
    with started() as daemon:
        for series, ids in (("long", [5000, 5001]), ("silent", [0, 1])):
            send(daemon, series, ids)
            end(daemon, series, ids[-1] + 1)
            assert daemon.until_end(series).end["totals"]["done"] == 2


def test_recovery_waits_for_a_reader(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        send(daemon, "s", [0])
        wait_for_rows(daemon, daemon.out / "s.h5", 1)
        daemon.process.send_signal(signal.SIGKILL)
        daemon.wait()
    with h5py.File(daemon.out / "s.h5", swmr=True) as reader, Daemon(tmp_path, config(tmp_path)) as daemon:
        assert 's.h5" is in use' in daemon.log
        reader.close()
        daemon.wait_for_log("s.h5 is recovered")
    assert list(stacks.read(daemon.out / "s.h5")["ledger/state"]) == [1]
