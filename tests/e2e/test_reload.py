"""SIGHUP: geometry and corrections switch at a frame boundary, and everything else with the next series."""

import socket
import threading

import harness
import numpy as np
import pyFAI
import pytest
import stacks
from contract import SHAPE, check, config, end, frame, send, start, wait_for_total
from dectris import StreamV2
from harness import Daemon, write_poni

from scatterd import Result


def masked(seed):
    return np.random.default_rng(seed).random(SHAPE) < 0.3


def built(daemon):
    return daemon.stats()["profile"]["prepare_matrix"]["count"]


def test_a_reload_under_load_loses_nothing_and_each_frame_says_what_it_got(tmp_path):
    masks = [np.zeros(SHAPE, bool)]
    settings = config(
        tmp_path, integrations=[{"name": "q", "bins": 12, "split": "no", "radial_range": [0, 9]}]
    )
    with Daemon(tmp_path, settings) as daemon:
        sent, stop = [0], threading.Event()

        def stream():
            while not stop.wait(0.002):
                send(daemon, "s", range(sent[0], sent[0] + 5))
                sent[0] += 5

        def wait_for_more():
            mark = sent[0] + 20
            daemon.wait_for(lambda: daemon.stats()["frames"]["done"] > mark, "more frames")

        sender = threading.Thread(target=stream)
        sender.start()
        try:
            for seed in range(1, 5):
                wait_for_more()
                masks.append(masked(seed))
                daemon.reload(corrections={"solid_angle": False, "mask": stacks.saved(tmp_path, masks[-1])})
            wait_for_more()
        finally:
            stop.set()
            sender.join()
        end(daemon, "s", sent[0])
        heard = daemon.until_end("s")
    assert (heard.end["reason"], heard.end["totals"]["done"]) == ("complete", sent[0])
    with Result(heard.end["file"]) as result:
        revision = result.revision.astype(int)
        assert set(revision) == set(range(5)) and (np.diff(revision) >= 0).all()
        expected = [frame(i)[~masks[number]].sum() for i, number in enumerate(revision)]
        assert result.pattern("sum_signal").sum(1).tolist() == expected
        for i, number in enumerate(revision):
            np.testing.assert_array_equal(
                result.events(i)[0], np.flatnonzero((frame(i) >= 10) & ~masks[number])
            )
        assert len({record["checksums"].get("mask") for record in result.revisions.values()}) == 5
        assert result.revisions[4]["config"]["corrections"]["mask"] == str(
            daemon.config["corrections"]["mask"]
        )
    for topic in ("pattern/q/", "events/"):
        assert [number for m in heard.on(topic) for number in m.header["revision"]] == revision.tolist()


@pytest.mark.parametrize("cake", [{}, {"azimuth_bins": 5}])
def test_an_open_series_keeps_its_axes_and_the_new_geometry_is_binned_on_them(tmp_path, cake):
    place = {"centre": (-8, -5)}  # so that the detector covers only some azimuths
    settings = config(tmp_path, integrations=[{"name": "q", "bins": 12, "split": "no"} | cake])
    poni = write_poni(settings["geometry"], SHAPE, **place)
    with Daemon(tmp_path, settings) as daemon:
        send(daemon, "s", [0])
        wait_for_total(daemon, "s", "done", 1)
        write_poni(poni, SHAPE, centre=(-3, -9), wavelength=1.2e-10)
        daemon.reload(integrations=[{"name": "other", "bins": 7, "average": {}}], events=None)
        send(daemon, "s", [1])
        end(daemon, "s", 2)
        heard, following = daemon.until_end("s"), daemon.run_series("next", [frame(0)])
    before, after = heard.on("pattern/q/")
    assert (before.header["wavelength"], after.header["wavelength"]) == (1e-10, 1.2e-10)
    assert len(heard.on("events/")) == 2
    reference = pyFAI.load(str(poni))
    positions, edges = [], []
    for axis, unit in (("azimuthal", "chi_deg"), ("radial", "q_nm^-1"))[not cake :]:
        centres = before.arrays[axis]
        np.testing.assert_array_equal(after.arrays[axis], centres)
        positions.append(reference.center_array(SHAPE, unit).ravel())
        edges.append(centres[0] + np.diff(centres).mean() * (np.arange(len(centres) + 1) - 0.5))
    wanted, _ = np.histogramdd(positions, edges, weights=frame(1).ravel())
    assert 0 < wanted.sum() < frame(1).sum()
    np.testing.assert_array_equal(after.arrays["sum_signal"][0], wanted)
    assert {m.topic for m in following.messages} == {
        "start/",
        "pattern/other/",
        "series_average/other/",
        "end/",
    }
    assert stacks.read(following.end["file"])["other/data/I"].shape == (1, 7)


def test_any_changed_input_changes_the_next_result_and_none_rebuilds_nothing(tmp_path):
    images = {
        role: stacks.saved(tmp_path, np.ones(SHAPE) * (role != "mask")) for role in ("mask", "dark", "flat")
    }
    changes = [
        lambda: write_poni(tmp_path / "geometry.poni", SHAPE, wavelength=2e-10),
        lambda: np.save(images["mask"], masked(1)),
        lambda: np.save(images["dark"], np.full(SHAPE, 2)),
        lambda: np.save(images["flat"], np.full(SHAPE, 3)),
        lambda: images.update(polarization=1),
        lambda: images.update(dummy=5),
    ]
    with Daemon(tmp_path, config(tmp_path, corrections=images)) as daemon:
        send(daemon, "s", [0])
        for number, change in enumerate(changes, 1):
            wait_for_total(daemon, "s", "done", number)
            matrices = built(daemon)
            daemon.reload()
            assert (daemon.stats()["revision"], built(daemon)) == (number - 1, matrices)
            change()
            daemon.reload()
            daemon.send_frames("s", [frame(0)], ids=[number])
        end(daemon, "s", len(changes) + 1)
        rows = daemon.until_end("s").pattern("q")["intensity"]
        assert len({row.tobytes() for row in rows}) == len(changes) + 1
        matrices = built(daemon)
        daemon.reload(events={"threshold": 3})
        assert (
            len(daemon.run_series("t", [frame(0)]).events()[0][0])
            == ((frame(0) >= 3) & (frame(0) != 5) & ~masked(1)).sum()
        )
        assert built(daemon) == matrices


def test_a_bad_config_leaves_the_old_one_running_and_says_why(tmp_path):
    good = config(tmp_path)
    wrong = [
        ({"corections": {}}, "corrections"),
        ({"geometry": "absent.poni"}, "absent.poni"),
        ({"corrections": {"mask": stacks.saved(tmp_path, np.ones((3, 4)))}}, "3 x 4"),
        ({"integrations": [{"name": "q", "windows": [{"name": "w", "range": [80, 90]}]}]}, "window"),
        (
            {"batch": {"frames": 3}, "write": None},
            "batch, write needs a restart",
        ),
        ({"write": {"directory": "config.json/out"}}, "cannot write into the folder"),
    ]
    with Daemon(tmp_path, good) as daemon:
        original = dict(daemon.config)
        for number, (sections, cause) in enumerate(wrong):
            daemon.config = dict(original)
            daemon.reload(**sections)
            stats = daemon.stats()
            assert cause in stats["reload_error"] and cause in daemon.log and stats["revision"] == 0
            send(daemon, "s", [number])
        assert "scatterd_config_refused 1" in daemon.get("/metrics") and daemon.request("/healthz")[0] == 200
        end(daemon, "s", len(wrong))
        check(daemon.until_end("s"), "complete", "d" * len(wrong))
        daemon.config = original
        daemon.reload()
        assert daemon.stats()["reload_error"] is None


def test_a_reload_rescues_a_series_whose_mask_did_not_fit(tmp_path):
    series, image = StreamV2(1, SHAPE, frames=2), frame(0, "uint16")
    settings = config(tmp_path, geometry=None, corrections={"mask": stacks.saved(tmp_path, np.zeros((5, 5)))})
    with Daemon(tmp_path, settings, "stream_v2") as daemon:
        daemon.send(*series.start())
        daemon.send(*series.image(0, image))
        wait_for_total(daemon, series.name, "corrupt", 1)
        daemon.reload(corrections={"mask": stacks.saved(tmp_path, masked(1))})
        daemon.send(*series.image(1, image))
        daemon.send(*series.end())
        pattern = daemon.until_end(series.name).pattern("q")
    assert pattern["ids"].tolist() == [1] and pattern["sum_signal"].sum() == image[~masked(1)].sum()


def test_a_series_with_g2_keeps_its_pixels(tmp_path):
    settings = config(tmp_path, xpcs={"regions": stacks.saved(tmp_path, np.ones(SHAPE))})
    with Daemon(tmp_path, settings) as daemon:
        start(daemon, "s")
        send(daemon, "s", [0])
        wait_for_total(daemon, "s", "done", 1)
        daemon.reload(corrections={"mask": stacks.saved(tmp_path, masked(1))})
        assert "keeps its geometry and corrections: its g2" in daemon.log
        send(daemon, "s", [1])
        end(daemon, "s", 2)
        check(daemon.until_end("s"), "complete", "dd")
        assert daemon.run_series("t", [frame(0)]).pattern("q")["count"].sum() == (~masked(1)).sum()


def test_systemd_hears_of_a_reload_and_of_its_end_even_if_it_is_refused(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notices"))
        systemd.settimeout(harness.PATIENCE_S)
        with Daemon(tmp_path, config(tmp_path), env={"NOTIFY_SOCKET": str(tmp_path / "notices")}) as daemon:
            daemon.reload(geometry="absent.poni")
            notices = (notice for notice in iter(lambda: systemd.recv(4096), None) if b"STATUS" not in notice)
            assert [next(notices) for _ in range(3)] == [b"READY=1", b"RELOADING=1", b"READY=1"]


def test_a_file_that_changes_between_series_makes_a_new_revision(tmp_path):
    mask = stacks.saved(tmp_path, masked(1))
    with Daemon(tmp_path, config(tmp_path, corrections={"mask": mask})) as daemon:
        revisions = []
        for step in ("first", "changed file", "same file", "reload"):
            if step == "changed file":
                np.save(mask, masked(2))
            if step == "reload":
                daemon.reload(events={"threshold": 3})
            revisions += stacks.read(daemon.run_series("s", [frame(0)]).end["file"])[
                "ledger/revision"
            ].tolist()
        assert revisions == [0, 1, 1, 2] and daemon.stats()["revision"] == 2
