"""The names of topics, and the fields that a user picks on them."""

import re
from collections.abc import Iterable

from hsom_ros.common.errors import InputError

INDEX_AT_END = re.compile(r"\[(\d+)\](?=[/\s]*$)")


def topic_name(name: str) -> str:
    """Return a topic's name with one leading slash, which old bags and users leave off.

    An MCAP name may hold a dot or end in an index. Here those pick a field, so they become `_`.
    """
    plain = INDEX_AT_END.sub(r"_\1", name.strip().replace(".", "_"))
    return "/" + "/".join(filter(str.strip, plain.split("/"))).strip()


def parse_specs(specs: Iterable[str]) -> dict[str, list[str]]:
    """Return the paths picked on each topic: "field[2]" of `/topic.field[2]`, "" of `/topic`."""
    picks: dict[str, list[str]] = {}
    for spec in specs:
        topic, _, pick = spec.strip().partition(".")
        if topic_name(topic) == "/" or INDEX_AT_END.search(topic):
            raise InputError(
                f"{spec!r:.60} is not a topic. Write /topic, or /topic.field[2] for one field."
            )
        picks.setdefault(topic_name(topic), []).append(pick)
    return picks
