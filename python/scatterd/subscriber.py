"""What a daemon publishes, as numpy arrays."""

import json
import re
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import zmq
from numpy.typing import NDArray

from .keys import Keys, open_socket


@dataclass(frozen=True)
class Message:
    """One published message. `message["intensity"]` is an array, with a row for each of `ids`."""

    topic: str
    header: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    missed: int
    """How many messages of this topic the subscriber missed just before this one."""

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    @property
    def series(self) -> str:
        return str(self.header["series"])

    @property
    def ids(self) -> NDArray[np.int64]:
        return np.array(self.header["ids"], np.int64)

    @property
    def values(self) -> dict[str, NDArray[np.float64]]:
        """The time, the monitor and the config's values for each frame; NaN where none came."""
        lists = {name: self.header[name] for name in ("time", "monitor")} | self.header["values"]
        return {name: np.array(numbers, np.float64) for name, numbers in lists.items()}


def _prefix_of(topic: str) -> str:
    """With several detectors, a topic starts with `detectors/NAME/`. With one, this gives an empty text."""
    found = re.match("detectors/[^/]+/", topic)
    return found[0] if found else ""


class Subscriber:
    """Listens on the daemon's `publish.bind`, to the topics that start with one of `topics`.

    It is connected when it is made, or raises TimeoutError after `connect_timeout` seconds. A gap in a
    topic's messages gives a warning. With `lossless` it takes all from the daemon's `push.bind` instead.
    """

    def __init__(
        self,
        address: str = "tcp://127.0.0.1:5556",
        topics: Iterable[str] | str = "",
        *,
        keys: Keys | None = None,
        lossless: bool = False,
        connect_timeout: float = 10,
    ) -> None:
        self._topics = (topics,) if isinstance(topics, str) else tuple(topics)
        self._prefixes = {_prefix_of(topic) for topic in self._topics}
        self._subscribed = (*self._topics, *(prefix + "end/" for prefix in self._prefixes | {""}))
        self._next: dict[tuple[str, str], int] = {}
        self._socket = open_socket(zmq.PULL if lossless else zmq.SUB, address, keys)
        for topic in () if lossless else self._subscribed:
            self._socket.subscribe(topic)
        with self._socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as monitor:
            self._socket.connect(address)
            connected = monitor.poll(round(1000 * connect_timeout))
            self._socket.disable_monitor()
        if not connected:
            self.close()
            raise TimeoutError(f"no daemon publishes at {address}, or it does not take these keys")
        time.sleep(
            0.1
        )  # ZeroMQ does not say when the subscriptions, which follow the handshake, have arrived

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def __iter__(self) -> Iterator[Message]:
        while True:
            yield self.receive()

    def receive(self, timeout: float | None = None) -> Message:
        """The next message. Raises TimeoutError after `timeout` seconds of silence."""
        while not (message := self._take(timeout)).topic.startswith(self._topics):
            pass
        return message

    def until_end(self, timeout: float | None = None) -> Iterator[Message]:
        """The messages up to the next end of a series; `end/` itself only if it is among the topics.

        With several detectors, it waits for the end of each that the topics name or that a message came from.
        """
        awaited, ended = self._prefixes - {""}, set[str]()
        while True:
            message = self._take(timeout)
            if message.topic.startswith(self._topics):
                yield message
            if message.topic.startswith(self._subscribed):  # A lossless socket gets the other topics too.
                awaited.add(prefix := _prefix_of(message.topic))
                if message.topic == prefix + "end/":
                    ended.add(prefix)
                if ended == awaited:
                    return

    def _take(self, timeout: float | None) -> Message:
        if not self._socket.poll(None if timeout is None else round(1000 * timeout)):
            raise TimeoutError(f"nothing was published for {timeout} s")
        first, second, *parts = self._socket.recv_multipart(copy=False)
        topic, header = first.bytes.decode(), json.loads(second.bytes)
        if header["version"] != 1:
            raise ValueError(f"the daemon's messages have version {header['version']}; upgrade this package")
        arrays = {
            entry["name"]: np.frombuffer(part.buffer, entry["dtype"]).reshape(entry["shape"])
            for entry, part in zip(header["arrays"], parts, strict=True)
        }
        missed = header["seq"] - self._next.get((header["run"], topic), header["seq"])
        self._next[header["run"], topic] = header["seq"] + 1
        if missed:
            warnings.warn(f"missed {missed} messages on {topic}", RuntimeWarning, stacklevel=3)
        return Message(topic, header, arrays, missed)
