"""Input past a stated limit is refused by a daemon that has little memory to spare, and it goes on."""

import json
import re
import resource
import struct
from pathlib import Path

import cbor2
import harness
import pytest
from contract import SHAPE, check, config, end, frame, send, start
from dectris import StreamV2
from harness import Daemon

SPARE = 256 << 20
LIMITS = {"memory_mb": 128, "message_mb": 16, "open_series": 8}


def capped(daemon):
    """From now on, more than SPARE of new memory fails; but not under a sanitizer, which maps far more."""
    process = Path(f"/proc/{daemon.process.pid}")
    if not re.search(r"lib[at]san", (process / "maps").read_text()):
        used = int(re.search(r"VmData:\s*(\d+)", (process / "status").read_text())[1]) << 10
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (used + SPARE, used + SPARE))
    return daemon


@pytest.fixture(scope="module")
def daemon(scatterd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with Daemon(folder, config(folder, limits=LIMITS)) as running:
        running.run_series("warm", [frame(0)], "bslz4")
        yield capped(running)
        check(running.run_series("after", [frame(0)]), "complete", "d")
        assert "bad_alloc" not in running.log
        running.stop()


def refusal(daemon, *parts):
    before = daemon.stats()["bad_messages"]
    daemon.send(*parts)
    daemon.wait_for(lambda: daemon.stats()["bad_messages"] > before, "the refusal")
    return daemon.wait_for(lambda: daemon.stats()["problems"], "its log line")[-1]["text"]


def test_huge_ids_and_lengths_make_no_huge_file(daemon):
    start(daemon, "ids", frames=2**62)
    send(daemon, "ids", [0])
    daemon.send_frames("ids", [frame(1)], ids=[2**60])
    end(daemon, "ids", 2**60)
    heard = daemon.until_end("ids")
    assert (heard.end["length"], heard.end["totals"]["refused"]) == (1, 1)
    daemon.send_frames("jump", [frame(0)], ids=[9_999_999])
    end(daemon, "jump", 10_000_000)
    far = daemon.until_end("jump").end
    assert far["totals"]["missing"] == 9_999_999
    assert all(Path(report["file"]).stat().st_size < 2 << 20 for report in (heard.end, far))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"type": "start", "series": "x", "meta": ' + b"[" * 65 + b"]" * 65 + b"}", "64"),
        (b"[" * (7 << 20), "64"),
        (b'{"type": "start", "series": "x", "meta": "' + b"a" * (9 << 20) + b'"}', "limit"),
        (json.dumps({"type": "start", "series": "n" * 1025}).encode(), "1024"),
        (json.dumps({"type": "frames", "series": "x", "ids": [0] * 2_000_000}).encode(), "65536"),
    ],
    ids=["nested", "all brackets", "long", "name", "frames"],
)
def test_headers(daemon, text, cause):
    assert cause in refusal(daemon, text)


def test_a_header_within_its_limit_fits_too(daemon):
    start(daemon, "wide", meta=[[]] * 2_000_000)
    end(daemon, "wide", 0)
    assert len(daemon.until_end("wide").start["meta"]) == 2_000_000


def test_a_part_past_the_limit_cuts_the_link_which_comes_back(daemon):
    daemon.send(b"{}", bytes(17 << 20))
    daemon.wait_for_log("limits.message_mb")
    daemon.wait_for(lambda: daemon.log.count("has a sender") > 1, "the new link")
    check(daemon.run_series("back", [frame(0)]), "complete", "d")


def test_open_series(daemon):
    for number in range(12):
        send(daemon, f"open{number}", [0])
    for number in range(8):
        end(daemon, f"open{number}", 1)
        check(daemon.until_end(f"open{number}"), "complete", "d")
    assert "limits.open_series" in daemon.log and not (daemon.out / "open8.h5").exists()


def test_a_flood_of_bad_messages_does_not_flood_the_log(daemon):
    before, lines = daemon.stats(), daemon.log.count("\n")
    for number in range(20_000):
        daemon.send(b"junk %d" % number)
    daemon.wait_for(lambda: daemon.stats()["bad_messages"] == before["bad_messages"] + 20_000, "all of them")
    assert daemon.log.count("\n") - lines <= 51 + 2 * (daemon.stats()["uptime_s"] - before["uptime_s"])


def test_a_small_message_cannot_claim_a_huge_frame(tmp_path):
    side = 16_000  # a gigabyte of zeros, in a chunk of some megabytes
    chunk = struct.pack(">QI", 4 * side * side, 8192) + bytes(5 << 20)
    header = {"type": "frames", "series": "s", "ids": [0], "dtype": "int32", "encoding": "bslz4"}
    with Daemon(tmp_path, {"events": {}, "limits": LIMITS}) as daemon:
        daemon.run_series("warm", [frame(0)])
        capped(daemon).send(header | {"shape": [side, side]}, chunk)
        end(daemon, "s", 1)
        assert "limits.pixels" in daemon.until_end("s").end["first_error"]


def test_cbor(tmp_path):
    series = StreamV2(1, SHAPE, frames=1)
    huge = cbor2.CBORTag(
        40, [[16_000, 16_000], cbor2.CBORTag(70, cbor2.CBORTag(56500, ["bslz4", 4, bytes(20)]))]
    )
    with Daemon(tmp_path, config(tmp_path, limits=LIMITS), "stream_v2") as daemon:
        capped(daemon)
        assert "64" in refusal(daemon, b"\xa1\x61a" + b"\x81" * 1_000_000 + b"\0")
        assert "1000000" in refusal(daemon, b"\xa1\x61a\x9f" + bytes(15 << 20) + b"\xff")
        assert refusal(daemon, b"\xa1\x61a\x9b" + b"\x7f" * 8)
        announced = dict(cbor2.loads(series.start()[0])) | {"image_size_x": 16_000, "image_size_y": 16_000}
        daemon.send(cbor2.dumps(announced | {"pixel_mask": {"threshold_1": huge}}))
        for message in (series.start(), series.image(0, frame(0, "uint16")), series.end()):
            daemon.send(*message)
        daemon.wait_for(lambda: daemon.stats()["frames"]["done"] == 1, "the good frame")
        assert "bad_alloc" not in daemon.log


def test_a_matrix_past_the_limit_is_refused_before_it_is_made(tmp_path):
    poni = harness.write_poni(tmp_path / "large.poni", (2000, 2000))
    settings = config(tmp_path, limits=LIMITS | {"matrix_entries": 5_000_000})
    with Daemon(tmp_path, settings) as daemon:
        capped(daemon).reload(geometry=poni, integrations=[{"name": "q", "bins": 1_000_000}])
        assert "limits.matrix_entries" in daemon.stats()["reload_error"]
        check(daemon.run_series("s", [frame(0)]), "complete", "d")
