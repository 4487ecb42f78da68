"""Prints scatterd's speed beside its peers and limits, for each type of device that the machine has."""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import option_peers, peers, processes, topics
from .headline import headline_figures, headline_table
from .plot import save_plot
from .programs import Programs, Stack
from .table import Figures, markdown, rows_of
from .timing import CORES, HALF_OR_ALL_CORES, Times, Work, if_installed, peer_processes

XPCS_FRAMES = 3000
#: The cases of `scatter bench` that each type of device has, beside those of the headline.
CASES = {
    "gpu": "byte-offset integration tcp-1 tcp-4 latency expression matrix integration-csr sigma-clip cake "
    "cake-intensity sparse-tcp-1 sparse-tcp-4 small lists lists-long live-g2 byte-offset-16m",
    "cpu": "byte-offset lists",
}


def time_peers(
    stacks: list[Stack],
    swept: dict[str, Callable[[], Work]],
    others: dict[str, Callable[[], Times]],
    seconds: float,
) -> dict[str, Times | None]:
    """The `swept` peers run in several processes, which read the `stacks`."""
    for stack in stacks:
        assert len(stack.intensity) == stack.length  # This makes the files, before the processes want them.
    times: dict[str, Times | None] = {}

    def record(name: str, measure: Callable[[], Times]) -> None:
        times[name] = if_installed(measure)
        print("the peer of", name, times[name], flush=True)

    with peer_processes(stacks[0].device) as team:
        for name, make_work in swept.items():
            record(name, partial(team.time, make_work, seconds))
    for name, measure in others.items():
        record(name, measure)
    return times


def gpu_peers(programs: Programs, seconds: float, stack_frames: int) -> dict[str, Times | None]:
    powder, sparse, xpcs = (Stack(programs, name, "gpu") for name in ("powder", "sparse", "xpcs"))
    swept: dict[str, Callable[[], Work]] = {
        "byte-offset": partial(peers.silx_pyfai, powder, "byte_offset"),
        "bslz4": partial(peers.silx_pyfai, powder, "bslz4"),
        "sparse": partial(peers.silx_pyfai, sparse, "bslz4"),
        "reduce": partial(peers.silx_pyfai_on_file, powder, Stack(programs, "powder", "gpu", stack_frames)),
        "sigma-clip": partial(option_peers.sigma_clip, powder),
        "cake": partial(option_peers.cake, powder),
        "numpy-expression": partial(option_peers.numpy_expression, powder),
    }
    others: dict[str, Callable[[], Times]] = {
        "cusparse-int32": partial(peers.cusparse, powder, "int32", seconds),
        "cusparse-float32": partial(peers.cusparse, powder, "float32", seconds),
        "matrix": partial(option_peers.matrix, powder),
        "cupy-expression": partial(option_peers.cupy_expression, powder, seconds),
        "lists": partial(option_peers.numpy_lists, xpcs, XPCS_FRAMES, HALF_OR_ALL_CORES),
    }
    return time_peers([powder, sparse], swept, others, seconds)


def cpu_peers(programs: Programs, seconds: float) -> dict[str, Times | None]:
    powder, sparse, xpcs = (Stack(programs, name, "cpu") for name in ("powder", "sparse", "xpcs"))
    swept: dict[str, Callable[[], Work]] = {
        "byte-offset": partial(peers.host_pyfai, powder, "byte_offset"),
        "sparse": partial(peers.host_pyfai, sparse, "bslz4"),
    }
    others: dict[str, Callable[[], Times]] = {
        "lists": partial(option_peers.numpy_lists, xpcs, XPCS_FRAMES, [1]),
        "lists-threads": partial(option_peers.numpy_lists, xpcs, XPCS_FRAMES, HALF_OR_ALL_CORES),
    }
    return time_peers([powder, sparse], swept, others, seconds)


def measure_rest(
    figures: Figures, programs: Programs, device: str, seconds: float, stack_frames: int
) -> None:
    figures["cases"] |= programs.bench(device, seconds, CASES[device].split())["cases"]
    usual, large = Stack(programs, "powder", device), Stack(programs, "powder16m", device)
    figures["daemon"] = processes.daemon_figures(usual, large, 1000 if device == "gpu" else 200)
    print("the daemon", figures["daemon"], flush=True)
    figures["peers"] = (
        gpu_peers(programs, seconds, stack_frames) if device == "gpu" else cpu_peers(programs, seconds)
    )


def device_name(listed: str, device: str) -> str:
    """Gives the line of `scatterd --list-devices` for the first device of a type."""
    return next(line.strip() for line in listed.splitlines() if f": {device}," in line)


def measure(arguments: argparse.Namespace, report: dict[str, Figures]) -> None:
    with tempfile.TemporaryDirectory(prefix="scatter-bench-") as folder:
        programs = Programs(arguments.bin.resolve(), Path(folder))
        listed = programs.run("scatterd", "--list-devices")
        print(listed, flush=True)
        wanted = (
            [arguments.device] if arguments.device else [t for t in ("gpu", "cpu") if f": {t}," in listed]
        )
        for device in wanted:
            # A CPU is slower, so a stack of a quarter of the length lasts long enough.
            frames = arguments.stack_frames if device == "gpu" else max(100, arguments.stack_frames // 4)
            figures = report[device] = {"device": device_name(listed, device), "topics": {}}
            if not arguments.topics:
                figures |= headline_figures(programs, device, arguments.seconds, frames)
            if arguments.headline:
                continue
            if not arguments.topics:
                measure_rest(figures, programs, device, arguments.seconds, frames)
            for name in [] if arguments.no_topics else arguments.topics or topics.NAMES:
                figures["topics"][name] = topics.topic(name).measure(programs, device, arguments.seconds)
                print(name, figures["topics"][name], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the folder of the programs")
    parser.add_argument("--device", choices=["gpu", "cpu"], help="measure only this type")
    parser.add_argument(
        "--headline", action="store_true", help="measure only the rows beside the fastest peer"
    )
    parser.add_argument("--topics", nargs="+", choices=topics.NAMES, help="measure only these features")
    parser.add_argument("--no-topics", action="store_true", help="measure all but those features")
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each case")
    parser.add_argument("--stack-frames", type=int, default=4000, help="of the stack for reduce, 3.2 MB each")
    parser.add_argument("--json", type=Path, help="write the figures to this file")
    parser.add_argument("--plot", type=Path, help="draw the times in this PNG file")
    arguments = parser.parse_args()
    if arguments.stack_frames < 100:
        parser.error("--stack-frames must be at least 100")

    report: dict[str, Figures] = {}
    try:
        measure(arguments, report)
    finally:
        if arguments.json:
            arguments.json.write_text(json.dumps(report, indent=2))
    for figures in report.values():
        if "headline" in figures:
            print(f"\n{headline_table(figures)}")
    rows = rows_of(report)
    for device, figures in report.items():
        for name, measured in figures["topics"].items():
            rows += topics.topic(name).rows(measured, device)
    title = " and ".join(figures["device"] for figures in report.values())
    print(f"\n{title}; {CORES} host cores\n\n{markdown(rows)}")
    if arguments.plot:
        save_plot(rows, title.replace(" and ", "\n"), arguments.plot)


if __name__ == "__main__":
    main()
