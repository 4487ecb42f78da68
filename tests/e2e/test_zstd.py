"""Bitshuffle-Zstandard as hdf5plugin writes it, and the stream of Jungfraujoch."""

import json
import struct
from pathlib import Path

import cbor2
import fabio
import h5py
import harness
import hdf5plugin
import numpy as np
import pytest
from dectris import StreamV2, cbor_array
from harness import Daemon
from numpy.typing import NDArray

DTYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32")
SHAPE = (61, 83)
EVERY_PIXEL = {"corrections": {"invalid_markers": False, "solid_angle": False}, "images": {"every": 1}}


def frames_of(shape: tuple[int, int], dtype: str) -> NDArray:
    """Noise in every bit, few counts, few counts between gaps, and nothing."""
    random = np.random.default_rng(shape)
    noise = random.integers(0, 256, (*shape, np.dtype(dtype).itemsize), np.uint8).view(dtype)[..., 0]
    counts = random.poisson(0.3, shape)
    gaps = np.where(np.arange(shape[1]) % 29 == 0, -1, counts)
    return np.array([np.nan_to_num(noise), counts.astype(dtype), gaps.astype(dtype), np.zeros(shape, dtype)])


def write_stack(path: Path, frames: NDArray, block: int = 0) -> Path:
    with h5py.File(path, "w") as file:
        packing = hdf5plugin.Bitshuffle(nelems=block, cname="zstd")
        file.create_dataset("entry/data/data", data=frames, chunks=(1, *frames.shape[1:]), **packing)
    return path


def chunks_in(path: Path) -> list[bytes]:
    with h5py.File(path) as file:
        dataset = file["entry/data/data"]
        return [dataset.id.read_direct_chunk((i, 0, 0))[1] for i in range(len(dataset))]


@pytest.mark.parametrize("dtype", DTYPES[:-1])
def test_the_device_decodes_every_bit_of_hdf5plugins_chunks(tmp_path: Path, dtype: str) -> None:
    """Exporting as CBF brings the device's frames back as they are."""
    # The sizes leave no block, last pixels outside the blocks, tiny blocks, and blocks of over 128 KiB.
    for shape, block in (
        ((1, 7), 0),
        (SHAPE, 0),
        (SHAPE, 8),
        ((3, 4097), 136),
        ((523, 1031), 0),
        ((523, 1031), 1 << 19),
    ):
        frames, folder = frames_of(shape, dtype), tmp_path / f"{shape[0]}-{block}"
        stack = write_stack(tmp_path / "stack.h5", frames, block)
        harness.run("scatter", "export", stack, "--cbf", folder, "--device", harness.DEVICE)
        files = sorted(folder.glob("*.cbf"))
        np.testing.assert_array_equal([fabio.open(str(path)).data.astype(dtype) for path in files], frames)


def test_a_stream_is_reduced_and_stored_as_it_came(tmp_path: Path) -> None:
    config = EVERY_PIXEL | {"write": {"directory": "out", "frames": True}}
    with Daemon(tmp_path, config) as daemon:
        for dtype in DTYPES:
            frames = frames_of(SHAPE, dtype)
            heard = daemon.run_series(dtype, frames, "bszstd")
            images = {m.header["ids"][0]: m.arrays["image"].reshape(SHAPE) for m in heard.on("image/")}
            np.testing.assert_array_equal([images[i] for i in range(4)], frames.astype(np.float32))
            stored = daemon.out / heard.end["file"]
            assert chunks_in(stored) == [harness.encode(frame, "bszstd") for frame in frames]
            with h5py.File(stored) as file:
                np.testing.assert_array_equal(file["entry/data/data"], frames)


def test_files_give_the_patterns_of_their_pixels(tmp_path: Path) -> None:
    """The frames are large and sparse enough for the sparse route, which cannot read them."""
    shape = (260, 301)
    frames = np.random.default_rng(1).poisson(0.01, (5, *shape)).astype(np.uint16)
    config = {
        "geometry": harness.write_poni(tmp_path / "a.poni", shape),
        "integrations": [{"name": "q", "bins": 40}],
    }
    with h5py.File(tmp_path / "raw.h5", "w") as file:
        file["entry/data/data"] = frames
    with h5py.File(tmp_path / "tiled.h5", "w") as file:
        packing = hdf5plugin.Bitshuffle(cname="zstd")
        file.create_dataset("entry/data/data", data=frames, chunks=(2, 100, 77), **packing)
    harness.run(
        "scatter",
        "simulate",
        "--workload",
        "small",
        "--frames",
        2,
        "--encoding",
        "bszstd",
        "--output",
        tmp_path / "own.h5",
    )
    harness.run("scatter", "simulate", "--workload", "small", "--frames", 2, "--output", tmp_path / "lz4.h5")
    with h5py.File(tmp_path / "own.h5") as own, h5py.File(tmp_path / "lz4.h5") as usual:
        assert own["entry/data/data"].id.get_create_plist().get_filter(0)[2][4] == 3
        np.testing.assert_array_equal(own["entry/data/data"], usual["entry/data/data"])

    patterns = []
    for stack in (tmp_path / "raw.h5", write_stack(tmp_path / "zstd.h5", frames), tmp_path / "tiled.h5"):
        with h5py.File(harness.run_reduce(tmp_path, config, stack, "--strict", "--overwrite")) as file:
            patterns.append(file["entry/q/data/I"][()])
    assert patterns[0].any()
    np.testing.assert_array_equal(patterns[1:], [patterns[0]] * 2)


def chunk_of(frame: NDArray, blocks: list[bytes]) -> bytes:
    """A chunk with the usual block size, for a frame with no pixels outside its blocks."""
    return struct.pack(">QI", frame.nbytes, 8192) + b"".join(struct.pack(">I", len(b)) + b for b in blocks)


def runs_block(*runs: bytes | tuple[int, int]) -> bytes:
    """Zstandard with only raw and run-length blocks (RFC 8878), as in Jungfraujoch's fast mode."""
    body, total = b"", 0
    for index, run in enumerate(runs, 1):
        kind, size, content = (0, len(run), run) if isinstance(run, bytes) else (1, run[1], bytes([run[0]]))
        body += (size << 3 | kind << 1 | (index == len(runs))).to_bytes(3, "little") + content
        total += size
    return struct.pack("<IBI", 0xFD2FB528, 0b1010_0000, total) + body


def test_a_corrupt_frame_is_named_and_the_next_is_right(tmp_path: Path) -> None:
    frame = np.random.default_rng(2).integers(0, 2, (64, 128)).astype(np.uint16)
    first, second = (np.packbits(half, bitorder="little").tobytes() for half in frame.reshape(2, -1))
    sound = [runs_block(plane, (0, 8192 - 512)) for plane in (first, second)]
    faults = {
        "block 1 of the bszstd stream is corrupt": chunk_of(frame, [sound[0], b"\0" + sound[1][1:]]),
        "block 0 of the bszstd stream is corrupt": chunk_of(frame, [runs_block(first, (0, 100)), sound[1]]),
        "block 1 of the bszstd": chunk_of(frame, [sound[0], runs_block(second, (0, 8192))]),
        "block 0 of the bszstd": harness.encode(frame, "bslz4"),
        "the bszstd stream is truncated in block 1": chunk_of(frame, sound)[:-3],
        "the bszstd stream is overlong by 2 bytes": chunk_of(frame, sound) + b"ab",
    }
    header = {
        "type": "frames",
        "ids": [0, 1, 2],
        "shape": frame.shape,
        "dtype": "uint16",
        "encoding": "bszstd",
    }
    with Daemon(tmp_path, EVERY_PIXEL) as daemon:
        for cause, chunk in faults.items():
            daemon.send(header | {"series": cause}, chunk_of(frame, sound), chunk, chunk_of(frame, sound))
            daemon.send({"type": "end", "series": cause, "frames": 3})
            heard = daemon.until_end(cause)
            assert (heard.end["totals"]["done"], heard.end["totals"]["corrupt"]) == (2, 1)
            assert cause in heard.end["first_error"]
            images = [message.arrays["image"].reshape(frame.shape) for message in heard.on("image/")]
            np.testing.assert_array_equal(images, [frame] * 2)


def with_entries(message: list[bytes], **entries: object) -> bytes:
    return cbor2.dumps(cbor2.CBORTag(55799, dict(cbor2.loads(message[0])) | {"magic_number": 7} | entries))


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_jungfraujoch_on_two_sockets_gives_one_whole_series(tmp_path: Path, dtype: str) -> None:
    error = int(np.iinfo(dtype).min)
    frames = np.random.default_rng(3).integers(-5, 20, (4, *SHAPE)).astype(dtype)
    frames[:, 3, 4:9] = error
    mask = np.zeros(SHAPE, np.uint32)
    mask[10] = 1
    user_data = json.dumps({"file_prefix": "run", "user": {"file": "named.h5"}})
    extra = {"error_value": error, "channels": ["default"], "pixel_mask": {"sc0": cbor_array(mask, "bszstd")}}
    series = StreamV2(5, SHAPE, frames=4, saturation=-error - 2, appendix=user_data, extra=extra)
    pedestal = {"pedestal_g0_sc0": cbor_array(np.ones(SHAPE, np.uint16), "bszstd")}
    config = {"integrations": [{"name": "q", "bins": 1, "split": "no"}], "values": ["bkg_estimate"]}
    with Daemon(tmp_path, config, "stream_v2", inputs=2) as daemon:
        for link in (0, 1):
            daemon.send(with_entries(series.start()), link=link)
        daemon.send(cbor2.dumps({"type": "calibration", "magic_number": 7, "data": pedestal}))
        for i, frame in enumerate(frames):
            image = series.image(i, {"default": frame}, "bszstd")
            daemon.send(with_entries(image, bkg_estimate=i + 0.5), link=i % 2)
        daemon.send(with_entries(series.end(), type="metadata", images=[{"image_id": 0}]))
        for link in (0, 1):
            daemon.send(with_entries(series.end()), link=link)
        heard = daemon.until_end()
        assert heard.end["verdict"] == "whole", heard.end
        assert daemon.stats()["bad_messages"] == 0
    valid = (frames != error) & (mask == 0)
    pattern = heard.pattern("q")
    np.testing.assert_array_equal(pattern["count"][:, 0], valid.sum((1, 2)))
    np.testing.assert_array_equal(pattern["sum_signal"][:, 0], np.where(valid, frames, 0).sum((1, 2)))
    assert [path.name for path in daemon.out.glob("*.h5")] == ["named.h5"]
    with h5py.File(daemon.out / "named.h5") as file:
        assert list(file["entry/values/bkg_estimate"]) == [0.5, 1.5, 2.5, 3.5]
