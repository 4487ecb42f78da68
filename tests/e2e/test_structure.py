"""The source tree and the manual hang together."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import ROOT

PUBLIC = ROOT / "include" / "scatterd"
DAEMON = "base config formats calibration stages pipeline outputs series inputs service"

# A folder may include from itself and from those of a lower level.
LEVELS = {"include/scatterd": 0, "proto": 1}
LEVELS |= {f"daemon/{name}": level for level, name in enumerate(DAEMON.split(), len(LEVELS))}
LEVELS |= dict.fromkeys(["python", "tools"], len(LEVELS))


def folders_in(path: Path) -> set[str]:
    return {entry.name for entry in path.iterdir() if entry.is_dir()}


def cpp_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.[ch]pp"))


def includes_of(file: Path) -> Iterator[tuple[str, Path | None]]:
    """Gives each included name with its file, or with None if that is not one of the project's."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE):
        places = (folder / name for folder in (file.parent, ROOT, ROOT / "include"))
        yield name, next((place.resolve() for place in places if place.is_file()), None)


def part_of(file: Path) -> str | None:
    return next((part for part in LEVELS if file.is_relative_to(ROOT / part)), None)


def test_the_daemon_has_at_most_ten_folders_and_each_has_its_place_in_the_order():
    assert folders_in(ROOT / "daemon") == set(DAEMON.split()) and len(DAEMON.split()) <= 10
    assert [
        file for file in cpp_files(ROOT / "daemon") + cpp_files(ROOT / "include") if not part_of(file)
    ] == []


@pytest.mark.parametrize("part", LEVELS)
def test_includes_between_folders_run_one_way(part):
    allowed = {part} | {other for other, level in LEVELS.items() if level < LEVELS[part]}
    used = [(file, header) for file in cpp_files(ROOT / part) for _, header in includes_of(file) if header]
    wrong = [
        f"{file.relative_to(ROOT)} includes {header.relative_to(ROOT)}"
        for file, header in used
        if part_of(header) not in allowed
    ]
    assert used
    assert not wrong, "\n".join(wrong)


def test_public_headers_include_only_each_other_the_standard_library_and_fmt():
    """The headers of the standard library are those whose names have no folder and no suffix."""
    used = [(file, name, header) for file in cpp_files(PUBLIC) for name, header in includes_of(file)]
    wrong = [
        f"{file.relative_to(ROOT)} includes {name}"
        for file, name, header in used
        if not (header.is_relative_to(PUBLIC) if header else re.fullmatch(r"[a-z_]+|fmt/\w+\.h", name))
    ]
    assert used
    assert not wrong, "\n".join(wrong)


def test_each_folder_of_kernels_belongs_to_a_stage():
    kernels = folders_in(ROOT / "kernels")
    assert kernels and kernels <= folders_in(ROOT / "daemon" / "stages")


def planned_by_check(*paths: str) -> str:
    """Gives what tools/check would run for the paths, without what it would leave."""
    command = [sys.executable, "-m", "tools.checking", "--dry-run", *paths]
    return subprocess.check_output(command, cwd=ROOT, text=True).partition("Left to")[0]


def test_check_chooses_tests_by_path_and_runs_all_quick_ones_for_a_path_with_no_row():
    known, unknown = planned_by_check("daemon/series/ledger.cpp"), planned_by_check(".gitignore")
    assert "series_life" in known and "xpcs" not in known and "Oclgrind" not in known
    assert "no row for .gitignore" in unknown and "series_life" in unknown and "xpcs" in unknown
    assert "with the slow ones: oclgrind" in planned_by_check("kernels/common.cl")
    assert "with the slow ones: packages" in planned_by_check("CMakeLists.txt")
