"""Turns the state layer's winners into states, with ids that never change their meaning.

A state is the nodes that were recruited together: those on the way into a regime, and those for
the phases of a slow movement. Time is counted in the layer's matches, ten to a span.
"""

from typing import NamedTuple

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, records, registers
from hsom_ros.models.stream.layers import RECRUITED, WINNER

_NO_ID = -1
_LONG_AGO = -(2**40)
# Nodes that are recruited so soon after a state began belong to it.
_FORMING = 80
# A state that was left only lately must win for a while to come back: one slow movement that
# swings between two states is one regime.
_LATELY = 80
_COMEBACK = 20


class States(NamedTuple):
    nodes: Array  # A node that is reused for another regime gets a new id.
    counters: Array


def new_states(nodes: int) -> States:
    """`leader` is the state of the latest winner, and `state` the one that is reported."""
    return States(
        nodes=records(nodes, id=_NO_ID, last_won=_LONG_AGO),
        counters=registers(
            matches=0, found=0, found_at=_LONG_AGO, state=0, leader=_NO_ID, leads_from=0
        ),
    )


@kernel(inline=True)
def follow_state(states: States, report: Array, learning: bool) -> None:
    """Give a recruited node its state's id, and debounce the state that is reported."""
    counters, winner = states.counters[0], int(report[WINNER])
    if winner < 0:
        return
    counters["matches"] += 1
    now, node = counters["matches"], states.nodes[winner]
    fresh = learning and (report[RECRUITED] > 0 or node["id"] == _NO_ID)
    if fresh:
        if now - counters["found_at"] > _FORMING or counters["state"] != counters["found"] - 1:
            counters["found"] += 1
            counters["found_at"] = now
        node["id"], node["last_won"] = counters["found"] - 1, _LONG_AGO
    if node["id"] == _NO_ID:
        return
    if node["id"] != counters["leader"]:
        counters["leader"], counters["leads_from"] = node["id"], now
        for other in range(0 if fresh else states.nodes.size):
            if (
                states.nodes[other]["id"] == node["id"]
                and now - states.nodes[other]["last_won"] < _LATELY
            ):
                counters["leads_from"] = now + _COMEBACK
    node["last_won"] = now
    if now >= counters["leads_from"]:
        counters["state"] = node["id"]
