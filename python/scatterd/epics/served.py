"""The PVs that the bridge serves."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from p4p import Value
from p4p.nt import NTEnum, NTNDArray, NTScalar
from p4p.server import Server, ServerOperation, StaticProvider
from p4p.server.thread import SharedPV

from .monitor import NO_ALARM

_SCALARS = {bool: NTScalar("?"), int: NTScalar("l"), float: NTScalar("d", display=True), str: NTScalar("s")}
_CURVE = NTScalar("ad", display=True)
_IMAGE = NTNDArray()


def _stamped(value: Value, when: float | None) -> Value:
    seconds, fraction = divmod(time.time() if when is None else when, 1)
    value["timeStamp"] = {"secondsPastEpoch": int(seconds), "nanoseconds": int(1e9 * fraction)}
    return value


def _wrapped(content: Any) -> Value:
    if not isinstance(content, np.ndarray):
        return _SCALARS[type(content)].wrap(content)
    return _CURVE.wrap(content.astype(np.float64)) if content.ndim == 1 else _IMAGE.wrap(content)


class Served:
    """A pvAccess server. A PV comes to be when it is first posted, with the type of its content."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._provider = StaticProvider("scatter-epics")
        self._pvs: dict[str, tuple[SharedPV, str]] = {}
        self._shown: dict[str, tuple[Any, int]] = {}
        self._server = Server([self._provider])

    def close(self) -> None:
        self._server.stop()

    def post(
        self,
        name: str,
        content: Any,
        *,
        alarm: int = NO_ALARM,
        when: float | None = None,
        unit: str | None = None,
    ) -> None:
        """`content` is a bool, an int, a float, a text, or an array of one or two dimensions."""
        value = _stamped(_wrapped(content), when)
        value["alarm.severity"] = alarm
        if unit is not None:
            value["display.units"] = unit
        if name not in self._pvs:
            pv = SharedPV(initial=value)
            self._provider.add(self._prefix + name, pv)
        elif self._pvs[name][1] == value.getID():
            self._pvs[name][0].post(value)
            return
        else:  # A reload has made a cake of a curve, or the other way round.
            pv = self._pvs[name][0]
            pv.close()
            pv.open(value)
        self._pvs[name] = pv, value.getID()

    def show(self, name: str, content: bool | int | str, alarm: int = NO_ALARM) -> None:
        """Posts only a change."""
        if self._shown.get(name) != (content, alarm):
            self._shown[name] = content, alarm
            self.post(name, content, alarm=alarm)

    def add_switch(
        self,
        name: str,
        choices: tuple[str, str],
        is_on: bool,
        turn: Callable[[bool, Callable[[], None]], None],
    ) -> None:
        """A PV that clients can write. `turn` gets the wanted state, and what to call once it holds."""
        kind = NTEnum.buildType()
        pv = SharedPV(
            initial=_stamped(kind({"value": {"index": int(is_on), "choices": list(choices)}}), None)
        )

        def put(_: SharedPV, operation: ServerOperation) -> None:
            index = operation.value()["value.index"]

            def done() -> None:
                pv.post(_stamped(kind({"value": {"index": index}}), None))
                operation.done()

            if index in (0, 1):
                turn(bool(index), done)
            else:
                operation.done(error=f"{name} is 0 ({choices[0]}) or 1 ({choices[1]})")

        pv.put(put)
        self._provider.add(self._prefix + name, pv)
        self._pvs[name] = pv, kind.getID()
