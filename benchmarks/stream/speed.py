"""Microseconds of CPU time a sample, beside ReservoirPy and river. The best of five rounds."""

import time

import numpy as np
import peers
from jobs import print_row
from signals import gait

from hsom_ros import StreamModel

ROUNDS, ROWS = 5, 2000


def microseconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return 1e6 * (time.process_time() - start) / ROWS


def step_through(model, rows):
    for row in rows:
        model.step(row)


def main():
    print_row("channels", "step", "run", "100 units", "HalfSpaceTrees")
    for channels in 1, 3, 6, 8, 10, 30, 100, 1000:
        walkers = [gait((2 * ROUNDS + 2) * ROWS, seed) for seed in range(-(-channels // 6))]
        pieces = np.split(np.hstack(walkers)[:, :channels].copy(), 2 * ROUNDS + 2)
        model = StreamModel(channels)
        model.run(pieces[0])
        step_through(model, pieces[1])
        times = []
        for first, second in zip(pieces[2::2], pieces[3::2], strict=True):
            found = [microseconds(step_through, model, first), microseconds(model.run, second)]
            if channels <= 30:
                unit_range = (first - first.min(axis=0)) / np.ptp(first, axis=0)
                found.append(microseconds(peers.reservoir, first, 1, 100, 0))
                found.append(microseconds(peers.half_space_trees, unit_range, 0, scaled=False))
            times.append(found)
        print_row(channels, *(f"{best:.1f}" for best in np.min(times, axis=0)))


if __name__ == "__main__":
    main()
