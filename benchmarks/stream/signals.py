"""Seeded test signals. The stream model's tests use them too."""

import numpy as np

STRIDE = 50


def mackey_glass(samples, seed):
    """Delay 17, one sample a time unit, no noise. Heun's method, in tenths."""
    x = [1.2 + 0.1 * np.random.default_rng(seed).normal()] * 171
    for _ in range(10 * (samples + 500)):
        slope = 0.2 * x[-171] / (1 + x[-171] ** 10) - 0.1 * x[-1]
        next_slope = 0.2 * x[-170] / (1 + x[-170] ** 10) - 0.1 * (x[-1] + 0.1 * slope)
        x.append(x[-1] + 0.05 * (slope + next_slope))
    return np.array(x[-10 * samples :: 10])[:, None]


def gait(samples, seed, fault=None, start=None, size=None):
    """Six joints: four harmonics, a heel strike, a cadence that drifts by 10%, and 10% noise.

    From `start` on, joint `seed % 6` is "stuck", "stuck with noise", or "lagging" by `size` of a
    stride; or the "cadence" is `size` times what it would be.
    """
    random, ticks, joint = np.random.default_rng(seed), np.arange(samples), seed % 6
    drift = np.sin(2 * np.pi * (ticks / random.uniform(1000, 5000) + random.random()))
    cadence = (1 + 0.1 * drift) / STRIDE
    if fault == "cadence":
        cadence[start:] *= size
    phase = np.repeat(np.cumsum(cadence)[:, None], 6, axis=1)
    if fault == "lagging":
        phase[:, joint] -= size * np.clip((ticks - start) / (STRIDE / 2), 0, 1)
    joints = sum(
        random.uniform(0.5, 1, 6) / k**1.5 * np.sin(2 * np.pi * (k * phase + random.random(6)))
        for k in range(1, 5)
    )
    from_strike = (phase + random.random(6)) % 1 - 0.5
    joints += random.uniform(0.3, 1, 6) * np.exp(-0.5 * (from_strike / 0.025) ** 2)
    noise = 0.1 * joints[: 20 * STRIDE].std(axis=0) * random.normal(size=joints.shape)
    if fault in ("stuck", "stuck with noise"):
        joints[start:, joint] = joints[start, joint]
        noise[start:, joint] *= fault == "stuck with noise"
    return joints + noise


def work_cell(seed, orders):
    """Three movements of 40 samples, each followed by about 60 of rest, once for each order.

    Return the signal and where each cycle starts. No window of 50 samples holds two movements, so
    a wrong order shows only over a longer span.
    """
    random, channels = np.random.default_rng(seed), 1 + seed % 3
    time = np.linspace(0, 1, 40)[:, None]
    movements = []
    for _ in range(3):
        sizes, phases = random.normal(size=(3, channels)), random.uniform(0, 6, (3, channels))
        path = sum(sizes[k] * np.sin(np.pi * (k + 1) * time + phases[k]) for k in range(3))
        path *= np.sin(np.pi * time) ** 2
        movements.append(path / np.abs(path).max())
    pieces, starts = [], []
    for order in orders:
        starts.append(sum(map(len, pieces)))
        for movement in order:
            pieces += [movements[movement], np.zeros((random.integers(54, 67), channels))]
    signal = np.concatenate(pieces)
    return signal + 0.02 * random.normal(size=signal.shape), starts
