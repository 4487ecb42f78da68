"""Writes the parts of the manual that stand elsewhere: the config's keys, and the commands' options.

usage: python tools/reference.py [PROGRAMS_FOLDER]      (default: build/bin)

Each page keeps its text above the line MARK, and all below it is made anew.
"""

import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MARK = "<!-- tools/reference.py writes all that follows. -->"
Schema = dict[str, Any]


def resolved(entry: Schema, whole: Schema) -> Schema:
    if "$ref" not in entry:
        return entry
    target = whole
    for key in entry["$ref"].split("/")[1:]:
        target = target[key]
    return target


def bounds(entry: Schema) -> str:
    if "exclusiveMinimum" in entry:
        top = f", up to {entry['maximum']:,}" if "maximum" in entry else ""
        return f"above {entry['exclusiveMinimum']:,}{top}"
    if "minimum" not in entry:
        return "a number"
    return f"{entry['minimum']:,} " + (f"to {entry['maximum']:,}" if "maximum" in entry else "or more")


def kind_of(entry: Schema) -> str:
    """Says in words what a key may hold."""
    if "enum" in entry:
        return ", ".join(f"`{choice}`" for choice in entry["enum"])
    kind = entry["type"]
    if isinstance(kind, list):
        return "text, or a list" if "array" in kind else f"{bounds(entry)}, or a name"
    if kind != "array":
        return {"string": "text", "boolean": "`true`, `false`", "object": "a section"}.get(kind) or bounds(
            entry
        )
    if entry.get("minItems") == entry.get("maxItems") == 2:
        return "two numbers"
    return (
        f"a list of {kind_of(entry['items'])}"
        if "enum" in entry["items"]
        else f"a list of up to {entry['maxItems']:,}"
    )


def rows(section: Schema, place: str, whole: Schema) -> Iterator[str]:
    for key, given in section["properties"].items():
        entry = resolved(given, whole)
        default = "required" if key in section.get("required", []) else ""
        if "default" in entry:
            default = "`" + json.dumps(entry["default"]).strip('"') + "`"
        if (other := given.get("$ref", "")).startswith("#/properties/"):
            name = other.split("/")[2] + ("[]" if other.endswith("/items") else "")
            yield f"| `{place}{key}` | | {default} | As `{name}` at the top. |"
            continue
        meaning = entry["description"].replace("*", r"\*")
        yield f"| `{place}{key}` | {kind_of(entry)} | {default} | {meaning} |"
        if "properties" in (inner := entry.get("items", entry)):
            yield from rows(inner, f"{place}{key}{'' if inner is entry else '[]'}.", whole)


def config_text() -> str:
    whole = json.loads((ROOT / "config" / "config.schema.json").read_text())
    head = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n"
    sections = {
        key: entry
        for key, entry in whole["properties"].items()
        if entry.get("items", entry).get("properties")
    }
    plain = {key: entry for key, entry in whole["properties"].items() if key not in sections}
    parts = ["## Keys at the top", head + "\n".join(rows({"properties": plain}, "", whole))]
    for key, entry in sections.items():
        inner = entry.get("items", entry)
        size = "" if inner is entry else f" It is a list of up to {entry['maxItems']}."
        parts += [f"## {key}", textwrap.fill(entry["description"] + size, 120)]
        parts.append(head + "\n".join(rows(inner, f"{key}{'' if inner is entry else '[]'}.", whole)))
    return "\n\n".join(parts)


def help_of(programs: Path, *command: str) -> str:
    shown = subprocess.check_output([*command, "--help"], env={"PATH": str(programs)}, text=True)
    lines = [
        textwrap.fill(line, 116, subsequent_indent=" " * 30, break_on_hyphens=False, break_long_words=False)
        for line in shown.strip().splitlines()
        if not line.startswith("  -h,--help")
    ]
    return "\n".join(lines)


def commands_text(programs: Path) -> str:
    names = re.findall(
        r"^  ([a-z]+) ", help_of(programs, "scatter").partition("Subcommands:")[2], re.MULTILINE
    )
    commands = [("scatterd",), ("scatter",), *(("scatter", name) for name in names)]
    return "\n\n".join(f"## {' '.join(one)}\n\n```text\n{help_of(programs, *one)}\n```" for one in commands)


def pages(programs: Path) -> dict[Path, str]:
    """Gives the whole text that each page should have."""
    folder = ROOT / "docs" / "reference"
    made = {folder / "config.md": config_text(), folder / "commands.md": commands_text(programs)}
    return {page: f"{page.read_text().partition(MARK)[0]}{MARK}\n\n{text}\n" for page, text in made.items()}


if __name__ == "__main__":
    for path, content in pages(
        Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build" / "bin").resolve()
    ).items():
        path.write_text(content)
