"""What `hsom train` does: learn a registered environment, save the agent, and test it."""

import itertools
import json
import logging
import re
import shlex
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import yaml

from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.signals import stop_signals
from hsom_ros.models.agent.agent import Agent, load_agent
from hsom_ros.models.agent.config import TrainConfig
from hsom_ros.models.agent.curve import Curve
from hsom_ros.models.agent.session import RUN, TrainingSession
from hsom_ros.storage.checkpoints import Checkpoints
from hsom_ros.storage.manifest import Manifest

MODEL, PICTURE, TABLE = "agent.npz", "learning_curve.png", "learning_curve.csv"
CHECKPOINTS = "checkpoints"

logger = logging.getLogger("hsom_ros")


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
    resumed = _resume(env_id, config) if config.resume else None
    with closing(make_environment(env_id, resumed.options if resumed else config.option)) as env:
        session = resumed or TrainingSession(
            env_id, config.option, _open_agent(env, config), Curve(config.steps)
        )
        agent, curve = session.agent, session.curve
        agent.check_spaces(env)
        agent.prepare()
        folder = Path(config.resume) if resumed else _make_folder(env_id, config)
        with stop_signals() as stops:
            _learn(session, env, folder, config.checkpoint_period, stops)
        if stops:
            raise KeyboardInterrupt
        agent.learning = False
        returns = agent.learn(env, max(1000, curve.length // 10))
    tested = sum(returns) / len(returns) if returns else None
    return Result(env_id, curve.steps, curve.episodes, curve.recent_return(), tested, str(folder))


def _learn(
    session: TrainingSession,
    env: gymnasium.Env[Any, Any],
    folder: Path,
    period: float,
    stops: list[int],
) -> None:
    """Whatever ends the run, keep what it learned."""
    curve = session.curve
    manifest = Manifest(folder, "train")
    manifest.refuse_others((MODEL, PICTURE, TABLE))
    checkpoints = Checkpoints(None, folder / CHECKPOINTS, period, keep=2)
    checkpoints.store.take_over("train", lambda saved: "env" in (saved.get(RUN) or ()))
    checkpoints.model = session
    checkpoints.save()  # A folder that cannot be written is better found now.
    logger.info(f"Keeping a checkpoint every {period:g} s in {checkpoints.folder}.")
    try:
        with checkpoints:
            session.learn(env, checkpoints, stops)
    finally:
        if curve.steps:
            with manifest.writing(MODEL) as path:
                session.agent.save(path)
            with manifest.writing(TABLE) as path:
                curve.write(path)
            with manifest.writing(PICTURE) as path:
                curve.plot(path, session.env_id)
        if 0 < curve.steps < curve.length:
            again = shlex.join(["hsom", "train", session.env_id, "--resume", str(folder)])
            logger.info(f"Saved {curve.steps:,} steps in {folder}. To finish: {again}")


def _resume(env_id: str, config: TrainConfig) -> TrainingSession:
    folder = Path(config.resume)
    if not (folder / CHECKPOINTS).is_dir():
        raise InputError(f"{folder} holds no {CHECKPOINTS}. Give a folder that hsom train wrote.")
    session = TrainingSession.resume(folder / CHECKPOINTS)
    if env_id != session.env_id:
        raise InputError(f"The run in {folder} learned {brief(session.env_id)}, not {env_id}.")
    began = {"steps": session.curve.length, "option": session.options, "out": config.resume}
    began |= {"seed": session.agent.seed, "event": session.agent.config}
    for name, value in began.items():
        if getattr(config, name) not in (value, getattr(TrainConfig(), name)):
            raise InputError(
                f"A resumed run keeps its {name} setting. Leave it out, or start a new run with "
                f"--model {folder / CHECKPOINTS}."
            )
    return session


def make_environment(env_id: str, options: tuple[str, ...]) -> gymnasium.Env[Any, Any]:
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
    agent.learning = True
    return agent


def _make_folder(env_id: str, config: TrainConfig) -> Path:
    folder = Path(config.out)
    if not config.out:
        name = re.sub(r"[^\w-]", "_", re.split("[:/]", env_id)[-1]) + "_hsom"
        folders = map(Path, itertools.chain([name], (f"{name}_{i}" for i in itertools.count(2))))
        folder = next(each for each in folders if config.overwrite or not each.exists())
    for name in (MODEL, PICTURE, TABLE, CHECKPOINTS):
        if (folder / name).exists() and not config.overwrite:
            raise InputError(
                f"{folder} already holds {name}. Choose another --out, add --overwrite, "
                "or finish its run with --resume."
            )
    folder.mkdir(parents=True, exist_ok=True)
    return folder
