"""A slow, obvious layer on the thesis's schedule, to compare the compiled one with."""

import numpy as np


class NaiveLayer:
    def __init__(self, channels, config, weights):
        self.config, self.weights = config, np.array(weights, float)
        self.history = np.zeros((2 * config.slots, channels))
        self.positions = np.zeros((config.length, channels))
        self.velocities = np.zeros((config.length, channels))
        self.since, self.ages = np.inf, np.ones(config.nodes)
        self.outputs = []

    def step(self, x):
        config = self.config
        seen = self.travel(x) if config.memory == "wave" else self.record(x)
        distances = np.nansum((self.weights[:, : seen.size] - seen) ** 2, axis=1)
        winner = distances.argmin()
        spike = self.gate(winner, distances[winner])
        if not config.forecasts:
            self.learn(spike, seen)
        elif len(self.outputs) >= config.length:
            self.learn(self.outputs[-config.length], self.history.ravel())
        self.outputs.append(spike)
        return spike, distances[winner]

    def record(self, x):
        self.history = np.vstack([self.history[1:], x])
        return self.history[self.config.slots :].ravel()

    def travel(self, x):
        step = 0.1 / self.config.retention
        self.positions[0] = np.where(x > 0, x, self.positions[0])
        for _ in range(10):
            mirrored = np.pad(self.positions, ((1, 1), (0, 0)), mode="edge")
            self.velocities += step * np.diff(mirrored, 2, axis=0)
            self.velocities[-1] *= 0.86
            self.positions = np.maximum(0, self.positions + step * self.velocities)
        return self.positions.ravel()

    def gate(self, winner, distance):
        period = self.config.period or self.config.span
        early = distance <= self.config.threshold and self.ages[winner] >= period
        if self.since >= period or early:
            self.since = self.ages[winner] = 1
            return winner
        self.since += 1
        self.ages += 1
        return -1

    def learn(self, centre, target):
        if centre < 0:
            return
        config = self.config
        decay = np.exp(-config.decay * min(1, len(self.outputs) / config.run_length))
        grid = np.column_stack(np.divmod(np.arange(config.nodes), config.columns))
        apart = ((grid - grid[centre]) ** 2).sum(axis=1)
        pull = config.rate * decay * np.exp(-apart / (2 * (config.width * decay) ** 2))
        self.weights += pull[:, None] * np.nan_to_num(target - self.weights)
