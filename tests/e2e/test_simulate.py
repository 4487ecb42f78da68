"""`scatter simulate` makes the frames that it promises, wherever they go."""

import json
import time

import fabio
import h5py
import harness
import hdf5plugin  # noqa: F401 (it registers the filters)
import numpy as np
import pyFAI
import pytest
from numpy.testing import assert_array_equal
from receiver import Receiver, pushed, refusal

pytestmark = pytest.mark.usefixtures("scatter")


def lab6_pattern(q: np.ndarray) -> np.ndarray:
    orders = {h * h + k * k + m * m for h in range(7) for k in range(7) for m in range(7)} - {0}
    rings = (300 * np.exp(-0.5 * ((q - 15.115 * np.sqrt(n)) / 0.08) ** 2) for n in orders if n <= 22)
    return 2 + 20 * np.exp(-q / 15) + sum(rings)


def assert_poisson(counts: np.ndarray, mean: np.ndarray) -> None:
    deviations = (counts - mean) / np.sqrt(mean)
    assert abs(deviations.mean()) < 0.002 + 5 / np.sqrt(counts.size)
    assert deviations.var() == pytest.approx(1, abs=10 / np.sqrt(counts.size))


def test_powder_is_lab6_on_an_eiger2_4m(tmp_path):
    arguments = ("--frames", 1, "--output", tmp_path, "--write-poni", tmp_path / "a.poni")
    harness.run("scatter", "simulate", *arguments)
    frame = fabio.open(str(tmp_path / "powder_00000.cbf")).data
    geometry = pyFAI.load(str(tmp_path / "a.poni"))
    gaps = geometry.detector.mask != 0
    assert (frame.shape, frame.dtype) == ((2162, 2068), "int32")
    assert_array_equal(frame == -1, gaps)
    sample = ~gaps & (np.arange(2068) % 16 == 0)
    assert_poisson(frame[sample], lab6_pattern(geometry.center_array(unit="q_nm^-1")[sample]))
    stream = harness.encode(frame, "byte_offset")
    assert stream in (tmp_path / "powder_00000.cbf").read_bytes()
    assert len(stream) == pytest.approx(4.47e6, rel=0.01)


@pytest.mark.parametrize(
    ("workload", "dtype", "lit", "size"),
    [("powder", "uint32", 0.98, 3.2e6), ("sparse", "uint16", 0.01, 0.24e6), ("small", "uint8", 0.001, 6e3)],
)
def test_stacks_have_the_stated_sizes(tmp_path, workload, dtype, lit, size):
    harness.run("scatter", "simulate", "--workload", workload, "--frames", 1, "--output", tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        stack = file["entry/data/data"]
        frame = stack[0]
        assert stack.id.get_storage_size() == pytest.approx(size, rel=0.25)
    assert frame.dtype == dtype
    assert np.mean(frame[frame != np.iinfo(dtype).max] > 0) == pytest.approx(lit, rel=0.2)


@pytest.fixture
def poni(tmp_path):
    geometry = {"distance": 0.03, "rotations": (0.1, -0.05, 0.3), "orientation": 2}
    return harness.write_poni(tmp_path / "given.poni", (150, 201), **geometry)


def test_rings_for_any_geometry_whatever_carries_them(tmp_path, poni):
    common = ("--poni", poni, "--frames", 5, "--seed", 7)
    frames = pushed("simulate", *common)[0].stack()
    mean = lab6_pattern(pyFAI.load(str(poni)).center_array(unit="q_nm^-1"))
    assert_poisson(frames, np.broadcast_to(mean, frames.shape))
    assert abs(np.corrcoef((frames[:2] - mean).reshape(2, -1) / np.sqrt(mean).ravel())[0, 1]) < 0.03
    for protocol, encoding in [
        ("native", "lz4"),
        ("native", "raw"),
        ("stream_v2", "byte_offset"),
        ("stream_v1", "bslz4"),
    ]:
        assert_array_equal(
            pushed("simulate", *common, "--encoding", encoding, protocol=protocol)[0].stack(), frames
        )
    for encoding in ("raw", "lz4", "bslz4"):
        harness.run(
            "scatter", "simulate", *common, "--encoding", encoding, "--output", tmp_path / f"{encoding}.h5"
        )
        with h5py.File(tmp_path / f"{encoding}.h5") as file:
            assert_array_equal(file["entry/data/data"], frames)
    other = pushed("simulate", "--poni", poni, "--frames", 3, "--distinct", 2)[0].stack()
    assert (other[0] != frames[0]).any() and (other[0] != other[1]).any() and (other[0] == other[2]).all()


def test_the_rate_is_not_exceeded(poni):
    started = time.monotonic()
    series, _ = pushed("simulate", "--poni", poni, "--frames", 22, "--rate", 50, "--frames-per-message", 2)
    assert time.monotonic() - started >= 20 / 50
    assert series.message_sizes == [2] * 11


def test_links_share_the_frames(poni):
    with Receiver() as first, Receiver() as second:
        harness.run(
            "scatter",
            "simulate",
            "--poni",
            poni,
            "--frames",
            10,
            *first.arguments,
            "--connect",
            second.address,
        )
        shares = []
        for receiver in (first, second):
            assert receiver.socket.poll(harness.PATIENCE_S * 1000)
            headers = [json.loads(receiver.socket.recv_multipart()[0]) for _ in range(6)]
            shares.append([index for header in headers for index in header.get("ids", [])])
    assert shares == [[1, 3, 5, 7, 9], [0, 2, 4, 6, 8]]


def test_it_writes_a_config_and_overwrites_nothing(tmp_path, poni):
    config = tmp_path / "set-up" / "small.json"
    arguments = ("--workload", "small", "--frames", 0, "--bind", "tcp://*:7000", "--write-config", config)
    for _ in range(2):
        harness.run("scatter", "simulate", *arguments)
    written = json.loads(config.read_text())
    assert written["inputs"] == [{"protocol": "native", "connect": "tcp://127.0.0.1:7000"}]
    assert pyFAI.load(str(config.parent / written["geometry"])).detector.shape == (512, 1024)
    before = poni.read_text()
    assert "File exists" in refusal("simulate", "--frames", 0, "--write-poni", poni)
    assert poni.read_text() == before
    for output in (tmp_path / "a.h5", tmp_path / "files"):
        runs = [
            harness.run("scatter", "simulate", "--poni", poni, "--output", output, check=False) for _ in "12"
        ]
        assert [run.returncode for run in runs] == [0, 1]
        assert "exists" in runs[1].stderr
