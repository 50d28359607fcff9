"""The event-driven agent with its defaults, beside a control with no memory, and its peers.

python benchmarks/agent.py [SECTION...] [--seeds N]
"""

import argparse
import time
from contextlib import suppress
from functools import partial

import gymnasium
import numpy as np
import psutil
from agent_tasks import BakkerMaze, QTable, play_corridor, play_noise
from agent_unseen import TASKS
from gymnasium import spaces

from hsom_ros import Agent
from hsom_ros.core.flags import FROZEN
from hsom_ros.envs.maze_score import MazeScore
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.models.agent.config import AgentConfig

# The defaults were chosen on seeds below 300.
FIRST_SEED = 300
CONTROL_SEEDS = range(FIRST_SEED, FIRST_SEED + 3)


class Learned(Exception):
    """Ends a run early."""


def new_agent(env, seed, remember=True):
    return Agent(env.observation_space, env.action_space, seed, AgentConfig(remember=remember))


def shown(number):
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}"


def show(name, *columns):
    """Print each column's median and range."""
    cells = [f"{shown(np.median(c))} ({shown(min(c))} to {shown(max(c))})" for c in columns]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def until_learned(learn):
    """Return the steps until 90 of the last 100 turns are right, and that share at the end."""
    score = MazeScore(1)

    def on_step(reward, info):
        score.record(info.get("correct"))
        if score.learned_at:
            raise Learned

    with suppress(Learned):
        learn(on_step)
    return score.learned_at or np.inf, score.correct


def tested(agent, env, steps, test_steps=2000):
    """Learn, and return the mean return of the frozen agent."""
    agent.learn(env, steps)
    agent.learning = False
    return np.mean(agent.learn(env, test_steps))


def return_of(env, choose, steps):
    """The mean return when `choose()` gives each action."""
    env.action_space.seed(FIRST_SEED)
    env.reset(seed=FIRST_SEED)
    returns, total = [], 0.0
    for _ in range(steps):
        _, reward, terminated, truncated, _ = env.step(choose())
        total += reward
        if terminated or truncated:
            returns.append(total)
            total, _ = 0.0, env.reset()
    return np.mean(returns)


def bakker(seeds):
    print("| Maze | Steps | Control: right turns |")
    for cells, noisy, steps in ((10, 0, 16e3), (100, 0, 56e3), (1000, 0, 5e5), (10, 1, 12e3)):
        env = BakkerMaze(cells, noisy)

        def run(seed, remember, env=env, steps=steps):
            return until_learned(partial(new_agent(env, seed, remember).learn, env, int(steps)))

        control = [run(seed, False)[1] for seed in CONTROL_SEEDS[: 1 if cells > 100 else 3]]
        show(f"{cells}{', noisy' * noisy}", [run(seed, True)[0] for seed in seeds], control)


def swap(seeds):
    print("| Swap after | Steps to recover, over steps to learn |")
    for name, extra in (("learning", 0), ("50,000 more steps", 50_000)):
        ratios = []
        for seed in seeds:
            env = BakkerMaze(10)
            agent = new_agent(env, seed)
            first, _ = until_learned(partial(agent.learn, env, 100_000))
            agent.learn(env, extra)
            env.swapped = True
            ratios.append(round(until_learned(partial(agent.learn, env, 100_000))[0] / first, 2))
        show(name, ratios)


def ppo(seeds):
    import torch
    from sb3_contrib import RecurrentPPO

    torch.set_num_threads(1)

    def learn_ppo(seed, on_step):
        lstm = {"lstm_hidden_size": 32, "net_arch": [32], "shared_lstm": True}
        model = RecurrentPPO(
            "MlpLstmPolicy",
            gymnasium.wrappers.RecordEpisodeStatistics(BakkerMaze(10)),
            learning_rate=3e-3,
            n_steps=256,
            batch_size=256,
            n_epochs=4,
            gamma=0.98,
            ent_coef=0.01,
            policy_kwargs={**lstm, "enable_critic_lstm": False},
            seed=seed,
        )
        with torch.no_grad():  # Long time constants in the input and forget gates.
            forget = torch.empty(32).uniform_(1, 30).log()
            model.policy.lstm_actor.bias_ih_l0[:64] = torch.cat([-forget, forget])
        model.learn(40_000, lambda found, _: on_step(0.0, found["infos"][0]) or True)

    def learn_ours(seed, on_step):
        new_agent(BakkerMaze(10), seed).learn(BakkerMaze(10), 40_000, on_step)

    learn_ours(0, lambda *_: None)
    print("| Learner | Steps | CPU seconds |")
    for name, learn in (("Agent", learn_ours), ("RecurrentPPO", learn_ppo)):
        steps, seconds = [], []
        for seed in seeds[:3]:
            started = time.process_time()
            steps.append(until_learned(partial(learn, seed))[0])
            seconds.append(round(time.process_time() - started, 3))
        show(name, steps, seconds)


def corridor(seeds):
    """Every tenth of the budget, 40 perfect trials' worth of steps frozen must give 38 right."""
    env = TigerMaze(8, noise=0.2)
    returns, compiled = new_agent(env, 7).learn(env, 5000), new_agent(env, 7)
    turns = play_corridor(compiled.state_pointer, np.random.default_rng(7), 8, 0.2, True, 5000, 0)
    assert turns == (sum(returns), len(returns)), "The compiled corridor is not the maze."
    print("| Corridor | First pass | Control: right of 40 |")
    for name, cells, noise, boundaries, steps in (
        ("10,000", 10_000, 0.0, True, 5_000_000),
        ("100, noise 0.2", 100, 0.2, True, 300_000),
        ("1,000, no boundaries", 1000, 0.0, False, 1_500_000),
    ):

        def run(seed, remember, maze=(cells, noise, boundaries), steps=steps):
            agent = new_agent(TigerMaze(noise=maze[1]), seed, remember)
            play = partial(play_corridor, agent.state_pointer, np.random.default_rng(seed), *maze)
            for tenth in range(1, 11):
                play(steps // 10, 0)
                right, turns = (
                    play(41 * (maze[0] + 1), FROZEN) if remember or tenth == 10 else (0, 0)
                )
                if right >= 0.95 * max(40, turns):
                    return tenth * steps // 10, right
            return np.inf, right

        passes = [run(seed, True)[0] for seed in seeds]
        show(f"{name}: {np.isfinite(passes).sum()} pass", passes, [run(seeds[0], False)[1]])


def variants(seeds):
    print("| Maze | Right turns, frozen | Control |")
    winding = ["#S#####", "#.#...#", "#...#.#", "#####.#", "##W....E"]
    for name, options in (
        ("stem 20 to 40", {"stem": 20, "longest_stem": 40}),
        ("stem 20, distractors 0.1", {"stem": 20, "distractors": 0.1}),
        ("drawn", {"layout": winding}),
    ):
        env = gymnasium.make("hsom_ros/TigerMaze-v0", max_episode_steps=200, **options)
        ours = [tested(new_agent(env, seed), env, 50_000) for seed in seeds]
        show(name, ours, [tested(new_agent(env, seeds[0], False), env, 50_000)])


def popgym_env(name):
    return gymnasium.make(f"popgym:popgym-{name}-v0").unwrapped


def popgym(seeds):
    print("| Task | Return | Control |")
    budgets = {"RepeatPrevious": 30_000, "RepeatFirst": 40_000, "PositionOnlyCartPole": 40_000}
    for name, steps in budgets.items():
        env = popgym_env(f"{name}Easy")
        ours = [tested(new_agent(env, seed), env, steps) for seed in seeds]
        show(
            f"{name}Easy, {steps:,} steps",
            ours,
            [tested(new_agent(env, seeds[0], False), env, steps)],
        )


def popgym_rest(seeds):
    names = ["VelocityOnlyCartpole", "NoisyPositionOnlyCartPole", "HigherLower", "MultiarmedBandit"]
    names += ["CountRecall", "Autoencode", "Battleship", "MineSweeper", "Concentration"]
    names += ["LabyrinthEscape", "LabyrinthExplore"]
    print("| Task | Return | Random actions |")
    for name in ["RepeatPreviousMedium", *(f"{name}Easy" for name in names)]:
        env = popgym_env(name)
        test = 40_000 if "Labyrinth" in name else 5000  # Their episodes are long.
        ours = [tested(new_agent(env, seed), env, 150_000, test) for seed in seeds]
        show(name, ours, [return_of(env, env.action_space.sample, test)])


def tabular(seeds):
    print("| Task | Agent | Q-table, rate 0.1 | Q-table, rate 0.5 |")
    for name, steps in (("FrozenLake", 100_000), ("CliffWalking", 30_000), ("Taxi", 150_000)):
        env_id = max(known for known in gymnasium.registry if known.startswith(f"{name}-v"))
        limit = gymnasium.spec(env_id).max_episode_steps or 200
        env = gymnasium.wrappers.TimeLimit(gymnasium.make(env_id).unwrapped, limit)
        columns = [[tested(new_agent(env, seed), env, steps, 8000) for seed in seeds]]
        for rate in (0.1, 0.5):
            columns.append([tested(QTable(env, s, rate), env, steps, 8000) for s in CONTROL_SEEDS])
        show(f"{name}, {steps:,} steps", *columns)


def control(seeds):
    print("| Task | Return | Random actions |")
    for name in ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "Blackjack-v1"):
        env = gymnasium.make(name)
        test = 30_000 if "Blackjack" in name else 5000
        ours = [tested(new_agent(env, seed), env, 100_000, test) for seed in seeds]
        show(name, ours, [return_of(env, env.action_space.sample, test)])


def after_noise(seeds):
    print("| Run | Rewards, as a share of the most that the time allows |")
    env, shares = TigerMaze(5), []
    for seed in seeds:
        agent = new_agent(env, seed)
        agent.start([0] * 6)
        for bits in np.random.default_rng(seed).integers(2, size=(20_000, 6)):
            agent.step(bits, bits[0] - 0.5)
        agent.learn(env, 30_000)
        agent.learning = False
        shares.append(sum(agent.learn(env, 1200)) / 200)
    show("A 5+1 maze, after 20,000 steps of noise", shares)


def unseen(seeds):
    print("| Task | Share of the way from random actions to the best |")
    for name, make in TASKS.items():
        env = make()
        least, most = (
            return_of(env, f, 10_000) for f in (env.action_space.sample, env.best_action)
        )
        ours = np.array([tested(new_agent(env, seed), env, 30_000, 5000) for seed in seeds])
        show(name, (ours - least) / (most - least))


def memory(seeds):
    agent = Agent(spaces.MultiDiscrete([16, 16]), spaces.Discrete(4), seeds[0])
    random = np.random.default_rng(seeds[0])
    for millions in range(5, 51, 5):
        play_noise(agent.state_pointer, random, 2, 5_000_000)
        contexts = np.count_nonzero(agent.state.policy.table.keys)
        megabytes = psutil.Process().memory_info().rss / 2**20
        print(f"{millions} million steps: {contexts:,} contexts, {megabytes:.1f} MB", flush=True)


SECTIONS = (
    bakker,
    swap,
    ppo,
    corridor,
    variants,
    popgym,
    popgym_rest,
    tabular,
    control,
    memory,
    after_noise,
    unseen,
)


def main():
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"Any of: {', '.join(sections)}.")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        sections[name](range(FIRST_SEED, FIRST_SEED + arguments.seeds))


if __name__ == "__main__":
    main()
