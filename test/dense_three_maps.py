"""The three maps, written as plainly as their equations: full matrices over the disc's cells."""

import numpy as np

from hsom_ros.models.phase.three_maps import NOISE_STARTS

CELLS = np.array(
    [(x, y) for x in range(30) for y in range(30) if (x - 14.5) ** 2 + (y - 14.5) ** 2 <= 225]
)
X, Y = CELLS.T
GAPS = np.abs(CELLS[:, None] - CELLS)
SQUARES = (GAPS**2).sum(axis=2)
ALONG_Y, ALONG_X = GAPS[..., 0] <= 2, GAPS[..., 1] <= 2


def full_matrix(arrays, name, lines, places, strip):
    """Return one set of saved strips as [reading cell, source cell]."""
    cell, source = np.nonzero(strip)
    offset = 2 + lines[source] - lines[cell]
    weights = arrays[f"{name}.weights"][lines[cell], offset, places[source], places[cell]]
    matrix = np.zeros(strip.shape)
    matrix[cell, source] = weights * arrays[f"{name}.scales"][lines[cell], places[cell]]
    return matrix


class DenseCompetition:
    def __init__(self, config, field, rates):
        near = GAPS.max(axis=2) <= np.ceil(3 * config.blur)
        self.blur = near * np.exp(-SQUARES / (2 * config.blur**2)) / (2 * np.pi * config.blur**2)
        self.caps = config.height * np.maximum(0, 1 - SQUARES / config.radius**2)
        self.config, self.field, self.rates = config, field, rates

    def __call__(self, scores):
        if not self.field:
            return self.caps[np.argmax(self.blur @ scores)]
        drive = self.blur @ (self.config.gain * scores + self.config.excitation * self.rates)
        low, high = -1, drive.max()
        for _ in range(30):
            inhibition = (low + high) / 2
            self.rates = np.clip(drive - inhibition, 0, 1)
            low, high = (inhibition, high) if self.rates.sum() > 2 else (low, inhibition)
        return self.caps @ self.rates / 2


class DenseThreeMaps:
    """Carries on from where a compiled model stands. Readings are on the paper's scale, 0 to 1."""

    def __init__(self, model):
        self.config = config = model.config.three_maps
        arrays = {
            name.removeprefix("three_maps."): array.copy()
            for name, array in model.arrays().items()
            if name.startswith("three_maps.")
        }
        self.prototypes = 0.5 + arrays["prototypes"][:, X, Y].T.astype(float) / config.span
        self.feedback = full_matrix(arrays, "feedback", X, Y, ALONG_Y)
        self.from_input = full_matrix(arrays, "from_input", X, Y, ALONG_Y)
        self.from_delay = full_matrix(arrays, "from_delay", Y, X, ALONG_X)
        self.associative = arrays["associative.activity"][X, Y].astype(float)
        self.queue = list(arrays["delay.activities"][:, Y, X].astype(float))
        self.noise, self.random = arrays["noise"], int(arrays["counters"]["random"][0])
        self.compete_input, self.compete_associative = (
            DenseCompetition(
                getattr(config, name), config.competition == "field", arrays[f"{name}.rates"][X, Y]
            )
            for name in ("input", "associative")
        )

    def match(self, weights, activity):
        norms = np.einsum("pq,pq->p", weights, weights)
        return weights @ activity / np.maximum(norms, self.config.least_norm)

    def draw_noise(self):
        self.random = self.random * 48_271 % (2**31 - 1)
        return self.noise[self.random % NOISE_STARTS + 32 * X + Y]

    def learn(self, weights, strip, own, source):
        weights += self.config.rate * own[:, None] * (source * strip - weights)

    def step(self, reading):
        config, share, seen = self.config, self.config.input_share, ~np.isnan(reading)
        for _ in range(config.inner_steps):
            errors = ((reading - self.prototypes)[:, seen] ** 2).mean(axis=1)
            fit = np.exp(-np.minimum(errors / (2 * config.tolerance**2), 40))
            context = self.match(self.feedback, self.associative)
            alone = 1 if config.merging == "gated" else fit
            bump = self.compete_input(np.sqrt(fit * (share * alone + (1 - share) * context)))
            delayed = self.queue.pop(0)
            self.queue.append(bump * config.delay)
            both = self.match(self.from_input, bump) * self.match(self.from_delay, delayed)
            self.associative = self.compete_associative(np.sqrt(both) + self.draw_noise())
            gaps = np.nan_to_num(reading - self.prototypes)
            self.prototypes += config.rate * bump[:, None] * gaps
            self.learn(self.feedback, ALONG_Y, bump, self.associative)
            self.learn(self.from_input, ALONG_Y, self.associative, bump)
            self.learn(self.from_delay, ALONG_X, self.associative, delayed)
        return bump @ CELLS / bump.sum()
