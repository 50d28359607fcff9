"""Packets and status as stock ROS messages. This file alone knows their format and their QoS."""

import json
import math
from array import array
from typing import Any, TypeVar, get_origin

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray, String

from hsom_ros.common.errors import InputError
from hsom_ros.core.flags import SILENCE
from hsom_ros.runtime.membership import Heartbeat, Membership
from hsom_ros.runtime.packet import NO_VALUES, Packet, carries_spikes

FORMAT_VERSION = 1
_PREFIX = 4
_WORD = 2**31
_LAST_TICK = 2**53
_MAX_STATUS_CHARACTERS = 2**22

QUEUE_DEPTH = 100
# A stream does not wait, so a reader that discovery finds late must still get its first ticks.
STREAM = QoSProfile(depth=QUEUE_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A closed loop repeats its own ticks. DDS would hold them behind a lost one, for seconds.
RESENT = STATUS = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
SHARDS = QoSProfile(depth=16)

StatusT = TypeVar("StatusT", Heartbeat, Membership)


def message_type(topic: str) -> Any:
    return Joy if carries_spikes(topic) else Float64MultiArray


def encode(topic: str, packet: Packet) -> Any:
    if not carries_spikes(topic):
        data = array("d", (packet.run, packet.tick, packet.flags, packet.stamp))
        data.frombytes(packet.values.astype(np.float64, copy=False).tobytes())
        return Float64MultiArray(data=data)
    axes = array("f", bytes(4 * packet.nodes))
    if packet.spike != SILENCE:
        axes[packet.spike] = 1.0
    words = (packet.spike, *divmod(packet.tick, _WORD), packet.run, packet.flags, FORMAT_VERSION)
    message = Joy(axes=axes, buttons=array("i", words))
    set_stamp(message.header.stamp, packet.stamp)
    return message


def decode(topic: str, message: Any) -> Packet:
    """Raises InputError for a message that `encode` did not make."""
    if not carries_spikes(topic):
        data = message.data
        if len(data) >= _PREFIX:
            run, tick, flags, stamp = data[:_PREFIX]
            whole = run.is_integer() and tick.is_integer() and flags.is_integer()
            if whole and _fits(run, tick, flags) and math.isfinite(stamp):
                return Packet(int(run), int(tick), int(flags), stamp, np.frombuffer(data)[_PREFIX:])
    elif len(message.buttons) == 6 and message.buttons[5] == FORMAT_VERSION:
        spike, high, low, run, flags, _ = message.buttons
        tick, nodes, stamp = high * _WORD + low, len(message.axes), message.header.stamp
        if SILENCE <= spike < nodes and _fits(run, tick, flags):
            return Packet(run, tick, flags, seconds_of(stamp), NO_VALUES, spike, nodes)
    raise InputError(
        f"{topic} carries a message that is not in hsom_ros's format {FORMAT_VERSION}."
    )


def encode_status(status: Heartbeat | Membership) -> Any:
    return String(data=json.dumps(status._asdict()))


def decode_status(kind: type[StatusT], message: Any) -> StatusT:
    """Raises InputError for a message that `encode_status` did not make."""
    try:
        status = kind(**json.loads(message.data[:_MAX_STATUS_CHARACTERS]))
        types = (get_origin(hint) or hint for hint in kind.__annotations__.values())
        if all(type(value) is wanted for value, wanted in zip(status, types, strict=True)):
            return status
    except (RecursionError, TypeError, ValueError):
        pass
    raise InputError(f"{kind.__name__.lower()} carries a message that is not from hsom_ros.")


def seconds_of(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec / 1e9


def set_stamp(stamp: Any, seconds: float) -> None:
    """Write `seconds` into a builtin_interfaces/Time."""
    whole = math.floor(seconds)
    stamp.sec = min(max(whole, -_WORD), _WORD - 1)
    stamp.nanosec = min(round((seconds - whole) * 1e9), 999_999_999)


def _fits(run: float, tick: float, flags: float) -> bool:
    return 0 < run < _WORD and 0 <= tick < _LAST_TICK and 0 <= flags < _WORD
