"""When the agent plays something other than the action that its contexts value most."""

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.core.hash_table import mix
from hsom_ros.models.agent.loops import is_late
from hsom_ros.models.agent.markov import markov_action
from hsom_ros.models.agent.policy_state import Policy
from hsom_ros.models.agent.tapes import NONE
from hsom_ros.models.agent.values import QUIET_STEP

# Symbols hide a state if history guesses the next this much more often than the present does, or
# if a real channel has moved smoothly within these many steps.
_HIDDEN, _GLIDE_STEPS = 0.1, 1000
_EXPLORATION_AFTER_CHANGE = 3.0
_KEEP_PROVEN = 0.8
_VALUE_ERROR = 0.05


@kernel(inline=True)
def _draw(now: Array, seed: int) -> float:
    """Return a uniform number. The generator's whole state is a count, which a file can hold."""
    now[0]["draws"] += 1
    return (mix(mix(0, seed), now[0]["draws"]) & (2**53 - 1)) / 2**53


@kernel(inline=True)
def _reach_index(policy: Policy, symbol: int, action: int) -> int:
    return mix(mix(0, symbol), action) & (policy.reach.size - 1)


@kernel(inline=True)
def note_outcome(policy: Policy, left: int, fresh: bool, reward: float, final: bool) -> None:
    """Learn how long holds are worth keeping, from a step that began at the symbol `left`."""
    now = policy.now[0]
    status = final or (reward != now["reward"] and now["decisions"] > 1)
    if status and now["informed_at"] == NONE:
        now["informed_at"] = now["decisions"]
    if status or fresh:
        index = _reach_index(policy, left, now["action"])
        policy.reach[index] = max(policy.reach[index], now["run"])
    relief = final and now["reward"] < 0
    now["drought"] = 0 if reward > 0 or relief else now["drought"] + 1


@kernel(inline=True)
def explore(policy: Policy, best: int, symbol: int, fresh: bool, step: int) -> int:
    """Return the action to play while learning.

    A random action is held too, with an even chance at each doubling. When a success is late, holds
    that once led somewhere have a better one: the values of a few rare successes may have faded.
    No hold long outlasts all that ever led anywhere, unless nothing good has happened for much
    longer still. Even then, if success is known to be possible, the best action has only an even
    chance at each doubling: ever longer holds against a wall would leave no time for updates.
    """
    now, values = policy.now[0], policy.values
    action = now["action"]
    holding = now["exploring"] and not fresh and not now["rhythmic"]
    proven = now["run"] < policy.reach[_reach_index(policy, symbol, action)]
    chance = _KEEP_PROVEN if proven and is_late(policy.loops, 2) else 0.5
    if not (holding and (step < now["due"] or _draw(policy.now, policy.seed) < chance)):
        tied = True
        for other in range(values.size):
            tied &= values[other] == values[best]
        age = 0 if now["informed_at"] == NONE else now["decisions"] - now["informed_at"]
        least = policy.exploration
        if policy.learner.errors[0]["unsettled"]:
            least *= _EXPLORATION_AFTER_CHANGE
        share = max(least, policy.curiosity / (1 + policy.curiosity + age))
        now["exploring"] = tied or _draw(policy.now, policy.seed) < share
        action = int(_draw(policy.now, policy.seed) * values.size) if now["exploring"] else best
    patience = 2 * policy.reach[_reach_index(policy, symbol, action)] + 4
    gambling = now["run"] > patience and step >= now["due"] and not now["exploring"]
    if not (gambling and is_late(policy.loops, 2) and _draw(policy.now, policy.seed) < 0.5):
        patience = max(patience, now["drought"] // 8)
    if action == now["action"] and not fresh and now["run"] > patience and policy.exploration:
        now["exploring"] = 1
        action += 1 + int(_draw(policy.now, policy.seed) * (values.size - 1))
    return action % values.size


@kernel(inline=True)
def modelled_action(policy: Policy, symbol: int) -> int:
    """Return the Markov model's action, or NONE if anything hints at a hidden state."""
    counters, misses = policy.tapes.counters[0], policy.learner.misses[0]
    hidden = misses["present"] - misses["history"] > _HIDDEN or policy.now[0]["rhythmic"]
    gliding = counters["glided_at"] > max(0, counters["step"] - _GLIDE_STEPS)
    if hidden or gliding or policy.loops.now[0]["bout"]:
        return NONE
    return markov_action(policy.learner.markov, symbol)


@kernel(inline=True)
def break_loop(policy: Policy, best: int, steady: bool) -> int:
    """Draw among the actions that promise more than going on like this for ever, if any do.

    So an agent that rests at its goal stays there, and none steps off a cliff that it knows.
    """
    discount = policy.learner.discount ** (QUIET_STEP if steady else 1.0)
    worth = policy.loops.now[0]["income"] / (1 - min(discount, 0.9999))
    choices = 0
    for action in range(policy.values.size):
        if policy.values[action] > worth - _VALUE_ERROR * abs(worth):
            choices += 1
            if _draw(policy.now, policy.seed) * choices < 1:
                best = action
    return best
