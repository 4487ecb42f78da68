"""An ophyd-async device whose data are the daemon's result files. The manual: docs/reference/bluesky.md."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from bluesky.protocols import StreamAsset
from ophyd_async.core import (
    DetectorAcquireLogic,
    DetectorDataLogic,
    DetectorTriggerLogic,
    Device,
    PathProvider,
    SignalR,
    SignalRW,
    StandardDetector,
    StreamResourceDataProvider,
    StreamResourceInfo,
    soft_signal_r_and_setter,
)

from .control import Control, Json, Refused, SeriesIncomplete

POLL_S = 0.05


def _clean(setting: Any) -> Any:
    """The daemon gives its config as it was typed, with keys in any letter case and null for absent ones."""
    if isinstance(setting, dict):
        return {key.lower(): _clean(value) for key, value in setting.items() if value is not None}
    return [_clean(item) for item in setting] if isinstance(setting, list) else setting


def _pattern_shape(integration: Json) -> tuple[int | None, ...]:
    if "regions" in integration or "matrix" in integration:
        return (None,)  # Only their files tell.
    rows = integration.get("second_axis", {}).get("bins", integration.get("azimuth_bins"))
    bins = int(integration.get("bins", 1000))
    return (int(rows), bins) if rows else (bins,)


def _datasets(config: Json, further_values: Sequence[str]) -> Iterator[tuple[str, str, tuple[Any, ...], str]]:
    """Gives the key, the path, a row's shape and the type of what the config writes for every frame."""
    yield "state", "ledger/state", (), "|u1"
    values = ["time", "monitor", *config.get("values", ()), *further_values]
    values += [scalar["name"] for scalar in config.get("scalars", ())]
    for integration in config.get("integrations", ()):
        name, write = integration["name"], integration.get("write", {})
        values += [window["name"] for window in integration.get("windows", ())]
        arrays = [array.lower() for array in write.get("arrays", ("intensity", "sigma"))]
        has_errors = integration.get("errors", "azimuthal" if "sigma_clip" in integration else "none")
        if write.get("every", 1) == 1 and "intensity" in arrays:
            yield name, f"{name}/data/I", _pattern_shape(integration), "<f4"
        if write.get("every", 1) == 1 and "sigma" in arrays and has_errors.lower() != "none":
            yield f"{name}-sigma", f"{name}/data/I_errors", _pattern_shape(integration), "<f4"
    for name in dict.fromkeys(values):
        yield name, f"values/{name}", (), "<f8"


def _rows_in(series: Json) -> int:
    """A missing frame has a row too, but while frames are on the device it cannot be told from them."""
    totals = series["totals"]
    settled = totals["done"] + totals["corrupt"] + totals["shed"]
    return int(
        series["length"]
        if totals["received"] == settled + totals["duplicate"] + totals["refused"]
        else settled
    )


def _flaws_of(series: Json) -> list[str]:
    """The words of the verdict, or of an open series those that are known already."""
    if series["verdict"]:
        return [word for word in series["verdict"].split(", ") if word != "whole"]
    known = {
        "lost_frames": any(series["totals"][count] for count in ("corrupt", "shed", "refused")),
        "bad_monitors": series["bad_monitors"],
        "write_failed": series["write_error"],
    }
    return [word for word, holds in known.items() if holds]


class _Documents(StreamResourceDataProvider):
    """The documents of one file. `checked_path` gives its path, or raises if the series is flawed."""

    def __init__(
        self,
        folder_uri: str | None,
        file: str,
        resources: Sequence[StreamResourceInfo],
        rows: SignalR[int],
        checked_path: Callable[[], PurePosixPath],
    ) -> None:
        super().__init__(file, resources, "application/x-hdf5", rows)
        self._folder_uri, self._checked_path = folder_uri, checked_path

    async def make_stream_docs(
        self, collections_written: int, collections_per_event: int
    ) -> AsyncIterator[StreamAsset]:
        if not collections_written:
            return
        # The daemon overwrites nothing, so the file may have another name than was asked for.
        path = self._checked_path()
        folder = self._folder_uri or f"file://localhost{quote(str(path.parent))}/"
        for bundle in self.bundles:
            bundle.stream_resource_doc["uri"] = folder + quote(path.name)
        async for document in super().make_stream_docs(collections_written, collections_per_event):
            yield document


class ScatterdWriter(Device, DetectorDataLogic):
    """The daemon as a detector's file writer: one series and one file from `prepare` until `unstage`.

    `control` needs the token. The folder of the `path_provider` must lie in the config's `write.directory`;
    without one, the file gets a random name there. `capture` is the PV of that name of scatter-epics, if the
    frames come that way. `values` are those to point at beside the config's. A verdict with other words than
    those to `tolerate` raises SeriesIncomplete, and none within `timeout` seconds raises TimeoutError.
    """

    def __init__(
        self,
        control: Control,
        path_provider: PathProvider | None = None,
        *,
        capture: SignalRW[bool] | None = None,
        values: Sequence[str] = (),
        tolerate: Collection[str] = (),
        timeout: float = 60,
        name: str = "",
    ) -> None:
        self._control, self._path_provider, self._timeout = control, path_provider, timeout
        self._values = [values] if isinstance(values, str) else list(values)
        self._tolerated = {tolerate} if isinstance(tolerate, str) else set(tolerate)
        self.capture = capture
        self.rows, self._set_rows = soft_signal_r_and_setter(int)
        self.file, self._set_file = soft_signal_r_and_setter(str)
        self.verdict, self._set_verdict = soft_signal_r_and_setter(str)
        self._asked_for = ""
        self._series: Json = {}
        self._watcher: asyncio.Task[None] | None = None
        super().__init__(name=name)

    async def prepare_unbounded(self, datakey_name: str) -> StreamResourceDataProvider:
        config = _clean(await asyncio.to_thread(self._control.config))
        resources = [
            StreamResourceInfo(
                data_key=f"{datakey_name}-{key}",
                shape=shape,
                chunk_shape=(),
                dtype_numpy=dtype,
                parameters={"dataset": f"/entry/{path}", "swmr": True},
                source=f"scatterd:/entry/{path}",
            )
            for key, path, shape, dtype in _datasets(config, self._values)
        ]
        if len({resource.data_key for resource in resources}) < len(resources):
            raise ValueError('each integration and value needs a name of its own, which is not "state"')
        file, folder_uri = self._choose_file(config, datakey_name)
        if self.capture:
            await self.capture.set(False)
        await asyncio.to_thread(self._control.name_next_file, file)
        self._asked_for, self._series = file, {}
        self._set_rows(0)
        self._set_file("")
        self._set_verdict("")
        self._watcher = asyncio.create_task(self._watch())
        if self.capture:
            await self.capture.set(True)
        return _Documents(folder_uri, file, resources, self.rows, self._checked_path)

    async def stop(self) -> None:
        """Waits until the series' file is closed."""
        if self._watcher is None:
            return
        self._watcher.cancel()
        self._watcher = None
        if self.capture:
            await self.capture.set(False)
        elif await self._look() is None:  # No frame was taken, and the name must not go to somebody else's.
            await asyncio.to_thread(self._control.forget_next_file)
            return
        series = await self._look(self._timeout)
        if series is None or series["state"] != "closed":
            raise TimeoutError(f"the series of {self._asked_for} has not ended within {self._timeout} s")
        self._checked_path()

    def _choose_file(self, config: Json, datakey_name: str) -> tuple[str, str | None]:
        """Gives a path inside the daemon's folder, and the URI by which readers know that file's folder."""
        if "write" not in config:
            raise ValueError("the daemon writes no files: its config has no `write`")
        if self._path_provider is None:
            return f"{uuid.uuid4()}.h5", None
        info, root = self._path_provider(datakey_name), PurePosixPath(config["write"]["directory"])
        if not info.directory_path.is_relative_to(root):
            raise ValueError(f"{info.directory_path} is not inside the daemon's write.directory, {root}")
        return str(info.directory_path.relative_to(root) / f"{info.filename}.h5"), info.directory_uri

    async def _look(self, wait: float = 0) -> Json | None:
        named = await asyncio.to_thread(self._control.next_file, wait)
        if named["file"] != self._asked_for:
            raise LookupError(
                f"the daemon has lost the name {self._asked_for}: it has restarted, or got another"
            )
        if series := named["series"]:
            self._series = series
            self._set_file(series["file"] or "")
            self._set_verdict(series["verdict"] or "")
        return series or None

    async def _watch(self) -> None:
        """If the daemon is gone, the rows stand still until the detector times out. `stop` then says why."""
        rows = 0
        while True:
            with contextlib.suppress(OSError, Refused, LookupError):
                series = await self._look()
                if series and (series["file"] or series["write_error"]) and _rows_in(series) > rows:
                    self._set_rows(rows := _rows_in(series))
            await asyncio.sleep(POLL_S)

    def _checked_path(self) -> PurePosixPath:
        series, flaws = self._series, _flaws_of(self._series)
        if set(flaws) - self._tolerated or not series["file"]:
            raise SeriesIncomplete(series | {"verdict": ", ".join(flaws)})
        return PurePosixPath(series["file"])


class ScatterdDetector(StandardDetector):
    """A detector that gives the daemon's results. The `logics` trigger the camera whose frames it gets.

    A `driver` with the signals that they use is named and connected with the detector.
    """

    def __init__(
        self,
        writer: ScatterdWriter,
        *logics: DetectorTriggerLogic | DetectorAcquireLogic,
        driver: Device | None = None,
        name: str = "",
    ) -> None:
        self.scatterd = writer
        self.driver = driver
        self.add_detector_logics(writer, *logics)
        super().__init__(name=name)
