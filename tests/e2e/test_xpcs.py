"""Live g2, `scatter correlate` and the exports of events, against direct float64 evaluations and dynamix."""

import h5py
import harness
import numpy as np
import pytest
import scipy.optimize
import stacks
from harness import Daemon
from stacks import saved

SHAPE = (31, 43)
LABELS = np.random.default_rng(0).choice([0, 1, 1, 2, 4], SHAPE)


def speckle(count, seed=1):
    random = np.random.default_rng(seed)
    slow = random.exponential(1, (count // 20 + 1, *SHAPE)).repeat(20, axis=0)[:count]
    return random.poisson(0.7 * slow).astype(np.uint16)


def direct_g2(pixels, lag):
    """`pixels` is [time, pixel], with zeros for a frame that is left out."""
    earlier, later = pixels[: len(pixels) - lag], pixels[lag:]
    with np.errstate(invalid="ignore"):
        return pixels.shape[1] * (earlier * later).sum() / (earlier.sum(1) * later.sum(1)).sum()


def direct_error(pixels, lag):
    blocks = min(32, pixels.shape[1] // 16)
    each = np.array(
        [
            direct_g2(block, lag)
            for block in np.split(pixels, np.arange(1, blocks) * pixels.shape[1] // blocks, axis=1)
        ]
    )
    each = each[np.isfinite(each)]
    return each.std(ddof=1) / len(each) ** 0.5 if len(each) > 1 else np.nan


def binned(pixels, step):
    return np.add.reduceat(pixels, np.arange(0, len(pixels), step))


def multi_tau(function, frames, region, lags):
    steps = [1 << max(0, int(lag).bit_length() - 4) for lag in lags]
    return [
        function(binned(frames[:, region].astype(float), step), int(lag) // step)
        for lag, step in zip(lags, steps, strict=True)
    ]


def run_live(folder, xpcs, frames, order, **more):
    with Daemon(
        folder, {"xpcs": {"regions": saved(folder, LABELS)} | xpcs, "series": {"grace_s": 0.2}} | more
    ) as daemon:
        for ids in np.array_split(order, 9):
            daemon.send_frames("s", frames[ids], ids=ids)
        daemon.send({"type": "end", "series": "s", "frames": len(frames)})
        return daemon.until_end("s")


def correlate(folder, source, *arguments):
    output = folder / "g2.h5"
    output.unlink(missing_ok=True)
    harness.run("scatter", "correlate", source, "--output", output, "--device", harness.DEVICE, *arguments)
    return stacks.read(output)


def test_live_g2_equals_a_direct_evaluation_with_frames_reordered_missing_and_late(tmp_path):
    random, frames = np.random.default_rng(2), speckle(701)
    mask = random.random(SHAPE) < 0.1
    missing, late = [0, 5, *range(300, 380), 699], 17
    order = [i for i in np.argsort(np.arange(701) + random.uniform(0, 30, 701)) if i not in [*missing, late]]
    xpcs = {"window": 128, "frame_time": 0.002, "publish_s": 0}
    heard = run_live(tmp_path, xpcs, frames, [*order, 650, late], corrections={"mask": saved(tmp_path, mask)})
    used = frames.copy()
    used[[*missing, late]] = 0
    last = heard.on("g2/")[-1].arrays
    assert len(heard.on("g2/")) > 2
    assert [last[f"frames_{key}"][0] for key in ("used", "late", "missing")] == [
        700 - len(missing),
        1,
        len(missing),
    ]
    assert last["lags"].tolist() == [
        *range(1, 16),
        *(lag << level for level in range(1, 7) for lag in range(8, 16) if lag << level < 701),
    ]
    np.testing.assert_allclose(last["lag_times"], 0.002 * last["lags"])
    assert np.isnan(last["g2"][2]).all()
    stored = stacks.read(heard.end["file"])
    for label in (1, 2, 4):
        region = (label == LABELS) & ~mask
        np.testing.assert_allclose(
            last["g2"][label - 1], multi_tau(direct_g2, used, region, last["lags"]), rtol=1e-5
        )
        np.testing.assert_allclose(
            last["g2_err"][label - 1], multi_tau(direct_error, used, region, last["lags"]), rtol=1e-4
        )
        sums = np.where(used.any(axis=(1, 2)), used[:, region].sum(axis=1), np.nan)
        np.testing.assert_array_equal(stored["xpcs/frames/region_sums"][:, label - 1], sums)
    for key, name in (("g2", "g2"), ("g2_err", "g2_derr"), ("lags", "delay_difference")):
        np.testing.assert_array_equal(stored[f"xpcs/data/{name}"], last[key].T)
    np.testing.assert_array_equal(stored["xpcs/data/frame_sum"], (used.sum(axis=0) + frames[late]) * ~mask)
    assert stored["values/fill_factor"][1] == (frames[1][~mask] > 0).mean()


def test_constant_frames_with_a_tenth_missing_give_one(tmp_path):
    frames = np.full((400, *SHAPE), 3, np.uint8)
    heard = run_live(tmp_path, {}, frames, np.flatnonzero(np.random.default_rng(3).random(400) > 0.1))
    np.testing.assert_allclose(heard.on("g2/")[-1].arrays["g2"][[0, 1, 3]], 1, rtol=1e-6)
    g2 = correlate(tmp_path, heard.end["file"], "--max-lag", 300)["xpcs/data/g2"]
    np.testing.assert_allclose(g2[:, [0, 1, 3]], np.ones((301, 3)), rtol=1e-12)


def test_g2_is_the_same_bits_for_any_batch_and_series_after_series(tmp_path):
    frames, results = speckle(150), []
    for batch in (1, 32):
        with Daemon(
            tmp_path, {"xpcs": {"regions": saved(tmp_path, LABELS)}, "batch": {"frames": batch}}
        ) as daemon:
            daemon.run_series("other", speckle(77, 5))
            results.append(daemon.run_series("s", frames).on("g2/")[-1].arrays["g2"])
    np.testing.assert_array_equal(*results)


def test_the_correlator_takes_a_range_a_binning_and_a_largest_lag(tmp_path):
    frames = speckle(203)
    source = stacks.reduce_to_file(tmp_path, {"events": {}}, frames)
    options = (
        "--first",
        10,
        "--last",
        201,
        "--bin",
        2,
        "--max-lag",
        61,
        "--two-time-side",
        40,
        "--frame-time",
        0.5,
    )
    ours = correlate(tmp_path, source, "--regions", saved(tmp_path, LABELS), *options)
    np.testing.assert_array_equal(
        [ours["xpcs/data/delay_difference"], 2 * ours["xpcs/data/delay_time"]], [range(0, 61, 2)] * 2
    )
    for label in (1, 2, 4):
        pixels = binned(frames[10:200, label == LABELS].astype(float), 2)
        np.testing.assert_allclose(
            ours["xpcs/data/g2"][:, label - 1], [direct_g2(pixels, lag) for lag in range(31)], rtol=1e-12
        )
        np.testing.assert_allclose(
            ours["xpcs/data/g2_derr"][:, label - 1],
            [direct_error(pixels, lag) for lag in range(31)],
            rtol=1e-9,
        )
        coarse = binned(pixels, 3)
        expected = coarse.shape[1] * coarse @ coarse.T / np.outer(coarse.sum(1), coarse.sum(1))
        expected[abs(np.subtract.outer(range(32), range(32))) > 10] = np.nan
        np.testing.assert_allclose(ours["xpcs/twotime/two_time_corr_func"][label - 1], expected, rtol=1e-6)
    for arguments, cause in (
        (("--memory-mb", 1), "--two-time-side"),
        (("--last", 204), "the file's 203"),
        (("--rings", 3), "no geometry"),
    ):
        with pytest.raises(AssertionError, match=cause):
            correlate(tmp_path, source, *arguments)


def test_counts_whose_products_pass_32_bits_stay_exact(tmp_path):
    frames = np.random.default_rng(4).integers(0, 2**24, (9, 4, 5), dtype=np.uint32)
    ours = correlate(tmp_path, stacks.reduce_to_file(tmp_path, {"events": {}}, frames))
    np.testing.assert_allclose(
        ours["xpcs/data/g2"][:, 0],
        [direct_g2(frames.reshape(9, -1).astype(float), lag) for lag in range(9)],
        rtol=1e-12,
    )


def test_lists_and_g2_are_dynamixs(tmp_path, shared):
    with h5py.File(shared / "expected" / "xpcs.h5") as file:
        theirs = {name: file[name][()] for name in file}
    source = stacks.reduce_to_file(
        tmp_path, {"xpcs": {"regions": saved(tmp_path, theirs["regions"])}}, theirs["frames"]
    )
    harness.run("scatter", "export", source, "--dynamix", tmp_path / "lists.h5", "--device", harness.DEVICE)
    with h5py.File(tmp_path / "lists.h5") as file:
        for name in ("events", "times", "offsets"):
            np.testing.assert_array_equal(file[name], theirs[name])
    np.testing.assert_allclose(correlate(tmp_path, source)["xpcs/data/g2"].T, theirs["g2"], rtol=1e-4)


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4"])
def test_events_are_compressed_and_give_the_frames_back(tmp_path, dtype):
    frames = (speckle(300) * 1.25).astype(dtype)
    source = stacks.reduce_to_file(tmp_path, {"events": {"threshold": 0.1}}, frames)
    with h5py.File(source) as file:
        counts = file["entry/events/counts"]
        assert counts.compression == "gzip" and counts.id.get_storage_size() < counts.nbytes / 3
    harness.run(
        "scatter",
        "export",
        source,
        "--dense",
        tmp_path / "dense.h5",
        "--dynamix",
        tmp_path / "lists.h5",
        "--device",
        harness.DEVICE,
    )
    np.testing.assert_array_equal(stacks.read(tmp_path / "dense.h5")["data/data"], frames, strict=True)
    by_pixel = frames.reshape(300, -1).T
    with h5py.File(tmp_path / "lists.h5") as file:
        np.testing.assert_array_equal(file["times"], by_pixel.nonzero()[1])
        np.testing.assert_array_equal(file["events"][()], by_pixel[by_pixel != 0], strict=True)


def test_photon_counting(tmp_path):
    random, photons = np.random.default_rng(5), speckle(20)
    dark = random.uniform(900, 1100, SHAPE)
    frames = (dark + 200 * photons + random.uniform(-60, 60, photons.shape)).astype(np.uint16)
    frames[3, 2, 1], photons[3, 2, 1] = 65535, 0
    counting = {"dark": saved(tmp_path, dark), "adu_per_photon": 200, "threshold": 80}
    source = stacks.reduce_to_file(tmp_path, {"photon_counting": counting, "events": {}}, frames)
    harness.run("scatter", "export", source, "--dense", tmp_path / "dense.h5")
    np.testing.assert_array_equal(stacks.read(tmp_path / "dense.h5")["data/data"], photons)


def test_the_simulated_decay_and_contrast_come_back(tmp_path):
    stack, config, result = tmp_path / "speckle.h5", tmp_path / "speckle.json", tmp_path / "result.h5"
    options = ("--side", 96, "--frames", 2000, "--decay", 0.02, "--contrast", 0.6, "--mean", 0.3)
    harness.run("scatter", "simulate", "--xpcs", *options, "--output", stack, "--write-config", config)
    harness.run("scatter", "reduce", "--config", config, "--output", result, stack)
    for stored in (
        stacks.read(result),
        correlate(tmp_path, result, "--rings", 4, "--max-lag", 200, "--two-time-side", 0),
    ):
        lags = stored["xpcs/data/delay_difference"]
        taken = (lags > 0) & (lags <= 200)
        fit = scipy.optimize.curve_fit(
            lambda lag, contrast, decay: 1 + contrast * np.exp(-2 * decay * lag),
            lags[taken],
            stored["xpcs/data/g2"][taken, 1],
            (1, 0.01),
        )
        np.testing.assert_allclose(fit[0], (0.6, 0.02), rtol=0.03)


def test_a_correlator_that_does_not_fit_is_refused(tmp_path):
    config = {"xpcs": {"regions": saved(tmp_path, np.ones((2000, 2000), "u1")), "window": 100000}}
    with pytest.raises(AssertionError, match="Lower xpcs"):
        stacks.reduce(tmp_path, config, np.zeros((2000, 2000), "u1"))
