"""Backgrounds, averages without damaged frames, and Guinier's law, against numpy and freesas."""

import json

import harness
import numpy as np
import pytest
import stacks
from curves import ABSENT, CONVERGED, Station, check_pulls, values
from freesas.autorg import auto_guinier
from freesas.cormap import gof
from harness import Daemon
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

pytestmark = pytest.mark.usefixtures("scatter")

AXIS = {"bins": 120, "radial_range": [0.05, 1.25]}
GUINIER = [{"name": "size", "model": "guinier"}]


@pytest.fixture
def station(tmp_path):
    """Its q reaches 1.3/nm."""
    return Station(tmp_path, (130, 140), centre=(1.3, 2.6), distance=1.5)


def buffer(q):
    return 30 + 2 / (q + 0.1)


def spheres(q, rg=3.0, i0=300):
    x = q * rg * np.sqrt(5 / 3)
    return i0 * (3 * (np.sin(x) - x * np.cos(x)) / x**3) ** 2


def solution(q):
    return buffer(q) + spheres(q)


def table(folder, **columns):
    rows = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    path = folder / f"{'_'.join(columns)}{len(rows)}.csv"
    path.write_text("\n".join([",".join(columns), *rows]))
    return "--values", path


def pooled(result):
    signal, variance, divisor = (
        result[f"q/data/sum_{name}"].sum(0, float) for name in ("signal", "variance", "normalization")
    )
    return signal / divisor, variance / divisor**2


def test_a_background_file_is_scaled_and_subtracted_with_its_errors(station):
    folder, config = station.folder, station.config({"values": ["t"]}, **AXIS)
    given = table(folder, monitor=[1, 2, 4], t=[0.8] * 3)
    empty = stacks.reduce_to_file(folder, config, station.counted([buffer] * 3, 1), *given)
    level, variance = pooled(stacks.read(empty))
    background = {"file": empty, "scale": 0.9, "transmission": "t", "thickness": 0.2, "absolute_scale": 3}
    config["integrations"][0] |= {"background": background, "windows": [{"name": "w", "range": [0.25, 0.45]}]}
    t = np.array([0.5, 0.7, 0.6, 0])
    result = stacks.reduce(folder, config, station.counted([solution] * 4), *table(folder, t=t))
    own, sigma = (result[f"q/data/{name}"][:3] / t[:3, None] for name in ("I", "I_errors"))
    wanted = 3 / 0.2 * (own - 0.9 * level / 0.8)
    assert_allclose(result["q_subtracted/intensity"][:3], wanted, rtol=1e-5)
    assert_allclose(
        result["q_subtracted/sigma"][:3], 15 * np.sqrt(sigma**2 + variance * (0.9 / 0.8) ** 2), 1e-5
    )
    assert_allclose(result["values/w"][:3], 0.01 * wanted[:, 20:40].sum(1), rtol=1e-5)
    assert (
        np.isnan(result["q_subtracted/intensity"][3]).all() and result["ledger/verdict"] == b"missing_values"
    )


@pytest.mark.parametrize("other", [{"bins": 121}, {"radial_range": [0.05, 1.2]}, {"spacing": "log"}])
def test_a_background_on_another_axis_is_refused_by_name(station, other):
    empty = stacks.reduce_to_file(station.folder, station.config(**AXIS | other), station.counted([buffer]))
    message = stacks.refusal(station.folder, station.config(**AXIS, background={"file": empty}))
    assert empty.name in message and "another axis" in message


def test_a_background_that_is_no_result_is_refused_by_name(station):
    for path in (station.poni, station.folder / "absent.h5"):
        assert path.name in stacks.refusal(station.folder, station.config(**AXIS, background={"file": path}))


def test_the_latest_buffer_is_subtracted_live_and_a_sample_before_any_has_no_numbers(station):
    config = station.config(**AXIS, background={"series": "buffer*"}, fits=GUINIER)
    series = {"early": solution, "buffer_1": lambda q: 2 * buffer(q), "Buffer_2": buffer, "sample": solution}
    with Daemon(station.folder, config) as daemon:
        heard = {
            name: daemon.run_series(name, station.counted([curve] * 3, len(name)))
            for name, curve in series.items()
        }
        assert 'series "early" has no background' in daemon.log
    early, _, latest, sample = (stacks.read(one.end["file"]) for one in heard.values())
    assert np.isnan(early["q_subtracted/intensity"]).all() and np.isnan(early["values/size_rg"]).all()
    assert_allclose(sample["q_subtracted/intensity"], sample["q/data/I"] - pooled(latest)[0], atol=1e-4)
    assert_allclose(sample["q_subtracted/background/intensity"].ravel(), pooled(latest)[0], rtol=1e-6)
    assert_allclose(sample["values/size_rg"], 3, rtol=0.05)
    told = np.concatenate([one.arrays["intensity"] for one in heard["sample"].on("columns/q_subtracted/")])
    assert_array_equal(told, sample["q_subtracted/intensity"])


def test_late_frames_replace_no_background_but_a_new_acquisition_under_an_old_name_does(station):
    config = station.config({"series": {"grace_s": 0.05}}, **AXIS, background={"series": "buffer*"})
    with Daemon(station.folder, config) as daemon:

        def sent(name, level, ids, has_start=True):
            """Sends some of a series' four frames, and gives the level of the background after it."""
            if has_start:
                daemon.send({"type": "start", "series": name, "frames": 4})
            daemon.send_frames(name, np.full((len(ids), *station.q.shape), level, np.int32), ids=ids)
            if has_start or len(ids) == 4:
                daemon.send({"type": "end", "series": name, "frames": 4})
            daemon.until_end(name)
            sample = daemon.run_series("sample", np.zeros((1, *station.q.shape), np.int32))
            return np.median(stacks.read(sample.end["file"])["q_subtracted/background/intensity"])

        assert sent("buffer1", 10, [0, 1, 2]) == pytest.approx(10)
        assert sent("buffer1", 20, [3], has_start=False) == pytest.approx(10)
        assert 'the late frames of the series "buffer1" are in no background' in daemon.log
        assert sent("buffer2", 30, [0]) == pytest.approx(30)
        assert sent("buffer2", 40, [1, 2, 3], has_start=False) == pytest.approx(40)
        assert sent("buffer3", 50, [0]) == pytest.approx(50)
        assert sent("buffer4", 60, range(4)) == pytest.approx(60)
        assert sent("buffer3", 70, [1, 2, 3], has_start=False) == pytest.approx(60)
        assert sent("buffer4", 80, range(4), has_start=False) == pytest.approx(80)


def test_a_buffer_with_no_done_frame_leaves_no_older_one_in_use(station):
    config = station.config({"series": {"grace_s": 0.05}}, **AXIS, background={"series": "buffer*"})
    with Daemon(station.folder, config) as daemon:
        daemon.run_series("buffer1", station.counted([buffer]))
        daemon.send({"type": "start", "series": "buffer2", "frames": 2})
        daemon.send({"type": "end", "series": "buffer2", "frames": 2})
        daemon.until_end("buffer2")
        sample = daemon.run_series("sample", station.counted([solution]))
        assert 'the series "buffer2" gave none' in daemon.log
    assert np.isnan(stacks.read(sample.end["file"])["q_subtracted/intensity"]).all()


@pytest.mark.parametrize("unit", ["q_nm^-1", "2th_deg"])
def test_guiniers_fit_agrees_with_freesas(station, unit):
    sizes = [1.8, 3, 6]
    # freesas prefers the upper part of the range, where a sphere's Rg reads 5% too large. So it gets
    # particles that follow the law, and the spheres are compared with their true size.
    lawful = [lambda q, rg=rg: 3000 * np.exp(-((q * rg) ** 2) / 3) + 1 for rg in sizes]
    frames = station.counted([*lawful, *(lambda q, rg=rg: spheres(q, rg, 3000) for rg in sizes)])
    result = station.reduce(frames, bins=130, unit=unit, fits=GUINIER)
    fit, axis = values(result, "size"), result["q/data/radial_axis"]
    q = axis if unit == "q_nm^-1" else 40 * np.pi * np.sin(np.radians(axis) / 2)
    assert_allclose(fit["rg"], sizes * 2, rtol=0.03)
    assert (fit["q_max"] * fit["rg"] <= 1.3).all() and (fit["q_max"] * fit["rg"] > 1.15).all()
    for frame in range(3):
        curve = np.c_[q, result["q/data/I"][frame], result["q/data/I_errors"][frame]]
        theirs = auto_guinier(curve)
        assert (fit["rg"][frame], fit["i0"][frame]) == pytest.approx((theirs.Rg, theirs.I0), rel=0.025)


def test_guiniers_range_leaves_out_a_shadow_and_aggregates_and_a_flat_curve_has_none(station):
    curves = [
        lambda q: spheres(q, 3, 3000) * np.clip(q / 0.09, 0, 1) ** 3,
        lambda q: spheres(q, 3, 3000) + 3000 * np.exp(-((q * 25) ** 2) / 3),
        lambda q: 50 + 0 * q,
        lambda q: 1 / (q + 0.01) ** 4,
    ]
    fit = values(station.reduce(station.counted(curves), **AXIS, fits=GUINIER), "size")
    assert fit["state"].tolist() == [CONVERGED, CONVERGED, ABSENT, ABSENT]
    assert_allclose(fit["rg"], [3, 3, np.nan, np.nan], rtol=0.04)
    assert (fit["q_min"][:2] > 0.08).all()


def test_the_errors_of_guiniers_fit_match_its_scatter(station):
    frames = station.counted([lambda q: 400 * np.exp(-((q * 3) ** 2) / 3)] * 500)
    fit = values(station.reduce(frames, **AXIS, fits=GUINIER), "size")
    assert_array_equal(fit["state"], CONVERGED)
    check_pulls(fit, ["rg", "i0"], tolerance=0.13)
    assert fit["rg"].mean() == pytest.approx(3, rel=0.003)


@pytest.mark.parametrize("test", ["cormap", "chi2"])
def test_an_average_leaves_out_the_frames_that_differ_and_records_them(station, test):
    def damaged(q):
        return solution(q) + spheres(q, 5, 40)

    frames = station.counted([damaged, solution, solution, solution, damaged, solution, solution, damaged])
    result = station.reduce(frames, **AXIS, average={"reject": {"test": test, "probability": 0.001}})
    curves, variances = result["q/data/I"].astype(float), result["q/data/I_errors"].astype(float) ** 2
    if test == "cormap":
        wanted = [gof(curves[1], curve).P for curve in curves]
    else:
        wanted = stats.chi2.sf(((curves - curves[1]) ** 2 / (variances + variances[1])).sum(1), 120)
    assert_allclose(
        result["q/series_average/frame_test/probability"], wanted, atol=1e-9 if test == "cormap" else 1e-3
    )
    kept = result["q/series_average/frame_test/left_out"] == 0
    assert np.flatnonzero(~kept).tolist() == [0, 4, 7] and result["q/series_average/frames"].ravel() == [5]
    assert_allclose(result["q/series_average/I"].ravel(), curves[kept].mean(0), rtol=1e-6)


@pytest.mark.parametrize("test", ["cormap", "chi2"])
def test_split_pixels_do_not_make_good_frames_look_damaged(station, test):
    frames = station.counted([solution] * 200)
    result = station.reduce(frames, **AXIS | {"bins": 240}, split="bbox", average={"reject": {"test": test}})
    assert result["q/series_average/frame_test/left_out"].mean() < 0.04


def test_buffer_sample_and_buffer_give_rg_with_no_script(tmp_path):
    sample = ("--sample", "saxs", "--frames", 12, "--side", 256)
    harness.run(
        "scatter", "simulate", *sample, "--output", tmp_path, "--write-config", tmp_path / "saxs.json"
    )
    config = json.loads((tmp_path / "saxs.json").read_text())
    settings = {key: config[key] for key in ("geometry", "corrections", "integrations", "values")}
    with Daemon(tmp_path, settings, bind=True) as daemon:
        harness.run("scatter", "simulate", *sample, "--connect", daemon.addresses[0])
        heard = [daemon.until_end(name) for name in ("buffer_1", "sample", "buffer_2")]
    files = [one.end["file"] for one in heard]
    harness.run(
        "scatter", "analyze", *files, "--config", tmp_path / "config.json", "--output", tmp_path / "both.h5"
    )
    live, with_both = stacks.read(files[1]), stacks.read(tmp_path / "both.h5")
    for result in (live, with_both):
        assert np.flatnonzero(result["q/series_average/frame_test/left_out"]).tolist() == [4, 9, 10, 11]
        fit = values(result, "size", "q/series_average/values")
        assert (fit["rg"][0], fit["i0"][0]) == pytest.approx((3, 200), rel=0.03)
    variances = [np.nansum(result["q_subtracted/background/variance"]) for result in (live, with_both)]
    assert variances[1] < 0.7 * variances[0]
    (average,) = heard[1].on("series_average/q/")
    assert average.arrays["left_out"].tolist() == [4, 9, 10, 11]
    assert average.arrays["values/size_rg"] == live["q/series_average/values/size_rg"]


def test_the_reference_of_an_average_does_not_depend_on_the_order_of_arrival(station):
    frames = station.counted([solution] * 6)
    config = station.config({"series": {"grace_s": 0.05}}, **AXIS, average={"reject": {"test": "chi2"}})
    found = []
    with Daemon(station.folder, config) as daemon:
        for ids in ([1, 2, 3, 4, 5], [5, 3, 4, 2, 1], [4, 0, 5, 1, 2, 3]):
            daemon.send_frames("s", frames[ids], ids=ids)
            daemon.send({"type": "end", "series": "s", "frames": 6})
            found.append(
                stacks.read(daemon.until_end().end["file"])["q/series_average/frame_test/probability"]
            )
            daemon.send({"type": "start", "series": "s"})
    assert_array_equal(found[0], found[1])
    assert found[0][1] == found[2][0] == 1
