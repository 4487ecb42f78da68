"""Takes a camera's frames to the daemon, with their values."""

import contextlib
import math
import queue
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from p4p import Value

from ..sender import Sender
from .arrays import ArrayReader, Frame
from .health import Health, log
from .monitor import Monitor, client_context
from .position import PositionFile
from .scalars import Timeline
from .series import Rules, SeriesMaker

MOST_WAITING_BYTES = 512 << 20
#: What is counted for each update beside its pixels.
UPDATE_BYTES = 4096
IDLE_S = 0.05


@dataclass(frozen=True)
class Values:
    """What frames get beside their attributes. Each waits `delay_s` for the updates of other PVs."""

    timelines: Mapping[str, Timeline]
    monitor: str | None
    delay_s: float


class Bridge:
    """All but `capture` and `is_stopping` is for one thread.

    While the daemon is absent or full, that thread waits. The monitor's queue then fills and loses frames,
    which become missing rows.
    """

    def __init__(
        self,
        rules: Rules,
        reader: ArrayReader,
        values: Values,
        depth: int,
        sender: Sender,
        file: PositionFile,
        health: Health,
    ) -> None:
        self.is_stopping = False
        self.series = SeriesMaker(rules, self._send, file, health)
        self._reader, self._values, self._depth = reader, values, depth
        self._sender, self._health, self._pause_s = sender, health, rules.pause_s
        #: What is to be done next, in order: when it is due, the bytes that it holds, and the deed.
        self._waiting: deque[tuple[float, int, Callable[[], None]]] = deque()
        self._waiting_bytes = 0
        self._waiting_ids: deque[int] = deque()
        #: Deeds from other threads. None only wakes this one.
        self._inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._context = client_context()
        self._monitor = Monitor(self._context, rules.camera, depth, partial(self._inbox.put, None))

    def capture(self, wanted: bool, done: Callable[[], None]) -> None:
        """It takes effect after the frames that have come so far."""

        def deed() -> None:
            outstanding = self.series.outstanding if wanted != self.series.is_captured else 0
            if outstanding:
                self._do_first(partial(settle, outstanding, time.monotonic() + self._pause_s))
            else:
                finish(0)

        def settle(outstanding: int, deadline: float) -> None:
            """Only a later frame or a pause tells the frames that are lost from those on their way."""
            if (gap := self.series.gap_before(self._waiting_ids)) is not None:
                finish(min(gap, outstanding))
            elif time.monotonic() >= deadline or self.is_stopping or self._waiting_bytes > MOST_WAITING_BYTES:
                finish(outstanding)
            else:
                self._do_first(partial(settle, outstanding, deadline))

        def finish(lost: int) -> None:
            self.series.capture(wanted, lost)
            done()

        self._inbox.put(deed)

    def run(self) -> None:
        """A series that is open at the stop stays open, for the next run to go on with."""
        with self._context:
            while not self.is_stopping:
                self._step()
            self._receive()
            self._do_until(math.inf)

    def _step(self) -> None:
        is_drained = self._receive()
        self._do_until(time.monotonic())
        if is_drained and not self._waiting and self._inbox.empty():
            self.series.end_if_over()
        idle_s = min(IDLE_S, max(0, self._waiting[0][0] - time.monotonic())) if self._waiting else IDLE_S
        with contextlib.suppress(queue.Empty):
            if deed := self._inbox.get(timeout=idle_s if is_drained else 0):
                self._receive()
                self._do_later(deed)

    def _receive(self) -> bool:
        """Takes at most one queue of updates, and gives whether that was all."""
        for _ in range(self._depth):
            update = self._monitor.pop()
            if update is None:
                return True
            if isinstance(update, Exception):
                self._health.connected = False
                self._health.warn("%s is not connected: %r", self._monitor.name, update)
                self._do_later(self.series.disconnect)
            else:
                self._read(update)
            self._do_until(time.monotonic())
        return False

    def _read(self, update: Value) -> None:
        health = self._health
        try:
            frame = self._reader.read(update)
        except (KeyError, TypeError) as error:
            health.bad += 1
            health.warn("%s is no NTNDArray: %r", self._monitor.name, error)
            return
        if not health.connected:
            health.connected = True
            log.info("%s is connected%s", self._monitor.name, ", and empty" if frame.is_empty else "")
        elif frame.is_empty:
            health.warn("the update with the uniqueId %d is empty", frame.unique_id)
        if frame.is_empty:
            health.empty += 1
        elif frame.error:
            health.bad += 1
            health.warn("the frame with the uniqueId %d is bad: %s", frame.unique_id, frame.error)
        self._waiting_ids.append(frame.unique_id)
        self._do_later(partial(self._pass_on, frame), memoryview(frame.data).nbytes)

    def _do_later(self, deed: Callable[[], None], size: int = 0) -> None:
        self._waiting.append((time.monotonic() + self._values.delay_s, size + UPDATE_BYTES, deed))
        self._waiting_bytes += size + UPDATE_BYTES

    def _do_first(self, deed: Callable[[], None]) -> None:
        """Holds up all that waits for a moment, in which further updates are received."""
        self._waiting.appendleft((time.monotonic() + IDLE_S, 0, deed))

    def _do_until(self, now: float) -> None:
        while self._waiting and (self._waiting[0][0] <= now or self._waiting_bytes > MOST_WAITING_BYTES):
            due, size, deed = self._waiting.popleft()
            if due > now:
                self._health.warn(
                    "frames fill %d MiB, so they cannot wait for --delay", MOST_WAITING_BYTES >> 20
                )
            self._waiting_bytes -= size
            deed()

    def _pass_on(self, frame: Frame) -> None:
        self._waiting_ids.popleft()
        values = frame.values
        values["unique_id"] = frame.unique_id
        for name, timeline in self._values.timelines.items():
            values[name] = timeline.at(frame.time)
            if math.isnan(values[name]) and not frame.is_empty and self.series.is_connected:
                self._health.warn("the value %s has no number at the time of a frame", name)
        if self._values.monitor:
            # The daemon flags a monitor of zero. If none ever came, it would not divide, and not say so.
            number = values.get(self._values.monitor, math.nan)
            values["monitor"] = number if math.isfinite(number) else 0
        self.series.take(frame)

    def _send(self, header: Mapping[str, Any], *parts: Any) -> None:
        """Raises TimeoutError only at a stop."""
        while True:
            try:
                return self._sender.send_message(header, *parts, copy=False)
            except TimeoutError as error:
                if self.is_stopping:
                    raise
                self._health.warn("%s", error)
