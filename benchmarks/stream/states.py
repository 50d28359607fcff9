"""The adjusted Rand index of the states, beside offline k-means that is told their number."""

from functools import partial

import numpy as np
import peers
import recordings
from jobs import SEEDS, print_row, readings, spread, state_score

RATES = dict.fromkeys(recordings.mocap_names(), 120)
RATES |= {"husky_terrain_spliced": 100, "wall_following_sonar": 9}


def main():
    print_row("file", "StreamModel", "k-means", "layer 1's winners")
    mocap = []
    for name, rate in RATES.items():
        rows, _ = recordings.segmented(name)
        ours = [readings(rows, seed, rate=rate) for seed in SEEDS]
        scores = [
            [state_score(lambda *_, r=run: r.state, name) for run in ours],
            [state_score(partial(peers.k_means, seed=seed), name) for seed in SEEDS],
            [state_score(lambda *_, r=run: r.winners[:, 0], name) for run in ours],
        ]
        print_row(name, *(spread(values, ".2f") for values in scores))
        mocap += [scores] if name.startswith("mocap") else []
    print_row("MoCap, mean", *(spread(values, ".2f") for values in np.mean(mocap, axis=0)))


if __name__ == "__main__":
    main()
