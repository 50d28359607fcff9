"""A model of the task as if the present symbol were its whole state, and a test of that.

Where the test holds, the other contexts add nothing but noise to an action's value, and the model's
solution is the better guide. Only a frozen agent follows it: a learner that did would stop
gathering the evidence against it.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers, within
from hsom_ros.models.agent.tapes import NONE

_MOST_MOVES = 2**15
_OUTCOMES = 12
# A move's outcomes, and the test, are averaged over these many updates at most.
_MOVE_MEMORY, _TEST_MEMORY = 1000, 5000
_LEAST_TRIALS = 3000
_KNOWN_AFTER = 4
_TRACE_DECAY = 0.9
# The share of the contexts' claims that may come true, beyond three standard errors.
_TOLERANCE = 0.02
# A test too noisy to rule out this share proves nothing.
_MOST_BORNE_OUT = 0.2

_MOVE = np.dtype([("value", "f8"), ("reward", "f8"), ("goes_on", "f8"), ("updates", within())])


class Markov(NamedTuple):
    places: Array  # Each symbol's best action and value.
    moves: Array  # (symbols, actions)
    outcomes: Array  # (symbols, actions, _OUTCOMES): the likeliest next symbols.
    borne_out: Array  # Of claims, by the next error (row 0) and by later ones (row 1).
    now: Array
    discount: float


def new_markov(symbols: int, actions: int, discount: float) -> Markov:
    room = min(symbols, _MOST_MOVES // actions)
    places = np.zeros(room, [("value", "f8"), ("best", within(NONE, actions - 1))])
    places["best"] = NONE
    outcome = [("symbol", within(0, room - 1, np.int32)), ("chance", "f4")]
    return Markov(
        places=places,
        moves=np.zeros((room, actions), _MOVE),
        outcomes=np.zeros((room, actions, _OUTCOMES), outcome),
        borne_out=np.zeros(2, [("mean", "f8"), ("rms", "f8")]),
        now=registers(symbols=ranged(0), swept=ranged(0), trials=ranged(0), claimed=0.0, holds=0),
        discount=discount,
    )


@kernel(inline=True)
def markov_action(markov: Markov, symbol: int) -> int:
    """Return the model's best action, or NONE if it has none or has not passed the test."""
    if markov.now[0]["holds"] and 0 <= symbol < markov.places.size:
        return markov.places[symbol]["best"]
    return NONE


@kernel(callee_only=True)
def _solve(markov: Markov, symbol: int) -> None:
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
                ahead += outcome["chance"] * markov.places[outcome["symbol"]]["value"]
            move["value"] = move["reward"] + markov.discount * move["goes_on"] * ahead / total
            if best == NONE or move["value"] > value:
                value, best = move["value"], action
    markov.places[symbol]["value"], markov.places[symbol]["best"] = value, best


@kernel(inline=True)
def _count_outcome(outcomes: Array, symbol: int, rate: float) -> None:
    """A symbol that is not listed takes the place of the least likely."""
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
def _test(markov: Markov, claim: float, error: float, errors: float) -> None:
    """If symbols are states, nothing known at a decision can foretell the model's next errors."""
    now = markov.now[0]
    now["trials"] += 1
    rate = 1 / min(now["trials"], _TEST_MEMORY)
    now["claimed"] += rate * (claim * claim + 1e-290 - now["claimed"])
    holds = now["trials"] > _LEAST_TRIALS
    for row in range(2):
        product, means = claim * (errors if row else error), markov.borne_out[row]
        means["mean"] += rate * (product + 1e-290 - means["mean"])
        # The square itself could overflow.
        means["rms"] = math.hypot(
            math.sqrt(1 - rate) * means["rms"], math.sqrt(rate) * product + 1e-290
        )
        share = abs(means["mean"]) / now["claimed"]
        doubt = means["rms"] * math.sqrt(rate / 2) / now["claimed"]
        holds &= share < _TOLERANCE + 3 * doubt
        holds &= row > 0 or share + 2 * doubt < _MOST_BORNE_OUT
    now["holds"] = holds


@kernel(inline=True)
def teach_markov(
    markov: Markov,
    symbol: int,
    action: int,
    reward: float,
    after: int,
    advantage: float,
    errors: float,
) -> float:
    """Take a move that led to the symbol `after`, or to NONE: the end.

    The contexts had put it `advantage` above the mean action. Moves come newest first, and each
    call's result, the model's errors from this move on, is the next call's `errors`.
    """
    now = markov.now[0]
    now["symbols"] = max(now["symbols"], symbol + 1, after + 1)
    if now["symbols"] > markov.places.size or symbol == NONE:
        now["holds"] = 0
        return 0.0
    moves = markov.moves[symbol]
    move = moves[action]
    ahead = 0.0 if after == NONE else markov.places[after]["value"]
    error = reward + markov.discount * ahead - move["value"] if move["updates"] else 0.0
    errors = error + _TRACE_DECAY * errors
    claim = advantage - move["value"]
    for other in range(moves.size):
        claim += moves[other]["value"] / moves.size
    if move["updates"] >= _KNOWN_AFTER and claim != 0:
        _test(markov, claim, error, errors)

    move["updates"] += 1
    rate = 1 / min(move["updates"], _MOVE_MEMORY)
    move["reward"] += rate * (reward + 1e-290 - move["reward"])
    move["goes_on"] += rate * ((after != NONE) + 1e-150 - move["goes_on"])
    if after != NONE:
        _count_outcome(markov.outcomes[symbol, action], after, rate)
    now["swept"] = (now["swept"] + 1) % now["symbols"]
    _solve(markov, symbol)
    _solve(markov, now["swept"])
    return errors
