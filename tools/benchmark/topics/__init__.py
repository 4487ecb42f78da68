"""The parts of the benchmark that each measure one feature, with a module for each.

A module has `measure(programs, device, seconds)`, which gives figures that JSON can hold, and
`rows(figures, device)`, which sets them against their targets. The device is "gpu" or "cpu".
"""

import importlib
import pkgutil
from types import ModuleType

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def topic(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
