"""The peers of outlier removal, cakes, expressions, the matrix and pixel-major lists, in µs a frame."""

import time
from typing import Any

import numpy as np
import pyFAI

from .peers import BINS, POLARIZATION, check_pattern, frames_of, gpu_integrator, time_frames
from .programs import Stack


def sigma_clip(stack: Stack, seconds: float) -> float:
    """Five cycles with the hybrid error model and no splitting, on frames that lie on the device."""
    import pyopencl.array
    from pyFAI.containers import ErrorModel

    integrator = gpu_integrator(stack, "no")
    options = integrator.options | {"error_model": ErrorModel.HYBRID, "cutoff": 5, "cycle": 5}
    frames = [
        pyopencl.array.to_device(integrator.engine.queue, frame) for frame in frames_of(stack).view(np.int32)
    ]

    def clip(index: int) -> Any:
        return integrator.engine.sigma_clip(frames[index % len(frames)], **options).intensity

    us = time_frames(clip, seconds)
    np.testing.assert_allclose(np.median(clip(5) / stack.intensity[5]), 1, rtol=0.01)
    return us


def cake(stack: Stack, seconds: float) -> float:
    """1000 x 360 bins with Poisson errors, from frames on the host."""
    from pyFAI.method_registry import IntegrationMethod
    from silx.opencl import ocl

    geometry, frames = pyFAI.load(str(stack.poni)), frames_of(stack).view(np.int32)
    method = IntegrationMethod.select_method(
        2, "bbox", "csr", "opencl", target=tuple(ocl.select_device("gpu"))
    )[0]
    options = {
        "unit": "q_nm^-1",
        "polarization_factor": POLARIZATION,
        "error_model": "poisson",
        "method": method,
    }
    whole = geometry.integrate2d(frames[5], BINS, 360, **options)
    divisor = whole.sum_normalization.sum(axis=0)
    check_pattern(stack, 5, whole.sum_signal.sum(axis=0) / np.where(divisor > 0, divisor, 1))
    return time_frames(
        lambda i: geometry.integrate2d(frames[i % len(frames)], BINS, 360, safe=False, **options), seconds
    )


def matrix(stack: Stack) -> float:
    """The pixels' positions and the CSR matrix, once."""
    geometry = pyFAI.load(str(stack.poni))
    shape, mask = geometry.detector.shape, geometry.detector.mask
    start = time.perf_counter()
    geometry.setup_sparse_integrator(shape, BINS, mask, unit="q_nm^-1", split="bbox", algo="CSR")
    return 1e6 * (time.perf_counter() - start)


def numpy_expression(stack: Stack, seconds: float) -> float:
    frames = frames_of(stack).view(np.int32).astype(np.float32)
    out = np.empty_like(frames[0])
    return time_frames(lambda i: np.log(np.maximum(frames[i % len(frames)], 1, out=out), out=out), seconds)


def cupy_expression(stack: Stack, seconds: float) -> float:
    """Fused into one kernel, on a batch that lies on the device."""
    import cupy

    frames = cupy.asarray(frames_of(stack).view(np.int32))
    out = cupy.empty(frames.shape, np.float32)
    kernel = cupy.ElementwiseKernel("int32 x", "float32 y", "y = logf(fmaxf(x, 1))", "log_maximum")

    def run(_: int) -> None:
        kernel(frames, out)
        cupy.cuda.Device().synchronize()

    us = time_frames(run, seconds, stack.length)
    np.testing.assert_allclose(out[5].get(), np.log(np.maximum(frames[5].get(), 1)), atol=2e-6)
    return us


def numpy_lists(stack: Stack, length: int) -> float:
    """Finds the events of `length` frames in one pass, and sorts them by pixel."""
    frames = frames_of(stack).reshape(stack.length, -1)
    start = time.perf_counter()
    found = [np.flatnonzero(frames[i % len(frames)] > 0).astype(np.uint32) for i in range(length)]
    counts = np.concatenate([frames[i % len(frames)][pixels] for i, pixels in enumerate(found)])
    times = np.repeat(np.arange(length, dtype=np.uint32), [len(pixels) for pixels in found])
    pixels = np.concatenate(found)
    order = np.argsort(pixels, kind="stable")
    counts, times, ends = counts[order], times[order], np.cumsum(np.bincount(pixels))
    us = 1e6 * (time.perf_counter() - start) / length
    np.testing.assert_array_equal(
        counts[ends[6] : ends[7]], frames[times[ends[6] : ends[7]] % len(frames), 7]
    )
    return us
