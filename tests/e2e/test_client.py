"""The Python client."""

import json

import numpy as np
import pytest
import zmq
from contract import SHAPE, config, frame, wait_for_rows
from harness import PATIENCE_S, Daemon, encode, free_address
from two_detectors import Beamline

from scatterd import Result, Sender, Subscriber

FRAMES = np.array([frame(i) for i in range(70)])


def test_frames_go_out_and_come_back_as_arrays_and_in_a_file(tmp_path):
    address = free_address()
    daemon = Daemon(tmp_path, config(tmp_path, inputs=[{"connect": address}]), inputs=0)
    with daemon, Subscriber(daemon.publish_address, "pattern/") as subscriber, Sender(address) as sender:
        with sender.series("s", 4, {"gain": np.float32(2)}) as series:
            series.send(np.asfortranarray(frame(0, "int64")), values={"rotation": np.float32(1.5)})
            wait_for_rows(daemon, daemon.out / "s.h5", 1)
            live = Result(daemon.out / "s.h5")
            assert live.reason is None and live.pattern().shape == (1, 12)
            series.send(frame(1).astype(">i4"))
            series.send(encode(frame(3), "bslz4"), id=3, encoding="bslz4", shape=SHAPE, dtype=np.int32)
            with pytest.raises(ValueError, match="do not fit"):
                series.send(np.full(SHAPE, 2**40))
            with pytest.raises(ValueError, match="little-endian"):
                series.send(frame(2).astype(">i4").tobytes(), shape=SHAPE, dtype=">i4")
        messages = list(subscriber.until_end(PATIENCE_S))
        with pytest.raises(TimeoutError):
            subscriber.receive(0.05)
    assert np.concatenate([message.ids for message in messages]).tolist() == [0, 1, 3]
    assert messages[0].values["rotation"] == [1.5] and np.isnan(messages[0].values["monitor"])
    with live:
        live.refresh()
        assert (live.series, live.meta, live.reason, live.done.tolist()) == (
            "s",
            {"gain": 2},
            "end",
            [1, 1, 0, 1],
        )
        assert live.pattern("sum_signal")[live.done].sum(1).tolist() == FRAMES[[0, 1, 3]].sum((1, 2)).tolist()
        np.testing.assert_array_equal(live.pattern(rows=-1), messages[-1]["intensity"][-1])
        np.testing.assert_array_equal(live.events(3)[0], np.flatnonzero(frame(3) >= 10))
        with pytest.raises(LookupError):
            live.events(2)


@pytest.mark.parametrize(
    ("topics", "lossless", "members"),
    [
        ("", False, {"saxs", "waxs", "both"}),
        ("detectors/waxs/pattern/", False, {"waxs"}),
        ("detectors/waxs/pattern/", True, {"waxs"}),
        (["detectors/saxs/pattern/", "detectors/waxs/pattern/"], False, {"saxs", "waxs"}),
    ],
)
def test_a_subscriber_waits_for_the_ends_of_its_detectors(tmp_path, topics, lossless, members):
    pushed = free_address()
    sections = {"push": {"bind": pushed} if lossless else None}
    with (
        Beamline(tmp_path, sections) as daemon,
        Subscriber(pushed if lossless else daemon.publish_address, topics, lossless=lossless) as subscriber,
    ):
        if not topics:
            daemon.start("waxs", "s", 2)
        daemon.whole("saxs", "s", 2)
        daemon.closed("saxs")
        daemon.give("waxs", "s", [0, 1])
        daemon.end("waxs", "s", 2)
        messages = list(subscriber.until_end(PATIENCE_S))
    rows = [
        (m.topic.split("/")[1], row) for m in messages if m.topic.endswith("/pattern/both/") for row in m.ids
    ]
    assert sorted(rows) == sorted((member, row) for member in members for row in (0, 1))


def test_a_subscriber_warns_of_what_it_missed():
    with zmq.Context() as context, context.socket(zmq.XPUB) as daemon:
        daemon.bind(address := free_address())
        with Subscriber(address, "g2/") as subscriber:
            daemon.recv()
            for seq in (4, 7):
                daemon.send_multipart(
                    [b"g2/", json.dumps({"version": 1, "run": "r", "seq": seq, "arrays": []}).encode()]
                )
            assert subscriber.receive(PATIENCE_S).missed == 0
            with pytest.warns(RuntimeWarning, match="missed 2"):
                subscriber.receive(PATIENCE_S)
