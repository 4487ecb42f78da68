"""Curves for the next program: the choice of frames, backgrounds, units, headers and formats."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pyFAI.units
import pytest
import stacks
from contract import SHAPE, config, end, send
from harness import Daemon, run, write_poni

ODD = 'Temp = 1 "é'
Q = {"name": "q", "bins": 20, "radial_range": [0, 4], "errors": "poisson"}


@pytest.fixture(scope="module")
def files(scatterd, tmp_path_factory):
    """The sample has the ids 0 to 7 but for 2. The buffer has three frames, and other ones."""
    folder = tmp_path_factory.mktemp("export")
    integrations = [
        Q | {"average": {"frames": 3}},
        {"name": "angle", "bins": 9, "unit": "2th_deg", "errors": "poisson", "write": {"every": 0}}
        | {"average": {}},
        {"name": "cake", "bins": 6, "azimuth_bins": 4, "azimuth_range": [-180, 180], "errors": "poisson"},
    ]
    found = {}
    with Daemon(folder, config(folder, integrations=integrations, values=["kelvin", ODD])) as daemon:
        for name, ids in {"sample": [0, 1, 3, 4, 5, 6, 7], "buffer": [8, 9, 10]}.items():
            values = {"kelvin": [290 + i for i in ids], ODD: [i / 2 for i in ids]}
            send(daemon, name, ids, monitor=[i + 1 for i in ids], values=values)
            end(daemon, name, ids[-1] + 1)
            found[name] = Path(daemon.until_end().end["file"])
    return found


@pytest.fixture(scope="module")
def stored(files):
    return stacks.read(files["sample"])


def export(*arguments):
    return run("scatter", "export", "--series", "s", *arguments)


def refusal(*arguments):
    ended = run("scatter", "export", *arguments, check=False)
    assert ended.returncode == 1
    return ended.stderr


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def points(stored, row, group="q/data"):
    filled = stored[f"{group}/count"][row] > 0
    arrays = [stored[f"{group}/radial_axis"], stored[f"{group}/I"][row], stored[f"{group}/I_errors"][row]]
    return np.array(arrays)[:, filled]


def pooled(stored, rows):
    signal, variance, norm = (
        stored[f"q/data/sum_{name}"][rows].astype(float).sum(0)
        for name in ("signal", "variance", "normalization")
    )
    filled = norm > 0
    return np.array([stored["q/data/radial_axis"], signal, variance**0.5])[:, filled] / [
        np.ones(filled.sum()),
        norm[filled],
        norm[filled],
    ]


def assert_holds(path, expected, **options):
    np.testing.assert_allclose(np.loadtxt(path, **options).T, expected, rtol=2e-8)


def header_values(path):
    found = re.findall(r'^# (\w+|".*") = (.*)$', path.read_text(), re.MULTILINE)
    return {json.loads(name) if name[0] == '"' else name: value for name, value in found}


def read_fxye(path):
    """Gives each bank's temperature and points, by the rules of GSAS-II."""
    title, *lines = path.read_text(encoding="latin-1").split("\n")[:-1]
    banks, comments = [], [title]
    for line in lines:
        if line.startswith("#"):
            comments.append(line)
        elif line.startswith("BANK"):
            kelvins = [float(c.split("=")[1]) for c in comments if "=" in c and "Temp" in c.split("=")[0]]
            banks.append({"words": line.split(), "kelvin": kelvins[-1], "points": []})
            comments = [title]
        else:
            x, y, error = map(float, line.split())
            banks[-1]["points"].append([x / 100, y, error])
    return banks


def as_pyfai(q, unit, angstroms=1.0):
    angle = 2 * np.arcsin(q * angstroms / 40 / np.pi)
    chosen = pyFAI.units.to_unit(unit)
    return chosen.scale * chosen.equation(np.sin(angle), 0 * angle, np.cos(angle), angstroms * 1e-10)


def copy_of(file, folder):
    return Path(shutil.copy(file, folder))


@pytest.mark.parametrize(
    ("listed", "ids"),
    [("7, 0,1-3,3", [0, 1, 3, 7]), ("0-6:3", [0, 3, 6]), ("5-", [5, 6, 7]), ("1-:4,0", [0, 1, 5])],
)
def test_a_list_chooses_frames_for_curves_averages_and_tables(files, stored, tmp_path, listed, ids):
    chosen = (files["sample"], "--frames", listed)
    assert export(*chosen, "--dat", tmp_path / "each").stderr == ""
    assert names_in(tmp_path / "each") == [f"s_{i:05}.dat" for i in ids]
    export(*chosen, "--dat", tmp_path, "--average", "--header-values")
    assert_holds(tmp_path / "s_average.dat", pooled(stored, ids))
    assert float(header_values(tmp_path / "s_average.dat")["kelvin"]) == pytest.approx(290 + np.mean(ids))
    export(*chosen, "--columns", tmp_path, "--group", "q")
    assert np.unique(np.loadtxt(tmp_path / "s_q.csv", delimiter=",", skiprows=1, usecols=0)).tolist() == ids


def test_frames_past_the_end_are_named(files, tmp_path):
    assert "asks for 70" in export(files["sample"], "--dat", tmp_path, "--frames", "1,70").stderr


def test_a_dat_file_has_values_only_when_asked(files, stored, tmp_path):
    export(files["sample"], "--dat", tmp_path / "plain", "--frames", 3)
    assert (tmp_path / "plain/s_00003.dat").read_text().split("\n")[:4] == [
        '# "q" of the series "sample", reduced by scatterd',
        "# Wavelength: 1 angstrom",
        "# Frame: 3",
        "# q_nm^-1 I sigma",
    ]
    export(files["sample"], "--dat", tmp_path, "--frames", 3, "--header-values")
    values = {name: float(text) for name, text in header_values(tmp_path / "s_00003.dat").items()}
    assert values == {"time": stored["values/time"][3], "monitor": 4, "kelvin": 293, ODD: 1.5}
    assert_holds(tmp_path / "s_00003.dat", points(stored, 3))


@pytest.mark.parametrize("unit", ["q_A^-1", "2th_deg", "2th_rad", "d_A", "d_nm"])
def test_units_are_those_of_pyfai_and_can_rise(files, stored, tmp_path, unit):
    export(files["sample"], "--dat", tmp_path, "--frames", 0, "--unit", unit, "--rising")
    expected = points(stored, 0)
    expected[0] = as_pyfai(expected[0], unit)
    assert_holds(tmp_path / "s_00000.dat", expected[:, np.argsort(expected[0])])


@pytest.mark.parametrize(("given", "angstroms"), [("CuKa1", 1.5405929), ("Cu Kα", 1.541871067), ("0.7", 0.7)])
def test_angles_are_given_for_another_wavelength(files, stored, tmp_path, given, angstroms):
    export(files["sample"], "--dat", tmp_path, "--integration", "angle", "--average", "--wavelength", given)
    expected = points(stored, 0, "angle/series_average")
    expected[0] = as_pyfai(40 * np.pi * np.sin(np.radians(expected[0] / 2)), "2th_deg", angstroms)
    assert_holds(tmp_path / "s_average.dat", expected)
    assert "converted from 1 angstrom" in (tmp_path / "s_average.dat").read_text()


def test_bins_that_a_wavelength_cannot_reach_are_left_out_with_a_warning(files, stored, tmp_path):
    ended = export(files["sample"], "--xye", tmp_path, "--frames", 0, "--wavelength", 100)
    reached = stored["q/data/radial_axis"] <= 0.4 * np.pi
    assert f"{(~reached).sum()} of the bins" in ended.stderr
    assert len(np.loadtxt(tmp_path / "s_00000.xye")) == reached.sum()


@pytest.mark.parametrize("together", [False, True])
def test_fxye_has_centidegrees_banks_and_the_temperature(files, stored, tmp_path, together):
    options = ["--one-file"] * together
    export(files["sample"], "--fxye", tmp_path, "--frames", "1,3", "--temperature", "kelvin", *options)
    assert names_in(tmp_path) == (["s_all.fxye"] if together else ["s_00001.fxye", "s_00003.fxye"])
    banks = [bank for name in names_in(tmp_path) for bank in read_fxye(tmp_path / name)]
    for number, (bank, i) in enumerate(zip(banks, (1, 3), strict=True), 1):
        expected = points(stored, i)
        expected[0] = as_pyfai(expected[0], "2th_deg")
        np.testing.assert_allclose(np.transpose(bank["points"]), expected, rtol=2e-8)
        words, count = bank["words"], str(expected.shape[1])
        assert words[1:5] + words[-1:] == [str(number if together else 1), count, count, "CONS", "FXYE"]
        assert float(words[5]) == pytest.approx(100 * expected[0, 0])
        assert bank["kelvin"] == 290 + i


def test_freesas_reads_the_atsas_file(files, stored, tmp_path):
    sasio = pytest.importorskip("freesas.sasio")
    export(files["sample"], "--atsas", tmp_path, "--frames", 4, "--unit", "q_A^-1")
    loaded = sasio.load_scattering_data(tmp_path / "s_00004.dat")
    np.testing.assert_allclose(sasio.convert_inverse_angstrom_to_nanometer(loaded).T, points(stored, 4), 2e-8)
    text = (tmp_path / "s_00004.dat").read_text()
    assert text.startswith("Sample description: ") and "\nkelvin: 294\n" in text


def test_nxcansas_is_valid_and_has_an_entry_for_each_curve(files, stored, tmp_path):
    pytest.importorskip("nexusformat")
    export(
        files["sample"], "--nxcansas", tmp_path, "--frames", "4,6", "--one-file", "--temperature", "kelvin"
    )
    command = [Path(sys.executable).with_name("nxvalidate"), "--path", "/sasentry02", tmp_path / "s_all.h5"]
    report = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True)
    assert "Application Definition: NXcanSAS" in report.stdout
    assert "number of errors: 0" in report.stdout, report.stdout
    with h5py.File(tmp_path / "s_all.h5") as file:
        for entry, i in zip(file.values(), (4, 6), strict=True):
            data = entry["sasdata"]
            np.testing.assert_array_equal([data[name] for name in ("Q", "I", "Idev")], points(stored, i))
            assert (data["Q"].attrs["units"], data["I"].attrs["uncertainties"]) == ("1/nm", "Idev")
            assert entry["sassample/temperature"][()] == 290 + i
            assert f"monitor = {i + 1}" in [term.asstr()[()] for term in entry["sasprocess"].values()]


def test_one_table_has_all_curves(files, stored, tmp_path):
    export(files["sample"], "--csv", tmp_path, "--dat", tmp_path, "--frames", "1-4", "--one-file")
    assert names_in(tmp_path) == ["s_all.csv", "s_all.dat", "s_frames.csv"]
    x, intensities, errors = zip(*(points(stored, i) for i in (1, 3, 4)), strict=True)
    assert_holds(tmp_path / "s_all.dat", [x[0], *intensities, *errors])
    assert_holds(tmp_path / "s_all.csv", [x[0], *intensities, *errors], delimiter=",", skiprows=1)
    assert (tmp_path / "s_all.csv").read_text().startswith("q_nm^-1,I_00001,I_00003,I_00004,sigma_00001,")
    assert header_values(tmp_path / "s_all.dat")["kelvin"] == "291 293 294"


def test_sectors_are_curves_named_by_their_azimuth(files, stored, tmp_path):
    export(files["sample"], "--dat", tmp_path, "--frames", 1, "--sectors", "0,2-")
    assert len(names_in(tmp_path)) == 3
    for sector, azimuth in {0: -135, 2: 45, 3: 135}.items():
        path = tmp_path / f"s_00001_azimuth_{azimuth}.dat"
        own = {
            key: array[1] if array.ndim == 3 else array for key, array in stored.items() if "cake/data" in key
        }
        assert_holds(path, points(own, sector, "cake/data"))
        assert f"# Azimuth: {azimuth} degrees" in path.read_text()


def test_groups_are_pooled_as_the_daemon_pools_them(files, stored, tmp_path):
    export(files["sample"], "--dat", tmp_path, "--average-of", 3)
    export(files["sample"], "--dat", tmp_path, "--group-averages")
    assert len(names_in(tmp_path)) == 6
    for group in range(3):
        for kind in ("average", "group"):
            assert_holds(tmp_path / f"s_{kind}_{group:05}.dat", points(stored, group, "q/average"))
    assert "2 in the stored average of group 0, ids 0 to 2" in (tmp_path / "s_group_00000.dat").read_text()


def test_a_stored_average_that_left_frames_out_is_told_from_pooling(files, tmp_path):
    with h5py.File(sample := copy_of(files["sample"], tmp_path), "r+") as file:
        average = file["entry/q/series_average"]
        average["frames"][0] = 5
        average["I"][0] *= 2
        average.require_group("values")["size_rg"] = [1.5]
    assert "kept only 5" in export(sample, "--dat", tmp_path, "--average").stderr
    assert "# Frames: 7 pooled" in (tmp_path / "s_average.dat").read_text()
    export(sample, "--dat", tmp_path, "--csv", tmp_path, "--integration", "q", "--series-average")
    path = tmp_path / "s_series_average.dat"
    assert_holds(path, np.loadtxt(tmp_path / "s_average.dat").T * [[1], [2], [1]])
    assert "# Frames: 5 in the stored average of the series, of 7" in path.read_text()
    assert header_values(path) == {"size_rg": "1.5"}
    assert (
        tmp_path / "s_series_average_values.csv"
    ).read_text() == "curve,frames,size_rg\nseries_average,5,1.5\n"


@pytest.mark.parametrize("has_average", [True, False])
def test_a_background_is_subtracted_with_its_errors(files, stored, tmp_path, has_average):
    _, level, error = pooled(stacks.read(files["buffer"]), [8, 9, 10])
    with h5py.File(buffer := copy_of(files["buffer"], tmp_path), "r+") as file:
        if has_average:
            file["entry/q/series_average/I"][0] += 1
            file["entry/q/series_average/count"][0, 2] = 0
        else:
            del file["entry/q/series_average"]
    export(files["sample"], "--dat", tmp_path, "--frames", 5, "--background", buffer, "--scale", 0.9)
    x, y, sigma = points(stored, 5)
    expected = np.array([x, y - 0.9 * (level + has_average), np.hypot(sigma, 0.9 * error)])
    assert_holds(tmp_path / "s_00005.dat", np.delete(expected, [2] if has_average else [], axis=1))
    taken = "its stored average of 3 frames" if has_average else "its 3 frames pooled"
    assert f'# Background: 0.9 times "buffer.h5", {taken}' in (tmp_path / "s_00005.dat").read_text()


@pytest.mark.parametrize(
    ("integration", "dataset", "cause"),
    [
        ("q", "series_average/radial_axis", "20 bins from 0.101"),
        ("angle", "instrument/monochromator/wavelength", "at 1.01 angstrom"),
    ],
)
def test_a_background_on_another_axis_is_refused_by_name(files, tmp_path, integration, dataset, cause):
    with h5py.File(buffer := copy_of(files["buffer"], tmp_path), "r+") as file:
        file[f"entry/{integration}/{dataset}"][...] *= 1.01
    chosen = ("--integration", integration, "--average", "--background", buffer)
    said = refusal(files["sample"], "--dat", tmp_path / "out", *chosen)
    assert "buffer.h5 is on another axis" in said and cause in said
    assert not (tmp_path / "out").exists()


def test_the_daemons_subtracted_curves_are_taken(files, stored, tmp_path):
    generator = np.random.default_rng(1)
    x = stored["q/data/radial_axis"]
    frames, groups = generator.random((2, 8, 20), np.float32), generator.random((2, 3, 20))
    frames[:, :, 1] = groups[:, :, 1] = np.nan
    with h5py.File(sample := copy_of(files["sample"], tmp_path), "r+") as file:
        own = file.create_group("entry/q_subtracted")
        own.attrs["fixed_columns"] = ["intensity", "sigma"]
        own["intensity"], own["sigma"], own["radial_axis"] = *frames, x
        average = file["entry/q/average"]
        average["subtracted"], average["subtracted_errors"] = groups
        average.require_group("values")["size_rg"] = [1.5, 2.5, 3.5]
    export(sample, "--dat", tmp_path, "--subtracted", "--frames", 6)
    export(sample, "--dat", tmp_path, "--subtracted", "--frames", 1, "--group-averages")
    filled = (stored["q/data/count"][0] > 0) & (np.arange(20) != 1)
    assert_holds(tmp_path / "s_00006.dat", np.array([x, *frames[:, 6]])[:, filled])
    assert_holds(tmp_path / "s_group_00001.dat", np.array([x, *groups[:, 1]])[:, filled])
    assert header_values(tmp_path / "s_group_00001.dat") == {"size_rg": "2.5"}


def test_a_stack_gives_the_curves_of_its_lines(files, stored, tmp_path):
    run("scatter", "merge", "--stack", *files.values(), "--output", stack := tmp_path / "stack.h5")
    ended = export(stack, "--csv", tmp_path / "each", "--frames", "7,8")
    assert "2 frames; 2 more have no curve" in ended.stdout
    for name, expected in {
        "line00000_00008": points(stacks.read(files["buffer"]), 8),
        "line00001_00007": points(stored, 7),
    }.items():
        assert_holds(tmp_path / f"each/s_{name}.csv", expected, delimiter=",", skiprows=1)
    with (tmp_path / "each/s_frames.csv").open() as file:
        rows = [(row["line"], row["frame"], row["kelvin"]) for row in csv.DictReader(file)]
    assert rows == [("0", "7", ""), ("0", "8", "298"), ("1", "7", "297"), ("1", "8", "")]
    export(stack, "--dat", tmp_path / "one", "--lines", 1, "--average")
    assert names_in(tmp_path / "one") == ["s_line00001_average.dat"]
    assert_holds(path := tmp_path / "one/s_line00001_average.dat", points(stored, 0, "q/series_average"))
    assert '# Line: 1, from "sample.h5"' in path.read_text()
    assert "has 2 lines" in refusal(stack, "--dat", tmp_path, "--lines", 2)


def test_a_wavelength_that_a_reload_changed_is_named(scatterd, tmp_path):
    with Daemon(
        tmp_path, config(tmp_path, integrations=[{"name": "a", "bins": 5, "unit": "2th_deg"}])
    ) as daemon:
        send(daemon, "scan", [0])
        while daemon.receive().topic != "pattern/a/":
            pass
        daemon.reload(geometry=write_poni(tmp_path / "other.poni", SHAPE, wavelength=1.1e-10))
        send(daemon, "scan", [1])
        end(daemon, "scan", 2)
        result = daemon.until_end().end["file"]
    assert "wavelength changed" in export(result, "--dat", tmp_path / "q", "--unit", "q_A^-1").stderr
    assert export(result, "--dat", tmp_path / "angle").stderr == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--dat . --frames 1,,2", "no number and no range"),
        ("--dat . --frames 1-2-3", "no number and no range"),
        ("--dat . --frames 5-1", "runs backwards"),
        ("--dat . --frames 1-5:0", "step of 0"),
        ("--dat . --frames 1:5", "step but no range"),
        ("--dat . --frames 99999999999999999999", "not a whole number"),
        ("--dat . --frames 18446744073709551615", "8 rows"),
        ("--dat . --frames 1 --every 2", "takes no --first"),
        ("--dat . --lines 1", "needs a stack"),
        ("--dat . --sectors 4", "has 4 sectors"),
        ("--dat . --integration cake", "give --sectors"),
        ("--dat . --wavelength 1.54e-10", "ångströms"),
        ("--dat . --wavelength CuKa --unit d_A", "only angles"),
        ("--dat . --subtracted", "no subtracted curves"),
        ("--dat . --subtracted --average", "cannot be pooled"),
        ("--dat . --scale 2", "needs --background"),
        ("--dat . --background absent.h5", "absent.h5"),
        ("--dat . --average --series-average", "only one of"),
        ("--dat . --series-average --frames 1", "stored as it is"),
        ("--dat . --group-averages --frames 3", "has 3 groups"),
        ("--dat . --follow --average", "single frames"),
        ("--dat . --one-file --memory-mb 0", "raise --memory-mb"),
        ("--dat a --atsas ./a/", "two folders"),
        ("--xye . --one-file", "hold one curve"),
        ("--xye . --header-values", "with a header"),
        ("--fxye . --unit q_A^-1", "centidegrees"),
        ("--fxye . --temperature celsius", "kelvin, monitor, time"),
        ("--nxcansas . --unit 2th_deg", "have q"),
        ("--columns . --subtracted", "--subtracted needs"),
        ("--cbf . --frames 1", "neither is asked for"),
        ("--g2 .", "holds no g2"),
    ],
)
def test_refusals_name_their_cause_and_write_nothing(files, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(files["sample"], *options.split())
    assert names_in(tmp_path) == []
