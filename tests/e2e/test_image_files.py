"""What other programs write is read right, and damaged files are corrupt rows."""

import gzip
import zlib

import fabio
import fabio.edfimage
import fabio.fit2dmaskimage
import fabio.tifimage
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from receiver import pushed, random_frames, refusal, write_cbf

pytestmark = pytest.mark.usefixtures("scatter")

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]


def assert_read_as(files: dict, *options: str) -> None:
    """Sends the files, whose names must be in order, and compares each one's frames."""
    series, _ = pushed("send", "--consecutive", *options, *files)
    assert not series.errors
    rows = iter(range(series.end["frames"]))
    for path, frames in files.items():
        for frame in frames.reshape(-1, *frames.shape[-2:]):
            expected = frame.astype("float32") if frame.dtype.kind == "f" else frame
            assert_array_equal(series.frames[next(rows)], expected, str(path))
    assert next(rows, None) is None


def write_edf(path, frames) -> None:
    image = fabio.edfimage.EdfImage(data=frames[0])
    for frame in frames[1:]:
        image.append_frame(data=frame)
    image.write(str(path))


def write_tiff(path, frames, **options) -> None:
    pages = [Image.fromarray(frame) for frame in frames]
    pages[0].save(path, format="TIFF", save_all=True, append_images=pages[1:], **options)


def test_npy_of_every_type_order_and_rank(tmp_path):
    files = {}
    for code in [*INTEGERS, "f2", "f4", "f8", "?"]:
        for byte_order in "<>":
            for order, shape in (("C", ()), ("F", ()), ("C", (3,)), ("F", (2, 3))):
                frames = random_frames(int(np.prod(shape)), byte_order + code, (5, 7), seed=len(files))
                path = tmp_path / f"{len(files)}.npy"
                files[path] = np.array(frames.reshape(*shape, 5, 7), order=order)
                with path.open("wb") as file:
                    np.lib.format.write_array(file, files[path], (1 + len(files) % 3, 0))
    assert_read_as(files)


def test_edf_and_cbf_as_fabio_writes_them(tmp_path):
    files = {}
    for code in [*INTEGERS, "f4", "f8"]:
        for count in (1, 3):
            path = tmp_path / f"{len(files)}.edf"
            files[path] = random_frames(count, code, seed=len(files))
            write_edf(path, files[path])
    for code in [*INTEGERS[:6], "i8"]:
        frames = random_frames(1, code)
        files[write_cbf(tmp_path / f"{len(files)}.cbf", frames[0])] = frames
    assert_read_as(files)


def test_edf_variants(tmp_path):
    frame = random_frames(1, ">u2")
    sizes = "Dim_1 = 21 ;\r\ndim_2=13;\r\nDataType = UnsignedShort ;\r\nByteOrder = HighByteFirst ;\r\n"
    packed = zlib.compress(frame.tobytes())
    contents = [
        f"\r\n{{\r\n{sizes}Title = a {{b}} c ;\r\n}}\r\n".encode() + frame.tobytes(),
        f"{{\n{sizes}Compression = ZCompression ;\nSize = {len(packed)} ;\n}}\n".encode() + packed,
        f"{{\nEDF_DataFormatVersion = 2.40 ;\n{sizes}}}\n{{\nEDF_DataBlockID = 1.Image.Psd ;\n}}\n".encode()
        + frame.tobytes()
        + b"\0\0\n",
    ]
    for index, content in enumerate(contents):
        (tmp_path / f"{index}.edf").write_bytes(content)
    assert_read_as({tmp_path / f"{index}.edf": frame for index in range(len(contents))})


def test_tiff_as_pillow_and_fabio_write_it(tmp_path):
    files = {}
    for code in ["?", "u1", "u2", ">u2", "i4", "f4"]:
        for compression in [None] if code == ">u2" else [None, "tiff_lzw", "tiff_adobe_deflate", "packbits"]:
            path = tmp_path / f"{len(files)}.tif"
            files[path] = random_frames(1 + len(files) % 3, code, (67, 45), seed=len(files))
            write_tiff(path, files[path], compression=compression, strip_size=1000)
    for code in ["i2", "u4", "f8"]:
        path = tmp_path / f"{len(files)}.tif"
        files[path] = random_frames(1, code)
        fabio.tifimage.TifImage(data=files[path][0]).write(str(path))
    assert_read_as(files)


def tiff_by_hand(tags: dict[int, list[int] | bytes], data: bytes) -> bytes:
    """A one-page TIFF whose data starts at byte 8, for layouts that Pillow does not write."""
    entries, extra = b"", b""
    for tag, value in sorted(tags.items()):
        kind, stored = (2, value) if isinstance(value, bytes) else (4, np.array(value, "<u4").tobytes())
        if len(stored) > 4:
            stored, extra = (8 + len(data) + len(extra)).to_bytes(4, "little"), extra + stored
        entries += np.array([tag, kind], "<u2").tobytes() + len(value).to_bytes(4, "little") + stored
    directory = len(tags).to_bytes(2, "little") + entries + bytes(4)
    return b"II*\0" + (8 + len(data) + len(extra)).to_bytes(4, "little") + data + extra + directory


def test_tiled_tiff_and_a_large_imagej_stack(tmp_path):
    frames = random_frames(3, "u2", (20, 40))
    common = {256: [40], 257: [20], 258: [16], 259: [1], 262: [1]}
    tiles = np.pad(frames[0], ((0, 12), (0, 8))).reshape(2, 16, 3, 16).swapaxes(1, 2).tobytes()
    tiling = {322: [16], 323: [16], 324: [8 + 512 * i for i in range(6)], 325: [512] * 6}
    (tmp_path / "0.tif").write_bytes(tiff_by_hand(common | tiling, tiles))
    assert_array_equal(Image.open(tmp_path / "0.tif"), frames[0])
    stack = {270: b"ImageJ=1.54f\nimages=3\n\0\0", 273: [8], 279: [1600]}
    (tmp_path / "1.tif").write_bytes(tiff_by_hand(common | stack, frames.tobytes()))
    assert_read_as({tmp_path / "0.tif": frames[:1], tmp_path / "1.tif": frames})


def test_fit2d_masks(tmp_path):
    files = {}
    for columns in (1, 31, 32, 33, 70):
        path = tmp_path / f"{columns}.msk"
        files[path] = random_frames(1, "?", (9, columns))
        fabio.fit2dmaskimage.Fit2dMaskImage(data=files[path][0].astype("u1")).write(str(path))
    assert_read_as(files)


def one_of_each(folder, frames) -> list[bytes]:
    write_edf(folder / "a", frames)
    write_tiff(folder / "b", frames)
    write_tiff(folder / "c", frames, compression="tiff_adobe_deflate")
    np.save(folder / "d.npy", frames)
    write_cbf(folder / "e", frames[0])
    return [(folder / name).read_bytes() for name in ("a", "b", "c", "d.npy", "e")]


def test_content_decides_and_gzip_is_unpacked(tmp_path):
    frames = random_frames(1)
    files = {}
    for content in one_of_each(tmp_path, frames):
        for stored in (
            content,
            gzip.compress(content),
            gzip.compress(content[:99]) + gzip.compress(content[99:]),
        ):
            path = tmp_path / f"{len(files)}.h5"
            path.write_bytes(stored)
            files[path] = frames
    assert_read_as(files)


def test_a_truncated_file_is_a_corrupt_row_and_shifts_nothing(tmp_path):
    frames = random_frames(1, shape=(40, 50))
    contents = one_of_each(tmp_path, frames)
    contents.append(gzip.compress(contents[0]))
    cut = [whole[:size] for whole in contents for size in (0, 3, 9, 60, 200, len(whole) // 2)]
    for number, content in enumerate([contents[0], *cut, contents[0]]):
        (tmp_path / f"x_{number}.img").write_bytes(content)
    series, printed = pushed("send", tmp_path / "x_*.img", status=1)
    assert sorted(series.frames) == [0, len(cut) + 1]
    assert all(f"x_{row}.img" in series.errors[row] for row in range(1, len(cut) + 1))
    assert all("truncated" in series.errors[row] for row in range(6, len(cut) + 1, 6))
    assert f"{len(cut)} of the frames could not be read" in printed


@pytest.mark.parametrize("write", [write_edf, write_tiff, np.save])
def test_a_stack_that_breaks_off_keeps_its_rows(tmp_path, write):
    frames = random_frames(12, shape=(40, 50))
    for number in range(3):
        write(tmp_path / f"x_{number}.npy", frames[4 * number : 4 * number + 4])
    middle = tmp_path / "x_1.npy"
    middle.write_bytes(middle.read_bytes()[: middle.stat().st_size * 5 // 8])
    series, _ = pushed("send", tmp_path, status=1)
    assert sorted(series.errors) == [6, 7]
    assert len(series.frames) == 10
    for row, frame in series.frames.items():
        assert_array_equal(frame, frames[row])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(5), "1 dimensions"),
        (np.zeros((0, 5)), "no pixels"),
        (np.zeros((2, 2), "c8"), '"<c8" is not supported'),
        (np.zeros((2, 2), "i4,f4"), "structured"),
    ],
)
def test_unusable_arrays_are_refused_by_name(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    assert cause.replace('"', "") in refusal("send", tmp_path / "a.npy").replace('"', "").replace("'", "")


def test_values_and_colours_that_cannot_be_frames(tmp_path):
    np.save(tmp_path / "0.npy", np.full((2, 2), 2**31))
    Image.new("RGB", (4, 4)).save(tmp_path / "1.tif")
    write_cbf(tmp_path / "2.cbf", np.full((2, 2), 2**32))
    series, _ = pushed("send", tmp_path, status=1)
    assert "2147483648, which does not fit" in series.errors[0]
    assert "colour" in series.errors[1]
    assert "4294967296, which does not fit" in series.errors[2]


def test_real_files_give_what_fabio_reads(shared):
    real = shared / "real"
    paths = [*real.glob("cbf/*"), *real.glob("masks/*"), *real.glob("npy/*"), *real.glob("powder/*.tif")]
    assert len(paths) == 8
    assert_read_as({path: fabio.open(str(path)).data for path in sorted(paths)})
