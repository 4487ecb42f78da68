"""What the commands and Python make of result files that are not quite the usual ones."""

import dectris
import h5py
import harness
import numpy as np
import pyFAI
import pytest
import stacks
from contract import SHAPE, config, end, frame, send
from harness import Daemon

import scatterd

FRAMES = np.stack([frame(i) for i in range(4)])


def refusal(*arguments):
    ended = harness.run("scatter", *arguments, check=False)
    assert ended.returncode == 1
    return ended.stderr


@pytest.mark.parametrize("unit", ["2th_deg", "q_A^-1", "d_A"])
def test_export_says_its_unit_and_converts_it(tmp_path, unit):
    result = stacks.reduce_to_file(tmp_path, config(tmp_path), FRAMES)
    plain = harness.run("scatter", "export", result, "--xye", tmp_path, "--series", "q")
    assert "x is q_nm^-1" in plain.stdout and "--unit 2th_deg" in plain.stderr
    harness.run("scatter", "export", result, "--xye", tmp_path, "--series", "x", "--unit", unit)
    (q, *rest), (x, *same) = (np.loadtxt(tmp_path / f"{name}_00000.xye").T for name in "qx")
    expected = {
        "2th_deg": np.degrees(2 * np.arcsin(q * 0.1 / 4 / np.pi)),
        "q_A^-1": q / 10,
        "d_A": 20 * np.pi / q,
    }
    np.testing.assert_allclose([x, *same], [expected[unit], *rest], rtol=1e-7)
    assert "cannot be turned into r_mm" in refusal("export", result, "--dat", tmp_path, "--unit", "r_mm")


def test_a_file_of_averages_alone_exports_them_and_claims_no_nxazint(tmp_path):
    averaged = {
        "name": "q",
        "bins": 12,
        "errors": "poisson",
        "split": "no",
        "average": {},
        "write": {"every": 0},
    }
    files = [
        stacks.reduce_to_file(tmp_path, config(tmp_path, **own), FRAMES)
        for own in ({"integrations": [averaged]}, {})
    ]
    assert ["q/definition" in stacks.read(file) for file in files] == [False, True]
    assert "give --average" in refusal("export", files[0], "--xye", tmp_path)
    for name, file in zip("ab", files, strict=True):
        harness.run("scatter", "export", file, "--xye", tmp_path, "--average", "--series", name)
    np.testing.assert_allclose(*(np.loadtxt(tmp_path / f"{name}_average.xye") for name in "ab"), rtol=1e-7)


def test_a_line_that_was_done_again_is_named_or_replaced(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        for name, ids in (("line_1", [0]), ("line_1", [0, 1]), ("line_2", [0, 1])):
            send(daemon, name, ids)
            end(daemon, name, len(ids))
            daemon.until_end()
    merge = ("scatter", "merge", "--stack", *daemon.out.glob("*.h5"), "--output")
    assert "--latest" in harness.run(*merge, tmp_path / "all.h5").stderr
    stack = tmp_path / "latest.h5"
    assert "2 lines of 2 rows, 4 done" in harness.run(*merge, stack, "--latest").stdout
    harness.run("scatter", "export", stack, "--dat", tmp_path / "curves")
    assert len(list(tmp_path.glob("curves/latest_line*.dat"))) == 4
    (daemon.out / "line_2.h5").unlink()
    assert "line_2.h5, which is absent" in refusal("export", stack, "--columns", tmp_path)
    assert "nothing.h5" in refusal("export", tmp_path / "nothing.h5", "--dat", tmp_path)


def test_g2_has_its_q_and_its_times_live_and_from_correlate(tmp_path):
    detector = dectris.StreamV2(1, SHAPE, frames=len(FRAMES))
    with Daemon(tmp_path, {"xpcs": {"rings": {"bins": 2}}}, "stream_v2") as daemon:
        daemon.send(*detector.start())
        for row, pixels in enumerate(FRAMES.astype("u2")):
            daemon.send(*detector.image(row, pixels))
        daemon.send(*detector.end())
        heard = daemon.until_end()
    harness.run("scatter", "correlate", heard.end["file"], "--output", tmp_path / "g2.h5")
    for path in (heard.end["file"], tmp_path / "g2.h5"):
        with scatterd.Result(path) as result:
            g2 = result.g2()
            assert result.file["entry/xpcs/instrument/detector/count_time"][()] == dectris.COUNT_TIME
        np.testing.assert_array_equal(g2["radial"], heard.on("g2/")[-1].arrays["radial"])
        np.testing.assert_allclose(g2["lag_times"], g2["lags"] * dectris.FRAME_TIME)


@pytest.mark.parametrize("major", [None, "radial", "azimuthal"])
def test_a_cakes_matrix_from_pyfai_gives_pyfais_cake(tmp_path, major):
    sparse = pytest.importorskip("scipy.sparse")
    ai = pyFAI.load(str(config(tmp_path)["geometry"]))
    cake = ai.integrate2d(FRAMES[0], 7, 5, method=("bbox", "csr", "cython"), correctSolidAngle=False)
    matrix = sparse.csr_matrix(ai.engines[cake.method].engine.lut)
    if major == "azimuthal":
        matrix = matrix[np.arange(35).reshape(7, 5).T.ravel()]
    arrays = {key: getattr(matrix, key) for key in ("data", "indices", "indptr")} | (
        {"major": major} if major else {}
    )
    np.savez(tmp_path / "cake.npz", **arrays, radial=cake.radial, azimuthal=cake.azimuthal)
    stored = stacks.reduce(tmp_path, {"integrations": [{"name": "c", "matrix": "cake.npz"}]}, FRAMES[0])
    np.testing.assert_allclose(stored["c/data/I"][0], cake.intensity, rtol=1e-5)


def test_a_stream_says_which_negative_counts_are_data_as_a_file_does(tmp_path):
    pixels = frame(0, "uint16")
    detector = dectris.StreamV2(1, SHAPE, frames=1, extra={"underload_value": 3, "error_value": 7})
    with Daemon(tmp_path, {"images": {}, "corrections": {"solid_angle": False}}, "stream_v2") as daemon:
        for message in (detector.start(), detector.image(0, pixels), detector.end()):
            daemon.send(*message)
        with h5py.File(daemon.until_end().end["file"]) as file:
            np.testing.assert_array_equal(
                np.isnan(file["entry/images/data"][0]), (pixels < 3) | (pixels == 7)
            )
