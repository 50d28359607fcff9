"""The event-driven agent: one step, a run of learning, and the command."""

import resource
import subprocess
import sys
import tempfile

import gymnasium
import numpy as np
from gymnasium import spaces

from benchmarks.speed.row import Row, cpu_seconds, duration
from hsom_ros import Agent

STEPS = 20_000
NESTED = spaces.Dict(
    arm=spaces.Tuple([spaces.Box(-1, 1, (3,)), spaces.MultiBinary(2)]), mode=spaces.Discrete(4)
)


def played(env):
    """Return the arguments of each call in a run, to repeat it without the environment's time."""
    agent, calls = Agent(env.observation_space, env.action_space), [env.reset(seed=0)[:1]]
    action = agent.start(*calls[0])
    for _ in range(STEPS):
        calls.append(env.step(action)[:4] if agent.in_episode else env.reset()[:1])
        action = (agent.step if agent.in_episode else agent.start)(*calls[-1])
    return env.observation_space, env.action_space, calls


def drawn(space, actions, steps=STEPS):
    """Random observations and rewards: each step is a decision, which is the slowest case."""
    space.seed(0)
    rewards = np.random.default_rng(0).normal(size=steps).tolist()
    samples = [space.sample() for _ in range(1000)]
    calls = [(samples[step % 1000], reward) for step, reward in enumerate(rewards)]
    return space, spaces.Discrete(actions), [(samples[0],), *calls]


def step_seconds(observations, actions, calls):
    def repeat():
        agent = Agent(observations, actions)
        for call in calls:
            (agent.step if agent.in_episode else agent.start)(*call)

    return cpu_seconds(repeat) / len(calls)


def learn_row(size, env):
    def alone():
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(env.action_space.n, size=STEPS).tolist():
            if any(env.step(action)[2:4]):
                env.reset()

    ours = cpu_seconds(lambda: Agent(env.observation_space, env.action_space).learn(env, STEPS))
    beside = f"random actions: {duration(cpu_seconds(alone) / STEPS)}"
    return Row("A step, with the environment", "Agent.learn", size, duration(ours / STEPS), beside)


def train_seconds(steps):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        command = ["train", "CartPole-v1", "--steps", str(steps), "--out", folder]
        subprocess.run(
            [sys.executable, "-m", "hsom_ros", *command], check=True, capture_output=True
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rows():
    envs = {
        "maze of 100 cells": gymnasium.make("hsom_ros/TigerMaze-v0", stem=100),
        "CartPole": gymnasium.make("CartPole-v1"),
    }
    runs = {size: played(env) for size, env in envs.items()}
    runs["Blackjack (a Tuple)"] = played(gymnasium.make("Blackjack-v1"))
    runs["noise: nested Dict of 6 numbers"] = drawn(NESTED, 4)
    runs["noise: 100 reals, 64 actions"] = drawn(spaces.Box(-1, 1, (100,)), 64, 5000)
    runs["noise: 10,000 reals, 4,096 actions"] = drawn(spaces.Box(-1, 1, (10_000,)), 4096, 200)
    for size, run in runs.items():
        yield Row("A step of learning", "Agent.step", size, duration(step_seconds(*run)))
    for size, env in envs.items():
        yield learn_row(size, env)
    for steps in (1000, 300_000):
        size = f"CartPole, {steps:,} steps"
        yield Row("Learn, save, plot and test", "hsom train", size, duration(train_seconds(steps)))
