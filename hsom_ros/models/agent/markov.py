"""A tabular Markov model over the symbols, solved by value iteration, and a test that it fits.

If the symbol is the whole state, the other contexts add only noise to an action's value, and the
model's solution is the better guide. Only a frozen agent follows it: a learner that did would stop
gathering the evidence against it.

A move is a symbol and an action. Its residual is the advantage that the contexts give it, less the
one that the model gives it.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers, within
from hsom_ros.models.agent.memory import NONE, TINY

_MOST_MOVES = 2**15
_OUTCOMES = 12
# A move's outcomes, and the test, are averaged over these many updates at most.
_MOVE_MEMORY, _TEST_MEMORY = 1000, 5000
_LEAST_TRIALS = 3000  # Before the test can pass.
_KNOWN_AFTER = 4  # Updates of a move, before it counts in the test.
_TRACE_DECAY = 0.9
# The slope of errors on residuals may be this far from zero, beyond three standard errors.
_TOLERANCE = 0.02
# A test too noisy to rule out this slope proves nothing.
_MOST_SLOPE = 0.2

_MOVE = np.dtype([("value", "f8"), ("reward", "f8"), ("continues", "f8"), ("updates", within())])


class Markov(NamedTuple):
    states: Array  # Each symbol's best action and value.
    moves: Array  # (symbols, actions)
    outcomes: Array  # (symbols, actions, _OUTCOMES): the likeliest next symbols.
    covariances: Array  # Of residuals with the next error (row 0), and with the trace (row 1).
    now: Array
    discount: float


def new_markov(symbols: int, actions: int, discount: float) -> Markov:
    room = min(symbols, _MOST_MOVES // actions)
    states = np.zeros(room, [("value", "f8"), ("best", within(NONE, actions - 1))])
    states["best"] = NONE
    outcome = [("symbol", within(0, room - 1, np.int32)), ("chance", "f4")]
    return Markov(
        states=states,
        moves=np.zeros((room, actions), _MOVE),
        outcomes=np.zeros((room, actions, _OUTCOMES), outcome),
        covariances=np.zeros(2, [("mean", "f8"), ("rms", "f8")]),
        now=registers(
            symbols=ranged(0), swept=ranged(0), trials=ranged(0), residual_power=0.0, passed=0
        ),
        discount=discount,
    )


@kernel(inline=True)
def markov_action(markov: Markov, symbol: int) -> int:
    """Return the model's best action, or NONE if it has none or has not passed the test."""
    if markov.now[0]["passed"] and 0 <= symbol < markov.states.size:
        return markov.states[symbol]["best"]
    return NONE


@kernel(callee_only=True)
def _back_up(markov: Markov, symbol: int) -> None:
    """One step of value iteration, over the actions that have been tried at `symbol`."""
    value, best = 0.0, NONE
    for action in range(markov.moves.shape[1]):
        move = markov.moves[symbol, action]
        if move["updates"]:
            total, ahead = 1e-30, 0.0
            for k in range(_OUTCOMES):
                outcome = markov.outcomes[symbol, action, k]
                if outcome["chance"] == 0:
                    break
                total += outcome["chance"]
                ahead += outcome["chance"] * markov.states[outcome["symbol"]]["value"]
            move["value"] = move["reward"] + markov.discount * move["continues"] * ahead / total
            if best == NONE or move["value"] > value:
                value, best = move["value"], action
    markov.states[symbol]["value"], markov.states[symbol]["best"] = value, best


@kernel(inline=True)
def _count_outcome(outcomes: Array, symbol: int, rate: float) -> None:
    """Update a move's transition probabilities. A new symbol evicts the least likely."""
    slot, listed = 0, False
    for k in range(outcomes.size):
        chance, found = outcomes[k]["chance"], outcomes[k]["symbol"] == symbol
        if not listed and (found or chance < outcomes[slot]["chance"]):
            slot, listed = k, found
        if chance == 0:
            break
        outcomes[k]["chance"] = max(1e-20, chance * (1 - rate))
    outcomes[slot]["symbol"] = symbol
    outcomes[slot]["chance"] = outcomes[slot]["chance"] * listed + rate


@kernel(inline=True)
def _test_markov_property(markov: Markov, residual: float, error: float, errors: float) -> None:
    """Regress the model's temporal-difference errors on the residuals. Pass if the slope is zero.

    If symbols are states, nothing that is known at a decision can predict the errors after it.
    """
    now = markov.now[0]
    now["trials"] += 1
    rate = 1 / min(now["trials"], _TEST_MEMORY)
    now["residual_power"] += rate * (residual * residual + TINY - now["residual_power"])
    passed = now["trials"] > _LEAST_TRIALS
    for row in range(2):
        product, means = residual * (errors if row else error), markov.covariances[row]
        means["mean"] += rate * (product + TINY - means["mean"])
        # The square itself could overflow.
        means["rms"] = math.hypot(
            math.sqrt(1 - rate) * means["rms"], math.sqrt(rate) * product + TINY
        )
        slope = abs(means["mean"]) / now["residual_power"]
        standard_error = means["rms"] * math.sqrt(rate / 2) / now["residual_power"]
        passed &= slope < _TOLERANCE + 3 * standard_error
        passed &= row > 0 or slope + 2 * standard_error < _MOST_SLOPE
    now["passed"] = passed


@kernel(inline=True)
def update_markov(
    markov: Markov,
    symbol: int,
    action: int,
    reward: float,
    after: int,
    advantage: float,
    errors: float,
) -> float:
    """Learn a move that led to the symbol `after`, or to NONE: the end.

    The contexts had put it `advantage` above the mean action. Moves come newest first. Each call
    returns the decaying sum of the model's errors from this move on: the next call's `errors`.
    """
    now = markov.now[0]
    now["symbols"] = max(now["symbols"], symbol + 1, after + 1)
    if now["symbols"] > markov.states.size or symbol == NONE:
        now["passed"] = 0
        return 0.0
    moves = markov.moves[symbol]
    move = moves[action]
    ahead = 0.0 if after == NONE else markov.states[after]["value"]
    error = reward + markov.discount * ahead - move["value"] if move["updates"] else 0.0
    errors = error + _TRACE_DECAY * errors
    residual = advantage - move["value"]
    for other in range(moves.size):
        residual += moves[other]["value"] / moves.size
    if move["updates"] >= _KNOWN_AFTER and residual != 0:
        _test_markov_property(markov, residual, error, errors)

    move["updates"] += 1
    rate = 1 / min(move["updates"], _MOVE_MEMORY)
    move["reward"] += rate * (reward + TINY - move["reward"])
    move["continues"] += rate * ((after != NONE) + 1e-150 - move["continues"])
    if after != NONE:
        _count_outcome(markov.outcomes[symbol, action], after, rate)
    now["swept"] = (now["swept"] + 1) % now["symbols"]
    _back_up(markov, symbol)
    _back_up(markov, now["swept"])
    return errors
