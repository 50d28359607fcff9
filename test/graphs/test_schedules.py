"""A frozen monitor's stages never hide a fault, whatever happens to their input."""

import pytest

from benchmarks.stress.schedules import Spell, healthy_model, play, undergo
from hsom_ros import Status


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return healthy_model(tmp_path_factory.mktemp("healthy"))


@pytest.mark.parametrize("seed", [*range(6), 580, 686, 1101, 1279])
def test_a_random_schedule_hides_no_fault_and_raises_no_false_alarm(model, seed):
    outcome = undergo(model, seed)
    assert not outcome.unseen and not outcome.false, outcome


@pytest.mark.parametrize(("trouble", "size"), [("bursts", 0.1), ("slower", 0.3), ("loss", 0.5)])
def test_it_judges_through_lost_samples_and_a_lower_rate(model, trouble, size):
    statuses, alarms = play(model, [Spell(trouble, "/arm", 3, 99, size)], 0, ("/arm", 12))
    assert {status for time, status in statuses if 2 < time < 12} == {Status.NORMAL}
    assert {status for time, status in statuses if time > 13} == {Status.ALARM}
    assert alarms[0].channels[0] == "/arm.near.position"


def test_a_run_says_normal_only_once_it_has_judged(model):
    statuses, _ = play(model, [], 0, None)
    first = statuses[0][0]
    assert {status for time, status in statuses if time < first + 0.5} == {Status.BLIND}
    assert {status for time, status in statuses if time > first + 0.7} == {Status.NORMAL}


@pytest.mark.parametrize("trouble", ["slower", "stall"])
@pytest.mark.parametrize("topic", ["/arm", "/wrist"])
def test_trouble_during_a_restart_is_not_taken_for_the_topic_s_beat(model, trouble, topic):
    spells = [Spell(trouble, topic, 4.5, 6 if trouble == "stall" else 9, 0.3)]
    spells += [Spell("restart", topic, 5, 5, 0), Spell("bursts", "/wrist", 10, 15, 0.15)]
    statuses, alarms = play(model, spells, 0, ("/wrist", 17))
    assert all(status != Status.ALARM for time, status in statuses if time < 17)
    assert alarms[0].channels[0] == "/wrist.near.position"


@pytest.mark.parametrize(("trouble", "topic"), [("overload", "/arm"), ("slower", "/wrist")])
def test_what_it_cannot_judge_through_is_blindness_until_it_is_over(model, trouble, topic):
    statuses, alarms = play(model, [Spell(trouble, topic, 3, 12, 0.9)], 0, None)
    assert {status for time, status in statuses if 7 < time < 12} == {Status.BLIND}
    assert statuses[-1][1] == Status.NORMAL
    assert alarms == []
