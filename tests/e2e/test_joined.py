"""Joined patterns from files: their numbers against pyFAI's MultiGeometry, and their analysis."""

import json

import h5py
import harness
import numpy as np
import pytest
import stacks
import two_detectors
from curves import CONVERGED, peak
from numpy.testing import assert_allclose, assert_array_equal
from pyFAI.multi_geometry import MultiGeometry
from two_detectors import SHAPES, SUMS, check_rows, detectors, frames, integrators, joined

pytestmark = pytest.mark.usefixtures("scatter")

MONITORS = {"saxs": [2.0, 3.0], "waxs": [0.5, 7.0]}


def noise(seed=0, length=2):
    random = np.random.default_rng(seed)
    return {name: random.poisson(100, (length, *shape)).astype(np.int32) for name, shape in SHAPES.items()}


def with_monitors(folder, stack, monitors):
    """The arguments for stacks that each have their own monitors."""
    for name, array in stack.items():
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["entry/data/data"], file["i0"] = array, monitors[name]
    return [*(f"{name}={folder / name}.h5" for name in stack), "--value", "monitor=/i0"]


def assert_close(ours, theirs, counts, what):
    """pyFAI places pixels in float32, so a few lie in the next bin. Its first bin takes some below it."""
    compared = counts >= 10
    compared[..., 0] = False
    assert compared.sum() >= 20, what
    errors = np.percentile(abs(ours[compared] / theirs[compared] - 1), [50, 95, 100])
    assert (errors < [2e-6, 1e-4, 0.05]).all(), (what, errors)


@pytest.mark.parametrize("orientations", [(1, 2), (2, 3), (3, 4), (4, 1)])
def test_curves_and_cakes_are_those_of_multigeometry_in_each_orientation(tmp_path, orientations):
    stack = noise()
    mask = np.random.default_rng(1).random(SHAPES["waxs"]) < 0.1
    flat = np.random.default_rng(2).uniform(0.5, 2, SHAPES["saxs"]).astype(np.float32)
    own = {
        "saxs": {"corrections": {"flat": stacks.saved(tmp_path, flat), "absolute_solid_angle": True}},
        "waxs": {"corrections": {"mask": stacks.saved(tmp_path, mask.astype(np.uint8))}},
    }
    patterns = {
        "no": {"split": "no", "radial_range": None},
        "bbox": {"split": "bbox"},
        "full": {"split": "full", "unit": "2th_deg", "radial_range": [0, 30]},
        "cake": {"split": "bbox", "bins": 20, "azimuth_bins": 8},
    }
    config = {
        "corrections": {"polarization": 0.9},
        "detectors": detectors(tmp_path, orientations, **own),
        "joined": [joined(name=name, **keys)[0] for name, keys in patterns.items()],
    }
    results = two_detectors.reduce(tmp_path, config, *with_monitors(tmp_path, stack, MONITORS))
    for name, keys in patterns.items():
        ranges = {"radial_range": keys.get("radial_range", two_detectors.RANGE), "azimuth_range": (-180, 180)}
        multi = MultiGeometry(integrators(tmp_path), keys.get("unit", "q_nm^-1"), **ranges, threadpoolsize=0)
        integrate, bins = (multi.integrate2d, (20, 8)) if name == "cake" else (multi.integrate1d, (40,))
        for row in 0, 1:
            theirs = integrate(
                [array[row] for array in stack.values()],
                *bins,
                error_model="poisson",
                polarization_factor=0.9,
                normalization_factor=[monitors[row] for monitors in MONITORS.values()],
                lst_mask=[None, mask],
                lst_flat=[flat, None],
                method=(keys["split"], "csr", "cython"),
            )
            data = f"{name}/data/"
            assert_allclose(results[name][data + "radial_axis"], theirs.radial, rtol=1e-5)
            expected = {"I": theirs.intensity, "I_errors": theirs.sigma}
            for key, array in (expected | {key: getattr(theirs, key) for key in SUMS}).items():
                assert_close(results[name][data + key][row], array, theirs.count, (name, key))


def test_one_scene_gives_one_curve_and_a_map_of_variances_is_added_too(tmp_path):
    """Without the solid angles in steradians, the curve would step by a factor of 3 between the detectors."""
    variance = {name: stacks.saved(tmp_path, np.full(shape, 4, np.float32)) for name, shape in SHAPES.items()}
    own = {name: {"corrections": {"variance": path}} for name, path in variance.items()}
    config = {"detectors": detectors(tmp_path, **own), "joined": joined(errors="variance")}
    angles = [one.solidAngleArray(absolute=True) for one in integrators(tmp_path)]
    stack = {name: (1e7 * angle[None]).astype(np.float32) for name, angle in zip(SHAPES, angles, strict=True)}
    results = two_detectors.reduce(tmp_path, config, **stack)
    both = {key.removeprefix("both/data/"): array for key, array in results["both"].items()}
    saxs, waxs = (results[name]["both/data/count"][0] > 0 for name in SHAPES)
    assert (saxs & waxs).any() and (saxs & ~waxs).any() and (waxs & ~saxs).any() and not (saxs | waxs).all()
    assert_allclose(both["I"][0], np.where(saxs | waxs, 1e7, 0), rtol=1e-5)
    assert_array_equal(both["sum_variance"], 4 * both["count"])
    squares = sum(
        np.histogram(one.center_array(unit="q_nm^-1"), 40, two_detectors.RANGE, weights=angle**2)[0]
        for one, angle in zip(integrators(tmp_path), angles, strict=True)
    )
    filled = saxs | waxs
    assert_allclose(
        both["std"][0, filled], np.sqrt(4 * both["count"][0, filled] / squares[filled]), rtol=1e-4
    )


def test_a_background_fits_windows_and_averages_work_on_the_joined_curve(tmp_path):
    """The peak's left side is only on saxs, and its right side only on waxs."""
    config = {"detectors": detectors(tmp_path), "joined": joined(bins=80)}
    scenes = [
        (one.center_array(unit="q_nm^-1"), one.solidAngleArray(absolute=True))
        for one in integrators(tmp_path)
    ]

    def exposed(curves):
        random = np.random.default_rng(len(curves))
        return {
            name: random.poisson([curve(q) * angle for curve in curves]).astype(np.int32)
            for name, (q, angle) in zip(SHAPES, scenes, strict=True)
        }

    two_detectors.reduce(tmp_path, config, **exposed([lambda q: 1e8 * (2 + np.cos(q))] * 2))
    empty = (tmp_path / "both" / "reduced.h5").rename(tmp_path / "empty.h5")
    centers = [8.0, 8.5, 9.0]
    samples = [lambda q, center=center: 1e8 * (2 + np.cos(q) + peak(q, center, 5, 40)) for center in centers]
    analysis = {
        "background": {"file": empty},
        "fits": [{"name": "p", "model": "gaussian", "range": [1, 18]}],
        "windows": [{"name": "area", "range": [0.5, 20]}],
        "average": {},
    }
    both = two_detectors.reduce(
        tmp_path, config | {"joined": joined(bins=80, **analysis)}, **exposed(samples)
    )["both"]
    assert (both["values/p_state"] == CONVERGED).all()
    assert_allclose(both["values/p_center"], centers, atol=0.03)
    assert_allclose(both["values/p_fwhm"], 5, rtol=0.02)
    assert_allclose([both["values/p_area"], both["values/area"]], 4e9, rtol=0.02)
    signal, divisor = (both[f"both/data/sum_{key}"].sum(0, float) for key in ("signal", "normalization"))
    filled = divisor > 0
    assert_allclose(both["both/series_average/I"][0, filled], signal[filled] / divisor[filled], rtol=1e-6)

    # The file has a plain config, so its curves can be analysed again.
    again = harness.write_config(tmp_path / "again", {"integrations": [{"name": "both"} | analysis]})
    output = tmp_path / "again.h5"
    harness.run("scatter", "analyze", tmp_path / "both" / "reduced.h5", "--config", again, "--output", output)
    assert_array_equal(stacks.read(output)["values/p_center"], both["values/p_center"])


def test_a_row_says_which_detector_lacks_it_however_little_memory_there_is(tmp_path):
    """Each detector skips more rows than can wait, so the two come to wait for each other."""
    present = {"saxs": [*range(10), *range(110, 260)], "waxs": [*range(120), *range(220, 255)]}
    present["saxs"].remove(240), present["waxs"].remove(240)
    for name, ids in present.items():
        (tmp_path / f"from_{name}").mkdir()
        for i, frame in zip(ids, frames(name, ids), strict=True):
            np.save(tmp_path / f"from_{name}" / f"frame_{i:04}.npy", frame)
    config = {"detectors": detectors(tmp_path), "joined": joined(bins=1000), "limits": {"memory_mb": 16}}
    files = [f"{name}={tmp_path}/from_{name}" for name in SHAPES]
    both = two_detectors.reduce(tmp_path, config, *files)["both"]
    check_rows(both, ["".join(name[0] for name in SHAPES if i in present[name]) for i in range(260)])
    assert both["ledger/verdict"] == b"lost_frames, left_out"
    assert both["ledger/first_error"] == b"frame 10: saxs lacks it"
    assert [both["ledger/source"][i].decode().count(":") for i in (0, 10)] == [2, 1]

    arguments = ["--config", tmp_path / "config.json", "--output", tmp_path / "strict.h5", "--strict"]
    strict = harness.run("scatter", "reduce", *arguments, *files, check=False)
    assert strict.returncode == 1 and "lost_frames, left_out" in strict.stderr
    assert strict.stdout.count("verdict: ") == 3


def test_a_bad_monitor_costs_only_that_detectors_part(tmp_path):
    stack = {name: frames(name, range(3)) for name in SHAPES}
    files = with_monitors(tmp_path, stack, {"saxs": [1, 1, 0], "waxs": [2, 0, 0]})
    both = two_detectors.reduce(tmp_path, {"detectors": detectors(tmp_path), "joined": joined()}, *files)[
        "both"
    ]
    assert (both["values/lacks_saxs"].tolist(), both["values/lacks_waxs"].tolist()) == ([0, 0, 1], [0, 1, 1])
    assert both["both/data/sum_signal"][1].sum() == stack["saxs"][1].sum()
    assert np.isfinite(both["both/data/I"][:2]).all() and both["ledger/bad_monitor"].tolist() == [0, 0, 1]
    assert np.isnan(both["both/data/I"][2, both["both/data/count"][2] > 0]).all()
    assert both["ledger/verdict"] == b"bad_monitors, left_out"


def test_a_detector_has_the_results_that_it_would_have_alone(tmp_path):
    own = {"integrations": [{"name": "q", "bins": 30, "errors": "poisson"}], "events": {"threshold": 110}}
    config = {
        "corrections": {"polarization": 0.9},
        "detectors": detectors(tmp_path, waxs=own),
        "joined": joined(),
    }
    stack = noise()
    results = two_detectors.reduce(tmp_path, config, waxs=stack["waxs"])
    assert list(results) == ["waxs"]
    plain = own | {"geometry": tmp_path / "waxs.poni", "corrections": {"polarization": 0.9}}
    alone = stacks.reduce(tmp_path, plain, stack["waxs"])
    for key in "q/data/I", "q/data/I_errors", "events/pixels":
        assert_array_equal(results["waxs"][key], alone[key])
    assert "detectors" not in json.loads(results["waxs"]["process/config"])

    config_path = harness.write_config(tmp_path, config)
    arguments = [
        "--config",
        config_path,
        "--output",
        tmp_path / "x.h5",
        stacks.saved(tmp_path, stack["waxs"]),
    ]
    unnamed = harness.run("scatter", "reduce", *arguments, check=False)
    assert unnamed.returncode == 1 and "saxs=FILES" in unnamed.stderr


def test_ranks_each_join_their_share(tmp_path):
    config = {"detectors": detectors(tmp_path), "joined": joined()}
    files = [f"{name}={stacks.saved(tmp_path, frames(name, range(5)))}" for name in SHAPES]
    for rank in 0, 1:
        harness.run_reduce(tmp_path, config, *files, "--rank", f"{rank}/2")
    harness.run(
        "scatter", "merge", *sorted(tmp_path.glob("both/*.rank?.h5")), "--output", tmp_path / "all.h5"
    )
    check_rows(stacks.read(tmp_path / "all.h5"), ["sw"] * 5)


def input_at(port, **keys):
    return {"inputs": [{"connect": f"tcp://127.0.0.1:{port}"} | keys]}


@pytest.mark.parametrize(
    ("sections", "own", "cause"),
    [
        ({}, {"waxs": {"name": "SAXS"}}, "detectors[1].name"),
        ({}, {"waxs": {"name": "../w"}}, "letters, digits"),
        ({}, {"waxs": {"name": "both"}}, "joined[0].integration.name"),
        ({}, {"waxs": {"geometry": "absent.poni"}}, "waxs: "),
        ({}, {"waxs": {"corrections": {"solid_angle": False}}}, "the same corrections.solid_angle"),
        ({}, {"waxs": {"integrations": [{"name": "both"}]}}, "waxs: an integration has the name"),
        ({}, {"waxs": {"publish": {}}}, 'detectors[1] has the unknown key "publish"'),
        ({}, {"saxs": input_at(9), "waxs": input_at(9)}, "another channel"),
        (input_at(9), {}, "brings late_values"),
        ({"joined": None}, {}, "saxs: there is nothing to compute"),
        ({"detectors": None}, {}, 'joined needs "detectors"'),
        ({"shard": "a"}, {}, "a shard cannot join"),
        ({"joined": joined(sigma_clip={})}, {}, "both: a joined pattern adds sums"),
        ({"joined": joined(errors="azimuthal")}, {}, "none, poisson or variance"),
        ({"joined": joined(radial_range=None)}, {"waxs": {"geometry": None}}, "needs radial_range"),
        ({"joined": joined(fits=[{"name": "p", "range": [50, 60]}])}, {}, "both: "),
        ({"joined": [joined()[0] | {"detectors": ["saxs", "wax"]}]}, {}, "none of saxs, waxs"),
    ],
)
def test_a_mistake_is_named(scatterd, tmp_path, sections, own, cause):
    config = {"detectors": detectors(tmp_path, **own), "joined": joined()} | sections
    assert cause in stacks.refusal(tmp_path, config)
