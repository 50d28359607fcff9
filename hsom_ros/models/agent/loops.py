"""Notices when the agent is getting nowhere.

A learner wears such a loop out. A frozen agent cannot, so it turns restless for a while instead.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.core.hash_table import mix
from hsom_ros.models.agent.tapes import push

_LONGEST_CYCLE = 8
_CYCLES = 2**14
_STUCK_AFTER = 3
# Each bout of restlessness is this many times the last, and each success takes one such step back.
_GROWTH = 4
_USUAL_WAITS = 100
_USUAL_REWARDS = 1000
_RECENT_REWARDS = 16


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
            income=0.0,  # The mean reward of the last steps of this wait.
            bout=ranged(0),  # The length of the last bout of restlessness.
            bout_at=ranged(0),  # The wait at which it began.
        ),
    )


@kernel(inline=True)
def _in_dead_cycle(loops: Loops, action: int, symbol: int, anew: bool, learning: bool) -> bool:
    """Whether the last steps repeat exactly, in a way that has never led anywhere."""
    key = mix(mix(0, loops.symbols[0]), action)
    dead = found = False
    for back in range(_LONGEST_CYCLE):
        kept_on = action == loops.actions[back]
        same = kept_on and symbol == loops.symbols[back] and not anew
        if not found and loops.repeats[back] >= max(2, back + 1):
            found, cycle = True, (key + back) & (_CYCLES - 1)
            if learning and kept_on and not same:
                loops.ends[cycle] = 1
            dead = same and loops.repeats[back] >= _STUCK_AFTER and not loops.ends[cycle]
        loops.repeats[back] = loops.repeats[back] + 1 if same else 0
    push(loops.symbols, symbol)
    push(loops.actions, action)
    return dead


@kernel(inline=True)
def watch_step(
    loops: Loops, action: int, symbol: int, reward: float, relief: bool, learning: bool
) -> bool:
    """Take a step, and return whether a frozen agent should now be restless.

    A success is `relief`, or a positive reward that is not below the usual one. The action that
    leads to an episode's start is negative.
    """
    now, starts = loops.now[0], action < 0
    success = not starts and (relief or reward > max(0.0, 0.99 * now["usual_reward"]))
    now["waited"] += 1
    if learning and not starts:
        now["updates"] += 1
        gain = reward + 1e-290 - now["usual_reward"]
        now["usual_reward"] += gain / min(now["updates"], _USUAL_REWARDS)
        if success:
            now["successes"] += 1
            longer = now["waited"] - now["usual_wait"]
            now["usual_wait"] += longer / min(now["successes"], _USUAL_WAITS)
    now["income"] += (reward + 1e-290 - now["income"]) / min(now["waited"], _RECENT_REWARDS)
    dead = _in_dead_cycle(loops, action, symbol, success or starts, learning)
    if success or starts or learning:
        now["bout"], now["bout_at"] = 0 if starts else now["bout"] // _GROWTH, 0
        if success or starts:
            now["waited"] = 0
        return False
    since = now["waited"] - now["bout_at"]
    if now["bout_at"] and since < now["bout"]:
        return True
    overdue = now["successes"] > 0 and since > 4 * now["usual_wait"] + 16
    if dead or overdue:
        now["bout"], now["bout_at"] = min(_GROWTH * now["bout"] + 1, 2**40), now["waited"]
    return dead or overdue


@kernel(inline=True)
def is_late(loops: Loops, times: int) -> bool:
    """Whether this wait for a success is many `times` the usual one."""
    now = loops.now[0]
    return now["successes"] > 0 and now["waited"] > times * now["usual_wait"] + 64


@kernel(inline=True)
def has_dried_up(loops: Loops) -> bool:
    """Whether successes that were regular have stopped, which means that the task has changed."""
    return loops.now[0]["successes"] > _USUAL_WAITS and is_late(loops, 8)
