"""XRD-CT: all slices of a scan beside scikit-image, and what a live scan costs the frames."""

from collections.abc import Iterator

import numpy as np

from ..programs import Programs
from ..table import Figures, Row, faster, near, under
from ..timing import Times, Work, if_installed, peer_processes

SIDE, BINS = 200, 1000
RADIUS = 50


def _one_bin_by_iradon() -> Work:
    """The peer gets float32, with which it is fastest, and an axis that is in the middle already."""
    from skimage.transform import iradon

    angles = np.arange(SIDE) * 180 / SIDE
    away = np.arange(SIDE)[:, np.newaxis] - SIDE // 2 - 20 * np.cos(np.radians(angles))
    sinogram = (2 * np.sqrt(np.maximum(0, RADIUS**2 - away**2))).astype(np.float32)
    if abs(iradon(sinogram, angles)[SIDE // 2, SIDE // 2 + 20] - 1) > 0.01:
        raise RuntimeError("scikit-image's slice does not show the disc")
    return lambda _: iradon(sinogram, angles)


def _all_bins_by_iradon(seconds: float) -> Times:
    """Bins are independent, so the time of all follows from the rate at which all cores do some."""
    with peer_processes("cpu") as processes:
        one = processes.time(_one_bin_by_iradon, seconds / 2)
    return one | {key: one[key] * BINS for key in ("us", "least", "most")}


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    """A whole live scan takes a CPU minutes, so there only the slices are timed."""
    cases = programs.bench(device, seconds, ["scan", "slices"] if device == "gpu" else ["slices"])["cases"]
    return dict(cases) | {"iradon": if_installed(lambda: _all_bins_by_iradon(seconds))}


def rows(figures: Figures, device: str) -> Iterator[Row]:
    work = ("" if device == "gpu" else "CPU: ") + "200 × 200 voxels, 200 angles, 1,000 bins"
    yield faster(work, figures["slices"], "scikit-image", figures["iradon"], 20)
    if device != "gpu":
        return
    yield under(f"{work}, host to host", figures["slices"]["us"] / 1000, 100, " ms")
    yield near("`sparse` frames with that scan kept up to date", figures["scan"], "no scan", 90)
    latency, worst = figures["scan"]["latency_ms"], figures["scan"]["most_latency_ms"]
    yield under(
        "from a line's last frame to its published slices", latency, 1000, " ms", f"worst: {worst:.0f} ms"
    )
