"""Two small detectors that overlap in q, with different shapes, pixels and distances, and their daemon."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pyFAI
import stacks
from harness import Daemon, Json, Published, free_address

SHAPES = {"saxs": (60, 70), "waxs": (50, 90)}
LINKS = {"saxs": 0, "waxs": 1}
MEMBERS = ("saxs", "waxs", "both")
SUMS = ("sum_signal", "sum_variance", "sum_normalization", "count")
RANGE = [0, 40]


def detectors(folder: Path, orientations: Sequence[int] = (3, 3), **own: Json) -> list[Json]:
    """q reaches 11/nm on `saxs`, and goes from 4 to 34/nm on `waxs`. `own` adds keys to a detector."""
    placings: list[Json] = [
        {"pixel": 172e-6, "distance": 0.05},
        {"pixel": 75e-6, "distance": 0.012, "rotations": (0.05, -0.2, 0.3), "centre": (20.3, 9.6)},
    ]
    return [
        {
            "name": name,
            "geometry": harness.write_poni(folder / f"{name}.poni", shape, orientation=turn, **placing),
        }
        | own.get(name, {})
        for (name, shape), turn, placing in zip(SHAPES.items(), orientations, placings, strict=True)
    ]


def joined(timeout_s: float = 60, **integration: Any) -> list[Json]:
    usual = {"name": "both", "bins": 40, "radial_range": RANGE, "split": "no", "errors": "poisson"}
    return [{"integration": usual | integration, "timeout_s": timeout_s}]


def integrators(folder: Path) -> list[Any]:
    return [pyFAI.load(str(folder / f"{name}.poni")) for name in SHAPES]


def frames(detector: str, ids: Iterable[int]) -> np.ndarray:
    """Each detector and id has its own frame, so a row that joins the wrong ones has the wrong sum."""
    level = 1000 * LINKS[detector] + 1
    return np.array([np.full(SHAPES[detector], level + i, np.int32) for i in ids])


def check_rows(result: dict[str, np.ndarray], rows: Sequence[str]) -> None:
    """Requires that each row has the `frames` of the detectors whose first letters are given for it."""
    assert result["ledger/state"].tolist() == [1 if row else 0 for row in rows]
    for i, row in enumerate(rows):
        if not row:
            continue
        expected = sum(frames(name, [i]).sum() for name in SHAPES if name[0] in row)
        assert result["both/data/sum_signal"][i].sum(dtype=float) == expected, (i, row)
        assert [result[f"values/lacks_{name}"][i] for name in SHAPES] == [n[0] not in row for n in SHAPES]


def reduce(
    folder: Path, config: Json, *arguments: object, **stack: np.ndarray
) -> dict[str, dict[str, np.ndarray]]:
    """Runs `scatter reduce` on each detector's `stack`, and reads the files of all that it writes."""
    named = [f"{name}={stacks.saved(folder, array)}" for name, array in stack.items()]
    harness.run_reduce(folder, config, "--overwrite", *named, *arguments)
    return {path.parent.name: stacks.read(path) for path in folder.glob("*/reduced.h5")}


class Beamline(Daemon):
    """A daemon for both detectors, on the links 0 and 1. With `late_values`, link 2 brings those for all."""

    def __init__(
        self,
        folder: Path,
        sections: Json | None = None,
        protocol: str = "native",
        env: dict[str, str] | None = None,
        **own: Json,
    ):
        sections = sections or {}
        addresses = [free_address() for _ in range(3)]
        config = {
            "inputs": [{"connect": addresses[2]}] if "late_values" in sections else None,
            "detectors": [
                {"inputs": [{"protocol": protocol, "connect": address}]} | detector
                for detector, address in zip(detectors(folder, **own), addresses[:2], strict=True)
            ],
            "joined": joined(),
            "series": {"grace_s": 0.3},
        }
        super().__init__(folder, config | sections, inputs=0, env=env)
        self.pushes = [self._sender(address, connect=False) for address in addresses]
        self.heard: list[Published] = []

    def start(self, detector: str, series: str, length: int | None = None, **keys: Any) -> None:
        self.send({"type": "start", "series": series, "frames": length} | keys, link=LINKS[detector])

    def give(self, detector: str, series: str, ids: Sequence[int], **keys: Any) -> None:
        self.send_frames(series, frames(detector, ids), ids=ids, link=LINKS[detector], **keys)

    def end(self, detector: str, series: str, length: int) -> None:
        self.send({"type": "end", "series": series, "frames": length}, link=LINKS[detector])

    def whole(self, detector: str, series: str, length: int, **keys: Any) -> None:
        self.start(detector, series, length)
        self.give(detector, series, range(length), **keys)
        self.end(detector, series, length)

    def closed(self, member: str) -> tuple[Json, dict[str, np.ndarray]]:
        """Waits for the next `end/` of a detector or joined pattern, and gives its header and its file."""
        topic = f"detectors/{member}/end/"
        while not (ends := [i for i, message in enumerate(self.heard) if message.topic == topic]):
            self.heard.append(self.receive())
        header = self.heard.pop(ends[0]).header
        return header, stacks.read(header["file"])

    def wait_for_done(self, member: str, count: int) -> None:
        self.wait_for(
            lambda: self.stats()["detectors"][member]["frames"]["done"] >= count, f"{count} done of {member}"
        )
