"""Kills, restarts and overload: whatever happens, length = done + missing + corrupt + shed."""

import contextlib
import json
import random
import signal
import socket
import time
from pathlib import Path

import contract
import h5py
import harness
import numpy as np
import pytest
import stacks
import zmq
from contract import check, config, end, frame, send, start, wait_for_rows
from dectris import StreamV1, StreamV2
from harness import Daemon, Heard, Published

from scatterd import Control


def check_rows(stored, ids=None):
    """Every row that the ledger calls done is whole, and the totals are those of the rows."""
    state = stored["ledger/state"]
    done = np.flatnonzero(state == 1)
    assert ids is None or done.tolist() == list(ids)
    counted = [stored[f"ledger/totals/{name}"] for name in contract.STATES.values()]
    assert (stored["ledger/length"], counted) == (len(state), np.bincount(state, minlength=4).tolist())
    assert len(stored["values/time"]) == len(state)
    for i in done:
        assert (
            len(stored["q/data/I"]) == len(state) and stored["q/data/sum_signal"][i].sum() == frame(i).sum()
        )
        np.testing.assert_array_equal(
            stacks.events_of(stored, i)[0], np.flatnonzero(frame(i) >= contract.THRESHOLD)
        )
    return len(done)


def restarted(daemon, protocol="native"):
    """With the same config, and so the same addresses."""
    again = Daemon(daemon.folder, daemon.config, protocol, inputs=0)
    again.publish_address, again.http_address = daemon.publish_address, daemon.http_address
    again.pushes = [harness.wait_for(lambda: _bound(again, daemon.addresses[0]), "the address")]
    return again


def _bound(daemon, address):
    with contextlib.suppress(zmq.ZMQError):
        return daemon._sender(address, connect=False)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_a_file_is_whole_after_a_kill_at_any_moment(tmp_path, seed):
    chance, path = random.Random(seed), tmp_path / "out" / "s.h5"
    with Daemon(tmp_path, config(tmp_path, publish=None)) as daemon:
        send(daemon, "s", range(10))
        wait_for_rows(daemon, path, 10)
        assert "is in use" in harness.run("scatter", "recover", path, check=False).stderr
        sent, deadline = 10, time.monotonic() + chance.uniform(0, 1.2)
        while time.monotonic() < deadline:
            send(daemon, "s", chance.sample(range(sent, sent + 20), 19))
            sent += 20
    assert "is recovered" in harness.run("scatter", "recover", path).stdout
    stored = stacks.read(path)
    assert stored["ledger/reason"] == b"interrupted" and check_rows(stored) >= 10
    before = path.read_bytes()
    assert "needs no recovery" in harness.run("scatter", "recover", path).stdout
    assert path.read_bytes() == before


def test_recover_leaves_other_files_alone(tmp_path):
    with h5py.File(tmp_path / "theirs.h5", "w") as file:
        file["data"] = [1]
    (tmp_path / "text.h5").write_text("no HDF5")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = harness.run("scatter", "recover", *before, tmp_path / "absent.h5", check=False)
    assert (
        result.returncode == 1 and len(result.stderr.splitlines()) == 3 and "no result file" in result.stderr
    )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_later_format_is_neither_read_nor_recovered(tmp_path):
    frames = stacks.saved(tmp_path, np.array([frame(0)]))
    harness.run_reduce(tmp_path, config(tmp_path, write={"directory": "out", "frames": True}), frames)
    path = tmp_path / "reduced.h5"
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
        del file["entry/ledger/reason"]
    before = path.read_bytes()
    for command in (
        ["recover", path],
        ["view", path, "--port", harness.free_port()],
        ["export", path, "--columns", tmp_path / "columns.csv"],
        ["merge", path, "--output", tmp_path / "merged.h5"],
        ["reduce", path, "--config", tmp_path / "config.json", "--output", tmp_path / "again.h5"],
    ):
        result = harness.run("scatter", *command, check=False)
        assert result.returncode == 1 and "has a later format" in result.stderr, result
    assert path.read_bytes() == before


def test_a_restart_recovers_the_file_and_goes_on_and_the_parts_merge(tmp_path):
    first = tmp_path / "out" / "100%" / "scan.h5"
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        start(daemon, "empty")
        start(daemon, "s", frames=9, meta={"file": "100%/scan.h5", "sample": "LaB6"})
        send(daemon, "s", [0, 1, 3], values={"rotation": [0, 10, 30]})
        daemon.send_frames("s", [frame(2)[:5]], ids=[2])
        wait_for_rows(daemon, first, 3)
        time.sleep(1)
    with restarted(daemon) as again:
        assert stacks.read(tmp_path / "out" / "empty.h5")["ledger/reason"] == b"interrupted"
        check_rows(stacks.read(first), [0, 1, 3])
        send(again, "s", [3, 6, 7, 8], values={"rotation": [-1, 60, 70, 80]})
        end(again, "s", 9)
        heard = again.until_end("s")
    check(heard, "end", "...d..ddd")
    assert heard.start["continuation"] and heard.start["meta"]["sample"] == "LaB6"
    assert heard.end["file"] == str(first.with_name("scan_0001.h5"))

    harness.run("scatter", "merge", first, heard.end["file"], "--output", tmp_path / "out" / "whole.h5")
    (tmp_path / "out").rename(tmp_path / "moved")
    merged = stacks.read(tmp_path / "moved" / "whole.h5")
    check_rows(merged, [0, 1, 3, 6, 7, 8])
    assert (
        merged["ledger/state"].tolist() == [1, 1, 2, 1, 0, 0, 1, 1, 1]
        and json.loads(merged["meta"])["sample"] == "LaB6"
    )
    np.testing.assert_array_equal(merged["values/rotation"], [0, 10, np.nan, 30, np.nan, np.nan, 60, 70, 80])
    with h5py.File(tmp_path / "moved" / "whole.h5") as file:
        assert file["entry/q/data/I"].is_virtual and file["entry/q/data"].attrs["signal"] == "I"
    correlated = ("--output", tmp_path / "g2.h5", "--device", harness.DEVICE)
    assert (
        "of 6 frames (3 left out)"
        in harness.run("scatter", "correlate", tmp_path / "moved" / "whole.h5", *correlated).stdout
    )
    strangers = [tmp_path / "moved" / name for name in ("100%/scan.h5", "empty.h5")]
    assert (
        "differ in /entry/title"
        in harness.run("scatter", "merge", *strangers, "--output", tmp_path / "no.h5", check=False).stderr
    )


@pytest.mark.parametrize("detector", [StreamV2, StreamV1])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_detectors_geometry_outlasts_a_restart(tmp_path, detector, stop):
    series, image = detector(7, contract.SHAPE, frames=2), frame(0, "uint16")
    with Daemon(tmp_path, config(tmp_path, geometry=None), detector.protocol) as daemon:
        daemon.send(*series.start())
        daemon.send(*series.image(0, image, "bslz4"))
        assert daemon.receive().topic == "start/"
        before = daemon.receive().arrays["intensity"]
        daemon.process.send_signal(stop)
        daemon.wait()
    with restarted(daemon, detector.protocol) as again:
        again.send(*series.image(1, image, "bslz4"))
        again.send(*series.end())
        np.testing.assert_array_equal(again.until_end(series.name).pattern("q")["intensity"], before)
    # The kill may come while a file is still a draft, and that is only removed a day later.
    drafts = (tmp_path / "out").glob(".scatterd-draft-*") if stop == signal.SIGKILL else []
    assert set((tmp_path / "out").glob(".*")) == set(drafts)


def test_a_restart_finds_the_series_that_was_open_in_a_former_folder(tmp_path):
    first = tmp_path / "out" / "s.h5"
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        start(daemon, "s", meta={"sample": "LaB6"})
        send(daemon, "s", [0])
        wait_for_rows(daemon, first, 1)
        daemon.reload(write={"directory": "second"})
        daemon.reload(write={"directory": "third"})
    with restarted(daemon) as again:
        assert stacks.read(first)["ledger/reason"] == b"interrupted"
        send(again, "s", [1])
        end(again, "s", 2)
        heard = again.until_end("s")
    assert heard.start["continuation"] and heard.start["meta"]["sample"] == "LaB6"
    assert Path(heard.end["file"]).parent == tmp_path / "third"


def test_a_given_file_name_outlasts_restarts(tmp_path):
    (tmp_path / "token").write_text(token := "a-token-of-some-length")
    first = tmp_path / "out" / "day" / "given.h5"
    with Daemon(tmp_path, config(tmp_path, access={"token_file": "token"})) as daemon:
        Control(daemon.http_address, token).name_next_file("day/given.h5")
        start(daemon, "s", meta={"file": "theirs.h5"})
        start(daemon, "other")
        send(daemon, "s", [0])
        wait_for_rows(daemon, first, 1)
    with restarted(daemon) as again:
        send(again, "s", [1])
        wait_for_rows(again, first.with_name("given_0001.h5"), 1)
    with restarted(daemon) as again:
        for series, file in [("s", "day/given_0002.h5"), ("other", "other_0001.h5")]:
            send(again, series, [2])
            end(again, series, 3)
            assert again.until_end(series).end["file"] == str(tmp_path / "out" / file)


def pulled(pull):
    messages = [Published.parse(pull.recv_multipart())]
    while messages[-1].topic != "end/":
        messages.append(Published.parse(pull.recv_multipart()))
    return Heard(messages)


@pytest.mark.parametrize("overload", ["wait", "shed"])
def test_a_stalled_consumer_loses_nothing_unless_shedding_is_chosen(tmp_path, overload):
    address, count = harness.free_address(), 600
    with Daemon(
        tmp_path, config(tmp_path, push={"bind": address}, overload=overload, batch={"frames": 1})
    ) as daemon:
        for first in range(0, count, 50):
            send(daemon, "s", range(first, first + 50))
        end(daemon, "s", count)
        daemon.wait_for_log("waits for a consumer")
        if overload == "shed":
            daemon.wait_for(lambda: daemon.stats()["frames"]["received"] == count, "all frames")
        assert daemon.stats()["frames"]["done"] < count
        pull = daemon.context.socket(zmq.PULL)
        pull.rcvtimeo = harness.PATIENCE_S * 1000
        pull.connect(address)
        heard = pulled(pull)
        rows = "".join(
            list(contract.STATES)[state] for state in stacks.read(heard.end["file"])["ledger/state"]
        )
        assert set(rows) == ({"d", "s"} if overload == "shed" else {"d"}) and len(rows) == count
        check(heard, "complete", rows)
        assert daemon.stats()["frames"]["shed"] == rows.count("s")


@pytest.mark.slow
def test_a_stop_does_not_wait_for_ever_for_a_consumer(tmp_path):
    with Daemon(tmp_path, config(tmp_path, push={"bind": harness.free_address()})) as daemon:
        send(daemon, "s", range(3))
        daemon.wait_for_log("waits for a consumer")
        daemon.stop()
        assert "messages were not pushed" in daemon.log
    check_rows(stacks.read(tmp_path / "out" / "s.h5"), range(3))


@pytest.mark.slow
def test_a_hung_device_sheds_its_frames_closes_the_file_and_exits(tmp_path):
    """On the CPU always: a kernel that never ends would take a GPU from its other users."""
    (tmp_path / "hang.cl").write_text(
        """__kernel void operate(__global const float* in, __global float* out, ulong stride, uint rows,
            uint columns, __global const float* images, __global const float* constants) {
          const ulong at = get_global_id(2) * stride + get_global_id(1) * columns + get_global_id(0);
          do ((volatile __global float*)out)[at] = in[at]; while (in[at] == 12345);
        }"""
    )
    if ": cpu," not in harness.run("scatterd", "--list-devices").stdout:
        pytest.skip("needs PoCL")
    sections = {
        "device": {"type": "cpu", "timeout_s": 15},
        "operations": [{"file": "hang.cl"}],
        "batch": {"frames": 1},
    }
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        send(daemon, "s", range(2))
        contract.wait_for_total(daemon, "s", "done", 2)
        daemon.send_frames("s", [np.full(contract.SHAPE, 12345, np.int32)], ids=[2])
        check(daemon.until_end("s"), "shutdown", "dds")
        assert daemon.wait() == 1 and "the device hangs" in daemon.log


def test_an_idle_daemon_feeds_the_watchdog_and_gives_a_status(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notices"))
        systemd.settimeout(harness.PATIENCE_S)
        with Daemon(
            tmp_path,
            config(tmp_path),
            env={"NOTIFY_SOCKET": str(tmp_path / "notices"), "WATCHDOG_USEC": "30000000"},
        ) as daemon:
            daemon.run_series("s", [frame(0)])
            while b"STATUS=1 frames done" not in systemd.recv(4096):
                pass
            assert systemd.recv(4096).startswith(b"WATCHDOG=1\n")


@pytest.mark.slow
def test_two_thousand_short_series(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        descriptors = []
        for first in range(0, 2000, 500):
            for number in range(first, first + 500):
                start(daemon, f"s{number}")
                if number % 3:
                    send(daemon, f"s{number}", range(number % 3))
                end(daemon, f"s{number}", number % 3)
            for number in range(first, first + 500):
                heard = daemon.until_end(f"s{number}")
                assert (heard.end["reason"], heard.end["totals"]["done"], heard.end["write_error"]) == (
                    "complete",
                    number % 3,
                    None,
                )
            check(heard, "complete", "d" * (number % 3))
            descriptors.append(len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir())))
        assert max(descriptors) - min(descriptors) <= 1
        assert daemon.stats()["frames"]["done"] == 1999
    assert len(list(daemon.out.iterdir())) == 2000
