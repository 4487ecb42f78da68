"""Reads the updates of an NTNDArray, which is how areaDetector serves its frames."""

import math
import struct
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from p4p import Value

from ..frames import as_frame
from .codecs import check_codec, for_daemon
from .monitor import stamp_of

#: pvData's ScalarType, which `codec.parameters` gives for compressed pixels.
TYPE_CODES = {
    code: np.dtype(name)
    for code, name in enumerate(["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"], start=1)
}
_TYPE_NAMES = {dtype: dtype.name for dtype in TYPE_CODES.values()}  # numpy takes long to make a name.


@dataclass(slots=True)
class Frame:
    unique_id: int
    stamp: float
    """The IOC's time, or 0 if it gave none."""
    time: float
    """The stamp, or else the time of arrival."""
    values: dict[str, float] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """The attributes that are no numbers."""
    format: dict[str, Any] = field(default_factory=dict)
    """The keys of a native message that describe `data`."""
    data: Any = b""
    error: str | None = None
    is_empty: bool = False


def _shape_of(update: Value) -> tuple[int, int]:
    """An NTNDArray lists its columns first."""
    sizes = [dimension["size"] for dimension in update["dimension"] or ()]
    plane = [size for size in sizes if size != 1] if len(sizes) > 2 else sizes
    if not sizes or len(plane) > 2 or min(sizes) < 1 or math.prod(sizes) >= 2**31:
        raise ValueError(f"the dimensions {sizes[:10]} are not those of a monochrome frame")
    columns, rows, *_ = [*plane, 1, 1]
    return rows, columns


def _pixel_type(update: Value, pixels: int) -> np.dtype[Any]:
    code = update["codec.parameters"]
    if isinstance(code, Value):  # pvaPy puts the number into a structure.
        code = code.get("value")
    if not isinstance(code, int) or code not in TYPE_CODES:
        raise ValueError(f"the type code {code!r:.100} in codec.parameters is no type of pixel; see --dtype")
    dtype, size = TYPE_CODES[code], update["uncompressedSize"]
    if size and size != pixels * dtype.itemsize:
        raise ValueError(
            f"the type code {code} in codec.parameters means {dtype}, but {pixels} pixels are said to take "
            f"{size} bytes; see --dtype"
        )
    return dtype


class ArrayReader:
    """`attributes` are those to keep, or None for all. `dtype` overrules the type of compressed pixels."""

    def __init__(self, attributes: Collection[str] | None, dtype: str | None) -> None:
        self._attributes = attributes
        self._dtype = np.dtype(dtype) if dtype else None

    def read(self, update: Value) -> Frame:
        """A frame whose pixels cannot be used has an `error`. Raises KeyError for another type of PV."""
        # Drivers are free to fill dataTimeStamp from the camera's own clock.
        stamp = stamp_of(update) or stamp_of(update, "dataTimeStamp")
        frame = Frame(update["uniqueId"], stamp, stamp or time.time())
        for attribute in update.get("attribute") or ():
            if attribute is not None:
                self._read_attribute(attribute, frame)
        array = update["value"]
        if array is None or len(array) == 0:
            frame.error, frame.is_empty = "the update is empty", True
            return frame
        try:
            self._read_pixels(update, np.asarray(array), frame)
        except (ValueError, struct.error) as error:
            frame.error = str(error)
        return frame

    def _read_attribute(self, attribute: Value, frame: Frame) -> None:
        name = attribute["name"]
        if name == "ColorMode" if self._attributes is None else name not in self._attributes:
            return
        value = attribute["value"]
        if isinstance(value, Value):
            value = value.get("value")
        if isinstance(value, str):
            frame.texts[name] = value
        elif value is None or isinstance(value, int | float):
            # An attribute whose own PV is not connected has no value yet, but must get its column.
            frame.values[name] = math.nan if value is None else value

    def _read_pixels(self, update: Value, array: np.ndarray[Any, Any], frame: Frame) -> None:
        shape = _shape_of(update)
        pixels = shape[0] * shape[1]
        if codec := update["codec.name"]:
            check_codec(codec)
            stream = array.view(np.uint8)
            # Some senders send their whole buffer.
            length = update["compressedSize"] or len(stream)
            if not 0 < length <= len(stream):
                raise ValueError(f"compressedSize is {length}, but the update has {len(stream)} bytes")
            dtype = _pixel_type(update, pixels) if self._dtype is None else self._dtype
            encoding, dtype, frame.data = for_daemon(codec, stream[:length], shape, dtype)
        elif len(array) != pixels:
            raise ValueError(f"the update has {len(array)} pixels, not {shape[0]} x {shape[1]}")
        else:
            frame.data = as_frame(array.reshape(shape))
            encoding, dtype = "raw", frame.data.dtype
        frame.format = {"encoding": encoding, "shape": shape, "dtype": _TYPE_NAMES[dtype]}
