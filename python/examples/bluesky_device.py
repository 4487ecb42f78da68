"""Counts and flies a simulated camera in Bluesky, and reads the patterns back through the run's documents.

usage: bluesky_device.py TOKEN_FILE ROWS COLUMNS [--stats 127.0.0.1:8080] [--input tcp://127.0.0.1:9999]
"""

import argparse
import asyncio
from collections.abc import Generator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import bluesky.plan_stubs as stubs
import h5py
import numpy as np
from bluesky import RunEngine
from bluesky.plans import count
from bluesky.preprocessors import run_wrapper, stage_wrapper
from ophyd_async.core import DetectorAcquireLogic, DetectorTriggerLogic, TriggerInfo, init_devices

import scatterd
from scatterd.bluesky import ScatterdDetector, ScatterdWriter


class Exposures(DetectorTriggerLogic):
    count = 1

    async def prepare_internal(self, num: int, livetime: float, deadtime: float) -> None:
        self.count = num


class SimulatedCamera(DetectorAcquireLogic):
    """Like an Eiger, it sends one series from its first exposure until it is disarmed."""

    def __init__(self, sender: scatterd.Sender, shape: tuple[int, int], exposures: Exposures) -> None:
        self._sender, self._shape, self._exposures = sender, shape, exposures
        self._series: scatterd.Series | None = None

    async def start_acquiring(self) -> None:
        await asyncio.to_thread(self._expose)

    async def wait_for_idle(self) -> None:
        pass

    async def ensure_stopped(self) -> None:
        if self._series:
            self._series.end()
        self._series = None

    def _expose(self) -> None:
        self._series = self._series or self._sender.series("from_the_camera")
        for _ in range(self._exposures.count):
            self._series.send(np.random.default_rng().poisson(5, self._shape))


def fly(detector: ScatterdDetector, frames: int) -> Generator[Any, Any, None]:
    def flight() -> Generator[Any, Any, None]:
        yield from stubs.prepare(detector, TriggerInfo(number_of_events=frames), wait=True)
        yield from stubs.declare_stream(detector, name="primary", collect=True)
        yield from stubs.kickoff(detector, wait=True)
        yield from stubs.collect_while_completing([detector], [detector], flush_period=0.5)

    yield from stage_wrapper(run_wrapper(flight()), [detector])


def rows_of(documents: list[tuple[str, Any]], key: str) -> Any:
    """What a catalogue such as Tiled does with the documents."""
    (resource,) = (body for kind, body in documents if kind == "stream_resource" and body["data_key"] == key)
    datums = [body for kind, body in documents if body.get("stream_resource") == resource["uid"]]
    with h5py.File(unquote(urlparse(resource["uri"]).path)) as file:
        dataset = file[resource["parameters"]["dataset"]]
        return np.concatenate([dataset[one["indices"]["start"] : one["indices"]["stop"]] for one in datums])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("token", type=Path)
    parser.add_argument("shape", type=int, nargs=2)
    parser.add_argument("--stats", default="127.0.0.1:8080")
    parser.add_argument("--input", default="tcp://127.0.0.1:9999")
    given = parser.parse_args()

    engine, exposures = RunEngine(), Exposures()
    documents: list[tuple[str, Any]] = []
    with scatterd.Sender(given.input, timeout=60) as sender:
        writer = ScatterdWriter(scatterd.Control(given.stats, given.token.read_text()))
        with init_devices():
            waxs = ScatterdDetector(writer, exposures, SimulatedCamera(sender, tuple(given.shape), exposures))
        for name, plan in {"count": count([waxs], 3), "fly": fly(waxs, 20)}.items():
            documents.clear()
            engine(plan, lambda kind, body: documents.append((kind, body)))
            print(name, "gave patterns of the shape", rows_of(documents, "waxs-q").shape)


if __name__ == "__main__":
    main()
