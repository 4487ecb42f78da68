"""What the bridge has seen, for its log and its own PVs."""

import logging
import math
import time
from dataclasses import dataclass, field

log = logging.getLogger("scatter-epics")


@dataclass
class Health:
    connected: bool = False
    """Whether the camera's PV is connected."""
    frames: int = 0
    missed: int = 0
    """Frames that were skipped in uniqueId."""
    bad: int = 0
    empty: int = 0
    problem: str = ""
    _logged: dict[str, float] = field(default_factory=dict)

    def warn(self, template: str, *items: object) -> None:
        """Problems of one kind may come with every frame, so each template is logged once a second."""
        self.problem = template % items
        if (now := time.monotonic()) - self._logged.get(template, -math.inf) >= 1:
            self._logged[template] = now
            log.warning("%s", self.problem)
