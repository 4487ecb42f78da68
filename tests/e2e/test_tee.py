"""scatter tee: the writer gets every message whatever becomes of the copy."""

import json
import re
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
import zmq
from dectris import StreamV1, StreamV2
from harness import PATIENCE_S, Daemon, Process, free_address, run

pytestmark = pytest.mark.usefixtures("scatter")

SHAPE = (256, 512)
IMAGE = np.random.default_rng(0).integers(0, 9, SHAPE, np.uint16)  # 256 KiB


class Native:
    """With the interface of the simulated detectors."""

    def __init__(self, number, shape):
        self.keys = {"series": str(number), "shape": shape, "dtype": "uint16"}

    def start(self):
        return [json.dumps({"type": "start", "series": self.keys["series"]}).encode()]

    def image(self, index, image, encoding):
        header = self.keys | {"type": "frames", "ids": [index], "encoding": encoding}
        return [json.dumps(header).encode(), image.tobytes()]

    def end(self):
        return [json.dumps({"type": "end", "series": self.keys["series"]}).encode()]


def messages_of(series, frames):
    return [series.start(), *(series.image(i, IMAGE, "raw") for i in range(frames)), series.end()]


class Tee(Process):
    """A tee with a detector's socket before it."""

    def __init__(self, folder, *options, copy=None, env=None):
        self.context = zmq.Context()
        self.context.linger = 0
        self.context.rcvtimeo = self.context.sndtimeo = PATIENCE_S * 1000
        self.addresses = {"--detector": free_address(), "--writer": free_address()}
        self.addresses["--copy"] = copy or free_address()
        self.detector = self.context.socket(zmq.PUSH)
        self.detector.bind(self.addresses["--detector"])
        arguments = [word for pair in self.addresses.items() for word in pair]
        super().__init__(folder / "tee.log", "scatter", "tee", *arguments, *options, env=env)

    def __exit__(self, *_):
        super().__exit__()
        self.context.destroy()

    def consumer(self, option):
        pull = self.context.socket(zmq.PULL)
        pull.rcvhwm = 1
        pull.connect(self.addresses[option])
        return pull

    def pass_to(self, writer, messages):
        """Each message must reach the writer before the next is sent, so the copy can hold none up."""
        for message in messages:
            self.detector.send_multipart(message)
            assert writer.recv_multipart() == message

    def peak_memory_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024

    def final_counts(self):
        self.stop()
        line = self.log[self.log.index("stopped: ") :]
        return {name: int(count) for count, name in re.findall(r"(\d+) ([a-z]+)", line)}


def test_both_consumers_get_every_message_untouched(tmp_path):
    oddities = [[b""], [b"\xff" * 40, b"", b"not a detector's"], [b"\xbf" * 100], [b"[" * 100]]
    messages = messages_of(StreamV1(1, SHAPE), 20) + oddities + messages_of(StreamV2(2, SHAPE), 20)
    with Tee(tmp_path) as tee:
        writer, copy = tee.consumer("--writer"), tee.consumer("--copy")
        tee.pass_to(writer, messages)
        assert [copy.recv_multipart() for _ in messages] == messages
        count = len(messages)
        assert tee.final_counts() == {"received": count, "forwarded": count, "copied": count, "dropped": 0}


@pytest.mark.parametrize("detector", [StreamV2, StreamV1, Native])
def test_a_stalled_copy_loses_frames_but_no_start_or_end(tmp_path, detector):
    all_series = [detector(number, SHAPE) for number in range(4)]
    with Tee(tmp_path, "--copy-mb", 2) as tee:
        writer, copy = tee.consumer("--writer"), tee.consumer("--copy")
        tee.pass_to(writer, [[b"first"]])
        assert copy.recv() == b"first"
        idle_mb = tee.peak_memory_mb()
        sent = [message for series in all_series for message in messages_of(series, 100)]
        tee.pass_to(writer, sent)
        assert tee.peak_memory_mb() - idle_mb < 20, "100 MiB have passed"

        copied = [copy.recv_multipart()]
        while copied[-1] != sent[-1]:
            copied.append(copy.recv_multipart())
        in_order = iter(sent)
        assert all(message in in_order for message in copied)
        assert all(series.start() in copied and series.end() in copied for series in all_series)
        counts = tee.final_counts()
        assert counts["dropped"] == len(sent) - len(copied) > 200
        assert counts["forwarded"] == counts["received"] == len(sent) + 1


def test_an_absent_copy_is_counted_as_dropped(tmp_path):
    with Tee(tmp_path, "--copy-mb", 1) as tee:
        tee.pass_to(tee.consumer("--writer"), messages_of(StreamV2(1, SHAPE), 30))
        assert tee.final_counts() == {"received": 32, "forwarded": 32, "copied": 0, "dropped": 32}


@pytest.mark.usefixtures("scatterd")
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_killing_or_stalling_scatterd_costs_the_writer_nothing(tmp_path, fate):
    series = StreamV2(1, SHAPE, frames=300)
    messages = messages_of(series, 300)
    config = {"events": {"threshold": 9}, "series": {"grace_s": 0.2}}
    with (
        Daemon(tmp_path, config, "stream_v2", bind=True) as daemon,
        Tee(tmp_path, "--connect-copy", "--copy-mb", 2, copy=daemon.addresses[0]) as tee,
    ):
        writer = tee.consumer("--writer")
        tee.pass_to(writer, messages[:4])
        daemon.wait_for(lambda: daemon.stats()["frames"]["done"] == 3, "the first frames")
        daemon.process.send_signal(fate)
        tee.pass_to(writer, messages[4:])
        if fate == signal.SIGSTOP:
            daemon.process.send_signal(signal.SIGCONT)
            totals = daemon.until_end().end["totals"]
            assert totals["missing"] == tee.final_counts()["dropped"] == 300 - totals["done"] > 0


def test_a_slow_writer_holds_the_detector_back_and_sigterm_drains(tmp_path):
    messages = messages_of(StreamV1(1, SHAPE), 200)
    with Tee(tmp_path, "--writer-mb", 1, "--copy-mb", 1) as tee:
        for message in messages:
            tee.detector.send_multipart(message)
        tee.wait_for_log("the detector is held back")
        tee.process.terminate()
        writer = tee.consumer("--writer")
        assert all(writer.recv_multipart() == message for message in messages)
        assert tee.wait() == 0, tee.log


def test_a_stop_that_loses_the_writers_messages_fails_and_says_so(tmp_path):
    with Tee(tmp_path, "--drain", 0.2) as tee:
        copy = tee.consumer("--copy")
        tee.detector.send(b"for a writer that never comes")
        copy.recv()
        tee.process.terminate()
        assert tee.wait() == 1
        assert "at least 1 are lost" in tee.log


def test_systemd_hears_of_readiness_counts_and_the_stop(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE_S)
        with Tee(tmp_path, env={"NOTIFY_SOCKET": str(tmp_path / "notify")}) as tee:
            assert systemd.recv(999) == b"READY=1"
            tee.pass_to(tee.consumer("--writer"), [[b"a"], [b"b"]])
            tee.wait_for(lambda: b"STATUS=2 received, 2 forwarded" in systemd.recv(999), "the status")
            tee.process.terminate()
            tee.wait_for(lambda: systemd.recv(999) == b"STOPPING=1", "the stop")


@pytest.mark.parametrize(("option", "value"), [("--writer", "31001"), ("--copy-mb", 0), ("--drain", "nan")])
def test_a_bad_option_is_named(option, value):
    options = {name: free_address() for name in ("--detector", "--writer", "--copy")} | {option: value}
    result = run("scatter", "tee", *(word for pair in options.items() for word in pair), check=False)
    assert result.returncode == 78
    assert option in result.stderr
