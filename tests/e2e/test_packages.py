"""What is installed: the library's CMake package, and the Debian packages."""

import gzip
import io
import json
import re
import shutil
import subprocess
import tarfile

import numpy as np
import pytest
from harness import BIN, ROOT, run

BUILD = BIN.parent
pytestmark = pytest.mark.skipif(not (BUILD / "CPackConfig.cmake").exists(), reason="needs the build folder")


def output(*command):
    result = subprocess.run(command, capture_output=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    return result.stdout


@pytest.mark.slow
def test_a_users_project_builds_against_the_installed_library(tmp_path, monkeypatch):
    output("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    (tmp_path / "first").rename(tmp_path / "moved")
    output(
        "cmake",
        "-S",
        ROOT / "tests" / "package",
        "-B",
        tmp_path / "user",
        f"-DCMAKE_PREFIX_PATH={tmp_path}/moved",
    )
    output("cmake", "--build", tmp_path / "user")
    assert output(tmp_path / "user" / "user").split() == [b"5", b"7"]
    np.save(tmp_path / "rows.npy", np.array([[1, 1, 1], [2, 2, 2]], np.int32))
    monkeypatch.chdir(tmp_path)
    for program in ("sink_user", "release_0_1_user"):
        assert output(tmp_path / "user" / program) == b"5 7 6 7 30 13\n"


@pytest.mark.skipif(shutil.which("dpkg-shlibdeps") is None, reason="needs dpkg-dev")
@pytest.mark.slow
def test_the_debian_package_has_all_that_a_service_needs(tmp_path):
    output(
        "cpack",
        "--config",
        BUILD / "CPackConfig.cmake",
        "-B",
        tmp_path,
        "-D",
        "CPACK_DEBIAN_COMPRESSION_TYPE=gzip",
    )
    (package,), (library,) = tmp_path.glob("scatterd_*.deb"), tmp_path.glob("libscatterd-dev_*.deb")
    assert b"libzmq5" in output("dpkg-deb", "--field", package, "Depends")
    assert b"scatterdConfig.cmake" in output("dpkg-deb", "--contents", library)
    root = tmp_path / "root"
    output("dpkg-deb", "--extract", package, root)
    with tarfile.open(fileobj=io.BytesIO(output("dpkg-deb", "--ctrl-tarfile", package))) as control:
        kept = control.extractfile("./conffiles").read().decode().split()
    assert sorted(kept) == sorted(
        f"/{path.relative_to(root)}" for path in (root / "etc" / "scatterd").iterdir()
    )
    assert len(list((root / "usr/lib/systemd/system").iterdir())) == 3
    examples = root / "usr/share/doc/scatterd/config/saxs-waxs"
    configs = [examples / f"{name}.json" for name in ("saxs", "waxs", "saxs-waxs")]
    configs.append(root / "etc/scatterd/config.json")
    for path in configs:
        output(root / "usr/bin/scatterd", "--check", "--config", path)
        assert set(re.findall(r"([\w.*]+):\d+", json.dumps(json.loads(path.read_text())))) == {"127.0.0.1"}
    page = (
        gzip.decompress((root / "usr/share/man/man1/scatter.1.gz").read_bytes()).decode().replace("\\-", "-")
    )
    commands = re.findall(r"^  (\w+) ", run("scatter", "--help").stdout, re.MULTILINE)
    assert re.findall(r"^\.SS (\w+)", page, re.MULTILINE) == commands and "--stack" in page
