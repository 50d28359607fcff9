"""Samples from several sources onto one clock."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.state_pointer import StatePointerOwner, bound
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.fields import Schema
from hsom_ros.streams.layout import SECOND, Channel, Layout, Timing
from hsom_ros.streams.resampling import feeding
from hsom_ros.streams.resampling.state import (
    BOTH_CLOCKS,
    COUNTED,
    JUMP,
    LONG_GAP,
    NEVER,
    RECEIVE_TIME,
    SOURCE,
    State,
    new_state,
    with_longer_queues,
)
from hsom_ros.streams.samples import Batch, Samples

_ZERO, _NO_VALUES = np.zeros(1, np.int64), np.zeros(0)


class Tick(NamedTuple):
    """One row of channel values, in which NaN is missing. Times are in ns."""

    stamp: int  # By the source's clock, which may jump.
    row: np.ndarray
    seam: bool  # Whether a jump in time or a long gap lies just before it.
    time: int  # Since the first tick. It always rises.
    received: int


class Block(NamedTuple):
    """Consecutive ticks: the fields of `Tick`, as arrays."""

    stamps: np.ndarray
    rows: np.ndarray
    seams: np.ndarray
    times: np.ndarray
    received: np.ndarray

    def ticks(self) -> list[Tick]:
        stamps, rows, *rest = self
        return list(map(Tick, stamps.tolist(), rows, *(column.tolist() for column in rest)))


def block_rows(width: int) -> int:
    """Return how many ticks make a block: enough to be quick, and few enough to stay in cache."""
    return max(64, min(8192, 2**16 // width))


class Resampler(StatePointerOwner):
    """Makes ticks from samples, given a layout. The caller counts the messages.

    The fastest source leads: each of its samples is one tick, at once. A fixed grid would beat
    against its jitter. Those that it loses become ticks of missing values. The other sources are
    joined in order of arrival, so their clocks do not matter.

    `feed`, `advance` and `finish` do their work as they are iterated, and yield each block that
    fills up. The ticks that are left wait for `take_block` or `take_ticks`.
    """

    state: State

    def __init__(
        self, layout: Layout, warning_log: WarningLog, counts: defaultdict[str, TopicCounts]
    ) -> None:
        self.reports_unused = True
        self.waiting = 0  # Ticks.
        self._warning_log, self._counts = warning_log, counts
        self._topics: list[str] = []
        self._use(layout, None)
        if self.state.queues[0]["samples_per_tick"] < 1:
            sparse, leader = self.state.ticks[0]["sparse"], layout.timings[0]
            warning_log.warn(
                f"{leader.topic} comes at {SECOND / leader.period:.3g} Hz, below the tick rate of "
                f"{layout.rate:g} Hz, so "
                f"{'the other ticks are missing' if sparse else 'its samples are repeated'}."
            )

    @property
    def seams(self) -> int:
        return int(self.state.ticks["seams"][0])

    @property
    def stale(self) -> list[str]:
        """The topics that count as missing now, having fallen silent."""
        stale = [self.state.clock["silent"][0], *self.state.queues["stale"][1:]]
        return sorted({t.topic for t, flag in zip(self.layout.timings, stale, strict=True) if flag})

    def extend(self, layout: Layout, seen: Batch = ()) -> None:
        """Go on with `layout`, which adds timings or channels. No tick may be waiting.

        New queues start from the latest of the messages `seen`, since a command stays in force.
        """
        known = len(self.state.queues)
        self._use(layout, self.state)
        for schema, values, stamps, received, _ in {each.schema: each for each in seen}.values():
            self._add_sources([schema])
            source, now = self._sources[schema], int(received[-1])
            for queue in np.flatnonzero(self.state.feeds[source]).tolist():
                if queue >= known:
                    time = max(int(stamps[-1]), 0) or now
                    feeding.enqueue(self.state_pointer, queue, source, values[-1], time, now)

    def feed(self, batch: Batch) -> Iterator[Block]:
        if new := [samples.schema for samples in batch if samples.schema not in self._sources]:
            self._add_sources(new)
        if self._unused and self.reports_unused:
            self._report_unused(batch)
        return self._run(*self._interleaved(batch)) if batch else iter(())

    def advance(self, now: int) -> Iterator[Block]:
        """Take the receive clock's time, so that ticks go on when nothing arrives."""
        return self._run(_ZERO + feeding.IDLE, _ZERO, _ZERO, _ZERO + now, _NO_VALUES)

    def finish(self) -> Iterator[Block]:
        """End the input. One too short to fill a tick still gives one."""
        return self._run(_ZERO + feeding.END, _ZERO, _ZERO, _ZERO, _NO_VALUES)

    def take_block(self) -> Block:
        count = self._take()
        stamps, seams, times, received = self.state.times[:count].T.copy()
        return Block(stamps, self.state.rows[:count].copy(), seams.astype(bool), times, received)

    def take_ticks(self) -> list[Tick]:
        count = self._take()
        times, rows = self.state.times[:count].tolist(), self.state.rows
        return [
            Tick(stamp, rows[i].copy(), bool(seam), time, received)
            for i, (stamp, seam, time, received) in enumerate(times)
        ]

    def restart_time(self) -> None:
        """Count time from the next tick."""
        self.state.ticks["has_origin"] = False

    def _take(self) -> int:
        count, self.waiting, self._waiting[0] = self.waiting, 0, 0
        return count

    @cached_property
    def _waiting(self) -> Array:
        return self.state.ticks["waiting"]

    @cached_property
    def _feed(self) -> Any:
        return bound(feeding.feed, self.state_pointer, *[_ZERO] * 4, _NO_VALUES, 0)

    def _set_state(self, state: State) -> None:
        self.state = state
        for name in ("state_pointer", "_feed"):
            vars(self).pop(name, None)

    def _use(self, layout: Layout, old: State | None) -> None:
        self.layout = layout
        self._topics += [topic for topic in layout.topics if topic not in self._topics]
        self._sources: dict[Schema, int] = {}
        self._unused: dict[Schema, dict[str, int]] = {}
        self._set_state(new_state(layout, self._topics, block_rows(len(layout.channels)), old))

    def _add_sources(self, schemas: list[Schema]) -> None:
        layout, state, known = self.layout, self.state, self.layout.known_fields
        schemas = list(dict.fromkeys(schemas))
        sources, first_value = np.zeros(len(schemas), SOURCE), len(state.last_values)
        columns, feeds = [], []
        for source, schema in zip(sources, schemas, strict=True):
            self._sources[schema] = len(self._sources)
            places = {field.name: i for i, field in enumerate(schema.fields)}
            columns.append([places.get(channel.field, -1) for channel in layout.channels])
            feeds.append([not places.keys().isdisjoint(t.fields) for t in layout.timings])
            if fed := [t for t, is_fed in zip(layout.timings, feeds[-1], strict=True) if is_fed]:
                source["topic"], source["used"] = self._topics.index(fed[0].topic), True
                source["stamped"] = any(timing.stamped for timing in fed)
                source["tolerance"] = min(max(2 * (t.period + t.jitter) for t in fed), NEVER)
                source["first_value"], source["width"] = first_value, len(places)
                first_value += len(places)
            if unused := {name: i for name, i in places.items() if name not in known}:
                self._unused[schema] = unused
        self._set_state(
            state._replace(
                sources=np.concatenate([state.sources, sources], dtype=SOURCE),
                columns=np.concatenate([state.columns, columns], dtype=np.int32),
                feeds=np.concatenate([state.feeds, feeds]),
                last_values=np.append(
                    state.last_values, [0] * (first_value - state.last_values.size)
                ),
            )
        )

    def _interleaved(self, batch: Batch) -> tuple[Array, ...]:
        """Return each sample's source, offset, stamp and receive time in order, and all values."""
        if len(batch) == 1 and len(batch[0].stamps) == 1:
            return self._alone(batch[0])
        counts = [len(samples.stamps) for samples in batch]
        sources = np.repeat([self._sources[samples.schema] for samples in batch], counts)
        widths = np.repeat([samples.values.shape[1] for samples in batch], counts)
        stamps, received, order = (np.concatenate([s[i] for s in batch]) for i in (2, 3, 4))
        columns = [sources, widths.cumsum() - widths, stamps, received]
        if len(batch) > 1:
            rows = np.argsort(order, kind="stable")
            columns = [column[rows] for column in columns]
        return *columns, np.concatenate([samples.values.ravel() for samples in batch])

    def _alone(self, samples: Samples) -> tuple[Array, ...]:
        schema, values, stamps, received, _ = samples
        return np.array([self._sources[schema]]), _ZERO, stamps, received, values.ravel()

    def _run(self, *columns: Array) -> Iterator[Block]:
        first, outcome = 0, None
        while outcome != feeding.DONE:
            first, outcome, self.waiting, has_news = self._feed(*columns, first)
            if has_news:
                self._report_news()
            if outcome == feeding.TOO_LONG:
                raise InputError("The input's times span more than 146 years, the limit.")
            if outcome == feeding.QUEUE_FULL:
                self._set_state(with_longer_queues(self.state))
            elif outcome == feeding.BLOCK_FULL:
                yield self.take_block()

    def _report_unused(self, batch: Batch) -> None:
        """Warn, once each, of fields that have values but no channel."""
        for samples in batch:
            unused = self._unused.get(samples.schema, {})
            filled: Any = np.isfinite(samples.values[:, list(unused.values())]).any(axis=0)
            if names := [
                name for name, has_values in zip(unused, filled, strict=True) if has_values
            ]:
                self._unused[samples.schema] = {n: i for n, i in unused.items() if n not in names}
                self._warning_log.warn(
                    f"Not used, as the channels were fixed without them: {listed(names)}. "
                    "A new model, started while they are there, would include them."
                )

    def _report_news(self) -> None:
        """Pass on what the kernels have counted and seen."""
        state = self.state
        for topic, kind in zip(*state.counts.nonzero(), strict=True):
            counts, name = self._counts[self._topics[topic]], COUNTED[kind]
            setattr(counts, name, getattr(counts, name) + int(state.counts[topic, kind]))
        for kind, subject, span in state.events[: state.ticks["events"][0]].tolist():
            self._warning_log.warn(*self._describe(kind, subject, span / SECOND))
        state.counts[:], state.ticks["events"], state.ticks["has_news"] = 0, 0, False

    def _describe(self, kind: int, subject: int, seconds: float) -> tuple[str, str]:
        if kind == JUMP:
            clocks = {int(RECEIVE_TIME): "The receive time", int(BOTH_CLOCKS): "The time"}
            return (
                f"{clocks.get(subject) or f'The stamps of {self._topics[subject]}'} jumped "
                f"{'forward' if seconds > 0 else 'back'} by {abs(seconds):.4g} s, as when a bag "
                "loops or a clock is set. Short-term memory is cleared at each jump; what was "
                "learned is kept."
            ), "jump"
        if kind == LONG_GAP:
            filled = self.state.clock[0]["most_lost"] * (self.state.clock[0]["period"] / SECOND)
            return (
                f"Nothing came for {seconds:.4g} s. Of such a gap, the first {filled:.3g} s count "
                "as missing and the rest is skipped."
            ), "long gap"
        timing = self.layout.timings[subject]
        shares_topic = sum(other.topic == timing.topic for other in self.layout.timings) > 1
        name = listed(list(timing.fields), 2) if shares_topic else timing.topic
        return (
            f"{name} fell silent at {max(0, seconds):.1f} s. It is stale, and counts as missing "
            "until it returns."
        ), f"stale {name}"


def prepare() -> None:
    """Compile now, so that the first live message does not wait."""
    timing = Timing("", ("",), 0, 0, 0, 0, False)
    layout = Layout((), SamplerConfig(), (Channel("", "", ""),), (timing,), None)
    resampler = Resampler(layout, WarningLog(), defaultdict(TopicCounts))
    list(resampler.finish())
    bound(feeding.enqueue, resampler.state_pointer, 0, 0, _NO_VALUES, 0, 0)
