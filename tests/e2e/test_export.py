import fabio
import fabio.compression
import h5py
import hdf5plugin
import numpy as np
import pytest
from harness import DEVICE, encode, run


def export(folder, *arguments, **options):
    return run("scatter", "export", "--device", DEVICE, "--cbf", folder, *arguments, **options)


def write_stack(path, frames):
    with h5py.File(path, "w") as file:
        chunks = (1, *frames.shape[1:])
        file.create_dataset("entry/data/data", data=frames, chunks=chunks, **hdf5plugin.Bitshuffle())
    return path


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int32"])
def test_the_files_hold_what_fabio_would_write(scatter, tmp_path, dtype):
    random, limits = np.random.default_rng(1), np.iinfo(dtype)
    frames = random.poisson(20, (300, 37, 53)).astype(dtype)
    wild = random.random(frames.shape) < 0.05
    frames[wild] = random.integers(limits.min, limits.max, wild.sum(), dtype, endpoint=True)
    frames[0, 0, :6] = limits.max, limits.min, limits.max, 1, limits.min + 2, limits.max // 2

    export(tmp_path / "cbf", write_stack(tmp_path / "scan.h5", frames))

    paths = sorted((tmp_path / "cbf").iterdir())
    assert [path.name for path in paths] == [f"scan_{i:05}.cbf" for i in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        np.testing.assert_array_equal(fabio.open(path).data, frame, strict=True)
        assert b"\x0c\x1a\x04\xd5" + encode(frame, "byte_offset") in path.read_bytes()


def test_the_options_of_curves_only_warn_beside_cbf(scatter, tmp_path):
    stack = write_stack(tmp_path / "scan.h5", np.ones((3, 8, 8), "int32"))
    assert "no effect" not in export(tmp_path / "plain", stack, "--series", "s", "--consecutive").stderr
    options = ["--first=1", "--last=2", "--every=2", "--average", "--integration=q"]
    said = export(tmp_path / "cbf", stack, *options).stderr
    assert all(f"{option.split('=')[0]} has no effect" in said for option in options)
    assert len(list((tmp_path / "cbf").iterdir())) == 3


def test_a_step_of_two_to_the_31_takes_the_widest_escape(scatter, tmp_path):
    """fabio's writer loses this step, so its 64-bit reader is the judge."""
    frames = np.array([[[0, -(2**31), 0, 5]]], "int32")
    export(tmp_path / "cbf", write_stack(tmp_path / "scan.h5", frames))
    stream = (tmp_path / "cbf/scan_00000.cbf").read_bytes().split(b"\x0c\x1a\x04\xd5")[1]
    decoded = np.asarray(fabio.compression.decByteOffset(stream[:32], 4, "int64"))
    np.testing.assert_array_equal(decoded.astype("int32"), frames.ravel())


def test_a_corrupt_frame_gets_no_file_and_shifts_nothing(scatter, tmp_path):
    frames = np.random.default_rng(2).poisson(3, (4, 64, 96)).astype("uint16")
    stack = write_stack(tmp_path / "scan.h5", frames)
    with h5py.File(stack, "r+") as file:
        chunk = bytearray(encode(frames[1], "bslz4"))
        chunk[16:60] = b"\xff" * 44
        file["entry/data/data"].id.write_direct_chunk((1, 0, 0), bytes(chunk))

    result = export(tmp_path / "cbf", stack, "--series", "x", check=False)

    assert result.returncode == 1 and "scan.h5[1]" in result.stderr and "corrupt" in result.stderr
    assert sorted(path.name[-5] for path in (tmp_path / "cbf").iterdir()) == ["0", "2", "3"]
    np.testing.assert_array_equal(fabio.open(tmp_path / "cbf/x_00003.cbf").data, frames[3])


def test_what_cannot_be_exported_is_refused_and_nothing_is_replaced(scatter, tmp_path):
    stack = write_stack(tmp_path / "scan.h5", np.ones((3, 8, 8), "int32"))
    np.save(tmp_path / "floats.npy", np.ones((8, 8), "float32"))
    folder = tmp_path / "cbf"
    folder.mkdir()
    (folder / "scan_00002.cbf").write_text("mine")

    for arguments, cause in [
        ([stack], "scan_00002.cbf exists"),
        ([stack, "--series", "../up"], "cannot hold '/'"),
        ([tmp_path / "floats.npy"], "float32"),
    ]:
        result = export(folder, *arguments, check=False)
        assert result.returncode == 1 and cause in result.stderr
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


def test_real_frames_come_back_byte_for_byte(scatter, shared, tmp_path):
    originals = sorted((shared / "real/cbf").glob("*.cbf"))
    assert originals
    export(tmp_path, "--consecutive", *originals)
    for original, path in zip(originals, sorted(tmp_path.iterdir()), strict=True):
        assert encode(fabio.open(original).data, "byte_offset") in path.read_bytes()
