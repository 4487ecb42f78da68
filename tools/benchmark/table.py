"""Sets the figures of a run against their targets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

Figures = dict[str, Any]
BUDGET_MIB = 2048
FASTEST = "bslz4_to_sparse"


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    beside: str
    reached: str
    target: str
    met: bool | None  # None if the peer is not installed
    ratio: tuple[float, float] | None = None  # ours and the other's, in microseconds


def with_range(times: Figures, unit: float = 1) -> str:
    """A median and its range, which are given in microseconds, in so many of them."""
    us, least, most = (times[key] / unit for key in ("us", "least", "most"))
    digits = 0 if us >= 100 else 1
    return f"{us:,.{digits}f} ({least:,.{digits}f} to {most:,.{digits}f})"


def _time(times: Figures) -> str:
    number, _, spread = with_range(times, 1000 if times["us"] >= 100_000 else 1).partition(" ")
    return f"{number} {'ms' if times['us'] >= 100_000 else 'µs'} {spread}"


def faster(work: str, case: Figures, peer: str, theirs: Figures | None, times: float | None) -> Row:
    target = f"{times}×" if times else ""
    if theirs is None:
        return Row(work, _time(case), f"{peer}: not installed", "", target, None)
    ratio, workers = theirs["us"] / case["us"], theirs.get("workers", 1)
    beside = f"{peer}{f', {workers} workers' if workers > 1 else ''}: {_time(theirs)}"
    reached = f"{ratio:,.{2 if ratio < 3 else 1}f}×"
    return Row(work, _time(case), beside, reached, target, ratio >= (times or 0), (case["us"], theirs["us"]))


def within(work: str, case: Figures, us: float, beside: str = "") -> Row:
    return Row(work, _time(case), beside, f"{case['us']:.1f} µs", f"{us} µs", case["us"] <= us)


def near(work: str, case: Figures, limit: str, percent: float) -> Row:
    us = case["limit_us"]
    share, beside = 100 * us / case["us"], f"{limit}: {us:,.{0 if us >= 100 else 1}f} µs"
    return Row(work, _time(case), beside, f"{share:.0f}%", f"{percent}%", share >= percent, (case["us"], us))


def rate(work: str, case: Figures, target: float) -> Row:
    reached = 1e6 / case["us"]
    return Row(work, _time(case), "", f"{reached:,.0f} frames/s", f"{target:,}", reached >= target)


def under(work: str, value: float, bound: float, unit: str, beside: str = "") -> Row:
    text = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
    return Row(work, f"{text}{unit}", beside, f"{text}{unit}", f"under {bound:,}{unit}", value < bound)


def gpu_headline_rows(figures: Figures) -> Iterator[Row]:
    (events_work, events), (patterns_work, patterns), (powder_work, powder) = figures["headline"].items()
    yield within(f"{events_work}, stack to closed file", events["file"], 40)
    yield faster(
        f"{events_work}, stack to closed file", events["file"], f"{FASTEST} in memory", events["peer"], 1
    )
    yield within(f"{patterns_work}, stack to closed file", patterns["file"], 25)
    limit = {"limit_us": powder["memory"]["limit_us"]}
    yield near(f"{powder_work}, stack to closed file", powder["file"] | limit, "bare upload", 80)
    kernels = f"its kernels alone: {events['memory']['kernels_us']:.1f} µs"
    yield within(f"{events_work}, in memory", events["memory"], 10, kernels)


def cpu_headline_rows(figures: Figures) -> Iterator[Row]:
    for work, times in figures["headline"].items():
        yield faster(f"CPU: {work}, in memory", times["memory"], FASTEST, times["peer"], 1.25)
        yield faster(
            f"CPU: {work}, stack to closed file", times["file"], f"{FASTEST} in memory", times["peer"], 0.8
        )


def gpu_rows(figures: Figures) -> Iterator[Row]:
    cases, peers = figures["cases"], figures["peers"]
    for name, percent in (("byte-offset", 90), ("bslz4", 80)):
        yield near(f"`powder` {name} to patterns", cases[name], "bare upload", percent)
        yield faster(f"`powder` {name} to patterns", cases[name], "silx + pyFAI", peers[name], 12)
    work, sparse = "`sparse` to patterns and events", cases["sparse"]
    yield rate(work, sparse, 50_000)
    yield faster(work, sparse, "silx + pyFAI, patterns only", peers["sparse"], None)
    work, alone = "integration alone, four sums", cases["integration"]
    yield near(work, alone, "reading the frames once", 50)
    yield faster(work, alone, "cuSPARSE from int32, signal only", peers["cusparse-int32"], 3)
    yield faster(work, alone, "cuSPARSE from float32, signal only", peers["cusparse-float32"], None)
    yield near("the daemon over TCP, 1 input", cases["tcp-1"], "bare receiver", 90)
    yield near("the daemon over TCP, 4 inputs", cases["tcp-4"], "bare receiver", 90)
    for inputs in (1, 4):
        case = cases[f"sparse-tcp-{inputs}"]
        row = near(
            f"the daemon over TCP, `sparse` with events, {inputs} input{'s' * (inputs > 1)}",
            case,
            "bare receiver",
            80,
        )
        yield replace(row, target="80%, or 40 µs", met=row.met or case["us"] <= 40)
    yield rate("`small` over TCP, with events", cases["small"], 60_000)
    latency = cases["latency"]
    yield under(
        "latency at 500 Hz, p99", latency["p99_ms"], 2, " ms", f"median: {latency['median_ms']:.2f} ms"
    )
    *_, powder = figures["headline"].values()
    yield faster(
        "`powder` bslz4 to patterns, stack to closed file",
        powder["file"],
        "silx + pyFAI",
        peers["reduce"],
        10,
    )
    yield from option_rows(cases, peers)
    yield from daemon_rows(figures, "")


def option_rows(cases: Figures, peers: Figures) -> Iterator[Row]:
    layout = faster("the `lut` layout", cases["integration"], "the `csr` layout", cases["integration-csr"], 1)
    yield replace(layout, ratio=None)
    yield within("sigma-clipping alone, 5 cycles", cases["sigma-clip"], 25)
    yield near("the intensity alone of a 1000×360 cake", cases["cake-intensity"], "bare upload", 90)
    yield faster("sigma-clipping alone, 5 cycles", cases["sigma-clip"], "pyFAI", peers["sigma-clip"], 20)
    yield faster(
        "`powder` byte-offset to a 1000×360 cake", cases["cake"], "pyFAI, from raw frames", peers["cake"], 20
    )
    work, expression = "`log(maximum(x, 1))`", cases["expression"]
    yield near(work, expression, "device copy", 80)
    yield faster(work, expression, "numpy", peers["numpy-expression"], None)
    yield faster(work, expression, "cupy, fused", peers["cupy-expression"], None)
    yield replace(faster("building the matrix, 4M", cases["matrix"], "pyFAI", peers["matrix"], 1), ratio=None)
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
    yield faster(
        "CPU: `xpcs` to pixel-major lists", cases["lists"], "numpy on one thread", peers["lists"], 10
    )
    yield faster("CPU: `xpcs` to pixel-major lists", cases["lists"], "numpy", peers["lists-threads"], None)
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
    rows: list[Row] = []
    for device, figures in report.items():
        headline, rest = (gpu_headline_rows, gpu_rows) if device == "gpu" else (cpu_headline_rows, cpu_rows)
        if "headline" in figures:
            rows += headline(figures)
        if "peers" in figures:
            rows += rest(figures)
    return rows


def markdown(rows: list[Row]) -> str:
    lines = ["| Work | scatterd | Beside it | Reached | Target | Met |", "|---|---|---|---|---|---|"]
    for row in rows:
        met = {True: "yes", False: "**no**", None: "not measured"}[row.met] if row.target else ""
        lines.append(f"| {row.work} | {row.ours} | {row.beside} | {row.reached} | {row.target} | {met} |")
    return "\n".join(lines)
