"""What `hsom train` does: learn a registered environment, save the agent, and test it."""

import itertools
import json
import logging
import re
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import yaml

from hsom_ros.core.errors import InputError, brief
from hsom_ros.models.agent.agent import Agent, load_agent
from hsom_ros.models.agent.config import TrainConfig
from hsom_ros.models.agent.curve import Curve
from hsom_ros.progress import Progress

MODEL, PICTURE, TABLE = "agent.npz", "learning_curve.png", "learning_curve.csv"
_SHOW_EVERY = 1000


class Result(NamedTuple):
    env: str
    steps: int
    episodes: int
    learning_return: float | None  # Over the last tenth of the run. None if no episode ended.
    test_return: float | None  # Over a further tenth, frozen.
    out: str

    def as_json(self) -> str:
        return json.dumps(self._asdict())

    def in_words(self) -> str:
        def shown(mean: float | None) -> str:
            return "no episode ended" if mean is None else f"{mean:.4g}"

        return (
            f"Learned {self.env} for {self.steps:,} steps, in which {self.episodes:,} episodes "
            f"ended.\nMean return in the last tenth, exploring: {shown(self.learning_return)}.\n"
            f"Mean return in a test with no exploring: {shown(self.test_return)}.\n"
            f"Wrote {MODEL}, {PICTURE} and {TABLE} in {self.out}."
        )


def train(env_id: str, config: TrainConfig) -> Result:
    with closing(_make(env_id, config.option)) as env:
        agent = _open_agent(env, config)
        folder = _make_folder(env_id, config)
        agent.prepare()
        curve, progress = Curve(config.steps), Progress(config.steps, "steps")

        def on_step(reward: float, info: dict[str, Any]) -> None:
            curve.record(reward, not agent.in_episode)
            if curve.steps % _SHOW_EVERY == 0 or curve.steps == config.steps:
                mean = curve.recent_return()
                progress.show(curve.steps, "" if mean is None else f"mean return {mean:.4g}")

        try:
            agent.learn(env, config.steps, on_step)
        finally:
            progress.close()
            if curve.steps:
                agent.save(folder / MODEL)
                curve.write(folder / TABLE)
                curve.plot(folder / PICTURE, env_id)
            if 0 < curve.steps < config.steps:
                logging.getLogger("hsom_ros").info(f"Saved {curve.steps:,} steps in {folder}.")
        agent.learning = False
        returns = agent.learn(env, max(1000, config.steps // 10))
    tested = sum(returns) / len(returns) if returns else None
    return Result(env_id, curve.steps, curve.episodes, curve.recent_return(), tested, str(folder))


def _make(env_id: str, options: tuple[str, ...]) -> gymnasium.Env[Any, Any]:
    arguments = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not equals or not name.strip().isidentifier():
            raise InputError(f"An option is NAME=VALUE, such as stem=10, not {brief(option)}.")
        arguments[name.strip()] = _read_value(value)
    try:
        return gymnasium.make(env_id, **arguments)
    except (gymnasium.error.Error, ImportError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"Cannot make {env_id}: {' '.join(str(error).split())}") from None


def _read_value(text: str) -> Any:
    for read in (int, float, yaml.safe_load):  # YAML alone would take 1e-3 for text.
        try:
            return read(text)
        except (ValueError, yaml.YAMLError):
            continue
    return text


def _open_agent(env: gymnasium.Env[Any, Any], config: TrainConfig) -> Agent:
    if not config.model:
        return Agent(env.observation_space, env.action_space, config.seed, config.event)
    agent = load_agent(config.model)
    agent.check_spaces(env)
    agent.learning = True
    return agent


def _make_folder(env_id: str, config: TrainConfig) -> Path:
    folder = Path(config.out)
    if not config.out:
        name = re.sub(r"[^\w-]", "_", re.split("[:/]", env_id)[-1]) + "_hsom"
        folders = map(Path, itertools.chain([name], (f"{name}_{i}" for i in itertools.count(2))))
        folder = next(each for each in folders if config.overwrite or not each.exists())
    for name in (MODEL, PICTURE, TABLE):
        if (folder / name).exists() and not config.overwrite:
            raise InputError(
                f"{folder} already holds {name}. Choose another --out, or add --overwrite."
            )
    folder.mkdir(parents=True, exist_ok=True)
    return folder
