"""An IOC, a bridge and a reader of PVs for the tests, all on loopback. Import p4p only after this module."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import contract
import h5py
import harness
import numpy as np
from harness import PATIENCE_S, Daemon, Json, Process, free_address, free_port

sys.path.append(str(harness.ROOT))
from tools.benchmark.loopback import epics_variables

os.environ.update(epics_variables(free_port(), []))

from p4p import Value
from p4p.client.thread import Context
from p4p.nt import NTEnum, NTNDArray, NTScalar
from p4p.server import Server
from p4p.server.thread import SharedPV

IMAGE = "SIM:Pva1:Image"
TYPE_CODES = {"int8": 1, "int16": 2, "int32": 3, "int64": 4, "uint8": 5, "uint16": 6, "uint32": 7}
TYPE_CODES |= {"uint64": 8, "float32": 9, "float64": 10}
MEMBERS = {
    dtype: f"{name}Value"
    for dtype, name in zip(
        TYPE_CODES,
        ["byte", "short", "int", "long", "ubyte", "ushort", "uint", "ulong", "float", "double"],
        strict=True,
    )
}


def stamp(when: float | None) -> Json:
    seconds, fraction = divmod(time.time() if when is None else when, 1)
    return {"secondsPastEpoch": int(seconds), "nanoseconds": round(fraction * 1e9)}


def compressed(codec: str, stream: bytes, dtype: str) -> Json:
    """The fields of an NTNDArray that areaDetector sets for a compressed frame."""
    return {
        "value": ("ubyteValue", np.frombuffer(stream, np.uint8)),
        "codec.name": codec,
        "codec.parameters": TYPE_CODES[dtype],
        "compressedSize": len(stream),
        "uncompressedSize": np.dtype(dtype).itemsize * int(np.prod(contract.SHAPE)),
    }


class Ioc:
    """Serves a camera's frames, its Acquire and ArrayCounter_RBV, and the scalars SIM:A and SIM:B."""

    def __init__(self, variables: dict[str, str]) -> None:
        self._variables = variables
        self.start()

    def start(self) -> None:
        states = {"index": 0, "choices": ["Done", "Acquire"]}
        self.pvs = {
            name: SharedPV(initial=NTScalar("d").wrap(0)) for name in ("SIM:A", "SIM:B", "SIM:Counter")
        }
        self.pvs["SIM:Acquire"] = SharedPV(initial=NTEnum.buildType()({"value": states}))
        self.pvs[IMAGE] = SharedPV(initial=NTNDArray.buildType()())
        self._server = Server([self.pvs], conf=self._variables, useenv=False)

    def stop(self) -> None:
        self._server.stop()

    def set(self, name: str, number: float, when: float | None = None, severity: int = 0) -> None:
        update = self.pvs[name].current().type()({"timeStamp": stamp(when), "alarm": {"severity": severity}})
        update["value.index" if name == "SIM:Acquire" else "value"] = number
        self.pvs[name].post(update)

    def expose(
        self,
        unique_id: int,
        seed: int,
        when: float | None = None,
        fields: Json | None = None,
        **attributes: Any,
    ) -> None:
        """Posts `contract.frame(seed)`. `fields` replace those of the update."""
        update = NTNDArray().wrap(contract.frame(seed), attrib=attributes)
        for name, content in (
            {"uniqueId": unique_id, "timeStamp": stamp(when), "codec.name": ""} | (fields or {})
        ).items():
            # Without the member's name, p4p would convert an array to the type that the union has already.
            update[name] = (
                (MEMBERS[content.dtype.name], content) if isinstance(content, np.ndarray) else content
            )
        self.pvs[IMAGE].post(update)


class Beamline:
    """Each server has a port of its own, since only one of those that share a port gets a search."""

    def __init__(self, folder: Path, closing: contextlib.ExitStack) -> None:
        self.folder, self._closing = folder, closing
        self.ioc_port, self.bridge_port, self.client_port = (free_port() for _ in range(3))
        self.input = free_address()
        self._bridges = 0
        self.addresses = {
            "publish": {"bind": free_address()},
            "stats": {"listen": f"127.0.0.1:{free_port()}"},
        }

    def variables(self, port: int) -> dict[str, str]:
        return epics_variables(port, [self.ioc_port, self.bridge_port])

    def start_ioc(self) -> Ioc:
        ioc = Ioc(self.variables(self.ioc_port))
        self._closing.callback(ioc.stop)
        return ioc

    def start_daemon(self, **sections: object) -> Daemon:
        """A restarted daemon has the addresses of the one before."""
        settings = contract.config(self.folder, inputs=[{"connect": self.input}], **self.addresses) | sections
        daemon = Daemon(self.folder, settings, inputs=0)
        daemon.publish_address = self.addresses["publish"]["bind"]
        daemon.http_address = self.addresses["stats"]["listen"]
        return self._closing.enter_context(daemon)

    def start_program(self, name: str, *arguments: object, port: int) -> Process:
        paths = os.pathsep.join([str(harness.PACKAGE), *filter(None, [os.environ.get("PYTHONPATH")])])
        env = self.variables(port) | {"PYTHONPATH": paths, "XDG_STATE_HOME": str(self.folder / "state")}
        return self._closing.enter_context(
            Process(self.folder / f"{name}.log", sys.executable, *arguments, env=env)
        )

    def start_bridge(self, *options: object, connected: tuple[str, ...] = (IMAGE,)) -> Process:
        """Returns once the PVs in `connected` are."""
        self._bridges += 1
        daemon = (
            "--subscribe",
            self.addresses["publish"]["bind"],
            "--stats",
            self.addresses["stats"]["listen"],
        )
        arguments = (
            "-m",
            "scatterd.epics",
            IMAGE,
            "--bind",
            self.input,
            "--prefix",
            "OUT:",
            *daemon,
            *options,
        )
        bridge = self.start_program(f"bridge{self._bridges}", *arguments, port=self.bridge_port)
        for name in connected:
            bridge.wait_for_log(f"{name} is connected")
        return bridge

    def start_client(self) -> "Client":
        context = Context("pva", conf=self.variables(self.client_port), useenv=False, nt=False)
        return Client(self._closing.enter_context(context))


class Client:
    def __init__(self, context: Context) -> None:
        self.context = context

    def get(self, name: str) -> Value:
        return self.context.get(f"OUT:{name}", timeout=PATIENCE_S)

    def wait_for(self, name: str, wanted: object) -> Value:
        harness.wait_for(lambda: self.get(name)["value"] == wanted, f"{wanted!r} in {name}")
        return self.get(name)

    def capture(self, state: int) -> None:
        self.context.put("OUT:Capture", {"value.index": state}, timeout=PATIENCE_S)


@contextlib.contextmanager
def beamline(folder: Path) -> Iterator[Beamline]:
    with contextlib.ExitStack() as closing:
        yield Beamline(folder, closing)


def rows_in(path: str | Path) -> list[int | str]:
    """For each row of a file, the seed of the frame that it was made of, or "missing" or "corrupt"."""
    with h5py.File(path) as file:
        rows: list[int | str] = [
            list(contract.STATES.values())[state] for state in file["entry/ledger/state"]
        ]
        for row in np.flatnonzero(np.array(rows) == "done"):
            start, length = (int(file[f"entry/events/{name}"][row]) for name in ("start", "length"))
            rows[row] = _SEEDS[file["entry/events/pixels"][start : start + length].tobytes()]
            assert file["entry/q/data/sum_signal"][row].sum() == contract.frame(rows[row]).sum()
    return rows


_SEEDS = {
    np.flatnonzero(contract.frame(seed) >= contract.THRESHOLD).astype("<u4").tobytes(): seed
    for seed in range(100)
}
