"""The HTTP routes against their description, Prometheus' own tool, and `scatter stats --watch`."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import jsonschema
import numpy as np
import pytest
import stacks
from contract import SHAPE, config, end, frame, send, start
from harness import ROOT, Daemon

from scatterd import Control, Refused, SeriesIncomplete

TOKEN = "a-token-of-some-length"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def daemon(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    with Daemon(tmp_path, config(tmp_path, name='w"a\\xs', access={"token_file": "token"})) as running:
        running.control = Control(running.http_address, TOKEN)
        yield running
        running.stop()


def promtool(*arguments, **options):
    program = shutil.which("promtool", path=Path(sys.executable).parent) or shutil.which("promtool")
    if not program:
        pytest.skip("needs promtool")
    result = subprocess.run([program, *arguments], capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_routes_are_as_described(daemon):
    description = json.loads(daemon.get("/openapi.json"))
    pytest.importorskip("openapi_spec_validator").validate(description)
    daemon.control.name_next_file("named.h5")
    daemon.run_series("name", [frame(0)])
    send(daemon, "open", [0])
    daemon.send(b"junk")
    daemon.wait_for(lambda: daemon.stats()["problems"], "a problem")
    bodies = {"/config": daemon.get("/config"), "/next_file": '{"file": "a.h5"}'}
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            body = bodies[path].encode() if "requestBody" in operation else None
            status, text = daemon.request(re.sub("[{}]", "", path), method.upper(), body, **SIGNED)
            assert status == 200, (path, text)
            if content := operation["responses"]["200"]["content"].get("application/json"):
                jsonschema.validate(
                    json.loads(text), content["schema"] | {"components": description["components"]}
                )
    assert set(daemon.stats()) == set(description["components"]["schemas"]["Stats"]["properties"])


def test_the_config_is_replaced_and_saved_or_refused(daemon, tmp_path):
    file, before = tmp_path / "config.json", (tmp_path / "config.json").read_text()
    settings = daemon.control.config()
    with pytest.raises(Refused, match=r"absent\.npy") as refused:
        daemon.control.replace_config(settings | {"corrections": {"mask": "absent.npy"}})
    assert refused.value.status == 400 and file.read_text() == before

    settings["corrections"]["mask"] = stacks.saved(tmp_path, np.eye(*SHAPE)).name
    text = ("\ufeff// as curl sends it" + " " * 10_000 + "\r\n" + json.dumps(settings)).encode()
    status, reply = daemon.request("/config", "PUT", text, **SIGNED)
    assert (status, json.loads(reply)) == (200, {"revision": 1, "changed": True, "warnings": []})
    assert (file.read_bytes(), (tmp_path / "config.json.previous").read_text()) == (text, before)
    assert daemon.control.config() == settings and not daemon.control.reload()["changed"]
    assert daemon.run_series("s", [frame(0)]).pattern("q")["count"].sum() == np.prod(SHAPE) - SHAPE[0]

    file.unlink()
    assert (
        "not saved" in daemon.control.replace_config(settings | {"events": {"threshold": 2}})["warnings"][0]
    )


@pytest.mark.parametrize(
    ("headers", "status"), [({"Content-Length": str(1 << 40)}, 413), ({"Transfer-Encoding": "chunked"}, 411)]
)
def test_a_body_without_bounds_is_refused_unread(daemon, headers, status):
    link = http.client.HTTPConnection(daemon.http_address, timeout=harness.PATIENCE_S)
    link.putrequest("PUT", "/config")
    for name, value in (SIGNED | headers).items():
        link.putheader(name, value)
    link.endheaders()
    assert link.getresponse().status == status
    link.close()


def test_the_next_file_is_named_once_and_waited_for(daemon):
    control = daemon.control
    with pytest.raises(LookupError):
        control.wait_for_file()
    for name in ("../out.h5", "/tmp/out.h5", ""):
        with pytest.raises(Refused, match="cannot be used"):
            control.name_next_file(name)
    daemon.run_series("old", [frame(0)])
    control.name_next_file("day 1/scan.h5")
    with pytest.raises(TimeoutError):
        control.wait_for_file(0.05)
    send(daemon, "old", [1])  # late, so a continuation
    start(daemon, "new", meta={"file": "theirs.h5"})
    send(daemon, "new", [0])
    end(daemon, "new", 2)
    with pytest.raises(SeriesIncomplete, match="1 of 2 frames") as incomplete:
        control.wait_for_file()
    assert incomplete.value.series["file"] == str(daemon.out / "day 1" / "scan.h5")
    assert daemon.run_series("last", [frame(0)]).end["file"] == str(daemon.out / "last.h5")
    assert control.wait_for_file(whole=False)["series"] == "new"
    control.wait_for_series("old", whole=False)
    assert [one["series"] for one in control.finished(1)] == ["last"] and len(control.finished()) == 4


def test_the_metrics_pass_promtool_and_the_alerts_use_them(daemon):
    daemon.run_series("s", [frame(0)])
    metrics = daemon.get("/metrics")
    used = set(re.findall(r"scatterd_\w+", (ROOT / "config" / "alerts.yml").read_text()))
    assert used and used <= set(re.findall(r"# TYPE (\w+)", metrics))
    promtool("check", "metrics", input=metrics)


def test_the_alerts_fire_when_they_should():
    promtool("check", "rules", ROOT / "config" / "alerts.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_stats_can_be_watched(daemon):
    daemon.run_series("s", [frame(0)])
    output = harness.run(
        "scatter", "stats", daemon.http_address, "--watch", "--interval", 0.05, "--count", 3
    ).stdout
    assert output.count("Frames\n") == 3 and output.count("0.0 frames/s") == 2 and "\x1b" not in output
