"""Makes a config from Python's objects. Arrays and pyFAI integrators become files."""

import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

#: The keys that only the top of a config has.
_SECTIONS = frozenset(
    {"$schema", "device", "devices", "inputs", "geometry", "corrections", "integrations", "events", "values"}
    | {"late_values", "operands", "operations", "scalars", "photon_counting", "images", "xpcs", "scan"}
    | {"tomography", "batch", "series", "limits", "push", "overload", "stats", "access", "source", "shard"}
    | {"stages", "detectors", "joined"}
)
#: The keys that both the top of a config and an integration have.
_SHARED = frozenset({"name", "write", "publish"})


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


def _split(settings: Mapping[str, Any], top_keys: frozenset[str]) -> dict[str, Any]:
    """Without `integrations`, the keys that are not `top_keys` make one, as does a geometry by itself."""
    given = {key.lower(): value for key, value in settings.items()}
    if "integrations" in given:
        return dict(settings)
    config = {key: value for key, value in settings.items() if key.lower() in top_keys}
    integration = {key: value for key, value in settings.items() if key not in config}
    if integration or given.get("geometry") is not None:
        config["integrations"] = [{"name": "q"} | integration]
    return config


def config_of_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A key that both a config and an integration have goes to the integration."""
    return _split(keywords, _SECTIONS)


def config_of_mapping(config: Mapping[str, Any]) -> dict[str, Any]:
    """Reads a mapping as keywords, unless its `write` or `publish` has a key that only a daemon's has."""
    outputs = [
        value for key, value in config.items() if key.lower() in _SHARED and isinstance(value, Mapping)
    ]
    is_daemons = any(key.lower() not in ("arrays", "every") for output in outputs for key in output)
    return _split(config, _SECTIONS | _SHARED) if is_daemons else config_of_keywords(config)


def plain_config(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Plain JSON, whose arrays are saved in `folder`."""
    config = dict(settings)
    if hasattr(config.get("geometry"), "detector"):
        config["geometry"], corrections = _from_pyfai(config["geometry"], folder)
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

    return dict(plain(config))
