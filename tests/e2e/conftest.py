import os
import tempfile
from collections.abc import Generator
from pathlib import Path

import contract
import harness
import numpy as np
import pytest
import stacks

# The folders of harness.SHARED that tests need, and what goes untested without each.
OUTSIDE_DATA = {"real": "real detector data", "released": "the result files of earlier releases"}
NO_OUTSIDE_DATA = "(set SCATTERD_SHARED)"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: starts first, and is left out of most runs of tools/check")
    config.addinivalue_line("markers", "last: starts last even if it is slow, since it needs free cores")
    # Workers take their tests one by one, or else the first of them would get all the slow ones.
    config.option.maxschedchunk = 1


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers() -> int:
    """Many tests wait more than they compute, so `-n auto` starts three workers for every two cores."""
    return int(os.environ.get("SCATTERD_TEST_WORKERS", min(len(os.sched_getaffinity(0)) * 3 // 2, 6)))


def pytest_sessionstart(session: pytest.Session) -> None:
    """Compiles the kernels into their caches before the workers start, which would each do so otherwise.

    A program that fails here fails in the tests too, and they say more about it.
    """
    if not session.config.pluginmanager.has_plugin("dsession") or not (harness.BIN / "scatter").exists():
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = harness.write_config(folder, contract.config(folder))
        frames = stacks.saved(folder, np.array([contract.frame(0)]))
        harness.run("scatter", "reduce", "--config", config, "--output", folder / "a.h5", frames, check=False)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)
    items.sort(key=lambda item: item.get_closest_marker("last") is not None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """With SCATTERD_TEST_SKIPS=fail, a test may be skipped only for lack of outside data."""
    report = yield
    if report.skipped and os.environ.get("SCATTERD_TEST_SKIPS") == "fail" and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        if NO_OUTSIDE_DATA not in reason:
            report.outcome, report.longrepr = "failed", f"{reason}, which SCATTERD_TEST_SKIPS=fail forbids"
    return report


def pytest_report_header() -> list[str]:
    lines = [f"programs: {harness.BIN}", f"device type under test: {harness.DEVICE}"]
    if (harness.BIN / "scatterd").exists():
        listed = harness.run("scatterd", "--list-devices", check=False)
        lines += (listed.stdout + listed.stderr).splitlines()
    return lines


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for folder, what in OUTSIDE_DATA.items():
        if not (harness.SHARED / folder).is_dir():
            notice = f"NOT TESTED: {what}, since there is no {harness.SHARED / folder} {NO_OUTSIDE_DATA}"
            terminalreporter.write_line(notice, yellow=True, bold=True)


def _outside_data(folder: str) -> Path:
    if not (harness.SHARED / folder).is_dir():
        pytest.skip(f"needs {OUTSIDE_DATA[folder]} in {harness.SHARED / folder} {NO_OUTSIDE_DATA}")
    return harness.SHARED / folder


def _program(name: str) -> Path:
    path = harness.BIN / name
    if not path.exists():
        pytest.fail(f"{path} is not built: run tools/test, or set SCATTERD_BIN", pytrace=False)
    return path


@pytest.fixture(scope="session")
def scatterd() -> Path:
    return _program("scatterd")


@pytest.fixture(scope="session")
def scatter() -> Path:
    return _program("scatter")


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of outside data, with real/ and expected/ in it."""
    return _outside_data("real").parent


@pytest.fixture(scope="session")
def released() -> Path:
    """The folder with the result files of each release, and check.py, which reads them."""
    return _outside_data("released")
