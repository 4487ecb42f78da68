"""The harness itself: a test run that is killed leaves nothing behind to disturb the next one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE_S, wait_for

KILLED_RUN = """
import os, pathlib, signal, sys
from contract import config
from harness import Daemon

folder = pathlib.Path(sys.argv[1])
with Daemon(folder, config(folder)) as daemon:
    print(daemon.process.pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_daemon_dies_with_the_test_run_that_started_it(tmp_path):
    command = [sys.executable, "-c", KILLED_RUN, tmp_path]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    run = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert run.returncode == -signal.SIGKILL, run.stderr
    wait_for(lambda: not is_running(int(run.stdout)), "the daemon's end")
