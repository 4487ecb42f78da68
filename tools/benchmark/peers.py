"""Other programs on their best paths. Each is set up, has a result checked, and gives its work."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import fabio.compression
import h5py
import hdf5plugin  # noqa: F401  (registers the filters)
import numpy as np
import pyFAI
from numpy.typing import NDArray

from .programs import DATASET, Stack
from .timing import Times, Work, time_batches

BINS, POLARIZATION = 1000, 0.99
Array = NDArray[Any]


def check_pattern(stack: Stack, index: int, intensity: Array) -> None:
    ours = stack.intensity[index]
    np.testing.assert_allclose(intensity, ours, rtol=1e-3, atol=1e-4 * float(ours.max()))


@cache
def frames_of(stack: Stack) -> Array:
    with h5py.File(stack.path) as file:
        return np.asarray(file[DATASET])


def byte_offset_streams(stack: Stack) -> list[bytes]:
    return [bytes(fabio.compression.compByteOffset(frame.view(np.int32))) for frame in frames_of(stack)]


class Integrator:
    """pyFAI's CSR engine for the stack, called with its corrections ready and no checks around it."""

    def __init__(
        self, stack: Stack, implementation: str, target: tuple[int, int] | None = None, split: str = "bbox"
    ):
        from pyFAI.containers import ErrorModel
        from pyFAI.method_registry import IntegrationMethod

        geometry = pyFAI.load(str(stack.poni))
        self.shape, self.mask = geometry.detector.shape, geometry.detector.mask
        method = IntegrationMethod.select_method(1, split, "csr", implementation, target=target)[0]
        options = {"unit": "q_nm^-1", "polarization_factor": POLARIZATION, "error_model": "poisson"}
        geometry.integrate1d(np.zeros(self.shape, np.int32), BINS, method=method, **options)
        self.engine = geometry.engines[method].engine
        self.corrections = {
            "solidangle": geometry.solidAngleArray(self.shape).astype(np.float32),
            "polarization": geometry.polarization(self.shape, POLARIZATION).astype(np.float32),
        }
        self.options = self.corrections | {"error_model": ErrorModel.POISSON}
        if implementation == "opencl":
            self.options |= {"solidangle_checksum": 1, "polarization_checksum": 2}

    def __call__(self, frame: object) -> Array:
        return np.asarray(self.engine.integrate_ng(frame, **self.options).intensity)


@cache
def host_integrator(stack: Stack) -> Integrator:
    return Integrator(stack, "cython")


@cache
def gpu_integrator(stack: Stack, split: str = "bbox") -> Integrator:
    from silx.opencl import ocl

    integrator = Integrator(stack, "opencl", tuple(ocl.select_device(stack.device)), split)
    print("pyFAI runs on", integrator.engine.ctx.devices[0].name)
    return integrator


def gpu_reducer(stack: Stack, encoding: str, largest: int) -> Callable[[bytes], Array]:
    """silx decodes a frame, and pyFAI integrates it where it lies."""
    integrator = gpu_integrator(stack)
    context, pixels = integrator.engine.ctx, int(np.prod(integrator.shape))
    if encoding == "byte_offset":
        decoder = import_module("silx.opencl.codec.byte_offset").ByteOffset(largest, pixels, ctx=context)
    else:
        codec = import_module("silx.opencl.codec.bitshuffle_lz4")
        decoder = codec.BitshuffleLz4(largest, pixels, frames_of(stack).dtype, ctx=context)

    def reduce(encoded: bytes) -> Array:
        frame = decoder(encoded)
        decoder.queue.finish()
        return integrator(frame)

    return reduce


def silx_pyfai(stack: Stack, encoding: str) -> Work:
    encoded = byte_offset_streams(stack) if encoding == "byte_offset" else stack.chunks()
    reduce = gpu_reducer(stack, encoding, max(map(len, encoded)))
    check_pattern(stack, 5, reduce(encoded[5]))
    return lambda i: reduce(encoded[i % len(encoded)])


def silx_pyfai_on_file(stack: Stack, long: Stack) -> Work:
    """With direct chunk reads. It writes no file."""
    reduce = gpu_reducer(stack, "bslz4", max(map(len, stack.chunks())))
    read = h5py.File(long.path)[DATASET].id.read_direct_chunk
    check_pattern(stack, 5, reduce(read((5, 0, 0))[1]))
    return lambda i: reduce(read((i % long.length, 0, 0))[1])


def host_pyfai(stack: Stack, encoding: str) -> Work:
    """fabio or hdf5plugin decodes, and pyFAI's Cython engine integrates."""
    integrator = host_integrator(stack)
    streams = byte_offset_streams(stack) if encoding == "byte_offset" else []
    dataset = h5py.File(stack.path, driver="core")[DATASET]
    frame = dataset[0]

    def reduce(index: int) -> Array:
        if streams:
            pixels = fabio.compression.decByteOffset(streams[index % stack.length], frame.size, "int32")
            return integrator(pixels.reshape(frame.shape))
        dataset.read_direct(frame, np.s_[index % stack.length])
        return integrator(frame)

    check_pattern(stack, 5, reduce(5))
    return reduce


def cusparse(stack: Stack, dtype: str, seconds: float) -> Times:
    """The signal alone, for a batch of frames of `dtype` that lie on the device, and stay there."""
    import cupy
    import cupyx.scipy.sparse
    import scipy.sparse

    integrator = host_integrator(stack)
    frames = frames_of(stack).view(np.int32).reshape(stack.length, -1)
    matrix = scipy.sparse.csr_matrix(integrator.engine.lut, shape=(BINS, frames.shape[1]))
    on_device, batch = cupyx.scipy.sparse.csr_matrix(matrix), cupy.asarray(frames.astype(dtype))

    def multiply(_: int) -> Any:
        signal = on_device.dot(batch.astype(np.float32, copy=False).T)
        cupy.cuda.Device().synchronize()
        return signal

    divisor = matrix @ (integrator.corrections["solidangle"] * integrator.corrections["polarization"]).ravel()
    check_pattern(stack, 5, multiply(0).get()[:, 5] / np.where(divisor > 0, divisor, 1))
    return time_batches(multiply, seconds, stack.length)
