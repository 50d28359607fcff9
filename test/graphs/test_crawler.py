import csv
import json

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium.utils.env_checker import check_env
from PIL import Image

from hsom_ros import Agent, InputError
from hsom_ros.cli.main import main
from hsom_ros.envs.crawler import Crawler, gait_speed
from hsom_ros.envs.crawler_config import BEST_GAITS
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.graph import build_graph

BEST_GAIT = BEST_GAITS["none"]
HAND_GAIT = (3, 3, 2, 2, 0, 0, 1, 1)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hsom_crawler(*arguments):
    return CliRunner().invoke(main, ["crawler", *map(str, arguments)], catch_exceptions=False)


def result_of(*arguments):
    return json.loads(hsom_crawler("--json", "--out=", *arguments).stdout.splitlines()[-1])


def read_trace(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_gymnasiums_checker():
    check_env(gymnasium.make("hsom_ros/Crawler-v0", render_mode="rgb_array").unwrapped)


def test_known_gaits_have_their_speeds():
    assert gait_speed(Crawler(), BEST_GAIT) == pytest.approx(0.055, abs=5e-4)
    assert gait_speed(Crawler(), (3, 3, 2, 0, 0)) == pytest.approx(0.052, abs=5e-4)
    assert gait_speed(Crawler(), HAND_GAIT) == pytest.approx(0.044, abs=5e-4)


@pytest.mark.parametrize("action", range(4))
def test_a_still_robot_stays_put(action):
    env = Crawler()
    env.reset()
    distances = [env.step(action)[-1]["distance"] for _ in range(500)]
    assert np.ptp(distances[100:]) < 1e-6


def test_with_no_friction_the_centre_of_mass_does_not_travel():
    env = Crawler(skid_friction=0, tip_friction=0)
    env.reset()
    poses = []
    for action in np.random.default_rng(0).integers(4, size=500):
        env.step(action)
        poses.append(env.robot.pose.copy())
    x, z, *_ = np.transpose(poses)
    assert np.abs(x).max() < 1e-12
    assert np.ptp(z) > 0.01


@pytest.mark.parametrize("gait", [BEST_GAIT, HAND_GAIT])
def test_halving_the_time_step_hardly_changes_the_speed(gait):
    speed, finer = (gait_speed(Crawler(substeps=count), gait) for count in (100, 200))
    assert 0 < abs(finer / speed - 1) < 0.05


@pytest.mark.parametrize("gait", [BEST_GAIT, HAND_GAIT[::-1]])
@pytest.mark.parametrize(("reward", "unit", "slack"), [("distance", 1, 1e-9), ("sparse", 0.05, 1)])
def test_an_episodes_rewards_add_up_to_its_distance(gait, reward, unit, slack):
    env = gymnasium.make("hsom_ros/Crawler-v0", reward=reward)
    env.reset()
    steps = [env.step(gait[step % len(gait)]) for step in range(500)]
    _, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    assert abs(infos[-1]["distance"]) > 1
    assert sum(rewards) == pytest.approx(infos[-1]["distance"] / unit, abs=slack)
    assert (set(rewards) <= {-1, 0, 1}) == (reward == "sparse")
    assert not any(terminated)
    assert truncated.index(True) == 499


def test_each_sensors_density_follows_its_joint():
    env = Crawler()
    env.reset()
    pulses = [env.step([1, 1, 1, 2][step % 4])[0] for step in range(400)]
    assert np.mean(pulses, axis=0) == pytest.approx([0.75, 0.25], abs=0.02)


def test_a_change_halves_a_joints_range():
    env = Crawler()
    env.reset()
    env.change(elbow_travel=0.5)
    for _ in range(100):
        env.step(3)
    assert env.robot.angles == pytest.approx([0.9, -0.85])


@pytest.mark.parametrize("action", [-1, 4, 0.5, None, "1"])
def test_a_bad_action_is_refused(action):
    env = Crawler()
    env.reset()
    with pytest.raises(InputError, match="An action is 0, 1, 2 or 3"):
        env.step(action)


def test_the_agent_learns_to_crawl_and_random_pulses_do_not():
    learned = [result_of("--steps", 20_000, "--seed", seed)["share_of_best"] for seed in range(3)]
    assert np.median(learned) > 0.75
    assert result_of("--steps", 100, "--agent", "random")["share_of_best"] < 0.25


def test_the_agent_learns_to_crawl_from_the_sparse_reward():
    runs = [result_of("--reward", "sparse", "--seed", seed) for seed in range(3)]
    assert np.median([run["share_of_best"] for run in runs]) > 0.7


def test_the_command_learns_exactly_as_the_library_does(tmp_path):
    result = result_of("--steps", 1200, "--seed", 3, "--trace", "trace.csv")
    env, rewards = gymnasium.make("hsom_ros/Crawler-v0"), []
    agent = Agent(env.observation_space, env.action_space, seed=3)
    agent.learn(env, 1200, lambda reward, _: rewards.append(reward))
    assert [float(row["reward"]) for row in read_trace(tmp_path / "trace.csv")] == rewards
    agent.learning = False
    assert result["speed"] == pytest.approx(agent.learn(env, 500)[0] / 50)


@pytest.mark.parametrize("agent", ["event", "feed_up", "temporal", "random"])
def test_stages_write_the_same_trace_as_the_command(tmp_path, agent):
    settings = {"agent": agent, "steps": 600, "change": "slippery", "reward": "sparse"}
    result_of("--trace=calls.csv", *(f"--{name}={value}" for name, value in settings.items()))
    build_graph(CrawlerConfig(**settings, out="", trace="stages.csv")).run_locally()
    assert (tmp_path / "calls.csv").read_bytes() == (tmp_path / "stages.csv").read_bytes()


def test_the_limits_bind_the_built_in_crawler(tmp_path):
    limits = ["--joints=a,b", "--lower=0,-2", "--upper=[0.5, -1]", "--max-speed=0.5"]
    assert result_of("--steps=500", "--trace=t.csv", *limits)["share_of_best"] is None
    rows = read_trace(tmp_path / "t.csv")
    targets = np.array([[row["target_a"], row["target_b"]] for row in rows], float)
    assert ((targets >= [0, -2]) & (targets <= [0.5, -1])).all()
    assert np.abs(np.diff(targets, axis=0)).max() == pytest.approx(0.05)


def test_a_run_saves_an_animation_and_a_plot():
    assert "cm/s" in hsom_crawler("--steps=90", "--out=new/pictures").stdout
    with Image.open("new/pictures/gait.gif") as film, Image.open("new/pictures/pulses.png") as plot:
        assert film.n_frames > 100
        assert np.asarray(plot.convert("L")).std() > 10


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--command-topic=/arm/commands", "keeps to its own namespace"),
        ("--joints=a,b,c", "has 2 joints, not 3"),
        ("--joints=a,a", "twice"),
        ("--lower=1", "For shoulder, lower is 1, not below upper"),
        ("--upper=1,2,3", "3 values for 2 joints"),
        ("--max-speed=nan", "finite number"),
        ("--state-topic=a//b", "topic's name"),
        ("--no-simulate --joints=a,b --lower=0 --upper=1", "Set max_speed"),
        ("--no-simulate --rate=2", "at least 1"),
        ("--no-simulate --reward=sparse", "built-in crawler only"),
        ("--trace=missing/t.csv", "No such file"),
    ],
)
def test_bad_settings_get_one_line(arguments, cause):
    result = hsom_crawler(*arguments.split())
    assert result.exit_code == 1
    assert cause in result.output
    assert len(result.output.splitlines()) == 1
