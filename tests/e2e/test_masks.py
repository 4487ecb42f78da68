"""`corrections.mask` as a list of files."""

import numpy as np
import pytest
import stacks
from contract import SHAPE, config, end, frame, send, wait_for_total
from harness import Daemon
from numpy.testing import assert_array_equal

from scatterd import Result

pytestmark = pytest.mark.usefixtures("scatter")

MASKS = np.random.default_rng(0).random((4, *SHAPE)) < 0.2
CURVE = [{"name": "q", "bins": 12, "split": "no"}]


@pytest.mark.parametrize("flip", [False, True])
def test_masks_are_joined_and_each_is_recorded(tmp_path, flip):
    files = [stacks.saved(tmp_path, mask[::-1] if flip else mask) for mask in MASKS[:3]]
    settings = config(tmp_path, integrations=CURVE, corrections={"mask": files, "flip_mask": flip})
    with Result(stacks.reduce_to_file(tmp_path, settings, frame(0)[None])) as result:
        assert_array_equal(result.file["entry/events/masked_pixels"], np.flatnonzero(MASKS[:3].any(0)))
        assert result.pattern("sum_signal").sum() == frame(0)[~MASKS[:3].any(0)].sum()
        checksums = result.revisions[0]["checksums"]
    assert set(checksums) == {"mask", "mask:2", "mask:3"} and len(set(checksums.values())) == 3


def test_a_further_mask_that_does_not_fit_is_named(tmp_path):
    first = stacks.saved(tmp_path, MASKS[0])
    for bad in (stacks.saved(tmp_path, MASKS[1, 1:]), tmp_path / "absent.npy"):
        assert bad.name in stacks.refusal(tmp_path, config(tmp_path, corrections={"mask": [first, bad]}))


def test_further_masks_change_within_a_series_which_keeps_its_axis(tmp_path):
    outer = np.ones(SHAPE, bool)
    outer[2:-2, 2:-2] = False
    files = [stacks.saved(tmp_path, mask) for mask in MASKS[:2]]
    with Daemon(tmp_path, config(tmp_path, integrations=CURVE, corrections={"mask": files})) as daemon:
        send(daemon, "s", [0])
        wait_for_total(daemon, "s", "done", 1)
        np.save(files[1], outer)
        daemon.reload()
        send(daemon, "s", [1])
        wait_for_total(daemon, "s", "done", 2)
        daemon.reload(corrections={"mask": files[0]})
        send(daemon, "s", [2])
        end(daemon, "s", 3)
        heard = daemon.until_end("s")
        daemon.reload(corrections={"mask": files})
        np.save(files[1], MASKS[3])  # The next series finds this with no reload.
        following = daemon.run_series("next", [frame(3)])
    first, second, _ = heard.on("pattern/q/")
    assert_array_equal(second.arrays["radial"], first.arrays["radial"])
    sums = heard.pattern("q")["sum_signal"].sum(1)
    for index, further in enumerate((MASKS[1], outer)):
        assert sums[index] == frame(index)[~(MASKS[0] | further)].sum()
    assert heard.pattern("q")["count"][2].sum() > (~(MASKS[0] | MASKS[1])).sum()
    assert following.pattern("q")["sum_signal"].sum() == frame(3)[~(MASKS[0] | MASKS[3])].sum()
