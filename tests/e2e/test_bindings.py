"""The library in Python."""

import gc
import json
import sys
import threading

import harness
import numpy as np
import pyFAI
import pyopencl.array
import pytest
import stacks
from contract import SHAPE, config, frame
from harness import encode

from scatterd import Reducer
from scatterd.settings import _SECTIONS, _SHARED

DEVICE = {"type": harness.DEVICE}
FRAMES = np.array([frame(i) for i in range(70)])


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A reducer, and what `scatter reduce` makes of FRAMES with its config."""
    folder = tmp_path_factory.mktemp("reducer")
    integrations = [
        {"name": "q", "bins": 30, "errors": "poisson", "windows": [{"name": "peak", "range": [0.5, 1.5]}]},
        {"name": "cake", "bins": 6, "azimuth_bins": 4},
    ]
    stored = stacks.reduce(folder, config(folder, integrations=integrations, corrections={}), FRAMES)
    return Reducer.from_config(folder / "config.json"), stored


def assert_is_stored(batch, stored, get=np.asarray):
    for name, array, path in [
        ("q", "intensity", "I"),
        ("q", "sigma", "I_errors"),
        ("cake", "count", "count"),
    ]:
        np.testing.assert_array_equal(get(batch.patterns[name][array]), stored[f"{name}/data/{path}"])
    np.testing.assert_array_equal(batch.patterns["cake"]["azimuthal"], stored["cake/data/azimuthal_axis"])
    np.testing.assert_array_equal(batch.values["peak"], stored["values/peak"])
    lists = np.array([get(batch.events["pixels"]), get(batch.events["counts"])])
    for i, events in enumerate(np.split(lists, batch.events["offsets"][1:-1].astype(int), axis=1)):
        np.testing.assert_array_equal(events, stacks.events_of(stored, i))


@pytest.mark.parametrize("encoding", [None, "bslz4", "lz4", "byte_offset", "cbf"])
def test_the_bindings_give_the_daemons_bits(both, encoding):
    reducer, stored = both
    chunks = FRAMES if encoding is None else [encode(one, encoding) for one in FRAMES]
    assert_is_stored(reducer(chunks, encoding=encoding, dtype="int32"), stored)


def test_results_can_stay_on_the_device(both):
    reducer, stored = both
    batch = reducer(FRAMES, on_device=True)
    counts = batch.events["counts"]
    assert isinstance(counts, pyopencl.array.Array) and counts.queue.device.name.strip() == reducer.device
    reducer(FRAMES[::-1], on_device=True)
    gc.collect()
    assert_is_stored(batch, stored, pyopencl.array.Array.get)
    assert reducer(np.zeros(SHAPE, np.int32), on_device=True).events["pixels"].shape == (0,)


@pytest.mark.parametrize("on_device", [False, True])
def test_a_corrupt_chunk_fails_alone(both, on_device):
    reducer, stored = both
    chunks = [encode(one, "bslz4") for one in FRAMES[:4]]
    with pytest.warns(RuntimeWarning, match="2 frames are corrupt"):
        batch = reducer(
            [chunks[0], b"", chunks[2][:-5], chunks[3]], encoding="bslz4", dtype="int32", on_device=on_device
        )
    intensity = batch.patterns["q"]["intensity"]
    expected = stored["q/data/I"][:4].copy()
    expected[1:3] = np.nan
    np.testing.assert_array_equal(intensity.get() if on_device else intensity, expected)
    assert list(batch.errors) == [1, 2] and len(set(batch.events["offsets"][1:4])) == 1


class Unversioned:
    """Asks for an array as consumers from before DLPack 1.0 do, which a read-only array refuses."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def __dlpack__(self, **_: object) -> object:
        return self.array.__dlpack__()


@pytest.mark.parametrize("versioned", [True, False])
def test_dlpack_takes_results_with_no_copy_and_they_outlive_the_reducer(tmp_path, versioned):
    signal = Reducer(stacks.poni(tmp_path, SHAPE), bins=9, split="no", device=DEVICE)(FRAMES)["sum_signal"]
    taken = np.from_dlpack(signal if versioned else Unversioned(signal))
    assert not signal.flags.owndata and taken.ctypes.data == signal.ctypes.data
    del signal
    gc.collect()
    assert taken.sum(1).tolist() == FRAMES.sum((1, 2)).tolist()


@pytest.mark.parametrize("distorted", [False, True])
def test_a_pyfai_integrator_gives_pyfais_numbers(tmp_path, distorted):
    integrator = pyFAI.load(str(stacks.poni(tmp_path, SHAPE)))
    if distorted:
        corners = integrator.detector.get_pixel_corners().copy()
        corners[:, 20:, :, 2] += 1e-3
        integrator.detector.set_pixel_corners(corners)
    integrator.detector.mask = np.eye(*SHAPE, dtype=np.int8)
    flat = np.random.default_rng(0).uniform(0.5, 2, SHAPE)
    options = {"unit": "2th_deg", "radial_range": (0.2, 6)}
    reducer = Reducer(
        integrator,
        bins=25,
        split="full",
        errors="poisson",
        corrections={"flat": flat},
        device=DEVICE,
        **options,
    )
    batch = reducer(FRAMES[:2], monitors=[1, 4])
    wanted = integrator.integrate1d(
        FRAMES[1],
        25,
        flat=flat,
        normalization_factor=4,
        error_model="poisson",
        method=("full", "csr", "cython"),
        **options,
    )
    for array in ("intensity", "sigma"):
        np.testing.assert_allclose(batch[array][1], getattr(wanted, array), rtol=2e-4)


def test_the_keywords_know_every_key_of_a_config():
    top = json.loads((harness.ROOT / "config" / "config.schema.json").read_text())["properties"]
    integration = top["integrations"]["items"]["properties"]
    assert (top.keys() - integration.keys(), top.keys() & integration.keys()) == (_SECTIONS, _SHARED)


def test_a_mapping_is_a_daemons_config_or_else_keywords(tmp_path):
    common = {"geometry": harness.write_poni(tmp_path / "geometry.poni", SHAPE), "device": DEVICE}
    daemons = {"name": "beamline", "write": {"directory": "out"}, "publish": {"bind": harness.free_address()}}
    for keys, bins in [
        (daemons | {"Events": {"threshold": 10}}, {"q": 1000}),
        (daemons | {"Integrations": [{"name": "own", "bins": 7}]}, {"own": 7}),
        ({"name": "own", "bins": 7}, {"own": 7}),
        ({"name": "own", "write": {"every": 2}}, {"own": 1000}),
        ({}, {"q": 1000}),
    ]:
        batch = Reducer.from_config(common | keys)(FRAMES[:1])
        assert {name: len(pattern["radial"]) for name, pattern in batch.patterns.items()} == bins
        assert bool(batch.events) == ("Events" in keys)


def test_bad_input_is_a_value_error(both, tmp_path):
    reducer, _ = both
    for call, cause in [
        (lambda: reducer(np.zeros((2, 3, 4), np.int32)), "3 x 4"),
        (lambda: reducer([]), "no frames"),
        (lambda: reducer([b"abc"]), "encoding"),
        (lambda: reducer([b"abc"], encoding="zip", dtype="int32"), "zip"),
        (lambda: reducer([FRAMES[0].astype(">i4").tobytes()], encoding="raw", dtype=">i4"), "little-endian"),
        (lambda: reducer(FRAMES, monitors=[1]), "1 monitors for 70"),
        (lambda: Reducer(stacks.poni(tmp_path), bnis=3), "bins"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


def test_the_gil_is_released(both):
    """With no switch forced on it, the other thread can run only while this one lets go."""
    reducer, _ = both
    chunks, calling, seen, go = [encode(FRAMES[0], "bslz4")] * 5000, [False], [], threading.Event()
    other = threading.Thread(target=lambda: go.wait() and seen.append(calling[0]))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        calling[0] = True
        reducer._reducer.reduce(chunks, "bslz4", None, "int32", [], False)
        calling[0] = False
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert seen == [True]
