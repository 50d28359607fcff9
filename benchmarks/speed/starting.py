"""How long a new process takes to its first answer, with an empty kernel cache and a full one."""

import os
import resource
import subprocess
import sys
import tempfile

from benchmarks.speed.row import Row, duration

MAZE = "env = gymnasium.make('hsom_ros/TigerMaze-v0'); "
FIRST_ANSWERS = {
    "`Hierarchy.run`": "Hierarchy.preset('reference').run([0, 1])",
    "`PhaseMap.run`": "PhaseMap(1).run([0.5])",
    "`PhaseMap.run`, three maps": "PhaseMap(1, method='three_maps').run([0.5])",
    "`SequenceClassifier.fit`": "SequenceClassifier().fit([[0, 1, 2], [2, 1, 0]], [0, 1])",
    "`StreamModel.step`": "StreamModel(1).step(0.5)",
    "`Agent.learn`": "Agent(env.observation_space, env.action_space).learn(env, 5)",
    "`ThesisAgent.learn`": "ThesisAgent(6, 4).learn(env, 5)",
}


def seconds(*arguments, **variables):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rows():
    least = min(seconds("-m", "hsom_ros", "--help") for _ in range(5))
    bare = min(seconds("-c", "import gymnasium") for _ in range(5))
    beside = f"importing Gymnasium alone: {duration(bare)}"
    yield Row("Show the help", "`hsom --help`", "", duration(least), beside)
    for interface, call in FIRST_ANSWERS.items():
        script = f"import gymnasium, hsom_ros; {MAZE}hsom_ros.{call}"
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (seconds("-c", script, NUMBA_CACHE_DIR=cache) for _ in range(2))
        yield Row("First run", interface, "", duration(cold), f"later runs: {duration(warm)}")
