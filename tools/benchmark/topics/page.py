"""The page: what it costs the daemon, and how soon it answers.

No browser runs. `Page` makes the requests that daemon/service/page/main.js makes, at the same pace.
"""

import json
import statistics
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import h5py
import numpy as np
import zmq
from numpy.typing import NDArray

from ..processes import PATIENCE_S, Daemon, running_daemon
from ..programs import ROUNDS, Programs, Stack
from ..table import BUDGET_MIB, Figures, Row, under

REFRESH_S, SCAN_REFRESH_S = 0.4, 0.15
LINE_S = 1  # that each of the timed lines of a scan takes
SIDE = 32  # of the frames that only stand in for a long series or a large scan
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Page:
    def __init__(self, daemon: Daemon) -> None:
        self.address = daemon.config["stats"]["listen"]
        self.version = self.scan_version = self.slices = self.frame = self.key = ""
        self.latest = self.refreshes = 0
        self.slice_times: dict[int, float] = {}  # when the slice of so many projections had come
        self.slice: NDArray[Any] = np.empty(0)

    def get(self, route: str, **query: object) -> Any:
        """Gives JSON, or else the description of some numbers with those as its `cells`."""
        while True:
            try:
                url = f"http://{self.address}/{route}?{urllib.parse.urlencode(query, doseq=True)}"
                with OPENER.open(url, timeout=PATIENCE_S) as reply:
                    body, is_json = reply.read(), "json" in reply.headers["Content-Type"]
                break
            except urllib.error.HTTPError as error:
                if error.code != 429:
                    raise
                time.sleep(0.15)
        if is_json:
            return json.loads(body)
        start = 4 + int.from_bytes(body[:4], "little")
        head = json.loads(body[4:start])
        return head | {"cells": np.frombuffer(body, f"f{head['bytes']}", offset=start)}

    def stored(self, route: str, kind: str, **query: object) -> Any:
        return self.get(f"history/{route}", series=self.key, **query, **{kind: ""})

    def rows(self, most: int) -> dict[str, int]:
        step = 1 << max(0, self.latest // most).bit_length()
        return {"first": 0, "count": self.latest // step + 1, "step": step}

    def pattern(self, row: int, kind: str) -> Any:
        paths = [f"q/data/{name}" for name in ("I", "I_errors", "count")]
        return self.stored("row", kind, row=row, path=paths, group="values")["q/data/I"]

    def refresh(self) -> None:
        listed = self.get("history/series", known=self.version, poll="")
        self.get("stats")
        self.version, former = listed["version"], (self.key, self.latest)
        if listed.get("series") or self.key:
            key = listed["series"][-1]["key"] if listed.get("series") else self.key
            try:
                if key != self.key:
                    self.get("series", limit=10)
                    self.get("history/layout", series=key, poll="")
                self.latest = self.get("history/progress", series=key, poll="")["latest"] or 0
                self.key = key
            except urllib.error.HTTPError as error:
                if error.code != 409:  # which says that the file has no frame yet, or is gone
                    raise
                self.version = ""
        if self.key and former != (self.key, self.latest):
            if self.scan_version:
                with suppress(urllib.error.HTTPError):  # A new scan has no maps at first.
                    for name in ("fast_axis", "slow_axis", "time"):
                        self.get("live/block", path=f"scan/data/{name}", poll="")
            self.pattern(self.latest, "poll")
            self.stored("block", "poll", path="q/data/I", pool=2, **self.rows(280))
            self.stored("block", "poll", path="values/time", **self.rows(4096))
            self.stored("block", "poll", path="values/time", first=0, count=256)
            self.refreshes += 1
        self.frame = self.get("live/picture", width=320, height=240, known=self.frame, poll="").get(
            "stamp", ""
        )

    def refresh_scan(self) -> None:
        scan = self.get("live/scan", known=self.scan_version)
        if "scan/id" not in scan.get("sizes", {}):
            return
        self.scan_version, slices = scan["version"], scan["version"].split()[1]
        if slices != self.slices and "projections" in scan["counts"]:
            for path in ("data/x_axis", "data/y_axis", "total"):
                self.slice = self.get("live/block", path=f"tomography/{path}", click="")["cells"]
            self.slices = slices
            self.slice_times[scan["counts"]["projections"]] = time.perf_counter()


@contextmanager
def open_pages(daemon: Daemon, count: int) -> Iterator[list[Page]]:
    pages, closed = [Page(daemon) for _ in range(count)], threading.Event()
    errors: list[Exception] = []

    def repeat(action: Callable[[], None], pause: float, delay: float) -> None:
        try:
            closed.wait(delay)
            while not closed.is_set():
                action()
                closed.wait(pause)
        except Exception as error:
            errors.append(error)

    loops = [(page.refresh, REFRESH_S) for page in pages]
    loops += [(page.refresh_scan, SCAN_REFRESH_S) for page in pages if "scan" in daemon.config]
    threads = [
        threading.Thread(target=repeat, args=(*loop, REFRESH_S * (i % count) / count))
        for i, loop in enumerate(loops)
    ]
    for thread in threads:
        thread.start()
    try:
        yield pages
    finally:
        closed.set()
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]


def small_frames(programs: Programs, bins: int) -> dict[str, Any]:
    """Gives the sections of a config for frames so small that their number alone counts."""
    poni, pixel = programs.folder / "page.poni", 1e-3
    detector = json.dumps({"pixel1": pixel, "pixel2": pixel, "max_shape": [SIDE, SIDE]})
    poni.write_text(
        f"poni_version: 2\nDetector: Detector\nDetector_config: {detector}\nDistance: 0.05\n"
        "Poni1: 0\nPoni2: 0\nRot1: 0\nRot2: 0\nRot3: 0\nWavelength: 5e-11\n"
    )
    integration = {"name": "q", "bins": bins, "write": {"arrays": ["intensity"]}}
    return {
        "geometry": str(poni),
        "corrections": None,
        "integrations": [integration],
        "batch": {"frames": 1024},
    }


def seconds_of(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def long_series(stack: Stack, frames: int) -> Figures:
    """Clicks on rows and drags over the curve, while the series is written and when it has all its frames."""
    programs, random = stack.programs, np.random.default_rng(0)
    sections = small_frames(programs, 500 if stack.device == "gpu" else 100)
    clicks, drags, curves = [], [], {}
    with running_daemon(stack, sections) as daemon, open_pages(daemon, 1) as (page,):

        def click_and_drag() -> None:
            row = int(random.integers(page.latest + 1))
            took, curves[row] = seconds_of(lambda: page.pattern(row, "click"))
            clicks.append(took)
            area = {"path": "q/data/I", "axis": "q/data/radial_axis", "range": "[30, 34]"} | page.rows(4096)
            drags.append(seconds_of(lambda: page.stored("range", "click", **area))[0])
            time.sleep(0.2)

        options = (
            "--poni",
            sections["geometry"],
            "--frames",
            frames,
            "--series",
            "long",
            "--encoding",
            "raw",
        )
        arguments = ("simulate", *options, "--frames-per-message", 500, "--connect", daemon.links[0])
        sender = threading.Thread(target=programs.run, args=("scatter", *arguments))
        sender.start()
        deadline = time.monotonic() + PATIENCE_S
        while page.latest < frames - 1 and time.monotonic() < deadline:
            click_and_drag() if page.latest > 0 else time.sleep(0.05)
        sender.join()
        status = page.get("series/long", wait=PATIENCE_S)
        assert status["verdict"] == "whole" and status["length"] == frames, status
        for _ in range(5):
            click_and_drag()
        peak = daemon.peak_mib()
    with h5py.File(status["file"]) as file:
        for row, curve in curves.items():
            np.testing.assert_array_equal(np.array(curve, np.float32), file["entry/q/data/I"][row])
    (programs.folder / "out" / "long.h5").unlink()
    return {
        "frames": frames,
        "clicks": len(clicks),
        "click_s": max(clicks),
        "drag_s": max(drags),
        "mib": peak,
    }


def rate_with_pages(stack: Stack, lines: int) -> Figures:
    """Floods a plain daemon and one with a scan and five pages, in turn."""
    points = 200
    scan = {"fast": {"range": [0, 1], "points": points}, "slow": {"range": [0, 1], "points": lines}}
    frames, refreshes = lines * points, 0
    seconds: dict[str, list[float]] = {"plain": [], "watched": []}
    with ExitStack() as running:
        plain = running.enter_context(running_daemon(stack))
        watched = running.enter_context(running_daemon(stack, {"scan": scan}))
        for _ in range(ROUNDS):
            for name, daemon, count in (("plain", plain, 0), ("watched", watched, 5)):
                with open_pages(daemon, count) as pages:
                    seconds[name].append(daemon.flood(frames))
                refreshes += sum(page.refreshes for page in pages)
                series = f"{stack.workload}-{stack.device}-{frames}"
                (stack.programs.folder / "out" / f"{series}.h5").unlink()
    assert refreshes >= 5 * ROUNDS, "the pages showed nothing"
    return {name: frames / statistics.median(times) for name, times in seconds.items()}


def slice_delay(stack: Stack, points: int, bins: int) -> Figures:
    """Sends a CT scan with a series for each line, and times its last lines, when most angles are there."""
    timed, across = 6, np.linspace(-1, 1, points)
    sections = small_frames(stack.programs, bins) | {
        "scan": {"fast": {"range": [-1, 1], "points": points}, "slow": {"range": [0, 179], "points": points}},
        "tomography": {"integration": "q"},
        "limits": {"memory_mb": 4 * BUDGET_MIB},
    }
    disc = np.round(200 * np.sqrt(np.maximum(0.5 - across**2, 0))).astype("uint8")
    frames = [np.full((SIDE, SIDE), thickness).tobytes() for thickness in disc]
    delays = []
    with (
        running_daemon(stack, sections) as daemon,
        zmq.Context() as context,
        context.socket(zmq.PUSH) as push,
    ):
        push.connect(daemon.links[0])
        with open_pages(daemon, 1) as (page,):

            def time_of_slice(projections: int) -> float:
                deadline = time.monotonic() + 60
                while projections not in page.slice_times:
                    assert time.monotonic() < deadline, f"no slice of {projections} projections came"
                    time.sleep(0.002)
                return page.slice_times[projections]

            for line in range(points):
                if line >= points - timed:
                    time.sleep(LINE_S)
                series = {"series": f"line_{line}"}
                push.send_json(series | {"type": "start", "frames": points})
                form = {"shape": [SIDE, SIDE], "dtype": "uint8", "encoding": "raw"}
                header = series | form | {"type": "frames", "ids": list(range(points))}
                push.send_multipart([json.dumps(header).encode(), *frames])
                sent = time.perf_counter()
                push.send_json(series | {"type": "end", "frames": points})
                if line >= points - timed:
                    delays.append(time_of_slice(line + 1) - sent)
            last = page.get(f"series/line_{points - 1}", wait=60)["file"]
            time.sleep(2 * SCAN_REFRESH_S)
    with h5py.File(last) as file:
        np.testing.assert_allclose(page.slice, file["entry/tomography/total"][()].ravel(), rtol=1e-6)
    for path in (stack.programs.folder / "out").glob("line_*.h5"):
        path.unlink()
    return {"points": points, "bins": bins, "delay_s": max(delays), "usual_s": statistics.median(delays)}


def measure(programs: Programs, device: str, seconds: float) -> Figures:
    stack, is_gpu = Stack(programs, "sparse", device, events=False), device == "gpu"
    return {
        "long": long_series(stack, 1_000_000),
        "rate": rate_with_pages(stack, round(max(seconds, 3) * 125 if is_gpu else seconds * 5)),
        "slice": slice_delay(stack, *((200, 1000) if is_gpu else (60, 200))),
    }


def rows(figures: Figures, device: str) -> list[Row]:
    long, rate, ct = figures["long"], figures["rate"], figures["slice"]
    series, share = f"a series of {long['frames']:,} frames", 100 * rate["watched"] / rate["plain"]
    scan = f"{ct['points']} × {ct['points']} voxels, {ct['bins']:,} bins"
    return [
        under(f"{series}, {device}: the slowest of {long['clicks']} clicks", long["click_s"], 0.3, " s"),
        under(f"{series}, {device}: the slowest trace of a dragged range", long["drag_s"], 0.3, " s"),
        under(f"{series}, {device}: the daemon's memory", long["mib"], BUDGET_MIB, " MiB"),
        Row(
            f"`sparse` with a scan and five pages, {device}",
            f"{rate['watched']:,.0f} frames/s",
            f"with neither: {rate['plain']:,.0f} frames/s",
            f"{share:.0f}%",
            "90%",
            share >= 90,
        ),
        under(
            f"from a line's last frame to its slice on the page, {scan}, {device}",
            ct["delay_s"],
            1,
            " s",
            f"median: {ct['usual_s']:.2f} s",
        ),
    ]
