"""From a case to a fixed row of features: two for each node of many small maps."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs

from hsom_ros._jit.simd import LANES
from hsom_ros.common.arrays import Array, within
from hsom_ros.common.errors import InputError
from hsom_ros.core.bank import MapBank, new_bank, update_norms
from hsom_ros.core.query import new_query
from hsom_ros.models.classifier.cases import Cases
from hsom_ros.models.classifier.config import ClassifierConfig
from hsom_ros.models.classifier.readout import MODERATE
from hsom_ros.models.classifier.views import MAPS_PER_VIEW, MAX_SPAN, VIEW, draw_views
from hsom_ros.models.classifier.windows import (
    Reader,
    fill_maps,
    fit_maps,
    match_cases,
    new_reader,
)
from hsom_ros.storage.model_file import fill_arrays, prefixed, saved_array

_UPDATES_AT_ONCE = 4096
_TICKS_A_PIECE = 2048
# A channel that is nearly always at rest is scaled by its range, which is this many deviations.
_WIDEST_RANGE = 16
# A feature that hardly varied is not enlarged past this share of the usual spread.
_LEAST_SPREAD = 0.1


class Scaling(NamedTuple):
    """Fixed by the first cases, not tracked online, so that stored features stay comparable."""

    centres: Array  # Of each channel.
    scales: Array
    bandwidths: Array  # Of each node's Gaussian: its median least squared distance to a case.
    means: Array  # Of each feature.
    gains: Array


class Encoder:
    """A node's features are how often it won a case's windows, and how near the nearest came.

    They are scaled so that a typical row has length 1.
    """

    def __init__(self, config: ClassifierConfig, views: Array, channels: Array, inputs: int):
        self.config, self.views, self.channels = config, views, channels
        entries = int((views["taps"] * views["channels"]).max())
        self.bank: MapBank = new_bank(config.maps, config.side, entries)
        shape = config.maps, config.side**2
        means, gains = np.zeros((2, 2, *shape), np.float32)
        bandwidths = np.ones(shape, np.float32)
        self.scaling = Scaling(np.zeros(inputs), np.ones(inputs), bandwidths, means, gains)

    @classmethod
    def learned(
        cls,
        config: ClassifierConfig,
        cases: Cases,
        random: np.random.Generator,
        jobs: int | None = 1,
    ) -> tuple["Encoder", Array]:
        """Draw views and fill their maps from `cases`, with no labels. Also return the features."""
        centres, scales = _centres_and_scales(cases.values)
        varying = np.flatnonzero(scales) if scales.any() else np.arange(len(scales))
        views, channels = draw_views(config, int(np.median(cases.lengths)), varying, random)
        encoder = cls(config, views, np.ascontiguousarray(channels), cases.channels)
        encoder.scaling.centres[:] = centres
        encoder.scaling.scales[:] = np.where(scales > 0, scales, 1)
        encoder._fill(cases, random)
        return encoder, encoder._calibrate(encoder.responses(cases, jobs))

    def __call__(self, cases: Cases, jobs: int | None = 1) -> Array:
        """Return (cases, features) as float32."""
        features = self.responses(
            cases, jobs, lambda piece: self._standardise(self._compress(piece))
        )
        return features.reshape(len(features), -1)

    def responses(
        self, cases: Cases, jobs: int | None = 1, finish: Callable[[Array], object] | None = None
    ) -> Array:
        """Return (cases, 2, maps, nodes): shares of the wins, and least squared distances.

        Threads take pieces of `cases`. `finish` changes each in place, while it is in the cache.
        """
        config = self.config
        responses = np.empty((len(cases.starts), 2, config.maps, config.side**2), np.float32)

        def respond(chosen: slice) -> None:
            piece = Cases(cases.values, cases.starts[chosen], cases.lengths[chosen])
            lanes = np.empty((len(piece.starts), 2, config.maps, LANES), np.float32)
            match_cases(self._reader(piece), self.bank, piece, config.winners, lanes)
            responses[chosen] = lanes[..., : config.side**2]
            if finish:
                finish(responses[chosen])

        size = max(1, _TICKS_A_PIECE // (LANES + int(cases.lengths.sum()) // len(responses)))
        pieces = [slice(first, first + size) for first in range(0, len(responses), size)]
        if len(pieces) == 1:
            respond(pieces[0])
        else:
            # joblib's own loop polls every 10 ms, which is longer than a piece takes.
            with ThreadPoolExecutor(effective_n_jobs(jobs)) as threads:
                list(threads.map(respond, pieces))
        return responses

    def _reader(self, cases: Cases) -> Reader:
        centres, scales = self.scaling[:2]
        return new_reader(self.views, self.channels, centres, scales, int(cases.lengths.max()))

    def _fill(self, cases: Cases, random: np.random.Generator) -> None:
        """Start each node as a random window, then make any updates that `lessons` asks for."""
        config, reader = self.config, self._reader(cases)
        slots = np.add.outer(np.arange(config.maps) * LANES, np.arange(config.side**2)).ravel()
        fill_maps(reader, self.bank, cases, random.permutation(slots), random.random(slots.size))
        query = new_query(self.bank.weights.shape[1], np.float32)
        query.entries[:] = np.arange(query.entries.size)
        for first in range(0, config.lessons, _UPDATES_AT_ONCE):
            updates = np.arange(first, min(first + _UPDATES_AT_ONCE, config.lessons))
            places = random.random((len(updates), config.maps))
            fit_maps(reader, self.bank, cases, places, updates / config.lessons, query)
        update_norms(self.bank)

    def _calibrate(self, responses: Array) -> Array:
        """Fit the bandwidths, means and gains to the first cases, and return their features."""
        scaling, nearest = self.scaling, np.sort(responses[:256, 1], axis=0)
        # Where most cases match a node exactly, the median is only rounding error.
        scaling.bandwidths[:] = nearest[len(nearest) // 2] + 0.02 * nearest.mean(axis=0) + 1e-4
        features = self._compress(responses)
        scaling.means[:] = features.mean(axis=0)
        features -= scaling.means
        spreads = np.sqrt(np.einsum("c...,c...->...", features, features) / len(features))
        spreads += _LEAST_SPREAD * spreads.mean(axis=(1, 2), keepdims=True) + 1e-4
        scaling.gains[:] = 1 / (spreads * np.sqrt(spreads.size))
        features *= scaling.gains
        return features.reshape(len(features), -1)

    def _compress(self, responses: Array) -> Array:
        """In place, take the square root of each share, and a Gaussian of each distance."""
        shares, nearest = responses[:, 0], responses[:, 1]
        np.sqrt(shares, out=shares)
        nearest *= -1 / self.scaling.bandwidths
        np.exp(np.maximum(nearest, -30, out=nearest), out=nearest)  # No denormal numbers.
        return responses

    def _standardise(self, features: Array) -> None:
        features -= self.scaling.means
        features *= self.scaling.gains

    def arrays(self) -> dict[str, Array]:
        weights = self.bank.weights[..., : self.config.side**2]
        layout = {"views": self.views, "channels": self.channels}
        return {**layout, "weights": weights, **self.scaling._asdict()}

    @classmethod
    def restore(cls, config: ClassifierConfig, saved: Mapping[str, Array]) -> "Encoder":
        """Rebuild from a classifier's saved arrays. Kernels follow the views, so all is checked."""
        count = -(-config.maps // MAPS_PER_VIEW)
        inputs = len(saved_array(saved, "encoder.centres", (None,), float))
        views = saved_array(saved, "encoder.views", (count,), VIEW)
        channels = saved_array(saved, "encoder.channels", (count, None), within(0, inputs - 1))
        spans = (views["taps"] - 1) * views["dilation"]
        if views["channels"].max() > channels.shape[1] or spans.max() > MAX_SPAN:
            raise InputError("Its views do not fit its channels, or span too many samples.")
        entries = (views["taps"] * views["channels"]).max()
        nodes = config.maps, config.side**2
        saved_array(saved, "encoder.weights", (config.maps, entries, nodes[1]), MODERATE)
        saved_array(saved, "encoder.bandwidths", nodes, within(1e-5, 1e15, np.float32))
        saved_array(saved, "encoder.means", (2, *nodes), MODERATE)
        saved_array(saved, "encoder.gains", (2, *nodes), MODERATE)
        encoder = cls(config, views.astype(VIEW), channels.astype(np.int64, order="C"), inputs)
        fill_arrays(prefixed("encoder", encoder.arrays()), saved)
        update_norms(encoder.bank)
        return encoder


def _centres_and_scales(values: Array) -> tuple[Array, Array]:
    """Return each channel's mean and spread. The spread is 0 for one that never changes."""
    lines = np.array(values.T, order="C")
    missing = np.isnan(lines)
    ranges = np.nan_to_num(np.fmax.reduce(lines, axis=1) - np.fmin.reduce(lines, axis=1))
    counts = np.maximum(1, lines.shape[1] - missing.sum(axis=1))
    lines[missing] = 0
    centres = lines.sum(axis=1) / counts
    lines -= centres[:, None]
    lines[missing] = 0
    spreads = np.sqrt(np.einsum("ct,ct->c", lines, lines) / counts)
    return centres, np.where(ranges > 0, np.maximum(spreads, ranges / _WIDEST_RANGE), 0)
