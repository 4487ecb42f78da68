"""The config as `scatterd --check` sees it, and its agreement with its schema and its manual."""

import json
import socket

import jsonschema
import numpy as np
import pytest
from contract import SHAPE, config
from harness import ROOT, free_address, run, write_config

SCHEMA = json.loads((ROOT / "config" / "config.schema.json").read_text())
EXAMPLES = sorted(path for path in (ROOT / "config").rglob("*.json") if ".schema" not in path.suffixes)


def refusal(path, *options):
    result = run("scatterd", "--config", path, *options, check=False)
    assert result.returncode == 78, result.stderr  # EX_CONFIG, on which systemd does not restart
    return result.stderr


def sections_of(schema):
    yield schema
    for entry in schema["properties"].values():
        if (inner := entry.get("items", entry)).get("type") == "object":
            yield from sections_of(inner)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_examples_are_valid(scatterd, path):
    jsonschema.validate(json.loads(path.read_text()), SCHEMA)
    assert "is valid" in run("scatterd", "--config", path, "--check").stdout


def test_no_section_lets_an_unknown_key_pass():
    assert {section["additionalProperties"] for section in sections_of(SCHEMA)} == {False}


@pytest.mark.parametrize(
    ("change", "causes"),
    [
        ({"integrations": [{"name": "q", "radial_rnage": [1, 2]}]}, ["integrations[0]", '"radial_range"']),
        ({"geometry": "absent.poni"}, ["absent.poni"]),
        ({"corrections": {"mask": "absent.edf"}}, ["absent.edf"]),
        ({"corrections": {"dark": "transposed.npy"}}, ["transposed.npy", "24 x 37", "37 x 24"]),
    ],
)
@pytest.mark.parametrize("options", [["--check"], []])
def test_a_mistake_is_named(scatterd, tmp_path, change, causes, options):
    np.save(tmp_path / "transposed.npy", np.zeros(SHAPE[::-1], np.float32))
    path = write_config(tmp_path, config(tmp_path, inputs=[{"bind": free_address()}]) | change)
    message = refusal(path, *options)
    assert all(cause in message for cause in causes), message


def test_broken_json_is_placed(scatterd, tmp_path):
    (tmp_path / "config.json").write_text('{\n  "events": {},\n}', encoding="utf-16")
    assert "line 3, column 1" in refusal(tmp_path / "config.json", "--check")


@pytest.mark.parametrize("section", ["inputs", "publish", "stats"])
def test_a_port_in_use_stops_the_start(scatterd, tmp_path, section):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        endpoint = {"bind": f"tcp://{address}"}
        taken = {"inputs": [endpoint], "publish": endpoint, "stats": {"listen": address}}
        sections = {"events": {}, "inputs": [{"bind": free_address()}], section: taken[section]}
        message = refusal(write_config(tmp_path, sections))
    assert address in message
    assert "in use" in message
