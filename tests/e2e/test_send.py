"""`scatter send`: which files, in which rows, over which protocol; and --watch."""

import time

import harness
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from receiver import Receiver, pushed, random_frames, refusal, write_cbf

pytestmark = pytest.mark.usefixtures("scatter")


def write_named(folder, names) -> np.ndarray:
    frames = random_frames(len(names))
    for name, frame in zip(names, frames, strict=True):
        write_cbf(folder / name, frame)
    return frames


@pytest.mark.parametrize(
    ("names", "options", "ids"),
    [
        (["s_8.cbf", "s_9.cbf", "s_10.cbf", "s_13.cbf"], [], [0, 1, 2, 5]),
        (["s_0098_raw.cbf", "s_0101_raw.cbf"], [], [0, 3]),
        (["s_8.cbf", "s_13.cbf"], ["--consecutive"], [0, 1]),
        (["a_2.cbf", "a_10.cbf", "b_1.cbf"], [], [0, 1, 2]),
        (["s_90K.cbf", "s_300K.cbf"], [], [0, 1]),
        (["s_1700000000.cbf", "s_1800000000.cbf"], [], [0, 1]),
    ],
)
def test_order_and_ids(tmp_path, names, options, ids):
    frames = write_named(tmp_path, names)
    (tmp_path / "notes.txt").write_text("not a frame")
    (tmp_path / ".s_11.cbf").write_text("a copy in progress")
    for files in ([tmp_path], [tmp_path / "*.cbf"], sorted(tmp_path / name for name in names)):
        series, _ = pushed("send", *options, *files)
        assert series.sources == {row: str(tmp_path / name) for row, name in zip(ids, names, strict=True)}
        assert series.start["frames"] == series.end["frames"] == ids[-1] + 1
        assert series.encodings == {"byte_offset"}
        assert_array_equal([series.frames[row] for row in ids], frames)


def test_holes_are_reported_and_a_file_may_come_twice(tmp_path):
    write_named(tmp_path, ["scan_01.cbf", "scan_03.cbf", "scan_07.cbf"])
    series, printed = pushed("send", tmp_path)
    assert series.name == "scan"
    assert "sent 3 frames" in printed and "missing rows: 1, 3-5" in printed
    series, _ = pushed(
        "send", "--series", "twice", "--frames-per-message", 2, *[tmp_path / "scan_01.cbf"] * 3
    )
    assert (series.name, sorted(series.frames), series.message_sizes) == ("twice", [0, 1, 2], [2, 1])


def test_refusals(tmp_path):
    assert "there is no file" in refusal("send", tmp_path / "typo.cbf")
    assert "no file matches" in refusal("send", tmp_path / "*.cbf")
    assert "holds no CBF" in refusal("send", tmp_path)
    assert "either files or --watch" in refusal("send")
    assert "cannot watch" in refusal("send", "--watch", tmp_path / "typo")
    np.save(tmp_path / "a.npy", np.zeros((2, 2), "f4"))
    assert "cannot carry floats" in refusal("send", "--protocol", "stream_v2", tmp_path)
    assert "cannot bind nonsense" in refusal("send", "--bind", "nonsense", tmp_path)
    assert "rate" in refusal("send", "--rate", "-1", tmp_path)


@pytest.mark.parametrize("protocol", ["stream_v2", "stream_v1"])
def test_frames_are_converted_for_a_detector_protocol(tmp_path, protocol):
    frames = write_named(tmp_path, ["s_0.cbf", "s_1.cbf", "s_2.cbf"])
    (tmp_path / "s_1.cbf").write_bytes(b"")
    series, _ = pushed("send", tmp_path, protocol=protocol, status=1)
    assert sorted(series.errors) == [1]
    for row in (0, 2):
        assert series.frames[row].dtype == "uint32"
        assert_array_equal(series.frames[row], np.where(frames[row] < 0, -1, frames[row]).astype("uint32"))


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_it_waits_for_a_late_and_slow_receiver(tmp_path, transport):
    frames = random_frames(300, "u2", (100, 100))
    np.save(tmp_path / "a.npy", frames)
    address = harness.free_address() if transport == "tcp" else f"ipc://{tmp_path}/s"
    with harness.Process(
        tmp_path / "log", "scatter", "send", "--bind", address, tmp_path / "a.npy"
    ) as sender:
        sender.wait_for_log("waiting for a receiver")
        with Receiver(address=address, connect=True, rcvhwm=1) as receiver:
            receiver.until(lambda: receiver.series and len(receiver.series[0].frames) >= 295, "most frames")
            time.sleep(0.3)  # a sender that leaves too early does so now
            assert_array_equal(receiver.until_ends().stack(), frames)
            assert sender.wait() == 0, sender.log


def test_a_receiver_that_leaves_in_mid_series_is_reported(tmp_path):
    np.save(tmp_path / "a.npy", random_frames(3000, "u1", (2, 2)))
    with Receiver(connect=True) as first:
        arguments = ("send", *first.arguments, "--rate", 50, tmp_path / "a.npy")
        with harness.Process(tmp_path / "log", "scatter", *arguments) as sender:
            first.until(lambda: first.series and first.series[0].frames, "a frame")
            first.socket.close()
            sender.wait_for_log("frames on their way to it may be lost")
            with Receiver(address=first.address, connect=True) as second:
                assert second.socket.poll(harness.PATIENCE_S * 1000)
                sender.process.terminate()
                assert sender.wait() == 1
            assert "went away in mid-stream" in sender.log


def watch(folder, receiver, *options):
    arguments = ("send", *receiver.arguments, "--watch", folder, "--poll", 0.02, *options)
    return harness.Process(folder / "log", "scatter", *arguments)


def wait_for_row(receiver, index: int, row: int) -> None:
    receiver.until(
        lambda: len(receiver.series) > index and row in receiver.series[index].sources, f"row {row}"
    )


def test_watch_sends_whole_files_as_a_series_for_each_prefix(tmp_path):
    frames = random_frames(5, shape=(60, 70))
    write_cbf(tmp_path / "a_00006.cbf", frames[1])
    slow = harness.encode(frames[0], "cbf")
    (tmp_path / "a_00005.cbf").write_bytes(slow[:-2000])
    with Receiver() as receiver, watch(tmp_path, receiver) as sender:
        wait_for_row(receiver, 0, 1)
        write_cbf(tmp_path / "b_00000.cbf.tmp", frames[2]).rename(tmp_path / "b_00000.cbf")
        wait_for_row(receiver, 1, 0)
        a, b = receiver.series
        assert list(a.sources) == [1]
        with (tmp_path / "a_00005.cbf").open("ab") as file:
            file.write(slow[-2000:])
        wait_for_row(receiver, 0, 0)
        with (tmp_path / "a_00005.cbf").open("ab") as file:
            file.write(bytes(100))  # late padding is not a new frame
        write_cbf(tmp_path / "a_00009.cbf", frames[3])
        (tmp_path / "b_00001.cbf").write_bytes(slow[:500])
        wait_for_row(receiver, 0, 4)
        sender.stop()
        receiver.until_ends(2)
    assert [(s.name, s.end["frames"]) for s in receiver.series] == [("a", 5), ("b", 2)]
    assert_array_equal([a.frames[0], a.frames[1], b.frames[0], a.frames[4]], frames[:4])
    assert len(a.frames) == 3 and list(b.errors) == [1]


def test_watch_ends_an_idle_series_and_sees_a_repeated_scan(tmp_path):
    frames = random_frames(3)
    write_cbf(tmp_path / "old_1.cbf", frames[0])
    with Receiver() as receiver, watch(tmp_path, receiver, "--new-only", "--idle", 0.5) as sender:
        sender.wait_for_log("watching")
        for ends in (1, 2):
            write_cbf(tmp_path / "next.tmp", frames[ends]).rename(tmp_path / "a_1.cbf")
            assert_array_equal(receiver.until_ends(ends).stack(), frames[ends : ends + 1])
        (tmp_path / "b_1.cbf").write_bytes(b"###CBF: never finished")
        assert "b_1.cbf" in receiver.until_ends(3).errors[0]
        sender.stop()
    assert [series.name for series in receiver.series] == ["a", "a", "b"]
