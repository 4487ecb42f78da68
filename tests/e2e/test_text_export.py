"""Curves as .xye, .dat and CSV."""

import csv

import numpy as np
import pytest
import stacks
from contract import config, end, send
from harness import Daemon, run


@pytest.fixture(scope="module")
def result(scatterd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("curves")
    integrations = [
        {"name": "q", "bins": 20, "radial_range": [0, 4], "errors": "poisson", "average": {}},
        {"name": "plain", "bins": 5, "unit": "2th_deg"},
        {"name": "cake", "bins": 5, "azimuth_bins": 3},
    ]
    with Daemon(folder, config(folder, integrations=integrations, values=['=a,"b"'])) as daemon:
        send(daemon, "a\nscan", [0, 1, 3], monitor=[1, 2, 4], values={'=a,"b"': [5, None, 7]})
        send(daemon, "a\nscan", [4], monitor=[0])
        end(daemon, "a\nscan", 5)
        return daemon.until_end().end["file"]


def test_each_format_gives_the_stored_numbers_back(result, tmp_path):
    folders = [word for kind in ("xye", "dat", "csv") for word in (f"--{kind}", tmp_path)]
    assert (
        "3 frames; 2 more have no curve"
        in run("scatter", "export", result, "--integration", "q", *folders).stdout
    )
    stored = stacks.read(result)
    assert len(list(tmp_path.iterdir())) == 10
    for i in (0, 1, 3):
        filled = stored["q/data/count"][i] > 0
        assert 0 < filled.sum() < 20
        for kind, options in {
            "xye": {"comments": None},
            "dat": {},
            "csv": {"delimiter": ",", "skiprows": 1},
        }.items():
            x, y, error = np.loadtxt(tmp_path / f"a_scan_{i:05}.{kind}", unpack=True, **options)
            np.testing.assert_allclose(x, stored["q/data/radial_axis"][filled], rtol=1e-8)
            np.testing.assert_array_equal(
                np.float32([y, error]), [stored[f"q/data/{a}"][i, filled] for a in ("I", "I_errors")]
            )
    assert "# Wavelength: 1 angstrom" in (tmp_path / "a_scan_00000.dat").read_text()
    with (tmp_path / "a_scan_frames.csv").open() as file:
        rows = [(row["state"], row['\'=a,"b"']) for row in csv.DictReader(file)]
    assert rows == [("done", "5"), ("done", ""), ("missing", ""), ("done", "7"), ("done", "")]


def test_the_average_is_that_of_the_daemon(result, tmp_path):
    run(
        "scatter",
        "export",
        result,
        "--integration",
        "q",
        "--average",
        "--xye",
        tmp_path,
        "--series",
        "pooled",
    )
    stored = stacks.read(result)
    filled = stored["q/series_average/count"][0] > 0
    expected = [stored[f"q/series_average/{array}"][0, filled] for array in ("I", "I_errors")]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "pooled_average.xye").T[1:], expected, rtol=1e-8)


def test_frames_are_chosen_and_nothing_is_replaced(result, tmp_path):
    options = ("--integration", "plain", "--dat", tmp_path)
    run("scatter", "export", result, *options, "--first", 1, "--last", 4, "--every", 2)
    assert "exists" in run("scatter", "export", result, *options, check=False).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a_scan_00001.dat", "a_scan_00003.dat"]
    assert np.loadtxt(tmp_path / "a_scan_00001.dat").shape == (5, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "plain, q"),
        (("--integration", "cake"), "plain, q"),
        (("--integration", "plain"), "needs errors"),
        (("--integration", "q", "--first", 9), "5 rows"),
    ],
)
def test_refusals_name_their_cause(result, tmp_path, options, cause):
    assert cause in run("scatter", "export", result, "--xye", tmp_path, *options, check=False).stderr
    assert not list(tmp_path.iterdir())
