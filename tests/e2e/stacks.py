"""Reduces stacks of frames, for the tests of what is computed."""

import itertools
from pathlib import Path

import h5py
import harness
import numpy as np

SHAPE = (120, 170)
_numbers = itertools.count()


def poni(folder: Path, shape=SHAPE) -> Path:
    return harness.write_poni(folder / "a.poni", shape, distance=0.04, rotations=(0.05, -0.1, 0.3))


def saved(folder: Path, array: np.ndarray) -> Path:
    path = folder / f"array{next(_numbers)}.npy"
    np.save(path, array)
    return path


def reduce_to_file(folder: Path, config: dict, frames: np.ndarray, *arguments: object) -> Path:
    return harness.run_reduce(
        folder, config, saved(folder, frames), *arguments, output=f"result{next(_numbers)}.h5"
    )


def read(path: Path | str) -> dict[str, np.ndarray]:
    """Every dataset, by its path in /entry."""
    found = {}
    with h5py.File(path) as file:
        file["entry"].visititems(
            lambda name, item: found.update({name: item[()]} if isinstance(item, h5py.Dataset) else {})
        )
    return found


def reduce(folder: Path, config: dict, frames: np.ndarray, *arguments: object) -> dict[str, np.ndarray]:
    return read(reduce_to_file(folder, config, frames, *arguments))


def events_of(result: dict[str, np.ndarray], frame: int) -> tuple[np.ndarray, np.ndarray]:
    start, length = int(result["events/start"][frame]), int(result["events/length"][frame])
    return result["events/pixels"][start : start + length], result["events/counts"][start : start + length]


def refusal(folder: Path, config: dict) -> str:
    """What `scatterd --check` says of a bad config."""
    checked = harness.run(
        "scatterd", "--config", harness.write_config(folder, config), "--check", check=False
    )
    assert checked.returncode == 78, checked.stderr
    return checked.stderr


def monitors(folder: Path, values) -> tuple[str, Path]:
    """The arguments of `scatter reduce` that give the frames these monitors."""
    path = folder / f"monitors{next(_numbers)}.csv"
    path.write_text("monitor\n" + "".join(f"{value}\n" for value in values))
    return "--values", path
