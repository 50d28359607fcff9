"""How long a message has waited in this process's queue, on any middleware.

Only the publisher's timestamp can be relied on. Cyclone DDS gives no sequence number, and as the
time of arrival gives that of the take, or 0. Zenoh's time of arrival has come from another clock.
"""

import math
from typing import NamedTuple


class Delivery(NamedTuple):
    """What is known of how a message came. Times are in seconds."""

    sent: float  # By the publisher's clock.
    empty_at: float  # When this process last found the topic's queue empty, by its own clock.
    lost: int = 0  # Messages that were published just before it and never came, if that is known.


class Backlog:
    """Takes a message's age, less the least that one topic's messages have had."""

    def __init__(self) -> None:
        self._least_age = math.inf

    def waited(self, delivery: Delivery, now: float) -> float:
        age = now - delivery.sent
        # It came after the queue was empty. More age than that is a clock that was set or drifts.
        self._least_age = max(min(self._least_age, age), age - (now - delivery.empty_at))
        return age - self._least_age
