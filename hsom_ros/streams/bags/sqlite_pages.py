"""The rows of a sqlite3 file's `messages` table, straight from the pages of its B-tree.

SQL gives up at a page that is cut short, and takes five times as long. The layout is that of
https://www.sqlite.org/fileformat.html.
"""

from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.streams.bags.records import CONNECTION, END, START, TIME, Records
from hsom_ros.streams.limits import LATEST

INTERIOR, LEAF = 5, 13  # A page's first byte.
SMALLEST_ROW = 9  # Bytes, with its pointer.
# A row's columns after those of `Records`: its size, and how much of that overflows its page.
SIZE, OVERFLOW = 4, 5


class Pages(NamedTuple):
    """A file's whole pages. Their numbers begin at 1."""

    content: Array
    size: int
    usable: int


def find_leaves(pages: Pages, root: int) -> Array:
    """Return the numbers of a table's leaves, in the order of its rows. 0 stands for lost ones."""
    rows = pages.content.reshape(-1, pages.size)
    level, seen = np.array([root]), np.zeros(len(rows) + 1, bool)
    while True:
        level[(level < 1) | (level > len(rows))] = 0
        is_first = np.zeros(len(level), bool)
        is_first[np.unique(level, return_index=True)[1]] = True
        level *= is_first & ~seen[level]
        seen[level] = True
        # All leaves are equally deep, so one sound page tells what its level is.
        kinds = (rows[number - 1, 0] for number in level if number)
        if next((kind for kind in kinds if kind in (INTERIOR, LEAF)), LEAF) == LEAF:
            return level
        level = np.concatenate([_children(rows[number - 1]) if number else [0] for number in level])


def _children(page: Array) -> Any:
    count = int(page[3:5].view(">u2")[0])
    if page[0] != INTERIOR or 12 + 6 * count > len(page):
        return [0]
    cells = np.append(page[12 : 12 + 2 * count].view(">u2"), 8)  # The last child is in the header.
    return page.take(cells[:, None] + np.arange(4), mode="clip").view(">u4").ravel().astype(int)


def list_rows(pages: Pages, leaves: Array) -> tuple[Array, Array]:
    """Return the rows of the sound leaves, and which leaves those are."""
    cells = pages.content[(leaves[:, None] - 1) * pages.size + (3, 4)].view(">u2")
    table = np.empty((np.minimum(cells, pages.size // SMALLEST_ROW).sum(), 6), np.int64)
    sound = np.zeros(len(leaves), bool)
    return table[: _list_rows(*pages, leaves, table, sound)], sound


def copy_messages(pages: Pages, rows: Array) -> Records:
    """Return those of the rows' messages whose overflow pages are all there."""
    buffer, table = np.empty(rows[:, SIZE].sum(), np.uint8), np.empty((len(rows), 4), np.int64)
    count = _copy_messages(*pages, rows, buffer, table)
    buffer.flags.writeable = False
    return Records(buffer, table[:count])


@kernel(nogil=True)
def _list_rows(
    content: Array, size: int, usable: int, leaves: Array, table: Array, sound: Array
) -> int:
    count = 0
    for i in range(len(leaves)):
        offset = (leaves[i] - 1) * size
        if not leaves[i] or content[offset] != LEAF:
            continue
        page = content[offset : offset + usable]
        cells = _big_endian(page, 3, 2)
        sound[i] = cells * SMALLEST_ROW <= usable
        for cell in range(cells if sound[i] else 0):
            row = table[count + cell]
            sound[i] &= _read_cell(page, _big_endian(page, 8 + 2 * cell, 2), row)
            row[START] += offset
            row[END] += offset
        # One bad row means that the page was only partly written.
        count += cells * sound[i]
    return count


@kernel(inline=True)
def _read_cell(page: Array, at: Any, row: Array) -> bool:
    """Fill `row` from a cell of (id, topic_id, timestamp, data). Say whether it is one."""
    payload, at = _varint(page, at)
    _, start = _varint(page, at)
    header, at = _varint(page, start)
    key, at = _varint(page, at)
    topic, at = _varint(page, at)
    time, at = _varint(page, at)
    blob, at = _varint(page, at)
    if not 0 < header < payload < 2**31 or not 12 <= blob < 2**32 or blob % 2:
        return False
    local, most = payload, len(page) - 35
    if payload > most:
        least = (len(page) - 12) * 32 // 255 - 23
        local = least + (payload - least) % (len(page) - 4)
        local = local if local <= most else least
    at, end = start + header + _width(key), start + local
    row[START], row[END], row[SIZE] = at + _width(topic) + _width(time), end, (blob - 12) // 2
    row[OVERFLOW] = max(0, row[START] + row[SIZE] - end)
    fits = end + 4 * (local < payload) <= len(page) and row[OVERFLOW] <= payload - local
    if not fits or row[START] > end or not (topic and time):
        return False
    row[CONNECTION], row[TIME] = _integer(page, at, topic), _integer(page, at + _width(topic), time)
    return bool(-LATEST <= row[TIME] <= LATEST)


@kernel(nogil=True)
def _copy_messages(
    content: Array, size: int, usable: int, rows: Array, buffer: Array, table: Array
) -> int:
    count = filled = 0
    for i in range(len(rows)):
        row, first = rows[i], filled
        at, link, left = row[START], row[END], row[OVERFLOW]
        length = row[SIZE] - left
        while True:
            origin, target = content[at : at + length], buffer[filled : filled + length]
            for k in range(length):
                target[k] = origin[k]
            filled += length
            link = (_big_endian(content, link, 4) - 1) * size if left else -1
            if not 0 <= link < len(content):
                break
            at, length = link + 4, min(left, usable - 4)
            left -= length
        table[count, TIME], table[count, CONNECTION] = row[TIME], row[CONNECTION]
        table[count, START], table[count, END] = first, filled
        count += not left
    return count


@kernel(inline=True)
def _big_endian(content: Array, at: Any, width: Any) -> Any:
    value = np.int64(0)
    for i in range(width):
        value = value << 8 | np.int64(content[at + i])
    return value


@kernel(inline=True)
def _varint(page: Array, at: Any) -> tuple[Any, Any]:
    """Return a number of up to nine bytes, and where it ends. One that runs off the page is 0."""
    value = np.int64(0)
    for end in range(at, min(at + 9, len(page))):
        value = value << 7 | np.int64(page[end]) & 127
        if page[end] < 128 or end == at + 8:
            return value, end + 1
    return 0, len(page)


@kernel(inline=True)
def _width(serial_type: Any) -> Any:
    """Return the bytes of an integer or of NULL. For any other type, more than a page has."""
    if serial_type in (8, 9):
        return 0
    return 2**20 if not 0 <= serial_type <= 6 else max(serial_type, 2 * serial_type - 4)


@kernel(inline=True)
def _integer(page: Array, at: Any, serial_type: Any) -> Any:
    if serial_type >= 8:
        return serial_type - 8
    spare = 64 - 8 * _width(serial_type)
    return _big_endian(page, at, _width(serial_type)) << spare >> spare
