"""The specification in proto/, against the messages that the programs really send and take."""

import json
import re
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
import zmq
from harness import PATIENCE_S, ROOT, Daemon, Process, free_address, write_poni


def validator(name, definition=None):
    schema = json.loads((ROOT / "proto" / "schemas" / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    if definition:
        schema = {"$ref": f"#/$defs/{definition}", "$defs": schema["$defs"]}
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.usefixtures("scatter")
def test_what_scatter_sends_is_native_input(tmp_path):
    for number in (0, 1):
        np.save(tmp_path / f"frame_{number}.npy", np.ones((4, 5), np.uint16))
    (tmp_path / "frame_2.npy").write_bytes((tmp_path / "frame_1.npy").read_bytes()[:-3])
    address = free_address()
    with zmq.Context() as context, context.socket(zmq.PULL) as pull:
        pull.rcvtimeo = PATIENCE_S * 1000
        pull.bind(address)
        with Process(tmp_path / "log", "scatter", "send", tmp_path / "*.npy", "--connect", address):
            headers = [json.loads(pull.recv_multipart()[0]) for _ in range(5)]
    assert [header["type"] for header in headers] == ["start", "frames", "frames", "frames", "end"]
    native = validator("native")
    for header in headers:
        native.validate(header)
    for change in ({"ids": [-1]}, {"dtype": "float64"}, {"shape": [4]}, {"monitors": [1]}):
        assert not native.is_valid(headers[1] | change)


@pytest.mark.usefixtures("scatterd")
def test_the_readmes_sender_works_and_every_published_key_is_specified(tmp_path):
    readme = (ROOT / "proto" / "README.md").read_text()
    sender = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    address = free_address()
    config = {
        "inputs": [{"protocol": "native", "connect": address}],
        "geometry": write_poni(tmp_path / "geometry.poni", (195, 487)),
        "integrations": [{"name": "q", "bins": 10}],
        "events": {"threshold": 2},
        "values": ["rotation", "never_sent"],
    }
    with Daemon(tmp_path, config, inputs=0) as daemon:
        script = sender.replace("tcp://127.0.0.1:9999", address)
        subprocess.run([sys.executable, "-c", script], check=True, timeout=PATIENCE_S)
        heard = daemon.until_end("scan_7")
    assert heard.end["totals"]["done"] == 3
    assert {message.topic for message in heard.messages} == {"start/", "pattern/q/", "events/", "end/"}
    for message in heard.messages:
        topic = message.topic.split("/")[0]
        published = validator("published", topic)
        published.validate(message.header)
        definitions = published.schema["$defs"]
        assert set(message.header) <= {
            *definitions["common"]["properties"],
            *definitions[topic]["properties"],
        }
        assert [key for key in [*message.header, *message.arrays] if f"`{key}`" not in readme] == []
