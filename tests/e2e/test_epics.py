"""scatter-epics between real pvAccess servers and clients and a real daemon, on loopback."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import tomllib
import zlib
from pathlib import Path

import contract
import h5py
import hdf5plugin
import imagecodecs
import numpy as np
import pytest
import zmq
from contract import SHAPE, frame
from epics_beamline import IMAGE, beamline, compressed, rows_in
from harness import ROOT, encode, run

import scatterd
from scatterd.epics.monitor import client_context

MISSING, CORRUPT = "missing", "corrupt"
#: So long that only stamps, Capture and restarts end a series, however slow the machine is.
NEVER = 1000


@pytest.fixture
def line(tmp_path):
    with beamline(tmp_path) as line:
        yield line


def next_series(daemon):
    """The end message of the next series to end, and its rows."""
    end = daemon.until_end().end
    return end, rows_in(end["file"])


def wait_for_done(daemon, count):
    daemon.wait_for(lambda: daemon.stats()["frames"]["done"] >= count, f"{count} frames")


def expose(ioc, ids, when=None):
    """Each frame's seed is its uniqueId."""
    for unique_id in ids:
        ioc.expose(unique_id, unique_id, when)


def test_the_bridge_searches_only_where_the_environment_says(line, monkeypatch):
    for name, value in line.variables(line.client_port).items():
        monkeypatch.setenv(name, value)
    with client_context() as context:
        searched = context.conf()["EPICS_PVA_ADDR_LIST"].split()
    assert sorted(searched) == sorted(f"127.0.0.1:{port}" for port in (line.ioc_port, line.bridge_port))


@pytest.mark.parametrize(
    "compression", [hdf5plugin.Bitshuffle(), hdf5plugin.LZ4(), {}], ids=["bslz4", "lz4", "raw"]
)
def test_the_frames_of_pvapys_simulator_become_a_series_and_pvs(line, compression):
    stack = np.array([frame(seed, "uint16") for seed in range(8)])
    with h5py.File(line.folder / "stack.h5", "w") as file:
        file.create_dataset("data", data=stack, chunks=(1, *SHAPE), **compression)
    daemon = line.start_daemon(write={"directory": "out", "frames": True})
    # The bridge knows of an earlier run, so its ledger counts from the first frame even if it connects late.
    (line.folder / "position").write_text('{"has_connected": true}')
    options = ("--value", "ring=SIM:Ring", "--pause", NEVER, "--state", line.folder / "position")
    line.start_bridge(*options, connected=()).wait_for_log("ready")
    client = line.start_client()
    client.capture(1)
    source = ("-if", line.folder / "stack.h5", "-hds", "data", *(["-hcm"] if compression else []))
    timing = ("-fps", 20, "-std", 1, "-rt", NEVER, "-rp", 0, "-dc")
    program = Path(sys.executable).with_name("pvapy-ad-sim-server")
    camera = line.start_program(
        "pvapy", program, *source, *timing, "-cn", IMAGE, "-mpv", "pva://SIM:Ring", port=line.ioc_port
    )
    wait_for_done(daemon, 24)
    # A camera that went on would begin the next series, and one that ended would leave this one in doubt.
    camera.process.send_signal(signal.SIGSTOP)
    client.capture(0)

    end, rows = next_series(daemon)
    first = rows.count(MISSING)
    assert rows == [MISSING] * first + [row % 8 for row in range(first, len(rows))]
    assert client.wait_for("Verdict", "lost_frames" if first else "whole")["alarm.severity"] == (
        2 if first else 0
    )
    assert (client.get("Closed:File")["value"], client.get("Closed:Series")["value"]) == (
        end["file"],
        end["series"],
    )
    client.wait_for("Done", len(rows) - first)
    client.wait_for("Pattern:q:Frame", len(rows) - 1)
    client.wait_for("Value:unique_id", len(rows))
    with scatterd.Result(end["file"]) as result:
        for pv, array in (("Intensity", "intensity"), ("Sigma", "sigma")):
            np.testing.assert_array_equal(client.get(f"Pattern:q:{pv}")["value"], result.pattern(array)[-1])
        radial = client.get("Pattern:q:Radial")
        np.testing.assert_allclose(radial["value"], result.pattern("radial"), rtol=1e-6)
        assert radial["display.units"] == "q_nm^-1"
        # The simulator gives each frame another random number, with the frame's own stamp.
        assert client.get("Value:ring")["value"] == result.values["ring"][-1]
        assert result.values["ring"][-2] != result.values["ring"][-3]
        np.testing.assert_array_equal(result.values["unique_id"][first:], np.arange(first, len(rows)) + 1)
        if compression:
            with h5py.File(line.folder / "stack.h5") as file:
                sent = file["data"].id.read_direct_chunk((first % 8, 0, 0))
            assert result.file["entry/data/data"].id.read_direct_chunk((first, 0, 0)) == sent


def stream_of(codec, pixels):
    """What areaDetector's codec plugin makes of a frame."""
    return {
        "bslz4": lambda: encode(pixels, "bslz4")[12:],
        "lz4": lambda: imagecodecs.lz4_encode(pixels.tobytes()),
        "lz4hdf5": lambda: encode(pixels, "lz4"),
        "blosc": lambda: imagecodecs.blosc_encode(pixels, compressor="zstd", shuffle="bitshuffle"),
        "zlib": lambda: zlib.compress(pixels.tobytes()),
    }[codec]()


def test_every_codec_and_type_gives_the_right_pixels(line):
    daemon, ioc, codecs = line.start_daemon(), line.start_ioc(), ("bslz4", "lz4", "lz4hdf5", "blosc", "zlib")
    line.start_bridge("--pause", NEVER)
    client, ids = line.start_client(), iter(range(1, 1000))
    for dtype in ("uint8", "int16", "uint32", "int64", "float32", "float64"):
        client.capture(1)
        for seed, codec in enumerate(codecs):
            stream = stream_of(codec, frame(seed, dtype))
            padded = compressed(codec, stream + b"\xff" * 9, dtype) | {"compressedSize": len(stream)}
            ioc.expose(next(ids), seed, fields=padded)
        ioc.expose(last := next(ids), 5, fields={"value": frame(5, dtype).ravel()})
        client.wait_for("Bridge:Frames", last)
        client.capture(0)
        assert next_series(daemon)[1] == [0, 1, 2, 3, 4, 5], dtype


def test_compressed_bytes_are_passed_on_untouched(line):
    ioc = line.start_ioc()
    line.start_bridge("--pause", NEVER, "--dtype", "UINT8")
    # This block is as long as its pixels, so in a chunk the daemon would take it for them.
    block, pixels = b"\x10\x07\x01\x00\x80" + bytes(range(8)), bytes([7] * 5) + bytes(range(8))
    assert len(block) == len(pixels) and imagecodecs.lz4_decode(block, out=13) == pixels
    jpeg = imagecodecs.jpeg8_encode(np.full(SHAPE, 9, np.uint8), level=100)
    large = np.random.default_rng(0).poisson(5, (300, 200)).astype(np.uint8)
    cases = [
        ("bslz4", encode(large, "bslz4")[12:], large.shape, "bslz4", encode(large, "bslz4")),
        ("bslz4", encode(large, "bslz4", 64), large.shape, "bslz4", encode(large, "bslz4", 64)),
        ("lz4", encode(large, "lz4")[16:], large.shape, "lz4", encode(large, "lz4")),
        ("lz4hdf5", encode(large, "lz4", 999), large.shape, "lz4", encode(large, "lz4", 999)),
        ("lz4", block, (1, 13), "raw", pixels),
        ("jpeg", jpeg, SHAPE, "raw", np.full(SHAPE, 9, np.uint8).tobytes()),
    ]
    with zmq.Context() as context, context.socket(zmq.PULL) as pull:
        pull.rcvtimeo = 100_000
        pull.connect(line.input)
        for number, (codec, stream, shape, _, _) in enumerate(cases):
            # The type code is that of another enumeration, which --dtype overrules.
            sizes = [{"size": size} for size in (*shape[::-1], 1)]
            ioc.expose(number, 0, fields=compressed(codec, stream, "int8") | {"dimension": sizes})
        assert pull.recv_json()["type"] == "start"
        for _, _, shape, encoding, expected in cases:
            header, data = pull.recv_multipart()
            described = [json.loads(header)[key] for key in ("encoding", "shape", "dtype")]
            assert (described, data) == ([encoding, list(shape), "uint8"], expected)


def test_a_bad_update_is_counted_and_named_and_the_next_is_right(line):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    line.start_bridge("--pause", NEVER)
    good = compressed("bslz4", stream_of("bslz4", frame(0)), "int32")
    huge = {"dimension": [{"size": 30_000}] * 2, "uncompressedSize": 0}
    faults = {
        "the codec 'zfp' is none of": good | {"codec.name": "zfp"},
        "the type code 0 in codec.parameters is no type": good | {"codec.parameters": 0},
        "the type code 'int' in": good | {"codec.parameters": "int"},
        "the type code 4 in codec.parameters means int64": good | {"codec.parameters": 4},
        "compressedSize is 99999": good | {"compressedSize": 99999},
        "the bslz4 stream is truncated": good | {"compressedSize": 100},
        "the blosc stream cannot be decoded": compressed("blosc", stream_of("blosc", frame(0))[:-5], "int32"),
        "the zlib stream cannot be decoded": compressed("zlib", zlib.compress(bytes(10**6)), "int32"),
        "the jpeg stream cannot be decoded": compressed(
            "jpeg", imagecodecs.jpeg8_encode(frame(0, "u1")[1:]), "uint8"
        ),
        "decodes frames of up to": compressed("zlib", b"x", "int32") | huge,
        "not those of a monochrome frame": {"dimension": [{"size": size} for size in (3, 8, 37)]},
        "has 5 pixels, not 24 x 37": {"value": np.zeros(5, np.int32)},
        "values do not fit int32": {"value": np.full(frame(0).size, 2**40)},
        "the update is empty": {"value": np.zeros(0, np.uint8), "dimension": []},
    }
    client = line.start_client()
    client.capture(1)
    for number, fields in enumerate(faults.values()):
        ioc.expose(2 * number + 1, 0, fields=fields)
        ioc.expose(2 * number + 2, number)
    ioc.expose(0, 0, fields=faults["the update is empty"])
    client.wait_for("Bridge:Empty", 3)
    client.capture(0)
    end, rows = next_series(daemon)
    assert rows == [row for number in range(len(faults)) for row in (CORRUPT, number)]
    for number, cause in enumerate(faults):
        assert re.search(f"frame {2 * number} is corrupt: .*{cause}", daemon.log), cause
    assert "zfp" in end["first_error"]
    assert client.wait_for("Corrupt", len(faults))["alarm.severity"] == 2
    # The daemon alone finds the truncated bslz4 stream.
    client.wait_for("Bridge:Bad", len(faults) - 2)


def test_unique_ids_become_rows(line):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    ioc.expose(7, 99, time.time() - 10 * NEVER)  # The last frame of an earlier day is not sent again.
    line.start_bridge("--pause", NEVER, "--name", "cam")
    top = 2**31 - 1
    #: For each series: the uniqueId and the second of each update, and the rows by the updates' places.
    cases = [
        ([(8, 0), (9, 1), (12, 2), (13, 3)], [0, 1, MISSING, MISSING, 2, 3]),
        ([(500, 0), (502, 2), (501, 1), (503, 3), (503, 3)], [0, 2, 1, 3]),
        ([(1, 0), (2, 1), (1, 2), (2, 3), (2, 4), (3, 5)], [0, 1, 2, 3, MISSING, 4, 5]),
        ([(3, 0), (4, 1)], [MISSING, MISSING, 0, 1]),
        ([(top - 1, 0), (top, 1), (-top - 1, 2), (-top + 1, 3)], [0, 1, 2, MISSING, 3]),
        ([(top, 0), (-top, 1)], [0, MISSING, 1]),
        ([(0, 0), (0, 1), (0, 2)], [0, 1, 2]),
        ([(1, 0), (10**9, 1), (10**9 + 1, 2)], [0, 1, 2, CORRUPT]),
        ([(1, 1), (0, 0), (2, 2)], [0, 2, CORRUPT]),
    ]
    client, start = line.start_client(), time.time()
    for number, (updates, expected) in enumerate(cases):
        # The updates come at once, so the pause between two series is in their stamps alone.
        for seed, (unique_id, second) in enumerate(updates):
            ioc.expose(unique_id, seed, start + 10 * NEVER * number + second)
        if number == 0:  # 486 frames will be skipped between this series and the next.
            client.wait_for("Bridge:Missed", 2)
            client.capture(1)
            client.capture(0)
            # The empty series may close first, since the other waits for its missing frames.
            assert sorted((next_series(daemon)[1] for _ in range(2)), key=len) == [[], expected]
    client.wait_for("Bridge:Frames", sum(len(updates) for updates, _ in cases) - 2)
    client.capture(1)
    ends = {}
    for _ in cases[1:]:
        end, rows = next_series(daemon)
        ends[int(re.fullmatch(r"cam_\d{8}-\d{6}_(\d+)", end["series"])[1])] = rows, end["verdict"]
    for (rows, verdict), (_, expected) in zip(map(ends.get, sorted(ends)), cases[1:], strict=True):
        assert (rows, verdict) == (expected, "lost_frames" if {MISSING, CORRUPT} & set(rows) else "whole")


def test_a_pause_ends_a_series_and_the_counter_shows_its_lost_end(line):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    line.start_bridge("--pause", 1.5, "--counter", "SIM:Counter", connected=(IMAGE, "SIM:Counter"))
    for ids, counted, expected in (([1, 2], 4, [1, 2, MISSING, MISSING]), ([5], 5, [5])):
        ioc.set("SIM:Counter", counted)
        expose(ioc, ids, time.time())
        end, rows = next_series(daemon)
        assert rows == expected
    assert end["verdict"] == "whole"
    line.start_client().wait_for("Bridge:Missed", 2)


def test_the_counter_shows_the_lost_end_of_a_captured_series(line):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    line.start_bridge("--pause", 1, "--counter", "SIM:Counter", connected=(IMAGE, "SIM:Counter"))
    client = line.start_client()
    client.capture(1)
    ioc.set("SIM:Counter", 4)
    expose(ioc, [1, 2])
    wait_for_done(daemon, 2)
    client.capture(0)
    end, rows = next_series(daemon)
    assert (rows, end["verdict"]) == ([1, 2, MISSING, MISSING], "lost_frames")
    client.wait_for("Bridge:Missed", 2)


@pytest.mark.parametrize(("following", "expected"), [(3, [1, 2]), (4, [1, 2, MISSING])])
def test_frames_on_their_way_at_the_end_of_a_capture_are_not_missing(line, following, expected):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    line.start_bridge("--pause", NEVER, "--counter", "SIM:Counter", connected=(IMAGE, "SIM:Counter"))
    client = line.start_client()
    client.capture(1)
    ioc.set("SIM:Counter", 5)
    expose(ioc, [1, 2])
    wait_for_done(daemon, 2)
    camera = threading.Timer(2, expose, (ioc, [following]))
    camera.start()
    client.capture(0)
    camera.join()
    assert next_series(daemon)[1] == expected


def test_an_acquire_pv_makes_the_series(line):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    line.start_bridge("--acquire", "SIM:Acquire", "--pause", 1, connected=(IMAGE, "SIM:Acquire"))
    start = time.time()
    for state, second in ((1, 10), (0, 20), (1, 21)):
        ioc.set("SIM:Acquire", state, start + second)
    time.sleep(0.5)
    # The frames come after the next acquisition has begun, and some stamps lie just outside their own.
    for unique_id, second in enumerate((9.99, 15, 20.01, 20.99, 22), 1):
        ioc.expose(unique_id, unique_id, start + second)
    assert next_series(daemon)[1] == [1, 2, 3]
    time.sleep(2)  # A long exposure is no pause.
    ioc.expose(6, 6, start + 30)
    wait_for_done(daemon, 6)
    ioc.set("SIM:Acquire", 0, start + 30)
    end, rows = next_series(daemon)
    assert (rows, end["verdict"]) == ([4, 5, 6], "whole")


def test_attributes_and_pvs_become_values(line):
    integrations = [{"name": "q", "bins": 12, "split": "no"}, {"name": "cake", "bins": 5, "azimuth_bins": 4}]
    daemon, ioc = line.start_daemon(integrations=integrations), line.start_ioc()
    values = ("--value", "held=SIM:A", "--interpolate", "ramp=pva://SIM:B", "--value", "absent=SIM:None")
    options = ("--monitor", "I0", "--delay", 2, "--pause", NEVER, *values)
    bridge = line.start_bridge(*options, connected=(IMAGE, "SIM:A", "SIM:B"))
    start = int(time.time()) + 10
    # The frames overtake the updates of the other PVs.
    for number, (second, monitor) in enumerate(((0.5, 2), (1.25, 4), (5, 8), (11, "off"), (13, 1))):
        ioc.expose(number + 1, number, start + second, I0=monitor, Energy=12.5 + number, Sample="LaB6")
    for second, number, severity in ((0, 10, 0), (1, 20, 0), (2, 40, 0), (10, 50, 3), (12, 60, 0)):
        for name in ("SIM:A", "SIM:B"):
            ioc.set(name, number, start + second, severity)
    client = line.start_client()
    wait_for_done(daemon, 5)
    client.capture(1)
    end, _ = next_series(daemon)
    assert (end["verdict"], end["bad_monitors"]) == ("bad_monitors", 1)
    with scatterd.Result(end["file"]) as result:
        expected = {
            "time": start + np.array([0.5, 1.25, 5, 11, 13]),
            "monitor": [2, 4, 8, 0, 1],
            "Energy": 12.5 + np.arange(5),
            "held": [10, 20, 40, np.nan, 60],
            "ramp": [15, 25, 40, np.nan, 60],
            "absent": [np.nan] * 5,
        }
        for name, numbers in expected.items():
            np.testing.assert_array_equal(result.values[name], numbers, name)
        assert result.meta == {"pv": IMAGE, "first_unique_id": 1, "attributes": {"Sample": "LaB6"}}
        client.wait_for("Pattern:cake:Frame", 4)
        cake = client.get("Pattern:cake:Intensity")
        assert [dimension["size"] for dimension in cake["dimension"]] == [5, 4]
        np.testing.assert_array_equal(cake["value"], result.pattern("intensity", "cake")[4].ravel())
    assert client.get("Value:absent")["alarm.severity"] == 3
    assert "the value absent has no number" in bridge.log


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_restarted_bridge_goes_on_with_its_series(line, stop):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    bridge = line.start_bridge("--pause", NEVER)
    expose(ioc, [1, 2])
    wait_for_done(daemon, 2)
    second = line.start_bridge(connected=())
    assert second.wait() == 75 and "another bridge uses" in second.log
    bridge.process.send_signal(stop)
    assert bridge.wait() == (0 if stop == signal.SIGTERM else -stop), bridge.log
    expose(ioc, [3, 4, 5])
    line.start_bridge("--pause", NEVER)
    expose(ioc, [6])
    wait_for_done(daemon, 4)
    line.start_client().capture(1)
    assert next_series(daemon)[1] == [1, 2, MISSING, MISSING, 5, 6]


def test_a_restarted_or_lost_ioc_leaves_its_series_in_doubt(line):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    expose(ioc, [1])
    bridge = line.start_bridge("--pause", NEVER, "--outage", 3)
    client = line.start_client()
    expose(ioc, [2])
    wait_for_done(daemon, 1)
    client.capture(1)
    end, rows = next_series(daemon)
    assert rows == [2, CORRUPT] and "started in the middle" in end["first_error"]

    # A captured series outlasts the IOC.
    expose(ioc, [3])
    wait_for_done(daemon, 2)
    ioc.stop()
    client.wait_for("Bridge:Connected", False)
    ioc.start()
    client.wait_for("Bridge:Connected", True)
    expose(ioc, [1])
    wait_for_done(daemon, 3)
    client.capture(0)
    end, rows = next_series(daemon)
    assert rows == [3, 1, CORRUPT] and "IOC was restarted" in end["first_error"]

    expose(ioc, [2])
    wait_for_done(daemon, 4)
    ioc.stop()
    end, rows = next_series(daemon)
    assert rows == [2, CORRUPT] and "connection to the camera was lost" in end["first_error"]

    # The IOC takes frames before the bridge has found it again.
    bridge.process.send_signal(signal.SIGSTOP)
    ioc.start()
    expose(ioc, [1, 2])
    bridge.process.send_signal(signal.SIGCONT)
    wait_for_done(daemon, 5)
    client.capture(1)
    assert next_series(daemon)[1] == [MISSING, 2]


def test_the_bridge_goes_on_when_the_daemon_restarts(line):
    daemon, ioc = line.start_daemon(), line.start_ioc()
    bridge = line.start_bridge("--pause", NEVER, "--queue", 4)
    client = line.start_client()
    expose(ioc, [1, 2])
    client.wait_for("Done", 2)
    first = daemon.stats()["open_series"][0]["file"]
    contract.wait_for_rows(daemon, first, 2)
    daemon.process.kill()
    client.wait_for("Daemon:Connected", False)
    assert client.wait_for("Done", 2)["alarm.severity"] == 3
    expose(ioc, [3])
    bridge.wait_for_log("no daemon takes frames")
    expose(ioc, range(4, 31))
    daemon = line.start_daemon()
    client.wait_for("Daemon:Connected", True)
    daemon.wait_for(lambda: any(series["length"] == 30 for series in daemon.stats()["open_series"]), "row 29")
    client.capture(1)
    run(
        "scatter",
        "merge",
        first,
        daemon.until_end().end["file"],
        "--output",
        line.folder / "all.h5",
        check=False,
    )
    rows = rows_in(line.folder / "all.h5")
    assert rows[:3] == [1, 2, 3] and rows[29:] == [30] and MISSING in rows
    assert all(row in (MISSING, number) for number, row in enumerate(rows, 1))
    client.wait_for("Bridge:Missed", rows.count(MISSING))
    expose(ioc, [31])
    client.wait_for("Value:unique_id", 31)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--value", "SIM:A"], "is not NAME=PV"),
        (["--value", "a=ca://SIM:A"], "is not the name of a PV on pvAccess"),
        (["--pause", "nan"], "is not above 0"),
    ],
)
def test_a_bad_option_is_named(line, options, cause):
    bridge = line.start_bridge(*options, connected=())
    assert bridge.wait() == 2 and cause in bridge.log


@pytest.mark.skipif(shutil.which("systemd-analyze") is None, reason="needs systemd-analyze")
def test_the_unit_starts_the_script_that_pip_installs(tmp_path):
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert scripts == {"scatter-epics": "scatterd.epics.__main__:main"}
    unit = tmp_path / "scatter-epics@.service"
    text = (ROOT / "config" / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=scatter-epics ", f"ExecStart={sys.executable} "))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "scatter-epics" not in result.stderr, result.stderr
