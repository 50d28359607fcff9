"""Time a map beside MiniSom, and the reference and large networks."""

import time

import numpy as np
from minisom import MiniSom

from hsom_ros import Hierarchy, Layer, LayerConfig

SEEDS = range(5)
CYCLE = [int(bit) for bit in "10111101111111111111010101000100000000000001000101"]


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def clusters(rng, count, inputs):
    centres = rng.random((40, inputs))
    return centres[rng.integers(len(centres), size=count)] + rng.normal(0, 0.05, (count, inputs))


def curved_sheet(rng, count, inputs):
    hidden = rng.uniform(-1, 1, (count, 3))
    return 0.5 + 0.5 * np.sin(hidden @ rng.normal(size=(3, inputs)) + rng.uniform(0, 6, inputs))


def noise(rng, count, inputs):
    return rng.random((count, inputs))


def quantisation_error(weights, samples):
    weights = weights.reshape(-1, samples.shape[1]).astype(float)
    squares = (weights**2).sum(1) - 2 * samples @ weights.T + (samples**2).sum(1)[:, None]
    return np.sqrt(squares.min(1).clip(0)).mean()


def race_minisom(side, inputs, count, source, seed):
    """Both learn the same samples once, with their defaults, and are scored on unseen ones."""
    samples, unseen = np.split(source(np.random.default_rng(seed), count + 2000, inputs), [count])
    ours = Layer(inputs, LayerConfig(rows=side, columns=side, memory="none"), seed)
    untrained = quantisation_error(ours.weights, unseen)
    peer = MiniSom(side, side, inputs, random_seed=seed)
    peer.random_weights_init(samples)
    return (
        count / cpu_seconds(ours.run, samples),
        count / cpu_seconds(peer.train, samples, count),
        quantisation_error(ours.weights, unseen),
        quantisation_error(peer.get_weights(), unseen),
        untrained,
    )


def reference_network(seed):
    return Hierarchy.preset("reference", seed), np.tile(CYCLE, 100)


def large_network(seed, smooth):
    ticks = 2000
    shared = {"rows": 32, "columns": 32, "length": 16, "width": 8, "run_length": ticks}
    layers = [
        LayerConfig(memory=memory, schedule="thesis", **shared)
        for memory in ("tape", "wave", "wave")
    ]
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(ticks)[:, None] * rng.uniform(0.05, 0.5, 64) + rng.uniform(0, 6, 64))
    return Hierarchy(64, layers, seed), 0.5 + 0.5 * waves if smooth else rng.random((ticks, 64))


def step_each(net, inputs):
    for x in inputs:
        net.step(x)


def spread(values, style):
    return f"{np.median(values):{style}} ({np.min(values):{style}} to {np.max(values):{style}})"


def main():
    warm = Hierarchy.preset("reference")
    warm.run(CYCLE)
    warm.step(0)

    print("| Map | Data | Samples/s | MiniSom | Ratio | Error | MiniSom | Untrained |")
    print("|---|---|---|---|---|---|---|---|")
    for side, inputs, count in ((10, 16, 50_000), (32, 256, 8000)):
        for source in (clusters, curved_sheet, noise):
            races = [race_minisom(side, inputs, count, source, seed) for seed in SEEDS]
            ours, peer, *errors = np.transpose(races)
            print(
                f"| {side}x{side}, {inputs} inputs | {source.__name__.replace('_', ' ')} "
                f"| {np.median(ours):,.0f} | {np.median(peer):,.0f} |",
                f"{spread(ours / peer, '.1f')} |",
                *(f"{np.median(error):.3f} |" for error in errors),
            )

    print("\n| Network | `run`, ticks/s | `step`, ticks/s |\n|---|---|---|")
    networks = {
        "reference": reference_network,
        "large, sines": lambda seed: large_network(seed, smooth=True),
        "large, noise": lambda seed: large_network(seed, smooth=False),
    }
    for name, build in networks.items():
        cells = []
        for feed in (Hierarchy.run, step_each):
            trials = (build(seed) for seed in SEEDS)
            speeds = [len(inputs) / cpu_seconds(feed, net, inputs) for net, inputs in trials]
            cells.append(spread(speeds, ",.0f"))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
