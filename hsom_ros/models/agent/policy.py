"""One step of the policy: notice events, and on each decide from the active contexts.

Between events an action is held, and reconsidered after 1, 2, 4, 8... steps. A corridor of 10,000
cells is then 14 decisions, and rewards are discounted by decision.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.core.flags import EPISODE_END, FROZEN, RESET, TRUNCATED
from hsom_ros.models.agent.config import AgentConfig
from hsom_ros.models.agent.contexts import Patterns, activate, list_past, list_present, new_patterns
from hsom_ros.models.agent.table import Table, mix, new_table
from hsom_ros.models.agent.tapes import NONE, Tapes, new_tapes, note_signals, note_symbol, push
from hsom_ros.models.agent.values import BATCH, Learner, evaluate, guess_symbol, learn, new_learner

# A symbol is fresh again after this many steps away, unless it came during the present hold.
_FORGOTTEN_AFTER = 16
_REACHES = 4096
# A rhythm is two rises in the reward within this many steps, while the symbol keeps changing.
_RHYTHM_STEPS = 128
_STILL_AFTER = 4
# Symbols that history mostly fails to guess are dealt by the task, and make no rhythm.
_MOST_MISSES = 0.6


class Policy(NamedTuple):
    table: Table
    tapes: Tapes
    learner: Learner
    patterns: Patterns
    values: Array  # Scratch: the value of each action.
    reach: Array  # By a hash of symbol and action: the longest hold that led to anything.
    now: Array
    seed: int
    exploration: float
    curiosity: float
    remember: bool


def new_policy(
    symbols: int, discrete: Array, actions: int, config: AgentConfig, seed: int
) -> Policy:
    return Policy(
        table=new_table(config.contexts, actions + 1),
        tapes=new_tapes(symbols, discrete, config.remember),
        learner=new_learner(config),
        patterns=new_patterns(),
        values=np.zeros(actions),
        reach=np.zeros(_REACHES, np.int64),
        now=registers(
            action=NONE,
            run=0,  # Steps for which it has been held.
            due=0,  # The step on which it is reconsidered.
            exploring=0,
            reward=0.0,  # The last one.
            drought=0,  # Steps since anything good happened.
            stored=0,  # Decisions that await their lesson.
            decisions=0,
            informed_at=NONE,  # The decision at which a reward first changed or an episode ended.
            paid_at=NONE,  # The last two steps on which the reward rose, and was positive.
            paid_before=NONE,
            moved_at=NONE,  # The step on which the symbol last changed.
            rhythmic=0,
            draws=0,
        ),
        seed=seed,
        exploration=config.exploration,
        curiosity=float(config.curiosity),
        remember=config.remember,
    )


@kernel(inline=True)
def _draw(now: Array, seed: int) -> float:
    """Return a uniform number. The generator's whole state is a count, which a file can hold."""
    now[0]["draws"] += 1
    return (mix(mix(0, seed), now[0]["draws"]) & (2**53 - 1)) / 2**53


@kernel(inline=True)
def _reach_index(symbol: int, action: int) -> int:
    return mix(mix(0, symbol), action) & (_REACHES - 1)


@kernel(inline=True)
def _note_outcome(policy: Policy, left: int, fresh: bool, reward: float, final: bool) -> None:
    """Learn how long holds are worth keeping, from a step that began at the symbol `left`."""
    now = policy.now[0]
    news = final or (reward != now["reward"] and now["decisions"] > 1)
    if news and now["informed_at"] == NONE:
        now["informed_at"] = now["decisions"]
    if news or fresh:
        index = _reach_index(left, now["action"])
        policy.reach[index] = max(policy.reach[index], now["run"])
    relief = final and now["reward"] < 0
    now["drought"] = 0 if reward > 0 or relief else now["drought"] + 1


@kernel(inline=True)
def _note_rhythm(policy: Policy, moved: bool, reward: float) -> None:
    """Notice work that pays again and again, such as a gait, where each step's timing counts.

    No action is then held. Discounting by decision would favour long, slow strokes.
    """
    now, counters = policy.now[0], policy.tapes.counters[0]
    step = counters["step"]
    if moved:
        now["moved_at"] = step
    if reward > 0 and reward > now["reward"]:
        now["paid_before"], now["paid_at"] = now["paid_at"], step
    paying = now["paid_before"] > max(counters["began"], step - _RHYTHM_STEPS)
    foreseen = policy.learner.misses[0]["history"] < _MOST_MISSES
    now["rhythmic"] = paying and foreseen and step - now["moved_at"] < _STILL_AFTER
    if now["rhythmic"]:
        now["due"] = step


@kernel(inline=True)
def _explore(policy: Policy, best: int, symbol: int, fresh: bool, step: int) -> int:
    """Return the action to play while learning.

    A random action is held too, with an even chance at each doubling. But no hold long outlasts
    all that ever led anywhere, unless nothing good has happened for much longer still.
    """
    now, values = policy.now[0], policy.values
    action = now["action"]
    holding = now["exploring"] and not fresh and not now["rhythmic"]
    if not (holding and (step < now["due"] or _draw(policy.now, policy.seed) < 0.5)):
        tied = True
        for other in range(values.size):
            tied &= values[other] == values[best]
        age = 0 if now["informed_at"] == NONE else now["decisions"] - now["informed_at"]
        share = max(policy.exploration, policy.curiosity / (1 + policy.curiosity + age))
        now["exploring"] = tied or _draw(policy.now, policy.seed) < share
        action = int(_draw(policy.now, policy.seed) * values.size) if now["exploring"] else best
    patience = max(2 * policy.reach[_reach_index(symbol, action)] + 4, now["drought"] // 8)
    if action == now["action"] and not fresh and now["run"] > patience and policy.exploration:
        now["exploring"] = 1
        action += 1 + int(_draw(policy.now, policy.seed) * (values.size - 1))
    return action % values.size


@kernel(inline=True)
def _weigh(policy: Policy, spikes: Array, row: Array, low: Array, reward: float, flags: int) -> int:
    """Find the active contexts, give any lessons that are due, and return the best action."""
    now, tapes, learner, table = policy.now[0], policy.tapes, policy.learner, policy.table
    learning, slot = not flags & FROZEN, now["stored"]
    push(tapes.symbols, spikes[0])
    push(tapes.actions, now["action"])
    if learning and not flags & RESET:
        guess_symbol(learner, tapes)
    count = list_present(policy.patterns, tapes, spikes, row, low)
    if policy.remember:
        count = list_past(policy.patterns, count, tapes, spikes, now["run"], reward)
    clock, active = now["decisions"], learner.active[slot]
    size = activate(table, policy.patterns, count, active, clock, clock - BATCH, learning)
    best = evaluate(table.weights, active[:size], policy.values)
    if slot == BATCH or flags & EPISODE_END:
        final = flags & EPISODE_END and not flags & TRUNCATED
        learn(learner, table, policy.values, slot, 0.0 if final else policy.values[best])
        for k in range(size):
            learner.active[0, k] = active[k]
        now["stored"] = 0
        best = evaluate(table.weights, active[:size], policy.values)
    learner.decisions[now["stored"]]["size"] = size
    return best


@kernel(inline=True)
def policy_step(
    policy: Policy, spikes: Array, row: Array, low: Array, reward: float, flags: int
) -> int:
    """Take each layer's spike and the last action's reward, and return the next action."""
    now, tapes, decisions = policy.now[0], policy.tapes, policy.learner.decisions
    starts, learning = bool(flags & RESET), not flags & FROZEN
    left = tapes.last_seen[0]
    away = note_symbol(tapes, spikes[0], starts, learning)
    note_signals(tapes, row, starts, learning)
    step = tapes.counters[0]["step"]
    fresh = away == 0 or away > max(_FORGOTTEN_AFTER, now["run"])
    event = fresh or reward != 0 or away > max(1, now["run"] // 2) or not policy.remember
    _note_rhythm(policy, spikes[0] != left, reward)
    if starts:
        now["action"], now["run"], now["exploring"], now["stored"] = NONE, 0, 0, 0
    else:
        if learning:
            _note_outcome(
                policy, left, fresh, reward, flags & (EPISODE_END | TRUNCATED) == EPISODE_END
            )
        if reward > 0:
            tapes.counters[0]["rewarded"] = now["action"]
        if reward != 0 and reward != now["reward"]:
            now["run"] = min(now["run"], 1)
        now["reward"] = reward
    if not learning:
        now["stored"] = 0
    elif now["stored"]:
        decisions[now["stored"] - 1]["reward"] += reward

    if event or step >= now["due"] or flags & EPISODE_END:
        action = best = _weigh(policy, spikes, row, low, reward, flags)
        if flags & EPISODE_END:
            return best
        if learning:
            # Under a cost that has never changed, only long holds can find a way out.
            if now["informed_at"] == NONE and reward != 0 and now["exploring"]:
                fresh = False
            action = _explore(policy, best, spikes[0], fresh, step)
            decision = decisions[now["stored"]]
            decision["action"], decision["reward"] = action, 0.0
            decision["greedy"], decision["rhythmic"] = action == best, now["rhythmic"]
            now["stored"] += 1
            now["decisions"] += 1
        if action != now["action"] or fresh:
            now["run"] = 0
        if now["run"] == 0 or step >= now["due"]:
            now["due"] = step + max(1, now["run"])
        now["action"] = action
    now["run"] += 1
    return now["action"]
