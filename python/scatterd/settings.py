"""Makes a config from Python's objects. Arrays and pyFAI integrators become files."""

import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

# The other keywords belong to the one integration. `name`, `write` and `publish` could be either.
_SECTIONS = frozenset(
    {
        "$schema",
        "device",
        "devices",
        "inputs",
        "corrections",
        "integrations",
        "events",
        "values",
        "late_values",
    }
    | {"operands", "operations", "scalars", "photon_counting", "images", "xpcs", "batch", "series", "limits"}
    | {"push", "overload", "stats", "access", "source", "shard", "stages"}
)


def _from_pyfai(integrator: Any, folder: Path) -> tuple[Path, dict[str, Any]]:
    """Its PONI file, and the corrections that pyFAI would take from it."""
    from pyFAI.io.ponifile import PoniFile

    detector = integrator.detector
    if not detector.uniform_pixel and not detector.get_config().keys() & {
        "splineFile",
        "splinefile",
        "filename",
    }:
        # A PONI file cannot say where such a detector's pixels have been put.
        detector.save(str(folder / "detector.h5"))
        poni = PoniFile(integrator).as_dict() | {"detector": "NexusDetector"}
        poni["detector_config"] = {
            "filename": str(folder / "detector.h5"),
            "orientation": int(detector.orientation),
        }
    else:
        poni = PoniFile(integrator).as_dict()
    with (folder / "geometry.poni").open("w") as file:
        PoniFile(poni).write(file)
    images = {"mask": detector.mask, "dark": detector.darkcurrent, "flat": detector.flatfield}
    return folder / "geometry.poni", {role: image for role, image in images.items() if image is not None}


def config_for(geometry: Any, settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Plain JSON, whose arrays are saved in `folder`."""
    whole = "integrations" in settings
    config = {key: value for key, value in settings.items() if whole or key in _SECTIONS}
    integration = {key: value for key, value in settings.items() if key not in config}
    if not whole and (integration or geometry is not None):
        config["integrations"] = [{"name": "q"} | integration]
    if hasattr(geometry, "detector"):
        geometry, corrections = _from_pyfai(geometry, folder)
        config["corrections"] = corrections | dict(config.get("corrections") or {})
    numbers = itertools.count()

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, np.ndarray) and value.ndim == 2:
            np.save(path := folder / f"image{next(numbers)}.npy", value)
            return str(path)
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return dict(plain(config | {"geometry": geometry}))
