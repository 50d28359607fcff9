"""All that the policy keeps."""

from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.models.agent.config import AgentConfig
from hsom_ros.models.agent.contexts import Patterns, new_patterns
from hsom_ros.models.agent.loops import Loops, new_loops
from hsom_ros.models.agent.searching import Search, new_search
from hsom_ros.models.agent.table import ContextTable, new_table
from hsom_ros.models.agent.tapes import NONE, Tapes, new_tapes
from hsom_ros.models.agent.values import (
    BATCH,
    Learner,
    new_learner,
)

_REACHES = 4096


class Policy(NamedTuple):
    table: ContextTable
    tapes: Tapes
    learner: Learner
    loops: Loops
    search: Search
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
    table = new_table(config.contexts, actions + 1)
    return Policy(
        table=table,
        tapes=new_tapes(symbols, discrete, config.remember),
        learner=new_learner(config, symbols, actions, table.keys.size),
        loops=new_loops(),
        search=new_search(actions),
        patterns=new_patterns(),
        values=np.zeros(actions),
        reach=np.zeros(_REACHES, np.int64),
        now=registers(
            action=ranged(NONE, NONE, actions - 1),
            run=ranged(0),  # Steps for which it has been held.
            due=0,  # The step on which it is reconsidered.
            exploring=0,
            reward=0.0,  # The last one.
            drought=0,  # Steps since anything good happened.
            stored=ranged(0, 0, BATCH),  # Decisions that await their update.
            decisions=ranged(0),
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
