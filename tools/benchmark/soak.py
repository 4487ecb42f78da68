"""Floods a daemon that is reloaded and watched, and checks that nothing grows and nothing is lost."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .processes import PATIENCE_S, Daemon, running_daemon
from .programs import Programs, Stack

MOST_GROWTH_MIB = 16


def get(daemon: Daemon, route: str) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{daemon.config['stats']['listen']}{route}", timeout=PATIENCE_S + 30) as reply:
        return bytes(reply.read())


def run_series(daemon: Daemon, number: int, frames: int, reload: bool) -> tuple[float, int]:
    """The median of the daemon's memory in MiB while it runs, and its descriptors afterwards."""
    name, process = f"soak{number}", Path(f"/proc/{daemon.process.pid}")
    options = ("--workload", "small", "--frames", frames, "--series", name, "--connect", daemon.links[0])
    memory = []
    with subprocess.Popen(
        daemon.stack.programs.command("scatter", "simulate", *options), stdout=subprocess.DEVNULL
    ) as sender:
        while sender.poll() is None:
            time.sleep(0.5)
            memory.append(int((process / "status").read_text().split("VmRSS:")[1].split()[0]) / 1024)
            get(daemon, "/live/values")
            if reload and len(memory) == 4:
                daemon.config["corrections"]["polarization"] = 1 / (1 + number)
                daemon.config_file.write_text(json.dumps(daemon.config))
                daemon.process.send_signal(signal.SIGHUP)
    series: dict[str, Any] = json.loads(get(daemon, f"/series/{name}?wait={PATIENCE_S}"))
    with h5py.File(series["file"]) as file:
        rows = np.bincount(file["entry/ledger/state"], minlength=4).tolist()
        stored = {key: int(total[()]) for key, total in file["entry/ledger/totals"].items()}
    if rows != [0, frames, 0, 0] or stored != series["totals"] or series["reason"] != "complete":
        sys.exit(f"the ledger does not add up: rows {rows}, totals {stored}, and the daemon says {series}")
    Path(series["file"]).unlink()
    time.sleep(0.5)  # for the sender's and this request's connections to close
    return float(np.median(memory)), len(list((process / "fd").iterdir()))


def soak(stack: Stack, series: int, frames: int, reload: bool) -> None:
    sections: dict[str, Any] = {"events": {}, "batch": {"frames": 256}, "corrections": {"polarization": 0.99}}
    sections |= {
        "integrations": [{"name": "q", "bins": 32, "windows": [{"name": "middle", "range": [30, 50]}]}]
    }
    with running_daemon(stack, sections) as daemon:
        listen = stack.programs.command("scatter", "listen", daemon.config["publish"]["bind"], "--quiet")
        with subprocess.Popen(listen, stdout=subprocess.DEVNULL) as subscriber:
            try:
                start, figures = time.monotonic(), []
                for number in range(series):
                    figures.append(run_series(daemon, number, frames, reload))
                    print(
                        "{:>12,} frames: {:.0f} MiB, {} descriptors".format(
                            (number + 1) * frames, *figures[-1]
                        )
                    )
                stats = json.loads(get(daemon, "/stats"))
            finally:
                subscriber.terminate()
    seconds = time.monotonic() - start
    counts = {name: count for name, count in stats["frames"].items() if count}
    print(f"{stats['device']['name']}: {counts} in {seconds:.0f} s, with {stats['revision']} reloads")
    memory, descriptors = np.array(figures).T
    growth = memory[-(series // 3) :].mean() - memory[series // 3 : -(series // 3)].mean()
    print(f"memory in the last third, over the middle one: {growth:+.1f} MiB")
    if counts != {"received": series * frames, "done": series * frames}:
        sys.exit("the stats do not add up")
    if growth > MOST_GROWTH_MIB or np.ptp(descriptors) > 0:
        sys.exit("memory or descriptors grow")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/soak", description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the folder of the programs")
    parser.add_argument("--device", choices=["auto", "gpu", "cpu"], default="auto")
    parser.add_argument("--series", type=int, default=10, help="at least 3")
    parser.add_argument("--frames", type=int, default=1_000_000, help="of each series; 2 kB each in $TMPDIR")
    parser.add_argument("--no-reload", action="store_true", help="else there is one in each series")
    given = parser.parse_args()
    if given.series < 3:
        parser.error("--series must be at least 3")
    with tempfile.TemporaryDirectory(prefix="scatter-soak-") as folder:
        stack = Stack(Programs(given.bin.resolve(), Path(folder)), "small", given.device)
        soak(stack, given.series, given.frames, not given.no_reload)


main()
