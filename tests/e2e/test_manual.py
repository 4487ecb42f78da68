"""The manual: its links, its generated pages, and the guide's commands with the answers that it promises."""

import contextlib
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
    with open(folder / "printed.txt", "w+") as printed:
        shell = subprocess.Popen(
            ["bash", "-exc", f"{script}\nwait"],
            cwd=folder,
            env=env,
            stdout=printed,
            stderr=printed,
            process_group=0,
        )
        try:
            status = shell.wait(600)
        finally:
            if shell.returncode != 0:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        printed.seek(0)
        text = printed.read()
    assert status == 0, text
    return text
