"""Result files as NeXus' validator and silx see them."""

import re
import subprocess
import sys
from pathlib import Path

import h5py
import harness
import numpy as np
import pyFAI
import pytest
import stacks
from contract import frame

INTEGRATIONS = [{"name": "q", "bins": 9, "errors": "poisson"}, {"name": "cake", "bins": 6, "azimuth_bins": 4}]


@pytest.fixture(scope="module")
def files(scatter, tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("nexus"), np.array([frame(i) for i in range(20)])
    poni, labels = stacks.poni(folder, frames[0].shape), stacks.saved(folder, np.ones(frames[0].shape))
    source = {"name": "a facility", "type": "Synchrotron X-ray Source"}
    configs = {
        "all": {
            "geometry": poni,
            "source": source,
            "integrations": INTEGRATIONS,
            "xpcs": {"rings": {"bins": 2}},
        },
        "cake": {"geometry": poni, "integrations": INTEGRATIONS[1:]},
        "no_geometry": {"xpcs": {"regions": labels}},
        "regions": {"integrations": [{"name": "r", "regions": labels}]},
    }
    made = {name: stacks.reduce_to_file(folder, config, frames) for name, config in configs.items()}
    for name, arguments in {
        "correlated": ("correlate", made["all"], "--two-time-side", 8, "--device", harness.DEVICE),
        "merged": ("merge", made["all"]),
        "stacked": ("merge", "--stack", made["all"], made["all"]),
        "merged_events": ("merge", made["no_geometry"]),
    }.items():
        made[name] = folder / f"{name}.h5"
        harness.run("scatter", *arguments, "--output", made[name])
    return made | {"poni": poni}


@pytest.mark.parametrize(
    ("name", "group", "definition"),
    [
        ("all", "q", "NXazint1d"),
        ("all", "xpcs", "NXxpcs"),
        ("cake", "cake", "NXazint2d"),
        ("regions", "r", "NXazint1d"),
        ("no_geometry", "xpcs", "NXxpcs"),
        ("correlated", "xpcs", "NXxpcs"),
        ("merged", "q", "NXazint1d"),
    ],
)
def test_the_validator_finds_no_error(files, name, group, definition):
    pytest.importorskip("nexusformat")
    command = [Path(sys.executable).with_name("nxvalidate"), "--path", f"/entry/{group}", files[name]]
    report = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True
    ).stdout
    assert f"Application Definition: {definition}" in report
    assert re.search(r"number of errors: (\d+)", report)[1] == "0", report


@pytest.mark.parametrize(
    ("name", "signal", "axis"),
    [
        ("all", "q/data/I", "radial_axis"),
        ("cake", "cake/data/I", "azimuthal_axis"),
        ("no_geometry", "xpcs/data/g2", "delay_difference"),
        ("correlated", "xpcs/data/g2", "delay_difference"),
        ("merged", "q/data/I", "radial_axis"),
        ("stacked", "q/data/I", "radial_axis"),
    ],
)
def test_silx_finds_the_default_plot(files, name, signal, axis):
    with h5py.File(files[name]) as file:
        plot = pytest.importorskip("silx.io.nxdata").get_default(file)
        assert plot.is_valid and plot.signal.name == f"/entry/{signal}" and axis in plot.axes_dataset_names


def test_a_merged_file_names_no_plot_that_it_left_out(files):
    with h5py.File(files["merged_events"]) as file:
        assert "xpcs" not in file["entry"] and "default" not in file["entry"].attrs


@pytest.mark.parametrize("name", ["all", "correlated"])
def test_the_beam_centre_is_pyfais(files, name):
    fit2d, stored = pyFAI.load(str(files["poni"])).getFit2D(), stacks.read(files[name])
    centre = [stored[f"xpcs/instrument/detector/beam_center_{axis}"] / 172e-6 for axis in "xy"]
    assert centre == pytest.approx([fit2d.centerX, fit2d.centerY])
    assert stored["xpcs/instrument/incident_beam/incident_energy"] == pytest.approx(12.39842)
