"""Bad frames and messages fail alone, with an error that names the cause."""

import json

import numpy as np
import pytest
from contract import SHAPE, check, config, end, frame, send
from harness import Daemon, encode


@pytest.fixture(scope="module")
def daemon(scatterd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    with Daemon(folder, config(folder)) as running:
        yield running
        running.stop()


def header(series, ids, encoding="raw"):
    keys = {"shape": SHAPE, "dtype": "int32", "encoding": encoding}
    return {"type": "frames", "series": series, "ids": ids} | keys


DAMAGE = {
    "truncated": lambda data: data[:-9],
    "overlong": lambda data: data + b"\1" * 9,
    "empty": lambda _: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("encoding", ["raw", "byte_offset", "bslz4", "lz4"])
def test_a_damaged_stream_fails_alone(daemon, encoding, damage):
    name = f"{encoding}_{damage}"
    parts = [encode(frame(i), encoding) for i in range(3)]
    parts[1] = DAMAGE[damage](parts[1])
    daemon.send(header(name, [0, 1, 2], encoding), *parts)
    end(daemon, name, 3)
    heard = daemon.until_end(name)
    check(heard, "complete", "dcd")
    assert heard.end["first_error"].startswith("frame 1: ")
    assert heard.end["first_error"].removeprefix("frame 1: ") in daemon.log


@pytest.mark.parametrize("tail", [b"\x80", b"\x80\x01", b"\x80\x00\x80\x01"])
def test_a_stream_that_ends_inside_an_escape_is_corrupt(daemon, tail):
    name = f"escape_{len(tail)}"
    daemon.send(header(name, [0], "byte_offset"), encode(frame(0), "byte_offset")[:-1] + tail)
    end(daemon, name, 1)
    check(daemon.until_end(name), "complete", "c")


def test_a_truncated_cbf_file_fails_alone(daemon):
    whole = encode(frame(1), "cbf")
    daemon.send(header("cbf", [0, 1], "cbf"), whole[: whole.index(b"\x0c\x1a\x04\xd5") + 100], whole)
    end(daemon, "cbf", 2)
    check(daemon.until_end("cbf"), "complete", "cd")


@pytest.mark.parametrize("shape", [SHAPE[::-1], (SHAPE[0] + 1, SHAPE[1]), (SHAPE[0], SHAPE[1] - 2)])
def test_a_wrong_shape_is_refused_naming_both(daemon, shape):
    name = f"shape_{shape}"
    daemon.send_frames(name, [np.ones(shape, np.int32)])
    send(daemon, name, [1])
    end(daemon, name, 2)
    heard = daemon.until_end(name)
    check(heard, "complete", "cd")
    for rows, columns in (shape, SHAPE):
        assert f"{rows} x {columns}" in heard.end["first_error"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"dtype": "float64"}, "float64"),
        ({"encoding": "zip"}, "zip"),
        ({"shape": [2**31, 2**31]}, "limit"),
        ({"shape": None}, "shape"),
        ({"monitor": [1, 2]}, "monitor"),
        ({"values": {"rotation": ["far"]}}, "rotation"),
    ],
)
def test_a_bad_header_is_laid_on_its_frames(daemon, keys, cause):
    name = f"header_{cause}"
    daemon.send(header(name, [0]) | keys, frame(0).tobytes())
    send(daemon, name, [1])
    end(daemon, name, 2)
    heard = daemon.until_end(name)
    check(heard, "complete", "cd")
    assert cause in heard.end["first_error"]


def test_a_frame_of_another_type_than_its_series_is_corrupt(daemon):
    send(daemon, "mixed", [0])
    daemon.send_frames("mixed", [frame(1, "uint16")], ids=[1])
    end(daemon, "mixed", 2)
    heard = daemon.until_end("mixed")
    check(heard, "complete", "dc")
    assert "uint16" in heard.end["first_error"]


def test_messages_that_name_no_frame_are_counted_and_the_daemon_goes_on(daemon):
    texts = [b'{"type": "frames", ', b"", b"\xff\x00", b"[1]", b"[" * 100_000, b'{"type": "end"}']
    texts += [json.dumps(keys).encode() for keys in ({"type": "pause", "series": "x"}, header("x", [-1]))]
    before = daemon.stats()["bad_messages"]
    for text in texts:
        daemon.send(text)
    check(daemon.run_series("after", [frame(0)]), "complete", "d")
    stats = daemon.stats()
    assert stats["bad_messages"] - before == len(texts)
    assert any("pause" in problem["text"] for problem in stats["problems"])
    assert daemon.request("/healthz")[0] == 200
