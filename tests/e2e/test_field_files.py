"""Files as detectors write them: what they say of their pixels, and where their frames are."""

import bz2
import json
import os

import fabio
import h5py
import harness
import hdf5plugin
import numpy as np
import pytest
import stacks

SHAPE = (12, 20)
DETECTOR = "entry/instrument/detector/"
FRAMES = np.random.default_rng(3).integers(1, 4000, (3, *SHAPE)).astype("u2")


def reduce(folder, *arguments, env=None, **sections):
    """Gives the result, whose images have NaN for the pixels that are left out, and the messages."""
    sections["corrections"] = {"solid_angle": False} | sections.get("corrections", {})
    config = harness.write_config(folder, {"images": {"every": 1}} | sections)
    (output := folder / "result.h5").unlink(missing_ok=True)
    own = {key: value for key, value in os.environ.items() if key != "HDF5_PLUGIN_PATH"} | (env or {})
    options = ("--config", config, "--output", output)
    ended = harness.run("scatter", "reduce", *options, *arguments, check=False, env=own)
    return stacks.read(output) if output.exists() else None, ended.stderr


def images(folder, *arguments, **sections):
    result, said = reduce(folder, *arguments, **sections)
    assert result is not None, said
    return result["images/data"]


def master(folder, frames=FRAMES, **members):
    with h5py.File(folder / "scan.h5", "w") as file:
        file["entry/data/data"] = frames
        for name, value in members.items():
            file[DETECTOR + name] = value
    return folder / "scan.h5"


def flags(*at, value=1):
    mask = np.zeros(SHAPE, "u4")
    mask[at] = value
    return mask


def edf(pixels, **keys):
    kind = {"uint16": "UnsignedShort", "float32": "FloatValue"}[pixels.dtype.name]
    keys |= {"DataType": kind, "Dim_1": SHAPE[1], "Dim_2": SHAPE[0], "Size": pixels.itemsize * np.prod(SHAPE)}
    return ("{\n" + "".join(f"{k} = {v} ;\n" for k, v in keys.items()) + "}\n").encode() + pixels.tobytes()


def test_the_cases_from_the_field_pass(shared):
    harness.run_outside_script(shared / "field_cases.py")


def test_every_mask_counts_whatever_its_rank_but_only_its_lower_bits(tmp_path):
    first = (flags(1) + flags(2, value=2**31) + flags(3, value=2**31 + 8) + flags(4, value=2**16))[None]
    path = master(tmp_path, pixel_mask=first, pixel_mask_2=np.array([flags(6), flags(7), flags(6)]))
    result, said = reduce(tmp_path, path)
    assert np.array_equal(np.flatnonzero(np.isnan(result["images/data"]).all(axis=(0, 2))), [1, 3, 6, 7])
    assert "pixel_mask_2 has a mask for each frame" in said


def test_a_mask_that_cannot_be_reached_is_named(tmp_path):
    path = master(tmp_path, pixel_mask=h5py.ExternalLink("gone.h5", "/mask"))
    assert "pixel_mask is not used" in reduce(tmp_path, path)[1]


@pytest.mark.parametrize("members", [{"underload_value": -50}, {"error_value": -32768}])
def test_negative_counts_are_data_if_the_detector_says_so(tmp_path, members):
    frames = (FRAMES % 100).astype("i2") - 50
    assert "corrections.invalid_markers" in reduce(tmp_path, master(tmp_path, frames))[1]
    frames[:, 5] = -32768
    result, said = reduce(tmp_path, master(tmp_path, frames, **members))
    np.testing.assert_array_equal(result["images/data"], np.where(frames == -32768, np.nan, frames))
    assert "invalid_markers" not in said


def test_a_beam_centre_has_its_unit_and_a_turned_arm_is_refused(tmp_path):
    sizes = {"x_pixel_size": 1e-4, "y_pixel_size": 2e-4, "distance": 0.1}
    path = master(tmp_path, beam_center_x=3.0, beam_center_y=4.0, **sizes)
    with h5py.File(path, "r+") as file:
        file[DETECTOR + "beam_center_x"].attrs["units"] = "mm"
    curve = {"integrations": [{"name": "r", "bins": 5, "unit": "r_mm"}]}
    assert reduce(tmp_path, path, **curve)[0] is not None
    with h5py.File(tmp_path / "result.h5") as file:
        poni = dict(line.split(": ", 1) for line in file["entry/process/poni"][()].decode().splitlines()[1:])
    assert (float(poni["Poni1"]), float(poni["Poni2"])) == pytest.approx((4 * 2e-4, 3e-3))
    with h5py.File(path, "r+") as file:
        file[DETECTOR + "goniometer/two_theta"] = [30.0] * 3
    assert "two_theta of 30" in reduce(tmp_path, path, **curve)[1]


@pytest.mark.parametrize("packing", [hdf5plugin.BZip2(), hdf5plugin.Blosc(), hdf5plugin.Zstd()])
def test_compressed_chunks_need_no_plugin(tmp_path, packing):
    frames = FRAMES // 1000
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        stack = file.create_dataset("frames", data=frames, chunks=(1, *SHAPE), **packing)
        skipped, chunk = stack.id.read_direct_chunk((1, 0, 0))
        assert skipped == 0
        stack.id.write_direct_chunk((1, 0, 0), chunk[: len(chunk) // 2])
    result = reduce(tmp_path, tmp_path / "scan.h5")[0]
    assert list(result["ledger/state"]) == [1, 2, 1]
    np.testing.assert_array_equal(result["images/data"][[0, -1]], frames[[0, -1]])


def test_links_to_one_stack_are_one_and_corrections_are_no_rivals(tmp_path):
    with h5py.File(tmp_path / "lima.h5", "w") as file:
        file["entry_0000/instrument/camera/data"] = FRAMES
        file["entry_0000/plot/data"] = file["entry_0000/instrument/camera/data"]
        file["entry_0000/instrument/camera/flatfield"] = np.ones((1, *SHAPE))
    np.testing.assert_array_equal(images(tmp_path, tmp_path / "lima.h5"), FRAMES)


def test_a_frame_that_was_written_in_part_is_not_done(tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        stack = file.create_dataset("frames", FRAMES.shape, "u2", chunks=(1, 6, 20))
        stack[0], stack[1, :6] = FRAMES[0], FRAMES[1, :6]
    result, said = reduce(tmp_path, tmp_path / "scan.h5")
    assert list(result["ledger/state"]) == [1, 2, 0] and "a part of it was never written" in said


def test_a_virtual_stack_names_an_absent_source_and_finds_it_by_the_prefix(tmp_path):
    (tmp_path / "moved").mkdir()
    master(tmp_path / "moved")
    layout = h5py.VirtualLayout(FRAMES.shape, "u2")
    layout[:] = h5py.VirtualSource("scan.h5", "entry/data/data", FRAMES.shape)
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("frames", layout)
    assert "scan.h5, which is absent" in reduce(tmp_path, tmp_path / "all.h5")[1]
    found = images(tmp_path, tmp_path / "all.h5", env={"HDF5_VDS_PREFIX": "/nowhere:${ORIGIN}/moved"})
    np.testing.assert_array_equal(found, FRAMES)


def test_an_edf_has_its_dummy_and_its_variances_are_no_frames(tmp_path):
    frame = FRAMES[0].astype("f4")
    frame[4] = -10
    (tmp_path / "a.edf").write_bytes(edf(frame, Dummy=-10) + edf(frame, EDF_DataBlockID="1.Image.Error"))
    np.testing.assert_array_equal(images(tmp_path, tmp_path / "a.edf"), [np.where(frame < 0, np.nan, frame)])
    (tmp_path / "b.edf").write_bytes(edf(FRAMES[0], Dummy=7))
    assert "corrections.dummy" in reduce(tmp_path, tmp_path / "b.edf")[1]


def test_ge_smv_and_bzip2_files_are_found_in_a_folder(tmp_path):
    (raw := tmp_path / "raw").mkdir()
    (raw / "a.ge3").write_bytes(edf(FRAMES, Num_Images=3))
    fabio.dtrekimage.DtrekImage(data=FRAMES[1]).write(str(raw / "b.img"))
    whole = edf(FRAMES[2])
    (raw / "c.edf.bz2").write_bytes(bz2.compress(whole[:100]) + bz2.compress(whole[100:]))
    (raw / "d.edf.bz2").write_bytes(bz2.compress(whole)[:-20])
    result, said = reduce(tmp_path, raw)
    np.testing.assert_array_equal(result["images/data"][:5], FRAMES[[0, 1, 2, 1, 2]])
    assert result["ledger/state"][5] == 2 and "bzip2 data is truncated" in said


def test_stacks_of_darks_and_flats_are_averaged_and_a_mask_can_be_flipped(tmp_path):
    darks, flats = FRAMES % 7, 1 + FRAMES % 3
    given = {"dark": darks, "flat": flats, "mask": flags(0)}
    corrections = {role: stacks.saved(tmp_path, image) for role, image in given.items()} | {"flip_mask": True}
    wanted = (FRAMES - darks.mean(axis=0)) / flats.mean(axis=0)
    wanted[:, -1] = np.nan
    np.testing.assert_allclose(images(tmp_path, master(tmp_path), corrections=corrections), wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("numbers", "rows", "warned"),
    [
        (["0.05", "0.1", "0.25"], 3, False),
        (["1.5", "3.5", "10.5"], 3, False),
        (["100", "200", "300"], 201, True),
    ],
)
def test_quantities_in_names_make_no_missing_rows_in_silence(tmp_path, numbers, rows, warned):
    (raw := tmp_path / "raw").mkdir()
    for number, frame in zip(numbers, FRAMES, strict=True):
        np.save(raw / f"load_{number}.npy", frame)
    result, said = reduce(tmp_path, raw, scalars=[{"name": "total"}], images=None)
    assert len(result["ledger/state"]) == rows and ("--consecutive" in said) == warned
    np.testing.assert_array_equal(
        result["values/total"][result["ledger/state"] == 1], FRAMES.sum(axis=(1, 2))
    )


def test_init_reads_a_mask_that_is_named_by_a_url(tmp_path):
    path = master(tmp_path, pixel_mask=flags(2))
    poni = harness.write_poni(tmp_path / "g.poni", SHAPE)
    job = {
        "version": 3,
        "poni": str(poni),
        "nbpt_rad": 5,
        "mask_file": f"silx://{path}?path=/{DETECTOR}pixel_mask",
    }
    (tmp_path / "job.json").write_text(json.dumps(job | {"application": "pyfai-integrate"}))
    harness.run("scatter", "init", tmp_path / "job.json", "--output", tmp_path / "made.json")
    assert f"scan.h5::/{DETECTOR}pixel_mask" in (tmp_path / "made.json").read_text()


def test_each_file_of_a_run_has_its_say_or_is_named(tmp_path):
    for number, members in enumerate(
        ({"pixel_mask": flags(1, 2)}, {"pixel_mask": flags(3, 4), "saturation_value": 9})
    ):
        master(tmp_path, **members).rename(tmp_path / f"part_{number}.h5")
    result, said = reduce(tmp_path, tmp_path / "part_*.h5")
    assert np.argwhere(np.isnan(result["images/data"]).any(axis=0)).tolist() == [[1, 2], [3, 4]]
    assert (
        'part_1.h5" has another pixel mask' in said
        and "differs from the first file in its saturation_value" in said
    )


def test_a_grid_scan_whose_second_axis_grows_keeps_its_order(tmp_path):
    values = np.arange(1, 13, dtype="u2").reshape(3, 4, 1, 1) * np.ones(SHAPE, "u2")
    with h5py.File(tmp_path / "grid.h5", "w", libver="v110") as file:
        file.create_dataset("entry/data/data", data=values, maxshape=(3, None, *SHAPE), chunks=(1, 1, *SHAPE))
    assert images(tmp_path, tmp_path / "grid.h5")[:, 0, 0].tolist() == list(range(1, 13))


def test_a_mask_in_too_new_a_format_is_not_taken_for_none(tmp_path):
    with h5py.File(master(tmp_path), "r+", libver="latest") as file:
        file.create_dataset(DETECTOR + "pixel_mask", data=flags(1, 2), compression="gzip")
    result, said = reduce(tmp_path, tmp_path / "scan.h5")
    assert "newer format" in said if result is None else np.isnan(result["images/data"][0, 1, 2])


def test_an_unreadable_frame_is_logged_once(tmp_path):
    np.save(tmp_path / "a_0.npy", FRAMES[0])
    (tmp_path / "a_1.npy").write_bytes(b"junk")
    assert reduce(tmp_path, tmp_path / "a_*.npy")[1].count("frame 1 is corrupt") == 1
