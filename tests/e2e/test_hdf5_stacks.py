"""HDF5 stacks as h5py and DECTRIS' file writer lay them out."""

import h5py
import hdf5plugin
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from receiver import pushed, random_frames, refusal, v2_array

pytestmark = pytest.mark.usefixtures("scatter")

SHAPE = (37, 53)
ONE = (1, *SHAPE)
BSLZ4 = dict(hdf5plugin.Bitshuffle(cname="lz4"))
LZ4 = dict(hdf5plugin.LZ4())


def write_stack(path, frames, name="entry/data/data", **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=frames, **(options or {"chunks": (1, *frames.shape[1:]), **BSLZ4}))
    return path


def assert_rows(series, frames, rows) -> None:
    assert sorted(series.frames) == list(rows)
    for row in rows:
        assert_array_equal(series.frames[row], frames[row])


@pytest.mark.parametrize(
    ("dtype", "options", "encoding"),
    [
        ("u4", {"chunks": ONE, **BSLZ4}, "bslz4"),
        ("u1", {"chunks": ONE, **hdf5plugin.Bitshuffle(nelems=64, cname="lz4")}, "bslz4"),
        ("u2", {"chunks": ONE, **LZ4}, "lz4"),
        ("i4", {"chunks": ONE}, "raw"),
        ("f4", {"chunks": None}, "raw"),
        (">i2", {"chunks": None}, "raw"),
        ("?", {"chunks": ONE}, "raw"),
        ("i8", {"chunks": ONE, **LZ4}, "raw"),
        (">u4", {"chunks": ONE, **BSLZ4}, "raw"),
        ("f2", {"chunks": ONE, "compression": "gzip", "shuffle": True}, "raw"),
        ("u2", {"chunks": (7, 16, 16), **BSLZ4}, "raw"),
        ("u4", {"chunks": ONE, "fletcher32": True, **BSLZ4}, "raw"),
    ],
)
def test_layouts_and_filters(tmp_path, dtype, options, encoding):
    frames = random_frames(50, dtype, SHAPE)  # enough that late chunks are read, not looked up
    series, _ = pushed("send", write_stack(tmp_path / "a.h5", frames, **options))
    assert_array_equal(series.stack(), frames)
    assert series.encodings == {encoding}
    assert series.sources[49] == f"{tmp_path}/a.h5[49]"


@pytest.mark.parametrize("options", [{"userblock_size": 1024}, {"libver": ("v110", "v110")}])
@pytest.mark.parametrize("layout", [{}, {"chunks": ONE, "maxshape": (None, *SHAPE), **BSLZ4}])
def test_file_formats(tmp_path, options, layout):
    frames = random_frames(4, "u2", SHAPE)
    with h5py.File(tmp_path / "a.h5", "w", **options) as file:
        file.create_dataset("some/where", data=frames, **layout)
    assert_array_equal(pushed("send", tmp_path / "a.h5")[0].stack(), frames)


def test_a_file_that_is_being_written(tmp_path):
    frames = random_frames(3, "u2", SHAPE)
    with h5py.File(tmp_path / "a.h5", "w", libver=("v110", "v110")) as file:
        file.create_dataset("data", data=frames, chunks=ONE, maxshape=(None, *SHAPE))
        file.swmr_mode = True
        file.flush()
        assert_array_equal(pushed("send", tmp_path / "a.h5")[0].stack(), frames)


@pytest.mark.parametrize(
    "options", [{"chunks": ONE, **BSLZ4}, {"chunks": (1, 20, 20), "compression": "gzip"}]
)
def test_frames_never_written_are_missing_not_zero(tmp_path, options):
    frames = random_frames(6, "u4", SHAPE)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("data", frames.shape, "u4", **options)
        for row in (0, 3):
            dataset[row] = frames[row]
    series, printed = pushed("send", tmp_path / "a.h5")
    assert_rows(series, frames, [0, 3])
    assert series.end["frames"] == 6
    assert "missing rows: 1-2, 4-5" in printed


def test_a_chunk_whose_filter_was_skipped(tmp_path):
    frames = random_frames(2, "u2", SHAPE)
    with h5py.File(write_stack(tmp_path / "a.h5", frames), "a") as file:
        file["entry/data/data"].id.write_direct_chunk((1, 0, 0), frames[1].tobytes(), filter_mask=1)
    assert_array_equal(pushed("send", tmp_path / "a.h5")[0].stack(), frames)


def test_choosing_a_dataset(tmp_path):
    frames = random_frames(4, "u2", SHAPE)
    path = write_stack(write_stack(tmp_path / "a.h5", frames[:1], "dark"), frames[1:], "scan/frames")
    message = refusal("send", path)
    assert "/dark" in message and "/scan/frames" in message and "FILE::/path" in message
    assert_array_equal(pushed("send", f"{tmp_path}/*.h5::/scan/frames")[0].stack(), frames[1:])
    assert "/scan/typo" in refusal("send", f"{path}::/scan/typo")


def test_a_filter_that_needs_a_plugin_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HDF5_PLUGIN_PATH", str(tmp_path / "none"))
    path = write_stack(tmp_path / "a.h5", random_frames(1, "u2", SHAPE), chunks=ONE, compression="lzf")
    series, _ = pushed("send", path, status=1)
    assert "32000" in series.errors[0] and "HDF5_PLUGIN_PATH" in series.errors[0]


def write_eiger(folder, frames, per_file=4):
    master = folder / "scan_7_master.h5"
    mask = np.zeros(SHAPE, "u4")
    mask[3, :] = 1
    mask[5, 6] = 1 << 31
    with h5py.File(master, "w") as file:
        for number, first in enumerate(range(0, len(frames), per_file), 1):
            data = write_stack(folder / f"scan_7_data_{number:06}.h5", frames[first : first + per_file])
            file[f"entry/data/data_{number:06}"] = h5py.ExternalLink(data.name, "entry/data/data")
        detector = file.create_group("entry/instrument/detector")
        detector.create_dataset("detectorSpecific/pixel_mask", data=mask, chunks=SHAPE, **BSLZ4)
        detector["detectorSpecific/nimages"] = len(frames) // 2
        detector["detectorSpecific/ntrigger"] = 2
        detector["detectorSpecific/countrate_correction_count_cutoff"] = 12345
        detector["x_pixel_size"] = 75e-6
        detector["detector_distance"] = 150.0
        detector["detector_distance"].attrs["units"] = "mm"
    return master, mask


def test_eiger_master_with_its_mask_and_saturation(tmp_path):
    frames = random_frames(10, "u4", SHAPE)
    master, mask = write_eiger(tmp_path, frames)
    series, _ = pushed("send", master, protocol="stream_v2")
    assert_array_equal(series.stack(), frames)
    assert series.name == "scan_7"
    assert_array_equal(v2_array(series.start["pixel_mask"]["threshold_1"]), mask & 0xFFFF != 0)
    assert series.start["saturation_value"] == 12345
    assert series.start["pixel_size_x"] == 75e-6
    assert series.start["detector_translation"][2] == pytest.approx(-0.15)


def test_a_folder_of_master_and_data_gives_each_frame_once(tmp_path):
    frames = random_frames(10, "u2", SHAPE)
    write_eiger(tmp_path, frames)
    series, printed = pushed("send", tmp_path)
    assert_array_equal(series.stack(), frames)
    assert "does not carry the file's pixel mask" in printed


@pytest.mark.parametrize(
    ("absent", "rows"),
    [([1], range(4, 10)), ([2], [0, 1, 2, 3, 8, 9]), ([3], range(8)), ([1, 2], [8, 9])],
)
def test_absent_data_files_are_missing_rows(tmp_path, absent, rows):
    frames = random_frames(10, "u2", SHAPE)
    master, _ = write_eiger(tmp_path, frames)
    for number in absent:
        (tmp_path / f"scan_7_data_{number:06}.h5").unlink()
    series, _ = pushed("send", master)
    assert_rows(series, frames, rows)
    assert series.end["frames"] == 10


def test_a_truncated_data_file_is_corrupt_rows(tmp_path):
    frames = random_frames(10, "u2", SHAPE)
    master, _ = write_eiger(tmp_path, frames)
    damaged = tmp_path / "scan_7_data_000002.h5"
    damaged.write_bytes(damaged.read_bytes()[:5000])
    for files in (master, tmp_path / "*_data_*.h5"):
        series, _ = pushed("send", files, status=1)
        assert_rows(series, frames, [0, 1, 2, 3, 8, 9])
        assert sorted(series.errors) == [4, 5, 6, 7]
        assert damaged.name in series.errors[5]


def write_virtual(path, shape, pieces):
    """`pieces` pairs a place in the virtual dataset with an array, which gets a file of its own."""
    layout = h5py.VirtualLayout(shape, "u2")
    for number, (place, array, taken) in enumerate(pieces):
        chunks = (1,) * (array.ndim - 2) + array.shape[-2:]
        source = write_stack(path.with_name(f"part{number}.h5"), array, "data", chunks=chunks, **BSLZ4)
        layout[place] = h5py.VirtualSource(source.name, "data", array.shape)[taken]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("entry/data/data", layout)
    return path


def test_virtual_dataset_is_read_from_its_sources(tmp_path):
    frames = random_frames(10, "u2", SHAPE)
    pieces = [
        (np.s_[0:6:2], frames[0:6:2], ...),
        (np.s_[1:6:2], frames, np.s_[1:6:2]),
        (np.s_[7:9], frames[5:9], np.s_[2:]),
        (np.s_[9], frames[9], ...),
    ]
    path = write_virtual(tmp_path / "all.h5", frames.shape, pieces)
    series, _ = pushed("send", tmp_path)
    assert_rows(series, frames, [0, 1, 2, 3, 4, 5, 7, 8, 9])
    assert series.message_sizes == [1] * 9 and "bslz4" in series.encodings
    (tmp_path / "part1.h5").unlink()
    assert_rows(pushed("send", path)[0], frames, [0, 2, 4, 7, 8, 9])


@pytest.mark.parametrize(("file", "dataset"), [("5%.h5", "data"), ("part.h5", "5%"), ("5%b%%.h5", "%b")])
def test_virtual_dataset_with_a_percent_sign_in_a_name(tmp_path, file, dataset):
    frames, folder = random_frames(3, "u2", SHAPE), tmp_path / "100%b"
    folder.mkdir()
    write_stack(folder / file, frames, dataset)
    layout = h5py.VirtualLayout(frames.shape, "u2")
    layout[:] = h5py.VirtualSource(file.replace("%", "%%"), dataset.replace("%", "%%"), frames.shape)
    with h5py.File(folder / "all.h5", "w") as virtual:
        assert_array_equal(virtual.create_virtual_dataset("entry/data/data", layout), frames)
    series, _ = pushed("send", folder / "all.h5")
    assert_rows(series, frames, range(3))
    assert series.encodings == {"bslz4"}, "the chunks are passed on as they are stored"


def test_a_turned_arm_is_sent_in_the_form_of_stream_v2(tmp_path):
    path = write_stack(tmp_path / "stack.h5", random_frames(1, "u2", SHAPE))
    with h5py.File(path, "a") as file:
        file["entry/instrument/detector/goniometer/two_theta"] = [30.0]
    start = pushed("send", path, protocol="stream_v2")[0].start
    assert start["goniometer"] == {"two_theta": {"start": 30, "increment": 0}}
    assert "two_theta_start" not in start


def test_virtual_dataset_of_modules(tmp_path):
    frames = random_frames(3, "u2", SHAPE)
    pieces = [(np.s_[:, :20], frames[:, :20], ...), (np.s_[:, 20:], frames[:, 20:], ...)]
    path = write_virtual(tmp_path / "all.h5", frames.shape, pieces)
    assert_array_equal(pushed("send", path)[0].stack(), frames)
    (tmp_path / "part1.h5").unlink()
    series, _ = pushed("send", path, status=1)
    assert not series.frames and "part1.h5, which is absent" in series.errors[0]


def test_channels(tmp_path):
    frames = random_frames(8, "u2", SHAPE).reshape(4, 2, *SHAPE)
    pieces = [(np.s_[:3], frames[:3], ...), (np.s_[3:], frames[3:], ...)]
    path = write_virtual(tmp_path / "all.h5", frames.shape, pieces)
    assert_array_equal(pushed("send", path)[0].stack(), frames.reshape(8, *SHAPE))
    assert_array_equal(pushed("send", path, "--channel", 1)[0].stack(), frames[:, 1])
    with h5py.File(path, "a") as file:
        file["entry/data/channel"] = ["threshold_1", "threshold_2"]
        for number in (1, 2):
            mask = np.eye(*SHAPE, k=number, dtype="u4")
            file[f"entry/instrument/detector/threshold_{number}_channel/pixel_mask"] = mask
    first, _ = pushed("send", path)
    assert_array_equal(first.stack(), frames[:, 0])
    assert first.encodings == {"bslz4"}
    second, _ = pushed("send", path, "--channel", "threshold_2", protocol="stream_v2")
    assert_array_equal(second.stack(), frames[:, 1])
    assert_array_equal(v2_array(second.start["pixel_mask"]["threshold_2"]), np.eye(*SHAPE, k=2))
    assert "threshold_1, threshold_2" in refusal("send", path, "--channel", "difference")


def test_real_master_file(shared):
    master = shared / "real/hdf5/test_00_master.h5"
    series, _ = pushed("send", master.parent, protocol="stream_v2")
    assert_array_equal(series.stack(), np.zeros((16, 192, 192)))
    assert series.stack().dtype == "uint32"
    with h5py.File(master) as file:
        mask = file["entry/instrument/detector/detectorSpecific/pixel_mask"][()]
    assert_array_equal(v2_array(series.start["pixel_mask"]["threshold_1"]), mask != 0)
