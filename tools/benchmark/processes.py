"""What only a whole process shows: its start, its memory, its rest, and `scatter reduce`."""

import json
import os
import re
import select
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .programs import DISTINCT_FRAMES, Stack

PATIENCE_S = 600


@dataclass(frozen=True)
class ReduceTime:
    seconds: float  # of the whole command
    frame_us: float  # from the first frame to the closed file, as the command reports it


def time_reduce(stack: Stack) -> ReduceTime:
    """Runs `scatter reduce`, and checks that every row repeats that of the same frame."""
    arguments = stack.reduce_arguments()
    stack.result.unlink(missing_ok=True)
    start = time.perf_counter()
    printed = stack.programs.run("scatter", *arguments)
    seconds = time.perf_counter() - start
    with h5py.File(stack.result) as file:
        rows = file["/entry/q/data/I"][()]
    first = replace(stack, length=DISTINCT_FRAMES).intensity
    np.testing.assert_array_equal(rows, first[np.arange(stack.length) % DISTINCT_FRAMES])
    (rate,) = re.findall(r"(\d+) frames/s", printed)
    return ReduceTime(seconds, 1e6 / int(rate))


@dataclass
class Daemon:
    """A scatterd that is ready for the frames of `stack`'s workload, on four inputs."""

    stack: Stack
    process: subprocess.Popen[bytes]
    links: list[str]
    start_s: float
    config: dict[str, Any]
    config_file: Path

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def cpu_s(self) -> float:
        return time.clock_gettime(~self.process.pid << 3 | 2)  # the clock of clock_getcpuclockid

    def idle_percent(self, seconds: float) -> float:
        before = self.cpu_s()
        time.sleep(seconds)
        return 100 * (self.cpu_s() - before) / seconds

    def flood(self, frames: int) -> float:
        """Sends a series as fast as it is taken, and gives the seconds from its first frame to its last."""
        programs, series = self.stack.programs, f"{self.stack.workload}-{self.stack.device}-{frames}"
        links = [word for link in self.links for word in ("--connect", link)]
        options = ("--workload", self.stack.workload, "--frames", frames, "--series", series, "--distinct", 8)
        programs.run("scatter", "simulate", *options, *links)
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                with h5py.File(programs.folder / "out" / f"{series}.h5") as file:
                    np.testing.assert_array_equal(file["/entry/ledger/state"], np.ones(frames))
                    return float(np.ptp(file["/entry/values/time"]))
            except OSError:  # the file is still being written
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


@contextmanager
def running_daemon(stack: Stack, sections: dict[str, Any] | None = None) -> Iterator[Daemon]:
    """Its start lasts until it tells systemd that it is ready."""
    *inputs, publish, stats = (f"127.0.0.1:{port}" for port in free_ports(6))
    links = [f"tcp://{address}" for address in inputs]
    sockets = {
        "inputs": [{"bind": link} for link in links],
        "publish": {"bind": f"tcp://{publish}"},
        "stats": {"listen": stats},
    }
    config, notices = stack.programs.folder / "daemon.json", stack.programs.folder / "notices"
    settings = json.loads(stack.config.read_text()) | sockets | (sections or {})
    config.write_text(json.dumps(settings))
    notices.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(notices))
        command = stack.programs.command("scatterd", "--config", config)
        start = time.perf_counter()
        with subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": str(notices)}) as process:
            try:
                while not (select.select([systemd], [], [], 1)[0] and b"READY=1" in systemd.recv(4096)):
                    if process.poll() is not None or time.perf_counter() - start > PATIENCE_S:
                        raise RuntimeError("the daemon did not start")
                systemd.close()  # or the daemon's further notices would wait for a reader
                yield Daemon(stack, process, links, time.perf_counter() - start, settings, config)
            finally:
                process.terminate()


def daemon_figures(stack: Stack, large: Stack, frames: int) -> dict[str, float]:
    """Of a warm daemon with the default budget, at `frames` and ten times as many, and with larger frames."""
    with running_daemon(stack) as daemon:
        figures = {"first_start_s": daemon.start_s}
    with running_daemon(stack) as daemon:
        figures |= {"start_s": daemon.start_s, "frames": frames}
        figures |= {"short_s": daemon.flood(frames), "short_mib": daemon.peak_mib()}
        figures |= {"long_s": daemon.flood(10 * frames), "long_mib": daemon.peak_mib()}
        figures |= {"idle_percent": daemon.idle_percent(5)}
    with running_daemon(large):
        pass
    with running_daemon(large) as daemon:
        return figures | {"large_s": daemon.flood(frames), "large_mib": daemon.peak_mib()}
