"""Every kernel, with a GPU's sizes, under Oclgrind, which reports races and accesses out of bounds."""

import os
import random
import re
import shutil
import subprocess

import crystals
import harness
import numpy as np
import pytest
import stacks
from contract import SHAPE, end, frame
from curves import Station, peak
from harness import ROOT, Daemon, encode

pytestmark = pytest.mark.skipif(shutil.which("oclgrind") is None, reason="needs oclgrind")

FRAMES = np.array([frame(i) ** (1 + 3 * (i % 2)) - (frame(9 + i) > 10) * 10**5 for i in range(3)], np.int32)
WINDOWS = [{"name": "w", "range": [3, 4]}]
XPCS = {
    "integrations": [
        {"name": layout, "bins": 9, "layout": layout, "errors": "poisson"} for layout in ("lut", "csr")
    ],
    "xpcs": {"rings": {"bins": 2}, "levels": 2, "window": 0},
    "images": {"every": 2, "sum": True},
}
STATISTICS = {
    "integrations": [
        {"name": "clip", "bins": 5, "sigma_clip": {}, "windows": WINDOWS},
        {"name": "median", "bins": 5, "median": {}},
    ],
    "events": {"peaks": {"integration": "clip"}},
    "operations": [{"expression": "sqrt(x)"}],
    "scalars": [{"name": "total"}],
}
# This is just large enough for the sparse route, and its last three pixels are in no block.
SPARSE_SHAPE = (259, 257)
SCAN = {
    "integrations": [{"name": "q", "bins": 18}],
    "scan": {"fast": {"points": 6}, "slow": {"range": [0, 120], "points": 3}},
    "tomography": {"integration": "q", "center": 1.7},
}
SPARSE = {
    "integrations": [{"name": "q", "bins": 30, "errors": "poisson"}],
    "events": {"threshold": 2},
}


def simulated(folder):
    """The environment that Oclgrind gives a program.

    It cannot run what its compiler makes of `restrict`, and it charges a kernel for the local memory of all
    whose names start with its own.
    """
    options = [
        "--build-options",
        "-Drestrict=",
        "--data-races",
        "--inst-counts",
        "--local-mem-size",
        "131072",
    ]
    listed = subprocess.check_output(
        ["oclgrind", *options, "--global-mem-size", "2000000000", "env", "-0"], text=True
    )
    env = dict(line.split("=", 1) for line in listed.split("\0") if line.startswith(("OCLGRIND", "LD_")))
    return env | {"SCATTERD_CACHE": str(folder / "cache")}


def damaged(stream, chance):
    """Past the header, which the host checks."""
    changed = bytearray(stream)
    for _ in range(3):
        changed[chance.randrange(16, len(changed))] = chance.choice([0x80, 0xFF, 0xF0, 0x0F, 0])
    return bytes(changed)


def send_good_and_damaged(daemon):
    """Gives the ids of the frames that are surely good."""
    chance, good, row = random.Random(1), [], 0
    for encoding, block in [("byte_offset", 0), ("bslz4", 256), ("lz4", 0), ("events", 0), ("bszstd", 0)]:
        streams = [encode(one, encoding, block) for one in FRAMES]
        streams += [damaged(stream, chance) for stream in streams * 2]
        ids = list(range(row, row := row + len(streams)))
        header = {"type": "frames", "series": "s", "shape": SHAPE, "dtype": "int32", "encoding": encoding}
        daemon.send(header | {"ids": ids}, *streams)
        good += ids[: len(FRAMES)]
    end(daemon, "s", row)
    return good


def sparse_frame(dtype):
    """A few photons, a stripe too long for one list of lit pixels, a noisy patch, and invalid pixels."""
    chance = np.random.default_rng(2)
    pixels = (chance.random(SPARSE_SHAPE) < 0.002) * chance.integers(1, 4, SPARSE_SHAPE)
    pixels[-2:] = 2
    pixels[-9:-6] = chance.integers(0, 100, (3, SPARSE_SHAPE[1]))
    pixels[-3, ::50] = -1
    return pixels.astype(dtype)


def run_sparse(folder, common, env):
    """The files of the sparse route, and the daemon's log. Most pixels are masked, which saves time.

    With `--inst-counts`, Oclgrind 21.10 aborts as it frees its counts of these kernels. So it only checks
    here, and the daemon's profile says which kernels ran.
    """
    env = {name: value for name, value in env.items() if name != "OCLGRIND_INST_COUNTS"}
    folder.mkdir()
    mask = np.ones(SPARSE_SHAPE, np.uint8)
    mask[::16] = mask[-9:] = 0
    own = {"geometry": stacks.poni(folder, SPARSE_SHAPE), "corrections": {"mask": stacks.saved(folder, mask)}}
    chance, files = random.Random(2), []
    with Daemon(folder, common | SPARSE | own, env=env) as daemon:
        # The blocks have the usual size, planes of an odd length, and more bytes than local memory.
        kinds = [
            ("uint16", "bslz4", 0),
            ("uint8", "bslz4", 5000),
            ("int32", "bslz4", 20000),
            ("int16", "events", 0),
        ]
        for dtype, encoding, block in kinds:
            good = encode(sparse_frame(dtype), encoding, block)
            assert encoding == "events" or 8 * len(good) <= mask.size
            streams = [good, *(damaged(good, chance) for _ in range(2))]
            header = {"type": "frames", "series": dtype, "shape": SPARSE_SHAPE, "dtype": dtype}
            daemon.send(header | {"encoding": encoding, "ids": list(range(len(streams)))}, *streams)
            end(daemon, dtype, len(streams))
            files.append(daemon.until_end().end["file"])
        ran = [stage for stage in daemon.stats()["profile"] if stage.startswith("sparse_")]
        daemon.stop()
    return files, daemon.log + "".join(f"executed for kernel '{name}'\n" for name in ran)


def run_analysis(folder, common, env):
    """The file of fits, phases and a background, and what was printed. Its third phase is absent."""
    folder.mkdir()
    station = Station(folder, (4, 150), centre=(-10.5, -400.3), distance=0.5, wavelength=3e-11)
    lines = ((30.3, 3000), (31.0, 4000), (35.0, 1500))
    frames = station.counted(
        [lambda q: 9000 * np.exp(-((q / 25) ** 2)) + sum(peak(q, at, 0.5, area) for at, area in lines)]
    )
    texts = {"bcc": crystals.BCC_IRON, "fcc": crystals.FCC_IRON, "ceria": crystals.CEO2}
    config = station.config(
        {key: common[key] for key in ("batch", "limits", "device")},
        bins=70,
        background={"file": stacks.reduce_to_file(folder, station.config(bins=70), 0 * frames + 5)},
        fits=[{"name": "p", "range": [34, 36]}, {"name": "size", "model": "guinier", "max_qrg": 3}],
        phases=[
            {"name": name, "cif": crystals.saved(folder, text, f"{name}.cif")} for name, text in texts.items()
        ],
    )
    files = ("--config", harness.write_config(folder, config), "--output", folder / "analysed.h5")
    result = harness.run("scatter", "reduce", *files, stacks.saved(folder, frames), env=os.environ | env)
    found = stacks.read(folder / "analysed.h5")
    assert [found[f"values/{name}_state"][0] for name in ("p", *texts)] == [0, 0, 0, 4]
    return folder / "analysed.h5", result.stdout + result.stderr


def run_all(folder, env):
    """The results, and what the programs have printed."""
    common = {
        "geometry": stacks.poni(folder.parent, SHAPE),
        "batch": {"in_flight": 1},
        "limits": {"memory_mb": 16},
    }
    common["device"] = {"type": "auto" if env else harness.DEVICE, "timeout_s": 600}
    with Daemon(folder, common | XPCS, env=env) as daemon:
        good = send_good_and_damaged(daemon)
        first = daemon.until_end().end
        assert 0 < first["totals"]["corrupt"] <= first["length"] - len(good)
        files = [first["file"]]
        dark = {"dark": stacks.saved(folder, np.full(SHAPE, 0.5))}
        for sections, dtypes in [
            ({}, ("u1", "u2")),
            ({"corrections": dark}, ("u1", "u2", "i4")),
            (STATISTICS, ("i4",)),
        ]:
            daemon.reload(xpcs=None, images=None, **sections)
            files += [daemon.run_series("t", FRAMES.astype(dtype)).end["file"] for dtype in dtypes]
        daemon.reload(events=None, operations=None, scalars=None, **SCAN)
        files.append(daemon.run_series("u", np.array([frame(i) for i in range(18)])).end["file"])
        daemon.stop()
    sparse_files, printed = run_sparse(folder / "sparse", common, env)
    analysed, more = run_analysis(folder / "analysis", common, env)
    files += [*sparse_files, analysed]
    printed += more + daemon.log
    # Oclgrind lacks llvm.abs, which its optimizer makes of the compressor's comparisons.
    unoptimized = env | {"OCLGRIND_BUILD_OPTIONS": "-Drestrict= -cl-opt-disable", "SCATTERD_CACHE": ""}
    for arguments, own in (
        (["correlate", first["file"], "--output", folder / "g2.h5", "--two-time-side", 4], env),
        (["export", stacks.saved(folder, FRAMES), "--cbf", folder / "cbf"], env and unoptimized),
    ):
        result = harness.run("scatter", *arguments, env=os.environ | own)
        printed += result.stdout + result.stderr
    return [stacks.read(path) for path in (*files, folder / "g2.h5")], printed


@pytest.mark.slow
def test_no_kernel_races_or_leaves_its_buffers_even_on_damaged_streams(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "PATIENCE_S", 900)
    results, printed = run_all(tmp_path / "simulated", simulated(tmp_path))
    findings = re.findall(r"^.*\n\tKernel: .*\n(?:\t.*\n|\n)*", printed, re.MULTILINE)
    assert not findings and "OCLGRIND FATAL" not in printed, "".join(findings[:3]) or printed[-3000:]
    source = "".join(path.read_text() for path in ROOT.glob("kernels/**/*.cl") if path.name != "measure.cl")
    kernels = set(re.findall(r"^(?:KERNEL\(\w+\)\s+|DEFINE_INTEGRATE_\w+\()(\w+)", source, re.MULTILINE))
    assert len(kernels) > 30 and kernels == set(re.findall(r"executed for kernel '(\w+)'", printed))
    for found, wanted in zip(results, run_all(tmp_path / "real", {})[0], strict=True):
        for key in wanted:
            if re.search(r"data/|state|events/(length|masked)|values/(w|total|p_center|.cc_a)$|twotime", key):
                np.testing.assert_allclose(found[key], wanted[key], rtol=2e-4, err_msg=key)


@pytest.mark.slow
def test_a_device_with_small_work_groups_gives_the_same_or_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "PATIENCE_S", 900)
    sections = {"integrations": XPCS["integrations"] + STATISTICS["integrations"], "events": {"threshold": 9}}
    sections |= {"geometry": stacks.poni(tmp_path, SHAPE), "limits": {"memory_mb": 16}}
    expected = stacks.reduce(tmp_path, sections, FRAMES)
    config = harness.write_config(tmp_path, sections | {"device": {"timeout_s": 600}})
    command = (
        "scatter",
        "reduce",
        stacks.saved(tmp_path, FRAMES),
        "--config",
        config,
        "--output",
        tmp_path / "small.h5",
    )
    env = {
        name: value
        for name, value in (os.environ | simulated(tmp_path)).items()
        if not name.endswith(("COUNTS", "RACES"))
    }
    assert (
        "hold 64 items" in harness.run(*command, env=env | {"OCLGRIND_MAX_WGSIZE": "64"}, check=False).stderr
    )
    harness.run(*command, env=env | {"OCLGRIND_MAX_WGSIZE": "128"})
    found = stacks.read(tmp_path / "small.h5")
    for key in filter(re.compile("data/|events/length").search, expected):
        np.testing.assert_allclose(found[key], expected[key], rtol=2e-4, err_msg=key)
