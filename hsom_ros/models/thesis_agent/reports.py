"""The downward pass: what each layer works out from its own weights, for the policy.

A candidate is a node of the upper map and a look-ahead k. It claims that the node's older slots
are the recent past, and that the slot k from the end is the step to take now. Candidates are
laid out as (look-ahead, node), nearest look-ahead first, over the nodes in use.

The upper report holds the nodes in use, whether the last tick recruited, each candidate's squared
distance to the tape, and then a (candidate * lower nodes + lower node, weight) pair for each weight
of the candidates' slots that is not zero. The lower report holds, for each candidate, the squared
distance from its slot's observation to the present one, then its action, then its reward.

A candidate is matched at a shift and on some slots only, which the core's `match` cannot do. So
these kernels read the weights themselves, and change nothing.
"""

from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import dereference
from hsom_ros.common.arrays import Array

USED, RECRUITED, HEAD = 0, 1, 2


@kernel(allocates=True)
def report_sequences(state_pointer: Any, look_ahead: int) -> Array:
    """Return the upper layer's report."""
    layer = dereference(state_pointer)
    weights, scales, spikes = layer.som.weights, layer.som.scales, layer.tape.spikes
    used, channels = layer.som.counters[0]["used"], layer.tape.channels
    report = np.empty(HEAD + look_ahead * used * (1 + 2 * channels))
    report[USED], report[RECRUITED] = used, layer.latest[0]["recruited"]
    end = HEAD + look_ahead * used
    for ahead in range(look_ahead):
        slot = layer.tape.length - 1 - ahead
        distances = report[HEAD + ahead * used :]
        for node in range(used):
            distances[node] = 0
        for past in range(slot):
            for channel in range(channels):
                row, seen = weights[past * channels + channel], spikes[past + ahead + 1] == channel
                for node in range(used):
                    distances[node] += (row[node] * scales[node] - seen) ** 2
        for channel in range(channels):
            row, in_use = weights[slot * channels + channel], False
            for node in range(used):  # Most rows are all zero, and this loop is vectorised.
                in_use |= row[node] != 0
            for node in range(used if in_use else 0):
                if row[node] != 0:
                    report[end] = (ahead * used + node) * channels + channel
                    report[end + 1] = row[node] * scales[node]
                    end += 2
    return report[:end]


@kernel(allocates=True)
def report_frames(state_pointer: Any, upper: Array, observation: Array, look_ahead: int) -> Array:
    """Decode each candidate's slot to a frame, and return the lower layer's report."""
    weights = dereference(state_pointer).som.weights
    nodes, entries = dereference(state_pointer).som.updates.size, weights.shape[0]
    candidates = look_ahead * int(upper[USED])
    frames = np.zeros((candidates, entries))
    rows = np.empty((nodes, entries))  # Node by node, so that the loop below is vectorised.
    for node in range(nodes):
        for entry in range(entries):
            rows[node, entry] = weights[entry, node]
    for pair in range(HEAD + candidates, upper.size - 1, 2):
        candidate, node = divmod(int(upper[pair]), nodes)
        if 0 <= candidate < candidates:
            frame, row, weight = frames[candidate], rows[node], upper[pair + 1]
            for entry in range(entries):
                frame[entry] += weight * row[entry]
    report = np.zeros(3 * candidates)
    seen_from = entries - observation.size
    for candidate in range(candidates):
        frame = frames[candidate]
        for i in range(observation.size):
            report[candidate] += (frame[seen_from + i] - observation[i]) ** 2
        best = 1
        for entry in range(2, seen_from):
            if frame[entry] > frame[best]:
                best = entry
        report[candidates + candidate] = best - 1
        report[2 * candidates + candidate] = frame[0]
    return report
