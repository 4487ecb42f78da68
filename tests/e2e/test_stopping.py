"""However a program is stopped or refused, its output is whole or absent, and its status tells what to do."""

import os
import signal
import socket
import time

import harness
import numpy as np
import pytest
import stacks
from contract import config, end, frame, send, start, wait_for_rows
from harness import Daemon, Process

LOCKING = {"HDF5_USE_FILE_LOCKING": "TRUE"}


def faults(folder):
    return {"LD_PRELOAD": str(harness.BIN.parent / "lib" / "libfaults.so"), "SCATTERD_FAULTS": str(folder)}


def results_in(folder):
    return sorted(path.name for path in folder.glob("[!.]*.h5"))


@pytest.mark.parametrize("command", ["reduce", "merge", "correlate", "export", "simulate"])
def test_a_killed_command_leaves_no_output(tmp_path, command):
    stack, out = stacks.saved(tmp_path, np.stack([frame(i) for i in range(4)])), tmp_path / "out" / "a.h5"
    result = harness.run_reduce(tmp_path, config(tmp_path), stack)
    arguments = {
        "reduce": [stack, "--config", tmp_path / "config.json", "--output", out],
        "merge": [result, "--output", out],
        "correlate": [result, "--output", out],
        "export": [result, "--dense", out],
        "simulate": ["--workload", "small", "--frames", 2, "--output", out],
    }[command]
    (tmp_path / "stall").touch()
    with Process(tmp_path / "log", "scatter", command, *arguments, env=faults(tmp_path)) as process:
        process.wait_for((tmp_path / "stalled").exists, "its first write")
    assert results_in(out.parent) == []
    harness.run("scatter", command, *arguments)
    assert results_in(out.parent) == ["a.h5"]


def test_a_kill_while_a_file_is_laid_out_leaves_it_fit_for_recovery(tmp_path):
    with Daemon(tmp_path, config(tmp_path), env=faults(tmp_path)) as daemon:
        start(daemon, "s")
        assert daemon.receive().topic == "start/"
        (tmp_path / "tear").touch()
        send(daemon, "s", [0])
        assert daemon.wait() == -signal.SIGKILL
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        assert "s.h5 is recovered" in daemon.log
    assert stacks.read(daemon.out / "s.h5")["ledger/verdict"] == b"early_end"
    assert not list(daemon.out.glob(".scatterd-[oc]*"))


def test_recovery_is_tried_until_the_disk_has_room(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        send(daemon, "s", [0])
        wait_for_rows(daemon, daemon.out / "s.h5", 1)
    (tmp_path / "full").touch()
    with Daemon(tmp_path, config(tmp_path), env=faults(tmp_path)) as daemon:
        assert "waits, and is tried again" in daemon.log and "No space left" in daemon.log
        (tmp_path / "full").unlink()
        daemon.wait_for_log("s.h5 is recovered: 1 of its 1 rows")


def test_recover_keeps_its_promises_when_hdf5_is_told_to_lock(tmp_path):
    path = tmp_path / "out" / "s.h5"
    with Daemon(tmp_path, config(tmp_path), env=LOCKING) as daemon:
        send(daemon, "s", [0])
        wait_for_rows(daemon, path, 1)
        assert (
            "is in use"
            in harness.run("scatter", "recover", path, env=os.environ | LOCKING, check=False).stderr
        )
    harness.run("scatter", "recover", path, env=os.environ | LOCKING)
    assert stacks.read(path)["ledger/reason"] == b"interrupted"


@pytest.mark.parametrize("fault", ["device", "input", "stats", "mistake"])
def test_only_a_fault_that_may_pass_is_tried_again_under_systemd(tmp_path, fault):
    with socket.create_server(("127.0.0.1", harness.free_port())) as taken:
        address = "{}:{}".format(*taken.getsockname())
        sections = {"inputs": [{"bind": harness.free_address()}]} | {
            "device": {"device": {"name": "no such card"}},
            "input": {"inputs": [{"bind": f"tcp://{address}"}]},
            "stats": {"stats": {"listen": address}},
            "mistake": {"geometry": "absent.poni"},
        }[fault]
        command = ("scatterd", "--config", harness.write_config(tmp_path, config(tmp_path, **sections)))
        under_systemd = os.environ | {"NOTIFY_SOCKET": str(tmp_path / "notify")}
        assert harness.run(*command, check=False).returncode == 78
        assert harness.run(*command, env=under_systemd, check=False).returncode == (
            78 if fault == "mistake" else 75
        )


def test_the_units_reload_fails_if_the_daemon_refuses(tmp_path):
    unit = (harness.ROOT / "config" / "scatterd.service").read_text()
    (line,) = (
        line.removeprefix("ExecReload=") for line in unit.splitlines() if line.startswith("ExecReload=")
    )
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        for change, is_accepted in (({"events": {"threshold": 3}}, True), ({"batch": {"frames": 3}}, False)):
            harness.write_config(tmp_path, daemon.config | change)
            ended = harness.run(*line.replace("$MAINPID", str(daemon.process.pid)).split(), check=False)
            assert (ended.returncode == 0) == is_accepted and daemon.stats()["revision"] == 1


def test_a_pause_times_no_series_out(tmp_path):
    with Daemon(tmp_path, config(tmp_path, series={"silence_s": 2})) as daemon:
        start(daemon, "s")
        assert daemon.receive().topic == "start/"
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        daemon.process.send_signal(signal.SIGCONT)
        began = daemon.stats()["uptime_s"]
        daemon.wait_for(lambda: daemon.stats()["uptime_s"] > began + 0.3, "a few ticks")
        end(daemon, "s", 0)
        assert daemon.until_end().end["reason"] == "complete"


@pytest.mark.slow
def test_a_slow_series_of_events_makes_no_larger_file_than_a_fast_one(tmp_path):
    frames = np.random.default_rng(0).poisson(0.004, (16, 512, 512)).astype("u1")
    with Daemon(tmp_path, {"events": {}}) as daemon:
        fast = daemon.run_series("fast", frames).end["file"]
        for row, pixels in enumerate(frames):
            daemon.send_frames("slow", [pixels], ids=[row])
            wait_for_rows(daemon, daemon.out / "slow.h5", row + 1)
        end(daemon, "slow", len(frames))
        slow = daemon.until_end().end["file"]
    assert os.stat(slow).st_size < 1.5 * os.stat(fast).st_size
    stored, expected = stacks.read(slow), stacks.read(fast)
    assert stored.keys() == expected.keys()
    for key in ("events/pixels", "events/counts", "events/length", "ledger/verdict"):
        np.testing.assert_array_equal(stored[key], expected[key])
