"""The thesis's classifier: a map whose nodes learn a class's identity along with the input."""

from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.inputs import as_numbers, as_rows, whole_number
from hsom_ros.core.config import MAX_CHANNELS, LayerConfig
from hsom_ros.core.flags import FROZEN
from hsom_ros.core.layer import Layer

UNKNOWN = -1
# A node answers only if more than this share of its identity is of one class.
_CLEAR_IDENTITY = 0.75


class IdentityMap:
    """Learns [input, `emphasis` x one-hot class], and is asked with the class missing."""

    def __init__(
        self, n_inputs: int, n_classes: int, config: LayerConfig, emphasis: float, seed: int = 0
    ) -> None:
        if config.memory != "none" or not emphasis > 0:
            raise InputError("An identity map needs memory 'none', and an emphasis above 0.")
        self.n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_CHANNELS)
        self.n_classes = whole_number("n_classes", n_classes, 1, MAX_CHANNELS)
        self.emphasis = emphasis
        self.layer = Layer(n_inputs + n_classes, config, seed)

    def learn(self, inputs: Any, classes: Any) -> None:
        """Take rows of input, and the class of each as a number from 0."""
        rows, classes = as_rows(inputs, self.n_inputs), as_numbers(classes)
        identities = classes[..., None] == np.arange(self.n_classes)
        if classes.shape != (len(rows),) or not identities.any(axis=1).all():
            raise InputError(f"Each row needs one class, from 0 to {self.n_classes - 1}.")
        self.layer.run(np.hstack([rows, self.emphasis * identities]))

    @property
    def node_classes(self) -> Array:
        """The class that each node answers with, or -1 for one that lies between classes."""
        identities = self.layer.weights[:, self.n_inputs :]
        clear = identities.max(axis=1) > _CLEAR_IDENTITY * self.emphasis
        return np.where(clear, identities.argmax(axis=1), UNKNOWN)

    def classify(self, inputs: Any) -> Array:
        """Return the class of the nearest node that has a clear one, or -1 if none has."""
        rows, classes = as_rows(inputs, self.n_inputs), self.node_classes
        clear = np.flatnonzero(classes != UNKNOWN)
        answers = np.full(len(rows), UNKNOWN)
        query = np.full(self.layer.n_inputs, np.nan)
        for number, row in enumerate(rows if clear.size else ()):
            query[: self.n_inputs] = row
            self.layer.step(query, FROZEN)
            answers[number] = classes[clear[self.layer.state.som.distances[clear].argmin()]]
        return answers
