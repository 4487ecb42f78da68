"""`scatter init`, on files as pyFAI writes them."""

import json
import subprocess
from pathlib import Path

import h5py
import harness
import numpy as np
import pyFAI
import pyFAI.detectors
import pytest
from pyFAI.io.integration_config import WorkerConfig
from pyFAI.worker import Worker

SHAPE = (195, 487)
PLACE = {
    "dist": 0.1,
    "poni1": 0.01,
    "poni2": 0.03,
    "rot1": 0.02,
    "rot2": -0.04,
    "rot3": 0,
    "wavelength": 1e-10,
}
GEOMETRY = PLACE | {"detector": "Pilatus100k", "detector_config": {}}
SWITCHED = {
    "nbpt_rad": 200,
    "unit": "q_A^-1",
    "do_2D": False,
    "nbpt_azim": 360,
    "do_mask": True,
    "mask_file": "mask.npy",
    "do_dark": False,
    "dark_current": "gone.edf",
    "do_polarization": True,
    "polarization_factor": 0.95,
    "do_solid_angle": False,
    "do_dummy": False,
    "val_dummy": -1,
    "do_radial_range": True,
    "radial_range_min": 0.5,
    "radial_range_max": 2.5,
    "do_azimuthal_range": False,
    "azimuth_range_min": 0,
    "do_poisson": True,
    "chi_discontinuity_at_0": False,
}
CURRENT = {"application": "pyfai-integrate", "version": 5, "poni": GEOMETRY}
IRREGULAR = ("ADSC_Q270", "ADSC_Q4", "Pixirad", "ImXPad", "Xpad", "Cirpad", "Aarhus", "Rapid")
IRREGULAR += ("Jungfrau8M", "Jungfrau_16M")


def init(folder: Path, source: Path | dict, *options: object, check=True) -> subprocess.CompletedProcess:
    if isinstance(source, dict):
        (folder / "job.json").write_text(json.dumps(source))
        source = folder / "job.json"
    return harness.run("scatter", "init", source, *options, cwd=folder, check=check)


def written(folder: Path) -> dict:
    return json.loads((folder / "scatterd.json").read_text())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ("native", "tcp://127.0.0.1:9999")),
        (["--protocol", "Stream_V2", "--connect", "localhost"], ("stream_v2", "tcp://localhost:31001")),
        (["--protocol", "stream_v1", "--connect", "localhost:7"], ("stream_v1", "tcp://localhost:7")),
    ],
)
def test_a_poni_file_gives_a_config(tmp_path, options, expected):
    init(tmp_path, harness.write_poni(tmp_path / "lab6.poni", SHAPE), *options)
    config = written(tmp_path)
    assert config["geometry"] == "lab6.poni"
    assert [(each["protocol"], each["connect"]) for each in config["inputs"]] == [expected]


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"normalization_factor": 2.5, "dark_current": ["dark.npy", "flat.npy"]},
        {
            "integrator_method": "sigma_clip_ng",
            "extra_options": {"thres": 2, "max_iter": 2},
            "method": ["no", "csr", "cython"],
        },
        {"integrator_method": "medfilt1d_ng", "extra_options": {"percentile": [20, 80]}, "val_dummy": None},
    ],
    ids=["plain", "scaled", "clipped", "median"],
)
def test_the_config_gives_what_pyfai_gives_for_its_own_file(tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(2)
    images = {"frame": random.poisson(100, SHAPE).astype(np.int32), "mask": random.random(SHAPE) < 0.1}
    images |= {"dark": random.random(SHAPE), "flat": 1 + random.random(SHAPE)}
    for name, image in images.items():
        np.save(tmp_path / f"{name}.npy", image)
    job = {"nbpt_rad": 80, "unit": "2th_deg", "method": ["full", "csr", "cython"], "error_model": "poisson"}
    job |= {"polarization_description": [0.9, 0], "azimuth_range": [-60, 120], "val_dummy": 100}
    job |= {"mask_file": f"{tmp_path}/mask.npy", "dark_current": [f"{tmp_path}/dark.npy"]}
    settings = WorkerConfig.from_dict(CURRENT | job | {"flat_field": f"{tmp_path}/flat.npy"} | more)
    settings.save(tmp_path / "job.json")
    worker = Worker(shapeIn=SHAPE)
    worker.set_config(settings)
    worker.output = "raw"
    expected = worker.process(images["frame"])

    assert "axis is 2th_deg" in init(tmp_path, tmp_path / "job.json", "--output", "new/waxs.json").stdout
    assert pyFAI.load(str(tmp_path / "new/waxs.poni")).rot2 == PLACE["rot2"]
    harness.run(
        "scatter", "reduce", "--config", "new/waxs.json", "--output", "o.h5", "frame.npy", cwd=tmp_path
    )
    with h5py.File(tmp_path / "o.h5") as file:
        data = file["entry/tth/data"]
        np.testing.assert_allclose(data["I"][0], expected.intensity, rtol=1e-4)
        np.testing.assert_allclose(data["I_errors"][0], expected.sigma, rtol=1e-3)


@pytest.mark.parametrize(
    "job",
    [
        {"poni": "old.poni", "method": "splitpixel"},
        PLACE | {"poni": "/gone.poni", "detector": "pilatus100k", "pixel1": 1e-4, "method": "full_csr"},
        GEOMETRY | {"version": 2, "method": "full_csr_ocl"},
        GEOMETRY | {"version": 3, "method": ["full", "csr", "opencl"], "opencl_device": [0, 0]},
        {"version": 4, "poni": GEOMETRY | {"poni_version": 2}, "method": ["full", "lut", "cython"]},
    ],
    ids=["1 with a file", "1", "2", "3", "4"],
)
def test_older_versions(tmp_path, job):
    np.save(tmp_path / "mask.npy", np.zeros(SHAPE, np.int8))
    pyFAI.load(GEOMETRY).save(str(tmp_path / "old.poni"))
    init(tmp_path, SWITCHED | job)
    config = written(tmp_path)
    assert config["corrections"] == {"mask": "mask.npy", "solid_angle": False, "polarization": 0.95}
    expected = {"name": "q", "bins": 200, "unit": "q_A^-1", "split": "full", "errors": "poisson"}
    assert config["integrations"] == [expected | {"radial_range": [0.5, 2.5]}]
    assert pyFAI.load(str(tmp_path / config["geometry"])).get_config() == pyFAI.load(GEOMETRY).get_config()


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({"nbpt_azim": 36}, None),
        ({"nbpt_azim": 36, "chi_discontinuity_at_0": True}, [0, 360]),
        ({"azimuth_range": [170, -170]}, [170, 190]),
        ({"azimuth_range": [350, 10]}, [-10, 10]),
        ({"azimuth_range": [-np.inf, np.inf]}, None),
    ],
)
def test_azimuth_ranges(tmp_path, job, expected):
    init(tmp_path, CURRENT | job)
    (integration,) = written(tmp_path)["integrations"]
    assert integration.get("azimuth_range") == expected
    assert integration.get("azimuth_bins") == job.get("nbpt_azim")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("version", 6),
        ("error_model", "variance"),
        ("integrator_method", "medfilt1d_legacy"),
        ("integrator_class", "FiberIntegrator"),
        ("extra_options", {"thres": 3}),
        ("normalization_factor", -2.5),
        ("polarization_description", [0.9, 0.5]),
        ("method", ["pseudo", "histogram", "cython"]),
        ("unit", "qx_nm^-1"),
        ("radial_range", [None, 5]),
        ("dark_current", ["a.edf", "b.edf"]),
        ("mask_file", "gone.edf"),
        ("absorption", "a.edf"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, key, value):
    result = init(tmp_path, CURRENT | {key: value}, check=False)
    assert result.returncode == 1
    assert key in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["job.json"]


def test_a_monitors_name_makes_every_frame_need_one(tmp_path):
    assert '--value monitor=KEY` with the key "I0"' in init(tmp_path, CURRENT | {"monitor_name": "I0"}).stdout
    assert written(tmp_path)["corrections"]["monitor"] is True


@pytest.mark.parametrize("name", ["scatterd.json", "scatterd.poni"])
def test_no_file_is_replaced_unasked(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert "--force" in init(tmp_path, CURRENT, check=False).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"job.json", name}
    assert (tmp_path / name).read_text() == "mine"

    init(tmp_path, CURRENT, "--force")
    assert written(tmp_path)["geometry"] == "scatterd.poni"
    assert init(tmp_path, CURRENT, "--force", "--output", "job.json", check=False).returncode == 1
    assert json.loads((tmp_path / "job.json").read_text()) == CURRENT


def test_every_name_and_alias_of_pyfai_has_its_shape_or_is_refused(tmp_path):
    """A mask that fits no detector makes `scatter init` say what shape the detector has."""
    np.save(tmp_path / "mask.npy", np.zeros((7, 11), np.int8))
    for name, kind in pyFAI.detectors.Detector.registry.items():
        if name == "detector":
            continue
        job = CURRENT | {"poni": GEOMETRY | {"detector": name}, "mask_file": "mask.npy"}
        irregular = kind.__name__.startswith(IRREGULAR)
        expected = "is not supported by name" if irregular else "is {} x {}".format(*kind().shape)
        assert expected in init(tmp_path, job, check=False).stderr, name
