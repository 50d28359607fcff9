"""When the agent plays something other than the action that its contexts value most."""

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.core.hash_table import mix
from hsom_ros.models.agent.loops import is_late
from hsom_ros.models.agent.markov import markov_action
from hsom_ros.models.agent.memory import NONE
from hsom_ros.models.agent.policy_state import Policy
from hsom_ros.models.agent.values import QUIET_STEP

# Symbols hide a state if history predicts the next this much more often than the present does, or
# if a real channel has moved smoothly within this many steps.
_HIDDEN, _SMOOTH_STEPS = 0.1, 1000
_EXPLORATION_AFTER_CHANGE = 3.0  # Times the usual share, while a changed task is relearned.
_KEEP_PROVEN = 0.8  # The chance of doubling a hold that once led somewhere, if a success is late.
_VALUE_ERROR = 0.05  # The share by which a value may be wrong.
_LATE_WAITS = 2  # Usual waits, after which a success is late.
_HOLD_MARGIN = 4  # Steps by which a hold may pass twice the longest that led anywhere.
_UNREWARDED_PER_HELD = 8  # Or it may last one step for each this many without reward.


@kernel(inline=True)
def _draw(now: Array, seed: int) -> float:
    """Return a uniform number from a counter-based generator, whose state a file can hold."""
    now[0]["draws"] += 1
    return (mix(mix(0, seed), now[0]["draws"]) & (2**53 - 1)) / 2**53


@kernel(inline=True)
def _hold_index(policy: Policy, symbol: int, action: int) -> int:
    return mix(mix(0, symbol), action) & (policy.longest_holds.size - 1)


@kernel(inline=True)
def note_outcome(policy: Policy, left: int, fresh: bool, reward: float, final: bool) -> None:
    """Record the longest hold that led to a new symbol or reward from the symbol `left`."""
    now = policy.now[0]
    informative = final or (reward != now["reward"] and now["decisions"] > 1)
    if informative and now["informed_at"] == NONE:
        now["informed_at"] = now["decisions"]
    if informative or fresh:
        index = _hold_index(policy, left, now["action"])
        policy.longest_holds[index] = max(policy.longest_holds[index], now["held_steps"])
    terminal_success = final and now["reward"] < 0
    now["unrewarded_steps"] = 0 if reward > 0 or terminal_success else now["unrewarded_steps"] + 1


@kernel(inline=True)
def explore(policy: Policy, best: int, symbol: int, fresh: bool, step: int) -> int:
    """Return the action to play while learning: epsilon-greedy, with temporally extended actions.

    A random action is held, and its hold doubles with an even chance. When a success is late, the
    chance is higher for a hold that once led somewhere, since the values of a few rare successes
    may have faded.

    An action is changed by force at about twice the longest hold that led anywhere. That limit
    grows with the steps without reward. But if successes are known and one is late, the greedy
    action gets the longer limit only with an even chance at each doubling: ever longer holds
    against a wall would leave no time to learn.
    """
    now, values = policy.now[0], policy.scratch_values
    action = now["action"]
    holding = now["exploring"] and not fresh and not now["rhythmic"]
    proven = now["held_steps"] < policy.longest_holds[_hold_index(policy, symbol, action)]
    chance = _KEEP_PROVEN if proven and is_late(policy.loops, _LATE_WAITS) else 0.5
    if not (holding and (step < now["due"] or _draw(policy.now, policy.seed) < chance)):
        tied = True
        for other in range(values.size):
            tied &= values[other] == values[best]
        age = 0 if now["informed_at"] == NONE else now["decisions"] - now["informed_at"]
        least = policy.exploration
        if policy.learner.errors[0]["relearn_updates"]:
            least *= _EXPLORATION_AFTER_CHANGE
        share = max(least, policy.curiosity / (1 + policy.curiosity + age))
        now["exploring"] = tied or _draw(policy.now, policy.seed) < share
        action = int(_draw(policy.now, policy.seed) * values.size) if now["exploring"] else best
    limit = 2 * policy.longest_holds[_hold_index(policy, symbol, action)] + _HOLD_MARGIN
    overlong = now["held_steps"] > limit and step >= now["due"] and not now["exploring"]
    if not (
        overlong and is_late(policy.loops, _LATE_WAITS) and _draw(policy.now, policy.seed) < 0.5
    ):
        limit = max(limit, now["unrewarded_steps"] // _UNREWARDED_PER_HELD)
    if action == now["action"] and not fresh and now["held_steps"] > limit and policy.exploration:
        now["exploring"] = 1
        action += 1 + int(_draw(policy.now, policy.seed) * (values.size - 1))
    return action % values.size


@kernel(inline=True)
def modelled_action(policy: Policy, symbol: int) -> int:
    """Return the Markov model's action, or NONE if anything hints at a hidden state."""
    counters, miss_rates = policy.memory.counters[0], policy.learner.miss_rates[0]
    hidden = miss_rates["present"] - miss_rates["history"] > _HIDDEN or policy.now[0]["rhythmic"]
    smooth = counters["smooth_at"] > max(0, counters["step"] - _SMOOTH_STEPS)
    if hidden or smooth or policy.loops.now[0]["forced_steps"]:
        return NONE
    return markov_action(policy.learner.markov, symbol)


@kernel(inline=True)
def break_loop(policy: Policy, best: int, steady: bool) -> int:
    """Forced exploration: draw among the actions worth more than the recent reward for ever.

    If there is none, return `best`. So an agent that rests at its goal stays there, and none steps
    off a cliff that it knows.
    """
    discount = policy.learner.discount ** (QUIET_STEP if steady else 1.0)
    staying_value = policy.loops.now[0]["recent_reward"] / (1 - min(discount, 0.9999))
    choices = 0
    for action in range(policy.scratch_values.size):
        if policy.scratch_values[action] > staying_value - _VALUE_ERROR * abs(staying_value):
            choices += 1
            if _draw(policy.now, policy.seed) * choices < 1:
                best = action
    return best
