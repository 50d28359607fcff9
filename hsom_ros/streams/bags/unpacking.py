"""Decompression that gives the start of a cut stream, and never more than the limits allow."""

import bz2
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import lz4.frame
import zstandard

from hsom_ros.common.errors import InputError
from hsom_ros.streams.limits import LARGEST_CHUNK, LEAST_UNPACKED, MIB, MOST_EXPANSION

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Each reads on through several frames, as its own command-line tool does.
OPENERS: dict[str, Callable[[BinaryIO], Any]] = {
    "bz2": bz2.open,
    "lz4": lz4.frame.open,
    "zstd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}


class Unpacker:
    """Unpacks the parts of one file, which has `size` bytes."""

    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._limit = self._left = max(LEAST_UNPACKED, MOST_EXPANSION * size)

    def pieces(self, compression: str, packed: BinaryIO, again: bool = False) -> Iterator[bytes]:
        """Yield what `packed` holds. What is unpacked `again` has been counted before."""
        with suppress(EOFError), OPENERS[compression](packed) as stream:
            while piece := stream.read1(MIB):
                self._left -= 0 if again else len(piece)
                if self._left < 0:
                    raise InputError(
                        f"{self._name} unpacks to more than {self._limit // MIB:,} MiB, the limit "
                        "for a file of its size. Store it without compression."
                    )
                yield piece

    def whole(self, compression: str, packed: bytes, again: bool = False) -> bytes:
        """Return a chunk or a message."""
        unpacked = io.BytesIO()
        for piece in self.pieces(compression, io.BytesIO(packed), again):
            if unpacked.tell() + len(piece) > LARGEST_CHUNK:
                raise too_large(self._name)
            unpacked.write(piece)
        return unpacked.getvalue()


def too_large(name: str) -> InputError:
    return InputError(
        f"{name} holds a chunk or a message of more than {LARGEST_CHUNK // MIB} MiB, which is the "
        "limit. Copy the topics that you need to another bag."
    )
