"""Action values: a linear function of the active contexts, learned by Q(lambda) in short batches.

As in advantage learning, the gap between the best action and the others is widened. As in a
duelling network, each node also has a weight that all actions share.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers, within
from hsom_ros.core.hash_table import mix
from hsom_ros.models.agent.config import AgentConfig
from hsom_ros.models.agent.contexts import MOST_CONTEXTS, PAST, SYMBOL, context_type
from hsom_ros.models.agent.markov import Markov, new_markov, update_markov
from hsom_ros.models.agent.memory import LAGS, NONE, TINY, EpisodeMemory
from hsom_ros.models.agent.table import ContextTable

BATCH = 32  # Decisions.
# A node's step size falls with its updates to this share, and stays there so that it can relearn.
_LEAST_RATE = 0.05
# The weight that all actions share learns at this fraction of an action's own.
_SHARED_RATE = 0.5
# The share of an update, counted in contexts, that goes to the lags that have proved useful.
_LAG_BONUS = 3.0
_LAG_RATE = 0.002  # Of the running mean that measures their use.
# The present symbol starts as a plain Q-table would, and halves its rate after this many updates.
_TABLE_UPDATES = 30
# Contexts of the past get only the error that the symbol has left after about this many updates.
_PAST_DELAY = 16
# The least share of the trace that passes a random action. Watkins's Q(lambda) would pass none.
_OFF_POLICY_TRACE = 0.25
# Squared errors are averaged over these many updates. At this ratio, the task has changed.
_RECENT_UPDATES, _USUAL_UPDATES, _CHANGED = 300, 10_000, 2.5
# After a change, nodes count as having had this many updates, and exploration rises for this many.
_RESET_UPDATES, _RELEARN_UPDATES = 10, 1000
# An error after the best action mostly tells of the state, so this share goes to all actions.
_STATE_SHARE = 0.65
# A worse action's target is lowered by this share of its gap, so that noise cannot close the gap.
_ACTION_GAP = 0.3
_PREDICTION_SLOTS = 2**13
_MISS_RATE_TRIALS = 4000  # The length of the running mean of misses.
# Aliasing counts from this lead of history's predictions, and is full at this much more.
_ALIASING_FROM, _ALIASING_RANGE = 0.05, 0.15
# A step with no news counts as this share of a decision: one in a rhythm that earns nothing, or
# one that earns just what the step before it did.
QUIET_STEP = 1 / 3


class Learner(NamedTuple):
    decisions: Array  # Those that await their update, and then the present one.
    active: Array  # The contexts of each.
    lag_spread: Array  # How far apart each lag's nodes put the best and the worst action.
    predictions: Array  # The symbol that last followed a present (row 0), or a history (row 1).
    miss_rates: Array  # How often each of those predictions is wrong.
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
        predictions=np.zeros((2, _PREDICTION_SLOTS), np.int64),
        miss_rates=registers(trials=ranged(0), present=0.0, history=0.0),
        errors=registers(
            updates=ranged(0), recent_error=0.0, usual_error=0.0, relearn_updates=ranged(0)
        ),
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
def predict_symbol(learner: Learner, memory: EpisodeMemory) -> None:
    """Score two predictions of the newest symbol: from the last decision, and from the last 3."""
    present = history = mix(mix(0, memory.symbols[1]), memory.actions[0])
    for j in range(1, 3):
        history = mix(mix(history, memory.symbols[j + 1]), memory.actions[j])
    predictions, miss_rates = learner.predictions, learner.miss_rates[0]
    symbol = memory.symbols[0] + 1
    tag = history >> 16 << 16
    present, history = present & (_PREDICTION_SLOTS - 1), history & (_PREDICTION_SLOTS - 1)
    if predictions[1, history] >> 16 << 16 == tag:
        miss_rates["trials"] += 1
        rate = 1 / min(miss_rates["trials"], _MISS_RATE_TRIALS)
        miss_rates["present"] += rate * (
            (predictions[0, present] != symbol) + 1e-9 - miss_rates["present"]
        )
        miss_rates["history"] += rate * (
            (predictions[1, history] != tag + symbol) + 1e-9 - miss_rates["history"]
        )
    predictions[0, present], predictions[1, history] = symbol, tag + symbol


@kernel(inline=True)
def _rate(updates: float) -> float:
    """Return a weight's step size, which falls as one over the square root of its updates."""
    return _LEAST_RATE if updates > 10 / _LEAST_RATE**2 else 1 / math.sqrt(1 + updates / 10)


@kernel(callee_only=True)
def _update_weights(
    table: ContextTable, active: Array, lag_spread: Array, action: int, change: float, common: float
) -> None:
    """Share out a change in the value of `action` among the active contexts.

    The share `common` of it goes to every action, but not in the present symbol's own node.
    """
    weights, updates, shared = table.weights, table.updates, table.weights.shape[1] - 1
    shares, spreads = _LAG_BONUS, 1e-300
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
    past_change = change * tried / (tried + _PAST_DELAY**2)
    for k in range(active.size):
        node, role = np.uint32(active[k]["node"]), active[k]["role"]
        own = past_change if role >= PAST else change
        share = active[k]["share"] / shares
        updates[node, action] += 1
        updates[node, shared] += 1
        weights[node, shared] += own * _SHARED_RATE * share * _rate(updates[node, shared])
        if role > 0:
            share += _LAG_BONUS / shares * (lag_spread[role] ** 2 / spreads)
        share *= _rate(updates[node, action])
        if role == SYMBOL:
            share = max(share, 1 / (1 + updates[node, action] / _TABLE_UPDATES))
        else:
            weights[node, shared] += own * share * common
            share *= 1 - common
        weights[node, action] += own * share


@kernel(inline=True)
def _task_changed(errors: Array, error: float, stopped: bool) -> bool:
    """Detect a change: recent errors are far above the usual, or successes have `stopped`."""
    means = errors[0]
    means["updates"] += 1
    square = error * error + TINY
    means["recent_error"] += (square - means["recent_error"]) / min(
        means["updates"], _RECENT_UPDATES
    )
    means["usual_error"] += (square - means["usual_error"]) / min(means["updates"], _USUAL_UPDATES)
    surprised = (
        means["updates"] > _USUAL_UPDATES
        and means["recent_error"] > _CHANGED * means["usual_error"]
    )
    changed = surprised or stopped
    means["relearn_updates"] = _RELEARN_UPDATES if changed else max(0, means["relearn_updates"] - 1)
    return changed


@kernel(inline=True)
def _reset_step_sizes(table: ContextTable, active: Array) -> None:
    """Let nodes learn fast again. Not the symbol's: its count gates the updates of the past."""
    for k in range(active.size):
        if active[k]["role"] != SYMBOL:
            updates = table.updates[active[k]["node"]]
            for action in range(updates.size - 1):
                updates[action] = min(updates[action], _RESET_UPDATES)


@kernel(inline=True)
def _update_model(learner: Learner, count: int, final: bool) -> None:
    """Give the first `count` decisions to the Markov model, newest first."""
    after, errors = NONE if final else learner.decisions[count]["symbol"], 0.0
    for d in range(count - 1, -1, -1):
        decision = learner.decisions[d]
        move = decision["symbol"], decision["action"], decision["reward"], after
        errors = update_markov(learner.markov, *move, decision["advantage"], errors)
        after = decision["symbol"]


@kernel(callee_only=True)
def learn(
    learner: Learner, table: ContextTable, values: Array, count: int, best: int, stopped: bool
) -> None:
    """Move the values of the first `count` decisions toward their lambda-returns, newest first.

    `values` are those of the decision after them, and `best` its best action, or NONE at the end.

    Where history predicts the next symbol better than the present does, states are aliased and the
    symbols' values say little. Eligibility traces are then long, and pass through random actions.
    The same goes for a rhythm, where symbols look predictable only because the moves repeat.
    """
    miss_rates = learner.miss_rates[0]
    lead = miss_rates["present"] - miss_rates["history"]
    hidden = min(1.0, max(0.0, (lead - _ALIASING_FROM) / _ALIASING_RANGE))
    quiet = learner.discount**QUIET_STEP, learner.long_trace_decay**QUIET_STEP
    steady_decay = math.sqrt(learner.trace_decay)
    target = value = 0.0 if best == NONE else values[best]
    _update_model(learner, count, best == NONE)
    for d in range(count - 1, -1, -1):
        decision = learner.decisions[d]
        active, action = learner.active[d, : decision["size"]], decision["action"]
        aliasing = 1.0 if decision["rhythmic"] else hidden
        decay = learner.trace_decay + aliasing * (learner.long_trace_decay - learner.trace_decay)
        discount, gap = learner.discount, _ACTION_GAP * (1 - aliasing)
        if decision["rhythmic"] and decision["reward"] == 0:
            discount, decay = quiet
        elif decision["steady"]:
            discount, decay, gap = quiet[0], max(decay, steady_decay), _ACTION_GAP
        target = decision["reward"] + discount * (value + decay * (target - value))
        best = evaluate(table.weights, active, values)
        error = target - values[action] - gap * (values[best] - values[action])
        common = _STATE_SHARE * (1 - aliasing) * decision["greedy"]
        if _task_changed(learner.errors, error, stopped):
            error, common = target - values[action], 0.0  # The best action may no longer be so.
            _reset_step_sizes(table, active)
        _update_weights(
            table, active, learner.lag_spread, action, learner.learning_rate * error, common
        )
        value = values[evaluate(table.weights, active, values)]
        # What the action was expected to lose is not passed back to earlier decisions.
        target += (1 - aliasing) * (1 - gap) * (value - values[action])
        if not decision["greedy"]:
            target = value + max(_OFF_POLICY_TRACE, aliasing) * (target - value)
