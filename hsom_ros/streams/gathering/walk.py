"""The kernel that walks serialised messages, CDR or ROS 1, by a list of instructions.

An instruction is (operation, size, count, argument). `size` is that of one item, and in CDR also
its alignment. A `count` of LAST stands for the length that was read last.
"""

from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.bytes import swapped, uint16_at, uint32_at, uint64_at
from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.streams.limits import MOST_ITEMS

LENGTH = 0  # Read a length. Unless `count` is LAST, it must be that.
ITEMS = 1  # Pass over `count` items.
TEXT = 2  # The text must be the `count` bytes at `argument` in `texts`.
REPEAT = 3  # Run the instructions up to the END at `argument`, `count` times.
END = 4  # `argument` is its REPEAT.
ARRAY = 5  # Note that the `count` items from here on are the array number `argument`.
REAL, SIGNED, UNSIGNED, BOOLEAN = 6, 7, 8, 9  # Read a number into the column `argument`.
LAST = -1
CDR_HEADER = 4
FITS, MISFIT, TOO_MANY = 0, 1, -1


class Program(NamedTuple):
    instructions: Array
    texts: Array
    repeats: Array  # How often each REPEAT has yet to run.
    is_cdr: bool
    big_endian: bool
    most_padding: int  # Bytes that may follow the last field.


@kernel(nogil=True)
def gather(
    program: Any, buffer: Array, spans: Array, rows: Array, out: Array, numbers: Array
) -> int:
    """Read those of `rows` that fit the program. `spans` has each message's start and end.

    Return how many fit, or TOO_MANY. In `out`, row 0 lists them and row 1 the others. Each later
    pair of rows has the starts and the lengths of one array.
    """
    taken = 0
    for i in range(len(rows)):
        row = rows[i]
        outcome = _walk(program, buffer, spans[row, 0], spans[row, 1], out, numbers, taken)
        if outcome == TOO_MANY:
            return TOO_MANY
        if outcome == FITS:
            out[0, taken] = row
            taken += 1
        else:
            out[1, i - taken] = row
    return taken


@kernel(inline=True)
def _walk(
    program: Any, buffer: Array, at: int, end: int, out: Array, numbers: Array, row: int
) -> int:
    instructions, is_cdr, big_endian = program.instructions, program.is_cdr, program.big_endian
    if is_cdr:
        if end - at < CDR_HEADER or buffer[at] or buffer[at + 1] != (0 if big_endian else 1):
            return MISFIT
        at += CDR_HEADER
    length: Any = 0
    origin, step, parts = at, 0, 0
    while step < len(instructions):
        operation, size = instructions[step, 0], instructions[step, 1]
        count, argument = instructions[step, 2], instructions[step, 3]
        items = 1 if operation == LENGTH else length if count == LAST else count
        if is_cdr and items:
            at += (origin - at) & (size - 1)
        if operation >= REAL:
            if at + size > end:
                return MISFIT
            numbers[row, argument] = _number(buffer, at, operation, size, big_endian)
            at += size
        elif operation == ITEMS:
            at += size * items
            parts += 1
        elif operation == LENGTH:
            if at + 4 > end:
                return MISFIT
            length = np.int64(_word(buffer, at, size, big_endian))
            at += 4
            if count != LAST and length != count:
                return MISFIT
        elif operation == TEXT:
            if max(length - is_cdr, 0) != count or at + length > end:  # CDR's ends with a zero.
                return MISFIT
            for i in range(count):
                if buffer[at + i] != program.texts[argument + i]:
                    return MISFIT
            at += length
        elif operation == ARRAY:
            out[2 + 2 * argument, row], out[3 + 2 * argument, row] = at, items
        elif operation == REPEAT:
            program.repeats[step] = items
            step = step if items else argument
        else:
            program.repeats[argument] -= 1
            step = argument if program.repeats[argument] else step
            parts += 1
            if parts > MOST_ITEMS:
                return TOO_MANY
        if at > end:
            return MISFIT
        step += 1
    return FITS if end - at <= program.most_padding else MISFIT


@kernel(inline=True)
def _word(buffer: Array, at: int, size: int, big_endian: bool) -> Any:
    if size == 8:
        word = uint64_at(buffer, at)
    elif size == 4:
        word = np.uint64(uint32_at(buffer, at))
    else:
        word = np.uint64(uint16_at(buffer, at)) if size == 2 else np.uint64(buffer[at])
    return swapped(word) >> np.uint64(64 - 8 * size) if big_endian else word


@kernel(inline=True)
def _number(buffer: Array, at: int, kind: int, size: int, big_endian: bool) -> float:
    word = _word(buffer, at, size, big_endian)
    if kind == REAL and size == 8:
        return np.uint64(word).view(np.float64)
    if kind == REAL:
        return float(np.uint32(word).view(np.float32))
    if kind == SIGNED:
        return float(np.int64(word) << (64 - 8 * size) >> (64 - 8 * size))
    return float(word) if kind == UNSIGNED else 1.0 if word else 0.0
