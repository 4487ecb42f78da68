"""One field says whether a series is whole, and says the same everywhere."""

import shutil

import h5py
import harness
import numpy as np
import pytest
import stacks
from contract import SHAPE, config, end, frame, send, start, wait_for_total
from harness import Daemon

import scatterd

LATE = {"late_values": {"names": ["monitor", "rotation"], "timeout_s": 0.2}}
AVERAGED = {"integrations": [{"name": "q", "bins": 4, "average": {"frames": 1}}]}


def metric(daemon, name):
    return float(
        next(line for line in daemon.get("/metrics").splitlines() if line.startswith(name)).split()[-1]
    )


@pytest.mark.parametrize(
    ("verdict", "sections", "announced", "ids", "keys"),
    [
        ("whole", {}, 2, [0, 1], {}),
        ("lost_frames", {}, 3, [0, 2], {}),
        ("lost_frames", {}, 2, [0, 1], {"error": ["broken", None]}),
        ("early_end", {}, 600, [0, 1], {}),
        ("bad_monitors", {}, 2, [0, 1], {"monitor": [1, 0]}),
        ("bad_monitors, missing_values", LATE, 2, [0, 1], {}),
        ("left_out", {"events": {"threshold": 1, "max_fill": 0.1}}, 2, [0, 1], {}),
        ("left_out", AVERAGED, 4200, [*range(1, 4200), 0], {}),
        ("part", {"shard": "a"}, 2, [1], {}),
    ],
)
def test_every_report_has_the_same_verdict(tmp_path, verdict, sections, announced, ids, keys):
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        start(daemon, "s", frames=announced)
        send(daemon, "s", ids, **keys)
        end(daemon, "s", max(ids) + 1)
        heard, control = daemon.until_end().end, scatterd.Control(daemon.http_address)
        listed = control.wait_for_series("s", whole=False)
        with scatterd.Result(heard["file"]) as result:
            assert heard["verdict"] == listed["verdict"] == result.verdict == verdict
        words, stats = verdict.split(", "), daemon.stats()
        assert {word for word, count in stats["verdicts"].items() if count} == set(words)
        assert metric(daemon, f'scatterd_verdicts_total{{verdict="{words[0]}"}}') == 1
        bad = metric(daemon, "scatterd_bad_monitors_total")
        assert heard["bad_monitors"] == listed["bad_monitors"] == stats["bad_monitors"] == bad
        if verdict == "whole":
            assert control.wait_for_series("s") == listed
        else:
            with pytest.raises(scatterd.SeriesIncomplete, match=verdict):
                control.wait_for_series("s")


def test_the_verdict_waits_for_late_values_where_no_file_does(tmp_path):
    with Daemon(
        tmp_path, config(tmp_path, write=None, late_values={"names": ["monitor"], "timeout_s": 1})
    ) as daemon:
        send(daemon, "s", [0])
        end(daemon, "s", 1)
        assert daemon.series("s", wait=60)["verdict"] == "bad_monitors"


def test_a_series_with_no_end_or_no_file_is_not_whole(tmp_path):
    with Daemon(tmp_path, config(tmp_path, series={"silence_s": 0.3})) as daemon:
        send(daemon, "open_ended", [0])
        start(daemon, "all_there", frames=1)
        send(daemon, "all_there", [0])
        assert daemon.until_end("open_ended").end["verdict"] == "early_end"
        assert daemon.until_end("all_there").end["verdict"] == "whole"
        shutil.rmtree(daemon.out)
        daemon.out.touch()
        assert daemon.run_series("s", [frame(0)]).end["verdict"] == "write_failed"


def test_no_counter_falls_when_a_good_copy_follows_a_corrupt_frame(tmp_path):
    with Daemon(tmp_path, config(tmp_path)) as daemon:
        send(daemon, "s", [0], error=["broken"])
        send(daemon, "s", [0])
        wait_for_total(daemon, "s", "done", 1)
        assert metric(daemon, 'scatterd_frames_total{state="corrupt"}') == 1
        end(daemon, "s", 1)
        assert daemon.until_end().end["verdict"] == "whole"
        assert metric(daemon, 'scatterd_frames_total{state="corrupt"}') == 1


def test_the_exit_status_of_reduce_follows_the_verdict_when_asked(tmp_path):
    for number in (0, 1, 3):
        np.save(tmp_path / f"a_{number}.npy", frame(number))
    command = [
        "scatter",
        "reduce",
        "--config",
        harness.write_config(tmp_path, config(tmp_path)),
        "--overwrite",
    ]
    command += ["--output", tmp_path / "out.h5"]
    lenient = harness.run(*command, tmp_path / "a_*.npy")
    assert "verdict: lost_frames" in lenient.stdout and "--strict" in lenient.stderr
    assert harness.run(*command, "--strict", tmp_path / "a_*.npy", check=False).returncode == 1
    assert "verdict: whole" in harness.run(*command, "--strict", tmp_path / "a_[01].npy").stdout


def test_parts_merge_into_a_whole_and_a_file_of_the_first_release_gets_a_verdict(tmp_path):
    stack = stacks.saved(tmp_path, np.ones((4, *SHAPE), "u2"))
    for rank in (0, 1):
        harness.run_reduce(tmp_path, config(tmp_path), stack, "--rank", f"{rank}/2", "--strict")
    parts = sorted(tmp_path.glob("reduced.*"))
    assert [stacks.read(part)["ledger/verdict"] for part in parts] == [b"part"] * 2
    with h5py.File(parts[0], "r+") as file:
        del file["entry/ledger/verdict"]
    for name, chosen, verdict in (("all.h5", parts, "whole"), ("half.h5", parts[:1], "lost_frames")):
        harness.run("scatter", "merge", *chosen, "--output", tmp_path / name)
        assert stacks.read(tmp_path / name)["ledger/verdict"].decode() == verdict
    with scatterd.Result(parts[0]) as result:
        assert result.verdict == "lost_frames"
