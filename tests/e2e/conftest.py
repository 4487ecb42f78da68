from pathlib import Path

import harness
import pytest


def pytest_report_header() -> list[str]:
    lines = [f"programs: {harness.BIN}", f"device type under test: {harness.DEVICE}"]
    if (harness.BIN / "scatterd").exists():
        listed = harness.run("scatterd", "--list-devices", check=False)
        lines += (listed.stdout + listed.stderr).splitlines()
    return lines


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if not (harness.SHARED / "real").is_dir():
        notice = f"NOT TESTED: real detector data, since {harness.SHARED} lacks it (set SCATTERD_SHARED)"
        terminalreporter.write_line(notice, yellow=True, bold=True)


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
    if not (harness.SHARED / "real").is_dir():
        pytest.skip(f"needs the real detector data in {harness.SHARED} (set SCATTERD_SHARED)")
    return harness.SHARED
