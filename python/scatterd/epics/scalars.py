"""The recent past of scalar PVs, to look up what they were at a frame's time."""

import math
import threading
import time
from bisect import bisect_right
from collections.abc import Mapping

from p4p import Value

from .health import Health, log
from .monitor import INVALID_ALARM, Monitor, client_context, stamp_of

KEPT_UPDATES = 50_000
QUEUED_UPDATES = 1000


class Timeline:
    """One PV's numbers in the order of their times. It is NaN while the PV has none.

    Two updates that are at most `interpolate_s` apart are joined by a line. Otherwise a number holds until
    the next, since an IOC sends nothing while a PV stands still.
    """

    def __init__(self, interpolate_s: float = 0) -> None:
        self.changed_at = -math.inf
        """When the latest change arrived, on the monotonic clock."""
        self._interpolate_s = interpolate_s
        self._times = [-math.inf]
        self._numbers = [math.nan]
        self._lock = threading.Lock()

    @property
    def latest(self) -> float:
        with self._lock:
            return self._numbers[-1]

    def add(self, when: float, number: float, is_valid: bool = True) -> None:
        with self._lock:
            if number != self._numbers[-1]:
                self.changed_at = time.monotonic()
            # A time steps back when a clock is set, and when a PV that has not changed is connected again.
            later = bisect_right(self._times, when)
            self._times[later:], self._numbers[later:] = [when], [number if is_valid else math.nan]
            if len(self._times) > 2 * KEPT_UPDATES:
                del self._times[1:KEPT_UPDATES], self._numbers[1:KEPT_UPDATES]

    def interrupt(self) -> None:
        with self._lock:
            when = max(time.time(), self._times[-1])
        self.add(when, math.nan)

    def at(self, when: float) -> float:
        with self._lock:
            after = bisect_right(self._times, when)
            times, numbers = self._times[after - 1 : after + 1], self._numbers[after - 1 : after + 1]
        if len(times) < 2 or times[1] - times[0] > self._interpolate_s or math.isnan(numbers[1]):
            return numbers[0]
        return numbers[0] + (numbers[1] - numbers[0]) * (when - times[0]) / (times[1] - times[0])


class Acquisitions(Timeline):
    """A PV that is not zero while the camera acquires. An acquisition is known by the time of its start."""

    def add(self, when: float, number: float, is_valid: bool = True) -> None:
        """A record may be in alarm only because it has never been written, so `is_valid` is passed over."""
        state = float(number != 0 and not math.isnan(number))
        if state != self.latest:
            super().add(when, state)

    @property
    def running(self) -> float | None:
        with self._lock:
            return self._times[-1] if self._numbers[-1] == 1 else None

    def nearest(self, when: float) -> float | None:
        """The acquisition of a frame, whose stamp may lie a little before its start or after its end."""
        with self._lock:
            times, at = self._times, bisect_right(self._times, when) - 1
            distances = {
                times[i]: max(times[i] - when, when - times[i + 1] if i + 1 < len(times) else 0, 0)
                for i in range(max(0, at - 1), min(at + 3, len(times)))
                if self._numbers[i] == 1
            }
        return min(reversed(distances), key=distances.__getitem__, default=None)


class ScalarReader:
    """Fills the timelines of PVs. It runs on a thread of its own, so that a full daemon does not stop it."""

    def __init__(self, timelines: Mapping[Timeline, str], health: Health) -> None:
        self._health = health
        self._woken = threading.Event()
        self._context = client_context()
        self._monitors = {
            timeline: Monitor(self._context, name, QUEUED_UPDATES, self._woken.set)
            for timeline, name in timelines.items()
        }
        self._connected: set[Timeline] = set()

    def step(self) -> None:
        self._woken.wait(0.2)
        self._woken.clear()
        for timeline, monitor in self._monitors.items():
            while (update := monitor.pop()) is not None:
                if isinstance(update, Exception):
                    self._health.warn("%s is not connected: %r", monitor.name, update)
                    self._connected.discard(timeline)
                    timeline.interrupt()
                else:
                    self._take(update, timeline, monitor.name)

    def _take(self, update: Value, timeline: Timeline, name: str) -> None:
        number = update.get("value")
        if isinstance(number, Value):
            number = number.get("index")  # of an enumeration
        if not isinstance(number, int | float):
            self._health.warn("%s is no number", name)
            number = math.nan
        is_valid = update.get("alarm.severity", 0) < INVALID_ALARM
        timeline.add(stamp_of(update) or time.time(), float(number), is_valid)
        if timeline not in self._connected:
            self._connected.add(timeline)
            log.info("%s is connected", name)
