"""A bag as a `Recording`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.bags.bag import Bag
from hsom_ros.streams.bags.samples import choose_topics, no_numbers, read_samples
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.not_signals import event_topics
from hsom_ros.streams.recording_base import OnProgress, Recording
from hsom_ros.streams.resampler import Block
from hsom_ros.streams.topic_specs import parse_specs


class BagRecording(Recording):
    def __init__(
        self,
        path: Path,
        config: SamplerConfig,
        saved: Layout | None,
        msg_folders: Sequence[str],
        remap: Sequence[str],
    ) -> None:
        super().__init__(path, config, saved)
        self._msg_folders, self._remap = msg_folders, remap

    def read_through(self, specs: Sequence[str], on_progress: OnProgress) -> None:
        self._cache, asked = self._new_cache(), bool(specs)
        with Bag(self.path, self._msg_folders, self._remap) as bag:
            if self._remap and not bag.rules:
                self.notices.warn("No remap leads to a topic of this bag, so it is read as it is.")
            self.format, self.start = bag.format, bag.start
            self._spellings = {name: topic.name for name, topic in bag.topics.items()}
            specs, self.left_out = choose_topics(bag, specs or self._saved_specs(bag))
            total = sum(bag.topics[name].messages for name in parse_specs(specs))
            config = self._saved.config if self._saved else self._config
            fields = self._learned_fields
            for batch in read_samples(bag, specs, config, self.notices, self.counts, fields):
                self._cache.add(batch)
                on_progress(self._cache.samples, total)
        for problem in bag.problems:
            self.notices.warn(problem)
        self.samples = self._cache.samples
        if not any(schema.fields for schema in self._cache.stats.schemas):
            if any("." in spec for spec in specs) and self.samples:
                raise InputError(f"No message holds a number at {listed(specs)}.")
            raise InputError(" ".join([str(no_numbers(bag, self.left_out)), *self.notices.history]))
        self._fix_layout(self._cache.stats, specs, asked)
        events = event_topics(self._cache.stats)
        for name in parse_specs(specs).keys() - self.layout.topics:
            self.left_out[name] = "rare events" if name in events else "no usable numbers"
        self.left_out = dict(sorted(self.left_out.items()))

    def blocks(self) -> Iterator[Block]:
        return self._resampled(self._cache)

    def _saved_specs(self, bag: Bag) -> list[str]:
        """Return those of the model's specs that this bag can serve."""
        filled = {name for name, topic in bag.topics.items() if topic.messages}
        specs = self._saved.specs if self._saved else ()
        return [s for s in specs if s.strip("/") and parse_specs([s]).keys() <= filled]
