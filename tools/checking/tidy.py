"""Runs clang-tidy on the units that the given C++ files are part of, and remembers which were clean.

usage: python -m tools.checking.tidy BUILD_FOLDER FILE...

A unit is a source file, or a header that no source includes. It is checked again only when its checksum is
new. The checksum covers the unit, the project's headers that it includes, its flags, .clang-tidy, and the
version and options of clang-tidy.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from tools.checking import ROOT

# Version 22 does not search the system's headers, which takes version 14 longer than parsing them.
PROGRAM = os.environ.get("CLANG_TIDY", "clang-tidy-22")

# The static analyser follows the paths through a function until it has used this many steps. With its default
# of 225,000 it takes two thirds of the time. With 35,000 it misses a null pointer behind one fmt::format.
ANALYSER_OPTIONS = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=50000")

CLEAN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "scatterd-tidy"

# A file that the build does not compile is checked with the flags of this one, which can include anything.
DEFAULT_FLAGS_FROM = ROOT / "tools" / "scatter" / "main.cpp"


@functools.cache
def included_by(file: Path, folders: tuple[Path, ...]) -> frozenset[Path]:
    """Gives the files that `file` includes from its own folder or from `folders`, whatever `#if` says."""
    names = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE)
    places = (folder / name for name in names for folder in (file.parent, *folders))
    return frozenset(place.resolve() for place in places if place.is_file())


@dataclass
class Unit:
    file: Path
    flags: list[str]

    @functools.cached_property
    def inputs(self) -> set[Path]:
        """The unit's own file, and every header of the project that it includes, however indirectly."""
        folders = tuple(Path(flag[2:]) for flag in self.flags if flag.startswith("-I"))
        found, new = set[Path](), {self.file}
        while new:
            found |= new
            new = {header for file in new for header in included_by(file, folders)} - found
        return found

    @property
    def command(self) -> list[str]:
        language = "c++-header" if self.file.suffix == ".hpp" else "c++"
        return [PROGRAM, "--quiet", str(self.file), "--", "-x", language, *self.flags, *ANALYSER_OPTIONS]

    def checksum(self, version: str) -> str:
        """The place of the checkout does not enter it, so checkouts share their results."""
        files = sorted({*self.inputs, ROOT / ".clang-tidy"})
        record = json.dumps([version, self.command, {str(file): file.read_text() for file in files}])
        return hashlib.sha256(record.replace(str(ROOT), "").encode()).hexdigest()


def compiled_units(build: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]).resolve(), shlex.split(entry["command"])
        if not file.is_relative_to(build):
            units[file] = Unit(file, words[1 : words.index("-o")])
    return units


def units_with(files: set[Path], build: Path) -> list[Unit]:
    """Gives units that between them contain each of `files` in every place where it is used."""
    compiled = compiled_units(build)
    units = [unit for unit in compiled.values() if unit.inputs & files]
    unreached = files.difference(*(unit.inputs for unit in units))
    return units + [Unit(file, compiled[DEFAULT_FLAGS_FROM].flags) for file in sorted(unreached)]


def is_clean(unit: Unit, version: str) -> bool:
    checksum = unit.checksum(version)
    result = subprocess.run(unit.command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"clang-tidy: {unit.file.relative_to(ROOT)}:\n{result.stdout}{result.stderr}", flush=True)
        return False
    # A file that was saved meanwhile may not be the one that was checked.
    if checksum == unit.checksum(version):
        (CLEAN / checksum).touch()
    return True


def main(build: str, *files: str) -> int:
    CLEAN.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([PROGRAM, "--version"], text=True)
    units = units_with({Path(file).resolve() for file in files}, Path(build).resolve())
    due = [unit for unit in units if not (CLEAN / unit.checksum(version)).exists()]
    print(f"clang-tidy: {len(due)} units to check, and {len(units) - len(due)} known to be clean", flush=True)
    # The largest go first, so that no core is left alone with one of them at the end.
    due.sort(key=lambda unit: unit.file.stat().st_size, reverse=True)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        checks = [pool.submit(is_clean, unit, version) for unit in due]
        failures = sum(not check.result() for check in as_completed(checks))
    finally:
        pool.shutdown(cancel_futures=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
