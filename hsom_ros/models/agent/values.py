"""Action values: a sum over the active contexts, learned by Q(lambda) in short batches."""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers, within
from hsom_ros.core.hash_table import mix
from hsom_ros.models.agent.config import AgentConfig
from hsom_ros.models.agent.contexts import MOST_CONTEXTS, PAST, SYMBOL, context_type
from hsom_ros.models.agent.markov import Markov, new_markov, teach_markov
from hsom_ros.models.agent.table import ContextTable
from hsom_ros.models.agent.tapes import LAGS, NONE, Tapes

BATCH = 32
# A node's rate falls with its updates to this share, and stays there so that it can relearn.
_LEAST_RATE = 0.05
# The weight that all actions share learns at this fraction of an action's own.
_SHARED_RATE = 0.5
# The share of an update, counted in contexts, that goes to the lags that have proved useful.
_LAG_PRIZE = 3.0
_LAG_RATE = 0.002
# The present symbol starts as a plain Q-table would, and halves its rate after this many updates.
_TABLE_UPDATES = 30
# The past is blamed only for what the symbol has failed to learn in about this many updates.
_PATIENCE = 16
# How much of a surprise is passed back through a random action, at the least.
_THROUGH_RANDOM = 0.25
# Errors are averaged over these many updates. Their ratio tells when the task has changed.
_LATELY, _USUALLY = 300, 10_000
_CHANGED = 2.5
_YOUNG = 10
_UNSETTLED_UPDATES = 1000
# A surprise after the best action mostly tells of the state, so this share goes to all actions.
_OF_THE_STATE = 0.65
# A worse action is taught to look this much worse again, so that noise cannot close the gap.
_GAP = 0.3
_GUESSES = 2**13
# A step with no news counts as this share of a decision: one in a rhythm that earns nothing, or
# one that earns just what the step before it did.
QUIET_STEP = 1 / 3


class Learner(NamedTuple):
    decisions: Array  # Those that await their update, and then the present one.
    active: Array  # The contexts of each.
    lag_spread: Array  # How far apart each lag's nodes put the best and the worst action.
    guesses: Array  # The symbol that last followed a present (row 0), or a history (row 1).
    misses: Array  # How often each of those guesses is wrong.
    errors: Array  # Mean squares.
    markov: Markov
    discount: float
    trace_decay: float
    long_trace_decay: float
    learning_rate: float


def new_learner(config: AgentConfig, symbols: int, actions: int, nodes: int) -> Learner:
    decision = [
        ("size", within(0, MOST_CONTEXTS)),
        ("symbol", within(NONE, symbols - 1)),
        ("action", within(0, actions - 1)),
        ("advantage", "f8"),  # Over the mean action, when it was chosen.
        ("reward", "f8"),
        *((flag, "i8") for flag in ("greedy", "rhythmic", "steady")),
    ]
    return Learner(
        decisions=np.zeros(BATCH + 1, decision),
        active=np.zeros((BATCH + 1, MOST_CONTEXTS), context_type(nodes)),
        lag_spread=np.zeros(LAGS),
        guesses=np.zeros((2, _GUESSES), np.int64),
        misses=registers(trials=ranged(0), present=0.0, history=0.0),
        errors=registers(updates=ranged(0), lately=0.0, usually=0.0, unsettled=ranged(0)),
        markov=new_markov(symbols, actions, config.discount**QUIET_STEP),
        discount=config.discount,
        trace_decay=config.trace_decay,
        long_trace_decay=config.long_trace_decay,
        learning_rate=config.learning_rate,
    )


@kernel(callee_only=True)
def evaluate(weights: Array, active: Array, values: Array) -> int:
    """Fill `values`, and return the best action: the lowest of a tie."""
    best, shared = 0, 0.0
    for k in range(active.size):
        shared += weights[np.uint32(active[k]["node"]), values.size]
    if values.size <= 8:  # Short rows are faster across than along. The sums are the same.
        for action in range(values.size):
            total = shared
            for k in range(active.size):
                total += weights[np.uint32(active[k]["node"]), action]
            values[action] = total
    else:
        for action in range(values.size):
            values[action] = shared
        for k in range(active.size):
            node = np.uint32(active[k]["node"])
            for action in range(values.size):
                values[action] += weights[node, action]
    for action in range(values.size):
        if values[action] > values[best]:
            best = action
    return best


@kernel(inline=True)
def guess_symbol(learner: Learner, tapes: Tapes) -> None:
    """Score two guesses at the newest symbol: from the decision before it, and from three."""
    present = history = mix(mix(0, tapes.symbols[1]), tapes.actions[0])
    for j in range(1, 3):
        history = mix(mix(history, tapes.symbols[j + 1]), tapes.actions[j])
    guesses, misses, symbol = learner.guesses, learner.misses[0], tapes.symbols[0] + 1
    tag = history >> 16 << 16
    present, history = present & (_GUESSES - 1), history & (_GUESSES - 1)
    if guesses[1, history] >> 16 << 16 == tag:
        misses["trials"] += 1
        rate = 1 / min(misses["trials"], 4000)
        misses["present"] += rate * ((guesses[0, present] != symbol) + 1e-9 - misses["present"])
        misses["history"] += rate * (
            (guesses[1, history] != tag + symbol) + 1e-9 - misses["history"]
        )
    guesses[0, present], guesses[1, history] = symbol, tag + symbol


@kernel(inline=True)
def _rate(updates: float) -> float:
    return _LEAST_RATE if updates > 10 / _LEAST_RATE**2 else 1 / math.sqrt(1 + updates / 10)


@kernel(callee_only=True)
def _teach(
    table: ContextTable, active: Array, lag_spread: Array, action: int, change: float, common: float
) -> None:
    """Share out a change in the value of `action` among the active contexts.

    The share `common` of it goes to every action, but not in the present symbol's own node.
    """
    weights, updates, shared = table.weights, table.updates, table.weights.shape[1] - 1
    shares, spreads = _LAG_PRIZE, 1e-300
    for k in range(active.size):
        node, lag = np.uint32(active[k]["node"]), active[k]["role"]
        shares += active[k]["share"]
        if lag > 0:
            best = worst = weights[node, 0]
            for other in range(1, shared):
                best, worst = max(best, weights[node, other]), min(worst, weights[node, other])
            lag_spread[lag] += _LAG_RATE * (best - worst - lag_spread[lag])
            spreads += lag_spread[lag] ** 2
    tried = (updates[active[0]["node"], action] + 1.0) ** 2 if active.size else 0.0
    past_change = change * tried / (tried + _PATIENCE**2)
    for k in range(active.size):
        node, role = np.uint32(active[k]["node"]), active[k]["role"]
        own = past_change if role >= PAST else change
        share = active[k]["share"] / shares
        updates[node, action] += 1
        updates[node, shared] += 1
        weights[node, shared] += own * _SHARED_RATE * share * _rate(updates[node, shared])
        if role > 0:
            share += _LAG_PRIZE / shares * (lag_spread[role] ** 2 / spreads)
        share *= _rate(updates[node, action])
        if role == SYMBOL:
            share = max(share, 1 / (1 + updates[node, action] / _TABLE_UPDATES))
        else:
            weights[node, shared] += own * share * common
            share *= 1 - common
        weights[node, action] += own * share


@kernel(inline=True)
def _task_changed(errors: Array, error: float, dried_up: bool) -> bool:
    means = errors[0]
    means["updates"] += 1
    square = error * error + 1e-290
    means["lately"] += (square - means["lately"]) / min(means["updates"], _LATELY)
    means["usually"] += (square - means["usually"]) / min(means["updates"], _USUALLY)
    surprised = means["updates"] > _USUALLY and means["lately"] > _CHANGED * means["usually"]
    changed = surprised or dried_up
    means["unsettled"] = _UNSETTLED_UPDATES if changed else max(0, means["unsettled"] - 1)
    return changed


@kernel(inline=True)
def _rejuvenate(table: ContextTable, active: Array) -> None:
    """Let nodes learn as young ones do. Not the symbol's, or the past would be spared the blame."""
    for k in range(active.size):
        if active[k]["role"] != SYMBOL:
            updates = table.updates[active[k]["node"]]
            for action in range(updates.size - 1):
                updates[action] = min(updates[action], _YOUNG)


@kernel(inline=True)
def _teach_model(learner: Learner, count: int, final: bool) -> None:
    after, errors = NONE if final else learner.decisions[count]["symbol"], 0.0
    for d in range(count - 1, -1, -1):
        decision = learner.decisions[d]
        move = decision["symbol"], decision["action"], decision["reward"], after
        errors = teach_markov(learner.markov, *move, decision["advantage"], errors)
        after = decision["symbol"]


@kernel(callee_only=True)
def learn(
    learner: Learner, table: ContextTable, values: Array, count: int, best: int, dried_up: bool
) -> None:
    """Teach the first `count` decisions, newest first.

    `values` are those of the decision after them, and `best` its best action, or NONE at the end.

    Where history guesses the next symbol better than the present does, symbols hide part of the
    state and their values say little. Traces are then long, and run through random actions.
    So they are in a rhythm, where symbols come to look predictable only because the moves repeat.
    """
    misses = learner.misses[0]
    hidden = min(1.0, max(0.0, (misses["present"] - misses["history"] - 0.05) / 0.15))
    unpaid = learner.discount**QUIET_STEP, learner.long_trace_decay**QUIET_STEP
    steady_decay = math.sqrt(learner.trace_decay)
    target = value = 0.0 if best == NONE else values[best]
    _teach_model(learner, count, best == NONE)
    for d in range(count - 1, -1, -1):
        decision = learner.decisions[d]
        active, action = learner.active[d, : decision["size"]], decision["action"]
        doubt = 1.0 if decision["rhythmic"] else hidden
        decay = learner.trace_decay + doubt * (learner.long_trace_decay - learner.trace_decay)
        discount, gap = learner.discount, _GAP * (1 - doubt)
        if decision["rhythmic"] and decision["reward"] == 0:
            discount, decay = unpaid
        elif decision["steady"]:
            discount, decay, gap = unpaid[0], max(decay, steady_decay), _GAP
        target = decision["reward"] + discount * (value + decay * (target - value))
        best = evaluate(table.weights, active, values)
        error = target - values[action] - gap * (values[best] - values[action])
        common = _OF_THE_STATE * (1 - doubt) * decision["greedy"]
        if _task_changed(learner.errors, error, dried_up):
            error, common = target - values[action], 0.0  # The best action has lost its standing.
            _rejuvenate(table, active)
        _teach(table, active, learner.lag_spread, action, learner.learning_rate * error, common)
        value = values[evaluate(table.weights, active, values)]
        # What the action was expected to lose is no fault of the decisions before it.
        target += (1 - doubt) * (1 - gap) * (value - values[action])
        if not decision["greedy"]:
            target = value + max(_THROUGH_RANDOM, doubt) * (target - value)
