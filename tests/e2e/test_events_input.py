"""Events as input: the native encoding `events`, and the events that a result file has stored."""

import h5py
import harness
import numpy as np
import pytest
import stacks
from harness import Daemon, encode, run_reduce, write_config, write_poni

import scatterd

SHAPE = (300, 401)
ARRAYS = [f"q/data/{name}" for name in ("I", "I_errors", "sum_signal", "sum_normalization", "count")]


def photons(count, dtype="uint16", mean=0.02):
    return np.random.default_rng(1).poisson(mean, (count, *SHAPE)).astype(dtype)


def config(folder, **sections):
    return {
        "geometry": write_poni(folder / "g.poni", SHAPE),
        "integrations": [{"name": "q", "bins": 200, "errors": "poisson"}],
        "events": {},
    } | sections


def assert_same(found, wanted, rows=slice(None)):
    for name in ARRAYS:
        np.testing.assert_allclose(found[name][rows], wanted[name][rows], rtol=2e-6, err_msg=name)
    np.testing.assert_array_equal(found["events/length"][rows], wanted["events/length"][rows])


@pytest.mark.parametrize("needs_dense_frames", [False, True])
def test_sent_events_give_what_their_frames_give_on_either_route(tmp_path, needs_dense_frames):
    sections = {"scalars": [{"name": "total"}]} if needs_dense_frames else {}
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        for dtype in ("uint8", "int16", "uint32", "float32"):
            frames = np.concatenate([photons(2, dtype), photons(1, dtype, 0), photons(1, dtype, 3)])
            header = {"type": "frames", "series": "e", "shape": SHAPE, "dtype": dtype, "encoding": "events"}
            daemon.send(header | {"ids": [0, 1, 2, 3]}, *(encode(frame, "events") for frame in frames))
            daemon.send({"type": "end", "series": "e"})
            found = stacks.read(daemon.until_end().end["file"])
            if dtype == "uint8":
                took_shortcut = {"reduce_on_host", "sparse_blocks"} & set(daemon.stats()["profile"])
                assert bool(took_shortcut) != needs_dense_frames
            wanted = stacks.read(daemon.run_series("r", frames).end["file"])
            assert_same(found, wanted)
            for name in ("events/pixels", "events/counts"):
                np.testing.assert_array_equal(found[name], wanted[name])


def stream(size, pixels, counts):
    return np.array([size, *pixels], "<u4").tobytes() + np.array(counts, "<u2").tobytes()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (stream(2, [7, 5], [1, 1]), "must rise, but 5 follows 7"),
        (stream(2, [7, 7], [1, 1]), "must rise, but 7 follows 7"),
        (stream(1, [300 * 401], [1]), "the pixel 120300, which is outside a frame of 300 x 401"),
        (stream(3, [1, 2], [1, 1]), "has 16 bytes, but its 3 events of uint16 take 22"),
        (b"\0\0", "truncated"),
    ],
)
def test_a_bad_list_fails_its_frame_alone_and_says_why(tmp_path, bad, cause):
    good = stream(2, [5, 70000], [1, 3])
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        header = {"type": "frames", "series": "e", "shape": SHAPE, "dtype": "uint16", "encoding": "events"}
        daemon.send(header | {"ids": [0, 1, 2]}, good, bad, good)
        daemon.send({"type": "end", "series": "e"})
        end = daemon.until_end().end
    stored = stacks.read(end["file"])
    assert cause in end["first_error"] and list(stored["ledger/state"]) == [1, 2, 1]
    assert list(stored["events/pixels"]) == [5, 70000] * 2 and list(stored["events/counts"]) == [1, 3] * 2


def test_python_sends_events_in_any_order(tmp_path):
    address = harness.free_address()
    with Daemon(tmp_path, config(tmp_path, inputs=[{"bind": address}])) as daemon:
        with scatterd.Sender(address, connect=True) as sender, sender.series("e") as series:
            series.send_events([900, 4], [2, 5], SHAPE, monitor=2)
            with pytest.raises(ValueError, match="whole numbers"):
                series.send_events([-1], [1], SHAPE)
        stored = stacks.read(daemon.until_end().end["file"])
    assert (list(stored["events/pixels"]), list(stored["events/counts"])) == ([4, 900], [5, 2])


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_a_run_is_integrated_again_from_its_events_with_a_better_geometry(tmp_path, dtype):
    frames = photons(30, dtype)
    mask = np.zeros(SHAPE, np.uint8)
    mask[100:120] = 1
    frames[:, 100:120] = 99
    table = tmp_path / "values.csv"
    table.write_text("monitor,angle\n" + "".join(f"{2 + i},{i / 4}\n" for i in range(len(frames))))
    given = (stacks.saved(tmp_path, frames), "--values", table)
    masked = {"values": ["angle"], "corrections": {"mask": stacks.saved(tmp_path, mask)}}
    first = run_reduce(tmp_path, config(tmp_path, **masked), *given, output="first.h5")

    better = {"geometry": write_poni(tmp_path / "better.poni", SHAPE, distance=0.123)}
    wanted = stacks.read(
        run_reduce(tmp_path, config(tmp_path, **masked, **better), *given, output="wanted.h5")
    )
    assert not np.allclose(wanted["q/data/I"], stacks.read(first)["q/data/I"])
    again = config(tmp_path, values=["angle"], **better)
    found = stacks.read(run_reduce(tmp_path, again, first, output="again.h5"))
    assert_same(found, wanted)
    for name in ("values/monitor", "values/angle", "events/masked_pixels", "events/counts"):
        np.testing.assert_array_equal(np.sort(found[name]), np.sort(wanted[name]), name)
    np.testing.assert_array_equal(found["values/time"], stacks.read(first)["values/time"])


def test_what_the_stored_events_lack_is_said(tmp_path):
    frames = np.concatenate([photons(1), photons(1, mean=5), photons(2)])
    sections = {"events": {"threshold": 2, "max_fill": 0.1}}
    first = run_reduce(
        tmp_path, config(tmp_path, **sections), stacks.saved(tmp_path, frames), output="first.h5"
    )
    with h5py.File(first, "r+") as file:
        file["entry/ledger/state"][2] = 0
    arguments = ("--config", write_config(tmp_path, config(tmp_path)), "--output", tmp_path / "again.h5")
    result = harness.run("scatter", "reduce", *arguments, f"{first}::/entry/events", check=False)
    assert result.returncode != 0
    for text in ("below events.threshold (2) were not stored", "events.max_fill left them out", "valid zero"):
        assert text in result.stderr
    assert list(stacks.read(tmp_path / "again.h5")["ledger/state"]) == [1, 2, 0, 1]


def test_a_damaged_chunk_of_stored_events_fails_only_its_frames(tmp_path):
    first = run_reduce(tmp_path, config(tmp_path), stacks.saved(tmp_path, photons(60)), output="first.h5")
    wanted = stacks.read(first)
    with h5py.File(first) as file:
        place = file["entry/events/pixels"].id.get_chunk_info(0)
    with first.open("r+b") as file:
        file.seek(place.byte_offset + place.size // 2)
        file.write(b"\xff" * 8)
    arguments = ("--config", write_config(tmp_path, config(tmp_path)), "--output", tmp_path / "again.h5")
    assert "damaged" in harness.run("scatter", "reduce", *arguments, first, check=False).stderr
    found = stacks.read(tmp_path / "again.h5")
    done = found["ledger/state"] == 1
    assert 0 < done.sum() < len(done)
    assert_same(found, wanted, done)
