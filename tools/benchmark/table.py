"""Sets the figures of a run against their targets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

Figures = dict[str, Any]
BUDGET_MIB = 2048


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    beside: str
    reached: str
    target: str
    met: bool | None  # None if the peer is not installed
    ratio: tuple[float, float] | None = None  # ours and the other's, in microseconds


def _time(us: float) -> str:
    if us >= 100_000:
        return f"{us / 1e6:.2f} s"
    return f"{us:,.0f} µs" if us >= 100 else f"{us:.1f} µs"


def _ours(case: Figures) -> str:
    size = case.get("bytes", 0)
    return _time(case["us"]) + (f" ({size / 1e6:.3g} MB)" if size else "")


def faster(work: str, case: Figures, peer: str, us: float | None, times: float | None) -> Row:
    target = f"{times}×" if times else ""
    if us is None:
        return Row(work, _ours(case), f"{peer}: not installed", "", target, None)
    ratio = us / case["us"]
    beside = f"{peer}: {_time(us)}"
    return Row(work, _ours(case), beside, f"{ratio:,.1f}×", target, ratio >= (times or 0), (case["us"], us))


def near(work: str, case: Figures, limit: str, percent: float) -> Row:
    us = case["limit_us"]
    share, beside = 100 * us / case["us"], f"{limit}: {_time(us)}"
    return Row(work, _ours(case), beside, f"{share:.0f}%", f"{percent}%", share >= percent, (case["us"], us))


def rate(work: str, case: Figures, target: float) -> Row:
    reached = 1e6 / case["us"]
    return Row(work, _ours(case), "", f"{reached:,.0f} frames/s", f"{target:,}", reached >= target)


def under(work: str, value: float, bound: float, unit: str, beside: str = "") -> Row:
    text = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
    return Row(work, f"{text}{unit}", beside, f"{text}{unit}", f"under {bound:,}{unit}", value < bound)


def gpu_rows(figures: Figures) -> Iterator[Row]:
    cases, peers = figures["cases"], figures["peers"]
    for name, percent in (("byte-offset", 90), ("bslz4", 80)):
        yield near(f"`powder` {name} to patterns", cases[name], "bare upload", percent)
        yield faster(f"`powder` {name} to patterns", cases[name], "silx + pyFAI", peers[name], 12)
    work, sparse = "`sparse` to patterns and events", cases["sparse"]
    yield rate(work, sparse, 50_000)
    yield faster(work, sparse, "silx + pyFAI, patterns only", peers["sparse"], None)
    work, alone = "integration alone, four sums", cases["integration"] | {"bytes": 0}
    yield near(work, alone, "reading the frames once", 50)
    yield faster(work, alone, "cuSPARSE from int32, signal only", peers["cusparse-int32"], 3)
    yield faster(work, alone, "cuSPARSE from float32, signal only", peers["cusparse-float32"], None)
    yield near("the daemon over TCP, 1 input", cases["tcp-1"], "bare receiver", 90)
    yield near("the daemon over TCP, 4 inputs", cases["tcp-4"], "bare receiver", 90)
    yield rate("`small` over TCP, with events", cases["small"], 60_000)
    latency = cases["latency"]
    yield under(
        "latency at 500 Hz, p99", latency["p99_ms"], 2, " ms", f"median: {latency['median_ms']:.2f} ms"
    )
    yield faster("`scatter reduce`, HDF5 stack", figures["reduce"], "silx + pyFAI", peers["reduce"], 10)
    yield from option_rows(cases, peers)
    yield from daemon_rows(figures, "")


def option_rows(cases: Figures, peers: Figures) -> Iterator[Row]:
    def on_device(name: str) -> Figures:
        return dict(cases[name]) | {"bytes": 0}

    layout = faster(
        "the `lut` layout", on_device("integration"), "the `csr` layout", cases["integration-csr"]["us"], 1
    )
    yield replace(layout, ratio=None)
    yield faster("sigma-clipping alone, 5 cycles", on_device("sigma-clip"), "pyFAI", peers["sigma-clip"], 20)
    yield faster(
        "`powder` byte-offset to a 1000×360 cake", cases["cake"], "pyFAI, from raw frames", peers["cake"], 20
    )
    work, expression = "`log(maximum(x, 1))`", on_device("expression")
    yield near(work, expression, "device copy", 80)
    yield faster(work, expression, "numpy", peers["numpy-expression"], None)
    yield faster(work, expression, "cupy, fused", peers["cupy-expression"], None)
    yield replace(
        faster("building the matrix, 4M", on_device("matrix"), "pyFAI", peers["matrix"], 1), ratio=None
    )
    work, short, long = "`xpcs` to pixel-major lists", cases["lists"], cases["lists-long"]
    yield near(work, short, "bare upload", 50)
    yield faster(work, short, "numpy", peers["lists"], None)
    yield under(f"{work}, time for 10× the frames", 10 * long["us"] / short["us"], 11, "×")
    yield under(
        f"{work}, device memory for them",
        long["device_mib"] / short["device_mib"],
        1.01,
        "×",
        f"3,000 frames: {short['device_mib']:,.0f} MiB",
    )
    yield near("`xpcs` to events and live g2", cases["live-g2"], "events alone", 50)


def cpu_rows(figures: Figures) -> Iterator[Row]:
    cases, peers = figures["cases"], figures["peers"]
    yield faster("CPU: `powder` byte-offset", cases["byte-offset"], "fabio + pyFAI", peers["byte-offset"], 4)
    yield faster(
        "CPU: `sparse` to patterns", cases["sparse-patterns"], "hdf5plugin + pyFAI", peers["sparse"], 4
    )
    yield faster("CPU: `xpcs` to pixel-major lists", cases["lists"], "numpy", peers["lists"], 10)
    yield from daemon_rows(figures, "CPU: ")


def daemon_rows(figures: Figures, prefix: str) -> Iterator[Row]:
    daemon = figures["daemon"]
    frames = int(daemon["frames"])
    yield under(f"{prefix}warm start, 4M", daemon["start_s"], 2, " s")
    yield under(f"{prefix}idle, of a core", daemon["idle_percent"], 1, "%")
    short = f"{frames:,} frames: {daemon['short_mib']:,.0f} MiB"
    yield under(f"{prefix}peak memory, {10 * frames:,} frames", daemon["long_mib"], BUDGET_MIB, " MiB", short)
    yield under(f"{prefix}peak memory, 16M", daemon["large_mib"], BUDGET_MIB, " MiB")
    short = f"{frames:,} frames of 4M: {daemon['short_s']:.2f} s"
    yield under(f"{prefix}time for 10× the frames", daemon["long_s"] / daemon["short_s"], 11, "×", short)
    if "byte-offset-16m" in (cases := figures["cases"]):
        growth = cases["byte-offset-16m"]["us"] / cases["byte-offset"]["us"]
        size = f"bytes: {cases['byte-offset-16m']['bytes'] / cases['byte-offset']['bytes']:.2f}×"
        yield under(f"{prefix}time for a 16M frame over a 4M", growth, 4.5, "×", size)


def rows_of(report: dict[str, Figures]) -> list[Row]:
    makers = {"gpu": gpu_rows, "cpu": cpu_rows}
    return [row for device, figures in report.items() for row in makers[device](figures)]


def markdown(rows: list[Row]) -> str:
    lines = ["| Work | scatterd | Beside it | Reached | Target | Met |", "|---|---|---|---|---|---|"]
    for row in rows:
        met = {True: "yes", False: "**no**", None: "not measured"}[row.met] if row.target else ""
        lines.append(f"| {row.work} | {row.ours} | {row.beside} | {row.reached} | {row.target} | {met} |")
    return "\n".join(lines)
