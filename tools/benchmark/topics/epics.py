"""scatter-epics beside a bare p4p monitor of the same camera, on loopback."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from ..epics_parties import IMAGE
from ..loopback import epics_variables
from ..processes import free_ports, running_daemon
from ..programs import ROUNDS, Programs, Stack
from ..table import Figures, Row, near, under
from ..timing import Times, summary

ROOT = Path(__file__).resolve().parents[3]
PARTIES = "tools.benchmark.epics_parties"
#: More frames a second than any client takes of each workload.
FLOODS = {"powder": 4_000, "sparse": 40_000}
PATIENCE_S = 60
MOST_GROWTH_MIB = 64
Process = subprocess.Popen[str]


@contextmanager
def started(port: int, module: str, *arguments: object) -> Iterator[Process]:
    paths = os.pathsep.join([str(ROOT), str(ROOT / "python"), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | epics_variables(port, [port]) | {"PYTHONPATH": paths}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def camera(stack: Stack, rate: float) -> Iterator[int]:
    """Gives its port."""
    (port,) = free_ports(1)
    with started(port, PARTIES, "camera", stack.path, rate) as process:
        if process.stdout is None or process.stdout.readline() != "ready\n":
            raise RuntimeError("the camera did not start")
        yield port


@contextmanager
def bridge(stack: Stack, port: int, *options: object) -> Iterator[Process]:
    state = stack.programs.folder / "position.json"
    state.unlink(missing_ok=True)
    with started(port, "scatterd.epics", IMAGE, "--state", state, "--pause", PATIENCE_S, *options) as process:
        yield process


def frames_counted_by(process: Process) -> int:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return int(process.stdout.readline())


def time_frames(count: Callable[[], int], seconds: float) -> Times:
    deadline = time.monotonic() + PATIENCE_S
    while count() < 200:
        if time.monotonic() > deadline:
            raise RuntimeError("no frames come")
        time.sleep(0.05)
    marks = [(count(), time.perf_counter())]
    for _ in range(ROUNDS):
        time.sleep(seconds / ROUNDS)
        marks.append((count(), time.perf_counter()))
    frames, spans = np.diff(marks, axis=0).T
    return summary((1e6 * spans / frames).tolist())


def resident_mib(process: Process) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def into_sink(stack: Stack, seconds: float) -> Figures:
    with camera(stack, FLOODS[stack.workload]) as port:
        with started(port, PARTIES, "monitor") as monitor:
            figures: Figures = {"monitor": time_frames(partial(frames_counted_by, monitor), seconds)}
        address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
        with (
            bridge(stack, port, "--bind", address) as ours,
            started(port, PARTIES, "sink", stack.path, address) as sink,
        ):
            count = partial(frames_counted_by, sink)
            figures["sink"] = time_frames(count, seconds)
            if stack.workload == "sparse":
                frames, mib = count(), resident_mib(ours)
                time.sleep(2 * seconds)
                figures["memory"] = {"frames": [frames, count()], "mib": [mib, resident_mib(ours)]}
    return figures


def into_daemon(stack: Stack, rate: float, seconds: float) -> Times:
    """The camera runs at `rate`. Each row that is done must be that of `scatter reduce`."""
    expected = stack.intensity
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with running_daemon(stack) as daemon:

        def stats() -> Figures:
            with opener.open(f"http://{daemon.config['stats']['listen']}/stats") as reply:
                return dict(json.load(reply))

        with camera(stack, rate) as port, bridge(stack, port, "--connect", daemon.links[0]):
            times = time_frames(lambda: int(stats()["frames"]["done"]), seconds)
        (series,) = stats()["open_series"]
    with h5py.File(series["file"]) as file:
        done = file["entry/ledger/state"][()] == 1
        numbers = file["entry/values/unique_id"][()][done].astype(int)
        np.testing.assert_array_equal(file["entry/q/data/I"][()][done], expected[numbers % len(expected)])
    return times


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    """A daemon on the CPU would be slower than the bridge, so there it sends to a bare socket only."""
    figures = {}
    for workload in FLOODS:
        stack = Stack(programs, workload, device, events=False)
        figures[workload] = measured = into_sink(stack, 0.75 * seconds)
        if device == "gpu":
            measured["daemon"] = into_daemon(stack, 1e6 / measured["monitor"]["us"], 0.75 * seconds)
    return figures


def rows(figures: Figures, device: str) -> list[Row]:
    targets = {"sink": "a bare socket", "daemon": "the daemon's file"}
    found = [
        near(
            f"`{workload}` bslz4 through the EPICS bridge to {target} ({device})",
            measured[key] | {"limit_us": measured["monitor"]["us"]},
            "a bare p4p monitor",
            80,
        )
        for workload, measured in figures.items()
        for key, target in targets.items()
        if key in measured
    ]
    (few, many), (before, after) = figures["sparse"]["memory"].values()
    beside = f"{before:,.0f} MiB at {few:,} frames, {after:,.0f} at {many:,}"
    return [
        *found,
        under("growth of the EPICS bridge's memory", after - before, MOST_GROWTH_MIB, " MiB", beside),
    ]
