"""Chooses tests for changed paths by the rows of table.toml."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from tools.checking import ROOT

TABLE: dict[str, dict[str, str]] = tomllib.loads(Path(__file__).with_name("table.toml").read_text())
EVERYTHING_QUICK = {"unit": "*", "e2e": "*"}


def files_matching(pattern: str, names: str) -> set[Path]:
    """Puts each word of `names` into `pattern`. A word that finds no file is a mistake in the table."""
    files: set[Path] = set()
    for name in names.split():
        found = set(ROOT.glob(pattern.format(name)))
        if not found:
            raise SystemExit(f"tools/checking/table.toml names {pattern.format(name)}, which does not exist")
        files |= found
    return files


@dataclass
class Selection:
    """What the rows of the table add up to. `unknown` has the paths that no row matches."""

    unit: set[Path] = field(default_factory=set)
    e2e: set[Path] = field(default_factory=set)
    whole: set[Path] = field(default_factory=set)
    grind: set[str] = field(default_factory=set)
    lint_all: bool = False
    unknown: list[str] = field(default_factory=list)

    def add(self, row: dict[str, str]) -> None:
        self.unit |= files_matching("tests/{}/**/*_test.cpp", row.get("unit", ""))
        self.e2e |= files_matching("tests/e2e/test_{}.py", row.get("e2e", ""))
        self.whole |= files_matching("tests/e2e/test_{}.py", row.get("whole", ""))
        if "grind" in row:
            self.grind.add(row["grind"])
        self.lint_all |= row.get("lint") == "all"


def select(paths: Iterable[str]) -> Selection:
    """The paths are relative to the root, and may be those of deleted files."""
    # Every row is read, so that a test which was renamed shows at once, and not when its row next applies.
    for row in TABLE.values():
        Selection().add(row)
    chosen = Selection()
    chosen.add({"e2e": "structure"})
    for path in paths:
        if fnmatchcase(path, "tests/*_test.cpp"):
            chosen.unit |= set(ROOT.glob(path))
        elif fnmatchcase(path, "tests/e2e/test_*.py"):
            chosen.whole |= set(ROOT.glob(path))
        elif rows := [row for pattern, row in TABLE.items() if fnmatchcase(path, pattern)]:
            for row in rows:
                chosen.add(row)
        else:
            chosen.unknown.append(path)
            chosen.add(EVERYTHING_QUICK)
    chosen.e2e -= chosen.whole
    return chosen
