"""The manual: its links, its generated pages, and the guide's commands with the answers that it promises."""

import os
import re
import signal
import subprocess
import sys

import harness
import numpy as np
import pytest
import stacks
from harness import ROOT, free_port

sys.path.append(str(ROOT))
from tools import reference


def test_the_manuals_links_lead_somewhere():
    pages = [ROOT / "README.md", ROOT / "proto" / "README.md", *ROOT.glob("docs/**/*.md")]
    broken = []
    for page in pages:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for link, file, anchor in re.findall(r"\]\((([^)#:]*)#?([^)]*))\)", prose):
            target = page.parent / file if file else page
            heads = (
                re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                if anchor and target.is_file()
                else []
            )
            anchors = [re.sub(r"[^\w -]", "", head.lower()).replace(" ", "-") for head in heads]
            if "://" not in link and (not target.exists() or (anchor and anchor not in anchors)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert len(pages) > 10 and broken == []


def test_the_reference_is_what_the_schema_and_the_programs_say():
    stale = [page.name for page, text in reference.pages(harness.BIN).items() if page.read_text() != text]
    assert stale == [], "run: python tools/reference.py"


def follow(page, folder):
    """Runs a page's shell commands as one script, on ports of its own, and gives what they print."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guide" / page).read_text(), re.DOTALL))
    http, frames = free_port(), f"127.0.0.1:{free_port()}"
    for usual, own in {
        r"scatter init": f"scatter init --http-port {http} --publish-port {free_port()} --connect {frames}",
        r"(scatter simulate .*)--rate \d+": rf"\1--bind tcp://{frames}",
        r"scatter view.*": "",
    }.items():
        script = re.sub(usual, own, script)
    env = os.environ | {"PATH": f"{harness.BIN}{os.pathsep}{os.environ['PATH']}"}
    options = {"stdout": subprocess.PIPE, "text": True, "process_group": 0}
    with (
        open(folder / "log.txt", "w") as log,
        subprocess.Popen(
            ["bash", "-exc", f"trap 'kill 0' ERR\n{script}wait"], cwd=folder, env=env, stderr=log, **options
        ) as shell,
    ):
        try:
            printed, _ = shell.communicate(timeout=600)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            raise
    assert shell.returncode == 0, printed + (folder / "log.txt").read_text()
    return printed


def row_of(printed, first):
    """Gives the numbers of the last line of a table that begins with `first`."""
    line = re.findall(rf"^  {first} .*", printed, re.MULTILINE)[-1]
    return [float(word) for word in line.split()[1:] if re.fullmatch(r"-?[\d.]+", word)]


@pytest.mark.slow
def test_the_powder_guide_gives_each_cell_and_share(tmp_path):
    printed = follow("powder.md", tmp_path)
    truth = np.genfromtxt(
        re.search(r"^frame temperature(.|\n)*?(?=^sent)", printed, re.MULTILINE)[0].splitlines(), names=True
    )
    found = stacks.read(tmp_path / "out/ramp.h5")
    assert 'ramp: 61 of 61 frames are done; the verdict is "whole"' in printed
    for name in ("ferrite", "austenite"):
        share = truth[f"{name}_fraction"]
        np.testing.assert_allclose(found[f"values/{name}_fraction"], share, atol=0.015)
        np.testing.assert_allclose(
            found[f"values/{name}_a"][share > 0.05], truth[f"{name}_a"][share > 0.05], atol=5e-4
        )
    assert len(list(tmp_path.glob("gsas/*.fxye"))) == 61 and (tmp_path / "tables/ramp_values.csv").exists()
    center = 20 * np.pi * np.sqrt(6) / truth["ferrite_a"][0]
    assert row_of(printed, 0)[1] == pytest.approx(center, abs=0.005)


@pytest.mark.slow
def test_the_scan_guide_finds_the_axis_and_each_metal(tmp_path):
    printed = follow("scans.md", tmp_path)
    assert float(re.search(r"The rotation axis is at (\S+)\.\n", printed)[1]) == pytest.approx(1.3, abs=0.15)
    for name, a in (("iron", 2.8665), ("copper", 3.615), ("tungsten", 3.1713)):
        assert row_of(printed, f"{name}_a")[2] == pytest.approx(a, abs=0.001)
    slices = [
        stacks.read(tmp_path / file)["tomography/data/slices"] for file in ("out/ct_0059.h5", "again.h5")
    ]
    np.testing.assert_array_equal(*slices)


@pytest.mark.slow
def test_the_saxs_guide_gives_rg_without_the_damaged_frames(tmp_path):
    printed = follow("saxs.md", tmp_path)
    assert row_of(printed, "size_rg")[0] == pytest.approx(3, rel=0.03)
    assert "frames that differ from the others" in printed and len(list(tmp_path.glob("curves/*.dat"))) == 1


@pytest.mark.slow
def test_the_xpcs_guide_gives_each_rate(tmp_path):
    printed = follow("xpcs.md", tmp_path)
    rates = [1000 * float(rate) for rate in re.findall(r"is (\S+) per frame", printed)]
    shown = printed.partition("The fits of g2:")[2].partition("all-lags.h5")[0]
    np.testing.assert_allclose([row_of(shown, ring)[1] for ring in range(1, 9)], rates, rtol=0.05)
    assert (tmp_path / "g2/all-lags_g2_fit.csv").exists()


@pytest.mark.slow
def test_the_grazing_guide_gives_the_layers_spacing(tmp_path):
    printed = follow("grazing.md", tmp_path)
    assert 2 * np.pi / row_of(printed, 19)[0] == pytest.approx(1.25, rel=0.005)
    assert len(list(tmp_path.glob("cuts/*.dat"))) == 20
