"""The base class of an opened bag or table."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hsom_ros.streams.channel_selection import choose_layout
from hsom_ros.streams.compatibility import match_saved_layout
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.disk_cache import DiskCache
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.resampler import Block, Resampler
from hsom_ros.streams.statistics import InputStatistics

OnProgress = Callable[[int, int], None]


class Recording:
    """An input that has been read through. `open_recording` makes one; use it in a `with`.

    Attributes:
        layout: Its channels and rate. A `Sampler` given this makes the same rows from messages.
        notices: Warnings for the user. Reading `blocks` may add more.
        counts: For each topic used, what has become of its messages.
        left_out: For each other topic or column, why it is not used.
        samples: The number of messages or rows. `samples_done` of them are in the blocks so far.
        timed: False for a table with no column of time.
        start: The receive time of a bag's first message on any topic, in ns.
    """

    layout: Layout
    format: str

    def __init__(self, path: Path, config: SamplerConfig, saved: Layout | None) -> None:
        self.path = path
        self.notices = WarningLog()
        self.counts: defaultdict[str, TopicCounts] = defaultdict(TopicCounts)
        self.left_out: dict[str, str] = {}
        self.samples = self.samples_done = self.start = 0
        self.seams = 0
        self.timed = True
        self._config, self._saved = config, saved
        self._spellings: dict[str, str] = {}
        self._resources = ExitStack()

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def blocks(self) -> Iterator[Block]:
        """Yield all the ticks, in blocks of bounded size. Read them once."""
        raise NotImplementedError

    def topics(self) -> dict[str, dict[str, Any]]:
        """Return the counts of the topics used as plain data, named as the input spells them."""
        counts = {t: dataclasses.asdict(self.counts[t]) for t in self.layout.topics}
        return {
            self._spellings.get(topic, topic): {k: v for k, v in facts.items() if k != "received"}
            for topic, facts in counts.items()
            if facts["messages"]
        }

    def read_through(self, specs: Sequence[str], on_progress: OnProgress) -> None:
        """Read the input through once, and fix `layout`."""
        raise NotImplementedError

    @property
    def _learned_fields(self) -> set[str]:
        return {channel.field for channel in self._saved.channels} if self._saved else set()

    def _new_cache(self) -> DiskCache:
        cache = DiskCache()
        self._resources.callback(cache.close)
        return cache

    def _fix_layout(self, stats: InputStatistics, specs: Sequence[str], asked: bool) -> None:
        if self._saved:
            self.layout = match_saved_layout(self._saved, stats, self._config, self.notices)
        else:
            self.layout = choose_layout(stats, specs, self._config, self.notices, asked)

    def _resampled(self, cache: DiskCache) -> Iterator[Block]:
        resampler = Resampler(self.layout, self.notices, self.counts)
        fed = 0
        for batch in cache.batches():
            yield from resampler.feed(batch)
            fed += sum(len(samples.stamps) for samples in batch)
            self.samples_done = fed * self.samples // cache.samples
        yield from resampler.finish()
        self.samples_done, self.seams = self.samples, resampler.seams
        if resampler.waiting:
            yield resampler.take_block()
