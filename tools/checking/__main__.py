"""Builds, lints and tests what a change touches.

With no argument, the change is that of the working tree against HEAD, or the last commit if there is none.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.checking import ROOT
from tools.checking.selection import EVERYTHING_QUICK, Selection, select

BUILD = ROOT / os.environ.get("SCATTERD_BUILD", "build")
ENVIRONMENT = {"SCATTERD_WERROR": "ON", "SCATTERD_BIN": str(BUILD / "bin")} | dict(os.environ)


@dataclass
class Step:
    title: str
    command: list[str]
    outcome: str = "not run"
    seconds: float = 0

    def run(self) -> bool:
        start = time.monotonic()
        status = subprocess.call(self.command, cwd=ROOT, env=ENVIRONMENT)
        self.seconds = time.monotonic() - start
        self.outcome = "passed" if status == 0 else "FAILED"
        return status == 0


def git_paths(command: str, *arguments: str) -> list[str]:
    return subprocess.check_output(["git", command, "-z", *arguments], cwd=ROOT, text=True).split("\0")[:-1]


def changed_since(revision: str) -> list[str]:
    untracked = git_paths("ls-files", "--others", "--exclude-standard")
    return git_paths("diff", "--name-only", "--no-renames", revision, "--") + untracked


def files_at(path: str) -> list[str]:
    """Takes a file or a folder as the user names it, and gives paths that are relative to the root."""
    place = Path(path).resolve()
    if not place.exists() or not place.is_relative_to(ROOT):
        raise argparse.ArgumentTypeError(f"{path} is not in {ROOT}")
    if place.is_dir():
        return git_paths("ls-files", "--cached", "--others", "--exclude-standard", str(place))
    return [str(place.relative_to(ROOT))]


def names(files: Iterable[Path]) -> str:
    return " ".join(sorted(file.stem.removeprefix("test_").removesuffix("_test") for file in files))


def lint_steps(paths: list[str], chosen: Selection) -> list[Step]:
    if chosen.lint_all:
        return [Step("linters, on the whole tree", ["tools/lint"])]
    present = [path for path in paths if (ROOT / path).is_file()]
    return [Step("linters, on the changed files", ["tools/lint", *present])] if present else []


def unit_steps(chosen: Selection, fuzz: bool) -> list[Step]:
    steps = []
    if chosen.unit:
        tags = ",".join(f"[#{file.stem}]" for file in sorted(chosen.unit))
        command = [str(BUILD / "bin" / "scatterd_tests"), "--warn", "NoTests", "--filenames-as-tags", tags]
        steps.append(Step(f"unit tests: {names(chosen.unit)}", command))
    if patterns := ",".join(sorted(chosen.grind)):
        steps.append(Step(f"unit tests under Oclgrind: {patterns}", ["tools/grind", patterns]))
    if fuzz:
        steps.append(Step("fuzzing", ["tools/fuzz", "10"]))
    return steps


def e2e_steps(chosen: Selection) -> list[Step]:
    steps = []
    pytest = [sys.executable, "-m", "pytest", "-q", "-ra", "-n", "auto"]
    if chosen.e2e:
        command = [*pytest, "-m", "not slow", *map(str, sorted(chosen.e2e))]
        steps.append(Step(f"end-to-end tests, without the slow ones: {names(chosen.e2e)}", command))
    if chosen.whole:
        command = [*pytest, *map(str, sorted(chosen.whole))]
        steps.append(Step(f"end-to-end tests, with the slow ones: {names(chosen.whole)}", command))
    return steps


def run_in_turn(steps: list[Step]) -> None:
    for step in steps:
        step.run()


def print_what_is_left(chosen: Selection, fuzz: bool) -> None:
    everything = Selection()
    everything.add(EVERYTHING_QUICK)
    print("Left to tools/test:")
    if unit := everything.unit - chosen.unit:
        print(f"  unit tests: {names(unit)}")
    if e2e := everything.e2e - chosen.e2e - chosen.whole:
        print(f"  end-to-end tests: {names(e2e)}")
    print("  the slow tests of the files that ran without them")
    print(f"  {'the other ' if chosen.grind else ''}unit tests under Oclgrind")
    if not fuzz:
        print("Left to .ci/run, or to --fuzz: fuzzing")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/check", description=__doc__)
    parser.add_argument("files", nargs="*", type=files_at, metavar="PATH", help="take these as the change")
    parser.add_argument("--since", metavar="REV", help="take what differs from this commit as the change")
    parser.add_argument("--fuzz", action="store_true", help="also run each fuzz target for ten seconds")
    parser.add_argument("--dry-run", action="store_true", help="only say what would run")
    options = parser.parse_args()

    paths = [path for found in options.files for path in found]
    if options.since:
        paths += changed_since(options.since)
    elif not options.files:
        paths = changed_since("HEAD") or changed_since("HEAD^")
    if not paths:
        parser.error("the change has no files")
    chosen = select(paths)
    print(f"tools/check: {paths[0] if len(paths) == 1 else f'{len(paths)} files'}", flush=True)
    for path in chosen.unknown:
        print(f"tools/checking/table.toml has no row for {path}, so all but the slow tests run.", flush=True)

    build = Step("build", ["tools/build"])
    linters, unit, e2e = lint_steps(paths, chosen), unit_steps(chosen, options.fuzz), e2e_steps(chosen)
    if not options.dry_run:
        with ThreadPoolExecutor() as background:
            background.submit(run_in_turn, linters)
            if build.run():
                background.submit(run_in_turn, unit)
                # Two runs of pytest at once would use the same ports.
                run_in_turn(e2e)

    steps = [build, *linters, *unit, *e2e]
    print()
    for step in steps:
        print(f"{step.outcome:7} {step.seconds:4.0f} s  {step.title}")
    print_what_is_left(chosen, options.fuzz)
    return 0 if options.dry_run or all(step.outcome == "passed" for step in steps) else 1


if __name__ == "__main__":
    sys.exit(main())
