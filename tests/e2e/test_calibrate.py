"""`scatter calibrate` on frames that are made in pyFAI's geometry, and on real ones."""

import re

import calibrants
import crystals
import fabio
import h5py
import harness
import numpy as np
import pyFAI
import pytest
from PIL import Image

SMALL = ("--detector", "Pilatus100k", "--wavelength", 5e-11)


def small_geometry(distance=0.1, centre=(130.3, 80.8)):
    return calibrants.geometry("Pilatus100k", 5e-11, distance, centre, 6, 40)


@pytest.fixture(scope="module")
def ceria():
    return calibrants.frame(small_geometry(), "CeO2")


def calibrate(folder, frame, calibrant, *options):
    if isinstance(frame, np.ndarray):
        np.save(folder / "frame.npy", frame)
        frame = folder / "frame.npy"
    arguments = (frame, "--calibrant", calibrant, "--output", folder / "found.poni", *options)
    return harness.run("scatter", "calibrate", *arguments, check=False)


def check(folder, ended, true):
    assert ended.returncode == 0, ended.stderr
    found = pyFAI.load(str(folder / "found.poni"))
    errors = calibrants.errors(found, true)
    assert errors["centre"] < 0.3 and errors["angle"] < 0.3 and errors["distance"] < 1e-3, errors
    assert found.wavelength == pytest.approx(true.wavelength, rel=1e-6, abs=0)
    return found


def check_refused(folder, ended, reason):
    assert ended.returncode == 1 and re.search(reason, ended.stderr), ended.stdout + ended.stderr
    assert not list(folder.glob("found*"))


@pytest.mark.parametrize(
    ("calibrant", "wavelength", "distance", "centre", "tilt", "look"),
    [
        ("LaB6", 4e-11, 0.3, (-60.2, 180.6), 20, {}),
        ("CeO2", 1.7463e-11, 0.45, (250.5, 300.1), 0, {"spotty": True}),
        ("Si", 7e-11, 0.1, (400.7, 100.2), 14, {"height": 60, "background": 5}),
        ("Al2O3", 6e-11, 0.2, (200.4, 660.9), 20, {"width": 0.7}),
        ("AgBh", 1e-10, 0.9, (150.8, 420.3), 3, {"width": 5}),
    ],
)
def test_a_geometry_is_found_from_nothing(tmp_path, calibrant, wavelength, distance, centre, tilt, look):
    towards = np.random.default_rng(round(centre[1])).uniform(-180, 180)
    true = calibrants.geometry("Pilatus300k", wavelength, distance, centre, tilt, towards)
    frame = calibrants.frame(true, calibrant, **look)
    ended = calibrate(tmp_path, frame, calibrant, "--detector", "Pilatus300k", "--wavelength", wavelength)
    check(tmp_path, ended, true)
    printed = re.findall(r"([-\d.]+) \+- ([\d.]+)\b(?!%)", ended.stdout)[:4]
    for (value, error), wanted in zip(printed, (*centre, distance * 1e3, tilt), strict=True):
        assert abs(float(value) - wanted) < 5 * float(error) + 0.03


@pytest.mark.parametrize("orientation", [1, 2, 3, 4])
def test_each_orientation_with_a_cif_and_a_plain_detector(tmp_path, orientation):
    detector = pyFAI.detectors.Detector(1e-4, 1e-4, max_shape=(200, 260), orientation=orientation)
    true = calibrants.geometry(detector, 12.398419843e-10 / 25, 0.028, (60, 70), 10, 120)
    frame = calibrants.frame(true, crystals.BCC_IRON)
    options = ("--pixel", 1e-4, "--energy", 25, "--orientation", orientation)
    check(tmp_path, calibrate(tmp_path, frame, crystals.saved(tmp_path, crystals.BCC_IRON), *options), true)


def test_the_picture_has_the_rings_and_scatterd_reads_the_file(tmp_path, ceria):
    check(tmp_path, calibrate(tmp_path, ceria, "ceo2", *SMALL), small_geometry())
    red, green, _ = np.moveaxis(np.array(Image.open(tmp_path / "found.png").convert("RGB")).astype(int), 2, 0)
    drawn = calibrants.angles(small_geometry())[red - green > 150]
    rings = np.array([2 * np.arcsin(0.25 / spacing) for spacing, _ in calibrants.lines("CeO2", 0.5)])
    assert drawn.size > 500 and np.abs(drawn[:, None] - rings).min(axis=1).max() < 172e-6 / 0.1
    harness.run("scatter", "init", tmp_path / "found.poni", "--output", tmp_path / "config.json")


def test_files_are_replaced_only_on_request(tmp_path, ceria):
    (tmp_path / "found.poni").write_text("mine")
    assert "--force" in calibrate(tmp_path, ceria, "CeO2", *SMALL).stderr
    ended = calibrate(tmp_path, ceria, "CeO2", *SMALL, "--force", "--picture", tmp_path / "frame.npy")
    assert "is an input" in ended.stderr and (tmp_path / "found.poni").read_text() == "mine"
    check(tmp_path, calibrate(tmp_path, ceria, "CeO2", *SMALL, "--force"), small_geometry())


def test_a_stack_is_averaged_and_states_its_detector(tmp_path):
    frames = np.array([calibrants.frame(small_geometry(), "CeO2", seed, height=100) for seed in range(3)])
    frames[0] = 0
    frames[1, 50:60] = -1
    with h5py.File(tmp_path / "stack.h5", "w") as file:
        file["entry/data/data"] = frames.astype(np.uint32)
        file["entry/instrument/beam/incident_wavelength"] = 0.5
        for axis in "xy":
            file[f"entry/instrument/detector/{axis}_pixel_size"] = 172e-6
    ended = calibrate(tmp_path, tmp_path / "stack.h5", "CeO2")
    check(tmp_path, ended, small_geometry())
    assert "mean of 3 frames" in ended.stdout


def test_a_header_states_the_detector_and_the_wavelength(tmp_path, ceria):
    lines = "# Detector: PILATUS3 100K, S/N 1\r\n# Pixel_size 172e-6 m x 172e-6 m\r\n# Wavelength 0.5 A"
    header = {"_array_data.header_convention": "PILATUS_1.2", "_array_data.header_contents": lines}
    fabio.cbfimage.CbfImage(data=ceria, header=header).write(str(tmp_path / "frame.cbf"))
    found = check(tmp_path, calibrate(tmp_path, tmp_path / "frame.cbf", "CeO2"), small_geometry())
    assert type(found.detector).__name__ == "Pilatus100k"


def test_a_mask_hides_other_rings(tmp_path, ceria):
    mask = np.zeros(ceria.shape, np.uint8)
    mask[:110] = 1
    np.save(tmp_path / "mask.npy", mask[::-1])
    frame = np.where(mask, calibrants.frame(small_geometry(0.12, (300, 50)), "CeO2"), ceria)
    ended = calibrate(tmp_path, frame, "CeO2", *SMALL, "--mask", tmp_path / "mask.npy", "--flip-mask")
    check(tmp_path, ended, small_geometry())


# The lines of silicon are some of those of ceria, at a cell that is only 0.4% larger.
@pytest.mark.parametrize(
    ("true", "given"), [("CeO2", "Si"), ("Si", "CeO2"), ("CeO2", "LaB6"), ("LaB6", "AgBh")]
)
def test_another_calibrant_is_refused(tmp_path, true, given):
    ended = calibrate(tmp_path, calibrants.frame(small_geometry(), true), given, *SMALL)
    check_refused(tmp_path, ended, "check the calibrant")


def test_a_wrong_wavelength_is_refused_with_the_right_one(tmp_path, ceria):
    ended = calibrate(tmp_path, ceria, "CeO2", *SMALL[:3], 5.1e-11)
    check_refused(tmp_path, ended, r"fit a wavelength of (5|5\.00\d|4\.99\d)e-11")


def test_frames_without_enough_rings_are_refused(tmp_path, ceria):
    two_rings = calibrants.frame(small_geometry(0.27), "CeO2")
    noise = np.random.default_rng(0).poisson(30, ceria.shape).astype(np.int32)
    for frame, reason in [(two_rings, "fewer than"), (noise, "fewer than"), (0 * noise, "empty")]:
        check_refused(tmp_path, calibrate(tmp_path, frame, "CeO2", *SMALL), reason)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (SMALL[:2], "states no wavelength"),
        (SMALL[2:], "--detector or --pixel"),
        ((*SMALL[:3], 0.5), "in metres"),
        ((*SMALL, "--energy", 25), "not both"),
        (("--pixel", 172, *SMALL[2:]), "in metres"),
        (("--detector", "Pilatus2M", *SMALL[2:]), "do not fit"),
        (("--detector", "Pilot", *SMALL[2:]), "no known model"),
    ],
)
def test_bad_options_are_refused(tmp_path, ceria, options, reason):
    check_refused(tmp_path, calibrate(tmp_path, ceria, "CeO2", *options), reason)


def test_the_real_frame_of_ceria(tmp_path, shared):
    folder = shared / "real" / "powder"
    ended = calibrate(
        tmp_path, folder / "CeO2_Pilatus1M.tif", "CeO2", "--wavelength", 4.066e-11, "--orientation", 2
    )
    assert ended.returncode == 0, ended.stderr
    found, true = (
        pyFAI.load(str(p)).getFit2D() for p in (tmp_path / "found.poni", folder / "CeO2_Pilatus1M.poni")
    )
    assert np.hypot(found["centerX"] - true["centerX"], found["centerY"] - true["centerY"]) < 0.5
    assert found["directDist"] == pytest.approx(true["directDist"], abs=0.1)


def test_a_real_frame_of_a_single_crystal_is_refused(tmp_path, shared):
    check_refused(tmp_path, calibrate(tmp_path, shared / "real/cbf/in16c_010001.cbf", "LaB6"), "no geometry")
