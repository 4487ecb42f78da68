"""How a series opens and closes, and what its ledger says."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from contract import check, config, end, frame, send, start, wait_for_total
from harness import PATIENCE_S, Daemon


@pytest.fixture(scope="module")
def daemon(scatterd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("life")
    with Daemon(folder, config(folder, limits={"id_jump": 100})) as running:
        yield running
        running.stop()


@pytest.fixture(scope="module")
def linked(scatterd, tmp_path_factory):
    """Three inputs, and a grace that never runs out."""
    folder = tmp_path_factory.mktemp("links")
    with Daemon(folder, config(folder, series={"grace_s": 1000}), inputs=3) as running:
        yield running


@pytest.mark.parametrize("length", [0, 1, 32, 33])
def test_a_whole_series_is_complete(daemon, length):
    name = f"whole_{length}"
    start(daemon, name, frames=length, meta={"sample": "LaB₆"})
    for i in np.random.default_rng(0).permutation(length):
        send(daemon, name, [i])
    end(daemon, name, length)
    heard = daemon.until_end(name)
    check(heard, "complete", "d" * length)
    assert heard.start["meta"] == {"sample": "LaB₆"}
    assert heard.start["file"] == heard.end["file"] == str(daemon.out / f"{name}.h5")


def test_start_and_the_length_are_optional(daemon):
    send(daemon, "bare", [1, 0, 2])
    end(daemon, "bare", None)
    check(daemon.until_end("bare"), "complete", "ddd")


def test_missing_frames_leave_flagged_gaps_after_the_grace(daemon):
    send(daemon, "gaps", [3, 1])
    end(daemon, "gaps", 6)
    check(daemon.until_end("gaps"), "end", ".d.d..")


def test_frames_announced_but_past_the_end_are_not_taken(daemon):
    start(daemon, "stopped", frames=10)
    send(daemon, "stopped", range(3))
    end(daemon, "stopped", 3)
    check(daemon.until_end("stopped"), "complete", "ddd", not_taken=7)


def test_a_second_start_closes_the_first_series(daemon):
    for ids in ([0, 2], [1, 0]):
        start(daemon, "again")
        send(daemon, "again", ids)
    end(daemon, "again", 2)
    first, second = daemon.until_end("again"), daemon.until_end("again")
    check(first, "aborted", "d.d")
    check(second, "complete", "dd")
    assert [Path(heard.end["file"]).name for heard in (first, second)] == ["again.h5", "again_0001.h5"]


def test_the_messages_of_two_series_of_one_name_do_not_mix(daemon):
    for _ in range(4):
        start(daemon, "reused", frames=3)
        send(daemon, "reused", range(3))
        end(daemon, "reused", 3)
    for _ in range(4):
        check(daemon.until_end("reused"), "complete", "ddd")


def test_a_name_reused_at_once_without_a_start_loses_no_frame(daemon):
    before = daemon.stats()["frames"]
    for _ in range(8):
        send(daemon, "hasty", range(3))
        end(daemon, "hasty", 3)
    daemon.run_series("after_hasty", [frame(0)])
    assert daemon.stats()["frames"]["duplicate"] == before["duplicate"]
    for _ in range(8):
        assert daemon.until_end("hasty").end["totals"]["done"] == 3


def test_series_interleave(daemon):
    for i in range(6):
        send(daemon, "left", [i])
        send(daemon, "right", [2 * i])
    end(daemon, "right", 11)
    end(daemon, "left", 6)
    check(daemon.until_end("left"), "complete", "d" * 6)
    check(daemon.until_end("right"), "end", "d." * 5 + "d")


@pytest.mark.parametrize("settled", [False, True])
def test_the_first_good_frame_of_an_id_counts(daemon, settled):
    name = f"twice_{settled}"
    daemon.send_frames(name, [frame(0)], "raw", ids=[0], dtype="uint16")  # too long for its type
    send(daemon, name, [0, 1])
    if settled:
        wait_for_total(daemon, name, "done", 2)
    daemon.send_frames(name, [frame(98), frame(99)], ids=[1, 0])
    end(daemon, name, 2)
    check(daemon.until_end(name), "complete", "dd", duplicate=3)


def test_late_frames_go_to_a_continuation_file(daemon):
    send(daemon, "late", [0, 1])
    end(daemon, "late", 4)
    first = daemon.until_end("late")
    before = daemon.stats()["frames"]
    send(daemon, "late", [2])
    second = daemon.until_end("late")
    check(first, "end", "dd..")
    check(second, "end", "..d", late=1)
    assert (first.end["continuation"], second.end["continuation"]) == (False, True)
    with h5py.File(daemon.out / "late_0001.h5") as file:
        assert file["entry/ledger/continuation"][()]
    change = {
        key: count - before[key] for key, count in daemon.stats()["frames"].items() if count != before[key]
    }
    assert change == {"received": 1, "late": 1, "done": 1}


def test_an_id_past_the_declared_length_is_refused(daemon):
    start(daemon, "past", frames=2)
    send(daemon, "past", [0, 2, 1])
    end(daemon, "past", 2)
    heard = daemon.until_end("past")
    check(heard, "complete", "dd", refused=1)
    assert "declared length" in heard.end["first_error"]


def test_an_id_that_jumps_too_far_is_refused(daemon):
    send(daemon, "jump", [0, 2**60, 101, 100])
    end(daemon, "jump", None)
    heard = daemon.until_end("jump")
    check(heard, "end", "d" + "." * 99 + "d", refused=2)
    assert "id_jump" in heard.end["first_error"]


def test_the_batch_deadline_lets_a_lone_frame_through(daemon):
    send(daemon, "lone", [0])
    wait_for_total(daemon, "lone", "done", 1)
    assert daemon.series("lone")["state"] == "open"
    end(daemon, "lone", 1)
    check(daemon.until_end("lone"), "complete", "d")


def test_a_request_can_wait_for_a_series(daemon):
    name = "day 1/scan?#%é"
    assert daemon.request("/series/unheard")[0] == 404
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(daemon.series, name, PATIENCE_S)
        send(daemon, name, [0])
        wait_for_total(daemon, name, "done", 1)
        assert not waiting.done()
        end(daemon, name, 1)
        reply = waiting.result()
    with h5py.File(reply["file"]) as file:
        assert file["entry/title"].asstr()[()] == name
    report = daemon.until_end(name).end
    assert reply.pop("state") == "closed" and abs(reply.pop("start_time") - time.time()) < PATIENCE_S
    assert reply == {key: report[key] for key in reply}


def test_an_end_may_overtake_frames_on_other_inputs(linked):
    start(linked, "spread")
    send(linked, "spread", range(0, 40, 2))
    end(linked, "spread", 40)
    wait_for_total(linked, "spread", "done", 20)
    send(linked, "spread", range(1, 40, 4), link=1)
    send(linked, "spread", range(3, 40, 4), link=2)
    check(linked.until_end("spread"), "complete", "d" * 40)


def test_frames_on_another_input_may_overtake_the_start(linked):
    meta = {"file": "user/real_name.h5"}
    send(linked, "overtaken", [1], link=1)
    wait_for_total(linked, "overtaken", "done", 1)
    start(linked, "overtaken", frames=2, meta=meta)
    send(linked, "overtaken", [0])
    end(linked, "overtaken", 2)
    heard = linked.until_end("overtaken")
    check(heard, "complete", "dd")
    assert heard.end["meta"] == meta
    with h5py.File(linked.out / meta["file"]) as file:
        assert json.loads(file["entry/meta"][()]) == meta


def test_a_series_without_an_end_closes_after_the_silence(scatterd, tmp_path):
    with Daemon(tmp_path, config(tmp_path, series={"silence_s": 0.3})) as daemon:
        send(daemon, "quiet", [0, 2])
        check(daemon.until_end("quiet"), "silence", "d.d")


def test_a_batch_closes_when_it_is_full_or_its_series_ends(scatterd, tmp_path):
    with Daemon(tmp_path, config(tmp_path, batch={"frames": 4, "timeout_ms": 3_600_000})) as daemon:
        send(daemon, "batches", range(6))
        wait_for_total(daemon, "batches", "done", 4)
        time.sleep(0.3)
        assert daemon.stats()["frames"]["done"] == 4
        end(daemon, "batches", 6)
        check(daemon.until_end("batches"), "complete", "d" * 6)


def test_sigterm_drains_and_closes_the_files(scatterd, tmp_path):
    with Daemon(tmp_path, config(tmp_path, batch={"timeout_ms": 3_600_000})) as daemon:
        send(daemon, "cut", range(70))
        wait_for_total(daemon, "cut", "received", 70)
        daemon.stop()
        check(daemon.until_end("cut"), "shutdown", "d" * 70)


def test_systemd_is_told_once_the_daemon_is_ready(scatterd, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(PATIENCE_S)
        daemon = Daemon(tmp_path, config(tmp_path), env={"NOTIFY_SOCKET": str(tmp_path / "notify")})
        try:
            while "READY=1" not in manager.recv(4096).decode().split():
                continue
            assert daemon.request("/healthz")[0] == 200
        finally:
            daemon.__exit__()


def test_the_stats_add_up_to_the_end_messages(scatterd, tmp_path):
    with Daemon(tmp_path, config(tmp_path, name="waxs")) as daemon:
        start(daemon, "a", frames=9)
        send(daemon, "a", [0, 0, 3, 20])
        send(daemon, "a", [1], dtype="int8")
        end(daemon, "a", 5)
        series = [daemon.until_end("a"), daemon.run_series("b", [frame(0), frame(1)])]
        check(series[0], "end", "dc.d.", duplicate=1, refused=1, not_taken=4)
        stats, metrics, table = daemon.stats(), daemon.get("/metrics"), daemon.get("/profile")

    for key, count in stats["frames"].items():
        assert count == sum(heard.end["totals"][key] for heard in series)
        assert f'\nscatterd_frames_total{{state="{key}"}} {count}\n' in metrics
    assert (stats["series_closed"], stats["open_series"]) == (2, [])
    assert {"write", "publish"} < stats["profile"].keys()
    for stage, times in stats["profile"].items():
        assert 0 <= times["min"] <= times["median"] <= times["max"]
        assert f"\n{stage} " in table
    numbers = {}
    for message in series[0].messages + series[1].messages:
        assert (message.header["name"], message.header["run"]) == ("waxs", stats["run"])
        numbers.setdefault(message.topic, []).append(message.header["seq"])
    assert all(seqs == list(range(len(seqs))) for seqs in numbers.values())
