"""Result files, also while they are being written."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np
from numpy.typing import NDArray

_STORED = {"intensity": "I", "sigma": "I_errors"}


class _StoredGroup(NamedTuple):
    """A column group's path below /entry, and the names of its columns."""

    path: str
    fixed: list[str]
    ragged: list[str]


def _find_group(entry: h5py.Group, name: str) -> _StoredGroup | None:
    member = entry.get(name)
    if not isinstance(member, h5py.Group):
        return None
    if name == "values":
        return _StoredGroup(name, list(member), [])
    if "reduction" in member:
        arrays = [array for array in member.get("data", ()) if not array.endswith("_axis")]
        return _StoredGroup(f"{name}/data", arrays, [])
    fixed, ragged = (list(member.attrs.get(f"{kind}_columns", ())) for kind in ("fixed", "ragged"))
    if fixed or ragged:
        return _StoredGroup(name, fixed, ragged)
    # Release 0.1 wrote its events without the two attributes.
    return _StoredGroup(name, ["left_out"], ["pixels", "counts"]) if name == "events" else None


def _cells(items: h5py.Dataset, starts: NDArray[Any], lengths: NDArray[Any]) -> Any:
    """Cuts a ragged column into its frames' cells, in lists that are nested as `starts` is."""
    if starts.ndim == 0:
        return items[int(starts) : int(starts) + int(lengths)]
    return [_cells(items, start, length) for start, length in zip(starts, lengths, strict=True)]


class Result:
    """A result file. The row is the frame's id; in a stack of series, the line comes first.

    It shows the rows that were there when it was opened, or at the latest `refresh`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            self.file = h5py.File(path, "r")
        except FileNotFoundError:
            raise
        except OSError:
            self.file = h5py.File(path, "r", swmr=True)
        self._datasets: dict[str, h5py.Dataset] = {}
        self._groups: dict[str, _StoredGroup] = {}
        try:
            if self.file.attrs.get("creator") != "scatterd" or not any(
                f"entry/{name}" in self.file for name in ("ledger", "xpcs")
            ):
                raise ValueError(f"{path} is no result file of scatterd")
            if self.file.attrs["format_version"] != 1:
                raise ValueError(f"{path} has a later format; upgrade this package")
            self.refresh()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    def refresh(self) -> None:
        """The ledger is read before any data, so a row that it calls done is whole."""
        self.reason = self._text("ledger/reason") or None
        """Why the series closed; None while it is open."""
        has_rows = "entry/ledger" in self.file
        self.state: NDArray[np.uint8] = (
            self._dataset("ledger/state")[()] if has_rows else np.zeros(0, np.uint8)
        )
        """0 missing, 1 done, 2 corrupt, 3 shed. The file of `scatter correlate` has no rows."""

    @property
    def verdict(self) -> str | None:
        """Is "whole", or lists what is wrong, such as "lost_frames, bad_monitors"; None while it is open."""
        if self.reason is None:
            return None
        if "entry/ledger/verdict" in self.file:
            return self._text("ledger/verdict")
        # Release 0.1 stored no verdict.
        flaws = {
            "lost_frames": not self.done.all() or self._dataset("ledger/totals/refused")[()],
            "early_end": self.reason not in ("complete", "end", "merged")
            or self._dataset("ledger/totals/not_taken")[()],
            "bad_monitors": self._rows("ledger/bad_monitor")[self.done].any(),
            "left_out": self._dataset("ledger/totals/events_left_out")[()],
        }
        return ", ".join(word for word, holds in flaws.items() if holds) or "whole"

    @property
    def done(self) -> NDArray[np.bool_]:
        return np.equal(self.state, 1)

    @property
    def series(self) -> str:
        return self._text("title")

    @property
    def meta(self) -> Any:
        return json.loads(self._text("meta") or "null")

    @property
    def integrations(self) -> list[str]:
        return [
            name
            for name, member in self.file["entry"].items()
            if isinstance(member, h5py.Group) and "reduction" in member
        ]

    @property
    def values(self) -> dict[str, NDArray[np.float64]]:
        return {name: self._rows(f"values/{name}") for name in self.file.get("entry/values", ())}

    @property
    def revision(self) -> NDArray[np.uint32]:
        """For each done frame, the key in `revisions` of what it was reduced with."""
        if "entry/ledger/revision" not in self.file:
            return np.zeros(self.state.shape, np.uint32)
        return self._rows("ledger/revision")

    @property
    def revisions(self) -> dict[int, dict[str, Any]]:
        """The `config`, the `poni` text and the `checksums` of the correction images, for each revision."""
        if "entry/process/revisions" in self.file:
            lines = self._dataset("process/revisions")[()].tobytes().split(b"\n")[:-1]
            records = [json.loads(line) for line in lines]
        else:
            sums = {
                role: self._text(f"process/checksums/{role}")
                for role in self.file.get("entry/process/checksums", ())
            }
            records = [
                {
                    "revision": 0,
                    "config": self._text("process/config"),
                    "poni": self._text("process/poni"),
                    "checksums": sums,
                }
            ]
        return {record["revision"]: record | {"config": json.loads(record["config"])} for record in records}

    @property
    def columns(self) -> dict[str, list[str]]:
        """The names of the columns in each group. The values and each integration are groups too."""
        groups = {name: self._group(name) for name in self.file["entry"]}
        return {name: group.fixed + group.ragged for name, group in groups.items() if group}

    def column(self, group: str, name: str, rows: Any = slice(None)) -> Any:
        """A column of any group, or one of the group's axes.

        `rows` is a frame's id or a slice; in a stack it chooses lines, or is (line, frame). A fixed column
        comes as one array. A ragged column comes as an array for one frame, and as a list of them for
        several; the array of a frame that is not done is empty.
        """
        found = self._group(group)
        if found is None:
            raise KeyError(f"{group} is none of the file's column groups: {list(self.columns)}")
        if name in found.ragged:
            starts, lengths = (self._rows(f"{found.path}/{index}", rows) for index in ("start", "length"))
            return _cells(self._dataset(f"{found.path}/{name}"), starts, lengths * (self.state[rows] == 1))
        for stored in (name, _STORED.get(name)):
            if stored in found.fixed:
                return self._rows(f"{found.path}/{stored}", rows)
        axis = f"{found.path}/{name.removesuffix('_axis')}_axis"
        if f"entry/{axis}" not in self.file:
            raise KeyError(f"{name} is none of the columns of {group}: {found.fixed + found.ragged}")
        return np.asarray(self._dataset(axis)[()])

    def pattern(
        self, array: str = "intensity", integration: str | None = None, rows: Any = slice(None)
    ) -> NDArray[Any]:
        """An array by its published name, such as "sigma" or "radial". `rows` is a frame's id or a slice."""
        if integration is None:
            if len(self.integrations) != 1:
                raise ValueError(f"name one of the file's integrations: {self.integrations}")
            integration = self.integrations[0]
        return np.asarray(self.column(integration, array, rows))

    def events(self, frame: int | tuple[int, int]) -> tuple[NDArray[np.uint32], NDArray[Any]]:
        """The frame's pixels, as row-major indices, and their counts."""
        if self.state[frame] != 1:
            raise LookupError(f"frame {frame} is not done")
        if self.column("events", "left_out", frame):
            raise LookupError(f"frame {frame} was past events.max_fill, so its events were left out")
        return self.column("events", "pixels", frame), self.column("events", "counts", frame)

    def g2(self) -> dict[str, NDArray[Any]]:
        """As it is published: `lags` in frames, and `g2` and `g2_err` with a row for each region.

        Where they are known, it also has `lag_times` in seconds, and the `radial` position of each ring.
        With a fit it has `fit_rate`, `fit_contrast`, `fit_baseline` and `fit_stretch`, each also with
        `_error`, and `fit_chi2` and `fit_state`. Rates are per second if there are `lag_times`, and else per
        frame. `hot_pixels` has the row and column of each, once the series has ended.
        """
        stored = {"lags": "data/delay_difference", "g2": "data/g2", "g2_err": "data/g2_derr"}
        optional = {"lag_times": "data/delay_time", "radial": "instrument/masks/dynamic_q_list"}
        stored |= {name: path for name, path in optional.items() if f"entry/xpcs/{path}" in self.file}
        stored |= {f"fit_{name}": f"fit/{name}" for name in self.file.get("entry/xpcs/fit", ())}
        arrays = {name: self._dataset(f"xpcs/{path}")[()].T for name, path in stored.items()}
        if "entry/xpcs/hot_pixels" in self.file:
            arrays["hot_pixels"] = self._dataset("xpcs/hot_pixels")[()]
        return arrays

    def _group(self, name: str) -> _StoredGroup | None:
        if name not in self._groups and (group := _find_group(self.file["entry"], name)):
            self._groups[name] = group
        return self._groups.get(name)

    def _dataset(self, path: str) -> h5py.Dataset:
        # HDF5 cannot refresh a dataset that is open twice.
        if path not in self._datasets:
            dataset = self.file[f"entry/{path}"]
            # HDF5 would give NaN or zeros for an absent part of a merged file, without a word.
            for name in (
                {source.file_name for source in dataset.virtual_sources()} if dataset.is_virtual else ()
            ):
                part = Path(self.file.filename).parent / name.replace("%%", "%")
                if not part.exists():
                    raise FileNotFoundError(f"{self.file.filename} needs its part {part}")
            self._datasets[path] = dataset
        if self.file.swmr_mode and not self._datasets[path].is_virtual:
            self._datasets[path].refresh()
        return self._datasets[path]

    def _rows(self, path: str, rows: Any = slice(None)) -> NDArray[Any]:
        if isinstance(rows, tuple):
            return np.asarray(self._dataset(path)[rows])
        chosen = range(len(self.state))[rows]
        index = slice(chosen.start, chosen.stop, chosen.step) if isinstance(chosen, range) else chosen
        return np.asarray(self._dataset(path)[index])

    def _text(self, path: str) -> str:
        return str(self._dataset(path).asstr()[()]) if f"entry/{path}" in self.file else ""
