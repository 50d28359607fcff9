"""The agent's whole step, compiled, and its parts for stages that run them apart."""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import dereference, item_pointer
from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import SILENCE
from hsom_ros.models.agent.policy import policy_step
from hsom_ros.models.agent.policy_state import Policy
from hsom_ros.models.agent.quantiser import Quantiser, quantise

LARGEST = 1e100
"""Squares of observations and rewards must stay finite."""

WHOLE = -1
POLICY = -2
CHECK = -3
REFUSED = -2


class AgentState(NamedTuple):
    quantisers: tuple[Quantiser, ...]
    policy: Policy
    spikes: Array
    low: Array  # Infinite for a channel that is not discrete.
    high: Array
    active_layers: int  # The rest stay silent: discrete values have no neighbours.


@kernel(inline=True)
def _first_invalid(state: AgentState, row: Array) -> int:
    for c in range(row.size):
        whole = row[c] == np.floor(row[c]) or math.isinf(state.low[c])
        if not (abs(row[c]) < LARGEST and state.low[c] <= row[c] <= state.high[c] and whole):
            return c
    return -1


@kernel
def agent_step(state: Any, row: Array, reward: float, flags: int, part: int) -> int:
    """Run the WHOLE step, the POLICY on `spikes`, the layer of index `part`, or only a CHECK.

    `state` is the agent's state pointer. Returns the action or the layer's spike. For a bad channel
    c it changes nothing, and returns REFUSED - c. All parts share one kernel, to be compiled once.
    """
    channel = _first_invalid(state, row)
    if channel >= 0:
        return REFUSED - channel
    spikes = state.spikes
    for index in range(spikes.size):
        if index >= state.active_layers and part != POLICY:
            spikes[index] = SILENCE
        elif part in (WHOLE, index):
            spikes[index] = quantise(dereference(item_pointer(state.quantisers, index)), row, flags)
    if part in (WHOLE, POLICY):
        return policy_step(dereference(state.policy), spikes, row, state.low, reward, flags)
    return 0 if part == CHECK else spikes[part]
