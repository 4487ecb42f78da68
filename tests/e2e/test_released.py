"""The result files of earlier releases give today's programs what they gave those releases."""

import subprocess
import sys
from pathlib import Path

from harness import PATIENCE_S


def test_the_files_of_every_release_give_the_same_results(scatter: Path, released: Path) -> None:
    assert list(released.glob("*/expected.json")), f"{released} holds no release"
    command = [sys.executable, released / "check.py", scatter.parent]
    result = subprocess.run(command, capture_output=True, text=True, timeout=3 * PATIENCE_S, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
