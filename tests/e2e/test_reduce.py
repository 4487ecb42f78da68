"""`scatter reduce`: its rows, its output file, and what it says and returns."""

import h5py
import harness
import hdf5plugin
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from receiver import write_cbf

pytestmark = pytest.mark.usefixtures("scatter")

SHAPE = (37, 53)
FRAMES = np.random.default_rng(5).poisson(0.08, (12, *SHAPE)).astype("int32")
EVENTS = {"events": {"threshold": 1}}


def reduce(folder, *arguments, config=EVENTS):
    common = ("--config", harness.write_config(folder, config), "--output", folder / "out.h5")
    return harness.run("scatter", "reduce", *common, *arguments, check=False)


def rows_of(path) -> tuple[list[int], np.ndarray, list[str]]:
    """The states, the frames as their events give them, and the sources."""
    with h5py.File(path) as file:
        events, ledger = file["entry/events"], file["entry/ledger"]
        frames = np.zeros((len(ledger["state"]), SHAPE[0] * SHAPE[1]))
        for row, (start, length) in enumerate(zip(events["start"], events["length"], strict=True)):
            frames[row, events["pixels"][start : start + length]] = events["counts"][start : start + length]
        return ledger["state"][()].tolist(), frames.reshape(-1, *SHAPE), list(ledger["source"].asstr())


def test_absent_and_unreadable_files_keep_their_rows(tmp_path):
    for row in (0, 1, 2, 5, 6):
        write_cbf(tmp_path / f"s_{row + 8}.cbf", FRAMES[row])
    result = reduce(tmp_path, tmp_path / "s_*.cbf")
    assert result.returncode == 0, result.stderr
    assert "7 rows, 5 done, 2 missing" in result.stdout and "missing rows: 3-4" in result.stdout

    (tmp_path / "s_9.cbf").write_bytes((tmp_path / "s_9.cbf").read_bytes()[:900])
    write_cbf(tmp_path / "s_13.cbf", FRAMES[5].T)
    result = reduce(
        tmp_path,
        "--overwrite",
        tmp_path,
        config=EVENTS | {"geometry": harness.write_poni(tmp_path / "a.poni", SHAPE)},
    )
    assert result.returncode == 1
    assert "2 of the frames could not be reduced" in result.stderr and "s_9.cbf" in result.stderr
    states, frames, sources = rows_of(tmp_path / "out.h5")
    assert states == [1, 2, 1, 0, 0, 2, 1]
    assert_array_equal(frames[[0, 2, 6]], FRAMES[[0, 2, 6]])
    assert sources == [
        str(tmp_path / f"s_{row + 8}.cbf") if state else "" for row, state in enumerate(states)
    ]


def test_a_stack_with_its_own_mask_and_saturation_is_stored_again(tmp_path):
    mask = np.arange(SHAPE[1]) % 3 == np.zeros(SHAPE)
    with h5py.File(tmp_path / "a_master.h5", "w") as file:
        compression = hdf5plugin.Bitshuffle(cname="lz4")
        file.create_dataset("entry/data/data", data=FRAMES.astype("u2"), chunks=(1, *SHAPE), **compression)
        file.create_dataset("entry/instrument/detector/pixel_mask", data=mask.astype("u4"), **compression)
        file["entry/instrument/detector/saturation_value"] = 1
    config = EVENTS | {"write": {"directory": "elsewhere", "frames": True}}
    result = reduce(tmp_path, tmp_path / "a_master.h5", config=config)
    assert result.returncode == 0, result.stderr
    _, frames, sources = rows_of(tmp_path / "out.h5")
    assert_array_equal(frames, (FRAMES == 1) & ~mask)
    assert sources[11].endswith("a_master.h5[11]")
    with h5py.File(tmp_path / "out.h5") as file:
        assert_array_equal(file["entry/data/data"], FRAMES)
    assert not (tmp_path / "elsewhere").exists()


def test_a_mask_in_the_folder_is_not_a_frame(tmp_path):
    np.save(tmp_path / "frames.npy", FRAMES)
    mask = np.eye(*SHAPE, dtype=bool)
    with h5py.File(tmp_path / "masks.h5", "w") as file:
        file["beam/stop"] = mask
    result = reduce(tmp_path, tmp_path, config=EVENTS | {"corrections": {"mask": "masks.h5::/beam/stop"}})
    assert result.returncode == 0, result.stderr
    assert_array_equal(rows_of(tmp_path / "out.h5")[1], FRAMES * ~mask)


def test_a_result_without_a_done_frame_replaces_nothing(tmp_path):
    source = write_cbf(tmp_path / "a.cbf", FRAMES[0])
    assert reduce(tmp_path, source).returncode == 0
    before = (tmp_path / "out.h5").read_bytes()
    source.write_bytes(source.read_bytes()[:900])
    result = reduce(tmp_path, "--overwrite", source)
    assert result.returncode == 1 and (tmp_path / "out.h5").read_bytes() == before
    assert "out_0001.h5: 1 rows, 0 done" in result.stdout


def test_a_result_whose_device_failed_replaces_nothing(tmp_path):
    """A stalled disk holds the run up until the device has failed."""
    np.save(tmp_path / "many.npy", np.tile(FRAMES, (250, 1, 1)))
    (tmp_path / "out.h5").write_text("good")
    (tmp_path / "stall").touch()
    config = harness.write_config(tmp_path, EVENTS | {"batch": {"frames": 4}})
    command = ("reduce", tmp_path / "many.npy", "--config", config, "--output", tmp_path / "out.h5")
    env = {"LD_PRELOAD": str(harness.BIN.parent / "lib" / "libfaults.so"), "SCATTERD_FAULTS": str(tmp_path)}
    with harness.Process(tmp_path / "reduce.log", "scatter", *command, "--overwrite", env=env) as run:
        run.wait_for((tmp_path / "stalled").exists, "the stall")
        (tmp_path / "device").touch()
        (tmp_path / "stall").unlink()
        assert run.wait() == 1 and "OpenCL error" in run.log
    assert (tmp_path / "out.h5").read_text() == "good" and (tmp_path / "out_0001.h5").exists()


def test_nothing_is_overwritten_unasked(tmp_path):
    with h5py.File(tmp_path / "out.h5", "w") as file:
        file["data"] = FRAMES
    before = (tmp_path / "out.h5").read_bytes()
    for arguments, cause in [
        ([write_cbf(tmp_path / "a.cbf", FRAMES[0])], "give --overwrite"),
        (["--overwrite", tmp_path / "out.h5"], "one of the files to reduce"),
        (["--overwrite", tmp_path / "typo.cbf"], "there is no file"),
    ]:
        result = reduce(tmp_path, *arguments)
        assert result.returncode == 1 and cause in result.stderr
        assert (tmp_path / "out.h5").read_bytes() == before
    assert reduce(tmp_path, "--overwrite", tmp_path / "a.cbf").returncode == 0
    assert [path.name for path in tmp_path.glob("*.h5")] == ["out.h5"]
    assert_array_equal(rows_of(tmp_path / "out.h5")[1], FRAMES[:1])
