"""Reads the onset memory of a format 1 model file."""

from collections.abc import Mapping

import numpy as np

from hsom_ros.common.arrays import Array, ranged, registers, within
from hsom_ros.core.scaler import LARGEST, SMALLEST
from hsom_ros.models.stream.onset import Onsets
from hsom_ros.storage.model_file import saved_array

_NO_VALUE = 2 * LARGEST  # For a channel that has had none. It keeps a saved model finite.
_RAW, _SIZE, _COUNT = ranged(0.0, -_NO_VALUE, _NO_VALUE), ranged(0.0, 0, _NO_VALUE), ranged(0)
_CHANNEL = registers(
    age=_COUNT, since_seam=_COUNT, mean=_RAW, low=_RAW, high=_RAW, quiet_until=_COUNT, latest=_SIZE
)
_RING = registers(count=_COUNT, group=0, usual=0.0)
_LEVEL = registers(
    **dict.fromkeys(("recent", "usual", "spread", "wander", "side", "returns", "leeway"), 0.0),
    resolution=_SIZE,
    **{age + end: 0.0 for age in ("", "noted_", "proven_") for end in ("lowest", "highest")},
)


def migrate_onsets(onsets: Onsets, saved: Mapping[str, Array]) -> None:
    """Fill new `onsets` from a format 1 file, in which each map is a ring of raw points."""
    new, raw = onsets.channels, within(-_NO_VALUE, _NO_VALUE, np.float64)
    old = saved_array(saved, "monitor.onsets.channels", new.shape, _CHANNEL.dtype)
    levels = saved_array(saved, "monitor.baseline.levels", new.shape, _LEVEL.dtype)
    now = saved_array(saved, "monitor.onsets.counters", (1,), registers(ticks=_COUNT).dtype)
    onsets.averages[:] = saved_array(saved, "monitor.onsets.averages", onsets.averages.shape, raw)
    for field in "age", "since_seam", "mean", "low", "high":
        new[field] = old[field]
    new["refractory"], new["peak"] = np.maximum(0, old["quiet_until"] - now["ticks"]), old["latest"]
    new["centre"], new["resolution"] = old["mean"], levels["resolution"]
    new["unit"] = np.maximum(old["high"] - old["low"], SMALLEST)
    # The last value was not saved, and a step from a guess must not pass for an encoder's tick.
    new["last"] = np.where(new["resolution"] > 0, _NO_VALUE, old["mean"])

    # Format 1 called a trajectory a course.
    for name, maps in ("value", onsets.values), ("course", onsets.trajectories):
        points = saved_array(saved, f"monitor.onsets.{name}s", maps.weights.shape, raw)
        rings = saved_array(saved, f"monitor.onsets.{name}_rings", new.shape, _RING.dtype)
        count, nodes = rings["count"][:, None], points.shape[2]
        with np.errstate(over="ignore", under="ignore"):
            scaled = (points - new["centre"][:, None, None]) / new["unit"][:, None, None]
            maps.weights[:] = np.clip(scaled, -1e6, 1e6)
        maps.last_won[:] = (np.arange(nodes) - count) % nodes  # The ring's next slot goes first.
        maps.counters["used"], maps.counters["matches"] = np.minimum(count, nodes), nodes
