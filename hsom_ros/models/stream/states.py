"""Gives the state layer's nodes ids that never change their meaning."""

from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.layers import RECRUITED, WINNER

_NO_ID = -1


class States(NamedTuple):
    ids: Array  # Of each node. A node that is reused for another regime gets a new one.
    counters: Array


def new_states(nodes: int) -> States:
    return States(np.full(nodes, _NO_ID), registers(state=0, found=0))


@kernel(inline=True)
def follow_state(states: States, report: Array, learning: bool) -> None:
    counters, winner = states.counters[0], int(report[WINNER])
    if winner < 0:
        return
    if learning and (report[RECRUITED] or states.ids[winner] == _NO_ID):
        states.ids[winner] = counters["found"]
        counters["found"] += 1
    if states.ids[winner] != _NO_ID:
        counters["state"] = states.ids[winner]
