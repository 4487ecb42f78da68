"""`scatter bench --tune` times the kernels whose sizes it chooses."""

import re

import harness
import pytest


@pytest.mark.slow
@pytest.mark.usefixtures("scatter")
def test_the_first_trial_times_every_stage(tmp_path):
    """Each further trial costs a compilation, so the sweep is stopped there, and stores nothing."""
    command = ("scatter", "bench", "--tune", "--seconds", 0.01, "--device", harness.DEVICE)
    with harness.Process(tmp_path / "tune.log", *command) as tuner:
        tuner.wait_for(lambda: "EVENT_LANES" in tuner.log, "the first trial")
    times = re.findall(r"^ *([\d.]+) [A-Z]", tuner.log, re.MULTILINE)
    assert len(times) >= 4 and all(float(time) > 0 for time in times), tuner.log
