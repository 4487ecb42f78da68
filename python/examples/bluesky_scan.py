"""A Bluesky scan that names its result file after the run, and ends only when that file is whole.

usage: bluesky_scan.py TOKEN_FILE ROWS COLUMNS [--stats 127.0.0.1:8080] [--input tcp://127.0.0.1:9999]

The detector here is simulated. A real one streams by itself, and needs only the plan.
"""

import argparse
import asyncio
from collections.abc import Generator
from pathlib import Path
from typing import Any

import bluesky.plan_stubs as stubs
import numpy as np
from bluesky import RunEngine
from ophyd.sim import NullStatus, SynAxis

import scatterd


class SimulatedDetector:
    """It starts a series when it is staged, and sends a frame for each trigger."""

    name, parent = "detector", None

    def __init__(self, sender: scatterd.Sender, shape: tuple[int, int], motor: Any) -> None:
        self._sender, self._shape, self._motor = sender, shape, motor

    def stage(self) -> list[Any]:
        self._series = self._sender.series("from_the_detector")
        return [self]

    def trigger(self) -> Any:
        frame = np.random.default_rng().poisson(5, self._shape)
        self._series.send(frame, values={"rotation": self._motor.position})
        return NullStatus()

    def unstage(self) -> list[Any]:
        self._series.end()
        return [self]


def scan(
    control: scatterd.Control, detector: Any, motor: Any, positions: list[float]
) -> Generator[Any, Any, None]:
    uid = yield from stubs.open_run()
    control.name_next_file(f"bluesky/{uid}.h5")  # before the detector is armed
    yield from stubs.stage(detector)
    try:
        for position in positions:
            yield from stubs.mv(motor, position)
            yield from stubs.trigger(detector, wait=True)
            yield from stubs.trigger_and_read([motor])
    finally:
        yield from stubs.unstage(detector)
    (waited,) = yield from stubs.wait_for([lambda: asyncio.to_thread(control.wait_for_file, 60)])
    print(waited.result()["file"])  # a lost frame or a failed disk raises here, and fails the run
    yield from stubs.close_run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("token", type=Path)
    parser.add_argument("shape", type=int, nargs=2)
    parser.add_argument("--stats", default="127.0.0.1:8080")
    parser.add_argument("--input", default="tcp://127.0.0.1:9999")
    given = parser.parse_args()

    control, motor = scatterd.Control(given.stats, given.token.read_text()), SynAxis(name="rotation")
    with scatterd.Sender(given.input, timeout=60) as sender:
        detector = SimulatedDetector(sender, tuple(given.shape), motor)
        RunEngine()(scan(control, detector, motor, [0, 10, 20, 30, 40]))


if __name__ == "__main__":
    main()
