"""A shard: one stage's share of a checkpoint, and its bytes on the way to the source."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import zstandard

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError

_MAX_HEADER_BYTES = 2**24


class Shard(NamedTuple):
    stage: str
    wanted_at: int  # The tick before which the source wanted it made,
    made_at: int  # and the one before which it was.
    description: dict[str, Any] | None  # Of the whole model, as that stage sees it.
    place: dict[str, Any] | None  # Its simulator state.
    arrays: dict[str, Array]


def pack_shard(shard: Shard, run: int) -> bytes:
    header = json.dumps([run, *shard[:-1], list(shard.arrays)]).encode()
    content = b"".join([header, b"\n", *(array.tobytes() for array in shard.arrays.values())])
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content)


def unpack_shard(packed: bytes, run: int, like: Mapping[str, Array]) -> Shard:
    """Read a shard whose arrays have the shapes and types of those in `like`."""
    limit = _MAX_HEADER_BYTES + sum(array.nbytes for array in like.values())
    try:
        if not 0 < zstandard.frame_content_size(packed) <= limit:
            raise ValueError
        header, _, content = zstandard.decompress(packed).partition(b"\n")
        its_run, stage, wanted_at, made_at, description, place, names = json.loads(header)
        arrays, start = {}, 0
        for name in names:
            flat = np.frombuffer(content, like[name].dtype, like[name].size, start)
            arrays[name], start = flat.reshape(like[name].shape), start + flat.nbytes
        if its_run != run or start != len(content):
            raise ValueError
        return Shard(str(stage), wanted_at, made_at, description, place, arrays)
    except (zstandard.ZstdError, KeyError, RecursionError, TypeError, ValueError):
        raise InputError("A part of a checkpoint is not from this run.") from None
