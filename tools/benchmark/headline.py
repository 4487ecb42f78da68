"""scatterd beside the fastest peer, bslz4_to_sparse: in memory, and from a stack to a closed file."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import h5py
import numpy as np
import scipy.sparse

from .peers import BINS, check_pattern, frames_of, host_integrator
from .processes import time_reduce
from .programs import DISTINCT_FRAMES, ROUNDS, Programs, Stack
from .table import Figures, with_range
from .timing import HALF_OR_ALL_CORES, Times, at_its_best, if_installed, summary

#: The work, its workload, whether it has events, and its case in `scatter bench`.
WORKS = [
    ("`sparse` to patterns and events", "sparse", True, "sparse"),
    ("`sparse` to patterns", "sparse", False, "sparse-patterns"),
    ("`powder` bslz4 to patterns", "powder", False, "bslz4"),
]


class Peer:
    """bslz4_to_sparse with pyFAI's matrix, and a decoder for each worker. Its pattern is the signal alone."""

    def __init__(self, stack: Stack) -> None:
        import bslz4_to_sparse

        integrator, dtype = host_integrator(replace(stack, events=False)), frames_of(stack).dtype
        chunks = stack.chunks() * 8 if stack.device == "gpu" else stack.chunks()[:8]
        self.stack, self.frames = stack, len(chunks)
        self.usable = (integrator.mask == 0).astype(np.uint8)
        self.matrix = scipy.sparse.csr_matrix(integrator.engine.lut, shape=(BINS, self.usable.size)).tocsc()
        factors = integrator.corrections["solidangle"] * integrator.corrections["polarization"]
        self.divisor = self.matrix @ factors.ravel()
        # Only pixels above the cut are events.
        cut = 0 if stack.events else min(np.iinfo(dtype).max, np.iinfo(np.int32).max)
        lengths = np.array([len(chunk) for chunk in chunks])
        buffer = np.frombuffer(b"".join(chunks), np.uint8)
        self.make_decoder: Callable[[], Any]
        if stack.device == "gpu":
            import cupyx
            from bslz4_to_sparse import cuda

            pinned = cupyx.empty_pinned(buffer.size, np.uint8)
            pinned[:] = buffer
            buffer = pinned
            self.make_decoder = lambda: cuda.chunk2sparseCSC(self.usable, self.matrix, dtype, acc="f32")
        else:
            self.make_decoder = bslz4_to_sparse.plan(self.usable, self.matrix, dtype).context
        self.arguments = (buffer, np.cumsum(lengths) - lengths, lengths, int(cut))
        self.decoders: list[Any] = []

    def add_decoder(self) -> None:
        """Its first call warms it up, and is checked."""
        self.decoders.append(self.make_decoder())
        found = self.decoders[-1].from_buffer(*self.arguments)
        check_pattern(self.stack, 5, found[-1][5] / np.where(self.divisor > 0, self.divisor, 1))
        if self.stack.events:
            assert found[0][5] == np.count_nonzero(frames_of(self.stack)[5] * self.usable)

    def time(self, workers: int, seconds: float) -> float:
        while len(self.decoders) < workers:
            self.add_decoder()
        start = time.perf_counter()

        def work(decoder: Any) -> int:
            calls = 0
            while time.perf_counter() - start < seconds:
                decoder.from_buffer(*self.arguments)
                calls += 1
            return calls

        with ThreadPoolExecutor(workers) as pool:
            calls = sum(pool.map(work, self.decoders[:workers]))
        return 1e6 * (time.perf_counter() - start) / (calls * self.frames)


def time_peer(stack: Stack, seconds: float) -> Times:
    choices = [1, 2, 4, 8, 12, 16] if stack.device == "gpu" else HALF_OR_ALL_CORES
    return at_its_best(Peer(stack).time, choices, seconds)


def time_to_closed_file(short: Stack, long: Stack) -> Times:
    """The time for a frame leaves the program's start out; the time of the whole command is beside it."""
    runs = [time_reduce(long) for _ in range(ROUNDS)]
    if long.events:
        usable = host_integrator(replace(short, events=False)).mask == 0
        lit = np.count_nonzero(frames_of(short) * usable, axis=(1, 2))
        with h5py.File(long.result) as file:
            lengths = file["/entry/events/length"][()]
        np.testing.assert_array_equal(lengths, lit[np.arange(long.length) % DISTINCT_FRAMES])
    long.result.unlink()
    whole = {"frames": long.length, "seconds": statistics.median(run.seconds for run in runs)}
    return summary([run.frame_us for run in runs]) | whole


def headline_figures(programs: Programs, device: str, seconds: float, powder_frames: int) -> Figures:
    """Gives the report of `scatter bench` for the works' cases, and their "headline".

    A `sparse` stack has five times the frames of a `powder` one.
    """
    report = programs.bench(device, seconds, [case for *_, case in WORKS])
    works = {}
    for work, workload, events, case in WORKS:
        short = Stack(programs, workload, device, events=events)
        long = replace(short, length=powder_frames * (5 if workload == "sparse" else 1))
        works[work] = {
            "file": time_to_closed_file(short, long),
            "memory": report["cases"][case],
            "peer": if_installed(partial(time_peer, short, seconds)),
        }
        print(work, works[work], flush=True)
    return report | {"headline": works}


def headline_table(figures: Figures) -> str:
    lines = [
        f"{figures['device']}: microseconds a frame, as the median of {ROUNDS} runs and their range\n",
        "| Work | Stack to closed file | Memory to memory | Peer in memory | Its workers | Whole command |",
        "|---|---|---|---|---|---|",
    ]
    for work, times in figures["headline"].items():
        peer = times["peer"]
        cells = [with_range(times["file"]), with_range(times["memory"])]
        cells += [with_range(peer), str(peer["workers"])] if peer else ["not installed", ""]
        cells.append("{frames:,} frames in {seconds:.1f} s".format(**times["file"]))
        lines.append(f"| {work} | {' | '.join(cells)} |")
    return "\n".join(lines)
