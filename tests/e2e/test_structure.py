"""The source tree and the manual hang together."""

import graphlib
import re
from collections import defaultdict

from harness import ROOT


def test_includes_between_folders_run_one_way():
    needs = defaultdict(set)
    for path in [*ROOT.glob("daemon/*/**/*pp"), *ROOT.glob("proto/**/*pp")]:
        own = re.match(r"proto|daemon/\w+", str(path.relative_to(ROOT)))[0]
        needs[own] |= set(re.findall(r'#include "(proto|daemon/\w+|tools|tests)/', path.read_text())) - {own}
    order = list(graphlib.TopologicalSorter(needs).static_order())
    assert not needs["proto"] and len(order) > 20 and not {"tools", "tests"} & set(order)


def test_the_manuals_links_lead_somewhere():
    pages = [ROOT / "README.md", ROOT / "proto" / "README.md", *ROOT.glob("docs/*.md")]
    broken = []
    for page in pages:
        for link, file, anchor in re.findall(r"\]\((([^)#:]*)#?([^)]*))\)", page.read_text()):
            target = page.parent / file if file else page
            heads = (
                re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                if anchor and target.is_file()
                else []
            )
            anchors = [re.sub(r"[^\w -]", "", head.lower()).replace(" ", "-") for head in heads]
            if "://" not in link and (not target.exists() or (anchor and anchor not in anchors)):
                broken.append(f"{page.name}: {link}")
    assert len(pages) > 10 and broken == []
