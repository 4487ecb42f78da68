"""Prints scatterd's speed beside its peers and limits, for each type of device that the machine has."""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import option_peers, peers, processes
from .headline import headline_figures, headline_table
from .plot import save_plot
from .programs import Programs, Stack
from .table import Figures, markdown, rows_of

XPCS_FRAMES = 3000


def measure_gpu(programs: Programs, seconds: float, stack_frames: int) -> Figures:
    powder, sparse = Stack(programs, "powder", "gpu"), Stack(programs, "sparse", "gpu")
    long = Stack(programs, "powder", "gpu", stack_frames)
    figures = programs.bench("gpu", seconds, [])
    figures["daemon"] = processes.daemon_figures(powder, Stack(programs, "powder16m", "gpu"), 1000)
    figures["reduce"] = processes.reduce_figures(powder, long)
    measures: dict[str, Callable[[], float]] = {
        "byte-offset": lambda: peers.silx_pyfai(powder, "byte_offset", seconds),
        "bslz4": lambda: peers.silx_pyfai(powder, "bslz4", seconds),
        "sparse": lambda: peers.silx_pyfai(sparse, "bslz4", seconds),
        "reduce": lambda: peers.silx_pyfai_on_file(powder, long, seconds),
        "cusparse-int32": lambda: peers.cusparse(powder, "int32", seconds),
        "cusparse-float32": lambda: peers.cusparse(powder, "float32", seconds),
        "sigma-clip": lambda: option_peers.sigma_clip(powder, seconds),
        "cake": lambda: option_peers.cake(powder, seconds),
        "matrix": lambda: option_peers.matrix(powder),
        "numpy-expression": lambda: option_peers.numpy_expression(powder, seconds),
        "cupy-expression": lambda: option_peers.cupy_expression(powder, seconds),
        "lists": lambda: option_peers.numpy_lists(Stack(programs, "xpcs", "gpu"), XPCS_FRAMES),
    }
    return figures | {"peers": {name: peers.if_installed(measure) for name, measure in measures.items()}}


def measure_cpu(programs: Programs, seconds: float) -> Figures:
    powder, sparse = Stack(programs, "powder", "cpu"), Stack(programs, "sparse", "cpu")
    figures = programs.bench("cpu", seconds, ["byte-offset", "sparse-patterns", "lists"])
    figures["daemon"] = processes.daemon_figures(powder, Stack(programs, "powder16m", "cpu"), 200)
    figures["peers"] = {
        "byte-offset": peers.host_pyfai(powder, "byte_offset", seconds),
        "sparse": peers.host_pyfai(sparse, "bslz4", seconds),
        "lists": option_peers.numpy_lists(Stack(programs, "xpcs", "cpu"), XPCS_FRAMES),
    }
    return figures


def measure(arguments: argparse.Namespace) -> dict[str, Figures]:
    with tempfile.TemporaryDirectory(prefix="scatter-bench-") as folder:
        programs, report = Programs(arguments.bin.resolve(), Path(folder)), {}
        listed = programs.run("scatterd", "--list-devices")
        print(listed, flush=True)
        wanted = (
            [arguments.device] if arguments.device else [t for t in ("gpu", "cpu") if f": {t}," in listed]
        )
        for device in wanted:
            # A CPU is slower, so a stack of a quarter of the length lasts long enough.
            frames = arguments.stack_frames if device == "gpu" else max(100, arguments.stack_frames // 4)
            headline = headline_figures(programs, device, arguments.seconds, frames)
            report[device] = {"device": headline["device"], "headline": headline}
            if not arguments.headline and device == "gpu":
                report[device] |= measure_gpu(programs, arguments.seconds, frames)
            elif not arguments.headline:
                report[device] |= measure_cpu(programs, arguments.seconds)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the folder of the programs")
    parser.add_argument("--device", choices=["gpu", "cpu"], help="measure only this type")
    parser.add_argument(
        "--headline", action="store_true", help="measure only the rows beside the fastest peer"
    )
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each case")
    parser.add_argument("--stack-frames", type=int, default=4000, help="of the stack for reduce, 3.2 MB each")
    parser.add_argument("--json", type=Path, help="write the figures to this file")
    parser.add_argument("--plot", type=Path, help="draw the times in this PNG file")
    arguments = parser.parse_args()
    if arguments.stack_frames < 100:
        parser.error("--stack-frames must be at least 100")

    report = measure(arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps(report, indent=2))
    for figures in report.values():
        print(f"\n{headline_table(figures['headline'])}")
    if arguments.headline:
        return
    rows = rows_of(report)
    title = " and ".join(figures["device"] for figures in report.values())
    print(f"\n{title}; {len(os.sched_getaffinity(0))} host cores\n\n{markdown(rows)}")
    if arguments.plot:
        save_plot(rows, title.replace(" and ", "\n"), arguments.plot)


main()
