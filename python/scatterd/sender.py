"""Sends frames to a daemon's native input."""

import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import zmq
from numpy.typing import DTypeLike

from .frames import as_frame, encode_events, is_encoded, name_of
from .keys import Keys, open_socket


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


class Sender:
    """Binds `address` for a daemon whose input has `connect`; with `connect`, it is the other way round.

    Sending waits while the daemon is absent or full, and raises TimeoutError after `timeout` seconds of that.
    """

    def __init__(
        self,
        address: str = "tcp://127.0.0.1:9999",
        *,
        connect: bool = False,
        keys: Keys | None = None,
        timeout: float | None = None,
    ) -> None:
        self._address = address
        self._wait_ms = -1 if timeout is None else round(1000 * timeout)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._socket = open_socket(zmq.PUSH, address, keys, self._context)
        self._socket.sndhwm = 16
        self._socket.immediate = True
        self._socket.sndtimeo = self._wait_ms
        (self._socket.connect if connect else self._socket.bind)(address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits until all has been sent."""
        self._context.destroy(linger=self._wait_ms)

    def series(self, name: str, frames: int | None = None, meta: Any = None) -> "Series":
        """Starts a series of `frames` planned frames. `meta` is any JSON; its "file" names the result."""
        self.send_message({"type": "start", "series": name, "frames": frames, "meta": meta})
        return Series(self, name)

    def send_message(self, header: Mapping[str, Any], *parts: Any, copy: bool = True) -> None:
        """Any message of the native protocol. Without `copy`, the parts must never be changed again."""
        try:
            self._socket.send_multipart([json.dumps(header, default=_plain).encode(), *parts], copy=copy)
        except zmq.Again:
            raise TimeoutError(f"no daemon takes frames at {self._address}") from None


class Series:
    """An open series. Leaving its `with` block ends it."""

    def __init__(self, sender: Sender, name: str) -> None:
        self.name = name
        self._sender = sender
        self._length = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def send(
        self,
        frame: Any,
        *,
        id: int | None = None,
        values: Mapping[str, float] | None = None,
        monitor: float | None = None,
        time: float | None = None,
        encoding: str = "raw",
        shape: tuple[int, int] | None = None,
        dtype: DTypeLike | None = None,
    ) -> int:
        """Sends an array, or bytes with their `encoding`, `shape` and `dtype`. Gives the frame's id."""
        if not is_encoded(frame):
            frame = as_frame(frame)
            encoding, shape, dtype = "raw", frame.shape, frame.dtype
        elif encoding != "cbf" and (shape is None or dtype is None):
            raise ValueError("encoded frames need their shape and dtype")
        row = self._length if id is None else int(id)
        header = {"type": "frames", "encoding": encoding, "shape": shape, "time": [time]}
        header["dtype"] = None if dtype is None else name_of(dtype)
        self._sender.send_message(header | self._numbers(row, values, monitor), frame)
        self._length = max(self._length, row + 1)
        return row

    def send_events(self, pixels: Any, counts: Any, shape: tuple[int, int], **keys: Any) -> int:
        """Sends a frame as its lit pixels' flat indices and counts. `keys` are those of `send`."""
        stream, dtype = encode_events(pixels, counts)
        return self.send(stream, encoding="events", shape=shape, dtype=dtype, **keys)

    def send_values(
        self, id: int, values: Mapping[str, float] | None = None, monitor: float | None = None
    ) -> None:
        """For a config with `late_values`."""
        self._sender.send_message({"type": "values"} | self._numbers(id, values, monitor))

    def end(self, frames: int | None = None) -> None:
        """`frames` is the series' length, by default the highest id plus one."""
        length = self._length if frames is None else frames
        self._sender.send_message({"type": "end", "series": self.name, "frames": length})

    def _numbers(self, id: int, values: Mapping[str, float] | None, monitor: float | None) -> dict[str, Any]:
        lists = {name: [value] for name, value in (values or {}).items()}
        return {"series": self.name, "ids": [id], "monitor": [monitor], "values": lists}
