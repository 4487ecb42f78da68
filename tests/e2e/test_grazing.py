"""Maps and line cuts at grazing incidence, against pyFAI's FiberIntegrator."""

import json
import math
from pathlib import Path
from typing import Any

import h5py
import harness
import numpy as np
import pyFAI
import pytest
from harness import Daemon, Json
from numpy.typing import NDArray
from pyFAI.worker import WorkerFiber

from scatterd import Result

SHAPE = (90, 110)
FRAME = np.random.default_rng(1).poisson(np.add.outer(np.arange(90), 2 * np.arange(110)) + 5).astype(np.int32)
GRAZING = {"incidence_deg": 1.5, "tilt_deg": -7.0, "sample_orientation": 1}
Q = ("qip_nm^-1", "qoop_nm^-1")
UNITS = [
    Q,
    ("qoop_A^-1", "qip_A^-1"),
    ("qtot_nm^-1", "chigi_deg"),
    ("chigi_rad", "qtot_A^-1"),
    ("exit_angle_horz_deg", "exit_angle_vert_deg"),
    ("exit_angle_vert_rad", "exit_angle_horz_rad"),
    ("scattering_angle_horz_rad", "scattering_angle_vert_rad"),
    ("qxgi_nm^-1", "qygi_nm^-1"),
    ("qzgi_A^-1", "qxgi_A^-1"),
]


@pytest.fixture
def poni(tmp_path: Path) -> Path:
    place: Json = {"distance": 0.02, "centre": (20.3, 47.7), "rotations": (0.03, -0.05, 0.02)}
    return harness.write_poni(tmp_path / "a.poni", SHAPE, **place)


def map_of(name: str, units: tuple[str, str] = Q, **grazing: float) -> Json:
    axes = {"unit": units[0], "bins": 37, "second_axis": {"unit": units[1], "bins": 29}}
    return {"name": name, "grazing": GRAZING | grazing} | axes


def cut_of(name: str, units: tuple[str, str], band: list[float]) -> Json:
    return map_of(name, units) | {"second_axis": {"unit": units[1], "range": band}}


def pyfai_result(poni: Path, integration: Json, frame: NDArray = FRAME) -> Any:
    """pyFAI's map, or its line cut, for an integration of a config."""
    second, grazing = integration["second_axis"], integration["grazing"]
    integrator = pyFAI.load(str(poni), type_="FiberIntegrator")
    options = {
        "npt_ip": integration["bins"],
        "unit_ip": integration["unit"],
        "ip_range": integration.get("radial_range"),
        "npt_oop": second.get("bins", 20_000),
        "unit_oop": second["unit"],
        "oop_range": second.get("range"),
        "incident_angle": math.radians(grazing["incidence_deg"]),
        "tilt_angle": math.radians(grazing["tilt_deg"]),
        "sample_orientation": grazing["sample_orientation"],
        "method": (integration.get("split", "no"), "csr", "cython"),
    }
    if "bins" in second:
        return integrator.integrate2d_fiber(frame, **options)
    return integrator.integrate1d_fiber(frame, vertical_integration=False, **options)


def reduced(folder: Path, config: Json, output: str = "reduced.h5") -> Path:
    np.save(folder / "frame.npy", FRAME)
    return harness.run_reduce(folder, config, folder / "frame.npy", output=output)


def check_bins(count: NDArray, intensity: NDArray, theirs: Any, has_range: bool = False) -> None:
    """pyFAI rounds positions to float32, so a pixel on an edge may be in the next bin.

    It also puts the pixels that are less than a bin below a given range into the first bin.
    """
    same = count == theirs.count
    assert count.sum() > 100
    assert np.abs(count - theirs.count)[(slice(int(has_range), None),) * count.ndim].sum() <= 4
    np.testing.assert_allclose(intensity[same], theirs.intensity[same], rtol=1e-5)


def check_file(path: Path, poni: Path, integration: Json) -> None:
    theirs = pyfai_result(poni, integration)
    with h5py.File(path) as file:
        data = file["entry"][integration["name"]]["data"]
        check_bins(data["count"][0], data["I"][0], theirs, "radial_range" in integration)
        axes = {"radial_axis": theirs[0]}
        if "bins" in integration["second_axis"]:
            axes = {"radial_axis": theirs.inplane, "second_axis": theirs.outofplane}
        for name, axis in axes.items():
            np.testing.assert_allclose(data[name], axis, atol=1e-5 * np.ptp(axis))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_maps_are_pyfais_in_every_orientation(tmp_path: Path, poni: Path, orientation: int) -> None:
    maps = [map_of(f"m{i}", units, sample_orientation=orientation) for i, units in enumerate(UNITS)]
    path = reduced(tmp_path, {"geometry": poni, "integrations": maps})
    for integration in maps:
        check_file(path, poni, integration)


@pytest.mark.parametrize("orientation", [1, 2, 4])
def test_a_turned_detector_gives_pyfais_map(tmp_path: Path, orientation: int) -> None:
    poni = harness.write_poni(tmp_path / "a.poni", SHAPE, distance=0.02, orientation=orientation)
    integration = map_of("map", sample_orientation=6)
    check_file(reduced(tmp_path, {"geometry": poni, "integrations": [integration]}), poni, integration)


def test_ranges_and_line_cuts_are_pyfais(tmp_path: Path, poni: Path) -> None:
    window = {"radial_range": [-12, 20], "second_axis": {"unit": Q[1], "bins": 20, "range": [2, 25]}}
    integrations = [
        map_of("window") | window,
        cut_of("in_plane", Q, [1, 4]),
        cut_of("rod", (Q[1], Q[0]), [5, 9]) | {"radial_range": [0, 25]},
        cut_of("sector", ("qtot_nm^-1", "chigi_deg"), [20, 50]),
        cut_of("pole", ("chigi_deg", "qtot_nm^-1"), [10, 14]),
    ]
    path = reduced(tmp_path, {"geometry": poni, "integrations": integrations})
    for integration in integrations:
        check_file(path, poni, integration)
    with h5py.File(path) as file:
        assert [name for name in ("window", "rod", "sector") if "definition" in file["entry"][name]] == [
            "sector"
        ]


def test_boxes_are_pyfais_away_from_the_wedge(tmp_path: Path, poni: Path) -> None:
    side = {"radial_range": [14, 26], "second_axis": {"unit": Q[1], "bins": 29, "range": [-5, 12]}}
    integration = map_of("map") | side | {"split": "bbox"}
    theirs = pyfai_result(poni, integration)
    with h5py.File(reduced(tmp_path, {"geometry": poni, "integrations": [integration]})) as file:
        for ours, expected in (("count", theirs.count), ("I", theirs.intensity)):
            np.testing.assert_allclose(
                file["entry/map/data"][ours][0, 1:-1, 1:-1], expected[1:-1, 1:-1], rtol=1e-3
            )


@pytest.mark.parametrize("units", [Q, ("qtot_nm^-1", "chigi_deg")])
def test_split_pixels_fill_all_but_the_missing_wedge(
    tmp_path: Path, poni: Path, units: tuple[str, str]
) -> None:
    """pyFAI, given a detector with 8 x 8 pixels for each of ours, shows where the pixels really lie."""
    fine = tmp_path / "fine.poni"
    place: Json = {"distance": 0.02, "centre": (8 * 20.3, 8 * 47.7), "rotations": (0.03, -0.05, 0.02)}
    harness.write_poni(fine, (720, 880), pixel=172e-6 / 8, **place)
    ranges = ([-40, 40], [-20, 40]) if units == Q else ([0, 50], [-180, 180])
    axes = {
        "bins": 120,
        "radial_range": ranges[0],
        "second_axis": {"unit": units[1], "bins": 90, "range": ranges[1]},
    }
    maps = [map_of(split, units) | axes | {"split": split} for split in ("no", "bbox", "full")]
    truth = pyfai_result(fine, maps[0], np.ones((720, 880))).count / 64
    around = np.lib.stride_tricks.sliding_window_view(np.pad(truth, 1), (3, 3)).max((2, 3))
    wedge = (around == 0)[60:80, 55:65] if units == Q else (around == 0)[42:48, 50:80]
    assert wedge.sum() > 20
    with h5py.File(reduced(tmp_path, {"geometry": poni, "integrations": maps})) as file:
        counts = {split: file[f"entry/{split}/data/count"][0] for split in ("no", "bbox", "full")}
    for split, count in counts.items():
        assert count.sum() == pytest.approx(FRAME.size, rel=1e-5)
        assert not count[around == 0].any(), split
    assert counts["bbox"][truth > 0.05].all()
    assert np.abs(counts["full"] - truth).sum() < 0.03 * FRAME.size


def test_the_angle_changes_between_series_and_is_recorded(tmp_path: Path, poni: Path) -> None:
    def check_series(name: str, meta: object, **used: float) -> None:
        daemon.send({"type": "start", "series": name, "meta": meta})
        daemon.send_frames(name, [FRAME])
        daemon.send({"type": "end", "series": name, "frames": 1})
        heard = daemon.until_end(name)
        check_file(daemon.out / heard.end["file"], poni, map_of("map", **used))
        with h5py.File(daemon.out / heard.end["file"]) as file:
            recorded = file["entry/map/reduction/input"]
            assert {key: recorded[key][()] for key in GRAZING} == GRAZING | used

    with Daemon(tmp_path, {"geometry": poni, "integrations": [map_of("map")]}) as daemon:
        check_series("own", {"incidence_deg": 4}, incidence_deg=4)
        check_series("none", None)
        check_series("text", {"incidence_deg": " 2.5", "tilt_deg": 0}, incidence_deg=2.5, tilt_deg=0)
        check_series("bad", {"incidence_deg": "steep"})
        assert 'series "bad" has the config\'s incidence_deg' in daemon.log
        daemon.reload(integrations=[map_of("map", incidence_deg=6)])
        check_series("reloaded", {}, incidence_deg=6)


def test_an_open_series_keeps_its_angle_and_axes_across_a_reload(tmp_path: Path, poni: Path) -> None:
    mask = np.zeros(SHAPE, np.uint8)
    mask[70:] = 1
    np.save(tmp_path / "mask.npy", mask)
    with Daemon(tmp_path, {"geometry": poni, "integrations": [map_of("map")]}) as daemon:
        daemon.send({"type": "start", "series": "s", "meta": {"incidence_deg": 4}})
        daemon.send_frames("s", [FRAME])
        daemon.wait_for(lambda: daemon.stats()["frames"]["done"] == 1, "the first frame")
        daemon.reload(corrections={"mask": "mask.npy"}, integrations=[map_of("map", incidence_deg=9)])
        daemon.send_frames("s", [FRAME], ids=[1])
        daemon.send({"type": "end", "series": "s", "frames": 2})
        before, after = daemon.until_end("s").pattern("map")["count"]
    np.testing.assert_array_equal(after[:15], before[:15])
    assert after.sum() == 70 * SHAPE[1]


def test_sparse_frames_follow_the_angle_too(tmp_path: Path) -> None:
    """They are large and empty enough for the sparse route, which has a matrix of its own."""
    poni = harness.write_poni(tmp_path / "a.poni", (256, 260), distance=0.05)
    frame = np.random.default_rng(2).poisson(0.01, (256, 260)).astype(np.uint16)
    cut = cut_of("rod", (Q[1], Q[0]), [3, 12])
    with Daemon(tmp_path, {"geometry": poni, "integrations": [cut]}) as daemon:
        for angle in (0, 8):
            daemon.send({"type": "start", "series": angle, "meta": {"incidence_deg": angle}})
            daemon.send_frames(str(angle), [frame], "bslz4")
            daemon.send({"type": "end", "series": angle, "frames": 1})
            ours = daemon.until_end(str(angle)).pattern("rod")
            theirs = pyfai_result(poni, cut | {"grazing": GRAZING | {"incidence_deg": angle}}, frame)
            check_bins(ours["count"][0], ours["intensity"][0], theirs)


def test_every_output_names_the_second_axis(tmp_path: Path, poni: Path) -> None:
    fit = {"fits": [{"name": "peak", "range": [-10, 10]}]}
    integration = map_of("map", ("qip_A^-1", "exit_angle_vert_deg")) | {"average": {}, "errors": "poisson"}
    with Daemon(tmp_path, {"geometry": poni, "integrations": [integration]}) as daemon:
        daemon.send({"type": "start", "series": "s", "meta": {"incidence_deg": 3}})
        daemon.send_frames("s", [FRAME])
        daemon.send({"type": "end", "series": "s", "frames": 1})
        heard = daemon.until_end("s")
    path, second = daemon.out / heard.end["file"], heard.on("pattern/map/")[0].arrays["second"]
    for (message,) in (heard.on("pattern/map/"), heard.on("series_average/map/")):
        assert (message.header["unit"], message.header["second_unit"]) == ("qip_A^-1", "exit_angle_vert_deg")
        assert "azimuthal" not in message.arrays
        np.testing.assert_array_equal(message.arrays["second"], second)
    with Result(path) as result:
        np.testing.assert_array_equal(result.pattern("second"), second)

    analysis = harness.write_config(
        tmp_path / "analysis", {"integrations": [{"name": "map", "average": {}} | fit]}
    )
    harness.run("scatter", "analyze", path, "--config", analysis, "--output", tmp_path / "analysed.h5")
    for written in (path, tmp_path / "analysed.h5"):
        with h5py.File(written) as file:
            data = file["entry/map/series_average"]
            assert list(data.attrs["axes"]) == [".", "second_axis", "radial_axis"]
            assert dict(data["second_axis"].attrs) == {"long_name": "exit_angle_vert", "units": "degrees"}
            assert dict(data["radial_axis"].attrs) == {"long_name": "qip", "units": "1/angstrom"}
            assert file["entry/map/reduction/input/incidence_deg"][()] == 3
            assert "definition" not in file["entry/map"]
    with h5py.File(tmp_path / "analysed.h5") as file:
        np.testing.assert_array_equal(file["entry/map_fits/second_axis"], second)

    harness.run("scatter", "export", path, "--dat", tmp_path / "rows", "--sectors", 12, "--unit", "qip_nm^-1")
    (row,) = (tmp_path / "rows").glob(f"*_exit_angle_vert_{str(second[12])[:5]}*.dat")
    assert "Grazing: incidence 3 degrees, tilt -7 degrees, sample orientation 1" in row.read_text()
    pattern = heard.pattern("map")
    filled = pattern["count"][0, 12] > 0
    expected = [10 * pattern["radial"][filled], pattern["intensity"][0, 12, filled]]
    np.testing.assert_allclose(np.loadtxt(row).T[:2], expected, rtol=1e-5)
    for options in (
        ("--dat", "--unit", "2th_deg"),
        ("--atsas",),
        ("--fxye",),
        ("--dat", "--wavelength", "CuKa"),
    ):
        arguments = (options[0], tmp_path / "refused", *options[1:], "--sectors", 12)
        assert (
            "qip_A^-1 is a fibre unit"
            in harness.run("scatter", "export", path, *arguments, check=False).stderr
        )


def test_a_background_of_another_cut_is_refused(tmp_path: Path, poni: Path) -> None:
    near, far = (cut_of("cut", Q, band) | {"radial_range": [-9, 9]} for band in ([1, 4], [5, 8]))
    background = reduced(tmp_path, {"geometry": poni, "integrations": [far]}, "far.h5")
    sample = reduced(tmp_path, {"geometry": poni, "integrations": [near]})
    config = harness.write_config(
        tmp_path, {"integrations": [{"name": "cut", "background": {"file": background}}]}
    )
    for command in (
        ("export", sample, "--dat", tmp_path / "text", "--background", background),
        ("analyze", sample, "--config", config, "--output", tmp_path / "out.h5"),
    ):
        assert "a cut from 5 to 8 qoop_nm^-1" in harness.run("scatter", *command, check=False).stderr


CUT = cut_of("cut", Q, [1, 4])
PHASES = {"phases": [{"name": "ceria", "cif": "ceria.cif"}]}


@pytest.mark.parametrize(
    ("integration", "cause"),
    [
        (CUT | PHASES, "needed for phases, and qip_nm^-1 is a fibre unit"),
        (
            CUT | {"fits": [{"name": "size", "model": "guinier"}]},
            "guinier fit, and qip_nm^-1 is a fibre unit",
        ),
        (map_of("m", ("qtot_nm^-1", "chigi_deg")) | PHASES, "phases are for a curve, not a map"),
        (map_of("m") | {"windows": [{"name": "w", "range": [1, 2]}]}, "windows are for a curve"),
        ({"name": "q", "grazing": GRAZING}, "grazing has no effect on q_nm^-1"),
        ({"name": "q", "unit": "qip_nm^-1", "azimuth_bins": 9}, "takes a second_axis"),
        (map_of("m", ("qip_nm^-1", "qip_A^-1")), "the quantity of the first axis too"),
        (cut_of("cut", Q, [4, 1]), "second_axis.range must go from low to high"),
        (
            map_of("m") | {"bins": 100_000, "second_axis": {"unit": Q[1], "bins": 999}},
            "second_axis.bins must be",
        ),
        (CUT | {"spacing": "log"}, "log spacing needs a radial_range above 0"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(
    tmp_path: Path, poni: Path, integration: Json, cause: str
) -> None:
    config = harness.write_config(tmp_path, {"geometry": poni, "integrations": [integration]})
    np.save(tmp_path / "frame.npy", FRAME)
    arguments = ("--config", config, "--output", tmp_path / "a.h5", tmp_path / "frame.npy")
    refused = harness.run("scatter", "reduce", *arguments, check=False)
    assert refused.returncode != 0
    assert cause in refused.stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"unit_ip": "qip_A^-1", "unit_oop": "qoop_A^-1"},
        {"integration_1d": True, "ip_range": (2, 9)},
        {"integration_1d": True, "vertical_integration": False, "oop_range": (1, 5), "ip_range": (-20, 9)},
    ],
)
def test_init_takes_the_settings_of_pyfais_fibre_worker(tmp_path: Path, poni: Path, settings: Json) -> None:
    angles = {"incident_angle": math.radians(-0.4), "tilt_angle": math.radians(3), "sample_orientation": 7}
    worker = WorkerFiber(
        pyFAI.load(str(poni), type_="FiberIntegrator"), npt_ip=31, npt_oop=23, **angles, **settings
    )
    worker.output = "raw"
    worker.save_config(str(tmp_path / "job.json"))
    # pyFAI does not save this setting.
    saved = json.loads((tmp_path / "job.json").read_text()) | {
        "vertical_integration": worker.vertical_integration
    }
    (tmp_path / "job.json").write_text(json.dumps(saved))
    harness.run("scatter", "init", "job.json", cwd=tmp_path)
    config = json.loads((tmp_path / "scatterd.json").read_text())
    (integration,) = config["integrations"]
    assert integration["grazing"] == {"incidence_deg": -0.4, "tilt_deg": 3, "sample_orientation": 7}
    if settings.get("integration_1d"):
        # With narrow bins across the band, pyFAI takes in no pixel from below it.
        setattr(worker, "npt_ip" if worker.vertical_integration else "npt_oop", 20_000)
    with Result(reduced(tmp_path, config)) as result:
        theirs = worker.process(FRAME)
        check_bins(result.pattern("count")[0], result.pattern()[0], theirs, "radial_range" in integration)


def test_the_simulated_film_shows_its_spots(tmp_path: Path) -> None:
    config, stack = tmp_path / "film.json", tmp_path / "film.h5"
    options = ("--sample", "film", "--side", 256, "--frames", 2)
    truth = harness.run("scatter", "simulate", *options, "--write-config", config, "--output", stack).stdout
    assert "qip 6.981 and qoop 5.027" in truth
    with Result(harness.run_reduce(tmp_path, json.loads(config.read_text()), stack)) as result:
        np.testing.assert_allclose(result.values["p101_center"], 5.027, atol=0.02)
        np.testing.assert_allclose(np.divide(*result.values["p101_area"]), 0.5, rtol=0.1)
        in_plane, out_of_plane = (result.pattern(axis, "map") for axis in ("radial", "second"))
        left = np.where(in_plane < -3, result.pattern("intensity", "map")[1], 0)
    row, column = np.unravel_index(left.argmax(), left.shape)
    np.testing.assert_allclose([in_plane[column], out_of_plane[row]], [-6.981, 5.027], atol=0.15)
