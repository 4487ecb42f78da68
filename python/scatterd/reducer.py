"""The daemon's pipeline in this process."""

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .frames import as_frames, is_encoded, name_of
from .settings import config_of_keywords, config_of_mapping, plain_config

if TYPE_CHECKING:
    from . import _engine


@dataclass(frozen=True)
class Batch:
    """The results of one call, with a row for each frame.

    The arrays are numpy views of the library's memory, which `numpy.from_dlpack` and `torch.from_dlpack` take
    with no copy; or pyopencl arrays. They stay valid for as long as they are held.
    """

    patterns: dict[str, dict[str, Any]]
    """By the integration's name, and the array's published name."""
    events: dict[str, Any]
    """`offsets`, `pixels`, `counts` and `left_out`, if the config has events."""
    values: dict[str, Any]
    """The values that stages compute, such as scalars and windows."""
    bad_monitor: Any
    errors: dict[int, str]
    """Why each corrupt frame is so. Its rows are NaN."""
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Every column and axis, by its group and its name. A group with ragged columns also has `offsets`."""

    def __getitem__(self, array: str) -> Any:
        """An array of the one integration, such as "radial", "intensity" or "sigma"."""
        if len(self.patterns) != 1:
            raise KeyError(f"take it from one of the patterns: {list(self.patterns)}")
        return next(iter(self.patterns.values()))[array]


def _library() -> Any:
    try:
        from . import _engine
    except ImportError as error:
        raise ImportError(f"scatterd was installed as a client only, or lacks a library: {error}") from error
    return _engine


class Reducer:
    """Reduces frames on the GPU, with the GIL released, to the same bits as the daemon.

        reducer = Reducer("lab6.poni", bins=1000, errors="poisson", corrections={"mask": mask})
        batch = reducer(stack)

    `geometry` is a PONI file or a pyFAI integrator, with its detector's mask, dark and flat. A keyword is a
    section of the config if there is one of its name, and else a key of the one integration. An image may be
    a file or an array. Bad input raises ValueError.
    """

    _reducer: "_engine.Reducer"

    def __init__(self, geometry: Any = None, **settings: Any) -> None:
        self._load(config_of_keywords(settings | {"geometry": geometry}))

    def _load(self, config: Mapping[str, Any]) -> None:
        with tempfile.TemporaryDirectory(prefix="scatterd-") as folder:  # the library reads its files at once
            self._reducer = _library().Reducer(json.dumps(plain_config(config, Path(folder))), ".")
        self._queue: Any = None

    @classmethod
    def from_config(cls, config: str | os.PathLike[str] | Mapping[str, Any]) -> Self:
        """From a daemon's config, or its file. Sockets, output files, averages, images and g2 are unused."""
        made = cls.__new__(cls)
        if isinstance(config, Mapping):
            made._load(config_of_mapping(config))
        else:
            made._reducer, made._queue = _library().Reducer.from_file(os.fspath(config)), None
        return made

    @property
    def device(self) -> str:
        return self._reducer.device

    @property
    def queue(self) -> Any:
        """A pyopencl queue in the library's context."""
        if self._queue is None:
            import pyopencl

            self._queue = pyopencl.CommandQueue(pyopencl.Context.from_int_ptr(self._reducer.cl_context))
        return self._queue

    def __call__(
        self,
        frames: Iterable[Any],
        *,
        encoding: str | None = None,
        shape: tuple[int, ...] | None = None,
        dtype: DTypeLike | None = None,
        monitors: ArrayLike | None = None,
        on_device: bool = False,
    ) -> Batch:
        """`frames` is a stack, one frame, or chunks of bytes with their `encoding` and `dtype`.

        With `on_device`, each column that has more than one number for a frame is a pyopencl array on
        `queue`. Corrupt frames give a warning, and are in the batch's `errors`.
        """
        chunks = [frames] if is_encoded(frames) or getattr(frames, "ndim", 0) == 2 else list(frames)
        if not chunks:
            raise ValueError("there are no frames")
        if encoding is None and is_encoded(chunks[0]):
            raise ValueError("give the chunks' encoding: bslz4, bszstd, lz4, byte_offset, cbf, events or raw")
        if encoding is None:
            arrays = as_frames(chunks)
            chunks, encoding, shape, dtype = list(arrays), "raw", arrays[0].shape, arrays[0].dtype
        if dtype is None and encoding.lower() != "cbf":
            raise ValueError("give the chunks' dtype")
        numbers = [] if monitors is None else np.ravel(monitors).astype(float).tolist()
        found, errors = self._reducer.reduce(chunks, encoding, shape, name_of(dtype), numbers, on_device)
        if errors:
            row = min(errors)
            warnings.warn(
                f"{len(errors)} frames are corrupt; frame {row}: {errors[row]}", RuntimeWarning, stacklevel=2
            )
        tree: dict[str, Any] = {"pattern": {}, "events": {}, "values": {}, "columns": {}}
        for path, array in found.items():
            *groups, name = path.split("/")
            place = tree
            for group in groups:
                place = place.setdefault(group, {})
            place[name] = self._as_array(array)
        columns = tree["pattern"] | tree["columns"]
        columns |= {group: tree[group] for group in ("events", "values") if tree[group]}
        return Batch(tree["pattern"], tree["events"], tree["values"], tree["bad_monitor"], errors, columns)

    def _as_array(self, array: "_engine.Array") -> Any:
        if not array.on_device:
            return np.frombuffer(memoryview(array), array.dtype).reshape(array.shape)
        import pyopencl.array

        data = pyopencl.Buffer.from_int_ptr(array.cl_mem) if array.cl_mem else None
        return pyopencl.array.Array(self.queue, tuple(array.shape), array.dtype, data=data)
