"""What stages send to each other."""

import secrets
from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import SILENCE

NO_VALUES = np.zeros(0)


class Packet(NamedTuple):
    """One tick's numbers or, on a topic that ends in /spikes, one of `nodes` spikes."""

    run: int
    tick: int
    flags: int
    stamp: float  # Seconds.
    values: Array = NO_VALUES
    spike: int = SILENCE
    nodes: int = 0

    def with_values(self, values: Array) -> "Packet":
        """Return a packet of the same tick."""
        return Packet(self.run, self.tick, self.flags, self.stamp, values)

    def with_spike(self, spike: int, nodes: int) -> "Packet":
        """Return a packet of the same tick."""
        return Packet(self.run, self.tick, self.flags, self.stamp, NO_VALUES, spike, nodes)


Replies = list[tuple[str, Packet]]
"""Packets to send, each with its topic."""


def carries_spikes(topic: str) -> bool:
    return topic.endswith("/spikes")


def new_run_id() -> int:
    """Return an id that tells this run's packets from any other's."""
    return 1 + secrets.randbelow(2**31 - 1)
