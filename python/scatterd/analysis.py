"""Backgrounds, fits, phases and late monitors for result files."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .results import Result
from .settings import config_of_keywords, plain_config

PathLike = str | os.PathLike[str]


def _program() -> str:
    """Gives the `scatter` that was installed with this package, or else the one on the PATH."""
    found = shutil.which(
        "scatter", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    )
    if found is None:
        raise FileNotFoundError("analyze needs the program scatter, which is not on the PATH")
    return found


def _write_table(values: Mapping[str, ArrayLike], path: Path) -> Path:
    header = ",".join('"' + name.replace('"', '""') + '"' for name in values)
    columns = np.column_stack([np.asarray(column, float) for column in values.values()])
    np.savetxt(path, columns, "%.17g", ",", header=header, comments="", encoding="utf-8")
    return path


def analyze(
    files: PathLike | Iterable[PathLike],
    output: PathLike,
    config: PathLike | None = None,
    *,
    table: PathLike | Mapping[str, ArrayLike] | None = None,
    by_time: bool = False,
    follow: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Result:
    """Runs `scatter analyze`, and opens its output.

        result = analyze("ramp.h5", "fitted.h5", phases=[{"name": "ceria", "cif": "CeO2.cif"}])

    Give either a `config` file, or keywords as a Reducer takes them. `table` has monitors and values, as a
    file or as columns by their names. Bad input raises ValueError.
    """
    if (config is None) == (not settings):
        raise TypeError("give either a config or settings")
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    with tempfile.TemporaryDirectory(prefix="scatterd-") as name:
        folder = Path(name)
        text = None
        if config is None:
            # A config on standard input has its paths relative to the working folder.
            config, text = "-", json.dumps(plain_config(config_of_keywords(settings), folder))
        if isinstance(table, Mapping):
            table = _write_table(table, folder / "values.csv")
        options = {"config": config, "output": output, "values": table}
        flags = {"by-time": by_time, "follow": follow, "overwrite": overwrite}
        command = [_program(), "analyze"]
        command += [f"--{key}={os.fspath(value)}" for key, value in options.items() if value is not None]
        command += [f"--{key}" for key, is_set in flags.items() if is_set]
        ended = subprocess.run(
            [*command, "--", *paths],
            input=text,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if ended.returncode != 0:
        raise ValueError(ended.stderr.strip().rpartition("scatter: ")[2])
    for line in ended.stderr.splitlines():
        if " warning: " in line:
            warnings.warn(line.partition(" warning: ")[2], stacklevel=2)
    return Result(output)
