"""The peers of outlier removal, cakes, expressions, the matrix and pixel-major lists."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyFAI

from .peers import BINS, POLARIZATION, check_pattern, frames_of, gpu_integrator
from .programs import Stack
from .timing import Times, Work, at_its_best, time_batches


def sigma_clip(stack: Stack) -> Work:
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

    np.testing.assert_allclose(np.median(clip(5) / stack.intensity[5]), 1, rtol=0.01)
    return clip


def cake(stack: Stack) -> Work:
    """1000 x 360 bins with Poisson errors, from frames on the host."""
    from pyFAI.method_registry import IntegrationMethod
    from silx.opencl import ocl

    geometry, frames = pyFAI.load(str(stack.poni)), frames_of(stack).view(np.int32)
    method = IntegrationMethod.select_method(
        2, "bbox", "csr", "opencl", target=tuple(ocl.select_device(stack.device))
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
    return lambda i: geometry.integrate2d(frames[i % len(frames)], BINS, 360, safe=False, **options)


def matrix(stack: Stack) -> Times:
    """The pixels' positions and the CSR matrix of one geometry, on as many threads as pyFAI uses."""

    def build(_workers: int, _seconds: float) -> float:
        geometry = pyFAI.load(str(stack.poni))
        shape, mask = geometry.detector.shape, geometry.detector.mask
        start = time.perf_counter()
        built = geometry.setup_sparse_integrator(shape, BINS, mask, unit="q_nm^-1", split="bbox", algo="CSR")
        us = 1e6 * (time.perf_counter() - start)
        np.testing.assert_allclose(built.lut[0].sum(dtype=float), np.count_nonzero(mask == 0), rtol=1e-3)
        return us

    return at_its_best(build, [1], 0)


def numpy_expression(stack: Stack) -> Work:
    frames = frames_of(stack).view(np.int32).astype(np.float32)
    out = np.empty_like(frames[0])

    def work(index: int) -> Any:
        return np.log(np.maximum(frames[index % len(frames)], 1, out=out), out=out)

    np.testing.assert_allclose(np.exp(work(5)), frames[5].clip(1), rtol=1e-5)
    return work


def cupy_expression(stack: Stack, seconds: float) -> Times:
    """Fused into one kernel, on a batch that lies on the device."""
    import cupy

    frames = cupy.asarray(frames_of(stack).view(np.int32))
    out = cupy.empty(frames.shape, np.float32)
    kernel = cupy.ElementwiseKernel("int32 x", "float32 y", "y = logf(fmaxf(x, 1))", "log_maximum")

    def run(_: int) -> None:
        kernel(frames, out)
        cupy.cuda.Device().synchronize()

    times = time_batches(run, seconds, stack.length)
    np.testing.assert_allclose(out[5].get(), np.log(np.maximum(frames[5].get(), 1)), atol=2e-6)
    return times


def _sort_by_pixel(frames: Any, length: int) -> None:
    """Finds the events of `length` frames in one pass, and sorts them by pixel."""
    found = [np.flatnonzero(frames[i % len(frames)] > 0).astype(np.uint32) for i in range(length)]
    counts = np.concatenate([frames[i % len(frames)][pixels] for i, pixels in enumerate(found)])
    times = np.repeat(np.arange(length, dtype=np.uint32), [len(pixels) for pixels in found])
    pixels = np.concatenate(found)
    order = np.argsort(pixels, kind="stable")
    counts, times, ends = counts[order], times[order], np.cumsum(np.bincount(pixels))
    pixel = pixels[len(found[0]) // 2]
    own = slice(ends[pixel - 1], ends[pixel])
    wanted = frames[np.arange(length) % len(frames), pixel]
    np.testing.assert_array_equal((times[own], counts[own]), (np.flatnonzero(wanted), wanted[wanted > 0]))


def numpy_lists(stack: Stack, length: int, threads: list[int]) -> Times:
    """Each thread takes a share of the pixels."""
    frames = frames_of(stack).reshape(stack.length, -1)

    def time_with(count: int, _seconds: float) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(_sort_by_pixel, np.array_split(frames, count, axis=1), [length] * count))
        return 1e6 * (time.perf_counter() - start) / length

    return at_its_best(time_with, threads, 0)
