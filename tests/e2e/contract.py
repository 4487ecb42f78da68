"""Small series for the tests of the native protocol's contract, and the promise that each must keep."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np
from harness import Daemon, Heard, Json, write_poni

SHAPE = (24, 37)
THRESHOLD = 10
STATES = {".": "missing", "d": "done", "c": "corrupt", "s": "shed"}


def config(folder: Path, **sections: object) -> Json:
    """With no solid angle and no splitting, a frame's sums over all bins are those of its valid pixels."""
    return {
        "geometry": write_poni(folder / "geometry.poni", SHAPE),
        "corrections": {"solid_angle": False},
        "integrations": [{"name": "q", "bins": 12, "split": "no", "errors": "poisson"}],
        "events": {"threshold": THRESHOLD},
        "values": ["rotation", "temperature"],
        "series": {"grace_s": 0.3},
    } | sections


def frame(seed: int, dtype: str = "int32") -> np.ndarray:
    return np.random.default_rng(seed).poisson(5, SHAPE).astype(dtype)


def send(daemon: Daemon, series: str, ids: Iterable[int], **keys: object) -> None:
    """Sends `frame(id)` for each id, in one message."""
    ids = list(ids)
    daemon.send_frames(series, [frame(i) for i in ids], ids=ids, **keys)


def start(daemon: Daemon, series: str, link: int = 0, **keys: object) -> None:
    daemon.send({"type": "start", "series": series} | keys, link=link)


def end(daemon: Daemon, series: str, frames: int | None, link: int = 0) -> None:
    daemon.send({"type": "end", "series": series, "frames": frames}, link=link)


def wait_for_total(daemon: Daemon, series: str, total: str, count: int) -> None:
    def reached() -> bool:
        return any(
            s["series"] == series and s["totals"][total] == count for s in daemon.stats()["open_series"]
        )

    daemon.wait_for(reached, f"{count} {total} in {series}")


def wait_for_rows(daemon, path, count):
    def flushed():
        with contextlib.suppress(OSError), h5py.File(path, swmr=True) as file:
            return (file["entry/ledger/state"][()] == 1).sum() >= count

    daemon.wait_for(flushed, f"{count} rows in the file")


def check(heard: Heard, reason: str, rows: str, **totals: int) -> None:
    """Requires that the subscriber and the file both have `frame(id)` in each done row, and nothing else.

    `rows` has a letter of STATES for each row; `totals` are those that do not follow from it.
    """
    report = heard.end
    expected = (
        dict.fromkeys(report["totals"], 0) | {name: rows.count(c) for c, name in STATES.items()} | totals
    )
    expected["received"] = sum(expected[key] for key in ("done", "corrupt", "duplicate", "refused", "shed"))
    assert (report["reason"], report["length"], report["totals"]) == (reason, len(rows), expected)
    assert report["write_error"] is None
    assert [message.topic for message in heard.messages].count("start/") == 1
    assert heard.messages[0].topic == "start/"

    done = [i for i, letter in enumerate(rows) if letter == "d"]
    assert sorted(i for message in heard.on("events/") for i in message.header["ids"]) == done
    with h5py.File(report["file"]) as file:
        ledger = file["entry/ledger"]
        assert "".join(list(STATES)[state] for state in ledger["state"][()]) == rows
        assert {name: total[()] for name, total in ledger["totals"].items()} == expected
        assert (ledger["reason"].asstr()[()], ledger["length"][()]) == (reason, len(rows))
        assert ledger["first_error"].asstr()[()] == (report["first_error"] or "")
        assert all(len(values) == len(rows) for values in file["entry/values"].values())
        if done:
            _check_patterns(heard, file["entry/q/data"], done, len(rows))
            _check_events(heard, file["entry/events"], done)


def _check_patterns(heard: Heard, data: h5py.Group, done: list[int], length: int) -> None:
    pattern = heard.pattern("q")
    assert pattern["ids"].tolist() == done
    assert pattern["sum_signal"].sum(axis=1).tolist() == [frame(i).sum() for i in done]
    for published, stored in ({"intensity": "I", "sigma": "I_errors", "count": "count"}).items():
        expected = np.full((length, len(pattern["radial"])), np.nan, np.float32)
        expected[done] = pattern[published]
        np.testing.assert_array_equal(data[stored][()], expected)


def _check_events(heard: Heard, events: h5py.Group, done: list[int]) -> None:
    published = heard.events()
    starts, lengths = events["start"][()].tolist(), events["length"][()].tolist()
    assert sum(lengths) == len(events["pixels"])
    for i in done:
        pixels = np.flatnonzero(frame(i) >= THRESHOLD)
        expected = (pixels, frame(i).ravel()[pixels])
        stored = [events[name][starts[i] : starts[i] + lengths[i]] for name in ("pixels", "counts")]
        np.testing.assert_array_equal(published[i], expected)
        np.testing.assert_array_equal(stored, expected)
