"""Print a checksum of each output of every command and model, on fixed inputs.

    python -m benchmarks.outputs > before.txt

A change that only moves or renames code must leave the list as it was, on the same machine and
with the same number of BLAS threads.
"""

import contextlib
import hashlib
import io
import os
import shlex
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

import hsom_ros
from benchmarks.stream.signals import gait
from hsom_ros.cli.main import main as hsom

CONFIGS = Path(__file__).parents[1] / "config"
COMMANDS = f"""
example bags/faulty
example bags/monday --healthy --seed 1
example bags/tuesday --healthy --seed 2
info bags/faulty
learn bags/monday bags/tuesday --out healthy
replay bags/faulty --out cold --bag
replay bags/faulty --model healthy --frozen --out judged
replay gait.csv --config {CONFIGS}/phase_layer.yaml --rate 25 --out table --no-picture
replay bags/faulty bags/monday --model healthy --out ranking --jobs 1
teach bags/faulty spans.csv
replay bags/faulty --classifier classifier.npz --out labelled --no-picture
sweep bags/monday --vary shape_nodes=16,64 --jobs 1
tiger --steps 3000 --trace feed_up.csv --checkpoints feed_up
tiger --steps 3000 --agent temporal --trace temporal.csv
tiger --steps 5000 --agent event --stem 5 --noise 0.1 --trace event.csv --checkpoints event
tiger --steps 3000 --agent phase --trace phase.csv
crawler --steps 3000 --trace crawler.csv --out ''
crawler --steps 1500 --agent feed_up --trace crawler_stages.csv --out '' --checkpoints crawler
train CartPole-v1 --steps 5000 --out cartpole
train Taxi-v4 --steps 5000 --out taxi
"""


def checksum(*arrays) -> str:
    """The order of the arrays does not count, so a saved one may be renamed."""
    sums = sorted(hashlib.sha256(np.asarray(array).tobytes()).digest() for array in arrays)
    return hashlib.sha256(b"".join(sums)).hexdigest()[:16]


def file_checksum(path: Path) -> str:
    if path.suffix != ".npz":
        return checksum(path.read_bytes().replace(bytes(Path.cwd()), b""))
    with np.load(path) as saved:
        return checksum(*(saved[name] for name in saved if name not in ("header", "checksum")))


def models(rows: np.ndarray):
    for memory in "none", "tape", "wave":
        config = hsom_ros.LayerConfig(memory=memory)
        yield f"Layer {memory}", hsom_ros.Layer(rows.shape[1], config).run(abs(rows))
    wide = np.random.default_rng(0).random((300, 784))
    for side in 5, 16:  # These sizes match two ticks in one pass.
        config = hsom_ros.LayerConfig(memory="none", rows=side, columns=side)
        yield f"Layer {side}x{side}", hsom_ros.Layer(784, config).run(wide)
    stack = hsom_ros.Hierarchy(rows.shape[1], [hsom_ros.LayerConfig()] * 2)
    yield "Hierarchy", [stack.run(rows), stack.predict(20)]
    yield "PhaseMap", hsom_ros.PhaseMap(rows.shape[1]).run(rows)
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.05, np.nan, rows)
    yield "StreamModel", hsom_ros.StreamModel(rows.shape[1], horizon=5).run(holed)
    cases, labels = rows.reshape(60, 100, -1), np.arange(60) % 3
    classifier = hsom_ros.SequenceClassifier(random_state=0).fit(cases, labels)
    yield "SequenceClassifier", [classifier.predict_proba(cases)]
    for task in "Acrobot-v1", "FrozenLake-v1":
        env = gymnasium.make(task)
        agent = hsom_ros.Agent(env.observation_space, env.action_space)
        agent.learn(env, 3000)
        agent.learning = False
        yield f"Agent {task}", [agent.learn(env, 1000), *agent.arrays().values()]


def main() -> None:
    rows = gait(6000, 0)
    for name, outputs in models(rows):
        print(checksum(*outputs), name, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        table = np.column_stack([np.arange(len(rows)) / 50, rows])
        names = ",".join(["time", *(f"joint_{n}" for n in range(rows.shape[1]))])
        np.savetxt("gait.csv", table, "%.6f", ",", header=names, comments="")
        Path("spans.csv").write_text("start,end,label\n20,140,strong\n155,195,weak\n")
        for command in COMMANDS.strip().splitlines():
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                hsom(shlex.split(command), standalone_mode=False)
            text = printed.getvalue().replace(folder, "")
            print(checksum(text.encode()), "hsom", command.replace(str(CONFIGS), "config"))
        for path in sorted(Path().rglob("[!.]*")):
            if path.is_file():
                print(file_checksum(path), path)
        os.chdir(CONFIGS)


if __name__ == "__main__":
    main()
