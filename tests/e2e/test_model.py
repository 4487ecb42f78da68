"""Drives the daemon with random series and mishaps, and compares every row, value and verdict with model.py.

SCATTERD_MODEL_SECONDS makes it go on for so long, from the seed SCATTERD_MODEL_SEED.
"""

import contextlib
import dataclasses
import itertools
import json
import os
import random
import signal
import time

import harness
import model
import numpy as np
import pytest
import zmq
from contract import SHAPE, config
from harness import Daemon, free_address

TIMEOUT_S = 1.5
FLATS = (1, 2, 4)
MISHAPS = ("none", "reload", "move", "stall", "pause", "stop", "kill")


class Beamline:
    """Senders on one input, whose messages so reach the daemon in the order in which the model takes them."""

    def __init__(self, folder):
        self.folder, self.address, self.numbers = folder, free_address(), itertools.count()
        self.flat, self.threshold, self.names_temperature, self.out = 1, 10, False, "out0"
        for flat in FLATS:
            np.save(folder / f"flat{flat}.npy", np.full(SHAPE, flat, np.float32))
        self.running = contextlib.ExitStack()
        self.open, self.unchecked, self.ends = {}, [], {}

    def settings(self):
        return {
            "corrections": {"solid_angle": False, "flat": f"flat{self.flat}.npy"},
            "events": {"threshold": self.threshold},
            "values": ["temperature", "rotation"] if self.names_temperature else ["rotation"],
            "write": {"directory": self.out},
        }

    def launch(self):
        self.running.close()
        sections = self.settings() | {
            "inputs": [{"bind": self.address}],
            "integrations": [{"name": "q", "bins": 6, "split": "no", "errors": "poisson", "average": {}}],
            "late_values": {"names": ["monitor", "rotation"], "timeout_s": TIMEOUT_S},
            "batch": {"frames": 4},
        }
        faults = {
            "LD_PRELOAD": str(harness.BIN.parent / "lib" / "libfaults.so"),
            "SCATTERD_FAULTS": str(self.folder),
        }
        self.daemon = self.running.enter_context(
            Daemon(self.folder, config(self.folder, **sections), inputs=0, env=faults)
        )
        self.daemon.pushes.append(self.daemon.context.socket(zmq.PUSH))
        self.daemon.pushes[0].sndhwm = 0
        self.daemon.pushes[0].connect(self.address)
        self.barriers = 0

    def wait_until_read(self):
        """A message that cannot be read is counted once all before it have been taken in."""
        self.daemon.send(b"barrier")
        self.barriers += 1
        self.daemon.wait_for(lambda: self.daemon.stats()["bad_messages"] == self.barriers, "the barrier")

    def begin(self, series):
        settings = {
            "folder": self.out,
            "threshold": self.threshold,
            "names_temperature": self.names_temperature,
        }
        self.open[series.name] = series = dataclasses.replace(series, rows={}, late={}, **settings)
        self.unchecked.append(series)
        return series

    def series_for(self, name):
        """After a stop, a series goes on in a continuation."""
        series = self.open[name]
        if series.closed_by != "shutdown":
            return series
        return self.begin(
            dataclasses.replace(series, continuation=True, closed_by=None, duplicates=0, refused=0)
        )

    def send_frames(self, chance, name, rows, temperature, pause):
        series, frames, values = self.series_for(name), [], []
        for row in rows:
            is_good = chance.random() > 0.03
            header = {
                "type": "frames",
                "series": name,
                "ids": [row],
                "shape": SHAPE,
                "dtype": "int32",
                "encoding": "raw",
            }
            header["values"] = {} if np.isnan(temperature) else {"temperature": [temperature + row]}
            frames.append((header, series.pixels(row).tobytes()[: None if is_good else -1]))
            series.take_frame(row, is_good, self.flat, temperature + row)
            # A row that has had its time to wait must not get values later, so each gets them only once.
            if (row, "sent") in series.late:
                continue
            series.take_value(row, "sent", 1)
            for key, value in (
                ("monitor", chance.choices([1, 2, 8, 0, -1], [20, 20, 20, 1, 1])[0]),
                ("rotation", chance.random()),
            ):
                if chance.random() > 0.02:
                    series.take_value(row, key, value)
                    numbers = {key: [value]} if key == "monitor" else {"values": {key: [value]}}
                    # Values with no name are for the series that opened last, which a frame may have to open.
                    is_named = (
                        series is not self.unchecked[-1] or series.continuation or chance.random() < 0.7
                    )
                    values.append(
                        ({"type": "values", "series": name if is_named else None, "ids": [row]} | numbers,)
                    )
        chance.shuffle(values)
        early = chance.randint(0, len(values))
        for message in values[:early] + frames:
            self.daemon.send(*message)
        pause()
        for message in values[early:]:
            self.daemon.send(*message)

    def line_after_line(self, chance, name, pause):
        """Sends a few series of one name, and yields wherever something else may happen."""
        lines = chance.randint(1, 3)
        for line in range(lines):
            length, number = chance.randint(0, 14), next(self.numbers)
            announced = chance.choice([None, length, length, length + 2])
            if name in self.open:
                self.open[name].close("aborted")
            self.begin(model.Series(name, number, announced, "", 0, False))
            self.daemon.send(
                {"type": "start", "series": name, "frames": announced, "meta": {"file": f"{number}.h5"}}
            )
            rows = [row for row in range(length) for _ in range(chance.choices([1, 0, 2], [40, 1, 2])[0])]
            rows += [length + 5] * (chance.random() < 0.05)
            rows.sort(key=lambda row: row + 3 * chance.random())
            temperature = chance.choice([np.nan, 300.0])
            while rows:
                yield
                count = chance.randint(1, 6)
                self.send_frames(chance, name, rows[:count], temperature, pause)
                del rows[:count]
            yield
            if line == lines - 1 or chance.random() < 0.8:
                series, stated = self.series_for(name), chance.choice([None, length])
                self.daemon.send({"type": "end", "series": name, "frames": stated})
                series.stated_length = stated or 0
                series.close("end")

    def reload(self, chance, moves):
        self.wait_until_read()
        self.flat, self.threshold = chance.choice(FLATS), chance.randint(6, 12)
        self.names_temperature = chance.random() < 0.5
        if moves:
            self.out = "out1" if self.out == "out0" else "out0"
        self.daemon.reload(**self.settings())
        assert self.daemon.stats()["reload_error"] is None

    def hear(self, wait_ms=0):
        while self.daemon.sub.poll(wait_ms):
            message = harness.Published.parse(self.daemon.sub.recv_multipart())
            if message.topic == "end/":
                self.ends[message.header["file"]] = message.header

    def has_heard_all(self):
        self.hear()
        return all(str(self.folder / series.file) in self.ends for series in self.unchecked)

    def stop(self):
        self.wait_until_read()
        for series in self.open.values():
            series.close("shutdown")
        self.daemon.stop()
        harness.wait_for(self.has_heard_all, "the ends of the stopped daemon")
        self.launch()

    def play(self, seed):
        chance, mishap = random.Random(seed), MISHAPS[seed % len(MISHAPS)]
        pauses = [True] if mishap == "pause" else []

        def pause():
            """Comes between frames and their values, and lasts longer than these are waited for."""
            if pauses and chance.random() < 0.3 and pauses.pop():
                time.sleep(0.15)
                self.daemon.process.send_signal(signal.SIGSTOP)
                time.sleep(TIMEOUT_S + 0.3)
                self.daemon.process.send_signal(signal.SIGCONT)
                time.sleep(0.15)

        senders = [self.line_after_line(chance, name, pause) for name in ("line", "scan", "dark")]
        due = chance.randint(3, 12)
        for step in itertools.count():
            if not senders or (step == due and mishap == "kill"):
                break
            sender = chance.choice(senders)
            if next(sender, "over") == "over":
                senders.remove(sender)
            if step % due == due - 1 and mishap in ("reload", "move"):
                self.reload(chance, mishap == "move")
            if step == due and mishap == "stop":
                self.stop()
            if step == due and mishap == "stall":
                (self.folder / "stall").touch()
        if mishap == "stall":
            time.sleep(chance.choice([0.1, TIMEOUT_S + 0.3]))
            (self.folder / "stall").unlink(missing_ok=True)
        if mishap == "kill":
            time.sleep(chance.choice([0, 0.003, 0.01, 0.7]) * chance.random())
            self.launch()
        self.check(was_killed=mishap == "kill")

    def check(self, was_killed):
        if not was_killed:
            self.daemon.wait_for(self.has_heard_all, "the ends of all series")
        listed = {one["file"]: one for one in json.loads(self.daemon.get("/series?limit=20"))}
        for series in self.unchecked:
            path = self.folder / series.file
            if path.exists() or not was_killed:
                model.check_file(series, path, was_killed)
            for reports in () if was_killed else (self.ends, listed):
                # A daemon lists only the series of its own run.
                if (
                    reports is self.ends
                    or str(path) in listed
                    or self.ends[str(path)]["run"] == self.daemon.stats()["run"]
                ):
                    assert {key: reports[str(path)][key] for key in series.report()} == series.report()
        for results in self.folder.glob("out*/*.h5"):
            assert any(results == self.folder / series.file for series in self.unchecked)
            results.unlink()
        self.open, self.unchecked, self.ends = {}, [], {}


@pytest.mark.slow
def test_the_daemon_agrees_with_a_plain_model_whatever_happens(tmp_path):
    first = int(os.environ.get("SCATTERD_MODEL_SEED", "0"))
    deadline = time.monotonic() + float(os.environ.get("SCATTERD_MODEL_SECONDS", "0"))
    beamline = Beamline(tmp_path.resolve())
    with beamline.running:
        beamline.launch()
        for seed in itertools.count(first):
            if seed >= first + 2 * len(MISHAPS) and time.monotonic() > deadline:
                break
            print(f"seed {seed}")
            beamline.play(seed)
        beamline.daemon.stop()
    print(f"{next(beamline.numbers)} series agree")
