"""Ends an alarm soon after a gross fault, which the long averages would remember for a minute.

A fault may show in only some of the robot's work. So it counts as gone only when the residuals are
small in the same nodes in which they were large.
"""

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.detector.constants import MISMATCH, SETTLE, SHORT
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import RHYTHM


@kernel(inline=True)
def forget_showing(detector: DetectorState) -> None:
    for node in range(len(detector.shown)):
        for index in range(detector.shown.shape[1]):
            detector.shown[node, index] = 0
    for today in detector.today:
        today["showing"] = today["shown"] = 0


@kernel(inline=True)
def notice_recovery(detector: DetectorState, nodes: Array) -> None:
    """Take one frame of an alarm, and let the averages of each recovered channel fade."""
    shown, count = detector.shown, detector.channels.size
    for node in nodes:
        shown[node, count] += 1
    for index in range(count):
        today, usual = detector.today[index], 0.0
        for node in nodes:
            shown[node, index] += today["energy"]
            usual += shown[node, index] / shown[node, count] / nodes.size
        today["showing"] += (today["energy"] - today["showing"]) / (SHORT / 2)
        today["shown"] += (usual - today["shown"]) / (SHORT / 2)
        if MISMATCH * today["showing"] < today["shown"]:
            for statistic in detector.statistics[index, RHYTHM:]:
                statistic["value"] *= 1 - 1 / SETTLE
