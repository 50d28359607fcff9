"""SIGKILL a random node at a random moment, many times, and resume the run after each.

python -m benchmarks.stress.kills [--kills 200]

Each node is the real `hsom node` in a process of its own, forked so that it starts quickly.
Checkpoints are made without a pause, and every third kill hits the source as it writes one. The
other nodes are then asked to stop, as `hsom` would do; after every tenth they are left to notice.
"""

import argparse
import faulthandler
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.isolated import running

# isort: split
import hsom_ros.ros.runner  # noqa: F401  Loaded once, before the forks.
from hsom_ros import load
from hsom_ros.cli.main import main as hsom
from hsom_ros.graphs.config import graph_config
from hsom_ros.graphs.graph import build_graph
from hsom_ros.storage.model_file import read_model

RUNS = {
    "tiger": {"stem": 2, "thesis": {"random_steps": 200}},
    "tiger event": {"agent": "event", "longest_stem": 5, "noise": 0.1},
    "attach": {"topics": ["/joints"], "sampler": {"look": 0.1}},
}
FOR_EVER = 10**9


def be_node(graph, name):
    with Path("log.txt").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    faulthandler.register(signal.SIGUSR1)
    hsom(["node", graph, name, "--config=run.yaml"])


def start(graph, settings):
    Path("run.yaml").write_text(json.dumps(settings))
    names = graph_config(graph).from_mapping(settings).node_names()
    new_process = multiprocessing.get_context("fork").Process
    nodes = [new_process(target=be_node, args=(graph, name), daemon=True) for name in names]
    for node in nodes:
        node.start()
    return nodes


def progress(graph):
    """Open every checkpoint as it stands, and return how far the newest had come."""
    for path in Path("kept").glob("*.npz"):
        load(path)
    if not Path("kept/model.npz").exists():
        return 0
    if graph == "attach":
        return load("kept").ticks
    return read_model("kept/model.npz").description["places"]["robot"]["world.log.score.steps"]


def wait_for(condition, nodes, pause):
    while not condition():
        if not all(node.is_alive() for node in nodes):
            raise RuntimeError(f"A node ended by itself.\n{Path('log.txt').read_text()[-2000:]}")
        time.sleep(pause)


def drafts():
    return set(Path("kept").glob(".*.part"))


def kill_once(graph, settings, number, rng):
    """Return whether the kill cut a file short, and the seconds until no process was left."""
    newest = Path("kept/model.npz")
    before, old_drafts = newest.exists() and newest.stat().st_mtime_ns, drafts()
    for tries_left in (2, 1, 0):
        nodes = start(graph, settings)
        try:
            wait_for(lambda: newest.exists() and newest.stat().st_mtime_ns != before, nodes, 0.01)
            break
        except RuntimeError as error:  # A killed process can leave Fast DDS's shared memory stuck.
            print(f"A start failed: {str(error).splitlines()[-1]}", flush=True)
            for node in nodes:
                node.terminate()
                node.join()
            if not tries_left:
                raise
    time.sleep(rng.uniform(0, 0.3))
    if mid_save := number % 3 == 0:
        wait_for(lambda: drafts() - old_drafts, nodes, 0.0002)
    (nodes[0] if mid_save else rng.choice(nodes)).kill()
    killed_at = time.monotonic()
    for node in nodes if number % 10 else ():
        node.terminate()
    for node in nodes:
        node.join(30)
        if node.is_alive():  # Its stack goes to the log.
            os.kill(node.pid, signal.SIGUSR1)
            time.sleep(1)
    if not all(node.exitcode for node in nodes):
        statuses, log = [node.exitcode for node in nodes], Path("log.txt").read_text()[-4000:]
        raise RuntimeError(f"Statuses {statuses}, and not all failures.\n{log}")
    return bool(drafts() - old_drafts), time.monotonic() - killed_at


def ends_as_unbroken(graph, settings):
    """Finish the run through the nodes, and compare it with one loop that was never stopped."""
    settings = settings | {"steps": progress(graph) + 100}
    for node in start(graph, settings):
        node.join()
    unbroken = settings | {"checkpoints": "", "trace": "loop.csv", "json": True}
    local = build_graph(graph_config(graph).from_mapping(unbroken))
    local.run_locally()
    resumed = load("kept").arrays()
    same = all(
        a.tobytes() == resumed[name].tobytes() for name, a in local.stages[0].model.arrays().items()
    )
    return same and Path("loop.csv").read_bytes() == Path("nodes.csv").read_bytes()


def ordeal(title, kills, rng):
    graph = title.split()[0]
    settings = RUNS[title] | {"checkpoints": "kept", "checkpoint_period": 0.01}
    settings |= {"single_process": False, "timeout": 8}
    if graph == "tiger":
        settings |= {"steps": FOR_EVER, "trace": "nodes.csv", "rate": 200}
    for stage in build_graph(graph_config(graph).from_mapping(settings)).stages:
        stage.prepare()
    reached, cut_short, slowest = 0, 0, 0.0
    for number in range(kills):
        cut, seconds = kill_once(graph, settings, number, rng)
        cut_short, slowest = cut_short + cut, max(slowest, seconds)
        if (now := progress(graph)) < reached:
            raise RuntimeError(f"The checkpoint went from {reached} to {now}.")
        reached = now
    print(
        f"{title}: {kills} kills, {cut_short} in the middle of a file; every checkpoint opened; "
        f"{reached} ticks kept; no process left after {slowest:.1f} s.",
        flush=True,
    )
    print(Path("log.txt").read_text().count("tick has no answer"), "stalls of over 1.6 s.")
    if graph == "tiger":
        same = ends_as_unbroken(graph, settings)
        print(f"Its model and trace equal an unbroken run's: {same}.")
        if not same:
            sys.exit(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--only", choices=RUNS, help="Only this run's share of the kills.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, home = random.Random(options.seed), Path.cwd()
    with running("benchmarks.live_robot"):
        for place, title in enumerate(RUNS):
            if options.only not in (None, title):
                continue
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                ordeal(title, (options.kills + place) // len(RUNS), rng)
                os.chdir(home)


if __name__ == "__main__":
    main()
