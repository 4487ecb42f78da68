"""The sparse route gives what the dense route gives, whatever mix of frames a series has."""

import h5py
import numpy as np
import pytest
from harness import Daemon, encode, write_poni

SHAPE = (300, 401)


@pytest.mark.parametrize("events", [{"threshold": 1, "max_fill": 0.5}, None])
def test_sparse_bright_and_corrupt_frames_of_one_series_equal_raw_ones(tmp_path, events):
    random = np.random.default_rng(1)
    frames = [random.poisson(mean, SHAPE).astype(np.uint16) for mean in (0.002, 30, 0, 0.005, 0.2, 0.002)]
    frames[3][100:110, 50:300] = 0xFFFF
    frames.append(np.full(SHAPE, 3, np.uint16))
    window = {"name": "area", "range": [5, 9]}
    config = {
        "geometry": write_poni(tmp_path / "g.poni", SHAPE),
        "integrations": [{"name": "q", "bins": 200, "errors": "poisson", "windows": [window]}],
        "events": events,
    }
    results = {}
    with Daemon(tmp_path, config) as daemon:
        for encoding in ("raw", "bslz4"):
            streams = [encode(frame, encoding) for frame in frames]
            streams[5] = (
                streams[5][:-1] if encoding == "raw" else streams[5][:16] + b"\xff" * 9 + streams[5][25:]
            )
            header = {"series": encoding, "shape": SHAPE, "dtype": "uint16", "encoding": encoding}
            ids = list(range(len(frames)))
            daemon.send(header | {"type": "frames", "ids": ids, "monitor": [2 + i for i in ids]}, *streams)
            daemon.send({"type": "end", "series": encoding, "frames": len(frames)})
            results[encoding] = daemon.until_end().end["file"]
        assert {"reduce_on_host", "sparse_blocks"} & set(daemon.stats()["profile"])

    with h5py.File(results["raw"]) as dense, h5py.File(results["bslz4"]) as sparse:
        assert list(sparse["entry/ledger/state"]) == [1, 1, 1, 1, 1, 2, 1]
        for name in ("I", "I_errors", "sum_signal", "sum_variance", "sum_normalization", "count"):
            path = f"entry/q/data/{name}"
            np.testing.assert_allclose(sparse[path], dense[path], rtol=2e-6, err_msg=name)
        np.testing.assert_allclose(sparse["entry/values/area"], dense["entry/values/area"], rtol=2e-6)
        for name in ("start", "length", "left_out", "pixels", "counts") if events else ():
            np.testing.assert_array_equal(sparse[f"entry/events/{name}"], dense[f"entry/events/{name}"], name)
