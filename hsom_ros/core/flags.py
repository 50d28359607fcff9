"""What a tick can ask of a layer or another stage. Flags combine with `|`."""

RESET = 1
"""Clear the short-term memory and the gate before this tick. What is learned stays."""

FROZEN = 2
"""Learn nothing on this tick."""

QUIET = 4
"""Let the memory take the input, but neither match, fire nor learn."""

SKIP = 8
"""Sit this tick out: the layer is silent and its memory stands still."""

EPISODE_END = 16
"""This tick's input ended an episode."""

NO_ACTION = 32
"""A policy need not choose on this tick."""

CHECKPOINT = 64
"""Each stage saves its part of the model after this tick."""

TRUNCATED = 128
"""Beside EPISODE_END: the episode was cut short, so its last state still has a value."""

NEW_RUN = 256
"""Beside RESET: this input is unrelated to the last, so an alarm that stood then is over."""

ACCEPT = 512
"""What the standing alarm blames is normal from this tick on."""

BLIND = 1024
"""This input is too late, or lacks a topic that was asked for, so it cannot prove all well."""

SILENCE = -1
"""The spike of a layer that did not fire."""
