"""What the user is told about the input: warnings, and counts of each topic's messages."""

from dataclasses import dataclass

from hsom_ros.common.text import printable

# A topic whose names keep changing would otherwise bring one with each message.
MOST_WARNINGS = 500


class WarningLog:
    """Warnings for the user, each given once. `history` has all; `take` returns the new ones."""

    def __init__(self) -> None:
        self.history: list[str] = []
        self._subjects: set[str] = set()
        self._taken = 0

    def warn(self, text: str, subject: str | None = None) -> None:
        """Add `text`, unless there is already that warning, or one on the same `subject`."""
        if (subject or text) not in self._subjects and len(self.history) <= MOST_WARNINGS:
            self._subjects.add(subject or text)
            is_last = len(self.history) == MOST_WARNINGS
            self.history.append("Further notices are left out." if is_last else printable(text))

    def take(self) -> list[str]:
        fresh, self._taken = self.history[self._taken :], len(self.history)
        return fresh


@dataclass(slots=True)
class TopicCounts:
    """What has become of one topic's messages."""

    type: str = ""
    messages: int = 0
    duplicates: int = 0  # The stamp was that of the message before.
    late: int = 0  # The stamp was earlier than that of the message before.
    missing: int = 0  # Samples that never came. Known for the topic that sets the ticks.
    skipped: int = 0  # Samples that came faster than ticks could take them.
    unreadable: int = 0
    stale_spells: int = 0
    received: int | None = None  # The newest receive time, in ns.
