"""Stream models as release 0.1.0 saved them, and the signals that they learned.

With that release on PYTHONPATH, `python test/format_1_models.py` writes each model that is absent
into test/saved_models/format_1/, with a record of what the release then answered.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from specimens import samples

from hsom_ros import StreamConfig, StreamModel, load
from hsom_ros.models.phase.config import PhaseLayerConfig
from hsom_ros.storage.model_file import FORMAT_VERSION

FOLDER = Path(__file__).with_name("saved_models") / "format_1"
CHANNELS, UNITS, RATE = ["hip", "knee"], ["rad", "m"], 20
SPELL = 1000


def work(*gaits):
    """A spell of each gait, where gait 1 is the smaller and higher."""
    scale = np.repeat(gaits, SPELL)[:, None]
    return samples(len(scale)) * (1 - 0.5 * scale) + scale


def probe():
    """What each model is shown next, after a seam."""
    return np.vstack([work(gait)[:100] for gait in (0, 1)])


def small_model(**settings):
    sizes = {"shape_nodes": 6, "sequence_nodes": 8, "state_nodes": 4, "alarms_kept": 3}
    config = StreamConfig(**sizes | {"warm_up": 2 * SPELL / RATE} | settings)
    return StreamModel(2, 3, RATE, 7, channels=CHANNELS, units=UNITS, config=config)


def seasoned():
    """It has a phase layer, named states, notes, and more alarms behind it than it keeps."""
    model = small_model(phase=PhaseLayerConfig().overridden({"merge.side": 6}))
    states = model.run(work(0, 1, 0, 1)).state
    model.name_state(states[SPELL - 1], "stride")
    model.name_state(states[-1], "shuffle")
    model.notes["robot"] = {"name": "left leg", "serviced": [3, 9]}
    for channels, value in ([0], 9), ([1], np.nan), ([0, 1], [6, 9]), ([1], np.nan), ([0], 1.2):
        rows = work(0, 0)
        rows[200:260, channels] = value
        model.run(rows)
        model.begin_again()
    return model


def alarmed():
    """Frozen, with layer 1 alone, and saved while the knee is far too high."""
    model = small_model(sequence_nodes=0, state_nodes=0)
    model.run(work(0, 1, 0, 1))
    model.learning = False
    model.reset()
    model.run(work(0)[:300] + np.array([0, 6]))
    return model


def young():
    """Half way through its warm-up."""
    model = small_model(shape_nodes=2, sequence_nodes=0, state_nodes=0)
    model.run(work(0))
    return model


def tutorial():
    """What the release's tutorial leaves in its folder `healthy`."""
    with tempfile.TemporaryDirectory() as folder:
        for command in "example bag --healthy --seed 1", "replay bag --out healthy --no-picture":
            hsom = [sys.executable, "-m", "hsom_ros", *command.split()]
            subprocess.run(hsom, cwd=folder, check=True)
        return load(Path(folder) / "healthy")


def record(make):
    model, path = make(), FOLDER / f"{make.__name__}.npz"
    model.save(path)
    path.with_suffix(".npz.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()
    facts = {"ticks": model.ticks, "alarms": model.alarms}
    if list(model.channels) == CHANNELS:
        model.reset()
        answers = model.run(probe())._asdict()
        facts |= {key: answers[key].round(5).tolist() for key in ("winners", "state", "prediction")}
    path.with_suffix(".json").write_text(json.dumps(facts, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    if FORMAT_VERSION != 1:
        sys.exit("Only release 0.1.0 can write these models. Put it on PYTHONPATH.")
    FOLDER.mkdir(exist_ok=True)
    for make in seasoned, alarmed, young, tutorial:
        if not (FOLDER / f"{make.__name__}.json").exists():
            record(make)
