"""One stray id, odd frame, greedy sender or stalled client costs the others nothing."""

import contextlib
import socket

import harness
import numpy as np
import pytest
import stacks
import zmq
from contract import SHAPE, config, end, frame, send, start
from harness import Daemon

EVENTS_ALONE = {"events": {"threshold": 10}, "series": {"grace_s": 0.3}}


def connection(daemon):
    host, port = daemon.http_address.split(":")
    return socket.create_connection((host, int(port)), timeout=harness.PATIENCE_S)


@pytest.mark.slow
@pytest.mark.last
def test_the_cases_of_a_bad_week_pass(shared):
    """One case has 30 s for work that takes two idle cores 10 s."""
    harness.run_outside_script(shared / "stress_cases.py")


def test_a_stray_id_changes_no_average_and_no_sum(tmp_path):
    sections = {
        "integrations": [{"name": "q", "bins": 4, "average": {"frames": 10, "series": False}}],
        "images": {"every": 10, "sum": True},
        "xpcs": {"rings": {"bins": 2}, "levels": 3, "window": 16},
    }
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        results = []
        for name, stray in (("clean", []), ("strayed", [50_000])):
            send(daemon, name, [*range(15), *stray, *range(15, 200)])
            end(daemon, name, None)
            results.append(daemon.until_end(name))
    for topic, array in (("average/q/", "intensity"), ("image/", "image")):
        clean, strayed = ({m.header["ids"][0]: m.arrays[array] for m in heard.on(topic)} for heard in results)
        assert len(clean) == 20 and strayed.pop(50_000).any()
        np.testing.assert_equal(strayed, clean)
    clean, strayed = (heard.on("g2/")[-1].arrays for heard in results)
    assert (strayed["frames_used"], strayed["frames_late"]) == (201, 0)
    np.testing.assert_allclose(strayed["g2"][:, 1:16], clean["g2"][:, 1:16], rtol=1e-9)


@pytest.mark.parametrize("odd", [np.ones((8, 8), "i4"), np.ones(SHAPE, "u1")], ids=["shape", "dtype"])
@pytest.mark.parametrize("place", [0, 1])
def test_an_odd_frame_at_the_start_fails_alone(tmp_path, odd, place):
    frames = [odd if row == place else frame(row) for row in range(5)]
    with Daemon(tmp_path, EVENTS_ALONE) as daemon:
        start(daemon, "s", frames=5, meta={"sample": "LaB6"})
        for row, pixels in enumerate(frames):
            daemon.send_frames("s", [pixels], ids=[row], values={"x": [row]})
        end(daemon, "s", 5)
        files = [daemon.until_end().end["file"] for _ in range(2 - place)]
    for row, pixels in enumerate(frames):
        np.save(tmp_path / f"a_{row}.npy", pixels)
    with pytest.raises(AssertionError, match="1 of the frames could not be reduced"):
        harness.run_reduce(tmp_path, EVENTS_ALONE, tmp_path / "a_*.npy")
    streamed, good = stacks.read(files[-1]), [row for row in range(5) if row != place]
    assert b"LaB6" in streamed["meta"] and streamed["values/x"][good].tolist() == good
    for stored in (streamed, stacks.read(tmp_path / "reduced.h5")):
        assert np.flatnonzero(stored["ledger/state"] == 1).tolist() == good
        for row in good:
            np.testing.assert_array_equal(stacks.events_of(stored, row)[0], np.flatnonzero(frame(row) >= 10))


def test_only_a_link_that_was_cut_is_said_to_be(tmp_path):
    inputs = [{"bind": (address := harness.free_address()), "senders": 1}]
    with Daemon(tmp_path, EVENTS_ALONE | {"inputs": inputs, "limits": {"message_mb": 1}}, inputs=0) as daemon:
        for count in (1, 2):
            daemon.pushes.append(daemon.context.socket(zmq.PUSH))
            daemon.pushes[-1].connect(address)
            daemon.wait_for(lambda count=count: daemon.log.count("has a sender") == count, "the sender")
        assert "has 2 senders" in daemon.log
        daemon.pushes.pop().close()
        daemon.wait_for_log("a sender has left")
        assert daemon.run_series("s", [frame(0)]).end["verdict"] == "whole" and "was cut" not in daemon.log
        daemon.send_frames("t", [np.ones((1024, 1024), "u2")])
        daemon.wait_for_log("was cut: its sender sent a part past limits.message_mb")


def test_a_start_of_a_16m_detector_with_two_thresholds_is_within_the_limit(tmp_path):
    with Daemon(tmp_path, EVENTS_ALONE) as daemon:
        daemon.send(bytes(276 << 20))
        daemon.wait_for(lambda: daemon.stats()["bad_messages"] == 1, "the message to be read")
        assert "was cut" not in daemon.log


def test_stalled_http_clients_hold_up_neither_others_nor_the_stop(tmp_path):
    with Daemon(tmp_path, EVENTS_ALONE) as daemon, contextlib.ExitStack() as clients:
        for number in range(600):
            client = clients.enter_context(connection(daemon))
            client.sendall(
                b"GET /stats HTTP/1.1\r\nX-Slow: " if number % 2 else b"GET /dygraph.min.js HTTP/1.1\r\n\r\n"
            )
        # The latest of them is still being waited for, so the reply did not have to wait for any time-out.
        assert daemon.request("/healthz")[0] == 200
        client.sendall(b"a\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
        clients.enter_context(connection(daemon)).sendall(b"GET /")
        daemon.stop()


def test_clients_that_leave_free_their_seats(tmp_path):
    with Daemon(tmp_path, EVENTS_ALONE) as daemon:
        with contextlib.ExitStack() as clients:
            for _ in range(40):
                clients.enter_context(connection(daemon)).sendall(b"GET /series/s?wait=3600 HTTP/1.1\r\n\r\n")
            daemon.wait_for(lambda: daemon.request("/series/s?wait=0.01")[0] == 429, "the seats to fill")
        daemon.wait_for(lambda: daemon.request("/series/s?wait=0.01")[0] == 404, "a free seat")


def test_a_watched_folder_may_have_more_scans_than_a_daemon_keeps_open(tmp_path):
    (folder := tmp_path / "raw").mkdir()
    for line in range(80):
        np.save(folder / f"line{line:03}_0.npy", frame(line))
    with Daemon(tmp_path, EVENTS_ALONE | {"write": None}, bind=True) as daemon:
        arguments = ("send", "--watch", folder, "--connect", daemon.addresses[0])
        with harness.Process(tmp_path / "watch.log", "scatter", *arguments):
            daemon.wait_for(lambda: daemon.stats()["frames"]["received"] == 80, "all files")
        assert daemon.stats()["frames"]["refused"] == 0
