"""An Eiger's streams, V2 and V1, through the daemon, against pyFAI and numpy."""

import json
import time

import cbor2
import h5py
import numpy as np
import pyFAI
import pytest
from dectris import FRAME_TIME, SERIES_DATE, StreamV1, StreamV2, cbor_array
from harness import Daemon, write_poni
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

pytestmark = pytest.mark.usefixtures("scatterd")
both_streams = pytest.mark.parametrize("detector", [StreamV2, StreamV1])

SHAPE = (37, 53)
BINS = 20
CONFIG = {
    "integrations": [{"name": "q", "bins": BINS, "unit": "q_nm^-1", "split": "bbox", "errors": "poisson"}],
    "events": {"threshold": 1},
    "series": {"grace_s": 0.2},
}


def counts(frames, dtype="uint16", seed=0):
    """Sparse enough for LZ4 to shrink them."""
    random = np.random.default_rng(seed)
    return (random.integers(1, 100, (frames, *SHAPE)) * (random.random((frames, *SHAPE)) < 0.15)).astype(
        dtype
    )


def mask_of(seed):
    """With the bits for a gap, a dead and a noisy pixel."""
    return np.random.default_rng(seed).choice(np.uint32([0, 1, 2, 16]), SHAPE, p=[0.85, 0.05, 0.05, 0.05])


def start_daemon(folder, detector, channel=None, **sections):
    geometry = write_poni(folder / "geometry.poni", SHAPE, pixel=75e-6, distance=0.02)
    return Daemon(folder, CONFIG | {"geometry": geometry} | sections, detector.protocol, channel=channel)


def send_images(daemon, series, frames, first=0, compression="bslz4"):
    for index, frame in enumerate(frames, first):
        daemon.send(*series.image(index, frame, compression))


def expose(daemon, series, frames, compression="bslz4"):
    series.frames = len(frames)
    daemon.send(*series.start())
    send_images(daemon, series, frames, compression=compression)
    daemon.send(*series.end())
    return daemon.until_end(series.name)


def check_events(heard, frames, left_out=False, first=0):
    events = heard.events()
    assert sorted(events) == list(range(first, first + len(frames))), heard.end
    for index, frame in enumerate(np.where(left_out, 0, frames), first):
        np.testing.assert_array_equal(events[index][0], np.flatnonzero(frame))
        np.testing.assert_array_equal(events[index][1], frame[frame > 0])


def check_patterns(heard, frames, integrator, **options):
    pattern = heard.pattern("q")
    assert len(pattern["intensity"]) == len(frames)
    for frame, intensity in zip(frames, pattern["intensity"], strict=True):
        expected = integrator.integrate1d(frame, BINS, method=("bbox", "csr", "cython"), **options)
        np.testing.assert_allclose(pattern["radial"], expected.radial, rtol=1e-5)
        np.testing.assert_allclose(intensity, expected.intensity, rtol=1e-3, atol=1e-3)


def integrator_of(daemon):
    return pyFAI.load(str(daemon.folder / "geometry.poni"))


def written(heard, path):
    with h5py.File(heard.end["file"]) as file:
        return file[path][()]


@both_streams
def test_bit_depth_and_compression_change_between_series(tmp_path, detector):
    cases = [(dtype, kind) for kind in ("bslz4", "lz4", "raw") for dtype in ("uint32", "uint16", "uint8")]
    with start_daemon(tmp_path, detector) as daemon:
        for number, (dtype, compression) in enumerate(cases, 1):
            frames = counts(3, dtype, number)
            no_data = np.iinfo(dtype).max
            frames[:, 7, 7] = no_data - 99
            frames[:, 5, :] = no_data
            heard = expose(daemon, detector(number, SHAPE), frames, compression)
            assert (heard.end["reason"], heard.start["frames"]) == ("complete", 3)
            check_events(heard, frames, frames == no_data)


@both_streams
def test_each_series_has_the_detectors_own_mask_and_saturation(tmp_path, detector):
    frames = counts(2)
    frames[:, 3, 3:5] = [80, 81]
    own = np.zeros(SHAPE, np.uint8)
    own[20:22] = 1
    np.save(tmp_path / "own.npy", own)
    with start_daemon(tmp_path, detector, corrections={"mask": "own.npy"}) as daemon:
        for number in (1, 2):
            mask = mask_of(number)
            heard = expose(daemon, detector(number, SHAPE, mask=mask), frames)
            check_events(heard, frames, (mask | own) > 0)
            check_patterns(heard, frames, integrator_of(daemon), mask=(mask | own) > 0)
        check_events(
            expose(daemon, detector(3, SHAPE, saturation=80), frames), frames, (frames > 80) | (own > 0)
        )
        check_events(expose(daemon, detector(4, SHAPE), frames), frames, own > 0)


@both_streams
@pytest.mark.parametrize("wanted", [False, True])
def test_the_detectors_flat_field_is_never_applied_twice(tmp_path, detector, wanted):
    frames = counts(1)
    factor = np.random.default_rng(1).uniform(1.2, 2, SHAPE).astype(np.float32)
    with start_daemon(tmp_path, detector, corrections={"detector_flat": wanted}) as daemon:
        for number, applied in enumerate((True, False, True), 1):
            heard = expose(daemon, detector(number, SHAPE, flat=factor, flat_applied=applied), frames)
            check_patterns(
                heard, frames, integrator_of(daemon), flat=1 / factor if wanted and not applied else None
            )


@both_streams
def test_geometry_comes_from_each_start_message(tmp_path, detector):
    frames = counts(2)
    with start_daemon(tmp_path, detector, geometry=None) as daemon:
        unset = expose(daemon, detector(1, SHAPE, beam=(0, 0), distance=0), frames).end
        assert unset["totals"]["done"] == 0
        assert "distance" in unset["first_error"]
        for series in (detector(2, SHAPE), detector(3, SHAPE, beam=(40, 8.5), distance=0.03, wavelength=0.7)):
            integrator = AzimuthalIntegrator(detector=Detector(series.pixel, series.pixel, max_shape=SHAPE))
            integrator.setFit2D(1e3 * series.distance, *series.beam)
            integrator.wavelength = 1e-10 * series.wavelength
            check_patterns(expose(daemon, series, frames), frames, integrator)


@both_streams
def test_a_turned_arm_gives_no_geometry(tmp_path, detector):
    def arm_at(angle):
        axes = {"omega": {"start": 45, "increment": 0.1}, "two_theta": {"start": angle, "increment": 0}}
        return {"goniometer": axes} if detector is StreamV2 else {"two_theta_start": angle}

    with start_daemon(tmp_path, detector, geometry=None) as daemon:
        turned = expose(daemon, detector(1, SHAPE, extra=arm_at(30)), counts(2)).end
        assert turned["totals"]["done"] == 0 and "two_theta of 30" in turned["first_error"]
        check_events(expose(daemon, detector(2, SHAPE, extra=arm_at(0)), counts(2)), counts(2))


def test_a_poni_file_overrules_the_start_message(tmp_path):
    with start_daemon(tmp_path, StreamV2) as daemon:
        check_patterns(
            expose(daemon, StreamV2(1, SHAPE, distance=5), counts(1)), counts(1), integrator_of(daemon)
        )


@pytest.mark.parametrize(("detector", "tick"), [(StreamV2, None), (StreamV1, 1e-9), (StreamV1, 20e-9)])
def test_detector_times_250_us_apart_stay_distinct(tmp_path, detector, tick):
    series = detector(1, SHAPE)
    series.tick = tick
    with start_daemon(tmp_path, detector) as daemon:
        before = time.time()
        heard = expose(daemon, series, counts(8))
    for times in (heard.pattern("q")["time"], written(heard, "entry/values/time")):
        np.testing.assert_allclose(np.diff(times), [FRAME_TIME] * 7, atol=1e-6)
        if detector is StreamV2:
            assert times[0] == pytest.approx(SERIES_DATE.timestamp(), abs=1e-6, rel=0)
        else:
            assert before <= times[0] <= time.time()


@both_streams
def test_the_appendix_is_meta_and_names_the_file(tmp_path, detector):
    meta = {"sample": "LaB₆", "file": "day1/scan.h5", "motors": [1.5, -2, None]}
    appendices = [(json.dumps(meta), meta), ("just a note", "just a note"), (None, None)]
    if detector is StreamV2:
        appendices.append(({"nested": {"list": [True, -1]}},) * 2)
    with start_daemon(tmp_path, detector) as daemon:
        for number, (appendix, expected) in enumerate(appendices, 1):
            assert (
                expose(daemon, detector(number, SHAPE, appendix=appendix), counts(1)).start["meta"]
                == expected
            )
    assert (daemon.out / "day1" / "scan.h5").is_file()
    assert (daemon.out / f"{detector(2, SHAPE).name}.h5").is_file()


@both_streams
def test_joining_mid_series_leaves_the_earlier_rows_missing(tmp_path, detector):
    series, frames = detector(1, SHAPE), counts(3)
    with start_daemon(tmp_path, detector) as daemon:
        daemon.send(*detector(9, SHAPE).end())
        send_images(daemon, series, frames, first=4)
        daemon.send(*series.end())
        heard = daemon.until_end(series.name)
    check_events(heard, frames, first=4)
    assert written(heard, "entry/ledger/state").tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert heard.end["totals"]["missing"] == 4


@both_streams
def test_joining_mid_series_with_no_geometry_is_told_and_the_next_series_is_whole(tmp_path, detector):
    joined = detector(1, SHAPE)
    with start_daemon(tmp_path, detector, geometry=None) as daemon:
        send_images(daemon, joined, counts(2), first=4)
        daemon.send(*joined.end())
        end = daemon.until_end(joined.name).end
        assert (end["totals"]["received"], end["totals"]["done"]) == (2, 0)
        assert "geometry" in end["first_error"]
        check_events(expose(daemon, detector(2, SHAPE), counts(2)), counts(2))


@both_streams
def test_an_abort_and_its_stray_frames_leave_the_next_series_whole(tmp_path, detector):
    aborted, following = detector(1, SHAPE, frames=10), detector(2, SHAPE, frames=4)
    old, new = counts(5, "uint32", 1), counts(4, "uint16", 2)
    with start_daemon(tmp_path, detector) as daemon:
        daemon.send(*aborted.start())
        send_images(daemon, aborted, old[:3])
        daemon.send(*following.start())
        heard = daemon.until_end(aborted.name)
        assert (heard.end["reason"], heard.end["totals"]["not_taken"]) == ("aborted", 7)
        check_events(heard, old[:3])

        send_images(daemon, following, new[:2])
        send_images(daemon, aborted, old[3:], first=3)
        send_images(daemon, following, new[2:], first=2)
        daemon.send(*following.end())
        heard = daemon.until_end(following.name)
        assert heard.end["reason"] == "complete"
        check_events(heard, new)
        daemon.wait_for(lambda: daemon.stats()["frames"]["done"] == 9, "the stray frames")
        assert daemon.stats()["frames"]["late"] == 2


@both_streams
def test_a_series_number_may_be_used_again(tmp_path, detector):
    with start_daemon(tmp_path, detector) as daemon:
        ends = []
        for seed in (1, 2):
            series = detector(1, SHAPE)
            heard = expose(daemon, series, counts(2, seed=seed))
            check_events(heard, counts(2, seed=seed))
            ends.append(heard.end)
    assert ends[0]["file"] != ends[1]["file"]
    assert ends[1]["totals"]["late"] == 0


@both_streams
def test_a_damaged_image_fails_alone(tmp_path, detector):
    series, frames = detector(1, SHAPE, frames=3), counts(3)
    damaged = series.image(1, frames[1])
    part = 0 if detector is StreamV2 else 2
    damaged[part] = damaged[part][:-20]
    with start_daemon(tmp_path, detector) as daemon:
        messages = [
            series.start(),
            series.image(0, frames[0]),
            damaged,
            [b"noise"],
            series.image(2, frames[2]),
        ]
        for message in [*messages, series.end()]:
            daemon.send(*message)
        heard = daemon.until_end()
        assert daemon.stats()["bad_messages"] == 1
    assert written(heard, "entry/ledger/state").tolist() == [1, 2, 1]
    assert "bytes" in heard.end["first_error"]


@pytest.mark.parametrize("channel", [None, "threshold_2", "threshold_3"])
def test_the_chosen_threshold_is_used_with_its_own_mask(tmp_path, channel):
    images = {"threshold_1": counts(1, seed=1)[0], "threshold_2": counts(1, seed=2)[0]}
    masks = {"threshold_1": mask_of(1), "threshold_2": mask_of(2)}
    extra = {"channels": list(images), "pixel_mask": {name: cbor_array(masks[name], "lz4") for name in masks}}
    with start_daemon(tmp_path, StreamV2, channel) as daemon:
        heard = expose(daemon, StreamV2(1, SHAPE, extra=extra), [images])
    chosen = channel or "threshold_1"
    if chosen in images:
        check_events(heard, images[chosen][None], masks[chosen] > 0)
    else:
        assert heard.end["totals"]["done"] == 0
        assert all(name in heard.end["first_error"] for name in [chosen, *images])


def test_stream_v2_as_another_program_encodes_it(tmp_path):
    """With no self-describing tag, keys in another order, and floats as short as they can be."""
    series, frames = StreamV2(1, SHAPE, frames=1), counts(1)
    with start_daemon(tmp_path, StreamV2, geometry=None) as daemon:
        for (message,) in (series.start(), series.image(0, frames[0]), series.end()):
            daemon.send(cbor2.dumps(cbor2.loads(message[3:]), canonical=True))
        check_events(daemon.until_end(), frames)


def test_the_wrong_protocol_is_named(tmp_path):
    with start_daemon(tmp_path, StreamV2) as daemon:
        daemon.send(*StreamV1(1, SHAPE).start())
        daemon.wait_for_log("looks like stream_v1")


@pytest.mark.slow
def test_a_real_eiger2_16m_series(tmp_path, shared):
    with Daemon(tmp_path, CONFIG, "stream_v2") as daemon:
        for name in ("start", "image", "end"):
            daemon.send((shared / "real" / "stream_v2" / f"{name}.cbor").read_bytes())
        heard = daemon.until_end("01HBV3JPF9T4ZDPADX6EMK6XMZ")
        assert "without the detector's mask" in daemon.log
    _, photons = heard.events()[0]
    assert (photons.sum(), photons.max()) == (13712, 6504)
    pattern = heard.pattern("q")
    assert pattern["count"].sum(dtype=float) == pytest.approx(4362 * 4148 - 1253075, rel=1e-5)
    assert pattern["time"][0] == pytest.approx(1696348069.434, abs=1e-6, rel=0)
    assert heard.on("pattern/q/")[0].header["wavelength"] == pytest.approx(0.918381073013e-10, abs=0)


@pytest.mark.slow
def test_a_real_eiger_4m_series(tmp_path, shared):
    def parts(*numbers):
        """The capture lacks the flat field and the mask, which are parts 4 and 6."""
        files = [shared / "real" / "stream_v1" / f"streamfile_{number}" for number in numbers]
        return [file.read_bytes() if file.exists() else b"" for file in files]

    with Daemon(tmp_path, {"events": {"threshold": 1}}, "stream_v1") as daemon:
        for first, last in ((1, 9), (10, 13), (14, 17), (18, 21), (22, 22)):
            daemon.send(*parts(*range(first, last + 1)))
        heard = daemon.until_end("6")
    assert heard.start["meta"] == {"acqID": "test_1"}
    assert (heard.end["length"], heard.end["totals"]["not_taken"]) == (3, 7)
    assert [(photons.sum(), photons.max()) for _, photons in heard.events().values()] == [
        (4609824, 12322)
    ] * 3
    np.testing.assert_allclose(np.diff(written(heard, "entry/values/time")), [0.002, 0.002], rtol=2e-3)
