"""Error models, outlier removal and the other options of an integration, against pyFAI and by statistics."""

import itertools

import crystals
import numpy as np
import pyFAI
import pytest
import scipy.sparse
import stacks
from stacks import SHAPE, saved

TOLERANCES = {"no": (1e-5, 1e-3, 5e-2), "bbox": (1e-5, 2e-4, 2e-3), "full": (5e-5, 1e-3, 1e-2)}
BINS = 40
ARRAYS = {"I": "intensity", "I_errors": "sem", "std": "std", "count": "count"}
ARRAYS |= {name: name for name in ("sum_signal", "sum_variance", "sum_normalization")}
WITH_STD = {
    "arrays": ["intensity", "sigma", "std", "count", "sum_signal", "sum_variance", "sum_normalization"]
}


def spotty(seed=1):
    random = np.random.default_rng(seed)
    frame = random.poisson(100, SHAPE).astype(np.int32)
    frame[random.random(SHAPE) < 0.01] += 2000
    frame[random.random(SHAPE) < 0.01] = -1
    return frame


def assert_close(ours, name, theirs, split, arrays=ARRAYS):
    compared = theirs.count >= 10
    compared[..., [0, -1]] = False
    for key, attribute in arrays.items():
        if f"{name}/data/{key}" in ours or key != "std":
            error = abs(ours[f"{name}/data/{key}"][0][compared] / getattr(theirs, attribute)[compared] - 1)
            found = np.percentile(error, [50, 99, 100])
            assert (found <= TOLERANCES[split]).all(), (name, key, found)


def test_every_error_model_and_correction_with_every_splitting(tmp_path):
    random, frame = np.random.default_rng(2), spotty()
    images = {
        name: random.uniform(0.5, 2, SHAPE).astype("f4")
        for name in ("dark", "flat", "absorption", "variance")
    }
    corrections = {name: saved(tmp_path, image) for name, image in images.items()} | {"polarization": 0.9}
    variants = [{"errors": model, "write": WITH_STD} for model in ("poisson", "azimuthal", "variance")]
    variants += [{"errors": "poisson", "layout": layout} for layout in ("csr", "lut")]
    integrations = [
        {"name": f"i{index}", "bins": BINS, "split": split} | variant
        for index, (split, variant) in enumerate(itertools.product(TOLERANCES, variants))
    ]
    config = {"geometry": stacks.poni(tmp_path), "corrections": corrections, "integrations": integrations}
    ours = stacks.reduce(tmp_path, config, frame, *stacks.monitors(tmp_path, [3]))
    for each in integrations:
        model = (
            {"variance": images["variance"]}
            if each["errors"] == "variance"
            else {"error_model": each["errors"]}
        )
        theirs = pyFAI.load(str(config["geometry"])).integrate1d(
            frame,
            BINS,
            method=(each["split"], "csr", "cython"),
            polarization_factor=0.9,
            dummy=-1,
            delta_dummy=0.5,
            normalization_factor=3,
            dark=images["dark"],
            flat=images["flat"],
            absorption=images["absorption"],
            **model,
        )
        assert_close(ours, each["name"], theirs, each["split"])


def test_absolute_solid_angle(tmp_path):
    poni, frame = stacks.poni(tmp_path), abs(spotty())
    config = {
        "geometry": poni,
        "corrections": {"absolute_solid_angle": True},
        "integrations": [{"name": "q", "bins": BINS}],
    }
    integrator = pyFAI.load(str(poni))
    steradians = integrator.solidAngleArray(SHAPE, absolute=True)
    theirs = integrator.integrate1d(
        frame, BINS, method=("bbox", "csr", "cython"), correctSolidAngle=False, flat=steradians
    )
    assert_close(stacks.reduce(tmp_path, config, frame), "q", theirs, "bbox", {"I": "intensity"})


def test_sigma_clipping(tmp_path):
    frame = spotty()
    clips = [{}, {"threshold": 3, "cycles": 1}, {"threshold": 0}, {"threshold": 4, "cycles": 0}]
    integrations = [
        {"name": f"i{index}", "bins": BINS, "errors": model, "sigma_clip": clip}
        for index, (model, clip) in enumerate(itertools.product(("azimuthal", "hybrid", "poisson"), clips))
    ]
    config = {"geometry": stacks.poni(tmp_path), "integrations": integrations}
    ours = stacks.reduce(tmp_path, config, frame)
    for each in integrations:
        clip = each["sigma_clip"]
        theirs = pyFAI.load(str(config["geometry"])).sigma_clip_ng(
            frame,
            BINS,
            method=("no", "csr", "cython"),
            error_model=each["errors"],
            dummy=-1,
            delta_dummy=0.5,
            thres=clip.get("threshold", 5),
            max_iter=clip.get("cycles", 5),
        )
        assert_close(ours, each["name"], theirs, "no")
    assert ours["i0/data/count"].sum() < ours["i3/data/count"].sum() - 150


@pytest.mark.parametrize("split", TOLERANCES)
def test_the_median_and_quantiles(tmp_path, split):
    frame = (abs(spotty()) + np.random.default_rng(3).random(SHAPE)).astype("f4")
    ranges = [[0.5, 0.5], [0.1, 0.8], [0, 0.3], [0.6, 1]]
    integrations = [
        {"name": f"i{index}", "bins": BINS, "split": split, "median": {"quantiles": each}}
        for index, each in enumerate(ranges)
    ]
    config = {"geometry": stacks.poni(tmp_path), "integrations": integrations}
    ours = stacks.reduce(tmp_path, config, frame)
    for index, (low, high) in enumerate(ranges):
        theirs = pyFAI.load(str(config["geometry"])).medfilt1d_ng(
            frame, BINS, method=(split, "csr", "cython"), percentile=(100 * low, 100 * high)
        )
        error = abs(ours[f"i{index}/data/I"][0] / theirs.intensity - 1)[1:-1]
        assert (np.percentile(error, [50, 100]) <= TOLERANCES[split][::2]).all(), (index, error)


def test_clipping_keeps_the_same_pixels_whatever_the_monitor_and_never_empties_a_bin(tmp_path):
    ones = np.ones(SHAPE, np.int32)
    ones[30, 40] = 10**6
    integrations = [
        {"name": model, "bins": 20, "errors": model, "sigma_clip": {}}
        for model in ("azimuthal", "hybrid", "poisson")
    ]
    config = {
        "geometry": stacks.poni(tmp_path),
        "corrections": {"solid_angle": False},
        "integrations": integrations,
    }
    ours = stacks.reduce(
        tmp_path, config, np.stack([spotty()] * 3 + [ones]), *stacks.monitors(tmp_path, [1e-12, 1, 1e12, 1])
    )
    for each in integrations:
        count, intensity = (ours[f"{each['name']}/data/{key}"] for key in ("count", "I"))
        np.testing.assert_array_equal(count[[0, 2]], count[[1, 1]])
        np.testing.assert_allclose(intensity[:3] * [[1e-12], [1], [1e12]], intensity[[1, 1, 1]], rtol=1e-6)
        assert (intensity[3] == 1).all() and count[3].sum() == ones.size - 1


def test_peaks_are_the_pixels_above_the_clipped_background(tmp_path):
    frame = spotty()
    config = {
        "geometry": stacks.poni(tmp_path),
        "integrations": [
            {"name": "plain"},
            {"name": "q", "bins": BINS, "errors": "hybrid", "sigma_clip": {}},
            {"name": "other", "median": {}},
        ],
        "events": {"peaks": {"integration": "q", "sigmas": 8}},
    }
    pixels, counts = stacks.events_of(
        stacks.reduce(tmp_path, config, frame, *stacks.monitors(tmp_path, [50])), 0
    )
    np.testing.assert_array_equal(pixels, np.flatnonzero(frame > 1500))
    np.testing.assert_array_equal(counts, frame[frame > 1500])


@pytest.mark.parametrize(("mean", "floor"), [(50, True), (0.01, False)])
def test_the_reduced_chi_squared_is_one(tmp_path, mean, floor):
    frames = np.random.default_rng(4).poisson(mean, (1000, *SHAPE)).astype(np.uint8)
    integrations = [
        {"name": split, "bins": 100, "split": split, "errors": "poisson", "poisson_floor": floor}
        for split in TOLERANCES
    ]
    ours = stacks.reduce(tmp_path, {"geometry": stacks.poni(tmp_path), "integrations": integrations}, frames)
    for split in TOLERANCES:
        filled = ours[f"{split}/data/count"][0] >= 10
        intensity, sigma = (ours[f"{split}/data/{key}"][:, filled].astype(float) for key in ("I", "I_errors"))
        assert np.mean(intensity.var(axis=0, ddof=1) / (sigma**2).mean(axis=0)) == pytest.approx(1, abs=0.02)
        assert ours[f"{split}/reduction/input/poisson_floor"] == floor


def test_sectors_add_up_to_the_ring_and_a_masked_bin_holds_the_empty_value(tmp_path):
    poni = stacks.poni(tmp_path)
    q = pyFAI.load(str(poni)).center_array(SHAPE, "q_nm^-1")
    common = {"bins": 20, "split": "no", "radial_range": [0, 20], "empty": -7}
    sectors = {"a": [-30, 100], "b": [100, 190], "c": [190, 270], "d": [270, 330]}
    integrations = [common | {"name": name, "azimuth_range": each} for name, each in sectors.items()]
    integrations += [common | {"name": "ring"}, common | {"name": "clipped", "sigma_clip": {}}]
    config = {
        "geometry": poni,
        "corrections": {"mask": saved(tmp_path, abs(q - 5.5) < 0.6)},
        "integrations": integrations,
    }
    ours = stacks.reduce(tmp_path, config, spotty())
    assert min(ours[f"{name}/data/count"].sum() for name in sectors) > 500
    np.testing.assert_array_equal(
        sum(ours[f"{name}/data/sum_signal"] for name in sectors), ours["ring/data/sum_signal"]
    )
    for name in ("ring", "clipped"):
        assert (ours[f"{name}/data/count"][0, 5], ours[f"{name}/data/I"][0, 5]) == (0, -7)


def test_a_cake_has_pyfais_errors(tmp_path):
    frame, cake = abs(spotty()), {"bins": 12, "azimuth_bins": 9, "errors": "poisson"}
    integrations = [cake | {"name": "std", "write": WITH_STD}, cake | {"name": "lut", "layout": "lut"}]
    config = {"geometry": stacks.poni(tmp_path), "integrations": integrations}
    theirs = pyFAI.load(str(config["geometry"])).integrate2d(
        frame, 12, 9, method=("bbox", "csr", "cython"), error_model="poisson"
    )
    ours = stacks.reduce(tmp_path, config, frame)
    for name in ("std", "lut"):
        assert_close(ours, name, theirs, "bbox")


def test_regions_and_sparse_matrices_need_no_geometry(tmp_path):
    random, frame = np.random.default_rng(5), spotty()
    labels, mask = random.choice([0, 1, 2, 4], SHAPE), random.random(SHAPE) < 0.1
    matrix = scipy.sparse.random(7, frame.size, 0.05, "csr", rng=random)
    for form in ("csr", "csc", "coo"):
        scipy.sparse.save_npz(tmp_path / f"{form}.npz", matrix.asformat(form), compressed=form != "csc")
    np.savez(
        tmp_path / "bare.npz",
        data=matrix.data.astype(">f4"),
        indices=matrix.indices,
        indptr=matrix.indptr,
        radial=np.arange(7) ** 2,
    )
    forms = ("csr", "csc", "coo", "bare")
    integrations = [{"name": form, "matrix": f"{form}.npz"} for form in forms] + [
        {"name": "rois", "regions": saved(tmp_path, labels)}
    ]
    integrations[0]["radial_range"] = [0, 14]
    ours = stacks.reduce(
        tmp_path, {"corrections": {"mask": saved(tmp_path, mask)}, "integrations": integrations}, frame
    )
    valid = np.where(mask | (frame < 0), 0, frame).ravel()
    for form in forms:
        np.testing.assert_allclose(ours[f"{form}/data/sum_signal"][0], matrix @ valid, rtol=2e-6)
    np.testing.assert_array_equal(ours["csr/data/radial_axis"], np.arange(1, 14, 2))
    np.testing.assert_array_equal(ours["bare/data/radial_axis"], np.arange(7) ** 2)
    np.testing.assert_array_equal(ours["rois/data/sum_signal"][0], np.bincount(labels.ravel(), valid)[1:])
    assert not ours["rois/solid_angle_applied"]


def test_bad_matrices_and_labels_are_refused_by_their_cause(tmp_path):
    mask = {"corrections": {"mask": saved(tmp_path, np.zeros((4, 5)))}}
    scipy.sparse.save_npz(tmp_path / "wide.npz", scipy.sparse.eye(3, 21, format="csr"))
    scipy.sparse.save_npz(tmp_path / "dia.npz", scipy.sparse.eye(3, 20))
    np.savez(tmp_path / "cut.npz", data=[1.0], indices=[0], indptr=[0, 2])
    np.savez(tmp_path / "negative.npz", data=[1.0], indices=[-1], indptr=[0, 1])
    (tmp_path / "text.npz").write_text("no archive")
    causes = {
        "wide": "21 columns",
        "dia": "tocsr",
        "cut": "indptr",
        "negative": "holds -1",
        "text": "no .npz",
        "absent": "No such file",
    }
    for name, cause in causes.items():
        assert cause in stacks.refusal(
            tmp_path, mask | {"integrations": [{"name": "q", "matrix": f"{name}.npz"}]}
        )
    halves = [{"name": "q", "regions": saved(tmp_path, np.full((4, 5), 1.5))}]
    assert "whole numbers" in stacks.refusal(tmp_path, {"integrations": halves})


def test_windows_give_the_area_under_the_curve(tmp_path):
    windows = [
        {"name": "peak", "range": [4.25, 9]},
        {"name": "net", "range": [4, 9], "subtract_baseline": True},
    ]
    integration = {"name": "q", "bins": 40, "radial_range": [0, 20], "windows": windows}
    config = {
        "geometry": stacks.poni(tmp_path),
        "integrations": [{"name": "first"}, integration],
        "scalars": [{"name": "all"}],
    }
    ours = stacks.reduce(tmp_path, config, np.stack([spotty(1), spotty(2)]))
    curve = ours["q/data/I"].astype(float)
    np.testing.assert_allclose(
        ours["values/peak"], 0.5 * curve[:, 9:18].sum(axis=1) + 0.25 * curve[:, 8], rtol=1e-5
    )
    np.testing.assert_allclose(
        ours["values/net"], 0.5 * curve[:, 8:18].sum(axis=1) - 2.5 * (curve[:, 8] + curve[:, 17]), atol=0.01
    )
    windows[0]["range"] = [30, 31]
    assert "outside its radial axis" in stacks.refusal(tmp_path, config)


def pixels_as_bins(folder, **axes):
    """A config's integration in which each of 24 pixels is a bin."""
    np.savez(folder / "own.npz", data=np.ones(24), indices=np.arange(24), indptr=np.arange(25), **axes)
    return {"name": "q", "matrix": "own.npz"}


def test_an_empty_bin_does_not_count_in_a_window_with_a_baseline(tmp_path):
    windows = [{"name": "w", "range": [1.5, 20.5], "subtract_baseline": True}]
    config = {"integrations": [pixels_as_bins(tmp_path) | {"windows": windows}]}
    frame = 1000 + 7 * np.arange(24, dtype=np.int32)
    frame[10:13] += [10, 30, 10]
    empties = [[], [2], [2, 3, 20], [5], [2, 6, 7, 17, 19, 20], range(24)]
    frames = np.stack([np.where(np.isin(np.arange(24), empty), -1, frame) for empty in empties])
    ours = stacks.reduce(tmp_path, config, frames[:, None].astype(np.int32))
    np.testing.assert_allclose(ours["values/w"], [50] * 5 + [0], atol=1e-6)
    np.testing.assert_allclose(ours["values/w_centroid"], [11] * 5 + [np.nan])
    np.testing.assert_allclose(ours["values/w_height"], [30] * 5 + [np.nan])


def test_a_baseline_over_uneven_bins_is_the_trapezium_between_the_ends(tmp_path):
    radial = np.geomspace(1, 30, 24)
    windows = [{"name": "w", "range": [2, 21], "subtract_baseline": True}]
    config = {"integrations": [pixels_as_bins(tmp_path, radial=radial) | {"windows": windows}]}
    frame = np.random.default_rng(0).integers(100, 200, 24, np.int32)
    overlaps = np.diff(np.clip(np.r_[0, (radial[1:] + radial[:-1]) / 2, 99], 2, 21))
    ends = frame[np.flatnonzero(overlaps)[[0, -1]]]
    found = stacks.reduce(tmp_path, config, frame[None, None])["values/w"]
    np.testing.assert_allclose(found, overlaps @ (frame - ends.mean()), rtol=1e-6)


def test_analysis_that_does_not_suit_a_matrixs_own_axes_is_refused(tmp_path):
    def refusal(integration, **sections):
        mask = {"corrections": {"mask": saved(tmp_path, np.zeros((1, 24)))}}
        return stacks.refusal(tmp_path, mask | {"integrations": [integration]} | sections)

    windows, fits = [{"name": "w", "range": [2, 9]}], [{"name": "p", "range": [0, 11]}]
    phases = [{"name": "ceria", "cif": crystals.saved(tmp_path, crystals.CEO2, "ceria.cif")}]
    scan = {"fast": {"points": 5}, "slow": {"range": [0, 170], "points": 5}}
    cake = pixels_as_bins(tmp_path, radial=np.arange(12.0), azimuthal=[0.0, 90.0], major="azimuthal")
    assert "windows are for a curve, but" in refusal(cake | {"windows": windows})
    assert "phases are for a curve, but" in refusal(cake | {"phases": phases})
    assert "is a given cake" in refusal(cake | {"fits": fits})
    assert "must give a curve" in refusal(cake, scan=scan, tomography={"integration": "q"})
    falling = pixels_as_bins(tmp_path, radial=np.arange(24.0)[::-1])
    assert "needs a rising radial axis" in refusal(falling | {"windows": windows})


def test_tomography_of_a_map_is_refused(tmp_path):
    config = {
        "geometry": stacks.poni(tmp_path),
        "integrations": [
            {"name": "m", "unit": "qip_nm^-1", "second_axis": {"unit": "qoop_nm^-1", "bins": 4}}
        ],
        "scan": {"fast": {"points": 5}, "slow": {"range": [0, 170], "points": 5}},
        "tomography": {"integration": "m"},
    }
    assert '"m" has two axes' in stacks.refusal(tmp_path, config)
