"""Times a peer, with as many processes as make it fastest."""

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar
from unittest.mock import patch

from .programs import ROUNDS

#: Microseconds a frame: the median as "us", the range as "least" and "most", and a peer's "workers".
Times = dict[str, float]
#: Takes the frame with this number through a peer.
Work = Callable[[int], object]
Figure = TypeVar("Figure")
CORES = len(os.sched_getaffinity(0))
#: The numbers of workers among which a peer on the host picks its best.
HALF_OR_ALL_CORES = sorted({max(1, CORES // 2), CORES})
#: A process that is told to start needs less than this to do so.
LEAD_S = 0.05


def summary(times: list[float]) -> Times:
    return {"us": statistics.median(times), "least": min(times), "most": max(times)}


def at_its_best(time_with: Callable[[int, float], float], workers: Sequence[int], seconds: float) -> Times:
    """`time_with` takes a number of workers and a duration. The fastest number is timed again in rounds."""
    best = min(workers, key=lambda count: time_with(count, seconds / 2)) if len(workers) > 1 else workers[0]
    return summary([time_with(best, seconds) for _ in range(ROUNDS)]) | {"workers": best}


def if_installed(measure: Callable[[], Figure]) -> Figure | None:
    try:
        return measure()
    except ImportError as error:
        print(f"A peer is left out: {error}", file=sys.stderr)
        return None


def calls_a_second(work: Work, seconds: float) -> float:
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        work(calls)
        calls += 1
    return calls / (time.perf_counter() - start)


def time_batches(work: Work, seconds: float, frames: int) -> Times:
    """For a peer whose one call takes so many `frames` and keeps a whole GPU busy."""
    work(0)
    return at_its_best(lambda _, span: 1e6 / frames / calls_a_second(work, span), [1], seconds)


_prepared: list[Work] = []  # In a peer's process, this has what it is to do.


def _prepare(make_work: Callable[[], Work]) -> None:
    _prepared[:] = [make_work()]
    for index in range(3):
        _prepared[0](index)


def _work_from(start: float, seconds: float) -> float:
    time.sleep(max(0, start - time.monotonic()))
    return calls_a_second(_prepared[0], seconds)


class Processes:
    """Processes that each run a copy of a peer. They last, so what one peer has built serves the next."""

    def __init__(self, teams: dict[int, list[ProcessPoolExecutor]]) -> None:
        self._teams = teams

    def time(self, make_work: Callable[[], Work], seconds: float) -> Times:
        """Each process calls `make_work`, which sets the peer up and checks its result."""
        everyone = {process for team in self._teams.values() for process in team}
        for prepared in [process.submit(_prepare, make_work) for process in everyone]:
            prepared.result()

        def time_with(count: int, span: float) -> float:
            start = time.monotonic() + LEAD_S
            rates = [process.submit(_work_from, start, span) for process in self._teams[count]]
            return 1e6 / sum(rate.result() for rate in rates)

        return at_its_best(time_with, list(self._teams), seconds)


@contextmanager
def peer_processes(device: str) -> Iterator[Processes]:
    """A GPU is shared by up to eight. On a CPU, one with all cores is set against one for each core."""
    with ExitStack() as running:

        def start(threads: int) -> ProcessPoolExecutor:
            process = running.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            with patch.dict(os.environ, OMP_NUM_THREADS=str(threads)):
                process.submit(os.getpid)  # The process starts at its first job.
            return process

        if device == "gpu":
            team = [start(max(1, CORES // 8)) for _ in range(8)]
            yield Processes({count: team[:count] for count in (1, 2, 4, 8)})
        else:
            yield Processes({CORES: [start(1) for _ in range(CORES)]} | {1: [start(CORES)]})
