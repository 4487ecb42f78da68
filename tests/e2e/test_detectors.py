"""A daemon with several detectors: topics, files, routes, values, stalls, reloads and stopping."""

import json
import re
from pathlib import Path

import dectris
import harness
import numpy as np
import pytest
import stacks
import two_detectors
from harness import Daemon, Json, free_address
from numpy.testing import assert_allclose, assert_array_equal
from two_detectors import LINKS, MEMBERS, SHAPES, Beamline, check_rows, frames, joined

pytestmark = pytest.mark.usefixtures("scatterd", "scatter")

TOKEN = "a-token-of-some-length"


def test_each_detector_has_its_topics_files_and_routes_and_the_top_covers_all(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    own = {"saxs": {"integrations": [{"name": "q", "bins": 10}]}, "waxs": {"events": {"threshold": 1}}}
    with Beamline(tmp_path, {"access": {"token_file": "token"}}, **own) as daemon:
        assert json.loads(daemon.get("/detectors")) == list(MEMBERS)
        name = json.dumps({"file": str(daemon.out / "day1" / "first.h5")}).encode()
        assert daemon.request("/next_file", "PUT", name, Authorization=f"Bearer {TOKEN}")[0] == 200
        daemon.whole("waxs", "scan", 3, values={"t": [7, 8, 9]})
        assert json.loads(daemon.get("/detectors/waxs/series/scan?wait=100"))["verdict"] == "whole"
        assert daemon.series("scan")["state"] == "open"
        daemon.start("saxs", "scan", 3, meta={"sample": "LaB6"})
        daemon.give("saxs", "scan", [2, 0, 1], values={"x": [2, 0, 1]})
        daemon.end("saxs", "scan", 3)

        named = json.loads(daemon.get("/next_file?wait=100"))["series"]
        assert named == daemon.series("scan") and (named["verdict"], named["totals"]["done"]) == ("whole", 6)
        files = {member: str(daemon.out / member / "day1" / "first.h5") for member in MEMBERS}
        assert {member: own["file"] for member, own in named["detectors"].items()} == files
        both = [daemon.closed(member) for member in MEMBERS][-1][1]
        check_rows(both, ["sw"] * 3)
        assert (both["values/x"].tolist(), both["values/t"].tolist()) == ([0, 1, 2], [7, 8, 9])
        assert json.loads(both["meta"]) == {"sample": "LaB6"}
        topics = {"saxs/pattern/q", "waxs/events"} | {
            f"{m}/{t}" for m in MEMBERS for t in ("start", "pattern/both")
        }
        assert {message.topic for message in daemon.heard} == {f"detectors/{topic}/" for topic in topics}
        assert len({message.header["run"] for message in daemon.heard}) == 1
        for message in daemon.heard:
            if message.topic == "detectors/both/pattern/both/":
                assert_array_equal(message.arrays["intensity"], both["both/data/I"][message.header["ids"]])

        stats = daemon.stats()
        assert (stats["frames"]["done"], stats["verdicts"]["whole"]) == (6, 3)
        assert [own["joined"] for own in stats["detectors"].values()] == [False, False, True]
        assert sorted(series["detector"] for series in json.loads(daemon.get("/series"))) == sorted(MEMBERS)
        metrics = daemon.get("/metrics")
        for member in MEMBERS:
            assert f'scatterd_frames_total{{detector="{member}",state="done"}} 3\n' in metrics
            assert json.loads(daemon.get(f"/detectors/{member}/stats"))["frames"]["done"] == 3
            assert json.loads(daemon.get(f"/detectors/{member}/live/state"))["series"] == "scan"
            assert "<script" in daemon.get(f"/detectors/{member}/")
        kinds = re.findall(r"# TYPE (\S+)", metrics)
        assert len(kinds) == len(set(kinds))
        assert "url=detectors/saxs/" in daemon.get("/") and daemon.request("/detectors/other/stats")[0] == 404
        assert re.search(r"both \(joined\) +3 ", harness.run("scatter", "stats", daemon.http_address).stdout)
        daemon.stop()


def test_one_detector_lists_none(tmp_path):
    with Daemon(tmp_path, {"events": {}}) as daemon:
        assert json.loads(daemon.get("/detectors")) == [] and "detectors" not in daemon.stats()
        assert "detector=" not in daemon.get("/metrics")


def test_late_values_and_monitors_reach_all_detectors(tmp_path):
    sections = {"values": ["x"], "late_values": {"names": ["monitor", "x"], "timeout_s": 100}}
    with Beamline(tmp_path, sections) as daemon:
        for detector in SHAPES:
            daemon.whole(detector, "plain", 2, monitor=[1, 1], values={"x": [0, 0]})
        plain = {member: daemon.closed(member)[1] for member in MEMBERS}
        for detector in SHAPES:
            daemon.whole(detector, "late", 2)
        daemon.send_frames("late", frames("saxs", [0]), link=2)
        late = {"type": "values", "series": "late", "ids": [0, 1], "monitor": [2, 4], "values": {"x": [5, 6]}}
        daemon.send(late, link=2)
        for member in MEMBERS:
            end, result = daemon.closed(member)
            assert (end["verdict"], result["values/x"].tolist()) == ("whole", [5, 6])
            assert_allclose(result["both/data/I"] * [[2], [4]], plain[member]["both/data/I"], rtol=1e-6)
        assert "takes only messages of the type values" in daemon.log


def test_rows_say_who_lacks_a_lost_or_corrupt_frame(tmp_path):
    with Beamline(tmp_path) as daemon:
        daemon.give("saxs", "scan", [0, 1, 2])
        daemon.give("waxs", "scan", [0, 3])
        header = {"type": "frames", "series": "scan", "ids": [2], "shape": SHAPES["waxs"], "dtype": "int32"}
        daemon.send(header | {"encoding": "bslz4"}, b"broken", link=LINKS["waxs"])
        for detector in SHAPES:
            daemon.end(detector, "scan", 5)
        end, both = daemon.closed("both")
        check_rows(both, ["sw", "s", "s", "w", ""])
        assert (
            end["verdict"] == "lost_frames, left_out"
            and "frame 2: waxs has it as corrupt" in end["first_error"]
        )
        assert daemon.series("scan", wait=100)["verdict"] == "lost_frames, left_out"


def test_a_stalled_detector_holds_the_other_up_once_and_is_joined_again_afterwards(tmp_path):
    """Some 30 rows can wait in this memory. If each lot waited anew, the test would time out."""
    length = 3000
    sections = {"joined": joined(2, bins=1000, write={"arrays": ["sum_signal"]}), "limits": {"memory_mb": 16}}
    with Beamline(tmp_path, sections | {"publish": None}) as daemon:
        daemon.start("waxs", "scan", length)
        daemon.give("waxs", "scan", [0])
        daemon.wait_for_done("waxs", 1)
        daemon.start("saxs", "scan", length)
        for first in range(0, length, 100):
            daemon.give("saxs", "scan", range(first, first + 100))
        daemon.end("saxs", "scan", length)
        both = json.loads(daemon.get("/detectors/both/series/scan?wait=100"))
        assert (both["verdict"], both["totals"]["done"]) == ("left_out", length)
        assert json.loads(daemon.get("/detectors/saxs/series/scan?wait=100"))["verdict"] == "whole"
        check_rows(stacks.read(both["file"]), ["sw"] + ["s"] * (length - 1))
        assert daemon.log.count("both has waited 2 s for waxs") == 1

        daemon.give("waxs", "scan", [1])
        daemon.wait_for_log("its frames are too late for both")
        for detector in SHAPES:
            daemon.start(detector, "next", 2)
        for detector in SHAPES:
            daemon.give(detector, "next", [0, 1])
            daemon.end(detector, "next", 2)
        assert daemon.series("next", wait=100)["verdict"] == "whole"


def test_a_detector_that_is_ahead_waits_and_nothing_is_lost(tmp_path):
    sections = {"joined": joined(bins=1000), "limits": {"memory_mb": 16}, "batch": {"frames": 4}}
    # In so little memory, a subscriber that falls behind for a moment is disconnected.
    with Beamline(tmp_path, sections | {"publish": None}) as daemon:
        daemon.whole("saxs", "scan", 300)
        daemon.wait_for(lambda: daemon.stats()["queues"]["both/parts"] >= 30, "parts that wait")
        daemon.wait_for(lambda: daemon.stats()["queues"]["saxs/joiner"] >= 2, "results behind them")
        assert daemon.stats()["queues"]["both/parts"] < 40
        daemon.whole("waxs", "scan", 300)
        both = json.loads(daemon.get("/detectors/both/series/scan?wait=100"))
        check_rows(stacks.read(both["file"]), ["sw"] * 300)
        assert both["verdict"] == "whole"


def test_a_frame_that_comes_after_its_row_is_counted_and_kept_by_its_detector(tmp_path):
    with Beamline(tmp_path, {"joined": joined(0.5)}) as daemon:
        daemon.start("waxs", "scan", 2)
        daemon.give("saxs", "scan", [0])
        daemon.wait_for_done("both", 1)
        daemon.give("waxs", "scan", [0])
        daemon.wait_for_log("frame 0 is too late for its row of both")
        daemon.stop()
    both, waxs = (stacks.read(daemon.out / member / "scan.h5") for member in ("both", "waxs"))
    check_rows(both, ["s"])
    assert (both["ledger/totals/late"], both["ledger/reason"], waxs["ledger/state"][0]) == (1, b"shutdown", 1)


def test_a_stop_lets_the_waiting_rows_go_and_does_not_wait_for_the_timeout(tmp_path):
    sections = {"joined": joined(3600, bins=1000), "limits": {"memory_mb": 16}}
    with Beamline(tmp_path, sections) as daemon:
        daemon.give("waxs", "scan", [0])
        daemon.give("saxs", "scan", range(100))
        daemon.wait_for(lambda: daemon.stats()["queues"]["both/parts"] >= 30, "parts that wait")
        daemon.stop()
    check_rows(stacks.read(daemon.out / "both" / "scan.h5"), ["sw"] + ["s"] * 99)


def stream_of(detector, number, length):
    series = dectris.StreamV2(number, SHAPES[detector], length)
    images = [
        series.image(i, frame.astype(np.uint32)) for i, frame in enumerate(frames(detector, range(length)))
    ]
    return series.name, [(parts, LINKS[detector]) for parts in (series.start(), *images, series.end())]


def test_detectors_that_name_their_own_series_are_paired_in_order(tmp_path):
    with Beamline(tmp_path, {"joined": joined(3)}, "stream_v2") as daemon:
        alone, messages = stream_of("saxs", 1, 2)
        for parts, link in messages:
            daemon.send(*parts, link=link)
        end, both = daemon.closed("both")
        check_rows(both, ["s"] * 2)
        assert end["series"] == alone

        for number in 2, 3:
            (name, saxs), (other, waxs) = (stream_of(d, number + 70 * LINKS[d], 2) for d in SHAPES)
            for pair in zip(waxs, saxs, strict=True):
                for parts, link in pair:
                    daemon.send(*parts, link=link)
            end, both = daemon.closed("both")
            check_rows(both, ["sw"] * 2)
            assert (end["series"], end["verdict"]) == (name, "whole")
            assert both["ledger/source"][0].decode() == f"saxs: {name}; waxs: {other}"


def test_two_thresholds_share_one_socket(tmp_path):
    address, shape = free_address(), SHAPES["saxs"]
    channels = {"low": "threshold_1", "high": "threshold_2"}
    masks = {channel: np.zeros(shape, np.uint32) for channel in channels.values()}
    masks["threshold_2"][:10] = 1
    config = {
        "inputs": None,
        "integrations": [{"name": "q", "bins": 10, "split": "no"}],
        "detectors": [
            {"name": name, "inputs": [{"protocol": "stream_v2", "bind": address, "channel": channel}]}
            for name, channel in channels.items()
        ],
        "joined": joined(),
        "series": {"grace_s": 0.3},
    }
    extra = {"channels": list(masks), "pixel_mask": {key: dectris.cbor_array(m) for key, m in masks.items()}}
    series = dectris.StreamV2(1, shape, 40, extra=extra)
    with Daemon(tmp_path, config, inputs=0) as daemon:
        daemon.pushes = [daemon._sender(address, connect=True)]
        daemon.send(*series.start())
        for i in range(40):
            images = {
                "threshold_1": np.full(shape, 100 + i, np.uint32),
                "threshold_2": np.full(shape, i, np.uint32),
            }
            if i != 38:  # Both ledgers must time out, though only one source reads the socket.
                daemon.send(*series.image(i, images))
        daemon.send(*series.end())
        closed = daemon.series(series.name, wait=100)["detectors"]
        daemon.stop()
    ids = np.where(np.arange(40) == 38, np.nan, np.arange(40))
    expected = {"low": (100 + ids) * 60 * 70, "high": ids * 50 * 70}
    for name, sums in (expected | {"both": sum(expected.values())}).items():
        assert_array_equal(stacks.read(closed[name]["file"])["both/data/sum_signal"].sum(1, float), sums)
        assert (closed[name]["reason"], closed[name]["verdict"]) == ("end", "lost_frames")


def test_a_reload_changes_all_detectors_or_none(tmp_path):
    def revisions():
        stats = daemon.stats()
        return [stats["revision"], *(own["revision"] for own in stats["detectors"].values())]

    def run(series):
        for detector in SHAPES:
            daemon.whole(detector, series, 1)
        return daemon.closed("both")[1]

    with Beamline(tmp_path, {"joined": joined(radial_range=None)}) as daemon:
        saxs, waxs = daemon.config["detectors"]
        before = run("before")
        halved = saxs | {"corrections": {"normalization_factor": 2}}
        daemon.reload(detectors=[halved, waxs | {"corrections": {"mask": "absent.npy"}}])
        assert re.match(r"waxs: .*absent\.npy", daemon.stats()["reload_error"])
        assert revisions() == [0, 0, 0, 0]
        daemon.reload(detectors=[halved, waxs | {"name": "other"}])
        assert "needs a restart" in json.loads(daemon.get("/detectors/waxs/stats"))["reload_error"]
        daemon.reload(detectors=[halved, waxs])
        assert revisions() == [1, 1, 0, 0] and daemon.stats()["reload_error"] is None
        assert run("halved")["both/data/I"][0, 0] == pytest.approx(before["both/data/I"][0, 0] / 2)

        # The range follows waxs, so saxs needs new bins though nothing of its own has changed.
        poni = tmp_path / "waxs.poni"
        poni.write_text(poni.read_text().replace("Distance: 0.012", "Distance: 0.02"))
        daemon.reload(joined=joined(radial_range=None, windows=[{"name": "area", "range": [1, 5]}]))
        moved = run("moved")
        assert moved["both/data/radial_axis"][-1] < 0.9 * before["both/data/radial_axis"][-1]
        assert moved["ledger/verdict"] == b"whole" and moved["values/area"][0] > 0


def test_a_new_distance_within_a_series_changes_that_detectors_solid_angle(tmp_path):
    with Beamline(tmp_path) as daemon:
        for detector in SHAPES:
            daemon.give(detector, "scan", [0])
        daemon.wait_for_done("both", 1)
        poni = tmp_path / "saxs.poni"
        angles = [
            sum(one.solidAngleArray(absolute=True).sum() for one in two_detectors.integrators(tmp_path))
        ]
        poni.write_text(poni.read_text().replace("Distance: 0.05", "Distance: 0.1"))
        angles.append(
            sum(one.solidAngleArray(absolute=True).sum() for one in two_detectors.integrators(tmp_path))
        )
        daemon.reload()
        for detector in SHAPES:
            daemon.give(detector, "scan", [1])
            daemon.end(detector, "scan", 2)
        both = daemon.closed("both")[1]
    assert_allclose(both["both/data/sum_normalization"].sum(1), angles, rtol=1e-5)
    assert both["ledger/revision"].tolist() == [0, 1]


@pytest.mark.parametrize("grazing", [None, {"incidence_deg": 0.3, "sample_orientation": 4}])
def test_a_pattern_on_a_fibre_unit_is_joined_at_the_angles_of_its_series(
    tmp_path: Path, grazing: Json | None
) -> None:
    pattern = joined(unit="qip_nm^-1", radial_range=[-40, 40], grazing=grazing)
    with Beamline(tmp_path, {"joined": pattern}) as daemon:

        def run(series: str, **metas: Json) -> tuple[Json, dict[str, np.ndarray]]:
            for detector in SHAPES:
                daemon.start(detector, series, 2, meta=metas.get(detector, {}))
                daemon.give(detector, series, [0, 1])
                daemon.end(detector, series, 2)
            return daemon.closed("both")

        usual = grazing["incidence_deg"] if grazing else 0
        for i, meta in enumerate([{}, {"incidence_deg": 2}, {}]):
            both = run(f"scan{i}", saxs=meta, waxs=meta)[1]
            check_rows(both, ["sw"] * 2)
            assert both["both/reduction/input/incidence_deg"] == meta.get("incidence_deg", usual)
        check_rows(run("unlike", saxs={"incidence_deg": 2})[1], ["s"] * 2)
        assert "different angles of the sample" in daemon.series("unlike")["detectors"]["both"]["first_error"]


def test_a_start_that_frames_overtook_names_a_file_in_the_detectors_folder(tmp_path: Path) -> None:
    addresses = [free_address() for _ in range(2)]
    saxs = {"inputs": [{"connect": address} for address in addresses], "events": {}}
    sections = {"joined": None, "series": {"grace_s": 60}}
    with Beamline(tmp_path, sections, saxs=saxs, waxs={"events": {}}) as daemon:
        daemon.pushes = [daemon._sender(address, connect=False) for address in addresses] + daemon.pushes
        daemon.send_frames("scan", frames("saxs", [0]), link=1)
        daemon.wait_for_done("saxs", 1)
        daemon.start("saxs", "scan", 1, meta={"file": str(daemon.out / "day1" / "late.h5")})
        daemon.end("saxs", "scan", 1)
        assert daemon.closed("saxs")[0]["file"] == str(daemon.out / "saxs" / "day1" / "late.h5")


def keep(daemon: Daemon, member: str, request: Json) -> tuple[int, str]:
    route, body = f"/detectors/{member}/live/keep", json.dumps(request).encode()
    return daemon.request(route, "POST", body, Authorization=f"Bearer {TOKEN}")


WINDOW = {"name": "peak", "range": [5, 9]}
MASK = {"shape": SHAPES["saxs"], "polygons": [[[0, 0], [9, 0], [9, 9]]]}


@pytest.mark.parametrize("can_save", [True, False])
def test_keep_on_one_page_leaves_what_another_has_kept(tmp_path: Path, can_save: bool) -> None:
    (tmp_path / "token").write_text(TOKEN)
    if not can_save:
        (tmp_path / "config.json.previous").mkdir()  # This stops root too, unlike a file's permissions.
    waxs = {"integrations": [{"name": "q", "bins": 40}]}
    with Beamline(tmp_path, {"access": {"token_file": "token"}}, waxs=waxs) as daemon:
        for member, request in ("saxs", {"mask": MASK}), ("waxs", {"integration": "q", "windows": WINDOW}):
            status, reply = keep(daemon, member, request)
            assert status == 200 and json.loads(reply)["saved"] == can_save, reply
        config = json.loads(daemon.get("/config"))
        assert config["detectors"][0]["corrections"]["mask"] == ["drawn-mask-1.npy"]
        assert config["detectors"][1]["integrations"][0]["windows"] == [WINDOW]

        config["detectors"][0]["events"] = {}
        harness.write_config(tmp_path, config)
        status, reply = keep(daemon, "waxs", {"integration": "q", "windows": WINDOW | {"name": "other"}})
        assert status == 400 and "reload it first" in reply


def test_keep_refuses_what_a_detector_shares_and_says_to_edit_the_file(tmp_path: Path) -> None:
    (tmp_path / "token").write_text(TOKEN)
    sections = {
        "access": {"token_file": "token"},
        "integrations": [{"name": "q", "bins": 40}],
        "corrections": {"mask": stacks.saved(tmp_path, np.zeros(SHAPES["saxs"], np.uint8))},
    }
    waxs = {"corrections": {"mask": stacks.saved(tmp_path, np.zeros(SHAPES["waxs"], np.uint8))}}
    with Beamline(tmp_path, sections, waxs=waxs) as daemon:
        for member, request, cause in [
            ("both", {"integration": "both", "windows": WINDOW}, "both is a joined pattern"),
            ("saxs", {"integration": "both", "windows": WINDOW}, "both is not one of saxs's own"),
            ("saxs", {"integration": "q", "windows": WINDOW}, "q is not one of saxs's own"),
            ("saxs", {"mask": MASK}, "saxs takes its masks from the top"),
        ]:
            status, reply = keep(daemon, member, request)
            assert status == 400 and cause in reply and "config.json by hand" in reply, reply
        assert daemon.stats()["revision"] == 0


def test_a_detector_that_cannot_write_makes_the_daemon_unhealthy_and_is_named(tmp_path):
    with Beamline(tmp_path) as daemon:
        (daemon.out / "waxs").rmdir()
        (daemon.out / "waxs").touch()
        for detector in SHAPES:
            daemon.whole(detector, "scan", 1)
        series = daemon.series("scan", wait=100)
        assert series["verdict"] == "write_failed" and series["write_error"].startswith("waxs: ")
        status, trouble = daemon.request("/healthz")
        assert status == 503 and trouble.startswith("waxs: ")
        assert [daemon.request(f"/detectors/{member}/healthz")[0] for member in MEMBERS] == [200, 503, 200]
        check_rows(stacks.read(series["detectors"]["both"]["file"]), ["sw"])


def test_a_detector_with_no_inputs_stops_the_start(tmp_path):
    own = {"saxs": {"inputs": [{"bind": free_address()}]}}
    path = harness.write_config(
        tmp_path, {"detectors": two_detectors.detectors(tmp_path, **own), "joined": joined()}
    )
    ended = harness.run("scatterd", "--config", path, check=False)
    assert ended.returncode == 78 and "waxs has no `inputs`" in ended.stderr
