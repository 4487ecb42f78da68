"""scatter listen, scatter stats and the demo."""

import json
import os
import re
import subprocess

import h5py
import numpy as np
import pytest
import zmq
from harness import BIN, PATIENCE_S, ROOT, Daemon, Process, free_address, free_port, run

pytestmark = pytest.mark.usefixtures("scatter")


class Listener(Process):
    """`scatter listen`, subscribed to a publisher that the test plays."""

    def __init__(self, folder, *options):
        address = free_address()
        self.context = zmq.Context()
        self.publisher = self.context.socket(zmq.XPUB)
        self.publisher.rcvtimeo = PATIENCE_S * 1000
        self.publisher.bind(address)
        super().__init__(folder / "listen.log", "scatter", "listen", address, *options)

    def __exit__(self, *_):
        super().__exit__()
        self.context.destroy(linger=0)

    def wait_for_subscription(self, topic):
        while self.publisher.recv() != b"\x01" + topic.encode():
            pass

    def publish(self, topic, arrays=None, **keys):
        arrays = arrays or {}
        described = [{"name": name, "dtype": a.dtype.name, "shape": a.shape} for name, a in arrays.items()]
        header = {"version": 1, "run": "r", "series": "scan", "seq": 0, "arrays": described} | keys
        self.publisher.send_multipart([topic.encode(), json.dumps(header).encode(), *arrays.values()])

    def publish_pattern(self, intensity, **keys):
        arrays = {"radial": np.linspace(1, 9, len(intensity[0])), "intensity": np.float32(intensity)}
        self.publish("pattern/q/", arrays, unit="q_nm^-1", ids=list(range(len(intensity))), **keys)

    def lines(self):
        """What it printed, less its log, once it has exited."""
        assert self.wait() == 0, self.log
        return [line for line in self.log.splitlines() if " info: " not in line and " warning: " not in line]


def test_listen_prints_a_line_for_each_message_and_gap(tmp_path):
    with Listener(tmp_path, "--until-end") as listener:
        listener.wait_for_subscription("")
        listener.publish("start/", series="a\n\x1b[2J", frames=4, file="/data/a.h5")
        listener.publish_pattern(np.ones((2, 5)))
        listener.publisher.send_multipart([b"pattern/q/", b"{broken"])
        listener.publish_pattern(np.ones((1, 5)), seq=3)
        listener.publish("events/", {"pixels": np.zeros(7, np.uint32)}, ids=[2])
        listener.publish("end/", reason="end", length=4, totals={"done": 3, "corrupt": 0, "missing": 1})
        assert listener.lines() == [
            'start/ "a\\n\\u001b[2J": 4 frames, file /data/a.h5',
            'pattern/q/ "scan": 2 frames from 0 to 1, 5 bins of q_nm^-1',
            "pattern/q/ missed 2 messages",
            'pattern/q/ "scan": frame 0, 5 bins of q_nm^-1',
            'events/ "scan": frame 2, 7 events',
            'end/ "scan": end, length 4, 3 done, 1 missing',
        ]
        assert "is skipped" in listener.log


def test_listen_counts_only_its_topic(tmp_path):
    with Listener(tmp_path, "--topic", "events/", "--count", 2) as listener:
        listener.wait_for_subscription("events/")
        for seq in range(3):
            listener.publish("start/", seq=seq)
            listener.publish("events/", ids=[seq], seq=seq)
        assert listener.lines() == ['events/ "scan": frame 0', 'events/ "scan": frame 1']


@pytest.mark.parametrize("scale", [[], ["--log"]])
def test_the_plot_keeps_a_peak_of_one_bin(tmp_path, scale):
    intensity = np.ones((2, 1000))
    intensity[1, [3, 4, 5, 750]] = [np.nan, np.inf, 0, 800]
    with Listener(tmp_path, "--plot", "--quiet", "--count", 1, *scale) as listener:
        listener.wait_for_subscription("")
        listener.publish_pattern(intensity)
        title, top, *_, axis, labels = listener.lines()
    assert title == 'pattern/q/ "scan" frame 1'
    assert top.split() == ["800", "|", "#"]
    assert (top.index("#") - axis.index("-")) / axis.count("-") == pytest.approx(0.75, abs=0.02)
    assert labels.split() == ["1", "q_nm^-1", "9"]


def test_with_no_daemon_both_fail_naming_the_address():
    address = f"127.0.0.1:{free_port()}"
    for arguments in (["stats", address], ["listen", f"tcp://{address}", "--timeout", 0.1]):
        result = run("scatter", *arguments, check=False)
        assert result.returncode == 1
        assert address in result.stderr.splitlines()[-1]


@pytest.mark.usefixtures("scatterd")
def test_stats_shows_the_daemons_counts_and_profile(tmp_path):
    with Daemon(tmp_path, {"name": "waxs", "events": {"threshold": 1}}) as daemon:
        daemon.run_series("first", np.ones((3, 8, 9), np.int32))
        daemon.send({"type": "start", "series": "still\x1b[2Jopen"})
        daemon.wait_for(lambda: daemon.stats()["open_series"], "the second series")
        stats = daemon.stats()
        tables = run("scatter", "stats", f"http://{daemon.http_address}/").stdout
        assert (
            json.loads(run("scatter", "stats", daemon.http_address, "--json").stdout)["run"] == stats["run"]
        )
    assert tables.startswith("waxs: healthy")
    assert ["done", "3"] in [line.split() for line in tables.splitlines()]
    assert all(text in tables for text in [stats["device"]["name"], "still?[2Jopen", *stats["profile"]])


@pytest.mark.usefixtures("scatterd")
@pytest.mark.slow
def test_the_demo_shows_a_pattern_and_leaves_only_its_file(tmp_path):
    scratch, output = tmp_path / "tmp", tmp_path / 'my "results"'
    scratch.mkdir()
    environment = os.environ | {"SCATTERD_BIN": str(BIN), "TMPDIR": str(scratch)}
    command = ["bash", ROOT / "tools" / "demo", output]
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=600, check=False
    )
    assert result.returncode == 0, result.stderr
    assert all(text in result.stdout for text in ("q_nm^-1", "#", "median", str(output / "lab6.h5")))
    assert float(re.search(r"first_ring_center \S+ +100 +\S+ +(\S+)", result.stdout)[1]) == pytest.approx(
        15.115, abs=0.003
    )
    assert ("PoCL" in result.stdout) == ("(gpu, " not in result.stdout)
    with h5py.File(output / "lab6.h5") as file:
        assert file["entry/ledger/state"][()].tolist() == [1] * 100
    assert list(scratch.iterdir()) == []
