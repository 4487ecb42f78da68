"""Static bins, hot pixels and the fit of g2, live and in `scatter correlate`, against numpy and scipy."""

import re

import h5py
import harness
import numpy as np
import pytest
import scipy.ndimage
import scipy.optimize
import stacks
from harness import Daemon
from stacks import saved
from test_schemas import validator
from test_xpcs import binned, correlate

import scatterd

SHAPE = (64, 64)
RADIUS = np.hypot(*(np.indices(SHAPE) - 31.5))
RINGS = np.digitize(RADIUS, [10, 20, 32]) % 3
STATES = ["fitted", "too_little_data", "no_decay", "too_fast", "too_slow", "undetermined"]
NUMBERS = ["rate", "contrast", "baseline", "stretch"]


def speckle(count, mean, rate, shape=SHAPE, seed=1):
    """Frames with g2 = 1 + exp(-2 rate lag). `mean` and `rate` may be images."""
    random, kept = np.random.default_rng(seed), np.exp(-np.asarray(rate, float))
    field, frames = random.standard_normal((2, *shape)), np.empty((count, *shape), np.uint16)
    for frame in frames:
        field = kept * field + np.sqrt(1 - kept**2) * random.standard_normal(field.shape)
        frame[:] = random.poisson(mean * (field**2).sum(axis=0) / 2)
    return frames


def centred(folder):
    return harness.write_poni(folder / "centred.poni", SHAPE, distance=1, centre=(32, 32))


def reduce(folder, config, frames):
    """Gives the result's path, and the log."""
    source = saved(folder, frames)
    # Frames are read on several threads, so on a busy machine one may fall behind the usual window.
    config = config | {"xpcs": config["xpcs"] | {"window": len(frames)}}
    output, config = source.with_suffix(".h5"), harness.write_config(folder, config)
    return output, harness.run("scatter", "reduce", "--config", config, "--output", output, source).stderr


def g2_of(path):
    with scatterd.Result(path) as result:
        return result.g2()


def pair_sums(frames, bins):
    """The two terms of g2 for each pair of times, from the pixels divided by their static bins' means."""
    same = different = 0
    for label in np.unique(bins[bins > 0]):
        pixels = frames[:, bins == label] / frames[:, bins == label].mean()
        products = pixels @ pixels.T
        same += products
        different += (np.outer(pixels.sum(1), pixels.sum(1)) - products) / (pixels.shape[1] - 1)
    return same, different


def test_static_bins_give_the_direct_evaluation_live_and_from_the_file(tmp_path):
    frames = speckle(96, 2 * (20 / np.maximum(RADIUS, 8)) ** 3, 0.1)
    xpcs = {"regions": saved(tmp_path, RINGS), "static_bins": 7}
    path, _ = reduce(tmp_path, {"geometry": centred(tmp_path), "xpcs": xpcs}, frames)
    live, stored = stacks.read(path), correlate(tmp_path, path, "--two-time-side", 48)
    bins = live["xpcs/instrument/masks/static_roi_map"]
    np.testing.assert_array_equal(stored["xpcs/instrument/masks/static_roi_map"], bins)
    assert np.unique(bins).tolist() == list(range(15)) and ((bins > 0) == (RINGS > 0)).all()
    assert all(RADIUS[bins == i].max() < RADIUS[bins == i + 1].min() for i in range(1, 14))
    for region in (0, 1):
        own = bins * (region + 1 == RINGS)
        same, different = pair_sums(frames, own)
        expected = [same.trace(lag) / different.trace(lag) for lag in range(96)]
        np.testing.assert_allclose(stored["xpcs/data/g2"][:, region], expected, rtol=1e-10)
        np.testing.assert_allclose(live["xpcs/data/g2"][:15, region], expected[1:16], rtol=1e-5)
        same, different = pair_sums(binned(frames, 2), own)
        np.testing.assert_allclose(stored["xpcs/twotime/two_time_corr_func"][region], same / different, 1e-5)
        expected = [same.trace(lag) / different.trace(lag) for lag in range(8, 16)]
        np.testing.assert_allclose(live["xpcs/data/g2"][15:23, region], expected, rtol=1e-5)
        sums = frames[:, region + 1 == RINGS].sum(axis=1)
        np.testing.assert_array_equal(live["xpcs/frames/region_sums"][:, region], sums)
    np.testing.assert_allclose(live["xpcs/data/g2_derr"][:15], stored["xpcs/data/g2_derr"][1:16], rtol=1e-4)


def test_a_slope_is_warned_of_and_the_smallest_static_bins_take_it_out_without_a_bias(tmp_path):
    flicker = np.random.default_rng(0).random((500, 1, 1))
    frames = speckle(500, (20 / np.maximum(RADIUS, 8)) ** 3, 0.05)
    frames = np.random.default_rng(2).binomial(frames, 0.5 + flicker / 2).astype(np.uint16)
    config = {"geometry": centred(tmp_path), "xpcs": {"regions": saved(tmp_path, RINGS)}}
    path, log = reduce(tmp_path, config, frames)
    baseline = g2_of(path)["g2"][0, 35:42].mean()
    stated = float(re.search(r"2 of 2 regions.* about (\d+)% in region 1.*xpcs\.static_bins", log)[1])
    assert baseline > 1.25 and stated == pytest.approx(100 * (baseline - 1), rel=0.25) and "hot" not in log

    options = ("--static-bins", 256, "--two-time-side", 0, "--fit", "exponential", "--max-lag", 200)
    ran = harness.run("scatter", "correlate", path, "--output", tmp_path / "cut.h5", *options)
    cut, sizes = g2_of(tmp_path / "cut.h5"), stacks.read(tmp_path / "cut.h5")
    sizes = np.bincount(sizes["xpcs/instrument/masks/static_roi_map"].ravel())[1:]
    assert sizes.min() >= 32 and np.median(sizes) < 50 and "static-bins" not in ran.stderr
    # Each bin's own g2 would give a contrast of 0.95.
    np.testing.assert_allclose(cut["fit_contrast"].mean(), 1, atol=0.025)
    np.testing.assert_allclose(cut["fit_baseline"], 1, atol=0.01)
    np.testing.assert_allclose(cut["fit_rate"], 0.05, rtol=0.05)


def test_static_bins_are_refused_without_a_geometry_or_past_their_limit(tmp_path):
    frames, xpcs = speckle(3, 1, 1), {"regions": saved(tmp_path, RINGS)}
    with pytest.raises(AssertionError, match=r"xpcs\.static_bins .* needs a geometry"):
        reduce(tmp_path, {"xpcs": xpcs | {"static_bins": 2}}, frames)
    many = {"geometry": centred(tmp_path), "xpcs": {"rings": {"bins": 1024}, "static_bins": 17}}
    assert "at most 16 static bins" in stacks.refusal(tmp_path, many)
    path, _ = reduce(tmp_path, {"xpcs": xpcs}, frames)
    for arguments, cause in (
        (("--static-bins", 2), "needs a geometry"),
        (("--static-bins", 0), "from 1 to 256"),
        (("--hot-factor", 1), "at least 2"),
        (("--baseline", 1), "goes with --fit"),
    ):
        with pytest.raises(AssertionError, match=cause):
            correlate(tmp_path, path, *arguments)


def test_hot_pixels_are_named_everywhere_and_can_be_left_out(tmp_path):
    frames = speckle(300, 0.1 * (20 / np.maximum(RADIUS, 8)) ** 2, 0.1)
    hot = [[0, 0], [10, 50], [10, 51], [11, 50], [11, 51], [40, 20]]
    mask = np.zeros(SHAPE, np.uint8)
    mask[5, 5] = 1
    for row, column in [*hot, [5, 5]]:
        frames[:, row, column] += 3
    frames[:, 55, 30] += np.arange(300) % 3 == 0  # This one is only five times too bright.
    xpcs = {"regions": saved(tmp_path, np.ones(SHAPE)), "publish_s": 0, "fit": {}, "frame_time": 0.5}
    with Daemon(tmp_path, {"xpcs": xpcs, "corrections": {"mask": saved(tmp_path, mask)}}) as daemon:
        heard = daemon.run_series("s", frames)
        assert "6 hot pixels, at (row, column) (0, 0), (10, 50)," in daemon.log
    *earlier, last = heard.on("g2/")
    assert last.arrays["hot_pixels"].tolist() == hot
    assert earlier and all("fit_rate" in each.arrays and "hot_pixels" not in each.arrays for each in earlier)
    schema = validator("published", "g2")
    schema.validate(last.header)
    names = schema.schema["$defs"]["g2"]["properties"]["arrays"]["items"]["properties"]["name"]["examples"]
    assert set(last.arrays) <= set(names)
    stored = g2_of(heard.end["file"])
    assert set(stored) == {name for name in last.arrays if not name.startswith("frames_")}
    for name, array in stored.items():
        np.testing.assert_array_equal(array, last.arrays[name], err_msg=name)

    options = ("--two-time-side", 0, "--max-lag", 20)
    assert correlate(tmp_path, heard.end["file"], *options)["xpcs/hot_pixels"].tolist() == hot
    lower = correlate(tmp_path, heard.end["file"], *options, "--hot-factor", 3)
    assert lower["xpcs/hot_pixels"].tolist() == [*hot, [55, 30]]
    without = correlate(tmp_path, heard.end["file"], *options, "--leave-out-hot")
    mask[tuple(np.transpose(hot))] = 1
    masked = correlate(tmp_path, heard.end["file"], *options, "--regions", saved(tmp_path, 1 - mask))
    assert without["xpcs/hot_pixels"].tolist() == hot and masked["xpcs/hot_pixels"].shape == (0, 2)
    np.testing.assert_array_equal(without["xpcs/data/g2"], masked["xpcs/data/g2"])


@pytest.mark.parametrize(("mean", "size", "gain"), [(30, 0, 1), (30, 1, 1), (0.05, 0, 1), (0.0005, 0, 200)])
def test_static_speckle_and_lone_photons_are_neither_hot_nor_uneven(tmp_path, mean, size, gain):
    random, shape = np.random.default_rng(3), (400, 400)
    field = scipy.ndimage.gaussian_filter(random.standard_normal((2, *shape)), (0, size, size))
    pattern = (field**2).sum(axis=0)
    frames = (gain * random.poisson(mean * pattern / pattern.mean(), (20, *shape))).astype(np.uint16)
    labels = 1 + np.arange(400)[:, None] // 100 * 4 + np.arange(400) // 100
    path, log = reduce(tmp_path, {"xpcs": {"regions": saved(tmp_path, labels), "hot_factor": 2}}, frames)
    assert g2_of(path)["hot_pixels"].size == 0 and "hot" not in log and "static_bins" not in log


def model(time, rate, contrast, baseline=1, stretch=1):
    return baseline + contrast * np.exp(-2 * (rate * time) ** stretch)


@pytest.mark.parametrize("fit", [{}, {"baseline": 1}, {"model": "stretched"}])
def test_the_fit_is_scipys(tmp_path, fit):
    rates = 0.05 * np.random.default_rng(4).lognormal(0, 1, SHAPE)
    xpcs = {"regions": saved(tmp_path, np.ones(SHAPE)), "frame_time": 0.002, "fit": fit}
    path, _ = reduce(tmp_path, {"xpcs": xpcs}, speckle(400, 1, rates))
    ours = g2_of(path)
    time, g2, variances = ours["lag_times"], ours["g2"][0], ours["g2_err"][0] ** 2
    sigma = np.sqrt([variances[max(0, i - 4) : i + 5].mean() for i in range(len(time))])
    start = [25, 1, 1, 1][: 3 + ("model" in fit) - ("baseline" in fit)]
    theirs, _ = scipy.optimize.curve_fit(model, time, g2, start, sigma, xtol=1e-12, ftol=1e-12)
    np.testing.assert_allclose([ours[f"fit_{name}"][0] for name in NUMBERS], [*theirs, 1, 1][:4], rtol=1e-4)
    chi2 = (((model(time, *theirs) - g2) / sigma) ** 2).sum() / (len(time) - len(start))
    assert ours["fit_chi2"][0] == pytest.approx(chi2, rel=1e-4)
    assert [ours[f"fit_{name}_error"][0] > 0 for name in NUMBERS] == [i < len(start) for i in range(4)]
    assert ours["fit_stretch"][0] < 0.85 if "model" in fit else ours["fit_chi2"][0] > 2
    with h5py.File(path) as file:
        assert file["entry/xpcs/fit/rate"].attrs["units"] == "1/s"


@pytest.mark.parametrize("static_bins", [1, 8])
def test_the_fits_errors_match_the_spread_of_many_regions(tmp_path, static_bins):
    shape = (100, 512)
    labels = np.indices(shape)[0] + 1
    xpcs = {"regions": saved(tmp_path, labels), "static_bins": static_bins, "fit": {"model": "stretched"}}
    config = {"geometry": harness.write_poni(tmp_path / "a.poni", shape), "xpcs": xpcs}
    ours = g2_of(reduce(tmp_path, config, speckle(256, 0.5, 0.05, shape))[0])
    assert (ours["fit_state"] == 0).all()
    for name, true in zip(NUMBERS, (0.05, 1, 1, 1), strict=True):
        pulls = (ours[f"fit_{name}"] - true) / ours[f"fit_{name}_error"]
        assert 0.75 < pulls.std() < 1.3 and abs(pulls.mean()) < 0.5, name


@pytest.mark.parametrize("fit", [{}, {"model": "stretched"}, {"baseline": 1}])
def test_a_decay_that_is_absent_or_outside_the_lags_gives_no_number(tmp_path, fit):
    labels = np.indices(SHAPE)[0] // 13 + 1
    labels[0, :20] = 7
    rates = np.array([0, 0.05, 30, 1.3, 0.0005, 0, 0, 0.05])[labels]
    xpcs = {"regions": saved(tmp_path, labels), "fit": fit}
    path, _ = reduce(tmp_path, {"xpcs": xpcs}, speckle(300, 20, rates))
    ours = g2_of(path)
    static = "too_slow" if "baseline" in fit else "no_decay"
    slow = "undetermined" if "model" in fit else "too_slow"
    expected = ["fitted", "no_decay", "too_fast", slow, static, "too_little_data", "too_little_data"]
    assert [STATES[state] for state in ours["fit_state"]] == expected
    for name in {name for name in ours if name.startswith("fit_")} - {"fit_state"}:
        assert np.isfinite(ours[name][0]) and np.isnan(ours[name][1:]).all()
    with h5py.File(path) as file:
        assert file["entry/xpcs/fit/state"].attrs["names"].tolist() == STATES
        assert file["entry/xpcs/fit/rate"].attrs["units"] == "1/frame"


def test_sloping_speckle_gives_each_rate_within_five_percent_with_no_script(tmp_path):
    stack, config, result = tmp_path / "speckle.h5", tmp_path / "speckle.json", tmp_path / "result.h5"
    options = ("--xpcs", "--slope", 3, "--side", 160, "--frames", 2000, "--decay", 0.03, "--mean", 0.2)
    printed = harness.run("scatter", "simulate", *options, "--output", stack, "--write-config", config).stdout
    q, rates = np.array(re.findall(r"q = (\S+) 1/nm, is (\S+) per frame", printed), float).T
    np.testing.assert_allclose(rates, 0.03 * (q / 28) ** 2, rtol=1e-3)
    log = harness.run("scatter", "reduce", "--config", config, "--output", result, stack).stderr
    assert "hot" not in log and "static_bins" not in log
    live, stored = g2_of(result), stacks.read(result)
    np.testing.assert_allclose(live["radial"], q, rtol=1e-6)
    np.testing.assert_allclose(live["fit_rate"], rates, rtol=0.05)
    np.testing.assert_allclose(live["fit_contrast"], 0.5, rtol=0.05)
    pixels = np.bincount(stored["xpcs/instrument/masks/dynamic_roi_map"].ravel())[1:]
    means = np.nanmean(stored["xpcs/frames/region_sums"], axis=0) / pixels
    np.testing.assert_allclose(means, 0.2 * (q / 28) ** -3, 0.03)

    options = ("--fit", "exponential", "--bin", 2, "--frame-time", 0.01, "--max-lag", 400)
    ran = harness.run(
        "scatter", "correlate", result, "--output", tmp_path / "g2.h5", "--two-time-side", 0, *options
    )
    _, heading, *rows = ran.stdout.splitlines()
    table = np.array([row.split()[:3] for row in rows], float)
    assert "rate (1/s)" in heading
    np.testing.assert_allclose(table, np.transpose([range(1, 9), q, 100 * rates]), rtol=0.05)
    np.testing.assert_allclose(table[:, 2], g2_of(tmp_path / "g2.h5")["fit_rate"], rtol=1e-3)
