"""Makes series and rows of a camera's frames, which come with nothing but a counter and a time."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .arrays import Frame
from .health import Health, log
from .position import PositionFile
from .scalars import Acquisitions, Timeline

#: A longer step of uniqueId means that somebody has set the counter.
LONGEST_GAP = 1_000_000


def steps_between(earlier: int, later: int) -> int:
    """uniqueId has 32 bits, and wraps."""
    return (later - earlier + 2**31) % 2**32 - 2**31


@dataclass(frozen=True)
class Rules:
    """How the series of the PV `camera` are named, and when they end."""

    camera: str
    name: str
    pause_s: float
    outage_s: float
    acquisitions: Acquisitions | None = None
    counter: Timeline | None = None


class SeriesMaker:
    """Sends native messages. Every frame that is known to be lost leaves a missing row.

    Where frames may be lost, but nothing tells how many, the series is in doubt. It then ends with one more
    row, which is corrupt and gives the cause, so that its verdict is not "whole".
    """

    def __init__(self, rules: Rules, send: Callable[..., None], file: PositionFile, health: Health) -> None:
        self._rules, self._send, self._file, self._health = rules, send, file, health
        self._at = file.position
        self.is_connected = False
        self._active_at = time.monotonic()
        self._is_joining = False

    @property
    def is_captured(self) -> bool:
        return self._at.is_captured

    def take(self, frame: Frame) -> None:
        self._active_at = time.monotonic()
        if self.is_connected:
            self._take_next(frame)
        else:
            self._take_held(frame)
            self.is_connected = self._at.has_connected = True
        self._file.save()

    def disconnect(self) -> None:
        if self.is_connected:
            self.is_connected, self._active_at = False, time.monotonic()

    @property
    def outstanding(self) -> int:
        """How many frames the driver has counted after the series' latest, lost or on their way."""
        at, counted = self._at, self._rules.counter.latest if self._rules.counter else math.nan
        if not (self.is_connected and at.length) or at.unique_id is None or not math.isfinite(counted):
            return 0
        gap = steps_between(at.unique_id, int(counted))
        return gap if 0 < gap <= LONGEST_GAP else 0

    def gap_before(self, unique_ids: Iterable[int]) -> int | None:
        """How many ids lie between the latest frame and the first of these that follows it, if one does."""
        latest = self._at.unique_id
        steps = [] if latest is None else [steps_between(latest, unique_id) for unique_id in unique_ids]
        return min((step - 1 for step in steps if step > 0), default=None)

    def capture(self, wanted: bool, lost: int) -> None:
        """While it is on, all frames are one series. The series that this ends has `lost` its last frames."""
        if wanted != self._at.is_captured:
            if not self.is_connected:
                self._doubt("the camera was not connected at its end")
            self._count_lost_end(lost)
            self._end()
            if wanted:
                self._start({})
                self._at.is_captured = True
            self._file.save()

    def end_if_over(self) -> None:
        """To be called while no frame waits."""
        at, rules = self._at, self._rules
        if at.series is None or at.is_captured:
            return
        if not self.is_connected:
            if time.monotonic() - self._active_at < rules.outage_s:
                return
            self._doubt("the connection to the camera was lost")
        else:
            changes = [pv.changed_at for pv in (rules.acquisitions, rules.counter) if pv]
            running = rules.acquisitions.running if rules.acquisitions else None
            is_acquiring = running is not None and running == at.acquisition
            if is_acquiring or time.monotonic() - max([self._active_at, *changes]) < rules.pause_s:
                return
            self._count_lost_end(self.outstanding)
        self._end()
        self._file.save()

    def _take_held(self, frame: Frame) -> None:
        """A subscription starts with what the PV holds, which may be the last frame of long ago."""
        at = self._at
        if not at.has_connected:
            if not frame.is_empty:
                self._is_joining = True
                self._move_to(frame)
        elif frame.is_empty:
            if at.unique_id is not None:
                self._note_restart()
            at.unique_id = None
        elif (frame.unique_id, frame.stamp) != (at.unique_id, at.stamp):
            step = self._step_to(frame)
            if not 0 < step <= LONGEST_GAP and at.unique_id is not None:
                self._note_restart()
            self._place(frame, step, is_after_outage=True)

    def _take_next(self, frame: Frame) -> None:
        at, step = self._at, self._step_to(frame)
        if frame.is_empty and not (at.series and 0 < step <= LONGEST_GAP):
            return
        if step == 0 and frame.stamp and frame.stamp == at.stamp:
            self._health.warn("the frame with the uniqueId %d came twice", frame.unique_id)
        elif -LONGEST_GAP < step < 0 and 0 < frame.stamp < at.stamp:
            self._place_overtaken(frame, at.length - 1 + step)
        else:
            self._place(frame, step)

    def _step_to(self, frame: Frame) -> int:
        return 0 if self._at.unique_id is None else steps_between(self._at.unique_id, frame.unique_id)

    def _move_to(self, frame: Frame) -> None:
        at = self._at
        at.unique_id, at.stamp, at.time = frame.unique_id, frame.stamp, frame.time

    def _note_restart(self) -> None:
        if self._at.length:
            self._doubt("the camera's IOC was restarted")
        if not self._at.is_captured:
            self._end()

    def _place(self, frame: Frame, step: int, is_after_outage: bool = False) -> None:
        at, is_reset = self._at, not 0 < step <= LONGEST_GAP
        # After a reset, areaDetector counts from 1.
        is_countable = not is_reset or 0 <= frame.unique_id <= LONGEST_GAP
        gap = max(0, (frame.unique_id if is_reset else step) - 1) if is_countable else 0
        if not is_reset:
            gap = max(0, gap - at.counted_lost)
        at.counted_lost = 0
        if at.unique_id is None and not is_after_outage:
            gap, is_countable = 0, True
        if gap:
            self._health.missed += gap
            self._health.warn("%d frames before the uniqueId %d never came", gap, frame.unique_id)

        acquisition = self._rules.acquisitions.nearest(frame.time) if self._rules.acquisitions else None
        doubt = None
        if at.series and not at.is_captured and self._is_beyond_series(frame, gap, acquisition):
            if gap and not is_reset:
                at.length, gap = at.length + gap, 0
                doubt = "frames were lost just before its first"
            self._end()
        if at.series is None:
            if self._is_joining and frame.time - at.time <= self._rules.pause_s:
                doubt = "the bridge was started in the middle of it"
            self._start({"first_unique_id": frame.unique_id, "attributes": frame.texts})
        if not is_countable and (at.length or is_after_outage):
            doubt = f"uniqueId was set to {frame.unique_id}"
        if doubt:
            self._doubt(doubt)

        if is_reset:
            at.counted_from = at.length
        # Between series the camera may have run with its PV turned off, and that must not shift the rows.
        row = at.length + gap if at.length or is_reset or is_after_outage else 0
        self._send_frame(frame, row)
        at.length, self._is_joining = row + 1, False
        at.acquisition = acquisition or at.acquisition
        self._move_to(frame)

    def _is_beyond_series(self, frame: Frame, gap: int, acquisition: float | None) -> bool:
        """This goes by the stamps, since frames of several series may have waited in one queue."""
        if self._rules.acquisitions:
            return None not in (acquisition, self._at.acquisition) and acquisition != self._at.acquisition
        return frame.time - self._at.time > self._rules.pause_s * (gap + 1)

    def _place_overtaken(self, frame: Frame, row: int) -> None:
        """A plugin with several threads gives out its frames in any order."""
        if self._at.series and row >= self._at.counted_from:
            self._send_frame(frame, row)
            self._health.missed = max(0, self._health.missed - 1)
        else:
            self._health.warn("the frame with the uniqueId %d came too late for a row", frame.unique_id)
            self._doubt(f"the frame with the uniqueId {frame.unique_id} came too late for a row")

    def _count_lost_end(self, gap: int) -> None:
        """Makes missing rows of a series' last frames, whose loss only the driver's own counter shows."""
        at = self._at
        if gap:
            self._health.missed += gap
            self._health.warn("%d frames after the uniqueId %d never came", gap, at.unique_id)
            at.length += gap
            at.counted_lost = gap

    def _doubt(self, cause: str) -> None:
        if self._at.series and not self._at.doubt:
            self._at.doubt = cause

    def _start(self, meta: dict[str, Any]) -> None:
        at = self._at
        name = f"{self._rules.name}_{time.strftime('%Y%m%d-%H%M%S')}_{at.series_count + 1}"
        self._send({"type": "start", "series": name, "meta": {"pv": self._rules.camera} | meta})
        at.series, at.series_count = name, at.series_count + 1
        log.info("series %r begins", name)

    def _send_frame(self, frame: Frame, row: int) -> None:
        header: dict[str, Any] = {
            "type": "frames",
            "series": self._at.series,
            "ids": [row],
            "time": [frame.time],
        }
        values: dict[str, list[float]] = {name: [number] for name, number in frame.values.items()}
        header |= {"monitor": values.pop("monitor", None), "values": values}
        self._send(header | ({"error": [frame.error]} if frame.error else frame.format), frame.data)
        self._health.frames += 1

    def _end(self) -> None:
        at = self._at
        if at.series is None:
            return
        if at.doubt:
            self._health.warn("series %r may lack frames, since %s", at.series, at.doubt)
            error = f"the series may lack frames, since {at.doubt}"
            self._send({"type": "frames", "series": at.series, "ids": [at.length], "error": [error]}, b"")
            at.length, at.doubt = at.length + 1, None
        self._send({"type": "end", "series": at.series, "frames": at.length})
        log.info("series %r ends with %d rows", at.series, at.length)
        at.series, at.length, at.counted_from, at.acquisition, at.is_captured = None, 0, 0, None, False
