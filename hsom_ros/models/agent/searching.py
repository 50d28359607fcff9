"""Detects a search: a task where an action is rewarded only on its first use in an episode.

Contexts cannot learn this, since each action has its own weights and they recall only six actions.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers

# It is a search once repeats would have earned this many rewards, were they as good as first uses.
_MISSED_REWARDS = 100


class Search(NamedTuple):
    used_at: Array  # The step on which each action was last played.
    now: Array


def new_search(actions: int) -> Search:
    counts = {name: ranged(0) for name in ("firsts", "rewarded_firsts", "repeats")}
    return Search(np.zeros(actions, np.int64), registers(**counts, repeats_help=0))


@kernel(inline=True)
def note_use(
    search: Search, action: int, step: int, began: int, rewarded: bool, fresh: bool, learning: bool
) -> None:
    """Count an action as a first use or a repeat, in the episode that `began` at that step."""
    now = search.now[0]
    if learning and search.used_at[action] > began:
        now["repeats"] += 1
        now["repeats_help"] |= rewarded or fresh
    elif learning:
        now["firsts"] += 1
        now["rewarded_firsts"] += rewarded
    search.used_at[action] = step


@kernel(inline=True)
def is_search(search: Search) -> bool:
    """Whether no repeat has helped, although many would have by chance."""
    now = search.now[0]
    missed = now["rewarded_firsts"] / max(1, now["firsts"]) * now["repeats"]
    return not now["repeats_help"] and missed > _MISSED_REWARDS


@kernel(inline=True)
def best_unused(search: Search, values: Array, began: int, best: int) -> int:
    """Return the best action that this episode has not played, or `best` if there is none."""
    top = -np.inf
    for action in range(values.size):
        if search.used_at[action] <= began and values[action] > top:
            best, top = action, values[action]
    return best
