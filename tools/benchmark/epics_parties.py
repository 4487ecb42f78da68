"""The programs around the EPICS bridge in its benchmark. Each runs in a process of its own.

usage: camera STACK FRAMES_A_SECOND | monitor | sink STACK ADDRESS

The monitor and the sink answer each line on their standard input with the number of frames that have come.
"""

import itertools
import json
import queue
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial

import h5py
import numpy as np
import zmq

from .programs import DATASET

IMAGE = "BENCH:Pva1:Image"
#: Of an HDF5 chunk. areaDetector sends bitshuffle-LZ4 without it.
HEADER_BYTES = 12
BURST = 8


def _read(path: str) -> tuple[list[bytes], tuple[int, ...], np.dtype[np.generic]]:
    with h5py.File(path) as file:
        stack = file[DATASET]
        return (
            [stack.id.read_direct_chunk((i, 0, 0))[1] for i in range(len(stack))],
            stack.shape[1:],
            stack.dtype,
        )


def camera(path: str, rate: float) -> None:
    """Frame n is the stack's n-th, round and round. The server drops what a client is too slow for."""
    from p4p.nt import NTNDArray
    from p4p.server import Server
    from p4p.server.thread import SharedPV

    chunks, shape, dtype = _read(path)
    kind = NTNDArray.buildType()
    fields = {
        "codec": {
            "name": "bslz4",
            "parameters": {"int32": 3, "uint8": 5, "uint16": 6, "uint32": 7}[dtype.name],
        },
        "dimension": [{"size": size} for size in reversed(shape)],
        "attribute": [{"name": name, "value": 0} for name in ("ColorMode", "RingCurrent", "Energy")],
    }
    streams = [np.frombuffer(chunk, np.uint8)[HEADER_BYTES:] for chunk in chunks]
    updates = [kind(fields | {"value": ("ubyteValue", one), "compressedSize": len(one)}) for one in streams]
    pv = SharedPV(initial=kind())
    with Server([{IMAGE: pv}]):
        print("ready", flush=True)
        start = time.monotonic()
        for number in itertools.count():
            update = updates[number % len(updates)]
            update["uniqueId"] = number
            update["timeStamp.secondsPastEpoch"], update["timeStamp.nanoseconds"] = divmod(
                time.time_ns(), 10**9
            )
            pv.post(update)
            if number % BURST == 0:
                time.sleep(max(0, start + number / rate - time.monotonic()))


def monitor() -> Iterator[None]:
    """p4p at its fastest: it takes each update from the queue, and does not look at it."""
    from p4p.client.raw import Context

    woken: queue.SimpleQueue[None] = queue.SimpleQueue()
    context = Context("pva", useenv=True, nt=False)
    subscription = context.monitor(IMAGE, partial(woken.put, None), "record[queueSize=128]field()")
    while True:
        woken.get()
        while subscription.pop() is not None:
            yield


def sink(path: str, address: str) -> Iterator[None]:
    """Takes a daemon's place, and compares a sample of the frames with the stack."""
    chunks, _, _ = _read(path)
    pull: zmq.Socket[bytes] = zmq.Context().socket(zmq.PULL)
    pull.rcvhwm = 16
    pull.connect(address)
    for count in itertools.count():
        header, *parts = pull.recv_multipart(copy=False)
        if parts and len(parts[0]):
            if count % 101 == 1:
                (number,) = json.loads(header.bytes)["values"]["unique_id"]
                assert parts[0].bytes == chunks[number % len(chunks)], f"frame {number} has changed"
            yield


def _count(frames: Iterator[None]) -> None:
    count = 0

    def answer() -> None:
        for _ in sys.stdin:
            print(count, flush=True)

    threading.Thread(target=answer, daemon=True).start()
    for _ in frames:
        count += 1


if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    if role == "camera":
        camera(arguments[0], float(arguments[1]))
    else:
        _count(sink(*arguments) if role == "sink" else monitor())
