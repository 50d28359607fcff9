"""From a case to a fixed row of features: two for each node of many small maps."""

from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array
from hsom_ros.core.bank import Bank, new_bank, settle_bank
from hsom_ros.core.errors import InputError
from hsom_ros.core.lanes import LANES
from hsom_ros.core.query import new_query
from hsom_ros.models.classifier.cases import Cases
from hsom_ros.models.classifier.config import ClassifierConfig
from hsom_ros.models.classifier.views import MAPS_PER_VIEW, VIEW, draw_views
from hsom_ros.models.classifier.windows import (
    Reader,
    fill_maps,
    new_reader,
    tally_cases,
    teach_maps,
)

_LESSONS_AT_ONCE = 4096
# A channel that is nearly always at rest is scaled by its range, which is this many deviations.
_WIDEST_RANGE = 16
# A feature that hardly varied is not enlarged past this share of the usual spread.
_LEAST_SPREAD = 0.1


class Scaling(NamedTuple):
    """What the first cases showed to be usual."""

    centres: Array  # Of each channel.
    scales: Array
    reaches: Array  # Of each node: its least distance to a case.
    means: Array  # Of each feature.
    gains: Array


class Encoder:
    """A node's features are how often it won a case's windows, and how near the nearest came.

    They are scaled so that a typical row has length 1.
    """

    def __init__(self, config: ClassifierConfig, views: Array, channels: Array, inputs: int):
        self.config, self.views, self.channels = config, views, channels
        entries = int((views["taps"] * views["channels"]).max())
        self.bank: Bank = new_bank(config.maps, config.side, entries)
        shape = config.maps, config.side**2
        means, gains = np.zeros((2, 2, *shape), np.float32)
        reaches = np.ones(shape, np.float32)
        self.scaling = Scaling(np.zeros(inputs), np.ones(inputs), reaches, means, gains)

    @classmethod
    def learned(
        cls, config: ClassifierConfig, cases: Cases, random: np.random.Generator
    ) -> tuple["Encoder", Array]:
        """Draw views and fill their maps from `cases`, with no labels. Also return the features."""
        centres, scales = _centres_and_scales(cases.values)
        varying = np.flatnonzero(scales) if scales.any() else np.arange(len(scales))
        views, channels = draw_views(config, int(np.median(cases.lengths)), varying, random)
        encoder = cls(config, views, np.ascontiguousarray(channels), cases.channels)
        encoder.scaling.centres[:] = centres
        encoder.scaling.scales[:] = np.where(scales > 0, scales, 1)
        encoder._fill(cases, random)
        return encoder, encoder._calibrate(encoder.tallies(cases))

    def __call__(self, cases: Cases) -> Array:
        """Return (cases, features) as float32."""
        return self._standardise(self._compress(self.tallies(cases)))

    def tallies(self, cases: Cases) -> Array:
        """Return (cases, 2, maps, nodes): shares of the wins, and least squared distances."""
        tallies = np.empty((len(cases.starts), 2, self.config.maps, LANES), np.float32)
        tally_cases(self._reader(cases), self.bank, cases, self.config.winners, tallies)
        return np.ascontiguousarray(tallies[..., : self.config.side**2])

    def _reader(self, cases: Cases) -> Reader:
        centres, scales = self.scaling[:2]
        return new_reader(self.views, self.channels, centres, scales, int(cases.lengths.max()))

    def _fill(self, cases: Cases, random: np.random.Generator) -> None:
        config, reader = self.config, self._reader(cases)
        slots = np.add.outer(np.arange(config.maps) * LANES, np.arange(config.side**2)).ravel()
        fill_maps(reader, self.bank, cases, random.permutation(slots), random.random(slots.size))
        query = new_query(self.bank.weights.shape[1], np.float32)
        query.entries[:] = np.arange(query.entries.size)
        for first in range(0, config.lessons, _LESSONS_AT_ONCE):
            lessons = np.arange(first, min(first + _LESSONS_AT_ONCE, config.lessons))
            places = random.random((len(lessons), config.maps))
            teach_maps(reader, self.bank, cases, places, lessons / config.lessons, query)
        settle_bank(self.bank)

    def _calibrate(self, tallies: Array) -> Array:
        scaling, nearest = self.scaling, np.sort(tallies[:256, 1], axis=0)
        # Where most cases match a node exactly, the median is only rounding error.
        scaling.reaches[:] = nearest[len(nearest) // 2] + 0.02 * nearest.mean(axis=0) + 1e-4
        features = self._compress(tallies)
        scaling.means[:] = features.mean(axis=0)
        spreads = features.std(axis=0)
        spreads += _LEAST_SPREAD * spreads.mean(axis=(1, 2), keepdims=True) + 1e-4
        scaling.gains[:] = 1 / (spreads * np.sqrt(spreads.size))
        return self._standardise(features)

    def _compress(self, tallies: Array) -> Array:
        shares, nearest = tallies[:, 0], tallies[:, 1]
        np.sqrt(shares, out=shares)
        nearest *= -1 / self.scaling.reaches
        np.exp(np.maximum(nearest, -30, out=nearest), out=nearest)  # No denormal numbers.
        return tallies

    def _standardise(self, features: Array) -> Array:
        features -= self.scaling.means
        features *= self.scaling.gains
        return features.reshape(len(features), -1)

    def arrays(self) -> dict[str, Array]:
        weights = self.bank.weights[..., : self.config.side**2]
        layout = {"views": self.views, "channels": self.channels}
        return {**layout, "weights": weights, **self.scaling._asdict()}

    @classmethod
    def from_arrays(cls, config: ClassifierConfig, arrays: dict[str, Array]) -> "Encoder":
        views, channels, inputs = arrays["views"], arrays["channels"], len(arrays["centres"])
        fits = views.dtype == VIEW and len(views) == -(-config.maps // MAPS_PER_VIEW)
        if not (fits and len(channels) == len(views) and channels.max() < inputs):
            raise InputError("Its views do not fit its settings.")
        encoder = cls(config, views, channels, inputs)
        for name, array in encoder.arrays().items():
            array[...] = arrays[name].reshape(array.shape)
        settle_bank(encoder.bank)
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
