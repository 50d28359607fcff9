"""The neighbourhood's width and the learning rate, as a layer grows older."""

import math
from typing import NamedTuple

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.core.config import SCHEDULES, LayerConfig
from hsom_ros.core.query import Query
from hsom_ros.core.som import Map, learn

_LIFELONG, _THESIS, _MEAN = (SCHEDULES.index(name) for name in ("lifelong", "thesis", "mean"))
# So narrow that no neighbour moves.
_WINNER_ONLY = 0.01


class Schedule(NamedTuple):
    current: Array  # Ticks spent learning, and the width and rate that the schedule starts from.
    kind: int
    final_width: float
    final_rate: float
    settle: float
    width_decay: float
    rate_decay: float
    run_length: int


def new_schedule(config: LayerConfig) -> Schedule:
    side = max(config.rows, config.columns)
    width = max(0.8, side / 4) if config.width is None else config.width
    return Schedule(
        current=registers(ticks=ranged(0), width=width, rate=ranged(config.rate, 0, 1)),
        kind=SCHEDULES.index(config.schedule),
        final_width=min(width, config.final_width),
        final_rate=min(config.rate, config.final_rate),
        settle=float(config.settle or 250 + config.nodes),
        width_decay=config.decay if config.width_decay is None else config.width_decay,
        rate_decay=config.decay,
        run_length=config.run_length,
    )


@kernel(inline=True)
def update_map(som: Map, schedule: Schedule, query: Query, count: int, centre: int) -> None:
    """Update the map around `centre`, with the width and rate that are due."""
    current = schedule.current[0]
    width, rate = current["width"], current["rate"]
    if schedule.kind == _LIFELONG:
        remaining = 1 / (1 + som.counters[0]["updates"] / schedule.settle)
        width = schedule.final_width + (width - schedule.final_width) * remaining * remaining
        rate = schedule.final_rate + (rate - schedule.final_rate) * remaining
    elif schedule.kind == _THESIS:
        progress = min(1.0, current["ticks"] / schedule.run_length)
        width *= math.exp(-schedule.width_decay * progress)
        rate *= math.exp(-schedule.rate_decay * progress)
    elif schedule.kind == _MEAN:
        width, rate = _WINNER_ONLY, max(schedule.final_rate, 1 / (som.updates[centre] + 1))
    learn(som, query, count, centre, width, rate)
