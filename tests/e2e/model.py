"""A plain model of what the daemon makes of one series' messages, and the comparison of a file with it."""

from dataclasses import dataclass, field

import numpy as np
import stacks
from contract import frame

MISSING, DONE, CORRUPT = 0, 1, 2


@dataclass
class Row:
    state: int
    flat: float = 1
    temperature: float = np.nan


@dataclass
class Series:
    """`number` is unique, and names the file. The settings are those under which the series opened."""

    name: str
    number: int
    announced: int | None
    folder: str
    threshold: int
    names_temperature: bool
    continuation: bool = False
    rows: dict[int, Row] = field(default_factory=dict)
    late: dict[tuple[int, str], float] = field(default_factory=dict)
    duplicates: int = 0
    refused: int = 0
    stated_length: int = 0
    closed_by: str | None = None

    def pixels(self, row):
        return frame(1000 * self.number + row)

    def take_frame(self, row, is_good, flat, temperature):
        if self.announced is not None and row >= self.announced:
            self.refused += 1
            return
        self.duplicates += row in self.rows
        if row not in self.rows or (is_good and self.rows[row].state != DONE):
            self.rows[row] = Row(DONE if is_good else CORRUPT, flat, temperature)

    def take_value(self, row, name, value):
        self.late.setdefault((row, name), value)

    def close(self, by):
        self.closed_by = self.closed_by or by

    @property
    def file(self):
        return f"{self.folder}/{self.number}{'_0001' if self.continuation else ''}.h5"

    @property
    def states(self):
        length = max(max(self.rows, default=-1) + 1, self.stated_length)
        return [self.rows[row].state if row in self.rows else MISSING for row in range(length)]

    @property
    def done(self):
        return [row for row, state in enumerate(self.states) if state == DONE]

    def value(self, row, name):
        return self.late.get((row, name), np.nan)

    def has_monitor(self, row):
        return self.value(row, "monitor") > 0

    def report(self):
        """What `end/`, `/series` and the file's ledger must say."""
        states, has_end = self.states, self.closed_by == "end"
        missing, corrupt = states.count(MISSING), states.count(CORRUPT)
        not_taken = max((self.announced or 0) - len(states), 0)
        reason = "complete" if has_end and not missing else self.closed_by
        flaws = {
            "lost_frames": corrupt or self.refused or (missing and not self.continuation),
            "early_end": not_taken or (not has_end and self.announced is None),
            "bad_monitors": not all(map(self.has_monitor, self.done)),
            "missing_values": any(np.isnan(self.value(row, "rotation")) for row in self.done),
            "part": self.continuation and (missing or reason != "complete"),
        }
        totals = {
            "done": len(self.done),
            "corrupt": corrupt,
            "duplicate": self.duplicates,
            "refused": self.refused,
        }
        totals |= {"received": sum(totals.values()), "missing": missing, "not_taken": not_taken}
        return {
            "reason": reason,
            "verdict": ", ".join(word for word, holds in flaws.items() if holds) or "whole",
            "length": len(states),
            "totals": totals | {"late": 0, "shed": 0, "events_left_out": 0},
        }


def check_row(series, stored, row):
    pixels, given, monitor = series.pixels(row), series.rows[row], series.value(row, "monitor")
    assert given.state == DONE and stored["q/data/sum_signal"][row].sum() == pixels.sum()
    assert stored["ledger/bad_monitor"][row] == (not series.has_monitor(row))
    if series.has_monitor(row):
        assert stored["q/data/sum_normalization"][row].sum() == pixels.size * given.flat * monitor
        expected = stored["q/data/sum_signal"][row] / stored["q/data/sum_normalization"][row]
        np.testing.assert_allclose(stored["q/data/I"][row], expected, rtol=1e-6)
    else:
        assert np.isnan(stored["q/data/I"][row]).all()
    lit = np.flatnonzero(pixels >= series.threshold)
    np.testing.assert_array_equal(stacks.events_of(stored, row), (lit, pixels.ravel()[lit]))
    values = {"monitor": monitor, "rotation": series.value(row, "rotation")}
    if series.names_temperature or not np.isnan(given.temperature):
        values["temperature"] = given.temperature
    assert {name[7:] for name in stored if name.startswith("values/")} == {"time", *values}
    np.testing.assert_array_equal([stored[f"values/{name}"][row] for name in values], list(values.values()))


def check_file(series, path, was_killed):
    """A killed daemon's file may lack any of its rows, but has no wrong one."""
    stored = stacks.read(path)
    assert stored["title"].decode() == series.name and stored["ledger/continuation"] == series.continuation
    for row in np.flatnonzero(stored["ledger/state"] == DONE):
        check_row(series, stored, int(row))
    texts = {key: stored[f"ledger/{key}"].decode() for key in ("reason", "verdict")}
    if was_killed and texts["reason"] == "interrupted":
        assert "early_end" in texts["verdict"]
        return
    totals = {name: stored[f"ledger/totals/{name}"] for name in series.report()["totals"]}
    assert texts | {"length": stored["ledger/length"], "totals": totals} == series.report()
    assert stored["ledger/state"].tolist() == series.states
    if pooled := list(filter(series.has_monitor, series.done)):
        assert stored["q/series_average/frames"].tolist() == [len(pooled)]
        assert stored["q/series_average/sum_signal"].sum() == sum(series.pixels(row).sum() for row in pooled)
