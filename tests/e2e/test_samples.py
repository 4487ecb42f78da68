"""`scatter simulate --sample` shows what it prints, as pyFAI, gemmi and freesas see it."""

import json

import fabio
import gemmi
import h5py
import harness
import hdf5plugin  # noqa: F401 (it registers the filters)
import numpy as np
import pyFAI
import pytest
from freesas.autorg import auto_guinier
from harness import Daemon
from numpy.testing import assert_allclose, assert_array_equal
from receiver import refusal

from scatterd import Result

pytestmark = pytest.mark.usefixtures("scatter")

SAXS_SERIES = ("buffer_1", "sample", "buffer_2")


def simulated(folder, sample, *arguments):
    """Writes a sample and its config, and gives the config, the geometry and what was printed."""
    path = folder / "set.json"
    printed = harness.run(
        "scatter", "simulate", "--sample", sample, "--output", folder, "--write-config", path, *arguments
    ).stdout
    config = json.loads(path.read_text())
    return config, pyFAI.load(str(folder / config["geometry"])), printed


def stack(path):
    with h5py.File(path) as file:
        return file["entry/data/data"][()], {name: data[()] for name, data in file["entry/values"].items()}


def pixel_factors(geometry):
    return geometry.solidAngleArray() * geometry.polarization(factor=0.99)


def powder_lines(cif, a, q):
    """The pattern of a unit mass of a cubic phase of iron, whose cell has grown to `a`."""
    structure = gemmi.read_small_structure(str(cif))
    calculator = gemmi.StructureFactorCalculatorX(structure.cell)
    cell_mass = 55.845 * len(structure.get_all_unit_cell_sites())
    structure.change_occupancies_to_crystallographic()
    pattern = np.zeros_like(q)
    for hkl in gemmi.make_miller_array(structure.cell, structure.spacegroup, 0.66, unique=False):
        place = 20 * np.pi * np.linalg.norm(hkl) / a
        area = abs(calculator.calculate_sf_from_small_structure(structure, hkl)) ** 2 / place**2
        near = abs(q - place) < 1
        pattern[near] += area * np.exp(-0.5 * ((q[near] - place) / 0.15) ** 2) / (0.15 * np.sqrt(2 * np.pi))
    return pattern / (cell_mass * a**3)


def test_the_ramp_has_the_printed_cells_and_shares(tmp_path):
    config, geometry, printed = simulated(tmp_path, "ramp", "--frames", 9, "--side", 200)
    truth = np.genfromtxt(printed.splitlines()[:-1], names=True)
    frames, values = stack(tmp_path / "ramp.h5")
    assert_allclose(values["temperature"], truth["temperature"], atol=0.01)
    assert truth["ferrite_fraction"][[0, -1]].tolist() == [1, 0] and 0.3 < truth["ferrite_fraction"][6] < 0.7
    assert truth["ferrite_a"][6] / truth["ferrite_a"][0] == pytest.approx(1.0135)
    q = geometry.center_array(unit="q_nm^-1")
    for index in (0, 6, 8):
        curve = 30 - 0.2 * q
        for phase in config["integrations"][0]["phases"]:
            a, share = (truth[f"{phase['name']}_{key}"][index] for key in ("a", "fraction"))
            if share > 0:
                curve += 25_000 * share * powder_lines(tmp_path / phase["cif"], a, q)
        mean = curve * pixel_factors(geometry)
        for part in (curve < 40, curve >= 40):
            pulls = ((frames[index] - mean) / np.sqrt(mean))[part]
            assert abs(pulls.mean()) < 4 / np.sqrt(pulls.size)
            assert pulls.var() == pytest.approx(1, abs=6 / np.sqrt(pulls.size))
    value = "temperature=/entry/values/temperature"
    with Result(harness.run_reduce(tmp_path, config, tmp_path / "ramp.h5", "--value", value)) as result:
        assert_array_equal(result.values["temperature"], values["temperature"])
        strongest = result.pattern("radial")[np.nanargmax(result.pattern(rows=0))]
    assert strongest == pytest.approx(20 * np.pi * np.sqrt(2) / truth["ferrite_a"][0], abs=0.06)


def test_the_solution_gives_its_rg_only_without_its_buffer_and_its_bad_frames(tmp_path):
    config, geometry, printed = simulated(tmp_path, "saxs", "--frames", 8, "--side", 256)
    assert "Rg 3 nm, I(0) 200" in printed and "frame 2 has a bubble, and frames 6 to 7 are damaged" in printed
    mask = fabio.open(str(tmp_path / config["corrections"]["mask"])).data != 0
    q, edges = geometry.center_array(unit="q_nm^-1")[~mask], np.linspace(0.08, 1, 81)
    pixels = np.histogram(q, edges)[0]
    centres = np.histogram(q, edges, weights=q)[0] / pixels

    def mean_curve(name, rows):
        frames, values = stack(tmp_path / f"{name}.h5")
        assert not frames[:, mask].any() and np.ptp(values["monitor"]) > 0.05
        signal = np.histogram(q, edges, weights=frames[rows].sum(0)[~mask].astype(float))[0]
        norm = np.histogram(q, edges, weights=pixel_factors(geometry)[~mask])[0]
        norm *= (values["monitor"] * values["transmission"])[rows].sum()
        return signal / norm, np.sqrt(signal) / norm

    def guinier(rows, scale=1):
        (sample, error), (buffer, buffer_error) = mean_curve("sample", rows), mean_curve("buffer_1", slice(8))
        return auto_guinier(np.c_[centres, sample - scale * buffer, np.hypot(error, buffer_error)])

    def chi2(first, second):
        return np.mean(((first[0] - second[0]) / np.hypot(first[1], second[1])) ** 2)

    good = [0, 1, 3, 4, 5]
    assert (guinier(good).Rg, guinier(good).I0) == pytest.approx((3, 200), rel=0.03)
    assert guinier(good, scale=0).I0 > 230
    assert chi2(mean_curve("buffer_1", slice(8)), mean_curve("buffer_2", slice(8))) < 1.5
    differences = [chi2(mean_curve("sample", [0]), mean_curve("sample", [row])) for row in range(1, 8)]
    assert [row for row, difference in enumerate(differences, 1) if difference > 2] == [2, 6, 7]
    assert differences[6] > differences[5]


def test_the_stream_has_the_series_of_the_files(tmp_path):
    size = ("--frames", 4, "--side", 64, "--seed", 3)
    config, _, _ = simulated(tmp_path, "saxs", *size)
    settings = {key: config[key] for key in ("geometry", "corrections", "integrations", "values")}
    with Daemon(tmp_path, settings, bind=True) as daemon:
        link = ("--connect", daemon.addresses[0])
        harness.run("scatter", "simulate", "--sample", "saxs", *size, *link)
        files = [daemon.until_end(name).end["file"] for name in SAXS_SERIES]
    for name, file in zip(SAXS_SERIES, files, strict=True):
        _, values = stack(tmp_path / f"{name}.h5")
        with Result(file) as result:
            assert result.done.all()
            for key in ("monitor", "transmission"):
                assert_array_equal(result.values[key], values[key])


def test_a_buffer_file_keeps_a_name_that_the_background_matches(tmp_path):
    config, _, _ = simulated(tmp_path, "saxs", "--frames", 2, "--side", 64)
    values = [f"--value={name}=/entry/values/{name}" for name in ("monitor", "transmission")]
    with Result(harness.run_reduce(tmp_path, config, tmp_path / "buffer_2.h5", *values)) as result:
        assert result.series.startswith(config["integrations"][0]["background"]["series"].rstrip("*"))
        assert result.verdict == "whole"


def test_it_refuses_what_cannot_be_and_overwrites_nothing(tmp_path):
    for arguments, message in [
        (("--series", "mine"), "leave out --series"),
        (("--protocol", "stream_v1"), "numbers its series"),
        (("--xpcs",), "only one of"),
        (("--side", 0), "--side must be"),
        (("--frames", 10**6), "--frames must be at most"),
    ]:
        assert message in refusal("simulate", "--sample", "saxs", *arguments)
    for _ in range(2):
        simulated(tmp_path, "saxs", "--frames", 0, "--side", 32)
    (tmp_path / "buffer_2.h5").write_text("mine")
    for output, message in ((tmp_path, "exists"), (tmp_path / "one.h5", "give a folder")):
        ended = harness.run("scatter", "simulate", "--sample", "saxs", "--output", output, check=False)
        assert ended.returncode == 1 and message in ended.stderr
    assert [path.name for path in tmp_path.glob("*.h5")] == ["buffer_2.h5"]
