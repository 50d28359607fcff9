"""A model's answers as an MCAP bag of stock messages, to view beside the input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from hsom_ros.labelling.timeline import Labels
from hsom_ros.models.stream.detector.report import Status
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.streams.resampler import Block

LATEST_STAMP = (2**31 - 1) * 10**9


class OutputBag:
    """Each message has the receive time of the input that made its tick."""

    def __init__(self, path: Path, channels: Sequence[str]) -> None:
        self._channels = list(channels)
        self._store = get_typestore(Stores.ROS2_JAZZY)
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self._connections: dict[str, Any] = {}

    def write(self, block: Block, readings: Reading, labels: Labels | None) -> None:
        numbers = [
            ("novelty", "Float64", readings.novelty.tolist()),
            ("onset", "Float64", readings.onset.tolist()),
            ("alarm", "Bool", readings.alarm.tolist()),
            ("status", "Int32", readings.status.tolist()),
            ("state", "Int32", readings.state.tolist()),
        ]
        for layer, winners in enumerate(readings.winners.T.tolist(), 1):
            numbers.append((f"layer_{layer}/winner", "Int32", winners))
        by_channel = [
            ("channels", block.rows),
            ("prediction", readings.prediction),
            ("expected", readings.expected),
            ("deviations", readings.deviations),
        ]
        types, nothing = self._store.types, np.empty(0)
        stamps = np.clip(block.stamps, 0, LATEST_STAMP).tolist()
        blind = (readings.status == Status.BLIND).tolist()
        for tick, received in enumerate(np.maximum(block.received, 0).tolist()):
            for topic, kind, values in numbers:
                if not (topic == "alarm" and blind[tick]):  # False would promise "no fault".
                    self._write(topic, types[f"std_msgs/msg/{kind}"](values[tick]), received)
            if labels and labels.names[tick]:  # As the nodes do, say nothing before a full window.
                chance = float(labels.probabilities[tick])
                self._write("label", types["std_msgs/msg/String"](labels.names[tick]), received)
                self._write("label_probability", types["std_msgs/msg/Float64"](chance), received)
            stamp = types["builtin_interfaces/msg/Time"](*divmod(stamps[tick], 10**9))
            header = types["std_msgs/msg/Header"](stamp, "")
            for topic, rows in by_channel:
                state = (header, self._channels, rows[tick], nothing, nothing)
                self._write(topic, types["sensor_msgs/msg/JointState"](*state), received)

    def close(self) -> None:
        self._writer.close()

    def _write(self, topic: str, message: Any, received: int) -> None:
        kind = message.__msgtype__
        if topic not in self._connections:
            connection = self._writer.add_connection(f"/hsom/{topic}", kind, typestore=self._store)
            self._connections[topic] = connection
        raw = self._store.serialize_cdr(message, kind)
        self._writer.write(self._connections[topic], received, raw)
