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
def reset_recovery(detector: DetectorState) -> None:
    for node in range(len(detector.node_energy)):
        for index in range(detector.node_energy.shape[1]):
            detector.node_energy[node, index] = 0
    for today in detector.today:
        today["recent_energy"] = today["alarm_energy"] = 0


@kernel(inline=True)
def detect_recovery(detector: DetectorState, nodes: Array) -> None:
    """Take one frame of an alarm, and let the averages of each recovered channel fade."""
    node_energy, count = detector.node_energy, detector.channels.size
    for node in nodes:
        node_energy[node, count] += 1
    for index in range(count):
        today, usual = detector.today[index], 0.0
        for node in nodes:
            node_energy[node, index] += today["energy"]
            usual += node_energy[node, index] / node_energy[node, count] / nodes.size
        today["recent_energy"] += (today["energy"] - today["recent_energy"]) / (SHORT / 2)
        today["alarm_energy"] += (usual - today["alarm_energy"]) / (SHORT / 2)
        if MISMATCH * today["recent_energy"] < today["alarm_energy"]:
            for statistic in detector.statistics[index, RHYTHM:]:
                statistic["value"] *= 1 - 1 / SETTLE
