"""Fits of peaks, and the moments of windows, against lmfit and against the scatter of many frames."""

import numpy as np
import pytest
import stacks
from curves import ABSENT, AT_LIMIT, CONVERGED, NO_DATA, Station, check_pulls, peak, values
from harness import Daemon
from lmfit.models import GaussianModel, LinearModel, LorentzianModel, PseudoVoigtModel
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("scatter")

AXIS = {"bins": 100, "radial_range": [4, 14]}
MODELS = {"gaussian": GaussianModel, "lorentzian": LorentzianModel, "pseudo_voigt": PseudoVoigtModel}


@pytest.fixture
def station(tmp_path):
    """Its q reaches 15/nm, and a pixel is 0.11/nm wide."""
    return Station(tmp_path, (100, 110), centre=(-3.3, -5.6))


def by_lmfit(result, frame, span, peaks, **hints):
    """Each peak is its name, model, centre, FWHM and area, to start from."""
    x, y, sigma = result["q/data/radial_axis"], result["q/data/I"][frame], result["q/data/I_errors"][frame]
    inside = (x >= span[0]) & (x <= span[1])
    model, start = LinearModel(), {"slope": 0, "intercept": y[inside].min()}
    for name, kind, center, fwhm, area in peaks:
        model += MODELS[kind](prefix=f"{name}_")
        start |= {f"{name}_center": center, f"{name}_sigma": fwhm / 2, f"{name}_amplitude": area}
    parameters = model.make_params(**(start | hints))
    weights = 1 / sigma[inside].astype(float)
    return model.fit(y[inside].astype(float), parameters, x=x[inside], weights=weights, scale_covar=False)


def check_against(theirs, ours, frame, name, factor=1):
    names = {"center": "center", "fwhm": "fwhm", "area": "amplitude", "height": "height", "eta": "fraction"}
    assert ours["state"][frame] == CONVERGED
    assert ours["chi2"][frame] == pytest.approx(theirs.redchi, rel=1e-4)
    for own, other in names.items():
        if own in ours:
            wanted = theirs.params[f"{name}_{other}"]
            error = factor * (wanted.stderr or 0)
            assert ours[own][frame] == pytest.approx(wanted.value, abs=0.03 * error + 1e-9), own
            assert ours[f"{own}_error"][frame] == pytest.approx(error, rel=0.02, abs=1e-9), own


def test_each_model_agrees_with_lmfit(station):
    shapes = {"gaussian": (5.5, 0), "lorentzian": (8.8, 1), "pseudo_voigt": (12.1, 0.5)}

    def curve(q):
        return (
            60 - 2 * q + sum(peak(q, at, 0.45, 50, eta) * (abs(q - at) < 1.6) for at, eta in shapes.values())
        )

    fits = [{"name": kind, "model": kind, "range": [at - 1.4, at + 1.4]} for kind, (at, _) in shapes.items()]
    result = station.reduce(station.counted([curve] * 3), **AXIS, fits=fits)
    for frame in range(3):
        for fit, (kind, (at, _)) in zip(fits, shapes.items(), strict=True):
            theirs, ours = (
                by_lmfit(result, frame, fit["range"], [("p", kind, at, 0.45, 50)]),
                values(result, kind),
            )
            check_against(theirs, ours, frame, "p")
            line = theirs.params["intercept"] + theirs.params["slope"] * ours["center"][frame]
            assert ours["background"][frame] == pytest.approx(line, abs=0.05)


def test_overlapping_peaks_are_fitted_together_with_limits_and_fixed_parameters(station):
    def curve(q):
        return 30 + peak(q, 8.6, 0.6, 200, 0.4) + peak(q, 9.25, 0.5, 90, 0.4) + peak(q, 10.2, 0.7, 60)

    fits = [
        {"name": "c", "model": "gaussian", "range": [9.7, 12], "fwhm": {"max": 0.68}},
        {"name": "a", "range": [6.5, 9.2]},
        {"name": "b", "range": [8.8, 9.9], "eta": {"fixed": 0.4}},
    ]
    result = station.reduce(station.counted([curve] * 2), **AXIS, fits=fits)
    peaks = [("a", "pseudo_voigt", 8.6, 0.6, 200), ("b", "pseudo_voigt", 9.25, 0.5, 90)]
    peaks.append(("c", "gaussian", 10.2, 0.6, 60))
    hints = {"b_fraction": {"value": 0.4, "vary": False}, "c_sigma": {"value": 0.25, "max": 0.68 / 2.35482}}
    for frame in range(2):
        theirs = by_lmfit(result, frame, (6.5, 12), peaks, **hints)
        for name in "abc":
            ours = values(result, name)
            assert ours["state"][frame] == CONVERGED
            for own, other in (("center", "center"), ("fwhm", "fwhm"), ("area", "amplitude")):
                wanted = theirs.params[f"{name}_{other}"].value
                assert ours[own][frame] == pytest.approx(wanted, abs=0.05 * ours[f"{own}_error"][frame])
    assert_array_equal(result["values/c_fwhm"], 0.68)
    assert_array_equal([result["values/b_eta"], result["values/b_eta_error"]], [[0.4] * 2, [0] * 2])


@pytest.mark.parametrize(("split", "bins"), [("no", 100), ("bbox", 100), ("full", 200)])
def test_the_pulls_of_a_thousand_frames_have_a_width_of_one(station, split, bins):
    frames = station.counted([lambda q: 8 + peak(q, 9.03, 0.8, 12, 0.5)] * 1000)
    fits = [{"name": "p", "range": [6.5, 11.5]}]
    fit = values(station.reduce(frames, **AXIS | {"bins": bins}, split=split, fits=fits), "p")
    assert_array_equal(fit["state"], CONVERGED)
    check_pulls(fit, ["center", "fwhm", "area", "height", "eta"])
    assert fit["center"].mean() == pytest.approx(9.03, abs=0.3 * fit["center_error"].mean())
    assert fit["area"].mean() == pytest.approx(12, abs=0.3 * fit["area_error"].mean())


def test_the_errors_of_a_poor_model_grow_with_chi2(station):
    frames = station.counted([lambda q: 30 + peak(q, 9, 0.7, 900, 1)])
    result = station.reduce(frames, **AXIS, fits=[{"name": "p", "model": "gaussian", "range": [7, 11]}])
    theirs = by_lmfit(result, 0, (7, 11), [("p", "gaussian", 9, 0.7, 900)])
    assert theirs.redchi > 100
    check_against(theirs, values(result, "p"), 0, "p", factor=np.sqrt(theirs.redchi))


def test_a_fit_that_fails_says_why_and_leaves_its_frame_and_its_neighbour_whole(station):
    def with_peak(*shape):
        return lambda q: 30 + peak(q, 12, 0.5, 50) + peak(q, *shape)

    frames = station.counted([with_peak(9, 0.5, 50), with_peak(9, 0.5, 0), with_peak(9, 0.01, 20)] * 2)
    frames[3][abs(station.q - 9) < 1.6] = -1
    frames[4] = -1
    frames[5] = 0
    fits = [{"name": "p", "range": [7.5, 10.5]}, {"name": "other", "range": [10.6, 13.5]}]
    result = station.reduce(frames, **AXIS, fits=fits)
    fit = values(result, "p")
    assert fit["state"].tolist() == [CONVERGED, ABSENT, AT_LIMIT, NO_DATA, NO_DATA, ABSENT]
    assert all(np.isnan(numbers[1:]).all() for name, numbers in fit.items() if name != "state")
    assert_allclose(result["values/other_center"][:4], 12, atol=0.01)
    assert result["ledger/verdict"] == b"whole"


def test_noise_is_seldom_taken_for_a_peak(station):
    frames = station.counted([lambda q: 20 + 0 * q] * 300)
    fit = values(station.reduce(frames, **AXIS, fits=[{"name": "p", "range": [7, 11]}]), "p")
    assert np.count_nonzero(fit["state"] == CONVERGED) <= 1


def test_each_sector_of_a_cake_has_its_own_fit(station):
    def center(chi):
        return 8 + 0.2 * np.cos(np.radians(2 * chi))

    frames = station.counted([lambda q: 30 + peak(q, center(station.chi), 0.6, 100)] * 2)
    cake = {"azimuth_bins": 12, "azimuth_range": [0, 180]}
    result = station.reduce(frames, **AXIS, **cake, fits=[{"name": "p", "range": [6, 10]}])
    fit = values(result, "p", "q_fits")
    assert_array_equal(fit["state"], [[CONVERGED] * 6 + [NO_DATA] * 6] * 2)
    assert_allclose(fit["center"][:, :6], [center(result["q_fits/azimuthal_axis"][:6])] * 2, atol=0.025)


def test_a_frame_has_the_same_bits_in_any_batch_and_in_its_messages(station):
    frames = station.counted([lambda q, i=i: 20 + peak(q, 8 + i / 4, 0.5, 40, 0.3) for i in range(9)])
    config = station.config(**AXIS, fits=[{"name": "p", "range": [6, 12]}])
    stored = values(stacks.reduce(station.folder, config, frames), "p")
    assert_allclose(stored["center"], 8 + np.arange(9) / 4, atol=0.02)
    with Daemon(station.folder, config | {"batch": {"frames": 2}}) as daemon:
        heard = daemon.run_series("backwards", frames[::-1])
    for name, numbers in stored.items():
        told = [number for one in heard.on("pattern/q/") for number in one.header["values"][f"p_{name}"]]
        assert_array_equal(told, numbers[::-1])


def test_a_window_gives_the_centroid_width_and_height(station):
    frames = (20 + 3 * station.q + peak(station.q, 9.02, 0.9, 100))[None].astype(np.float32)
    windows = [{"name": "w", "range": [7, 11], "subtract_baseline": True}]
    result = station.reduce(frames, **AXIS, windows=windows)
    found = [result[f"values/w{suffix}"][0] for suffix in ("", "_centroid", "_width", "_height")]
    assert_allclose(found, [100, 9.02, 0.9, peak(np.array(0), 0, 0.9, 100)], rtol=0.012)
    assert found[1] == pytest.approx(9.02, abs=0.003)


@pytest.mark.parametrize(
    ("fits", "message"),
    [
        ([{"name": "p"}], 'needs the key "range"'),
        ([{"name": "p", "range": [20, 30]}], '"p" needs at least 7 bins'),
        ([{"name": "p", "range": [7, 9], "center": {"fixed": 3}}], "within the fit's range"),
        ([{"name": "p", "range": [7, 9], "model": "gaussian", "eta": {"max": 1}}], "only for the model"),
        ([{"name": "p", "range": [7, 9]}, {"name": "p", "range": [10, 12]}], "an earlier one has that name"),
        ([{"name": f"p{i}", "range": [5 + i, 7 + i]} for i in range(7)], "at most 6 are fitted together"),
    ],
)
def test_a_fit_that_cannot_work_is_refused_at_the_check(station, fits, message):
    assert message in stacks.refusal(station.folder, station.config(**AXIS, fits=fits))
