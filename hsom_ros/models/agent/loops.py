"""Detects a stall: an exact cycle of symbols and actions, or a long wait for a success.

Learning lowers the values of such a loop until the agent leaves it. A frozen agent's values cannot
change, so it is forced to explore for a while instead.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.core.hash_table import mix
from hsom_ros.models.agent.memory import TINY, push

_LONGEST_CYCLE = 8  # Steps.
_CYCLES = 2**14  # Slots for the hashes of cycles.
_STUCK_AFTER = 3  # Steps that repeat the cycle.
# Each forced exploration is this many times as long as the last. A success divides it again.
_GROWTH = 4
# The lengths of running means: in successes, in steps and in steps.
_USUAL_WAITS, _USUAL_REWARDS, _RECENT_REWARDS = 100, 1000, 16
# Exploration is forced after this many usual waits, and this many steps more.
_OVERDUE_WAITS, _OVERDUE_STEPS = 4, 16
_LATE_STEPS = 64  # A margin, since short waits vary by many times their mean.
_STOPPED_WAITS = 8  # Usual waits with no success, after which the task has changed.


class Loops(NamedTuple):
    symbols: Array  # Of the last steps, newest first.
    actions: Array  # The action that led to each.
    repeats: Array  # For how long each step has matched the one 1, 2, 3... before it.
    ends: Array  # By a hash of a cycle: it has been seen to end by itself, as a corridor does.
    now: Array


def new_loops() -> Loops:
    return Loops(
        symbols=np.zeros(_LONGEST_CYCLE, np.int64),
        actions=np.zeros(_LONGEST_CYCLE, np.int64),
        repeats=np.zeros(_LONGEST_CYCLE, np.int64),
        ends=np.zeros(_CYCLES, np.uint8),
        now=registers(
            updates=ranged(0),
            usual_reward=0.0,
            successes=ranged(0),
            usual_wait=0.0,  # Steps from one success, or an episode's start, to the next.
            waited=ranged(0),
            recent_reward=0.0,  # The mean reward of the last steps of this wait.
            forced_steps=ranged(0),  # The length of the last forced exploration.
            forced_at=ranged(0),  # The wait at which it began.
        ),
    )


@kernel(inline=True)
def _in_stuck_cycle(loops: Loops, action: int, symbol: int, restart: bool, learning: bool) -> bool:
    """Whether the last steps repeat exactly, in a way that has never led anywhere."""
    key = mix(mix(0, loops.symbols[0]), action)
    stuck = found = False
    for back in range(_LONGEST_CYCLE):
        kept_on = action == loops.actions[back]
        same = kept_on and symbol == loops.symbols[back] and not restart
        if not found and loops.repeats[back] >= max(2, back + 1):
            found, cycle = True, (key + back) & (_CYCLES - 1)
            if learning and kept_on and not same:
                loops.ends[cycle] = 1
            stuck = same and loops.repeats[back] >= _STUCK_AFTER and not loops.ends[cycle]
        loops.repeats[back] = loops.repeats[back] + 1 if same else 0
    push(loops.symbols, symbol)
    push(loops.actions, action)
    return stuck


@kernel(inline=True)
def detect_stall(
    loops: Loops, action: int, symbol: int, reward: float, terminal_success: bool, learning: bool
) -> bool:
    """Take a step, and return whether a frozen agent must now explore.

    While `learning`, it only learns the usual reward and wait for a success, and returns False.
    A success is a `terminal_success`, or a positive reward that is not below the usual one. The
    action that leads to an episode's start is negative.
    """
    now, starts = loops.now[0], action < 0
    success = not starts and (terminal_success or reward > max(0.0, 0.99 * now["usual_reward"]))
    now["waited"] += 1
    if learning and not starts:
        now["updates"] += 1
        gain = reward + TINY - now["usual_reward"]
        now["usual_reward"] += gain / min(now["updates"], _USUAL_REWARDS)
        if success:
            now["successes"] += 1
            longer = now["waited"] - now["usual_wait"]
            now["usual_wait"] += longer / min(now["successes"], _USUAL_WAITS)
    now["recent_reward"] += (reward + TINY - now["recent_reward"]) / min(
        now["waited"], _RECENT_REWARDS
    )
    stuck = _in_stuck_cycle(loops, action, symbol, success or starts, learning)
    if success or starts or learning:
        now["forced_steps"], now["forced_at"] = 0 if starts else now["forced_steps"] // _GROWTH, 0
        if success or starts:
            now["waited"] = 0
        return False
    since = now["waited"] - now["forced_at"]
    if now["forced_at"] and since < now["forced_steps"]:
        return True
    overdue = now["successes"] > 0 and since > _OVERDUE_WAITS * now["usual_wait"] + _OVERDUE_STEPS
    if stuck or overdue:
        now["forced_steps"] = min(_GROWTH * now["forced_steps"] + 1, 2**40)
        now["forced_at"] = now["waited"]
    return stuck or overdue


@kernel(inline=True)
def is_late(loops: Loops, times: int) -> bool:
    """Whether this wait for a success is well over `times` the usual one."""
    now = loops.now[0]
    return now["successes"] > 0 and now["waited"] > times * now["usual_wait"] + _LATE_STEPS


@kernel(inline=True)
def successes_stopped(loops: Loops) -> bool:
    """Whether successes that were regular have stopped, which means that the task has changed."""
    return loops.now[0]["successes"] > _USUAL_WAITS and is_late(loops, _STOPPED_WAITS)
