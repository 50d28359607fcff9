"""What the detector looks for while an alarm stands: a further fault, and recovery."""

from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import MISSING, RHYTHM, STUCK


@kernel(inline=True)
def is_dead(channel: Any) -> bool:
    """Return whether the channel is stuck or missing, which needs no statistics to confirm."""
    return channel["novelty"] >= tuned.RELEASE and channel["cause"] in (STUCK, MISSING)


@kernel(inline=True)
def _has_jumped(channel: Any) -> bool:
    return is_dead(channel) or channel["novelty"] >= max(1.0, tuned.MISMATCH * channel["recent"])


@kernel(callee_only=True)
def begin_alarm(detector: DetectorState) -> None:
    detector.counters[0]["faults"], detector.counters[0]["fault_age"] = 1, 0
    for channel in detector.channels:
        channel["fast_novelty"] = channel["recent"] = channel["novelty"]
        channel["blame"] = channel["named"] = channel["explained"] = 0
    for node in range(len(detector.node_energy)):
        for index in range(detector.node_energy.shape[1]):
            detector.node_energy[node, index] = 0
    for today in detector.today:
        today["recent_energy"] = today["alarm_energy"] = 0


@kernel(callee_only=True)
def look_for_further_fault(detector: DetectorState) -> None:
    """Take one frame of an alarm. From a further fault on, the blame is for that one alone.

    A fault also raises the residuals of the channels that its own helps to explain, when it begins
    and when it ends. So only the channel whose novelty jumps furthest counts, and only if it is not
    blamed already.
    """
    counters, channels = detector.counters[0], detector.channels
    counters["fault_age"] += 1
    most_blame, furthest, suspect = 0.0, 0.0, -1
    for channel in channels:
        most_blame = max(most_blame, channel["blame"])
    least_named = tuned.SHARE_OF_BLAME * most_blame
    for index, channel in enumerate(channels):
        named, jump = channel["named"] or channel["blame"] > least_named, 0.0
        if not is_dead(channel):
            jump = channel["novelty"] - channel["recent"]
        elif not named:
            jump = 1e30
        if jump > furthest:
            furthest, suspect = jump, index if _has_jumped(channel) and not named else -1
    if suspect >= 0 and counters["fault_age"] > tuned.SHORT:
        counters["faults"], counters["fault_age"] = counters["faults"] + 1, 0
        for channel in channels:
            channel["named"] |= channel["blame"] > least_named
            affected = channel["recent"] >= tuned.RELEASE and not _has_jumped(channel)
            channel["explained"], channel["blame"] = channel["named"] or affected, 0
    for channel in channels:
        rise = channel["novelty"] - channel["recent"]
        channel["recent"] += rise / (tuned.SETTLE if rise > 0 else tuned.LONG)


@kernel(inline=True)
def detect_recovery(detector: DetectorState, nodes: Array) -> None:
    """Decay the averages of a recovered channel, which would hold a gross fault for a minute.

    A fault may show in only some of the robot's work. So it counts as gone only when
    `recent_energy` is far below `alarm_energy`, the mean that the same nodes have had in this
    alarm.
    """
    node_energy, count = detector.node_energy, detector.channels.size
    for node in nodes:
        node_energy[node, count] += 1
    for index in range(count):
        today, usual = detector.today[index], 0.0
        for node in nodes:
            node_energy[node, index] += today["energy"]
            usual += node_energy[node, index] / node_energy[node, count] / nodes.size
        today["recent_energy"] += (today["energy"] - today["recent_energy"]) / (tuned.SHORT / 2)
        today["alarm_energy"] += (usual - today["alarm_energy"]) / (tuned.SHORT / 2)
        if tuned.MISMATCH * today["recent_energy"] < today["alarm_energy"]:
            for statistic in detector.statistics[index, RHYTHM:]:
                statistic["value"] *= 1 - 1 / tuned.SETTLE
