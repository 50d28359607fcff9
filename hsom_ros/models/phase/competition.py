"""How a disc of cells turns scores into one bump of activity.

A sheet is a float32 (WIDTH, WIDTH) array, indexed [x, y], that is zero outside the disc.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import (
    LANES,
    first_equal,
    load,
    multiply_add,
    padded,
    smallest,
    store,
    where_above,
)
from hsom_ros.common.arrays import Array, aligned_zeros, within
from hsom_ros.models.phase.config import PAPER_SIDE, CompetitionConfig

SIDE = PAPER_SIDE
WIDTH = padded(SIDE)
FIELD_ACTIVITY = 2.0
"""What a field's global inhibition holds the sum of its rates at."""

MARGIN = LANES
"""Zeros around a sheet that is blurred. No blur reaches further."""

EDGE = within(0, SIDE)
_BISECTIONS = 20  # To find a field's inhibition.


class Bump(NamedTuple):
    sheet: Array
    box: Array  # The first x, the end of x, the first y and the end of y that hold activity.


class Competition(NamedTuple):
    scores: Array  # A sheet with MARGIN rows before and after it. `compete` overwrites it.
    half_blurred: Array
    blurred: Array
    taps: Array
    cap: Array  # The bump's shape: [distance in x, WIDTH + offset in y].
    disc: Array
    rates: Array  # A field's, as a sheet.
    peaks: Array  # The x, y and share of each cap that the bump is made of.
    bump: Bump
    mirrored: Bump  # The same bump, indexed [y, x].
    field: bool
    gain: float
    excitation: float


def new_sheets(*leading: int) -> Array:
    return aligned_zeros((*leading, WIDTH, WIDTH), np.float32)


def disc_sheet() -> Array:
    """Return a sheet of ones."""
    offsets = np.arange(WIDTH) - (SIDE - 1) / 2
    disc = new_sheets()
    disc[:] = np.hypot(offsets[:, None], offsets) <= SIDE / 2
    return disc


def new_competition(config: CompetitionConfig, field: bool) -> Competition:
    reach = math.ceil(3 * config.blur)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / config.blur) ** 2)
    across, along = np.ogrid[: math.ceil(config.radius), -WIDTH:WIDTH]
    cap = config.height * np.maximum(0, 1 - (across**2 + along**2) / config.radius**2)
    return Competition(
        scores=aligned_zeros((WIDTH + 2 * MARGIN, WIDTH), np.float32),
        half_blurred=aligned_zeros((WIDTH, WIDTH + 2 * MARGIN), np.float32),
        blurred=new_sheets(),
        taps=(taps / (config.blur * math.sqrt(2 * math.pi))).astype(np.float32),
        cap=cap.astype(np.float32),
        disc=disc_sheet(),
        rates=new_sheets(),
        peaks=np.zeros((WIDTH * WIDTH, 3), np.float32),
        bump=Bump(new_sheets(), np.zeros(4, EDGE)),
        mirrored=Bump(new_sheets(), np.zeros(4, EDGE)),
        field=field,
        gain=config.gain,
        excitation=config.excitation,
    )


@kernel(inline=True)
def _convolve(source: Array, taps: Array, x: int, y: int, down: int, out: Array, left: int) -> None:
    """Sum the taps over `source` from [x, y], along x if `down` and else along y."""
    right = 1 - down
    for line in range(0, SIDE, 2):  # Two lines a pass keep the multipliers busy.
        a = b = c = d = load(source, (0, 0)) * 0.0
        for k in range(taps.size):
            row, column = x + line + k * down, y + k * right
            a = multiply_add(load(source, (row, column)), taps[k], a)
            b = multiply_add(load(source, (row, column + LANES)), taps[k], b)
            c = multiply_add(load(source, (row + 1, column)), taps[k], c)
            d = multiply_add(load(source, (row + 1, column + LANES)), taps[k], d)
        store(out, (line, left), a)
        store(out, (line, left + LANES), b)
        store(out, (line + 1, left), c)
        store(out, (line + 1, left + LANES), d)


@kernel(inline=True)
def _find_top(competition: Competition) -> tuple[int, int]:
    """Return the disc's highest blurred cell. Ties go to the lowest x, and then the lowest y."""
    blurred = competition.blurred
    top = load(blurred, (0, 0)) * 0.0
    for x in range(SIDE):
        for y in range(0, WIDTH, LANES):
            inside = where_above(load(competition.disc, (x, y)), 0.0, load(blurred, (x, y)), -2.0)
            store(blurred, (x, y), inside)
            top = where_above(inside, top, inside, top)
    highest = -smallest(0.0 - top)
    for x in range(SIDE):
        for y in range(0, WIDTH, LANES):
            lane = first_equal(load(blurred, (x, y)), highest)
            if lane < LANES:
                return x, y + lane
    return SIDE // 2, SIDE // 2


@kernel(inline=True)
def _settle_field(competition: Competition, top_x: int, top_y: int) -> int:
    """Set the rates by global inhibition, list the active cells in `peaks`, and count them."""
    blurred, peaks = competition.blurred, competition.peaks
    # The top cell and a neighbour would carry all the activity at this inhibition, so the few
    # cells above it are the only ones that can be active.
    beside = max(blurred[top_x, max(top_y - 1, 0)] * (top_y > 0), 0.0)
    low, high = max(beside, blurred[top_x, top_y + 1]) - 1.0, float(blurred[top_x, top_y])
    listed = 0
    for x in range(SIDE):
        for first in range(0, WIDTH, LANES):
            store(competition.rates, (x, first), 0.0)
            potentials = load(blurred, (x, first))
            if first_equal(where_above(potentials, low, 1.0, 0.0), 1.0) < LANES:
                for y in range(first, first + LANES):
                    peaks[listed, 0], peaks[listed, 1], peaks[listed, 2] = x, y, blurred[x, y]
                    listed += blurred[x, y] > low
    for _ in range(_BISECTIONS):
        inhibition, total = (low + high) / 2, 0.0
        for k in range(listed):
            total += min(1.0, max(0.0, peaks[k, 2] - inhibition))
        low, high = (inhibition, high) if total > FIELD_ACTIVITY else (low, inhibition)
    active = 0
    for k in range(listed):
        rate = min(1.0, peaks[k, 2] - (low + high) / 2)
        if rate > 0:
            competition.rates[int(peaks[k, 0]), int(peaks[k, 1])] = rate
            peaks[active, 0], peaks[active, 1] = peaks[k, 0], peaks[k, 1]
            peaks[active, 2] = rate / FIELD_ACTIVITY
            active += 1
    return active


@kernel(inline=True)
def clear_bump(bump: Bump) -> None:
    for x in range(bump.box[0], bump.box[1]):
        for y in range(0, WIDTH, LANES):
            store(bump.sheet, (x, y), 0.0)
    for edge in range(4):
        bump.box[edge] = 0


@kernel(inline=True)
def _draw(competition: Competition, count: int, bump: Bump, axis: int) -> None:
    """Make `bump` the sum of the listed caps. `axis` is the coordinate that is indexed first."""
    clear_bump(bump)
    reach = len(competition.cap)
    least_x, most_x, least_y, most_y = SIDE, 0, SIDE, 0
    for k in range(count):
        peak_x, peak_y = int(competition.peaks[k, axis]), int(competition.peaks[k, 1 - axis])
        least_x, most_x = min(least_x, peak_x), max(most_x, peak_x)
        least_y, most_y = min(least_y, peak_y), max(most_y, peak_y)
        for x in range(max(0, peak_x - reach + 1), min(SIDE, peak_x + reach)):
            for y in range(0, WIDTH, LANES):
                cap = load(competition.cap, (abs(x - peak_x), WIDTH + y - peak_y))
                share = load(competition.disc, (x, y)) * competition.peaks[k, 2]
                store(bump.sheet, (x, y), multiply_add(cap, share, load(bump.sheet, (x, y))))
    bump.box[0], bump.box[1] = max(0, least_x - reach + 1), min(SIDE, most_x + reach)
    bump.box[2], bump.box[3] = max(0, least_y - reach + 1), min(SIDE, most_y + reach)


@kernel(callee_only=True)
def compete(competition: Competition) -> None:
    """Blur the scores, then put `bump` and `mirrored` on their top, or where a field settles."""
    scores, taps, peaks = competition.scores[MARGIN:], competition.taps, competition.peaks
    if competition.field:
        for x in range(SIDE):
            for y in range(0, WIDTH, LANES):
                held = load(competition.rates, (x, y)) * competition.excitation
                store(scores, (x, y), multiply_add(load(scores, (x, y)), competition.gain, held))
    first = MARGIN - taps.size // 2
    _convolve(competition.scores, taps, first, 0, 1, competition.half_blurred, MARGIN)
    _convolve(competition.half_blurred, taps, 0, first, 0, competition.blurred, 0)
    top_x, top_y = _find_top(competition)
    peaks[0, 0], peaks[0, 1], peaks[0, 2] = top_x, top_y, 1
    count = _settle_field(competition, top_x, top_y) if competition.field else 1
    _draw(competition, count, competition.bump, 0)
    _draw(competition, count, competition.mirrored, 1)
