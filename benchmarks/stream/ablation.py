"""What each part of the model earns on each job. Means of five seeds."""

from functools import cache

import jobs
import numpy as np
import recordings
from jobs import SEEDS, nrmse, print_row, readings
from signals import gait, mackey_glass

from hsom_ros import StreamConfig

VARIANTS = {
    "defaults": {},
    "no upper layers": {"sequence_nodes": 0, "state_nodes": 0},
    "no wave memory": {"sequence_kind": "none"},
    "a tape for the wave": {"sequence_kind": "tape"},
    "with the gate": {"gate": True},
    "no map learning": {"map_learning": False},
    "layer 1 of 2 nodes": {"shape_nodes": 2},
}
chaos = cache(mackey_glass)


def figures(config, seed):
    def alarms(rows):
        return readings(rows, seed, config).alarm

    def states(rows, _):
        run = readings(rows, seed, config)
        return run.state if config.state_nodes else run.winners[:, 0]

    def error(rows):
        return nrmse(rows, readings(rows, seed, config, horizon=10).prediction, 10)

    cases = range(1000 + 4 * seed, 1004 + 4 * seed)
    skab = jobs.skab_score(lambda rows: jobs.skab_alarms(rows, seed, config))
    order = jobs.order_score(alarms, cases)
    return {
        "Mackey-Glass +10": error(chaos(20_000, seed)),
        "gait +10": error(gait(20_000, 1000 + seed)),
        "drill +10": error(recordings.bag("ros1_drill_wrench.bag")[0]),
        "NAB": recordings.nab_scores(lambda x: readings(x[:, None], seed, config).onset)[0],
        "SKAB F1": skab[0],
        "gait faults, %": np.mean([jobs.gait_score(alarms, *f, cases) for f in jobs.GAIT_FAULTS]),
        "wrong order, %": order[0],
        "its false alarms, %": order[1],
        "MoCap ARI": np.mean([jobs.state_score(states, name) for name in recordings.mocap_names()]),
    }


def main():
    for index, (name, settings) in enumerate(VARIANTS.items()):
        found = [figures(StreamConfig(**settings), seed) for seed in SEEDS]
        if index == 0:
            print_row("", *found[0])
        print_row(name, *(f"{np.mean([f[job] for f in found]):.3g}" for job in found[0]))


if __name__ == "__main__":
    main()
