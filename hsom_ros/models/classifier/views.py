"""Views: which windows of a case a pair of maps sees."""

import numpy as np

from hsom_ros.common.arrays import Array, within
from hsom_ros.models.classifier.config import ClassifierConfig

MAPS_PER_VIEW = 2
# A long case is sampled, so that a view takes about this many of its windows at most.
_MOST_WINDOWS = 400
# This share of the views of changes take them from smoothed values. The rest keep vibration.
_SMOOTHED_CHANGES = 0.4
MAX_SPAN = 2**20

VIEW = np.dtype(
    [
        ("taps", within(2, 1024)),
        ("dilation", within(1, MAX_SPAN)),
        ("stride", within(1, 2**40)),
        ("channels", within(1, 256)),  # How many of the view's row of channels it takes.
        ("level", within(0, 20)),  # Values are means over 2**level samples.
        ("changes", within(0, 1)),
        ("normalised", within(0, 1)),
        ("start", within(0, 1, "f8")),  # The part of a case that it watches, from 0 to 1.
        ("end", within(0, 1 + 1e-9, "f8")),
    ]
)


def draw_views(
    config: ClassifierConfig, length: int, varying: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return views for cases of about `length` samples, and a row of channels for each."""
    count = -(-config.maps // MAPS_PER_VIEW)
    views = np.zeros(count, VIEW)

    def share(chance: float) -> Array:
        return random.permutation(count) < round(chance * count)

    def up_to(limit: Array | float) -> Array:
        """Whole numbers from 1 to `limit`, spread evenly over the octaves."""
        return (np.asarray(limit) ** ((random.permutation(count) + 0.5) / count)).astype(int)

    views["taps"] = random.integers(max(2, (config.taps + 1) // 2), config.taps + 1, count)
    spanning = np.maximum(1, (min(length, MAX_SPAN) - 1) / (views["taps"] - 1))
    views["dilation"] = up_to(np.minimum(spanning, (config.max_dilation or np.inf) + 1))
    views["changes"] = share(config.differences)
    views["normalised"] = share(config.normalised)
    smoothed = (views["changes"] == 0) | share(_SMOOTHED_CHANGES)
    views["level"] = np.log2(views["dilation"]).astype(int) * smoothed

    size = np.minimum(1, config.part * random.uniform(0.5, 1.5, count))
    size = np.where(share(config.local), size, 1)
    views["start"] = np.clip((random.permutation(count) + 0.5) / count - size / 2, 0, 1 - size)
    views["end"] = views["start"] + size
    views["stride"] = np.maximum(2 ** views["level"] // 2, length * size // _MOST_WINDOWS).clip(1)

    most = min(config.channels, len(varying))
    views["channels"] = up_to(most + 1)
    if config.adjacent:
        views["channels"] = random.integers((most + 1) // 2, most + 1, count)
        first = random.integers(len(varying) - views["channels"] + 1)
        return views, varying[(first[:, None] + np.arange(most)) % len(varying)]
    order = random.random((count, len(varying)))
    # Each channel in turn leads a view, so that none is left out by chance.
    order[np.arange(count), np.resize(random.permutation(len(varying)), count)] = -1
    return views, varying[order.argsort(axis=1)[:, :most]]
