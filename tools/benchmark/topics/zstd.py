"""Bitshuffle-Zstandard frames to patterns, beside libzstd decompressing them on all of the host's cores."""

from dataclasses import replace

import numpy as np

from ..headline import time_to_closed_file
from ..programs import Programs, Stack
from ..table import Figures, Row, near

#: For each case of `scatter bench`, its workload and the frames of its stack on a GPU.
CASES = {"bszstd": ("powder", 1000), "bszstd-sparse": ("sparse", 5000)}


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    figures = dict(programs.bench(device, min(seconds, 1), list(CASES))["cases"])
    for case, (workload, frames) in CASES.items():
        short = Stack(programs, workload, device, events=False, encoding="bszstd")
        long = replace(short, length=frames if device == "gpu" else frames // 10)
        # The sparse route, which only bslz4 takes, rounds differently.
        np.testing.assert_allclose(short.intensity, replace(short, encoding="bslz4").intensity, rtol=1e-5)
        figures[case]["file"] = time_to_closed_file(short, long)
        long.path.unlink()
    return figures


def rows(figures: Figures, device: str) -> list[Row]:
    found = [
        near(f"`{workload}` bszstd to patterns, {way}", figures[case] | times, "libzstd alone", 80)
        for case, (workload, _) in CASES.items()
        for way, times in (("in memory", {}), ("stack to closed file", figures[case]["file"]))
    ]
    # A CPU integrates on the cores that decompress, so libzstd alone is no target for it.
    return (
        found if device == "gpu" else [replace(r, work=f"CPU: {r.work}", target="", met=True) for r in found]
    )
