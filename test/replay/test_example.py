"""`hsom example`, and the first replay that a newcomer makes of it."""

import pytest
from replay_helpers import files_in, hsom, replay

from hsom_ros.replay.example import FAULT_AT


@pytest.mark.parametrize(("seed", "joint"), [(0, "elbow"), (1, "shoulder"), (2, "elbow")])
def test_the_example_gives_one_alarm_at_the_fault_that_names_the_joint(tmp_path, seed, joint):
    faulty, healthy = tmp_path / "faulty", tmp_path / "healthy"
    hsom("example", faulty, "--seed", seed, "--joint", joint)
    hsom("example", healthy, "--seed", seed, "--healthy")
    assert not replay(healthy, tmp_path / "learned")[1]["alarms"]
    for name, options in {"new": (), "old": ("--model", tmp_path / "learned", "--frozen")}.items():
        (alarm,) = replay(faulty, tmp_path / name, *options)[1]["alarms"]
        assert FAULT_AT <= alarm["start"] < FAULT_AT + 3 and joint in alarm["channels"][0]


def test_the_example_is_always_the_same_and_replaces_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "hsom replay example_bag" in hsom("example").output
    written = files_in(tmp_path)
    assert "--overwrite" in hsom("example", "--seed", 1).output
    assert hsom("example", "--overwrite").exit_code == 0 and files_in(tmp_path) == written
