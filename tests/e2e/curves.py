"""Frames whose integrated curve is a given function of q, for the tests of fits, phases and backgrounds."""

from collections.abc import Callable, Sequence
from pathlib import Path

import harness
import numpy as np
import pyFAI
import stacks

Curve = Callable[[np.ndarray], np.ndarray]
CONVERGED, OUT_OF_ITERATIONS, SINGULAR, NO_DATA, ABSENT, AT_LIMIT = range(6)


class Station:
    """A small detector with no corrections, so that a pixel's mean count is the curve at its q, in 1/nm."""

    def __init__(self, folder: Path, shape: Sequence[int], **geometry):
        self.folder = folder
        self.poni = harness.write_poni(folder / "station.poni", shape, **geometry)
        integrator = pyFAI.load(str(self.poni))
        self.q = integrator.center_array(unit="q_nm^-1")
        self.chi = integrator.center_array(unit="chi_deg")

    def counted(self, curves: Sequence[Curve], seed: int = 0) -> np.ndarray:
        """A frame of Poisson counts for each curve."""
        means = {curve: curve(self.q) for curve in set(curves)}
        return np.random.default_rng(seed).poisson([means[curve] for curve in curves]).astype(np.int32)

    def config(self, sections: dict | None = None, **integration) -> dict:
        usual = {"name": "q", "split": "no", "errors": "poisson"}
        common = {"geometry": self.poni, "corrections": {"solid_angle": False}}
        return common | {"integrations": [usual | integration]} | (sections or {})

    def reduce(self, frames: np.ndarray, *arguments: object, **integration) -> dict[str, np.ndarray]:
        return stacks.reduce(self.folder, self.config(**integration), frames, *arguments)


def peak(q: np.ndarray, center: float, fwhm: float, area: float, eta: float = 0) -> np.ndarray:
    """A pseudo-Voigt, of whose area the Lorentzian has the share `eta`."""
    square = ((q - center) / fwhm) ** 2
    gaussian = np.sqrt(4 * np.log(2) / np.pi) * np.exp(-4 * np.log(2) * square)
    return area / fwhm * (eta * 2 / np.pi / (1 + 4 * square) + (1 - eta) * gaussian)


def values(result: dict[str, np.ndarray], name: str, group: str = "values") -> dict[str, np.ndarray]:
    """The values of one fit or phase, by what follows its name."""
    prefix = f"{group}/{name}_"
    return {key.removeprefix(prefix): array for key, array in result.items() if key.startswith(prefix)}


def check_pulls(fit: dict[str, np.ndarray], names: Sequence[str], tolerance: float = 0.1) -> None:
    """The numbers must scatter from frame to frame as much as their errors say."""
    for name in names:
        pulls = (fit[name] - fit[name].mean()) / fit[f"{name}_error"]
        assert abs(pulls.std() - 1) < tolerance, f"the pulls of {name} have a width of {pulls.std():.3f}"
