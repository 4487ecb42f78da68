"""Bins whose edges are in a constant ratio, against numpy and against pyFAI's finest equal bins."""

import harness
import numpy as np
import pyFAI
import pytest
import stacks
from contract import end, wait_for_total
from harness import Daemon, write_poni
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("scatter")

SHAPE = (60, 70)
LOG = {"bins": 40, "spacing": "log", "split": "no"}


def counts(shape=SHAPE, mean=50):
    return np.random.default_rng(0).poisson(mean, shape).astype(np.uint16)


def positions(poni, unit="q_nm^-1"):
    return pyFAI.load(str(poni)).center_array(unit=unit)


def edges_of(centres):
    ratio = centres[1] / centres[0]
    return centres[0] * ratio ** (np.arange(len(centres) + 1) - 0.5)


def test_unsplit_pixels_are_a_histogram_in_the_unit_itself(tmp_path):
    poni, frame = write_poni(tmp_path / "g.poni", SHAPE, rotations=(0.01, 0.005, 0.3)), counts()
    ranges = {"q_nm^-1": [0.3, 4], "2th_deg": [0.2, 3], "r_mm": [1, 20], "d_A": [15, 200]}
    integrations = [
        LOG | {"name": f"i{index}", "unit": unit, "radial_range": ranges[unit]}
        for index, unit in enumerate(ranges)
    ]
    cake = integrations[0] | {"name": "cake", "azimuth_bins": 6, "azimuth_range": [-90, 90]}
    result = stacks.reduce(tmp_path, {"geometry": poni, "integrations": [*integrations, cake]}, frame[None])
    for index, unit in enumerate(ranges):
        edges = np.geomspace(*ranges[unit], 41)
        assert_allclose(result[f"i{index}/data/radial_axis"], np.sqrt(edges[1:] * edges[:-1]), rtol=1e-6)
        wanted, _ = np.histogram(positions(poni, unit), edges, weights=frame.astype(float))
        assert_array_equal(result[f"i{index}/data/sum_signal"][0], wanted)
    wanted, _ = np.histogramdd(
        [positions(poni, unit).ravel() for unit in ("chi_deg", "q_nm^-1")],
        [np.linspace(-90, 90, 7), np.geomspace(0.3, 4, 41)],
        weights=frame.ravel(),
    )
    assert_array_equal(result["cake/data/sum_signal"][0], wanted)


@pytest.mark.parametrize("split", ["bbox", "full"])
def test_split_pixels_are_shared_by_what_they_cover_in_q(tmp_path, split):
    poni, frame = write_poni(tmp_path / "g.poni", SHAPE), counts()
    mask = positions(poni) < 0.2
    curve = LOG | {"name": "q", "split": split, "radial_range": [0.1, 7]}
    cake = curve | {"name": "cake", "azimuth_bins": 6}
    config = {"geometry": poni, "corrections": {"mask": stacks.saved(tmp_path, mask)}}
    result = stacks.reduce(tmp_path, config | {"integrations": [curve, cake]}, frame[None])
    fine = pyFAI.load(str(poni)).integrate1d(
        frame, 8000, unit="q_nm^-1", radial_range=(0.1, 7), mask=mask, method=(split, "csr", "cython")
    )
    below = np.append(0, np.cumsum(fine.sum_signal, dtype=float))
    wanted = np.diff(np.interp(np.geomspace(0.1, 7, 41), np.linspace(0.1, 7, 8001), below))
    assert_allclose(result["q/data/sum_signal"][0], wanted, rtol=1e-3, atol=0.05)
    assert_allclose(result["cake/data/sum_signal"][0].sum(0), wanted, rtol=1e-3, atol=0.05)


@pytest.mark.parametrize("centre", [(30, 35), (30.5, 35.5)])
def test_without_a_range_the_bins_start_beside_the_beam(tmp_path, centre):
    poni = write_poni(tmp_path / "g.poni", SHAPE, centre=centre)
    integrations = [LOG | {"name": split, "split": split, "unit": "r_mm"} for split in ("no", "bbox", "full")]
    result = stacks.reduce(tmp_path, {"geometry": poni, "integrations": integrations}, counts()[None])
    radii = positions(poni, "r_mm")
    clear = radii > 0.8 * 0.172
    for split in ("no", "bbox", "full"):
        assert edges_of(result[f"{split}/data/radial_axis"])[0] == pytest.approx(radii[clear].min(), rel=1e-5)
        assert clear.sum() - 0.01 < result[f"{split}/data/count"].sum() < clear.size + 0.01
    assert result["no/data/count"].sum() == clear.sum()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"radial_range": [0, 5]}, "starts above 0, not at 0"),
        ({"unit": "log(q.nm)_None"}, "log(q.nm)_None can be negative"),
    ],
)
def test_what_is_not_positive_is_refused_even_before_there_is_a_geometry(tmp_path, keys, message):
    inputs = [{"protocol": "stream_v2", "connect": harness.free_address()}]
    path = harness.write_config(tmp_path, {"inputs": inputs, "integrations": [LOG | {"name": "saxs"} | keys]})
    checked = harness.run("scatterd", "--check", "--config", path, check=False)
    assert checked.returncode != 0
    assert message in checked.stderr and "saxs" in checked.stderr


def test_the_cache_the_sparse_route_and_a_reload_keep_the_spacing(tmp_path):
    shape = (700, 720)  # Matrices of this size are cached.
    poni, frame = write_poni(tmp_path / "g.poni", shape), counts(shape, 0.003)
    equal = {"name": "equal", "bins": 40, "split": "no"}
    config = {"geometry": poni, "integrations": [equal, LOG | {"name": "q"}]}
    places = [positions(poni)]
    with Daemon(tmp_path, config) as daemon:
        daemon.send_frames("s", [frame], "raw", [0])
        daemon.send_frames("s", [frame], "bslz4", [1])
        wait_for_total(daemon, "s", "done", 2)
        places.append(positions(write_poni(poni, shape, centre=(100.2, 90.3), wavelength=1.1e-10)))
        daemon.reload()
        daemon.send_frames("s", [frame], "raw", [2])
        daemon.send_frames("s", [frame], "bslz4", [3])
        end(daemon, "s", 4)
        result = stacks.read(daemon.until_end("s").end["file"])
        assert {"reduce_on_host", "sparse_blocks"} & set(daemon.stats()["profile"])
    edges = edges_of(result["q/data/radial_axis"])
    assert edges[-1] == pytest.approx(places[0].max(), rel=1e-6)
    for row in range(4):
        wanted, _ = np.histogram(places[row // 2], edges, weights=frame.astype(float))
        assert_array_equal(result["q/data/sum_signal"][row], wanted)
