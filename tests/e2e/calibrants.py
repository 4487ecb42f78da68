"""Frames of calibrants in pyFAI's geometry, and how far a PONI file is from the truth."""

from typing import Any

import crystals
import numpy as np
import pyFAI
from pyFAI.geometry import Geometry

CIFS = {"LaB6": crystals.LAB6, "CeO2": crystals.CEO2, "Si": crystals.SILICON, "Al2O3": crystals.CORUNDUM}


def geometry(
    detector: Any,
    wavelength: float,
    distance: float,
    centre: tuple[float, float],
    tilt: float = 0,
    towards: float = 0,
) -> Geometry:
    """The beam meets the detector at `centre` (x and y in pixels), `distance` metres from the sample."""
    made = Geometry(detector=pyFAI.detector_factory(detector) if isinstance(detector, str) else detector)
    made.wavelength = wavelength
    made.setFit2D(distance * 1e3, *centre, tilt, towards)
    return made


def angles(made: Geometry) -> np.ndarray:
    return made.center_array(made.detector.shape, unit="2th_rad")


def lines(calibrant: str, least_spacing: float) -> list[tuple[float, float]]:
    """Gives the spacing and the height of each line, for a standard's name or the text of a CIF file."""
    if calibrant == "AgBh":
        heights = (100, 45, 30, 5, 8, 6, 2, 1.5, 2, 1, 0.7, 0.5)
        return [(58.38 / order, height) for order, height in enumerate(heights, 1)]
    return [
        (d, count * f2 * d**2)
        for _, d, count, f2 in crystals.lines(CIFS.get(calibrant, calibrant), least_spacing)
    ]


def frame(
    made: Geometry,
    calibrant: str,
    seed: int = 0,
    *,
    width: float = 1,
    height: float = 2000,
    background: float = 20,
    spotty: bool = False,
) -> np.ndarray:
    """Has Poisson noise, a beam stop on an arm, hot pixels, and -1 in gaps. `width` is a sigma in pixels."""
    random = np.random.default_rng(seed)
    angle = angles(made)
    pixel = made.detector.pixel1 / made.dist
    grid = np.arange(0, angle.max() + pixel, pixel / 20)
    profile = np.zeros_like(grid)
    angstroms = made.wavelength * 1e10
    for spacing, strength in lines(calibrant, max(angstroms / (2 * np.sin(grid[-1] / 2)), 0.3)):
        z = (grid - 2 * np.arcsin(min(angstroms / (2 * spacing), 1))) / (width * pixel)
        profile += strength * (0.9 * np.exp(-(z**2) / 2) + 0.1 / (1 + z**2 / 1.4))
    rings = np.interp(angle, grid, profile)
    rings *= height / max(rings.max(), 1e-30)
    azimuth = made.center_array(made.detector.shape, unit="chi_rad")
    if spotty:
        grains = random.lognormal(-1, 1.5, (512, 4096))
        along = (azimuth + np.pi) * (angle // (8 * pixel) + 0.5) * 8 / 3
        rings *= grains[(angle // (8 * pixel)).astype(int) % 512, along.astype(int) % 4096]
    mean = (rings + background * (0.5 + 2 * np.exp(-angle / (150 * pixel)))) * (1 + 0.2 * np.cos(2 * azimuth))
    arm = (np.abs(angle * np.sin(azimuth - 1)) < 5 * pixel) & (np.cos(azimuth - 1) > 0)
    mean[arm | (angle < 15 * pixel)] *= 0.02
    counts = random.poisson(mean).astype(np.int32)
    counts.flat[random.integers(0, counts.size, counts.size // 5000)] = 1_000_000
    if made.detector.mask is not None:
        counts[made.detector.mask != 0] = -1
    return counts


def errors(found: Geometry, true: Geometry) -> dict[str, float]:
    """The errors of the beam centre and of the worst angle are in pixels, and the distance's is a share."""
    a, b = found.getFit2D(), true.getFit2D()
    angle = angles(true)
    slope = np.hypot(*np.gradient(angle))
    off = np.abs(found.center_array(angle.shape, unit="2th_rad") - angle) / np.maximum(
        slope, np.median(slope) / 2
    )
    return {
        "centre": float(np.hypot(a["centerX"] - b["centerX"], a["centerY"] - b["centerY"])),
        "angle": float(off.max()),
        "distance": abs(a["directDist"] / b["directDist"] - 1),
    }
