"""CURVE on the sockets, and the token on HTTP."""

import json
import stat
from contextlib import suppress

import harness
import numpy as np
import pytest
import stacks
import zmq
import zmq.auth
from contract import SHAPE, config, frame
from dectris import StreamV2
from harness import Daemon, Process, free_address, run

from scatterd import Keys, Sender, Subscriber


@pytest.fixture
def keys(tmp_path):
    for name in ("daemon", "allowed/friend", "stranger"):
        run("scatter", "keygen", tmp_path / name)
    zmq.auth.create_certificates(tmp_path / "allowed", "pyzmq")
    return lambda name: Keys(tmp_path / f"{name}.key_secret", tmp_path / "daemon.key")


def guarded(folder, **sections):
    access = {"secret_key": "daemon.key_secret", "allowed": ["allowed"]}
    return config(folder, access=access, publish=None) | sections


def test_keygen_keeps_secrets_and_replaces_nothing(tmp_path, keys):
    run("scatter", "keygen", "--token", tmp_path / "token")
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    for name in ("daemon.key_secret", "token"):
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    assert b"secret-key" not in before[tmp_path / "daemon.key"]
    assert run("scatter", "keygen", tmp_path / "daemon", check=False).returncode == 1
    assert run("scatter", "keygen", "--token", tmp_path / "token", check=False).returncode == 1
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("bind", [True, False])
def test_only_allowed_keys_can_send(tmp_path, keys, bind):
    address = free_address()
    inputs = [{"bind" if bind else "connect": address}]
    with Daemon(tmp_path, guarded(tmp_path, inputs=inputs), inputs=0) as daemon:
        for name, given in (("plain", None), ("stranger", keys("stranger"))):
            with Sender(address, connect=bind, keys=given, timeout=1) as sender, suppress(TimeoutError):
                sender.series(name).send(frame(0))
                if given:
                    daemon.wait_for_log("is not in access.allowed")
        with (
            Sender(address, connect=bind, keys=keys("allowed/pyzmq")) as sender,
            sender.series("known") as series,
        ):
            series.send(frame(0))
        assert daemon.series("known", harness.PATIENCE_S)["totals"]["done"] == 1
        assert daemon.stats()["frames"]["received"] == 1
        secret = zmq.auth.load_certificate(tmp_path / "daemon.key_secret")[1]
        assert secret.decode() not in daemon.log + daemon.get("/config")
    assert [path.name for path in daemon.out.glob("*.h5")] == ["known.h5"]
    assert secret not in (daemon.out / "known.h5").read_bytes()


def test_only_allowed_keys_hear_results_and_scatter_has_keys_too(tmp_path, keys):
    published, pushed, address = free_address(), free_address(), free_address()
    sections = {"inputs": [{"bind": address}], "publish": {"bind": published}, "push": {"bind": pushed}}
    friend = keys("allowed/friend")
    flags = ("--key", friend.own, "--server-key", friend.server)
    harness.write_config(tmp_path, guarded(tmp_path, stats=None, **sections))
    with Process(tmp_path / "log", "scatterd", "--config", tmp_path / "config.json") as daemon:
        daemon.wait_for_log("is ready")
        for given in (None, keys("stranger")):
            for output in (published, pushed):
                with pytest.raises(TimeoutError):
                    Subscriber(output, keys=given, lossless=output == pushed, connect_timeout=0.5)
        assert "subscription" not in daemon.log
        with (
            Process(tmp_path / "heard", "scatter", "listen", published, "--until-end", *flags) as listener,
            Subscriber(pushed, "pattern/", keys=friend, lossless=True) as consumer,
        ):
            daemon.wait_for_log("subscription to everything")
            run("scatter", "send", stacks.saved(tmp_path, np.array([frame(0)])), "--connect", address, *flags)
            assert [m["sum_signal"].sum() for m in consumer.until_end(harness.PATIENCE_S)] == [frame(0).sum()]
            assert listener.wait() == 0 and "pattern/q/" in listener.log
        daemon.stop()


def test_a_detectors_input_stays_plain(tmp_path, keys):
    series = StreamV2(1, SHAPE, frames=1)
    with Daemon(tmp_path, guarded(tmp_path), "stream_v2") as daemon:
        for message in (series.start(), series.image(0, frame(0, "uint16")), series.end()):
            daemon.send(*message)
        assert daemon.series(series.name, harness.PATIENCE_S)["totals"]["done"] == 1


def test_bad_key_files_are_named(tmp_path, keys):
    own, other = (
        (tmp_path / f"{name}.key_secret").read_text().splitlines() for name in ("daemon", "stranger")
    )
    (tmp_path / "mixed").write_text("\n".join([*own[:-1], other[-1]]))
    (tmp_path / "short").write_text("abc")
    (tmp_path / "empty").mkdir()
    for access, cause in [
        ({"secret_key": "daemon.key", "allowed": ["allowed"]}, "has no secret-key"),
        ({"secret_key": "mixed", "allowed": ["allowed"]}, "is not that of its secret-key"),
        ({"secret_key": "daemon.key_secret", "allowed": ["empty"]}, "nobody could connect"),
        ({"secret_key": "daemon.key_secret"}, "go together"),
        ({"token_file": "short"}, "16 to 1024"),
    ]:
        assert cause in stacks.refusal(tmp_path, config(tmp_path, access=access))
    (tmp_path / "windows").write_text("\r\n".join(own), encoding="utf-16")
    settings = config(tmp_path, access={"secret_key": "windows", "allowed": ["stranger.key"]})
    run("scatterd", "--check", "--config", harness.write_config(tmp_path, settings))


@pytest.mark.parametrize("has_token", [True, False])
def test_every_route_that_changes_something_needs_the_token(tmp_path, has_token):
    (tmp_path / "token").write_text("\ufeff0123456789abcdef\r\n")
    with Daemon(tmp_path, config(tmp_path, access={"token_file": "token"} if has_token else None)) as daemon:
        paths = json.loads(daemon.get("/openapi.json"))["paths"]
        changing = [(path, method.upper()) for path in paths for method in paths[path] if method != "get"]
        assert len(changing) == 4
        for path, method in changing:
            for given in (
                "",
                "Bearer ",
                "Bearer 0123456789abcde",
                "Bearer 0123456789abcdef0",
                "0123456789abcdef",
            ):
                assert daemon.request(path, method, Authorization=given)[0] == (401 if has_token else 403)
            status, _ = daemon.request(path, method, Authorization="bearer 0123456789abcdef")
            assert status in ((200, 400) if has_token else (403,))
