"""Frames as users give them, made into what the wire and the library take."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

DTYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32")


def is_encoded(frame: object) -> bool:
    return isinstance(frame, bytes | bytearray | memoryview)


def name_of(dtype: DTypeLike | None) -> str:
    """Names the type of an encoded frame's pixels. A name has no byte order, and means little-endian."""
    given = np.dtype(dtype)
    if given != given.newbyteorder("<"):
        raise ValueError(f"encoded frames must be little-endian, not {given.str}; give them as arrays")
    return given.name


def as_frame(frame: Any) -> NDArray[Any]:
    """C-ordered and little-endian, with no copy if it is so. Wider types become those of 32 bits."""
    array = np.asarray(frame)
    if array.ndim != 2:
        raise ValueError(f"a frame has rows and columns, not the shape {array.shape}")
    name = array.dtype.name
    if name not in DTYPES:
        narrower = {"f": "float32", "i": "int32", "u": "uint32", "b": "uint8"}
        if array.dtype.kind not in narrower:
            raise ValueError(f"a frame cannot be of {name}")
        name = narrower[array.dtype.kind]
        if array.dtype.kind != "f" and not np.array_equal(array.astype(name), array):
            raise ValueError(f"the frame's {array.dtype.name} values do not fit {name}")
    return np.ascontiguousarray(array, np.dtype(name).newbyteorder("<"))


def encode_events(pixels: Any, counts: Any) -> tuple[bytes, np.dtype[Any]]:
    """Gives a frame in the encoding `events`, and its dtype. `pixels` are flat indices, in any order."""
    indices, values = np.asarray(pixels).ravel(), as_frame(np.reshape(counts, (1, -1)))[0]
    if len(indices) != len(values):
        raise ValueError(f"there are {len(indices)} pixels but {len(values)} counts")
    stored = indices.astype("<u4")
    if not np.array_equal(stored, indices):
        raise ValueError("the pixels must be whole numbers from 0 to 2**32 - 1")
    order = np.argsort(stored)
    return len(stored).to_bytes(4, "little") + stored[order].tobytes() + values[order].tobytes(), values.dtype


def as_frames(frames: Iterable[Any]) -> list[NDArray[Any]]:
    """Of one shape and dtype."""
    arrays = [as_frame(frame) for frame in frames]
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        raise ValueError("the frames differ in shape or dtype")
    return arrays
