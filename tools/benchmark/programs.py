"""The built programs, and the simulated stacks that they and the peers reduce."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

DISTINCT_FRAMES = 32
ROUNDS = 3  # of each measurement
DATASET = "/entry/data/data"


@dataclass(frozen=True)
class Programs:
    binaries: Path
    folder: Path  # for the files that the measurements make

    def command(self, program: str, *arguments: object) -> list[str]:
        return [str(self.binaries / program), *map(str, arguments)]

    def run(self, program: str, *arguments: object) -> str:
        result = subprocess.run(self.command(program, *arguments), capture_output=True, text=True)
        if result.returncode != 0:
            raise RuntimeError(f"{program} {' '.join(map(str, arguments))} failed:\n{result.stderr}")
        return result.stdout

    def bench(self, device: str, seconds: float, cases: list[str]) -> dict[str, Any]:
        """The report of `scatter bench`, whose own lines and profiles go to standard output."""
        report = self.folder / "bench.json"
        options = (
            "--device",
            device,
            "--seconds",
            seconds,
            "--rounds",
            ROUNDS,
            "--json",
            report,
            "--profile",
        )
        subprocess.run(self.command("scatter", "bench", *options, *cases), check=True)
        return dict(json.loads(report.read_text()))


@dataclass(frozen=True)
class Stack:
    """A workload as an HDF5 file with a chunk for each frame. The files are made when first asked for."""

    programs: Programs
    workload: str
    device: str
    length: int = DISTINCT_FRAMES
    events: bool = True  # whether to keep those of the workload's usual config
    encoding: str = "bslz4"

    def _simulate(self, *arguments: object) -> None:
        self.programs.run("scatter", "simulate", "--workload", self.workload, *arguments)

    @cached_property
    def path(self) -> Path:
        path = self.programs.folder / f"{self.workload}-{self.length}-{self.encoding}.h5"
        if not path.exists():
            self._simulate("--frames", self.length, "--encoding", self.encoding, "--output", path)
            os.sync()  # Or else the disk would still be busy with it while it is reduced.
        return path

    @cached_property
    def config(self) -> Path:
        usual = self.programs.folder / f"{self.workload}.json"
        path = usual.with_suffix(f".{self.device}.{'usual' if self.events else 'patterns'}.json")
        if not path.exists():
            self._simulate("--frames", 0, "--write-config", usual)
            settings = json.loads(usual.read_text()) | {"device": {"type": self.device}}
            path.write_text(json.dumps(settings | ({} if self.events else {"events": None})))
        return path

    @property
    def poni(self) -> Path:
        return self.config.with_name(f"{self.workload}.poni")

    @property
    def result(self) -> Path:
        return self.programs.folder / f"{self.workload}-{self.length}-{self.device}-reduced.h5"

    def reduce_arguments(self) -> list[object]:
        return ["reduce", "--config", self.config, "--output", self.result, "--overwrite", self.path]

    @cached_property
    def intensity(self) -> NDArray[np.float32]:
        """scatterd's patterns, which a peer's must agree with. They are kept in a file, for its processes."""
        kept = self.config.with_suffix(f".{self.length}.{self.encoding}.npy")
        if not kept.exists():
            self.programs.run("scatter", *self.reduce_arguments())
            with h5py.File(self.result) as file:
                np.save(kept, file["/entry/q/data/I"])
        return np.asarray(np.load(kept))

    def chunks(self) -> list[bytes]:
        with h5py.File(self.path) as file:
            return [file[DATASET].id.read_direct_chunk((i, 0, 0))[1] for i in range(self.length)]
