"""Rules that lead from the topics that a model learned to those of another robot like it."""

import re
from collections.abc import Collection, Sequence

from hsom_ros.common.errors import InputError, brief


def parse_rules(rules: Sequence[str]) -> list[tuple[str, str]]:
    """Return each `FROM:=TO` as two names with a leading slash. The root namespace is empty."""
    pairs = []
    for rule in rules:
        sides = [side.strip() for side in rule.split(":=")]
        if len(sides) != 2 or not all(re.fullmatch(r"[\w/]+", side) for side in sides):
            raise InputError(
                f"remap takes the model's topic or namespace and then this robot's, as in "
                f"/robot_1:=/robot_2, not {brief(rule)}."
            )
        learned, actual = (f"/{side.strip('/')}".rstrip("/") for side in sides)
        pairs.append((learned, actual))
    return pairs


def is_under(topic: str, namespace: str) -> bool:
    return f"{topic}/".startswith(f"{namespace}/")


def remapped(topic: str, rules: Sequence[tuple[str, str]]) -> str:
    """Return where a model's topic is now. The first rule that fits decides, as in ROS."""
    for learned, actual in rules:
        if is_under(topic, learned):
            return actual + topic.removeprefix(learned)
    return topic


def rules_for(topics: Collection[str], rules: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the rules that lead to any of `topics`. The others may be for other recordings."""
    return [rule for rule in rules if any(is_under(topic, rule[1]) for topic in topics)]


def learned_name(topic: str, rules: Sequence[tuple[str, str]]) -> str | None:
    """Undo `remapped`. Return None for a topic whose name the rules have given to another."""
    names = [remapped(topic, [(actual, learned)]) for learned, actual in rules]
    return next((name for name in [*names, topic] if remapped(name, rules) == topic), None)


def rule_between(learned: str, actual: str) -> str:
    """Return the rule for two topics' namespaces or, if they end differently, for themselves."""
    first, second = learned.split("/"), actual.split("/")
    while first[-1] == second[-1] != "":
        del first[-1], second[-1]
    return f"{'/'.join(first) or '/'}:={'/'.join(second) or '/'}"
