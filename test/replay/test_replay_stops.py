"""A replay that is stopped, killed or out of room keeps what it learned and harms nothing."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from replay_helpers import files_in, gait, hook_environment, hsom, replay, write_csv

import hsom_ros
from hsom_ros.replay.folder import drafting

TICKS = 42_000
ON_THE_SECOND_CHECKPOINT = """
def on_open(path):
    if "checkpoint_000002" in path and not os.environ.get("SENT"):
        os.environ["SENT"] = "yes"
        os.kill(os.getpid(), {number})
"""
# Past this limit a write fails, as on a full disk. The model fits, and results.csv does not.
FILES_OF_2_MB = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
on_open = len
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    rows = gait(TICKS, stuck_from=41_000)
    rows[5000, 0] = 9
    table, _ = replay(write_csv(folder / "in.csv", rows), folder / "out")
    return folder / "in.csv", table, hsom_ros.load(folder / "out")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL, "full"])
def test_a_stopped_replay_carries_on_as_if_unbroken(tmp_path, unbroken, stop):
    source, whole, model = unbroken
    replay(write_csv(tmp_path / "earlier.csv", gait(50)), out := tmp_path / "out")
    earlier = files_in(out)
    hook = FILES_OF_2_MB if stop == "full" else ON_THE_SECOND_CHECKPOINT.format(number=int(stop))
    period = "60" if stop == "full" else "0"
    options = ["--out", out, "--overwrite", "--checkpoint-period", period]
    run = subprocess.run(
        [sys.executable, "-m", "hsom_ros", "replay", source, *options],
        env=os.environ | hook_environment(tmp_path / "hook", hook),
        capture_output=True,
        text=True,
    )
    assert run.returncode and "Traceback" not in run.stderr
    assert str(out / "unfinished") in run.stderr and earlier.items() <= files_in(out).items()
    learned = hsom_ros.load(out / "unfinished").ticks
    assert 0 < learned < TICKS

    rest, summary = replay(source, out, "--overwrite", "--model", out / "unfinished")
    assert np.array_equal(rest, whole[learned:]) and summary["resumed_at"] == learned / 10
    assert any("alarms at 500." in notice for notice in summary["notices"])
    resumed = hsom_ros.load(out)
    for name, array in model.arrays().items():
        assert array.tobytes() == resumed.arrays()[name].tobytes(), name
    assert resumed.notes.keys() == model.notes.keys()
    assert sorted(path.name for path in out.iterdir()) == sorted(earlier)


def test_a_stopped_replays_checkpoints_are_not_replaced_unasked(tmp_path, unbroken):
    out, hook = tmp_path / "out", ON_THE_SECOND_CHECKPOINT.format(number=int(signal.SIGKILL))
    command = [sys.executable, "-m", "hsom_ros", "replay", unbroken[0], "--checkpoint-period", "0"]
    environment = os.environ | hook_environment(tmp_path / "hook", hook)
    subprocess.run([*command, "--out", out], env=environment, capture_output=True)
    source = write_csv(tmp_path / "short.csv", gait(50))
    unbroken[2].save(mine := out / "unfinished/checkpoint_best.npz")
    for options in ([], ["--model", mine]):
        result = hsom("replay", source, "--out", out, *options)
        assert result.exit_code == 1 and "holds what a stopped replay learned" in result.output
    replay(source, out, "--overwrite", "--checkpoint-period", 0)
    assert list(mine.parent.iterdir()) == [mine]


def test_two_runs_do_not_write_in_one_folder(tmp_path, unbroken):
    with drafting(tmp_path) as draft:
        result = hsom("replay", unbroken[0], "--out", tmp_path)
        assert result.exit_code == 1 and "Another run" in result.output and draft.exists()
