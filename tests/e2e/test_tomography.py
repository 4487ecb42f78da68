"""XRD-CT: slices against scikit-image's iradon, and the simulated scan against its phantom."""

import json
import os
import subprocess

import harness
import numpy as np
import pytest
import stacks
from harness import Daemon
from skimage.data import shepp_logan_phantom
from skimage.transform import iradon, radon, resize

BINS = 19  # One whole block of the kernels, and a part of one.
SCALES = np.arange(1, BINS + 1)


def plain_config(folder, translation, rotation, *, rotation_is_fast=False, **tomography):
    """Each pixel is a bin of its own, so a frame is its curve."""
    matrix = folder / "identity.npz"
    np.savez(
        matrix, data=np.ones(BINS), indices=np.arange(BINS), indptr=np.arange(BINS + 1), radial=SCALES * 1.0
    )
    fast, slow = (rotation, translation) if rotation_is_fast else (translation, rotation)
    return {
        "integrations": [{"name": "q", "matrix": matrix}],
        "scan": {"fast": fast, "slow": slow},
        "tomography": {"integration": "q", "rotation_is_fast": rotation_is_fast} | tomography,
    }


def frames_of(numbers):
    return (np.reshape(numbers, (-1, 1, 1)) * SCALES).astype(np.float32)


def reconstructed(folder, sinogram, angles, positions=None, **tomography):
    """`sinogram` is [angle, position]. Gives the datasets of /entry/tomography."""
    positions = np.arange(sinogram.shape[1]) if positions is None else positions
    axes = [{"positions": np.asarray(axis, float).tolist()} for axis in (positions, angles)]
    order = sinogram.T if tomography.get("rotation_is_fast") else sinogram
    return tomography_in(stacks.reduce(folder, plain_config(folder, *axes, **tomography), frames_of(order)))


def tomography_in(found):
    return {key.split("/", 1)[1]: value for key, value in found.items() if key.startswith("tomography/")}


def phantom(size):
    """It has air all round, so that it stays in view about an axis that is off the middle."""
    return np.pad(resize(shepp_logan_phantom(), (size - 12, size - 12), anti_aliasing=True), 6)


def assert_slices(slices, expected, tolerance=2e-5):
    scaled = slices / SCALES[:, None, None]
    np.testing.assert_allclose(
        scaled, np.broadcast_to(expected, scaled.shape), atol=tolerance * expected.max()
    )


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


EVEN = np.arange(30) * 6.0


@pytest.mark.parametrize(
    ("size", "angles", "keys"),
    [
        (45, EVEN, {}),
        (40, EVEN, {"filter": "shepp-logan", "rotation_is_fast": True}),
        (33, np.concatenate([EVEN[::2], EVEN[1::2]]) - 70, {"filter": "cosine"}),
        (34, np.arange(36) * 10.0, {"filter": "hamming"}),
        (47, np.arange(35) * -360 / 35, {"filter": "hann"}),
    ],
)
def test_every_bin_is_reconstructed_as_iradon_does(tmp_path, size, angles, keys):
    sinogram = radon(phantom(size), angles).T
    found = reconstructed(tmp_path, sinogram, angles, center=size // 2, **keys)
    expected = iradon(sinogram.T, angles, filter_name=keys.get("filter", "ramp"))
    assert_slices(found["data/slices"], expected)
    np.testing.assert_allclose(found["total"], SCALES.mean() * expected, atol=1e-3)
    assert found["data/x_axis"][0] == -(size // 2) and found["data/y_axis"][0] == size // 2


@pytest.mark.parametrize(("turn", "shift", "step"), [(180, 3, 0.25), (360, -4, -2.0)])
def test_an_axis_off_the_middle_is_found_and_given_in_the_translations_unit(tmp_path, turn, shift, step):
    size, angles = 51, np.arange(45) * turn / 45
    sinogram, positions = radon(phantom(size), angles).T, 10 + step * np.arange(size)
    found = reconstructed(tmp_path, np.roll(sinogram, shift, axis=1), angles, positions)
    assert abs(found["center"][0] - positions[size // 2 + shift]) < 0.05 * abs(step)
    assert distance(found["data/slices"][0], iradon(sinogram.T, angles)) < 0.03


def test_uneven_angles_are_weighed_by_their_gaps(tmp_path):
    image, angles = phantom(48), np.concatenate([np.arange(0, 60, 1.0), np.arange(60, 180, 4.0)])
    sinogram = radon(image, angles).T
    found = reconstructed(tmp_path, sinogram, angles, center=24)["data/slices"]
    gaps = np.diff(angles, append=180)
    weights = (gaps + np.roll(gaps, 1)) / 2 / gaps.mean()
    assert_slices(found, iradon(sinogram.T * weights, angles))
    assert distance(found[0], image) < 0.6 * distance(iradon(sinogram.T, angles), image)


def test_uneven_translations_are_resampled(tmp_path):
    size = 41
    positions = np.arange(size) + 0.3 * np.sin(np.arange(size) * np.pi / 4)
    sinogram = np.array([np.interp(positions, range(size), one) for one in radon(phantom(size), EVEN).T])
    even = np.array([np.interp(range(size), positions, one) for one in sinogram])
    assert_slices(
        reconstructed(tmp_path, sinogram, EVEN, positions, center=20)["data/slices"], iradon(even.T, EVEN)
    )


def test_the_real_sinogram_agrees_with_iradon_about_the_axis_that_is_found(tmp_path, shared):
    real = np.load(shared / "real/tomography/pencil_beam.npz")
    transmission = real["transmitted"] / real["monitor"]
    sinogram, angles, x = (
        -np.log(transmission / transmission.max()),
        real["theta_deg"].astype(float),
        real["x"],
    )

    def by_iradon(axis):
        """Zeros on either side bring the axis to the middle, and lose no sample."""
        padded = np.pad(sinogram, ((0, 0), (70 - axis, axis - 30)))
        return iradon(padded.T, angles, output_size=101)

    # An axis in the wrong place smears each detail into a ring, which lowers the contrast.
    places = np.arange(40, 52)
    contrast = np.array([by_iradon(place)[25:76, 25:76].var() for place in places])
    best = int(places[contrast.argmax()])
    assert abs(best - 50) > 3
    for measured in (sinogram, transmission):
        center = reconstructed(tmp_path, measured, angles, x)["center"][0]
        assert abs(np.interp(center, x, range(101)) - best) < 0.75
    # The two ends of the 357 degrees overlap unevenly, so two projections weigh less here than in iradon.
    found = reconstructed(tmp_path, sinogram, angles, x, center=x[best])["data/slices"][0]
    assert distance(found, by_iradon(best)) < 0.03


def test_lost_frames_are_filled_in_and_each_line_brings_slices(tmp_path):
    size, angles = 32, np.arange(12) * 15.0
    sinogram = radon(phantom(size), angles).T
    rotation = {"value": "angle", "range": [0, 165], "points": 12}
    config = plain_config(tmp_path, {"points": size}, rotation, center=16) | {"values": ["angle"]}
    config["integrations"][0]["windows"] = [{"name": "w", "range": [1.5, 4.5]}]
    ids = [i for i in range(sinogram.size) if i not in (45, 46, 207)]
    # The encoder counts whole turns, and one line is not quite at its angle.
    angles[4] += 2
    with Daemon(tmp_path, config | {"series": {"grace_s": 0.05}}) as daemon:
        daemon.send({"type": "start", "series": "s", "frames": sinogram.size})
        for line, angle in enumerate(angles):
            own = [i for i in ids if i // size == line]
            daemon.send_frames(
                "s", frames_of(sinogram.ravel()[own]), ids=own, values={"angle": [angle + 720] * len(own)}
            )
            while line in (0, 2) and not (
                (live := daemon.receive()).topic == "slices/" and live.arrays["projections"] == line + 1
            ):
                pass
            if line == 0:
                assert_slices(live.arrays["slices"], iradon(sinogram[:1].T, angles[:1]))
        daemon.send({"type": "end", "series": "s", "frames": sinogram.size})
        heard = daemon.until_end()
    filled = np.interp(range(sinogram.size), ids, sinogram.ravel()[ids]).reshape(sinogram.shape)
    gaps = np.diff(angles, append=180)
    expected = iradon(filled.T * (gaps + np.roll(gaps, 1)) / 30, angles)
    stored = stacks.read(heard.end["file"])
    found, last = tomography_in(stored), heard.on("slices/")[-1].arrays
    assert_slices(found["data/slices"], expected)
    assert list(np.flatnonzero(np.isnan(stored["scan/data/w"]))) == [45, 46, 207]
    assert (live.arrays["is_final"], last["is_final"]) == (0, 1)
    np.testing.assert_array_equal(last["slices"], found["data/slices"])
    inside = found["inside"] == 1
    assert inside.sum() > 20 and np.isnan(found["maps/w"][~inside]).all()
    np.testing.assert_allclose(found["maps/w"][inside], found["data/slices"][1:4].sum(0)[inside], rtol=1e-5)


def test_the_slices_of_quick_lines_do_not_wait_for_the_next_line(tmp_path):
    sinogram = radon(phantom(32), EVEN).T
    config = plain_config(tmp_path, {"points": 32}, {"positions": EVEN.tolist()}, center=16)
    with Daemon(tmp_path, config) as daemon:
        for line in range(5):
            daemon.send({"type": "start", "series": f"line_{line}", "frames": 32})
            daemon.send_frames(f"line_{line}", frames_of(sinogram[line]))
            daemon.send({"type": "end", "series": f"line_{line}", "frames": 32})
        while not ((live := daemon.receive()).topic == "slices/" and live.arrays["projections"] == 5):
            pass
        assert live.header["series"] == "line_4" and live.arrays["total"].max() > 0
        daemon.stop()


def test_a_background_is_subtracted_once(tmp_path):
    sinogram = radon(phantom(32), EVEN).T
    config = plain_config(tmp_path, {"points": 32}, {"positions": EVEN.tolist()}, center=16)
    empty = stacks.reduce_to_file(tmp_path, {"integrations": config["integrations"]}, frames_of([5.0]))
    config["integrations"][0] |= {
        "background": {"file": empty},
        "windows": [{"name": "w", "range": [1.5, 2.5]}],
    }
    found = tomography_in(stacks.reduce(tmp_path, config, frames_of(sinogram + 5)))
    expected, inside = iradon(sinogram.T, EVEN), found["inside"] == 1
    assert_slices(found["data/slices"], expected)
    np.testing.assert_allclose(found["maps/w"][inside], 2 * expected[inside], atol=1e-4)


def assert_shows_phantom(found, truth):
    """`truth` is what scatter simulate prints: the axis, a header, and the wire with the parts inside it."""
    lines = truth.splitlines()
    assert abs(found["center"][0] - float(lines[0].split("= ")[1].split(". ")[0])) < 0.15
    x, y = np.meshgrid(found["data/x_axis"], found["data/y_axis"])
    parts = [(words[0], *map(float, words[1:])) for words in map(str.split, lines[2:7])]
    depths = [radius - np.hypot(x - at_x, y - at_y) for _, at_x, at_y, radius, _ in parts]
    depths[0], outside = np.minimum(depths[0], -np.max(depths[1:], axis=0)), depths[0] < -2.5
    phases = {name for name, *_ in parts} - {"hole"}
    assert not found["inside"][outside].any()
    for (name, *_, a), depth in zip(parts, depths, strict=True):
        core = depth > 1.7
        assert core.any()
        if name == "hole":
            assert not found["inside"][core].any()
            continue
        assert np.median(found[f"maps/{name}_fraction"][core]) > 0.9, name
        assert np.abs(found[f"maps/{name}_a"][core] / a - 1).max() < 6e-4, name
        for other in phases - {name}:
            # The edge of a small core takes in a little of what is round it.
            assert np.isnan(found[f"maps/{other}_a"][core]).mean() > 0.8, (name, other)
            assert np.nanmean(found[f"maps/{other}_fraction"][core]) < 0.05, (name, other)
    for key in filter(lambda key: key.startswith("maps/") and found[key].ndim == 2, found):
        assert np.isnan(found[key][outside]).all(), key


def test_a_snake_of_lines_with_lost_frames_and_a_line_done_twice_shows_each_phase(tmp_path):
    options = ["--sample", "ct", "--points", 25, "--lines", 30, "--side", 96, "--snake", "--line-series"]
    options += ["--lose", 0.01, "--redo", 11, "--jitter", 0.1]
    harness.run("scatter", "simulate", *options, "--frames", 0, "--write-config", tmp_path / "ct.json")
    config = json.loads((tmp_path / "ct.json").read_text())
    config = {key: value for key, value in config.items() if key not in ("inputs", "publish", "stats")}
    with Daemon(tmp_path, config | {"series": {"grace_s": 0.1}}, bind=True) as daemon:
        truth = harness.run("scatter", "simulate", *options, "--connect", daemon.addresses[0]).stdout
        ends = [daemon.until_end().end for _ in range(31)]
    stored = stacks.read(daemon.out / "ct_0029.h5")
    assert_shows_phantom(tomography_in(stored), truth)
    lost = sum(end["totals"]["missing"] for end in ends if end["series"] != "ct_0011")
    assert (stored["scan/series"] == 0).sum() == lost > 0
    assert stored["scan/series_names"][stored["scan/series"][11].max() - 1] == b"ct_0011_again"
    assert len(stacks.read(daemon.out / "ct_0028.h5")["tomography/data/slices"]) == 0

    files, output = sorted(daemon.out.glob("ct_*.h5")), tmp_path / "again.h5"
    harness.run("scatter", "analyze", *files, "--config", tmp_path / "config.json", "--output", output)
    again = stacks.read(output)
    np.testing.assert_array_equal(again["tomography/data/slices"], stored["tomography/data/slices"])
    np.testing.assert_allclose(again["tomography/maps/iron_a"], stored["tomography/maps/iron_a"], rtol=1e-6)


@pytest.mark.slow
def test_the_demo_runs_a_sample(tmp_path):
    command = ["bash", harness.ROOT / "tools" / "demo", "ramp", tmp_path]
    env = os.environ | {"SCATTERD_BIN": str(harness.BIN)}
    shown = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    )
    assert "The page is at http://127.0.0.1:" in shown.stdout and "ferrite_a (angstrom)" in shown.stdout
    assert np.isfinite(stacks.read(tmp_path / "ramp.h5")["values/ferrite_a"][0])
