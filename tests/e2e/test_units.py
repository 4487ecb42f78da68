"""The systemd units, as systemd itself reads them."""

import re
import shutil
import subprocess

import pytest
from harness import BIN, ROOT


@pytest.mark.skipif(shutil.which("systemd-analyze") is None, reason="needs systemd-analyze")
@pytest.mark.usefixtures("scatter", "scatterd")
@pytest.mark.parametrize(
    "name", ["scatterd.service", "scatterd@.service", "scatter-tee.service", "scatter-epics@.service"]
)
def test_systemd_finds_no_fault(tmp_path, name):
    unit = tmp_path / name
    is_made = name == "scatterd@.service"
    text = (BIN.parent / name if is_made else ROOT / "config" / name).read_text()
    assert ("%i.json" in text) == is_made
    # systemd only needs the bridge's program to exist, which it does not until pip has installed it.
    text = text.replace("ExecStart=scatter-epics", "ExecStart=scatter")
    unit.write_text(re.sub(r"^(Exec\w+=)scatter", rf"\1{BIN}/scatter", text, flags=re.MULTILINE))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    # An unknown key or a bad value is only a warning, and the machine's own units may draw others.
    assert [line for line in result.stderr.splitlines() if name in line] == []
    assert result.returncode == 0, result.stderr
