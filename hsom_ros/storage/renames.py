"""The names that arrays and their fields had in earlier formats of the model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array

# One word of an array's dotted name, or the name of a record's field.
_SINCE_FORMAT_1 = {
    "bends": "projection",
    "borne_out": "covariances",
    "bout": "forced_steps",
    "bout_at": "forced_at",
    "claimed": "residual_power",
    "drought": "unrewarded_steps",
    "feed": "adapter",
    "glided_at": "smooth_at",
    "goes_on": "continues",
    "guesses": "predictions",
    "holds": "passed",
    "income": "recent_reward",
    "lately": "recent_error",
    "lessons": "updates",
    "misses": "miss_rates",
    "own": "combiner",
    "own_features": "combiner_features",
    "paid_at": "rose_at",
    "paid_before": "rose_before",
    "paid_firsts": "rewarded_firsts",
    "places": "states",
    "reach": "longest_holds",
    "reaches": "bandwidths",
    "right": "correct",
    "run": "held_steps",
    "sharpness": "inverse_temperature",
    "stir": "mean_step",
    "tally": "histogram",
    "tapes": "memory",
    "unsettled": "relearn_updates",
    "usually": "usual_error",
    "whole": "overall",
}
# The paths in a checkpoint's simulator states.
_PATHS_SINCE_FORMAT_1 = {"episodes.frame": "frame", "_flags": "episodes.flags"}


def rename_simulator_states(description: dict[str, Any]) -> None:
    for state in description.get("places", {}).values():
        for old in state.keys() & _PATHS_SINCE_FORMAT_1.keys():
            state[_PATHS_SINCE_FORMAT_1[old]] = state.pop(old)


def renamed_from_format_1(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return views of `arrays` under today's names."""
    return {".".join(map(_new, name.split("."))): _new_fields(a) for name, a in arrays.items()}


def _new(word: str) -> str:
    return _SINCE_FORMAT_1.get(word, word)


def _new_fields(array: Array) -> Array:
    if not array.dtype.fields:
        return array
    formats, offsets, *_ = zip(*array.dtype.fields.values(), strict=False)
    fields = {"names": list(map(_new, array.dtype.fields)), "formats": formats, "offsets": offsets}
    return array.view(np.dtype(fields | {"itemsize": array.itemsize}))  # type: ignore[call-overload]
