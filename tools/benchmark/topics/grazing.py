"""A grazing-incidence map of 1000 x 360 bins, beside a cake of that size and pyFAI's FiberIntegrator."""

import json
import math
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from ..peers import POLARIZATION, frames_of
from ..programs import Programs, Stack
from ..table import Figures, Row, faster, near
from ..timing import Work, if_installed, peer_processes

# These are the same as in tools/scatter/bench/grazing_cases.cpp.
IN_PLANE_BINS, OUT_OF_PLANE_BINS, INCIDENCE_DEG = 1000, 360, 0.2


def our_maps(stack: Stack) -> Path:
    """Reduces the stack to the maps that pyFAI's must agree with."""
    integration = {
        "name": "map",
        "unit": "qip_nm^-1",
        "bins": IN_PLANE_BINS,
        "second_axis": {"unit": "qoop_nm^-1", "bins": OUT_OF_PLANE_BINS},
        "grazing": {"incidence_deg": INCIDENCE_DEG},
    }
    config, result = stack.config.with_name("grazing.json"), stack.config.with_name("grazing.h5")
    config.write_text(json.dumps(json.loads(stack.config.read_text()) | {"integrations": [integration]}))
    stack.programs.run("scatter", "reduce", "--config", config, "--output", result, "--overwrite", stack.path)
    return result


def fiber_integrator(stack: Stack, ours: Path) -> Work:
    """Its CSR engine on the same device, with decoded frames and with units that are made once."""
    from pyFAI.integrator.fiber import FiberIntegrator
    from pyFAI.method_registry import IntegrationMethod
    from pyFAI.units import get_unit_fiber

    if stack.device == "gpu":
        from silx.opencl import ocl

        method = IntegrationMethod.select_method(
            2, "no", "csr", "opencl", target=tuple(ocl.select_device("gpu"))
        )[0]
    else:
        method = IntegrationMethod.select_method(2, "no", "csr", "cython")[0]
    integrate = partial(
        FiberIntegrator.sload(str(stack.poni)).integrate2d_fiber,
        npt_ip=IN_PLANE_BINS,
        npt_oop=OUT_OF_PLANE_BINS,
        unit_ip=get_unit_fiber("qip_nm^-1", math.radians(INCIDENCE_DEG)),
        unit_oop=get_unit_fiber("qoop_nm^-1", math.radians(INCIDENCE_DEG)),
        polarization_factor=POLARIZATION,
        method=method,
    )
    frames = frames_of(stack).view(np.int32)
    with h5py.File(ours) as file:
        agree = np.isclose(integrate(frames[1]).intensity, file["entry/map/data/I"][1], rtol=1e-4)
    # pyFAI rounds positions to float32, so a pixel on the edge of a bin can fall on its other side.
    if agree.mean() < 0.99:
        raise RuntimeError(f"only {agree.mean():.1%} of the bins of pyFAI's map agree with scatterd's")
    return lambda index: integrate(frames[index % len(frames)])


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    seconds = min(seconds, 0.5)
    ours = programs.bench(device, seconds, ["grazing-map"])["cases"]["grazing-map"]
    stack = Stack(programs, "powder", device, length=4, events=False)
    make_work = partial(fiber_integrator, stack, our_maps(stack))
    with peer_processes(device) as processes:
        return {"map": ours, "pyfai": if_installed(lambda: processes.time(make_work, seconds))}


def rows(figures: Figures, device: str) -> list[Row]:
    work = f"{'' if device == 'gpu' else 'CPU: '}`powder` bslz4 to the intensity of a 1000×360 grazing map"
    return [
        # Two timings of the same work differ by a few percent.
        near(work, figures["map"], "a cake of its size", 95),
        faster(
            work, figures["map"], "pyFAI's FiberIntegrator", figures["pyfai"], 20 if device == "gpu" else None
        ),
    ]
