"""The scripts of python/examples."""

import os
import subprocess
import sys

import harness
import numpy as np
import pyFAI
import pytest
import stacks
from contract import SHAPE, config
from harness import PATIENCE_S, Daemon, free_address, run


def example(name, *arguments):
    command = [sys.executable, harness.ROOT / "python" / "examples" / name, *map(str, arguments)]
    paths = os.pathsep.join([str(harness.PACKAGE), *filter(None, [os.environ.get("PYTHONPATH")])])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, **pipes)


def output_of(process):
    output, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0, errors
    return output


def rings(folder):
    """A config, and a function that gives a frame with one ring."""
    poni = stacks.poni(folder)
    q = pyFAI.load(str(poni)).center_array(stacks.SHAPE, "q_nm^-1")
    settings = config(folder, geometry=poni, values=["rotation", "translation"], events=None)
    settings["integrations"] = [{"name": "q", "bins": 100, "radial_range": [5, 15], "errors": "poisson"}]
    return settings, lambda centre, height: np.float32(10 + height * np.exp(-0.5 * ((q - centre) / 0.5) ** 2))


def test_the_peak_fitting_example_follows_a_peak(tmp_path):
    settings, ring = rings(tmp_path)
    with Daemon(tmp_path, settings) as daemon:
        fitter = example("fit_peak.py", 7, 13, "--address", daemon.publish_address)
        daemon.wait_for_log('subscription to "pattern/q/"')
        daemon.run_series("s", [ring(centre, 1000) for centre in (9.5, 10, 10.5)])
        found = np.loadtxt(output_of(fitter).splitlines(), delimiter=",", skiprows=1)
    np.testing.assert_allclose(found[:, [0, 1, 3]], [[0, 9.5, 0.5], [1, 10, 0.5], [2, 10.5, 0.5]], atol=0.03)


def test_the_sinogram_example_shows_a_grain_on_its_sine(tmp_path):
    settings, ring = rings(tmp_path)
    angles = np.arange(0, 180, 15)
    places = np.rint(4 + 3 * np.cos(np.radians(angles))).astype(int)
    with Daemon(tmp_path, settings) as daemon:
        for line, (angle, place) in enumerate(zip(angles.tolist(), places, strict=True)):
            steps = list(range(9))[:: -1 if line % 2 else 1]
            values = {"rotation": [angle] * 9, "translation": steps}
            daemon.run_series(
                f"angle_{angle}", [ring(10, 500 * (step == place)) for step in steps], values=values
            )
    run("scatter", "merge", "--stack", *daemon.out.glob("*.h5"), "--output", tmp_path / "scan.h5")
    output_of(example("sinogram.py", tmp_path / "scan.h5", 8, 12, tmp_path / "sinogram.png"))
    assert np.load(tmp_path / "sinogram.npy").argmax(1).tolist() == places.tolist()
    assert (tmp_path / "sinogram.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_bluesky_example_names_its_file_and_waits_for_it(tmp_path):
    pytest.importorskip("bluesky")
    run("scatter", "keygen", "--token", tmp_path / "token")
    address = free_address()
    settings = config(tmp_path, access={"token_file": "token"}, inputs=[{"connect": address}])
    with Daemon(tmp_path, settings, inputs=0) as daemon:
        addresses = ("--stats", daemon.http_address, "--input", address)
        path = output_of(example("bluesky_scan.py", tmp_path / "token", *SHAPE, *addresses)).strip()
        assert os.path.dirname(path) == str(daemon.out / "bluesky")
        assert stacks.read(path)["values/rotation"].tolist() == [0, 10, 20, 30, 40]
        failed = example("bluesky_scan.py", tmp_path / "token", 3, 4, *addresses)
        assert (
            "0 of 5 frames are done" in failed.communicate(timeout=PATIENCE_S)[1] and failed.returncode != 0
        )
