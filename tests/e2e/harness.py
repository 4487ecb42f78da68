"""Drives the built programs from outside, as their users do.

SCATTERD_BIN names the folder of the programs (default build/bin), SCATTERD_SHARED the folder of outside
data (default ../shared), and SCATTERD_TEST_DEVICE the device type: gpu, cpu or auto (the default).
"""

import contextlib
import io
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import fabio.cbfimage
import fabio.compression
import h5py
import hdf5plugin
import numpy as np
import zmq

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SCATTERD_BIN", ROOT / "build" / "bin")).resolve()
SHARED = Path(os.environ.get("SCATTERD_SHARED", ROOT.parent / "shared")).resolve()
DEVICE = os.environ.get("SCATTERD_TEST_DEVICE", "auto")

# The Python package of the same build; without one, the client alone.
PACKAGE = BIN.parent / "python" if (BIN.parent / "python").is_dir() else ROOT / "python"
sys.path.insert(0, str(PACKAGE))

# Only a failing test waits this long. A cold kernel cache on a busy machine takes most of a minute.
PATIENCE_S = int(os.environ.get("SCATTERD_TEST_PATIENCE", "120"))

Json = dict[str, Any]
T = TypeVar("T")
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(probe: Callable[[], T], what: str) -> T:
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def _own_ports() -> Iterator[int]:
    """Each test process has a range of its own, below those that the system gives to connections."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    return itertools.cycle(range(10_000 + 1000 * (worker % 22), 11_000 + 1000 * (worker % 22)))


_ports = _own_ports()


def free_port() -> int:
    """A loopback port that is free now, and that no recent call gave."""
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            break
    return port


def free_address() -> str:
    return f"tcp://127.0.0.1:{free_port()}"


def run(program: str, *arguments: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess:
    """Runs `scatter` or `scatterd` to its end; `options` go to subprocess.run."""
    command = [str(BIN / program), *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=PATIENCE_S, check=False, **options
    )
    assert not check or result.returncode == 0, f"{command} gave {result.returncode}:\n{result.stderr}"
    return result


def run_outside_script(script: Path) -> None:
    """Runs a script of cases from the folder of outside data, all of which must pass."""
    env = os.environ | {"SCATTERD_BIN": str(BIN), "PYTHONDONTWRITEBYTECODE": "1"}
    ended = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr


def write_config(folder: Path, config: Json) -> Path:
    """Writes folder/config.json, for the device under test unless `config` names one. Paths may be Paths."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "config.json"
    path.write_text(
        json.dumps(({} if "devices" in config else {"device": {"type": DEVICE}}) | config, default=str)
    )
    return path


def run_reduce(folder: Path, config: Json, *arguments: object, output: str = "reduced.h5") -> Path:
    """Runs `scatter reduce` on the files and options in `arguments`, and gives the result's path."""
    run(
        "scatter", "reduce", "--config", write_config(folder, config), "--output", folder / output, *arguments
    )
    return folder / output


def write_poni(
    path: Path,
    shape: Sequence[int],
    *,
    pixel: float = 172e-6,
    distance: float = 0.1,
    centre: Sequence[float] | None = None,
    rotations: Sequence[float] = (0, 0, 0),
    wavelength: float = 1e-10,
    orientation: int = 3,
) -> Path:
    """A PONI file for a plain detector. `centre` is (row, column) in pixels, by default off the middle."""
    row, column = (0.43 * shape[0], 0.56 * shape[1]) if centre is None else centre
    detector = {"pixel1": pixel, "pixel2": pixel, "max_shape": list(shape), "orientation": orientation}
    entries = {
        "poni_version": 2.1,
        "Detector": "Detector",
        "Detector_config": json.dumps(detector),
        "Distance": distance,
        "Poni1": row * pixel,
        "Poni2": column * pixel,
        **{f"Rot{axis}": angle for axis, angle in enumerate(rotations, 1)},
        "Wavelength": wavelength,
    }
    path.write_text("".join(f"{key}: {value}\n" for key, value in entries.items()))
    return path


def _hdf5_chunk(frame: np.ndarray, compression: Any) -> bytes:
    with h5py.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("frame", data=frame, chunks=frame.shape, **compression)
        skipped_filters, chunk = dataset.id.read_direct_chunk((0,) * frame.ndim)
    assert skipped_filters == 0, "HDF5 stored the chunk without its filter"
    return bytes(chunk)


def encode(frame: np.ndarray, encoding: str, block: int = 0) -> bytes:
    """A frame as fabio or hdf5plugin encodes it. `block` is in bytes for lz4, and else in pixels."""
    if encoding == "raw":
        return frame.tobytes()
    if encoding == "byte_offset":
        return bytes(fabio.compression.compByteOffset(np.ascontiguousarray(frame)))
    if encoding in ("bslz4", "bszstd"):
        return _hdf5_chunk(frame, hdf5plugin.Bitshuffle(nelems=block, cname=encoding[2:]))
    if encoding == "lz4":
        return _hdf5_chunk(frame, hdf5plugin.LZ4(nbytes=block))
    if encoding == "events":
        lit = np.flatnonzero(frame)
        return np.array([len(lit), *lit], "<u4").tobytes() + frame.ravel()[lit].tobytes()
    assert encoding == "cbf", encoding
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "frame.cbf"
        fabio.cbfimage.CbfImage(data=frame).write(str(path))
        return path.read_bytes()


@dataclass
class Published:
    """One message of the publisher."""

    topic: str
    header: Json
    arrays: dict[str, np.ndarray]

    @classmethod
    def parse(cls, parts: list[bytes]) -> "Published":
        header = json.loads(parts[1])
        arrays = {}
        for entry, part in zip(header.get("arrays", []), parts[2:], strict=True):
            arrays[entry["name"]] = np.frombuffer(part, entry["dtype"]).reshape(entry["shape"])
        return cls(parts[0].decode(), header, arrays)


@dataclass
class Heard:
    """What was published of one series, up to its end message."""

    messages: list[Published]

    def on(self, topic: str) -> list[Published]:
        return [message for message in self.messages if message.topic == topic]

    @property
    def start(self) -> Json:
        return self.on("start/")[0].header

    @property
    def end(self) -> Json:
        return self.messages[-1].header

    def pattern(self, name: str) -> dict[str, np.ndarray]:
        """The arrays of an integration with their rows in the order of ids, and `ids` and `time`."""
        messages = self.on(f"pattern/{name}/")
        assert messages, f"no pattern {name} was published; the end says {self.end}"
        rows = [{key: m.header[key] for key in ("ids", "time")} | m.arrays for m in messages]
        axes = {key: rows[0][key] for key in ("radial", "azimuthal") if key in rows[0]}
        joined = {key: np.concatenate([row[key] for row in rows]) for key in rows[0].keys() - axes.keys()}
        order = np.argsort(joined["ids"])
        return axes | {key: array[order] for key, array in joined.items()}

    def events(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """The pixels and counts of each frame, by id."""
        found = {}
        for message in self.on("events/"):
            cuts = message.arrays["offsets"][1:-1].astype(np.int64)
            lists = (np.split(message.arrays[key], cuts) for key in ("pixels", "counts"))
            found.update(zip(message.header["ids"], zip(*lists, strict=True), strict=True))
        return found


class Process:
    """A program in the background, with its output in a file. It is killed when its `with` block ends."""

    def __init__(self, log: Path, program: str, *arguments: object, env: dict[str, str] | None = None):
        self._log = log
        with log.open("wb") as output:
            # A daemon that outlived a killed test run would take messages from the sockets of later runs.
            command = ["setpriv", "--pdeathsig", "KILL", str(BIN / program), *map(str, arguments)]
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, env=os.environ | (env or {})
            )

    def __enter__(self):
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_for(self, probe: Callable[[], T], what: str) -> T:
        """As the function `wait_for`, but it fails at once if the program exits."""

        def checked() -> T:
            exited = self.process.poll() is not None
            value = probe()
            assert value or not exited, f"exit status {self.process.returncode} before {what}:\n{self.log}"
            return value

        return wait_for(checked, what)

    def wait_for_log(self, text: str) -> None:
        self.wait_for(lambda: text in self.log, f"{text!r} in the log")

    def wait(self) -> int:
        return self.process.wait(PATIENCE_S)

    def stop(self) -> None:
        """Sends SIGTERM, and requires a clean exit."""
        self.process.terminate()
        assert self.wait() == 0, self.log


class Daemon(Process):
    """A scatterd on loopback, with a sender for each input and a subscriber to everything.

        with Daemon(tmp_path, {"events": {"threshold": 1}}) as daemon:
            heard = daemon.run_series("scan", frames, "bslz4")

    `config` may replace the sections made here, or leave one out by giving None; its paths are relative to
    `folder`. With `bind`, the daemon binds `addresses`, so that other programs can connect and send too.
    """

    def __init__(
        self,
        folder: Path,
        config: Json,
        protocol: str = "native",
        *,
        inputs: int = 1,
        bind: bool = False,
        channel: str | None = None,
        env: dict[str, str] | None = None,
    ):
        self.folder, self.out = folder, folder / "out"
        self.context = zmq.Context()
        self.context.linger = 0
        self.addresses = [free_address() for _ in range(inputs)]
        self.pushes = [self._sender(address, connect=bind) for address in self.addresses]
        self.push = self.pushes[0] if self.pushes else None
        self.publish_address, self.http_address = free_address(), f"127.0.0.1:{free_port()}"
        source = {"protocol": protocol} | ({"channel": channel} if channel else {})
        sections = {
            "inputs": [source | {"bind" if bind else "connect": address} for address in self.addresses],
            "publish": {"bind": self.publish_address},
            "write": {"directory": "out"},
            "stats": {"listen": self.http_address},
        }
        self.config = {key: value for key, value in (sections | config).items() if value is not None}
        self._unclaimed: list[Published] = []
        super().__init__(folder / "log", "scatterd", "--config", write_config(folder, self.config), env=env)

    def __enter__(self) -> "Daemon":
        try:
            if "stats" in self.config:
                self.wait_for(self._is_healthy, "a healthy daemon")
            if "publish" in self.config:
                self.sub = self.subscribe()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.context.destroy()

    def _sender(self, address: str, connect: bool) -> zmq.Socket:
        push = self.context.socket(zmq.PUSH)
        push.sndtimeo = PATIENCE_S * 1000
        (push.connect if connect else push.bind)(address)
        return push

    def _is_healthy(self) -> bool:
        try:
            return self.request("/healthz")[0] == 200
        except OSError:
            return False

    def subscribe(self, topic: str = "", **options: int) -> zmq.Socket:
        """A SUB socket whose subscription has reached the daemon; `options` are socket options."""
        sub = self.context.socket(zmq.SUB)
        for name, value in ({"rcvhwm": 0} | options).items():
            setattr(sub, name, value)
        sub.subscribe(topic)
        # The daemon logs each new prefix, and this one is sent after the real one.
        receipt = f"~receipt-{uuid.uuid4()}"
        sub.subscribe(receipt)
        sub.connect(self.publish_address)
        self.wait_for_log(receipt)
        return sub

    def request(
        self, route: str, method: str = "GET", body: bytes | None = None, **headers: str
    ) -> tuple[int, str]:
        """The status and the body of the reply."""
        try:
            reply = _OPENER.open(
                urllib.request.Request(f"http://{self.http_address}{route}", body, headers, method=method),
                timeout=PATIENCE_S,
            )
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()

    def fetch(self, route: str) -> bytes:
        with _OPENER.open(f"http://{self.http_address}{route}", timeout=PATIENCE_S) as reply:
            return reply.read()

    def get(self, route: str) -> str:
        status, body = self.request(route)
        assert status == 200, f"GET {route} gave {status}: {body}"
        return body

    def stats(self) -> Json:
        return json.loads(self.get("/stats"))

    def series(self, name: str, wait: float = 0) -> Json:
        return json.loads(self.get(f"/series/{urllib.parse.quote(name, safe='')}?wait={wait}"))

    def reload(self, **sections: object) -> None:
        """Changes the config's file, sends SIGHUP, and waits until the log has the outcome."""

        def outcomes() -> int:
            return self.log.count("reloaded: ") + self.log.count("the reload is refused")

        before = outcomes()
        self.config |= sections
        write_config(self.folder, self.config)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for(lambda: outcomes() > before, "the outcome of the reload")

    def send(self, *parts: Json | bytes, link: int = 0) -> None:
        """Sends one message on the input `link`; a part that is a dict goes as JSON."""
        self.pushes[link].send_multipart(
            [json.dumps(p).encode() if isinstance(p, dict) else p for p in parts]
        )

    def send_frames(
        self,
        series: str,
        frames: Sequence[np.ndarray] | np.ndarray,
        encoding: str = "raw",
        ids: Iterable[int] | None = None,
        link: int = 0,
        **keys: Any,
    ) -> None:
        """Sends one native `frames` message; `keys` add to its header, or replace what is in it."""
        header = {
            "type": "frames",
            "series": series,
            "ids": [int(i) for i in (range(len(frames)) if ids is None else ids)],
            "shape": list(frames[0].shape),
            "dtype": frames[0].dtype.name,
            "encoding": encoding,
        }
        self.send(header | keys, *(encode(frame, encoding) for frame in frames), link=link)

    def run_series(
        self, series: str, frames: Sequence[np.ndarray] | np.ndarray, encoding: str = "raw", **keys: Any
    ) -> Heard:
        """Sends a whole native series, and waits for its end."""
        self.send({"type": "start", "series": series, "frames": len(frames)})
        self.send_frames(series, frames, encoding, **keys)
        self.send({"type": "end", "series": series, "frames": len(frames)})
        return self.until_end(series)

    def receive(self) -> Published:
        """The next published message."""
        self.wait_for(lambda: self.sub.poll(100), "a published message")
        return Published.parse(self.sub.recv_multipart())

    def until_end(self, series: str | None = None) -> Heard:
        """The messages of `series`, or of the next one to end. Those of others are kept for a later call."""
        at = 0
        while True:
            if at == len(self._unclaimed):
                self._unclaimed.append(self.receive())
            last = self._unclaimed[at]
            at += 1
            if last.topic == "end/" and series in (None, last.header["series"]):
                break
        seen, name = self._unclaimed[:at], last.header["series"]
        self._unclaimed[:at] = [message for message in seen if message.header["series"] != name]
        return Heard([message for message in seen if message.header["series"] == name])
