"""The parts of tools/check and tools/lint that are too long for the shell."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
