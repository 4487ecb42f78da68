"""g2 and its fits as text."""

import csv
import shutil

import h5py
import numpy as np
import pytest
import stacks
from contract import config, frame
from harness import DEVICE, run


@pytest.fixture(scope="module")
def result(scatterd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("g2")
    xpcs = {"rings": {"bins": 3}, "frame_time": 0.25, "levels": 4}
    settings = config(folder, xpcs=xpcs, events={"threshold": 1}, integrations=[])
    return stacks.reduce_to_file(folder, settings, np.stack([frame(i) for i in range(40)]))


def table(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {name: [float(row[name] or "nan") for row in rows] for name in rows[0]}


@pytest.mark.parametrize("correlated", [False, True])
def test_g2_reads_back_exactly_with_its_times_and_q(result, tmp_path, correlated):
    if correlated:
        options = ("--two-time-side", 0, "--device", DEVICE)
        run("scatter", "correlate", result, "--output", result := tmp_path / "all.h5", *options)
    assert "3 regions" in run("scatter", "export", result, "--g2", tmp_path, "--series", "s").stdout
    stored = stacks.read(result)
    g2, errors, lags = (stored[f"xpcs/data/{name}"] for name in ("g2", "g2_derr", "delay_difference"))
    lines = []
    for region, q in enumerate(stored["xpcs/instrument/masks/dynamic_q_list"]):
        known = np.isfinite(g2[:, region])
        assert known.sum() >= 15
        expected = np.array([lags * 0.25, g2[:, region], errors[:, region]])[:, known]
        path = tmp_path / f"s_g2_{region + 1:03}.dat"
        np.testing.assert_array_equal(np.loadtxt(path).T, expected)
        assert f"# q = {q}\n" in path.read_text()
        lines += [[region + 1, q, lag, *rest] for lag, *rest in zip(lags[known], *expected, strict=True)]
    found = table(tmp_path / "s_g2.csv")
    assert list(found) == ["region", "q (1/nm)", "lag_frames", "time_s", "g2", "error"]
    np.testing.assert_array_equal(np.transpose(list(found.values())), lines)


def test_fits_make_a_table_and_lags_stand_in_for_times(result, tmp_path):
    with h5py.File(copy := shutil.copy(result, tmp_path / "s.h5"), "r+") as file:
        xpcs = file["entry/xpcs"]
        del xpcs["data/delay_time"], xpcs["instrument/masks/dynamic_q_list"]
        xpcs["data/g2"][0, 2] = np.nan
        fit = xpcs.require_group("fit")
        fit["rate"], fit["state"], fit["model"] = [0.1, np.nan, 0.3], np.uint8([0, 2, 0]), "exponential"
        fit["curves"] = np.ones((4, 3))
    run("scatter", "export", copy, "--g2", tmp_path)
    np.testing.assert_equal(
        table(tmp_path / "s_g2_fit.csv"),
        {"region": [1, 2, 3], "rate": [0.1, np.nan, 0.3], "state": [0, 2, 0]},
    )
    assert "# rate = 0.3\n# state = 0\n# lag_frames g2 error\n2 " in (tmp_path / "s_g2_003.dat").read_text()

    (tmp_path / "s_g2_001.dat").unlink()
    assert "exists" in run("scatter", "export", copy, "--g2", tmp_path, check=False).stderr
    assert not (tmp_path / "s_g2_001.dat").exists()
