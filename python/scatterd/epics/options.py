"""The command line of scatter-epics."""

import argparse
import math
import os
import re
from pathlib import Path

from ..frames import DTYPES

DESCRIPTION = """Sends the frames of an areaDetector camera to a scatterd, and serves the results as PVs.
The network is chosen by the usual variables, such as EPICS_PVA_ADDR_LIST.
The manual is docs/reference/epics.md."""


def _pv(text: str) -> str:
    name = text.strip().removeprefix("pva://")
    if not name or "://" in name:
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a PV on pvAccess")
    return name


def _named_pv(text: str) -> tuple[str, str]:
    name, equals, pv = (part.strip() for part in text.partition("="))
    if not equals or not name or "/" in name or name in ("time", "unique_id"):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not NAME=PV, with a name that has no / and is not time or unique_id"
        )
    return name, _pv(pv)


def _seconds(text: str) -> float:
    if not 0 < (seconds := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return seconds


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scatter-epics", description=DESCRIPTION)
    add = parser.add_argument_group("frames").add_argument
    add("camera", nargs="?", type=_pv, metavar="PV", help="the camera's NTNDArray, such as 13SIM1:Pva1:Image")
    add(
        "--bind",
        default="tcp://127.0.0.1:9999",
        metavar="ADDRESS",
        help="for the daemon's input (%(default)s)",
    )
    add("--connect", metavar="ADDRESS", help="in place of --bind, for an input that binds")
    add("--queue", type=int, default=128, metavar="FRAMES", help="how many may wait to be sent (%(default)s)")
    add(
        "--dtype",
        type=str.lower,
        choices=[*DTYPES, "int64", "uint64", "float64"],
        metavar="TYPE",
        help="the type of compressed pixels, such as uint16, if the camera states a wrong one",
    )

    add = parser.add_argument_group("series").add_argument
    add("--name", help="what their names start with (the camera's PV)")
    add("--acquire", type=_pv, metavar="PV", help="is not 0 while the camera takes a series")
    add(
        "--counter",
        type=_pv,
        metavar="PV",
        help="the driver's ArrayCounter_RBV, which shows lost last frames",
    )
    add("--pause", type=_seconds, default=2, metavar="S", help="the silence that ends a series (%(default)s)")
    add("--outage", type=_seconds, default=30, metavar="S", help="the wait for a lost camera (%(default)s)")
    add("--state", type=Path, metavar="FILE", help="for a restart (a file in ~/.local/state/scatter-epics)")

    add = parser.add_argument_group("values").add_argument
    for option, text in (
        ("--value", "a value of each frame: what the PV was at the frame's time"),
        ("--interpolate", "the same, but on a line between the PV's updates"),
    ):
        add(option, type=_named_pv, action="append", default=[], metavar="NAME=PV", help=text)
    add("--attribute", action="append", metavar="NAME", help="keep only the attributes that are named (all)")
    add("--monitor", metavar="NAME", help="the attribute or value that divides the intensities")
    add(
        "--delay", type=_seconds, default=0.25, metavar="S", help="a frame's wait for other PVs (%(default)s)"
    )

    add = parser.add_argument_group("results").add_argument
    add("--prefix", help="serve PVs whose names start with this, such as 13SIM1:Scatter:")
    add("--subscribe", default="tcp://127.0.0.1:5556", metavar="ADDRESS", help="publish.bind (%(default)s)")
    add("--topics", default="", metavar="TEXT", help="what the topics of this detector start with")
    add("--stats", default="127.0.0.1:8080", metavar="URL", help="stats.listen, with any path (%(default)s)")
    add("--key", type=Path, metavar="FILE", help="your .key_secret file, for a daemon with keys")
    add("--server-key", type=Path, metavar="FILE", help="the daemon's .key file")
    return parser


def _plain(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text)


def read_options() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    names = [name for name, _ in options.value + options.interpolate]
    if options.camera is None and options.prefix is None:
        parser.error("name the camera's PV, or give --prefix, or both")
    if options.camera is None and (names or options.acquire or options.counter or options.monitor):
        parser.error("values and series need the camera's PV")
    if len(set(names)) < len(names):
        parser.error("two values have the same name")
    if not 2 <= options.queue <= 100_000:
        parser.error("--queue is from 2 to 100000")
    if (options.key is None) != (options.server_key is None):
        parser.error("--key and --server-key go together")
    if len((options.name or "").encode()) > 200:
        parser.error("--name has at most 200 bytes")
    if options.monitor is None and "monitor" in names:
        options.monitor = "monitor"
    if options.attribute and options.monitor:
        options.attribute.append(options.monitor)
    if options.camera:
        options.name = options.name or _plain(options.camera)[:200]
    if options.camera and options.state is None:
        folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "scatter-epics"
        options.state = folder / f"{_plain(f'{options.camera} {options.connect or options.bind}')}.json"
    return options
