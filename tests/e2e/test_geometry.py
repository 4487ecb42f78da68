"""Geometries, detectors and binnings against pyFAI, through `scatter reduce`."""

import json
from pathlib import Path

import fabio
import h5py
import harness
import numpy as np
import pyFAI
import pyFAI.detectors
import pytest

SHAPE = (120, 170)
PLAIN = {"pixel1": 172e-6, "pixel2": 150e-6, "max_shape": SHAPE}
SPLITS = ("no", "bbox", "full")
UNITS = ["q_nm^-1", "q_A^-1", "2th_deg", "2th_rad", "r_mm", "r_m", "d_A", "d_nm", "d_m", "d*2_nm^-2"]
UNITS += ["d*2_A^-2", "log10(q.m)_None", "log(q.nm)_None", "log(1+q.nm)_None", "log(1+q.A)_None"]
UNITS += ["arcsinh(q.nm)_None", "arcsinh(q.A)_None"]
POLARIZATION = 0.9

# The relative error of the median bin, of 99% of bins and of the worst.
TOLERANCES = {"no": (1e-5, 3e-3, 5e-2), "bbox": (1e-5, 2e-4, 2e-3), "full": (5e-5, 1e-3, 1e-2)}


def tilted_poni(folder: Path, detector: str, config: dict, more: str = "") -> Path:
    path = harness.write_poni(folder / "a.poni", SHAPE, distance=0.04, rotations=(0.05, -0.1, 0.3))
    path.write_text(f"{path.read_text()}Detector: {detector}\nDetector_config: {json.dumps(config)}\n{more}")
    return path


def noise(shape) -> np.ndarray:
    return np.random.default_rng(1).poisson(100, shape).astype(np.int32)


def reduce(folder: Path, poni: Path, frame: np.ndarray, integrations: list[dict]) -> list[dict]:
    """For each integration, its axes and its arrays for the frame."""
    np.save(folder / "frame.npy", frame)
    named = [{"name": f"i{index}", "bins": 60} | each for index, each in enumerate(integrations)]
    config = {"geometry": poni, "corrections": {"polarization": POLARIZATION}, "integrations": named}
    path = harness.run_reduce(folder, config, folder / "frame.npy")
    with h5py.File(path) as file:
        groups = [file[f"entry/{each['name']}/data"] for each in named]
        results = [{k: v[()] if k.endswith("axis") else v[0] for k, v in group.items()} for group in groups]
    path.unlink()
    return results


def pyfai_result(integrator, frame: np.ndarray, integration: dict):
    options = {
        "unit": integration.get("unit", "q_nm^-1"),
        "method": (integration.get("split", "bbox"), "csr", "cython"),
        "radial_range": integration.get("radial_range"),
        "azimuth_range": integration.get("azimuth_range"),
        "polarization_factor": POLARIZATION,
    }
    bins = integration.get("bins", 60)
    if "azimuth_bins" in integration:
        return integrator.integrate2d(frame, bins, integration["azimuth_bins"], **options)
    return integrator.integrate1d(frame, bins, **options)


def assert_as_pyfai(folder: Path, poni: Path, frame: np.ndarray, integrations: list[dict], integrator=None):
    integrator = integrator or pyFAI.load(str(poni))
    for integration, ours in zip(integrations, reduce(folder, poni, frame, integrations), strict=True):
        theirs = pyfai_result(integrator, frame, integration)
        # pyFAI places pixels in float32, and a logarithm magnifies that next to the beam.
        precision = 1e-5 if "log" in integration.get("unit", "") else 2e-6
        np.testing.assert_allclose(
            ours["radial_axis"], theirs.radial, atol=precision * abs(theirs.radial).max()
        )
        compared = theirs.count >= 10
        # pyFAI's first bin also takes pixels that lie up to a bin's width below a range.
        if "radial_range" in integration:
            compared[..., 0] = False
        if "azimuth_bins" in integration:
            np.testing.assert_allclose(ours["azimuthal_axis"], theirs.azimuthal, atol=1e-4)
            compared[0] &= "azimuth_range" not in integration
        assert compared.sum() >= 5, integration
        for key, expected in ("I", theirs.intensity), ("count", theirs.count):
            error = abs(ours[key][compared] / expected[compared] - 1)
            found = np.percentile(error, [50, 99, 100])
            assert (found <= TOLERANCES[integration.get("split", "bbox")]).all(), (integration, key, found)


def each_split(**more) -> list[dict]:
    return [{"split": split} | more for split in SPLITS]


def test_units(tmp_path):
    integrations = [{"unit": unit} for unit in UNITS]
    assert_as_pyfai(tmp_path, tilted_poni(tmp_path, "Detector", PLAIN), noise(SHAPE), integrations)


def test_splits_and_ranges(tmp_path):
    integrations = [
        *each_split(),
        *each_split(bins=500),
        *each_split(radial_range=[5, 20]),
        *each_split(azimuth_range=[20, 100]),
        *each_split(azimuth_range=[190, 270]),
    ]
    assert_as_pyfai(tmp_path, tilted_poni(tmp_path, "Detector", PLAIN), noise(SHAPE), integrations)


@pytest.mark.parametrize("orientation", [1, 2, 3, 4])
def test_rings_and_cakes_in_each_orientation(tmp_path, orientation):
    poni = tilted_poni(tmp_path, "Detector", PLAIN)
    q = pyFAI.load(str(poni)).center_array(SHAPE, "q_nm^-1")
    rings = (7.0, 12.0)
    scene = 1 + sum(1e4 * np.exp(-(((q - ring) / 0.3) ** 2)) for ring in rings)
    frame = np.flip(scene, {1: (0, 1), 2: 0, 3: (), 4: 1}[orientation]).astype(np.int32)

    # Dioptas leaves the shape out.
    poni = tilted_poni(tmp_path, "Detector", PLAIN | {"orientation": orientation, "max_shape": None})
    (curve,) = reduce(tmp_path, poni, frame, [{"bins": 200, "radial_range": [5, 15]}])
    for ring in rings:
        near = abs(curve["radial_axis"] - ring) < 1
        assert np.average(curve["radial_axis"][near], weights=curve["I"][near]) == pytest.approx(
            ring, abs=0.01
        )
        assert curve["I"][near].max() > 7000

    poni = tilted_poni(tmp_path, "Detector", PLAIN | {"orientation": orientation})
    cake = {"bins": 20, "azimuth_bins": 12}
    part = cake | {"radial_range": [5, 20], "azimuth_range": [-60, 100]}
    cakes = [each | {"split": split} for each in (cake, part) for split in ("no", "bbox")]
    assert_as_pyfai(tmp_path, poni, noise(SHAPE), each_split() + cakes)


def test_a_fully_split_cake_has_the_areas_of_finely_sampled_pixels(tmp_path):
    """pyFAI's own weights for this case are off by several percent, so it only samples here."""
    cake = {"bins": 20, "azimuth_bins": 12, "radial_range": [3, 14], "azimuth_range": [-150, 150]}
    fine = 8
    detector = {"pixel1": 172e-6 / fine, "pixel2": 150e-6 / fine, "max_shape": [n * fine for n in SHAPE]}
    sampler = pyFAI.load(str(tilted_poni(tmp_path, "Detector", detector)))
    samples = pyfai_result(sampler, noise(detector["max_shape"]), cake | {"split": "no"}).count / fine**2
    poni = tilted_poni(tmp_path, "Detector", PLAIN)
    (ours,) = reduce(tmp_path, poni, noise(SHAPE), [cake | {"split": "full"}])
    np.testing.assert_allclose(ours["count"][1:-1, 1:-1], samples[1:-1, 1:-1], atol=0.25)


def test_sectors_across_0_and_180_degrees_add_up_to_the_ring(tmp_path):
    ranges = [[-30, 20], [20, 170], [170, 190], [190, 270], [270, 330]]
    integrations = [{"split": "no"}] + [{"split": "no", "azimuth_range": each} for each in ranges]
    ring, *sectors = reduce(tmp_path, tilted_poni(tmp_path, "Detector", PLAIN), noise(SHAPE), integrations)
    assert all(sector["count"].sum() > 500 for sector in sectors)
    for key in "count", "sum_signal":
        np.testing.assert_array_equal(sum(sector[key] for sector in sectors), ring[key])


@pytest.mark.parametrize(
    "name",
    [
        "Pilatus200k",
        "PilatusCdTe300kw",
        "Pilatus4_CdTe_260k",
        "Eiger1M",
        "Eiger2CdTe_1MW",
        "Jungfrau",
        "Maxipix2x2",
    ],
)
def test_detectors_with_modules(tmp_path, name):
    poni = tilted_poni(tmp_path, name, {"orientation": 2})
    assert_as_pyfai(tmp_path, poni, noise(pyFAI.detector_factory(name).shape), [{"bins": 300}])


def test_binned_frames(tmp_path):
    poni, frame = tilted_poni(tmp_path, "Perkin", {}), noise((512, 512))
    integrator = pyFAI.load(str(poni))
    assert integrator.detector.guess_binning(frame)
    assert_as_pyfai(tmp_path, poni, frame, [{}], integrator)


@pytest.mark.parametrize(
    "sensor",
    [{"material": "Si", "thickness": 1e-3}, {"material": "CdTe", "thickness": 750e-6}, {"material": "GaAs"}],
    ids=lambda sensor: sensor["material"],
)
def test_parallax(tmp_path, sensor):
    more = "poni_version: 3\nParallax: True\nWavelength: 5e-11\n"
    poni = tilted_poni(tmp_path, "Detector", PLAIN | {"sensor": sensor, "orientation": 3}, more)
    assert pyFAI.load(str(poni)).parallax is not None
    assert_as_pyfai(tmp_path, poni, noise(SHAPE), each_split())


def nexus_detector(kind: str):
    if kind == "wide pixels":
        return pyFAI.detectors.ImXPadS70()
    rows, columns = np.meshgrid(np.arange(SHAPE[0]), np.arange(SHAPE[1]), indexing="ij")
    y = (rows[..., None] + [0, 1, 1, 0]) * 172e-6
    x = (columns[..., None] + [0, 0, 1, 1]) * 150e-6
    if kind == "cylinder":
        corners = np.stack([0.04 * (np.cos(x / 0.04) - 1), y, 0.04 * np.sin(x / 0.04)], axis=-1)
    else:
        corners = np.stack([0 * y, y + (columns // 50 * 3e-4)[..., None], x + 0.01 * y], axis=-1)
    detector = pyFAI.detectors.Detector(**PLAIN)
    detector.set_pixel_corners(corners)
    detector.mask = (rows + columns) % 17 == 0
    return detector


@pytest.mark.parametrize("kind", ["wide pixels", "cylinder", "shifted modules"])
def test_nexus_corners_and_mask(tmp_path, kind):
    detector = nexus_detector(kind)
    detector.save(str(tmp_path / "detector.h5"))
    poni = tilted_poni(tmp_path, "NexusDetector", {"filename": str(tmp_path / "detector.h5")})
    assert_as_pyfai(tmp_path, poni, noise(detector.shape), each_split())


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("flatfield", {"data": np.ones(SHAPE)}, "flatfield"),
        ("CORNERS", {"data": 6}, "6 corners"),
        ("orientation", {"data": 7}, "orientation 7"),
        ("mask", {"data": np.ones((3, 4))}, "mask is 3 x 4, but should be 120 x 170"),
        ("pixel_corners", {"shape": (*SHAPE, 4, 3), "dtype": "f4", "chunks": True}, "not written"),
        ("shape", {"data": [10**6, 10**6]}, "1000000"),
    ],
)
def test_a_nexus_detector_that_cannot_be_honoured_is_refused(tmp_path, name, options, cause):
    pyFAI.detectors.Detector(**PLAIN).save(str(tmp_path / "detector.h5"))
    with h5py.File(tmp_path / "detector.h5", "a") as file:
        group = file["entry_0000/pyFAI/Detector"]
        group.pop(name, None)
        group.create_dataset(name, **options)
    result = harness.run(
        "scatter", "init", tilted_poni(tmp_path, "detector.h5", {}), check=False, cwd=tmp_path
    )
    assert result.returncode == 1
    assert cause in result.stderr


def test_the_real_spline(tmp_path, shared):
    config = {"splineFile": str(shared / "real/detector/f4mnew.spline")}
    frame, integrations = noise((2048, 2048)), [{"bins": 500}]
    assert_as_pyfai(tmp_path, tilted_poni(tmp_path, "FReLoN", config), frame, integrations)

    # pyFAI cannot evaluate a spline backwards, so the flipped frame is the reference here.
    (upright,) = reduce(tmp_path, tilted_poni(tmp_path, "FReLoN", config), frame, integrations)
    poni = tilted_poni(tmp_path, "FReLoN", config | {"orientation": 2})
    (flipped,) = reduce(tmp_path, poni, frame[::-1], integrations)
    np.testing.assert_allclose(flipped["I"], upright["I"], rtol=1e-4)


def test_the_real_nexus_detector(tmp_path, shared):
    poni = tilted_poni(tmp_path, str(shared / "real/detector/detector.h5"), {})
    assert pyFAI.load(str(poni)).pixel1 == pytest.approx(100e-6)
    assert_as_pyfai(tmp_path, poni, noise((1048, 1032)), [{}])


@pytest.mark.parametrize(
    ("name", "shape", "distance"),
    [
        ("LaB6_40keV_MarCCD", (300, 2048), 0.196711580484),
        ("LaB6_40keV_MarCCD_new_with_orientation", (300, 2048), 0.196711580484),
        ("bench", (2167, 2070), 0.1625632751116802),
        ("jupyter", (1043, 981), 1.6350227410457556),
    ],
)
def test_the_real_poni_files(tmp_path, shared, name, shape, distance):
    poni = shared / f"real/poni/{name}.poni"
    integrator = pyFAI.load(str(poni))
    assert integrator.dist == distance
    # Until pyFAI knows the shape, it leaves the orientation out of the solid angle.
    integrator.detector.shape = shape
    assert_as_pyfai(tmp_path, poni, noise(shape), [{"bins": 500}], integrator)


def test_the_real_ceria_peak(tmp_path, shared):
    frame = fabio.open(shared / "real/powder/CeO2_Pilatus1M.tif").data[::-1]
    poni = shared / "real/powder/CeO2_Pilatus1M.poni"
    (curve,) = reduce(tmp_path, poni, frame, [{"bins": 1512, "unit": "2th_deg"}])
    assert curve["radial_axis"][curve["I"].argmax()] == pytest.approx(7.455, abs=0.02)
