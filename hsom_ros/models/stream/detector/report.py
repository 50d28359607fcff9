"""What the detector tells the monitor on each tick."""

from enum import IntEnum

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.core.scaler import LARGEST, bounded
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector.during_alarm import is_dead
from hsom_ros.models.stream.detector.features import deviation
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import CAUSES
from hsom_ros.models.stream.layers import DISTANCE, RECRUITED, WINNER

# A report starts as any layer's does. Then come these, and three rows with an entry for each
# channel: its expected value, its deviation, and the evidence against it.
STATUS, CAUSE, NOVELTY, FAULTS, PER_CHANNEL = range(3, 8)
DEAD_EVIDENCE = 1e6  # The evidence against a channel that is stuck or missing.


class Status(IntEnum):
    """What a monitor can say of a sample."""

    WARMING_UP = 0
    NORMAL = 1
    UNFAMILIAR = 2
    """The robot is doing something that the model knows too little about to judge."""
    ALARM = 3
    """What it measures contradicts what is known."""
    BLIND = 4
    """The input is too poor to judge."""


@kernel(inline=True)
def _expected(detector: DetectorState, index: int) -> float:
    """Return the sample less its residual, which keeps the detail that frames smooth away."""
    channel, filters = detector.channels[index], detector.filters[index]
    tolerance = (channel["high"] - channel["low"]) / 4
    if channel["novelty"] < tuned.RELEASE:  # A quick channel swings further than its frames do.
        tolerance += 2 * (filters["roughness"] + deviation(filters))
    level = filters["latest"] - channel["error"]
    level = min(channel["high"] + tolerance, max(channel["low"] - tolerance, level))
    return bounded(filters["centre"] + level * filters["unit"], LARGEST)


@kernel(inline=True)
def write_report(detector: DetectorState, spike: int, warm: bool, report: Array) -> None:
    """Fill `report`, and add this tick's evidence to each channel's blame."""
    counters, count = detector.counters[0], detector.channels.size
    worst, strongest, surprise, most = 0.0, 0.0, 0.0, DEAD_EVIDENCE if counters["alarm"] else 0.99
    report[CAUSE], blind = 0, counters["unjudged"] > tuned.SHORT
    for index in range(count):
        channel, today = detector.channels[index], detector.today[index]
        novelty, evidence = min(most, channel["novelty"]), 0.0
        if novelty >= tuned.RELEASE and not (channel["explained"] and counters["alarm"]):
            evidence = min(DEAD_EVIDENCE / 10, today["mean_square"] + novelty**2)
            evidence = DEAD_EVIDENCE if is_dead(channel) else evidence
        known = channel["age"] > channel["warm_up"] and not channel["command"]
        expected = _expected(detector, index) if known else detector.filters[index]["raw"]
        report[PER_CHANNEL + index], report[PER_CHANNEL + count + index] = expected, novelty
        report[PER_CHANNEL + 2 * count + index] = evidence
        channel["blame"] += evidence
        # A channel may have gaps of its own, but none of them was longer than this.
        blind |= channel["unjudged"] > tuned.SHORT + channel["longest_gap"] // detector.frame_ticks
        if evidence > strongest:
            strongest, report[CAUSE] = evidence, channel["cause"]
        worst = max(worst, min(most, channel["fast_novelty"]))
        surprise += today["surprise"] / count
    status = Status.UNFAMILIAR if counters["unfamiliar"] else Status.NORMAL
    status = Status.BLIND if blind else status
    status = Status.ALARM if counters["alarm"] else status if warm else Status.WARMING_UP
    report[WINNER], report[DISTANCE], report[RECRUITED] = spike, counters["distance"], 0
    # Novelty tells of this moment, so long averages count only as they raise an alarm. Short of a
    # limit, the surprise of all channels together tells more than the worst one does.
    report[NOVELTY] = (
        worst if worst >= 1 else warm * (surprise / (surprise + tuned.HALF_SURPRISE)) ** 3
    )
    report[STATUS], report[FAULTS] = status.value, counters["faults"] * (counters["alarm"] > 0)


@kernel(inline=True)
def is_valid_detector_report(report: Array) -> bool:
    """Return whether a detector could have made `report`. Its status and cause are indices."""
    valid = 0 <= report[STATUS] <= Status.BLIND.value and 0 <= report[CAUSE] < len(CAUSES)
    count = (report.size - PER_CHANNEL) // 3
    for entry in range(1, report.size):
        expected = PER_CHANNEL <= entry < PER_CHANNEL + count
        valid &= abs(report[entry]) <= LARGEST if expected else 0 <= report[entry] <= 1e38
    return valid
