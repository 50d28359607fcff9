"""ACCEPT and NEW_RUN are each sent once, and a live stream may lose that tick.

So every tick's flags also count the accepts so far, and a stage that missed one acts on the next.
"""

from hsom_ros.core.flags import ACCEPT, NEW_RUN
from hsom_ros.runtime.packet import Packet

_COUNT_UNIT, _COUNTS = 2**20, 2**10  # The count takes bits 20 to 29.


def counting_accepts(flags: int, accepts: int) -> int:
    return flags + accepts % _COUNTS * _COUNT_UNIT


def flags_since(last: Packet | None, packet: Packet) -> int:
    """Return the flags of `packet`, with those that were lost since a stage took `last`."""
    accepts, flags = divmod(packet.flags, _COUNT_UNIT)
    if accepts != (last.flags // _COUNT_UNIT if last else 0):
        flags |= ACCEPT
    if last is None and packet.tick:  # A live stream's first tick always begins a new run.
        flags |= NEW_RUN
    return flags
