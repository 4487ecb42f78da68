"""Two detectors in one daemon, on one device, beside one detector alone."""

from collections.abc import Iterator

from ..programs import Programs
from ..table import Figures, Row, near

ALONE = "detectors-1"
TOGETHER = {
    "detectors-2": "two `powder` detectors on one device",
    "detectors-joined": "the same, with a joined pattern",
}


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    return dict(programs.bench(device, min(seconds, 1), [ALONE, *TOGETHER])["cases"])


def rows(figures: Figures, device: str) -> Iterator[Row]:
    """All frames have the same mean size, so the ratio of their times is that of the bytes a second."""
    for case, work in TOGETHER.items():
        times = figures[case] | {"limit_us": figures[ALONE]["us"]}
        yield near(f"{work} ({device.upper()})", times, "one detector alone", 90)
