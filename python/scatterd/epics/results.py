"""Serves what the daemon publishes and reports as PVs. Each class here has a thread that calls `step`."""

import contextlib
import http.client
import math
import time

from ..control import Control, Json, Refused
from ..keys import Keys
from ..subscriber import Message, Subscriber
from .health import Health, log
from .monitor import INVALID_ALARM, MAJOR_ALARM, NO_ALARM
from .served import Served

#: The PVs are for screens, so they are updated at most this often.
UPDATE_S = 0.1
COUNTS = ("done", "missing", "corrupt", "shed")
MOST_CLOSED_IN_A_STEP = 100


class PatternServer:
    """Shows the latest frame of each topic of patterns and values."""

    def __init__(self, served: Served, address: str, topic_prefix: str, keys: Keys | None) -> None:
        self._served, self._address, self._topic_prefix, self._keys = served, address, topic_prefix, keys
        self._subscriber: Subscriber | None = None

    def step(self) -> None:
        latest: dict[str, Message] = {}
        with contextlib.suppress(TimeoutError):
            if self._subscriber is None:
                topics = [self._topic_prefix + topic for topic in ("pattern/", "values/")]
                self._subscriber = Subscriber(self._address, topics, keys=self._keys, connect_timeout=1)
                log.info("the daemon's patterns come from %s", self._address)
            until = time.monotonic() + UPDATE_S
            while (left := until - time.monotonic()) > 0:
                message = self._subscriber.receive(left)
                latest[message.topic.removeprefix(self._topic_prefix)] = message
        values: dict[str, tuple[float, float | None]] = {}
        for topic, message in latest.items():
            if len(message.ids) == 0:
                continue
            row = int(message.ids.argmax())
            when = message.header["time"][row]
            values |= {name: (float(numbers[row]), when) for name, numbers in message.values.items()}
            if topic.startswith("pattern/"):
                self._post_pattern(topic.split("/")[1], message, row, when)
        for name, (number, when) in values.items():
            alarm = INVALID_ALARM if math.isnan(number) else NO_ALARM
            self._served.post(f"Value:{name}", number, when=when, alarm=alarm)

    def _post_pattern(self, name: str, message: Message, row: int, when: float | None) -> None:
        alarm = INVALID_ALARM if message.header["bad_monitor"][row] else NO_ALARM
        for array, content in message.arrays.items():
            pv = f"Pattern:{name}:{array.capitalize()}"
            if content.ndim == 1:
                self._served.post(
                    pv, content, when=when, unit=message.header["unit"] if array == "radial" else ""
                )
            elif array in ("intensity", "sigma"):
                self._served.post(pv, content[row], when=when, alarm=alarm)
        self._served.post(f"Pattern:{name}:Frame", int(message.ids[row]), when=when)


class LedgerServer:
    """Shows the counts of the latest series, and the verdict of each series that closes."""

    def __init__(self, served: Served, control: Control, health: Health) -> None:
        self._served, self._control, self._health = served, control, health
        self._closed: list[Json] | None = None
        self._latest: Json | None = None
        self._show_counts(INVALID_ALARM)
        for name in ("Closed:Series", "Closed:File", "Verdict"):
            served.post(name, "")

    def step(self) -> None:
        try:
            stats = self._control.stats()
            closed = self._control.finished(MOST_CLOSED_IN_A_STEP)
        except (OSError, Refused, ValueError, http.client.HTTPException) as error:
            self._served.show("Daemon:Connected", False, MAJOR_ALARM)
            self._show_counts(INVALID_ALARM)
            self._health.warn("the daemon's stats cannot be read: %s", error)
            time.sleep(1)
            return
        self._served.show("Daemon:Connected", True)
        self._served.show(
            "Daemon:Trouble", stats["trouble"] or "", MAJOR_ALARM if stats["trouble"] else NO_ALARM
        )
        self._latest = max(stats["open_series"] + closed[:1], key=lambda one: one["start_time"], default=None)
        self._show_counts(NO_ALARM)
        for series in reversed(closed[:1] if self._closed is None else closed):
            if series not in (self._closed or ()):
                self._post_verdict(series)
        self._closed = closed
        time.sleep(2 * UPDATE_S)

    def _show_counts(self, alarm: int) -> None:
        series = self._latest or {
            "series": "",
            "state": None,
            "length": 0,
            "totals": dict.fromkeys(COUNTS, 0),
        }
        self._served.show("Series", series["series"], alarm)
        self._served.show("Open", series["state"] == "open", alarm)
        self._served.show("Length", series["length"], alarm)
        for name in COUNTS:
            count = series["totals"][name]
            self._served.show(
                name.capitalize(), count, alarm or (MAJOR_ALARM if count and name != "done" else 0)
            )

    def _post_verdict(self, series: Json) -> None:
        """The verdict goes last, so that whoever it wakes finds its series and its file."""
        self._served.post("Closed:Series", series["series"])
        self._served.post("Closed:File", series["file"] or "")
        alarm = NO_ALARM if series["verdict"] == "whole" else MAJOR_ALARM
        self._served.post("Verdict", series["verdict"], alarm=alarm)


class HealthServer:
    """Shows what the bridge itself has counted."""

    def __init__(self, served: Served, health: Health) -> None:
        self._served, self._health = served, health

    def step(self) -> None:
        health = self._health
        self._served.show("Bridge:Connected", health.connected, NO_ALARM if health.connected else MAJOR_ALARM)
        for name in ("frames", "missed", "bad", "empty", "problem"):
            self._served.show(f"Bridge:{name.capitalize()}", getattr(health, name))
        time.sleep(UPDATE_S)
