"""Format 1 had no context layer. Its detector kept a range and limits for each channel."""

from collections.abc import Mapping, Sequence

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.core.layer import Layer
from hsom_ros.models.stream.detector.constants import SHARE_OF_BLAME, SHORT
from hsom_ros.models.stream.detector.layer import Detector
from hsom_ros.models.stream.detector.statistics import SEQUENCE
from hsom_ros.models.stream.layers import NEW_SEQUENCE
from hsom_ros.models.stream.migration.onsets import migrate_onsets
from hsom_ros.models.stream.migration.seeding import seed_detector
from hsom_ros.models.stream.monitor import Monitor
from hsom_ros.models.stream.preprocessor import Preprocessor
from hsom_ros.storage.model_file import fill_arrays, saved_array

_REBUILT = ("monitor.order.", "monitor.onsets.", "monitor.alarms.")


def migrate(
    saved: Mapping[str, Array],
    arrays: Mapping[str, Array],
    preprocessor: Preprocessor,
    layers: Sequence[Layer],
    detector: Detector,
    monitor: Monitor,
) -> None:
    """Fill a new model, whose `arrays` and parts these are, from those of a format 1 file."""
    context = layers.index(detector.layer) + 1
    kept = {
        name.replace(f"layer_{context + 1}.", f"layer_{context}."): array
        for name, array in arrays.items()
        if not name.startswith((f"layer_{context}.", *_REBUILT))
    }
    fill_arrays(kept, saved)
    migrate_onsets(monitor.state.onsets, saved)
    _migrate_alarms(monitor, detector, saved)
    count = len(detector.state.channels)
    _migrate_order(monitor, count, saved)
    levels, channels, runs = (
        _records(saved, f"monitor.baseline.{name}", count)
        for name in ("levels", "channels", "runs")
    )
    seed_detector(detector, preprocessor, layers[0], levels, channels["age"], runs)


def _records(saved: Mapping[str, Array], name: str, count: int) -> Array:
    if name not in saved or saved[name].shape != (count,) or not saved[name].dtype.names:
        raise InputError(f"The array {name!r} is absent, or not of the shape that the model needs.")
    return saved[name]


def _migrate_alarms(monitor: Monitor, detector: Detector, saved: Mapping[str, Array]) -> None:
    log, counters = monitor.state.alarms, _records(saved, "monitor.alarms.counters", 1)
    log.events[:] = saved_array(saved, "monitor.alarms.events", log.events.shape, log.events.dtype)
    blame = saved_array(saved, "monitor.alarms.blame", log.blame.shape, np.float32)
    proof = saved_array(saved, "monitor.alarms.proof", log.blame.shape, np.uint8)
    # The same channels must be named, in the same order.
    most = blame.max(axis=1, keepdims=True)
    named, share = (blame > 0.3 * most) | (proof > 0), blame / np.maximum(most, 1e-30)
    log.blame[:] = named * (2 * SHARE_OF_BLAME + (1 - 2 * SHARE_OF_BLAME) * share)
    log.counters["count"], log.counters["standing"] = counters["count"], counters["holding"] > 0
    if (
        counters["holding"]
        and log.events[(counters["count"][0] - 1) % len(log.events)]["cause"] != SEQUENCE
    ):
        detector.hold_alarm()


def _migrate_order(monitor: Monitor, channels: int, saved: Mapping[str, Array]) -> None:
    order = monitor.state.order
    if not order.trusted_from.size:
        return
    fill_arrays({"monitor.familiarity.trusted_from": order.trusted_from}, saved)
    old = _records(saved, "monitor.familiarity.counters", 1)
    statistic = _records(saved, "monitor.baseline.limits.gauges", 4 * channels + 1)[-1]
    for name in "healthy_ticks", "rescalings":
        order.counters[name] = old[name]
    order.counters["unarmed"] = np.maximum(0, order.warm_up - old["age"])
    order.hold["left"][old["raised"] > 0] = SHORT
    if statistic["limit"] > 0:  # It measured the root of one more than the squared distance.
        limit = max(statistic["limit"], statistic["usual"] + 0.3) ** 2 - 1
        order.statistic[["blocks", "turnover", "margin"]] = SHORT, 2 * SHORT, 1.0
        order.statistic["newer"] = np.sqrt(max(0.0, limit**2 - NEW_SEQUENCE**2))
        order.statistic["typical"] = np.log(max(limit, NEW_SEQUENCE))
