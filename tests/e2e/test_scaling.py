"""Several devices, daemons and ranks give the same bits as one; and the lines of a scan stack."""

import contextlib
import os
import shutil
import subprocess

import h5py
import harness
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
import stacks
from contract import SHAPE, check, config, end, frame, send, start
from dectris import StreamV2
from harness import Daemon, Process, free_address, run

from scatterd import Result

INTEGRATIONS = [
    {"name": "q", "bins": 30, "errors": "poisson", "windows": [{"name": "peak", "range": [0.5, 1.5]}]},
    {"name": "cake", "bins": 6, "azimuth_bins": 4, "write": {"every": 3}},
]


def science(folder, **sections):
    return config(folder, integrations=INTEGRATIONS, corrections={"polarization": 0.9}) | sections


def assert_same_bits(merged_path, single_path):
    merged, single = stacks.read(merged_path), stacks.read(single_path)
    compared = [
        key for key in single if "data/" in key or key in ("values/peak", "events/length", "ledger/state")
    ]
    assert len(compared) > 14 and (single["ledger/state"] == 1).all()
    for key in compared:
        assert (merged[key].shape, merged[key].tobytes()) == (single[key].shape, single[key].tobytes()), key
    for i in range(len(single["ledger/state"])):
        np.testing.assert_array_equal(stacks.events_of(merged, i), stacks.events_of(single, i))
    assert merged["ledger/totals/done"] == merged["ledger/length"] == single["ledger/length"]
    assert merged["ledger/totals/not_taken"] == 0


@pytest.mark.parametrize("count", [40, 1500])  # virtual datasets, and copies
def test_two_daemons_on_one_stream_merge_to_the_same_bits_as_one(tmp_path, count):
    series = StreamV2(3, SHAPE, frames=count, mask=np.eye(*SHAPE, dtype=np.uint32))
    messages = [series.start(), *(series.image(i, frame(i, "uint16")) for i in range(count)), series.end()]
    settings = science(tmp_path, geometry=None, write={"directory": tmp_path / "out", "frames": True})
    with contextlib.ExitStack() as stack:
        single = stack.enter_context(Daemon(tmp_path / "one", settings, "stream_v2"))
        for message in messages:
            single.send(*message)
        single.until_end()

        detector = single._sender(source := free_address(), connect=False)
        addresses = {name: free_address() for name in "ab"}
        deal = [word for address in addresses.values() for word in ("--deal", address)]
        tee = stack.enter_context(Process(tmp_path / "tee", "scatter", "tee", "--detector", source, *deal))
        shards = []
        for name, address in addresses.items():
            own = {"shard": name, "inputs": [{"protocol": "stream_v2", "connect": address}]}
            shards.append(stack.enter_context(Daemon(tmp_path / name, settings | own, inputs=0)))
            shards[-1].wait_for_log("has a sender")
        for message in messages:
            detector.send_multipart(message)
        ends = [shard.until_end().end for shard in shards]
        tee.stop()
    assert all(report["totals"]["done"] > 0 for report in ends)
    assert [os.path.basename(report["file"]) for report in ends] == [
        f"{series.name}.{name}.h5" for name in "ab"
    ]
    run("scatter", "merge", *(report["file"] for report in ends), "--output", tmp_path / "whole.h5")
    assert_same_bits(tmp_path / "whole.h5", tmp_path / "out" / f"{series.name}.h5")


def test_many_short_runs_are_copied_with_their_gaps(tmp_path):
    count, settings = 1200, science(tmp_path, write={"directory": tmp_path, "frames": True})
    for name, ids in {"a": range(0, count, 2), "b": range(1, count, 2), "all": range(count)}.items():
        with Daemon(tmp_path / name, settings | {"shard": name}) as daemon:
            send(daemon, "s", [i for i in ids if i != 7])
            end(daemon, "s", count)
            daemon.until_end("s")
    run("scatter", "merge", *tmp_path.glob("s.?.h5"), "--output", tmp_path / "whole.h5")
    merged, single = stacks.read(tmp_path / "whole.h5"), stacks.read(tmp_path / "s.all.h5")
    for key in ("q/data/I", "cake/data/I", "data/data", "values/peak", "ledger/state"):
        np.testing.assert_array_equal(merged[key], single[key])
    np.testing.assert_array_equal(stacks.events_of(merged, 1199), stacks.events_of(single, 1199))
    (tmp_path / "s.b.h5").unlink()
    with Result(tmp_path / "whole.h5") as whole:
        np.testing.assert_array_equal(whole.pattern(integration="q"), single["q/data/I"])
        with pytest.raises(FileNotFoundError, match=r"s\.b\.h5"):
            whole.events(1)


def test_an_absent_daemon_holds_nothing_up_and_gets_the_start_and_end_later(tmp_path):
    source, here, away = free_address(), free_address(), free_address()

    def shard(name, address):
        return Daemon(
            tmp_path / name,
            config(tmp_path, shard=name, inputs=[{"connect": address}], publish=None),
            inputs=0,
        )

    with Process(tmp_path / "tee", "scatter", "tee", "--detector", source, "--deal", here, "--deal", away):
        with shard("a", here) as daemon:
            daemon.pushes = [daemon._sender(source, connect=False)]
            start(daemon, "s")
            for i in range(50):
                send(daemon, "s", [i])
            end(daemon, "s", 50)
            assert daemon.series("s", harness.PATIENCE_S)["totals"]["done"] == 50
        with shard("b", away) as daemon:
            assert daemon.series("s", harness.PATIENCE_S)["totals"]["missing"] == 50


@pytest.fixture
def job(tmp_path):
    frames = stacks.saved(tmp_path, np.array([frame(i) for i in range(41)]))
    single = harness.run_reduce(tmp_path, science(tmp_path), frames)
    return ["reduce", "--config", tmp_path / "config.json", frames, "--output", tmp_path / "part.h5"], single


def merged_ranks(folder, count):
    parts = sorted(folder.glob("part*.h5"))
    assert [path.name for path in parts] == [f"part.rank{rank}.h5" for rank in range(count)]
    assert [stacks.read(path)["ledger/totals/done"] for path in parts] == np.diff(
        np.arange(count + 1) * 41 // count
    ).tolist()
    run("scatter", "merge", *parts, "--output", folder / "whole.h5")
    return folder / "whole.h5"


@pytest.mark.skipif(shutil.which("mpirun") is None, reason="needs mpirun")
@pytest.mark.slow
def test_two_mpirun_ranks_merge_to_the_same_bits_as_one(tmp_path, job):
    arguments, single = job
    launch = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "plm_rsh_agent",
        "false",
        "-n",
        "2",
    ]
    subprocess.run(
        [*launch, harness.BIN / "scatter", *arguments, "--split"], check=True, timeout=harness.PATIENCE_S
    )
    assert_same_bits(merged_ranks(tmp_path, 2), single)


def test_slurms_variables_give_the_rank_but_split_nothing_unasked(tmp_path, job):
    arguments, single = job
    for rank in range(3):
        task = os.environ | {
            "SLURM_PROCID": str(rank),
            "SLURM_STEP_NUM_TASKS": "3",
            "SLURM_LOCALID": str(rank),
        }
        run("scatter", *arguments, *(["--split"] if rank else ["--rank", "0/3"]), env=task)
    assert_same_bits(merged_ranks(tmp_path, 3), single)
    assert "--split shares" in run("scatter", *arguments, env=task).stderr
    assert_same_bits(tmp_path / "part.h5", single)
    assert "ranks count from 0" in run("scatter", *arguments, "--rank", "3/3", check=False).stderr


def test_what_cannot_be_split_by_frame_is_refused(tmp_path):
    xpcs = config(tmp_path, xpcs={"regions": stacks.saved(tmp_path, np.ones(SHAPE))})
    average = config(tmp_path, integrations=[{"name": "q", "average": {}}])
    assert "live g2" in stacks.refusal(tmp_path, xpcs | {"shard": "a"})
    assert "live g2" in stacks.refusal(tmp_path, xpcs | {"devices": [{}, {}]})
    assert "average cannot be split" in stacks.refusal(tmp_path, average | {"shard": "a"})
    frames = stacks.saved(tmp_path, np.array([frame(0)] * 2))
    arguments = ["--config", harness.write_config(tmp_path, xpcs), frames, "--output", tmp_path / "a.h5"]
    assert "live g2" in run("scatter", "reduce", *arguments, "--rank", "0/2", check=False).stderr


def test_two_devices_share_the_batches(tmp_path):
    """On a machine with one device, it is opened twice."""
    sections = {"devices": [{"type": harness.DEVICE}] * 2, "batch": {"frames": 4}, "images": {"every": 7}}
    with Daemon(tmp_path, config(tmp_path, **sections)) as daemon:
        heard = daemon.run_series("s", [frame(i) for i in range(200)])
        check(heard, "complete", "d" * 200)
        given = [device["frames"] for device in daemon.stats()["devices"]]
        assert sum(given) == 200 and min(given) > 0
        np.testing.assert_array_equal(
            stacks.read(heard.end["file"])["images/data"], [frame(i) for i in range(0, 200, 7)]
        )
        daemon.reload(corrections={"solid_angle": False, "mask": stacks.saved(tmp_path, np.eye(*SHAPE))})
        counts = daemon.run_series("t", [frame(0)] * 40).pattern("q")["count"].sum(1)
        assert set(counts) == {np.prod(SHAPE) - SHAPE[0]}
        daemon.stop()


def test_the_lines_of_a_scan_stack_in_their_natural_order(tmp_path):
    lines = {9: [0, 1, 2], 10: [0, 2], 11: [], 100: [0, 1, 2, 3]}
    with Daemon(tmp_path, science(tmp_path)) as daemon:
        for line, ids in lines.items():
            for i in ids:
                daemon.send_frames(f"line_{line}", [frame(line + i)], ids=[i], values={"rotation": [line]})
            end(daemon, f"line_{line}", max(ids, default=-1) + 1)
            daemon.until_end()
    summary = run(
        "scatter", "merge", "--stack", *sorted(daemon.out.glob("*.h5")), "--output", tmp_path / "scan.h5"
    ).stdout
    assert "4 lines of 4 rows, 9 done, 7 missing" in summary
    with Result(tmp_path / "scan.h5") as scan:
        assert scan.pattern(integration="cake").shape == (4, 4, 4, 6)
        assert [np.flatnonzero(done).tolist() for done in scan.done] == list(lines.values())
        assert (np.isnan(scan.pattern(integration="q")).all(2) == ~scan.done).all()
        for row, (line, ids) in enumerate(lines.items()):
            for i in ids:
                own = stacks.read(daemon.out / f"line_{line}.h5")
                np.testing.assert_array_equal(scan.pattern("sigma", "q")[row, i], own["q/data/I_errors"][i])
                np.testing.assert_array_equal(scan.events((row, i)), stacks.events_of(own, i))
                assert scan.values["rotation"][row, i] == line
    with h5py.File(tmp_path / "scan.h5") as file:
        assert list(file["entry/q/data"].attrs["axes"]) == [".", ".", "radial_axis"]


def test_parts_with_other_corrections_merge_only_if_a_reload_links_them_or_if_asked(tmp_path):
    first, second = ({"mask": stacks.saved(tmp_path, np.eye(*SHAPE, k))} for k in (0, 1))
    settings = config(
        tmp_path, integrations=[{"name": "q", "radial_range": [0, 3]}], write={"directory": tmp_path}
    )

    def part(name, corrections, row, later=None, **more):
        with Daemon(tmp_path / name, settings | {"shard": name, "corrections": corrections} | more) as daemon:
            send(daemon, "s", [row])
            daemon.wait_for(lambda: daemon.stats()["frames"]["done"], "the frame")
            if later:
                daemon.reload(corrections=later)
                send(daemon, "s", [row + 1])
            end(daemon, "s", 4)
            return daemon.until_end("s").end["file"]

    a, b, link = part("a", first, 0), part("b", second, 3), part("link", first, 1, later=second)
    assert "--mixed" in run("scatter", "merge", a, b, "--output", tmp_path / "no.h5", check=False).stderr
    run("scatter", "merge", a, b, "--mixed", "--output", tmp_path / "mixed.h5")
    run("scatter", "merge", a, b, link, "--output", tmp_path / "whole.h5")
    with Result(tmp_path / "whole.h5") as whole:
        masks = [whole.revisions[number]["config"]["corrections"]["mask"] for number in whole.revision]
    assert masks == [str(one["mask"]) for one in (first, first, second, second)]
    other = part("c", first, 2, integrations=[{"name": "q", "radial_range": [0, 4]}])
    refused = run("scatter", "merge", a, other, "--mixed", "--output", tmp_path / "no.h5", check=False)
    assert "radial_axis" in refused.stderr


def test_merge_warns_of_rows_that_are_done_in_several_files(tmp_path, job):
    arguments, single = job
    for rank in (0, 1):
        run("scatter", *arguments, "--rank", f"{rank}/2")
    parts = sorted(tmp_path.glob("part*.h5"))
    assert "--stack" not in run("scatter", "merge", *parts, "--output", tmp_path / "whole.h5").stderr
    said = run("scatter", "merge", parts[0], single, "--output", tmp_path / "twice.h5").stderr
    assert "20 of the 41 rows are done in more than one file" in said and "--stack" in said


def test_a_file_without_revisions_merges_with_one_that_has_them(tmp_path, job):
    arguments, single = job
    for rank in ("0/2", "1/2"):
        run("scatter", *arguments, "--rank", rank)
    with h5py.File(tmp_path / "part.rank0.h5", "r+") as file:
        del file["entry/ledger/revision"], file["entry/process/revisions"]
    assert_same_bits(merged_ranks(tmp_path, 2), single)
    with Result(tmp_path / "part.rank0.h5") as old, Result(tmp_path / "whole.h5") as whole:
        assert old.revisions == whole.revisions and not old.revision.any()
