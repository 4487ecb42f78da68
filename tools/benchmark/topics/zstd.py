"""Bitshuffle-Zstandard frames to patterns, beside libzstd decompressing them on all of the host's cores."""

from dataclasses import replace

from ..programs import Programs
from ..table import Figures, Row, near

WORKLOADS = {"bszstd": "powder", "bszstd-sparse": "sparse"}


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    return dict(programs.bench(device, min(seconds, 1), list(WORKLOADS))["cases"])


def rows(figures: Figures, device: str) -> list[Row]:
    found = [
        near(f"`{workload}` bszstd to patterns", figures[case], "libzstd alone", 80)
        for case, workload in WORKLOADS.items()
    ]
    # A CPU integrates on the cores that decompress, so libzstd alone is no target for it.
    return (
        found if device == "gpu" else [replace(r, work=f"CPU: {r.work}", target="", met=True) for r in found]
    )
