"""Fits and phases beside scipy's curve_fit, their memory, and the time of a calibration."""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pyFAI
from numpy.typing import NDArray
from scipy.optimize import curve_fit

from ..processes import running_daemon
from ..programs import ROUNDS, Programs, Stack
from ..table import BUDGET_MIB, Figures, Row, faster, near, under
from ..timing import Times, calls_a_second, summary

Numbers = NDArray[Any]
POINTS = np.arange(41.0)
RINGS_CIF = """data_rings
_cell_length_a 4.157
_cell_length_b 4.157
_cell_length_c 4.157
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 90
_symmetry_space_group_name_H-M 'P m -3 m'
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
La1 0 0 0
"""


def model(x: Numbers, *parameters: float) -> Numbers:
    center, fwhm, lorentzian, gaussian, level, slope = parameters
    square = 4 * ((x - center) / fwhm) ** 2
    return np.asarray(lorentzian / (1 + square) + gaussian * np.exp2(-square) + level + slope * x)


def derivatives(x: Numbers, *parameters: float) -> Numbers:
    center, fwhm, lorentzian, gaussian, _, _ = parameters
    place = (x - center) / fwhm
    bell, normal = 1 / (1 + 4 * place**2), np.exp2(-4 * place**2)
    by_center = 8 * place / fwhm * (lorentzian * bell**2 + np.log(2) * gaussian * normal)
    return np.array([by_center, by_center * place, bell, normal, np.ones_like(x), x]).T


def fits_a_second(seconds: float) -> float:
    """The peaks are those of the case `fits`. The peer gets derivatives, the width and our tolerance."""
    centers = 17 + 0.37 * np.arange(17)
    means = np.array([model(POINTS, center, 6, 200, 300, 50, 0.2) for center in centers])
    sigmas = np.sqrt(means)
    curves = np.random.default_rng(0).normal(means, sigmas)

    def fit(number: int) -> None:
        row = number % len(centers)
        top, height = curves[row].argmax(), curves[row].max() - curves[row][0]
        start = (top, 6, 0.4 * height, 0.6 * height, curves[row][0], 0)
        found, _ = curve_fit(
            model, POINTS, curves[row], start, sigmas[row], check_finite=False, jac=derivatives, ftol=2e-6
        )
        assert abs(found[0] - centers[row]) < 0.6

    return calls_a_second(fit, seconds)


def time_curve_fit(seconds: float) -> Times:
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        rates = [sum(pool.map(fits_a_second, [seconds] * 2)) for _ in range(ROUNDS + 1)]
    return summary([1e6 / rate for rate in rates[1:]]) | {"workers": 2}


def time_calibration(programs: Programs) -> float:
    """Gives the seconds of the whole command on two cores, for a tilted Pilatus 2M."""
    true, found, frame = (programs.folder / name for name in ("true.poni", "found.poni", "calibrant.h5"))
    geometry = {"dist": 0.3, "poni1": 0.11, "poni2": 0.14, "rot1": 0.1, "rot2": -0.15, "wavelength": 5e-11}
    true.unlink(missing_ok=True)
    frame.unlink(missing_ok=True)
    pyFAI.load(geometry | {"detector": "Pilatus2M"}).save(str(true))
    programs.run("scatter", "simulate", "--poni", true, "--frames", 1, "--output", frame)
    options = ("--calibrant", "LaB6", "--detector", "Pilatus2M", "--wavelength", 5e-11, "--force")
    command = programs.command("scatter", "calibrate", frame, *options, "--output", found)
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    start = time.perf_counter()
    subprocess.run(["taskset", "--cpu-list", cores, *command], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    wanted, got = (pyFAI.load(str(path)).getFit2D() for path in (true, found))
    assert np.hypot(*(got[key] - wanted[key] for key in ("centerX", "centerY"))) < 0.5
    return seconds


def peak_memory(programs: Programs, device: str, frames: int) -> Figures:
    """Of a daemon that fits peaks and a phase and tests each frame for its average, after two series."""
    (programs.folder / "rings.cif").write_text(RINGS_CIF)
    rings = 15.115 * np.sqrt([1, 2, 3, 4, 5, 6])
    integration = {
        "name": "q",
        "errors": "poisson",
        "fits": [{"name": f"p{i}", "range": [q - 0.8, q + 0.8]} for i, q in enumerate(rings)],
        "phases": [{"name": "rings", "cif": "rings.cif"}],
        "average": {"frames": 10, "reject": {}},
    }
    stack = Stack(programs, "powder", device)
    with running_daemon(stack, {"integrations": [integration]}) as daemon:
        daemon.flood(frames + 1)  # The series of other measurements have rounder lengths, and so other names.
        short = daemon.peak_mib()
        daemon.flood(10 * frames + 1)
        return {"frames": frames, "short_mib": short, "long_mib": daemon.peak_mib()}


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    return {
        "cases": programs.bench(device, seconds, ["fits", "powder-analysed"])["cases"],
        "curve_fit": time_curve_fit(seconds),
        "calibration_s": time_calibration(programs),
        "memory": peak_memory(programs, device, 1000 if device == "gpu" else 100),
    }


def rows(figures: Figures, device: str) -> Iterator[Row]:
    prefix = "" if device == "gpu" else "CPU: "
    alone, memory = figures["cases"]["fits"], figures["memory"]
    work = f"{prefix}a pseudo-Voigt fit of 41 points"
    if device == "gpu":
        rate = 1 / alone["us"]
        yield Row(work, f"{1000 * alone['us']:.1f} ns", "", f"{rate:.1f} million/s", "5 million", rate >= 5)
        yield near("`powder` with 20 fits and 2 phases", figures["cases"]["powder-analysed"], "without", 90)
    yield faster(work, alone, "scipy's `curve_fit`", figures["curve_fit"], 20)
    yield under(f"{prefix}calibrating a 2M frame on two cores", figures["calibration_s"], 10, " s")
    short = f"{memory['frames']:,} frames: {memory['short_mib']:,.0f} MiB"
    work = f"{prefix}peak memory with fits, {10 * memory['frames']:,} frames"
    yield under(work, memory["long_mib"], BUDGET_MIB, " MiB", short)
