"""Takes what `scatter send` and `scatter simulate` push, and decodes it with other people's codecs."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path

import cbor2
import fabio.compression
import h5py
import harness
import hdf5plugin
import numpy as np
import zmq

V2_TYPES = {64: "uint8", 69: "uint16", 70: "uint32"}


def decode(payload: bytes, shape, dtype: str, encoding: str) -> np.ndarray:
    shape = tuple(shape)
    if encoding == "raw":
        return np.frombuffer(payload, dtype).reshape(shape)
    if encoding == "byte_offset":
        values = fabio.compression.decByteOffset(payload, int(np.prod(shape)))
        return np.asarray(values).astype(dtype).reshape(shape)
    compression = {"bslz4": hdf5plugin.Bitshuffle(cname="lz4"), "lz4": hdf5plugin.LZ4()}[encoding]
    memory = io.BytesIO()
    with h5py.File(memory, "w") as file:
        dataset = file.create_dataset("frame", shape, dtype, chunks=shape, **compression)
        dataset.id.write_direct_chunk((0, 0), payload)
    with h5py.File(memory) as file:
        return file["frame"][()]


def untagged(item):
    """The value of a CBOR message, whichever way cbor2 gives its self-describing tag."""
    return item.value if isinstance(item, cbor2.CBORTag) else item


def v2_array(tagged: cbor2.CBORTag) -> np.ndarray | None:
    shape, typed = tagged.value
    encoding, _, payload = ("raw", 0, typed.value) if isinstance(typed.value, bytes) else typed.value.value
    return decode(payload, shape, V2_TYPES[typed.tag], encoding) if payload else None


@dataclass
class Series:
    name: str
    start: dict
    end: dict | None = None
    frames: dict[int, np.ndarray] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    sources: dict[int, str] = field(default_factory=dict)
    encodings: set[str] = field(default_factory=set)
    message_sizes: list[int] = field(default_factory=list)

    def stack(self) -> np.ndarray:
        assert sorted(self.frames) == list(range(len(self.frames))) and not self.errors, self.errors
        return np.array([self.frames[i] for i in range(len(self.frames))])


class Receiver:
    """A PULL socket; `series` lists what has come, in the order of the starts."""

    def __init__(self, protocol: str = "native", address: str | None = None, connect=False, **options: int):
        self.context = zmq.Context()
        self.context.linger = 0
        self.socket = self.context.socket(zmq.PULL)
        for name, value in ({"rcvhwm": 0} | options).items():
            setattr(self.socket, name, value)
        self.address = address or harness.free_address()
        (self.socket.connect if connect else self.socket.bind)(self.address)
        self.arguments = ["--protocol", protocol, "--bind" if connect else "--connect", self.address]
        self.series: list[Series] = []
        self._take = getattr(self, f"_take_{protocol}")

    def __enter__(self):
        return self

    def __exit__(self, *_: object) -> None:
        self.context.destroy()

    def until(self, condition, what: str):
        def probe():
            while not condition() and self.socket.poll(20):
                self._take(self.socket.recv_multipart())
            return condition()

        return harness.wait_for(probe, what)

    def until_ends(self, count: int = 1) -> Series:
        self.until(lambda: sum(s.end is not None for s in self.series) >= count, f"{count} end messages")
        return self.series[-1]

    def _named(self, name) -> Series:
        return next(s for s in reversed(self.series) if s.name == str(name))

    def _take_native(self, parts: list[bytes]) -> None:
        header = json.loads(parts[0])
        if header["type"] == "start":
            self.series.append(Series(header["series"], header))
            return
        series = self._named(header["series"])
        if header["type"] == "end":
            series.end = header
            return
        series.message_sizes.append(len(header["ids"]))
        nothing = [None] * len(header["ids"])
        lists = (header["ids"], parts[1:], header.get("source", nothing), header.get("error", nothing))
        for index, payload, source, error in zip(*lists, strict=True):
            assert index not in series.sources, f"frame {index} came twice"
            series.sources[index] = source
            if error:
                series.errors[index] = error
            else:
                series.frames[index] = decode(payload, header["shape"], header["dtype"], header["encoding"])
                series.encodings.add(header["encoding"])

    def _take_stream_v2(self, parts: list[bytes]) -> None:
        message = untagged(cbor2.loads(parts[0]))
        if message["type"] == "start":
            self.series.append(Series(message["series_unique_id"], message))
        elif message["type"] == "end":
            self._named(message["series_unique_id"]).end = message
        else:
            (image,) = message["data"].values()
            self._keep(self._named(message["series_unique_id"]), message["image_id"], v2_array(image))

    def _take_stream_v1(self, parts: list[bytes]) -> None:
        header = json.loads(parts[0])
        if header["htype"] == "dheader-1.0":
            self.series.append(Series(str(header["series"]), json.loads(parts[1])))
        elif header["htype"] == "dseries_end-1.0":
            self._named(header["series"]).end = header
        else:
            image = json.loads(parts[1])
            encoding = "bslz4" if image["encoding"].startswith("bs") else {"<": "raw"}[image["encoding"]]
            frame = decode(parts[2], image["shape"][::-1], image["type"], encoding) if parts[2] else None
            self._keep(self._named(header["series"]), header["frame"], frame)

    @staticmethod
    def _keep(series: Series, index: int, frame: np.ndarray | None) -> None:
        if frame is None:
            series.errors[index] = "no data"
        else:
            series.frames[index] = frame


def pushed(command: str, *arguments: object, protocol: str = "native", status: int = 0) -> tuple[Series, str]:
    """The series that a subcommand sends, and what it prints."""
    with Receiver(protocol) as receiver:
        result = harness.run("scatter", command, *receiver.arguments, *arguments, check=False)
        assert result.returncode == status, result.stderr
        return receiver.until_ends(), result.stdout + result.stderr


def refusal(command: str, *arguments: object) -> str:
    """The message of a subcommand that must fail before it sends anything."""
    result = harness.run("scatter", command, "--connect", harness.free_address(), *arguments, check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr


def random_frames(count: int, dtype="int32", shape=(13, 21), seed: int = 0) -> np.ndarray:
    """Mostly small counts, with a few values from all over the type's range, or 32 bits of it."""
    rng = np.random.default_rng(seed)
    kind = np.dtype(dtype)
    if kind.kind == "b":
        return rng.random((count, *shape)) < 0.3
    if kind.kind == "f":
        return rng.normal(0, 100, (count, *shape)).astype(kind)
    limits = np.iinfo(f"{kind.kind}{min(kind.itemsize, 4)}")
    wide = rng.integers(limits.min, limits.max, (count, *shape), endpoint=True)
    return np.where(rng.random(wide.shape) < 0.1, wide, rng.poisson(3, wide.shape)).astype(kind)


def write_cbf(path: Path, frame: np.ndarray) -> Path:
    path.write_bytes(harness.encode(frame, "cbf"))
    return path
