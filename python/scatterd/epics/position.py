"""How far the bridge has come. It is kept in a file, so that a restarted bridge knows what it has missed."""

import fcntl
import json
import os
from dataclasses import dataclass
from pathlib import Path

from .health import log


@dataclass
class Position:
    has_connected: bool = False
    unique_id: int | None = None
    """That of the latest frame; None if the camera has had none."""
    stamp: float = 0
    time: float = 0
    counted_lost: int = 0
    """The frames after the latest that have their missing rows already."""
    series_count: int = 0
    series: str | None = None
    """The open series. The rest describes it."""
    length: int = 0
    counted_from: int = 0
    """The first row since uniqueId was last reset."""
    acquisition: float | None = None
    is_captured: bool = False
    doubt: str | None = None
    """Why the series may lack frames that cannot be counted."""


class PositionFile:
    """It is locked while the bridge runs. It outlasts a killed bridge, but not a power cut."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(f"another bridge uses {path}") from None
        text = os.read(self._file, 65536)
        self._size = len(text)
        try:
            self.position = Position(**json.loads(text)) if text.strip(b"\0") else Position()
        except (ValueError, TypeError):
            raise OSError(
                f"{path} is not a state file of scatter-epics; remove it, or name another"
            ) from None
        if self.position.series:
            log.info("series %r is still open, with %d rows", self.position.series, self.position.length)

    def save(self) -> None:
        """One write replaces all of the text, so that a kill cannot leave half of it."""
        text = json.dumps(vars(self.position)).encode().ljust(self._size)
        self._size = len(text)
        os.pwrite(self._file, text, 0)
