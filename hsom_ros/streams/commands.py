"""Which channels are commands: context that explains the others, and is never blamed."""

import re
from collections.abc import Collection, Sequence

from hsom_ros.streams.config import SamplerConfig, holds_any
from hsom_ros.streams.layout import Channel

NO_COMMANDS = ("none",)
# Whole words, as in /cmd_vel and jointCommand. `cmd` may also end one, as in /lowcmd.
_WORDS = r"\w*cmds?|commands?|set ?points?|goals?|targets?|desired|references?|teleop"
_COMMAND = re.compile(rf"\b({_WORDS})\b")
_COMMAND_TOPIC = re.compile(rf"\b({_WORDS}|joy|trajectory|ackermann|initialpose|(nav|key) vel)\b")


def is_command_topic(topic: str, config: SamplerConfig) -> bool:
    """Say whether all that a topic may send will be commands."""
    if config.command:
        return config.command != NO_COMMANDS and holds_any(topic, config.command)
    return _is_named_so(topic)


def choose_commands(
    channels: Sequence[Channel], known: Collection[str], patterns: tuple[str, ...]
) -> tuple[str, ...]:
    """Return the channels that `patterns` match or, with none, that are `known` or named so."""
    if patterns == NO_COMMANDS:
        return ()
    if patterns:
        return tuple(channel.name for channel in channels if holds_any(channel.field, patterns))
    names = tuple(c.name for c in channels if c.field in known or _is_named_so(c.field))
    return names if len(names) < len(channels) else ()


def _is_named_so(name: str) -> bool:
    topic, _, field = name.partition(".") if name.startswith("/") else ("", "", name)
    # A controller's state is named after the controller, as in /joint_trajectory_controller/state.
    topic = re.sub(r"\w*controller\w*(?=/)", "", topic)
    return bool(_COMMAND_TOPIC.search(_words(topic)) or _COMMAND.search(_words(field)))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", name).lower()
