"""What the user should hear about the input, said once each."""

from dataclasses import dataclass

from hsom_ros.common.text import printable

MOST_NOTICES = 500  # A topic whose names keep changing would otherwise bring one with each message.


class Notices:
    """Sentences for the user. `said` keeps them all; `take` hands over the new ones."""

    def __init__(self) -> None:
        self.said: list[str] = []
        self._subjects: set[str] = set()
        self._taken = 0

    def say(self, text: str, subject: str | None = None) -> None:
        """Add `text`, unless it or something else on the same `subject` was said before."""
        if (subject or text) not in self._subjects and len(self.said) <= MOST_NOTICES:
            self._subjects.add(subject or text)
            is_last = len(self.said) == MOST_NOTICES
            self.said.append("Further notices are left out." if is_last else printable(text))

    def say_unreadable(self, topic: str, error: Exception) -> None:
        self.say(f"Skipping messages of {topic}: {error}.", f"unreadable {topic}")

    def take(self) -> list[str]:
        fresh, self._taken = self.said[self._taken :], len(self.said)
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
