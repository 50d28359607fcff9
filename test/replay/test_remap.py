"""One model serves like robots whose topics have other names."""

import json
import math

import numpy as np
import pytest
from messages import steady, wrench, write_bag
from replay_helpers import hsom

from hsom_ros.streams.remapping import learned_name, parse_rules, remapped, rule_between


def robot(topic, stuck_from=math.inf):
    forces = [math.sin(tick * 0.3) if tick < stuck_from else 0.7 for tick in range(1200)]
    return steady(topic, [wrench(1 + tick / 20, x) for tick, x in enumerate(forces)], rate=20)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    both = [*robot("/r1/wrench"), *robot("/r2/wrench", 800)]
    bags = {
        "r1": robot("/r1/wrench"),
        "r1_faulty": robot("/r1/wrench", 800),
        "r2_faulty": robot("/r2/wrench", 800),
        "both": sorted(both, key=lambda event: event[0]),
    }
    for name, events in bags.items():
        write_bag(folder / name, events)
    assert hsom("learn", folder / "r1", "--out", folder / "model").exit_code == 0
    return folder


def score(fleet, bag, out, *options):
    model = ("--model", fleet / "model", "--frozen", "--no-picture")
    return hsom("replay", fleet / bag, *model, "--json", "--out", out, *options)


@pytest.mark.parametrize(
    ("bag", "rules"),
    [
        ("r2_faulty", ["/r1:=/r2"]),
        ("r2_faulty", ["r1/:=r3", "r1/wrench:=r2/wrench"]),
        ("both", ["/r1:=/r2"]),
    ],
)
def test_a_remapped_bag_gives_what_the_first_robot_s_would(fleet, tmp_path, bag, rules):
    assert json.loads(score(fleet, "r1_faulty", tmp_path / "a").stdout)["alarms"]
    assert score(fleet, bag, tmp_path / "b", *(f"--remap={rule}" for rule in rules)).exit_code == 0
    assert (tmp_path / "a/results.csv").read_text() == (tmp_path / "b/results.csv").read_text()


def test_a_refusal_gives_the_rule_and_a_bad_rule_is_named(fleet, tmp_path):
    assert "--remap /r1:=/r2." in score(fleet, "r2_faulty", tmp_path / "a").output
    assert "not '/r1=/r2'" in score(fleet, "r2_faulty", tmp_path / "a", "--remap=/r1=/r2").output


@pytest.mark.parametrize("seed", range(5))
def test_the_offered_rule_leads_there_and_back(seed):
    random = np.random.default_rng(seed)
    for _ in range(100):
        learned, actual = (
            "/" + "/".join(random.choice(["a", "ab", "imu"], random.integers(1, 4))) for _ in "12"
        )
        rules = parse_rules([rule_between(learned, actual)])
        assert remapped(learned, rules) == actual
        assert learned_name(actual, rules) == learned
