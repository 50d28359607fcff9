"""Khouzam and Frezza-Buet's input, delay and associative maps.

The associative map finds a place for each pair of the input map's present and delayed bumps. Its
own bump goes back to the input map, and there decides between the cells that fit the reading.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, store, where_above
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.core.flags import FROZEN, RESET
from hsom_ros.models.phase.competition import (
    EDGE,
    MARGIN,
    SIDE,
    WIDTH,
    Bump,
    Competition,
    clear_bump,
    compete,
    disc_sheet,
    new_competition,
    new_sheets,
)
from hsom_ros.models.phase.config import MAX_PACE, ThreeMapsConfig
from hsom_ros.models.phase.connections import (
    Connections,
    fill_matches,
    fill_products,
    lines_reached,
    new_connections,
    update_connections,
)

NOISE_STARTS = 8192
"""Each inner step reads its noise from a random one of this many places in a fixed table."""

# Prototypes that are further off all match this badly, so context chooses among them.
_LARGEST_EXPONENT = 40.0


class ThreeMaps(NamedTuple):
    prototypes: Array  # A sheet for each channel, in deviations from its mean.
    input: Competition
    associative: Competition
    queue: Array  # The input map's last bumps, mirrored.
    queue_boxes: Array
    feedback: Connections  # From the associative map to the input map, along y.
    from_input: Connections  # Along y.
    from_delay: Connections  # Along x, so everything about them is mirrored.
    noise: Array
    counters: Array
    scratch: Array  # Three sheets: the prototypes' matches, and two for the connections'.
    rate: float
    tolerance: float
    input_share: float
    least_norm: float
    gated: bool
    delay: bool


def new_three_maps(channels: int, config: ThreeMapsConfig, rng: np.random.Generator) -> ThreeMaps:
    field = config.competition == "field"
    prototypes = new_sheets(channels)
    prototypes[:] = config.span * (rng.random(prototypes.shape, np.float32) - 0.5)
    if config.ordered_start:
        prototypes[..., :SIDE].sort()
    place = ranged(0.0, 0, SIDE - 0.75)  # A mean of cells can pass the last by a rounding error.
    return ThreeMaps(
        prototypes=prototypes,
        input=new_competition(config.input, field),
        associative=new_competition(config.associative, field),
        queue=new_sheets(config.inner_steps),
        queue_boxes=np.zeros((config.inner_steps, 4), EDGE),
        feedback=new_connections(rng),
        from_input=new_connections(rng),
        from_delay=new_connections(rng),
        noise=rng.random(NOISE_STARTS + WIDTH * WIDTH, np.float32) * np.float32(config.noise),
        counters=registers(
            random=ranged(1, 1, 2**31 - 2), wait=ranged(0, 0, MAX_PACE), x=place, y=place
        ),
        scratch=new_sheets(3),
        rate=config.rate,
        tolerance=config.tolerance * config.span,
        input_share=config.input_share,
        least_norm=config.least_norm,
        gated=config.merging == "gated",
        delay=config.delay,
    )


def three_maps_arrays(maps: ThreeMaps) -> dict[str, Array]:
    """Return live views of all that one sample leaves for the next."""
    arrays = {
        "prototypes": maps.prototypes[:, :SIDE, :SIDE],
        "input.rates": maps.input.rates,
        "associative.rates": maps.associative.rates,
        "associative.activity": maps.associative.bump.sheet,
        "associative.box": maps.associative.bump.box,
        "delay.activities": maps.queue,
        "delay.boxes": maps.queue_boxes,
        "noise": maps.noise,
        "counters": maps.counters,
    }
    for name in ("feedback", "from_input", "from_delay"):
        for part in ("weights", "scales", "norms"):
            arrays[f"{name}.{part}"] = getattr(getattr(maps, name), part)
    return arrays


def three_maps_prototypes(maps: ThreeMaps, channels: int) -> Array:
    """Return each input cell's reading in deviations, as [x, y, channel]. NaN off the disc."""
    prototypes = np.where(disc_sheet(), maps.prototypes[:channels], np.nan)
    return np.moveaxis(prototypes, 0, -1)[:SIDE, :SIDE]


@kernel(inline=True)
def _clear(maps: ThreeMaps) -> None:
    """End all activity. What is learned stays."""
    clear_bump(maps.associative.bump)
    for slot in range(len(maps.queue)):
        clear_bump(Bump(maps.queue[slot], maps.queue_boxes[slot]))
    for x in range(SIDE):
        for y in range(0, WIDTH, LANES):
            store(maps.input.rates, (x, y), 0.0)
            store(maps.associative.rates, (x, y), 0.0)


@kernel(inline=True)
def _negative_exp(exponent: Any) -> Any:
    """Return exp(-exponent) in each lane, as the 256th power of a short series."""
    x = where_above(exponent, _LARGEST_EXPONENT, _LARGEST_EXPONENT, exponent) * (-1 / 256)
    power = multiply_add(multiply_add(multiply_add(x, 1 / 24, 1 / 6), x, 0.5), x, 1.0)
    power = multiply_add(power, x, 1.0)
    for _ in range(8):
        power = power * power
    return power


@kernel(inline=True)
def _match_prototypes(maps: ThreeMaps, reading: Array, present: int, rate: float) -> None:
    """Move the prototypes under the bump by `rate`, and match them. At rate 0, match them all.

    Unlike the core's map, this gives each cell a Gaussian score and picks no winner.
    """
    bump, matches = maps.input.bump, maps.scratch[0]
    sharpness = 0.5 / (max(1, present) * maps.tolerance**2)
    first, end = (bump.box[0], bump.box[1]) if rate else (0, SIDE)
    for x in range(first, end):
        for y in range(0, WIDTH, LANES):
            step_size = load(bump.sheet, (x, y)) * rate
            error = step_size * 0.0
            for channel in range(reading.size):
                value = reading[channel]
                if value == value:
                    prototype = load(maps.prototypes, (channel, x, y))
                    # The offset keeps a prototype of a channel at rest from becoming denormal.
                    prototype = multiply_add(step_size, value + 1e-12 - prototype, prototype)
                    store(maps.prototypes, (channel, x, y), prototype)
                    error = multiply_add(value - prototype, value - prototype, error)
            store(matches, (x, y), _negative_exp(error * sharpness) * load(maps.input.disc, (x, y)))


@kernel(inline=True)
def _score_input(maps: ThreeMaps) -> None:
    """Score each input cell by the geometric mean of its prototype's match and its context's."""
    matches, contexts, scores = maps.scratch[0], maps.scratch[1], maps.input.scores[MARGIN:]
    fill_matches(maps.feedback, maps.least_norm, 0, SIDE, contexts)
    share, rest = np.float32(maps.input_share), np.float32(1 - maps.input_share)
    fixed, matched = (share, np.float32(0)) if maps.gated else (np.float32(0), share)
    for x in range(SIDE):
        for y in range(0, WIDTH, LANES):
            match = load(matches, (x, y))
            merged = multiply_add(load(contexts, (x, y)), rest, multiply_add(match, matched, fixed))
            store(scores, (x, y), match * merged)
    for x in range(SIDE):
        for y in range(scores.shape[1]):
            scores[x, y] = math.sqrt(scores[x, y])


@kernel(inline=True)
def _score_associative(maps: ThreeMaps, delayed: Bump) -> None:
    """Score each cell by the geometric mean of its present and delayed matches, plus noise."""
    counters, scores = maps.counters[0], maps.associative.scores[MARGIN:]
    counters["random"] = counters["random"] * 48_271 % (2**31 - 1)  # Lehmer's generator.
    start = counters["random"] % NOISE_STARTS
    for x in range(SIDE):
        for y in range(0, WIDTH, LANES):
            noise = load(maps.noise, start + x * WIDTH + y)
            store(scores, (x, y), noise * load(maps.associative.disc, (x, y)))
    # Both matches are above zero only where the two bumps' connections cross.
    first_x, end_x = lines_reached(maps.input.bump)
    first_y, end_y = lines_reached(delayed)
    now, before = maps.scratch[1], maps.scratch[2]
    fill_matches(maps.from_input, maps.least_norm, first_x, end_x, now)
    fill_matches(maps.from_delay, maps.least_norm, first_y, end_y, before)
    for x in range(np.uint64(first_x), np.uint64(end_x)):
        for y in range(np.uint64(first_y), np.uint64(end_y)):
            scores[x, y] += math.sqrt(now[x, y] * before[y, x])


@kernel(inline=True)
def _copy_bump(source: Bump, target: Bump) -> None:
    clear_bump(target)
    for x in range(source.box[0], source.box[1]):
        for y in range(0, WIDTH, LANES):
            store(target.sheet, (x, y), load(source.sheet, (x, y)))
    for edge in range(4):
        target.box[edge] = source.box[edge]


@kernel(inline=True)
def _centre(bump: Bump) -> tuple[float, float]:
    """Return the bump's centre of mass."""
    mass = moment_x = moment_y = 0.0
    for x in range(bump.box[0], bump.box[1]):
        for y in range(bump.box[2], bump.box[3]):
            activity = float(bump.sheet[x, y])
            mass += activity
            moment_x += activity * x
            moment_y += activity * y
    if not mass > 0:  # Only weights that are not finite leave no bump.
        return SIDE / 2, SIDE / 2
    return moment_x / mass, moment_y / mass


@kernel(inline=True)
def _settle(maps: ThreeMaps, reading: Array, present: int, rate: float) -> None:
    """Take the inner steps of one sample."""
    bump, associative, energies = maps.input.bump, maps.associative, maps.scratch[2, 0]
    ideal = not associative.field
    fill_products(maps.feedback, associative.bump, False)
    _match_prototypes(maps, reading, present, 0.0)
    for slot in range(len(maps.queue)):
        _score_input(maps)
        compete(maps.input)
        delayed = Bump(maps.queue[slot], maps.queue_boxes[slot])
        fill_products(maps.from_input, bump, ideal and slot > 0)
        fill_products(maps.from_delay, delayed, ideal and slot > 0)
        _score_associative(maps, delayed)
        compete(associative)
        fill_products(maps.feedback, associative.bump, ideal)
        if rate:
            _match_prototypes(maps, reading, present, rate)
            update_connections(maps.feedback, associative.bump, bump, rate, energies)
            update_connections(maps.from_input, bump, associative.bump, rate, energies)
            update_connections(maps.from_delay, delayed, associative.mirrored, rate, energies)
        if maps.delay:
            _copy_bump(maps.input.mirrored, delayed)


@kernel(inline=True)
def three_maps_step(
    maps: ThreeMaps, reading: Array, present: int, pace: float, flags: int
) -> tuple[float, float, float]:
    """Take a scaled reading with `present` channels. Return the bump's x, y and distance."""
    counters = maps.counters[0]
    if flags & RESET:
        _clear(maps)
    # The delay is one sample long, so the maps see one sample a pace, and hold still between.
    if flags & RESET or counters["wait"] == 0:
        _settle(maps, reading, present, maps.rate if present and not flags & FROZEN else 0.0)
        counters["x"], counters["y"] = _centre(maps.input.bump)
        counters["wait"] = int(pace)
    counters["wait"] -= 1
    distance = 0.0
    for channel in range(reading.size):
        gap = (
            reading[channel] - maps.prototypes[channel, round(counters["x"]), round(counters["y"])]
        )
        distance += gap * gap if gap == gap else 0
    return counters["x"], counters["y"], distance
