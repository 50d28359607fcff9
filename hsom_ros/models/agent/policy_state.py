"""All that the policy keeps."""

from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.models.agent.config import AgentConfig
from hsom_ros.models.agent.contexts import Patterns, new_patterns
from hsom_ros.models.agent.loops import Loops, new_loops
from hsom_ros.models.agent.memory import NONE, EpisodeMemory, new_memory
from hsom_ros.models.agent.searching import Search, new_search
from hsom_ros.models.agent.table import ContextTable, new_table
from hsom_ros.models.agent.values import BATCH, Learner, new_learner

_HOLD_SLOTS = 4096


class Policy(NamedTuple):
    table: ContextTable
    memory: EpisodeMemory
    learner: Learner
    loops: Loops
    search: Search
    scratch_patterns: Patterns
    scratch_values: Array  # The value of each action.
    longest_holds: Array  # By a hash of symbol and action: the longest hold that led to anything.
    now: Array
    seed: int
    exploration: float
    curiosity: float
    remember: bool


def new_policy(
    symbols: int, discrete: Array, actions: int, config: AgentConfig, seed: int
) -> Policy:
    table = new_table(config.contexts, actions + 1)
    return Policy(
        table=table,
        memory=new_memory(symbols, discrete, config.remember),
        learner=new_learner(config, symbols, actions, table.keys.size),
        loops=new_loops(),
        search=new_search(actions),
        scratch_patterns=new_patterns(),
        scratch_values=np.zeros(actions),
        longest_holds=np.zeros(_HOLD_SLOTS, np.int64),
        now=registers(
            action=ranged(NONE, NONE, actions - 1),
            held_steps=ranged(0),  # Steps for which it has been held.
            due=0,  # The step on which it is reconsidered.
            exploring=0,
            reward=0.0,  # The last one.
            unrewarded_steps=0,  # Since a positive reward or a terminal success.
            stored=ranged(0, 0, BATCH),  # Decisions that await their update.
            decisions=ranged(0),
            informed_at=NONE,  # The decision at which a reward first changed or an episode ended.
            rose_at=NONE,  # The last two steps on which the reward rose, and was positive.
            rose_before=NONE,
            moved_at=NONE,  # The step on which the symbol last changed.
            rhythmic=0,
            draws=0,
        ),
        seed=seed,
        exploration=config.exploration,
        curiosity=float(config.curiosity),
        remember=config.remember,
    )
