"""A small model of each kind, and one way to feed them all.

`python test/specimens.py` writes a saved file and a record of its next answers into
test/saved_models/, for each kind that has none. Naming kinds replaces theirs, which is never
done for a file that a release has shipped: add the format to the kind's name, as stream_model-2.
"""

import gzip
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

import hsom_ros
from hsom_ros import LayerConfig, PhaseConfig, StreamConfig
from hsom_ros.core.flags import EPISODE_END
from hsom_ros.models.agent.config import AgentConfig
from hsom_ros.models.phase.config import PhaseLayerConfig
from hsom_ros.models.thesis_agent.config import ThesisConfig

FOLDER = Path(__file__).with_name("saved_models")
LAYERS = [
    LayerConfig(),
    LayerConfig(memory="wave", length=8),
    LayerConfig(recruit_distance=0.5, reuse_after=3, schedule="mean"),
]


class Specimen(NamedTuple):
    build: Callable  # From a seed.
    feed: Callable  # (model, the sample, its tick) to an answer.
    age: int = 600  # Ticks before it is saved.

    def answers(self, model, first, end, rows=None):
        rows = samples(end) if rows is None else rows
        answers = [self.feed(model, rows[tick], tick) for tick in range(first, end)]
        return np.array([np.hstack([answer]) for answer in answers], float)


def samples(count):
    """Two channels from 0 to 1, in exact arithmetic so that every machine gets the same."""
    ticks = np.arange(count)[:, None]
    return np.abs(ticks % [14, 22] - [7, 11]) / [8, 12] + ticks * ticks % [37, 41] / 400


def step(model, row, tick):
    return model.step(row)


def watch(model, row, tick):
    return np.hstack(model.step(row))


def act(agent, row, tick):
    observation = (row * 3).astype(int) if agent.observations.discrete.all() else row
    if not agent.in_episode:
        return agent.start(observation)
    return agent.step(observation, float(row[0] > 0.8), tick % 23 == 0)


def act_on_frames(agent, row, tick):
    frame = np.array([row[0] > 0.8, tick % 2, 1 - tick % 2, *np.round(row)])
    return agent.take_frame(frame, row, EPISODE_END * (tick % 23 == 0))


def classify(classifier, row, tick):
    case = samples(tick + 60)[tick :: 1 + tick % 2][:25] * row
    if not hasattr(classifier, "classes_"):
        classifier.fit([case, case[::2]], ["slow", "fast"])
    chances = classifier.predict_proba([case])[0, :2]
    classifier.partial_fit([case], ["fast" if tick % 2 else "slow"])
    return chances


def agent(observations):
    config = AgentConfig(contexts=2**12)
    return lambda seed: hsom_ros.Agent(observations, spaces.Discrete(3), seed, config)


def stream_model(seed):
    names = {"channels": ["hip", "knee"], "units": ["rad", "m"]}
    phase = PhaseLayerConfig().overridden({"merge.side": 6})
    nodes = {"shape_nodes": 8, "sequence_nodes": 8, "state_nodes": 4}
    config = StreamConfig(warm_up=4, alarms_kept=10, phase=phase, **nodes)
    return hsom_ros.StreamModel(2, 3, 50, seed, config=config, **names)


def three_maps(seed):
    settings = {"three_maps.competition": "field", "three_maps.inner_steps": 4}
    return hsom_ros.PhaseMap(2, seed, "three_maps", config=PhaseConfig().overridden(settings))


def thesis_agent(seed):
    return hsom_ros.ThesisAgent(2, 2, "temporal", ThesisConfig(random_steps=50), seed)


GRID = spaces.MultiDiscrete([4, 4])
SPECIMENS = {
    "hierarchy": Specimen(lambda seed: hsom_ros.Hierarchy(2, LAYERS, seed), step),
    "stream_model": Specimen(stream_model, watch),
    "phase_map": Specimen(lambda seed: hsom_ros.PhaseMap(2, seed), step),
    "three_maps": Specimen(three_maps, step, 100),
    "agent": Specimen(agent(GRID), act),
    "agent_on_reals": Specimen(agent(spaces.Box(0, 2, (2,), np.float64)), act),
    "phase_agent": Specimen(lambda seed: hsom_ros.PhaseAgent(GRID, spaces.Discrete(3), seed), act),
    "thesis_agent": Specimen(thesis_agent, act_on_frames),
    "classifier": Specimen(
        lambda seed: hsom_ros.SequenceClassifier(maps=8, random_state=seed), classify, 10
    ),
}


def grown(name, seed=0):
    specimen = SPECIMENS[name]
    model = specimen.build(seed)
    specimen.answers(model, 0, specimen.age)
    return model


def kind_of(stem):
    return stem.partition("-")[0]


def record(stem):
    name = kind_of(stem)
    specimen, model, path = SPECIMENS[name], grown(name), FOLDER / f"{stem}.npz"
    if name == "three_maps":  # Its 400,000 weights would take a megabyte, unless they are coarse.
        for weights in (a for key, a in model.arrays().items() if key.endswith(".weights")):
            weights[...] = weights > 0.5
    model.save(path)
    path.with_suffix(".npz.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()
    answers = specimen.answers(model, specimen.age, specimen.age + min(30, specimen.age))
    path.with_suffix(".json").write_text(json.dumps(answers.round(6).tolist()) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or [n for n in SPECIMENS if not (FOLDER / f"{n}.json").exists()]:
        record(name)
