"""The cells and shares of phases: in patterns made with gemmi, in a simulated ramp and in a real frame."""

import crystals
import fabio
import gemmi
import harness
import numpy as np
import pytest
import stacks
from curves import ABSENT, CONVERGED, NO_DATA, Station, check_pulls, peak, values
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("scatter")

AXIS = {"bins": 900, "radial_range": [14, 59]}
CELL = ("a", "b", "c", "alpha", "beta", "gamma")
GRID = np.linspace(0, 70, 14_000)


@pytest.fixture
def station(tmp_path):
    """Its q reaches 60/nm."""
    return Station(tmp_path, (40, 560), centre=(-10.5, -60.3), distance=0.35, wavelength=3e-11)


def pattern(text, change=(1, 1, 1, 1, 1, 1), fwhm=0.25):
    """The pattern on GRID of a unit mass of a phase whose cell is multiplied by `change`, and that cell."""
    structure = crystals.structure(text)
    cell = gemmi.UnitCell(*np.multiply(structure.cell.parameters, change))
    mass = sum(site.occ * site.element.weight for site in structure.get_all_unit_cell_sites())
    curve = np.zeros_like(GRID)
    for hkl, _, multiplicity, f_squared in crystals.lines(text, 0.98):
        q = 20 * np.pi / cell.calculate_d(hkl)
        curve += peak(GRID, q, fwhm, multiplicity * f_squared / q**2, 0.2)
    return 2e4 * curve / (mass * cell.volume), dict(zip(CELL, cell.parameters, strict=True))


def on_background(curve):
    return lambda q: 40 - 0.3 * q + 30 * np.exp(-(((q - 22) / 8) ** 2)) + np.interp(q, GRID, curve)


def phases(folder, **texts):
    return [
        {"name": name, "cif": crystals.saved(folder, text, f"{name}.cif")} for name, text in texts.items()
    ]


#: The parameters that each crystal system leaves free, and a change of the cell that keeps its symmetry.
CHANGES = {
    "cubic": ("a", (0.985, 0.985, 0.985, 1, 1, 1)),
    "hexagonal": ("a c", (1.015, 1.015, 0.992, 1, 1, 1)),
    "trigonal": ("a c", (0.99, 0.99, 1.02, 1, 1, 1)),
    "rhombohedral": ("a alpha", (1.012, 1.012, 1.012, 1.005, 1.005, 1.005)),
    "tetragonal": ("a c", (1.02, 1.02, 1.003, 1, 1, 1)),
    "orthorhombic": ("a b c", (1.02, 1.008, 0.995, 1, 1, 1)),
    "monoclinic": ("a b c beta", (1.012, 1.004, 1.017, 1, 0.997, 1)),
    "triclinic": ("a b c alpha beta gamma", (1.01, 1.016, 1.005, 1.002, 0.998, 1.003)),
}


@pytest.mark.parametrize("system", CHANGES)
def test_a_cell_of_any_system_is_followed_through_two_percent(station, system):
    text, (free, change) = crystals.BY_SYSTEM[system], CHANGES[system]
    patterns, cells = zip(
        *(pattern(text, one) for one in ((1,) * 6, (1.02,) * 3 + (1,) * 3, change)), strict=True
    )
    frames = station.counted([on_background(one) for one in patterns])
    found = values(station.reduce(frames, **AXIS, phases=phases(station.folder, p=text)), "p")
    assert_array_equal(found["state"], CONVERGED)
    assert [name for name in CELL if name in found] == free.split()
    for name in free.split():
        wanted = [cell[name] for cell in cells]
        assert_allclose(found[name], wanted, rtol=5e-4, err_msg=name)
        assert (abs(found[name] - wanted) < 5 * found[f"{name}_error"]).all(), name
    assert_allclose(found["volume"], [gemmi.UnitCell(*cell.values()).volume for cell in cells], rtol=5e-4)
    assert_array_equal(found["fraction"], 1)


def test_a_mixture_gives_each_share_of_the_mass_and_what_is_not_there_is_absent(station):
    texts = {"ceria": crystals.CEO2, "corundum": crystals.CORUNDUM, "zincite": crystals.ZINCITE}
    shares = np.array([[0.2, 0.5, 0.3], [0.02, 0.98, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]])
    patterns = np.array([pattern(text, (1.004,) * 3 + (1,) * 3)[0] for text in texts.values()])
    frames = station.counted([on_background(curve) for curve in shares @ patterns])
    frames[-1] = -1
    result = station.reduce(frames, **AXIS, phases=phases(station.folder, **texts, iron=crystals.BCC_IRON))
    for name, share in zip((*texts, "iron"), (*shares.T, np.zeros(5)), strict=True):
        found = values(result, name)
        assert found["state"].tolist() == [*np.where(share[:-1] > 0, CONVERGED, ABSENT), NO_DATA], name
        assert_allclose(found["fraction"], [*share[:-1], np.nan], atol=0.02, err_msg=name)
        assert (abs(found["fraction"] - share) <= 4 * found["fraction_error"])[share > 0].all(), name
        assert_array_equal(np.isnan(found["a"]), share == 0)


@pytest.mark.parametrize("split", ["no", "bbox"])
def test_the_errors_of_cells_and_shares_match_their_scatter(station, split):
    texts = {"bcc": crystals.BCC_IRON, "fcc": crystals.FCC_IRON}
    curve = sum(2 * pattern(text, fwhm=0.5)[0] for text in texts.values())
    frames = station.counted([on_background(curve)] * 300)
    result = station.reduce(
        frames, **AXIS | {"bins": 450}, split=split, phases=phases(station.folder, **texts)
    )
    for name in texts:
        assert_array_equal(result[f"values/{name}_state"], CONVERGED)
        check_pulls(values(result, name), ["a", "volume", "fraction", "amount"], tolerance=0.17)


@pytest.mark.parametrize("unit", ["2th_deg", "q_A^-1", "d_A"])
def test_any_unit_of_the_scattering_angle_will_do(station, unit):
    frames = station.counted([on_background(pattern(crystals.CEO2, fwhm=0.5)[0])])
    span = {"d_A": {"radial_range": [1.1, 3.5]}}.get(unit, {})
    result = station.reduce(frames, unit=unit, **span, phases=phases(station.folder, p=crystals.CEO2))
    assert result["values/p_a"][0] == pytest.approx(5.41165, abs=5e-4)


def test_a_ramp_gives_each_cell_and_share_with_no_script(tmp_path):
    options = ("--sample", "ramp", "--frames", 25, "--side", 300, "--output", tmp_path)
    printed = harness.run("scatter", "simulate", *options, "--write-config", tmp_path / "ramp.json").stdout
    truth = np.genfromtxt(printed.splitlines()[:-1], names=True)
    files = ("--config", tmp_path / "ramp.json", "--output", tmp_path / "result.h5", tmp_path / "ramp.h5")
    harness.run("scatter", "reduce", *files)
    result = stacks.read(tmp_path / "result.h5")
    for name in ("ferrite", "austenite"):
        share, found = truth[f"{name}_fraction"], values(result, name)
        assert_allclose(found["fraction"], share, atol=0.015)
        assert_allclose(found["a"][share > 0.05], truth[f"{name}_a"][share > 0.05], atol=5e-4)
        assert_array_equal(found["state"][share == 0], ABSENT)


def test_the_real_frame_of_ceria_gives_its_lattice_parameter(tmp_path, shared):
    folder = shared / "real" / "powder"
    frame = fabio.open(folder / "CeO2_Pilatus1M.tif").data[::-1]
    listed = phases(tmp_path, ceria=crystals.CEO2.replace("5.41165", "5.35"), lab6=crystals.LAB6)
    integration = {"name": "q", "bins": 2000, "errors": "poisson", "phases": listed}
    config = {"geometry": folder / "CeO2_Pilatus1M.poni", "integrations": [integration]}
    result = stacks.reduce(tmp_path, config, frame[None])
    assert result["values/ceria_a"][0] == pytest.approx(5.41165, abs=0.002)
    assert result["values/lab6_state"][0] == ABSENT


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("no structure", {}, "bad.cif"),
        (crystals.CEO2.replace("_cell_length_a", "_other"), {}, "bad.cif"),
        (crystals.BCC_IRON, {"phase_range": [14, 25]}, "has no line between"),
        (crystals.CEO2, {"bins": 30}, "needs from 60 to 32768 bins"),
        (crystals.CEO2, {"azimuth_bins": 4}, "not a cake"),
    ],
)
def test_a_phase_that_cannot_be_fitted_is_refused_at_the_check(station, text, keys, message):
    config = station.config(**AXIS | keys, phases=phases(station.folder, bad=text))
    assert message in stacks.refusal(station.folder, config)
