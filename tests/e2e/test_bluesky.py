"""The ophyd-async device in a real RunEngine, with the rows read back through its documents."""

import itertools
import os
import sys
from urllib.parse import unquote, urlparse

from epics_beamline import beamline  # isort: skip (it must come before anything of EPICS)

import event_model
import h5py
import harness
import numpy as np
import pytest
from bluesky import RunEngine
from bluesky.plans import count
from bluesky.utils import FailedStatus
from contract import SHAPE, config, frame
from harness import PATIENCE_S, Daemon, free_address, run
from ophyd_async.core import (
    DetectorAcquireLogic,
    StaticFilenameProvider,
    StaticPathProvider,
    init_devices,
)
from ophyd_async.epics.core import epics_signal_rw
from test_examples import example, output_of

import scatterd
from scatterd.bluesky import ScatterdDetector, ScatterdWriter

sys.path.append(str(harness.ROOT / "python" / "examples"))
from bluesky_device import Exposures, fly, rows_of


class Camera(DetectorAcquireLogic):
    """It calls `expose` with a new seed for each frame, and `disarm` at the end of a run."""

    def __init__(self, expose, disarm=lambda: None):
        self.exposures, self._seeds = Exposures(), itertools.count()
        self._expose, self._disarm = expose, disarm

    async def start_acquiring(self):
        for _ in range(self.exposures.count):
            self._expose(next(self._seeds))

    async def wait_for_idle(self):
        pass

    async def ensure_stopped(self):
        self._disarm()


class Runs:
    """A RunEngine with the detector `det`, and the documents of its latest run."""

    def __init__(self, writer, camera):
        self.engine, self.documents = RunEngine(context_managers=[]), []
        with init_devices(timeout=PATIENCE_S):
            det = ScatterdDetector(writer, camera.exposures, camera)
        self.det = det

    def __call__(self, plan):
        self.documents.clear()
        self.engine(plan, lambda kind, body: self.documents.append((kind, body)))

    def of_kind(self, wanted):
        return [body for kind, body in self.documents if kind == wanted]

    def check(self, seeds):
        """Every key leads to a row for each frame, as it is described, and the patterns are those frames'."""
        for kind, body in self.documents:
            event_model.schema_validators[event_model.DocumentNames(kind)].validate(body)
        (descriptor,), (stop,) = self.of_kind("descriptor"), self.of_kind("stop")
        assert (stop["exit_status"], stop["num_events"]) == ("success", {"primary": len(seeds)})
        for key, described in descriptor["data_keys"].items():
            rows = rows_of(self.documents, key)
            assert (rows.shape, rows.dtype) == (
                (len(seeds), *described["shape"][1:]),
                described["dtype_numpy"],
            )
        with h5py.File(self.path) as file:
            assert file["entry/ledger/verdict"].asstr()[()] == "whole"
            pixels = file["entry/q/data/count"][0]
        sums = rows_of(self.documents, "det-q") @ pixels
        np.testing.assert_allclose(sums, [frame(seed).sum() for seed in seeds], rtol=1e-5)
        return sorted(descriptor["data_keys"])

    @property
    def path(self):
        (uri,) = {resource["uri"] for resource in self.of_kind("stream_resource")}
        return unquote(urlparse(uri).path)


@pytest.fixture
def token(tmp_path):
    run("scatter", "keygen", "--token", tmp_path / "token")
    return (tmp_path / "token").read_text()


def test_an_area_detector_is_counted_and_flown_through_the_bridge(tmp_path, token, monkeypatch):
    curve = {"name": "q", "BINS": 12, "split": "no", "errors": "Poisson", "azimuth_bins": None}
    curve["windows"] = [{"name": "ring", "range": [0.5, 1.5]}]
    cake = {"name": "cake", "bins": 5, "azimuth_bins": 4}
    band = {"unit": "qip_nm^-1", "range": [-1, 1]}
    cut = {"name": "cut", "unit": "qoop_nm^-1", "bins": 6, "second_axis": band}
    fibre_map = cut | {"name": "map", "second_axis": band | {"bins": 3}}
    unwritten = {"name": "unwritten", "bins": 5, "write": {"every": 0}}
    sections = {
        "access": {"token_file": "token"},
        "write": {"directory": tmp_path / "out"},
        "values": ["Gain"],
    }
    with beamline(tmp_path) as line:
        daemon = line.start_daemon(integrations=[curve, cake, cut, fibre_map, unwritten], **sections)
        ioc = line.start_ioc()
        line.start_bridge("--pause", 0.001)
        for name, value in line.variables(line.client_port).items():
            monkeypatch.setenv(name, value)
        writer = ScatterdWriter(
            scatterd.Control(daemon.http_address, token),
            StaticPathProvider(StaticFilenameProvider("scan #1"), tmp_path / "out" / "visit"),
            capture=epics_signal_rw(bool, "pva://OUT:Capture"),
            values=["unique_id"],
        )
        runs = Runs(writer, Camera(lambda seed: ioc.expose(seed + 1, seed, Gain=2 * seed)))
        runs(count([runs.det], 3))
        keys = ["Gain", "cake", "cut", "map", "monitor", "q", "q-sigma", "ring", "state", "time", "unique_id"]
        assert runs.check(range(3)) == [f"det-{key}" for key in keys]
        assert runs.path == str(tmp_path / "out" / "visit" / "scan #1.h5")

        runs(fly(runs.det, 40))
        runs.check(range(3, 43))
        assert runs.path.endswith("_0001.h5"), "the documents follow the file, whose name was taken"
        assert rows_of(runs.documents, "det-Gain").tolist() == list(range(6, 86, 2))


def test_a_flawed_series_fails_its_plan_unless_that_is_tolerated(tmp_path, token):
    with Daemon(tmp_path, config(tmp_path, access={"token_file": "token"})) as daemon:
        sent, faults = [], {}

        def expose(seed):
            row = len(sent)
            sent.append(seed)
            if faults.get(row) != "lost":
                daemon.send_frames(f"from_{sent[0]}", [frame(seed)], ids=[row], error=[faults.get(row)])

        def disarm():
            if sent:
                daemon.send({"type": "end", "series": f"from_{sent[0]}", "frames": len(sent)})
            sent.clear()

        def cause_of(plan):
            with pytest.raises((FailedStatus, scatterd.SeriesIncomplete)) as caught:
                runs(plan)
            return caught.value.__cause__ or caught.value

        control, camera = scatterd.Control(daemon.http_address, token), Camera(expose, disarm)
        runs = Runs(ScatterdWriter(control), camera)
        faults[1] = "a bad frame"
        assert "lost_frames" in str(cause_of(count([runs.det], 3)))
        assert runs.of_kind("stop")[0]["exit_status"] == "fail"
        faults[1] = "lost"
        assert "4 of 5 frames are done (lost_frames)" in str(cause_of(fly(runs.det, 5)))
        faults.clear()
        runs(count([runs.det], 2))
        runs.check([7, 8])
        assert os.path.dirname(runs.path) == str(daemon.out)

        faults[1] = "lost"
        runs = Runs(ScatterdWriter(control, tolerate=["lost_frames"]), camera)
        runs(fly(runs.det, 3))
        assert rows_of(runs.documents, "det-state").tolist() == [1, 0, 1]
        assert np.isnan(rows_of(runs.documents, "det-q")).all(axis=1).tolist() == [False, True, False]

        runs = Runs(
            ScatterdWriter(control, StaticPathProvider(StaticFilenameProvider("a"), tmp_path)), camera
        )
        assert "not inside the daemon's write.directory" in str(cause_of(count([runs.det])))


@pytest.mark.slow
def test_the_example_of_the_device_counts_and_flies(tmp_path, token):
    address = free_address()
    settings = config(tmp_path, access={"token_file": "token"}, inputs=[{"connect": address}])
    with Daemon(tmp_path, settings, inputs=0) as daemon:
        addresses = ("--stats", daemon.http_address, "--input", address)
        printed = output_of(example("bluesky_device.py", tmp_path / "token", *SHAPE, *addresses))
    assert printed == "count gave patterns of the shape (3, 12)\nfly gave patterns of the shape (20, 12)\n"
