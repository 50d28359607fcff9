"""Bare rclpy nodes, wired like the maze's, that send the same messages and compute nothing.

python -m benchmarks.speed.relays NODE...
"""

import sys
from array import array
from contextlib import suppress

import benchmarks.isolated  # noqa: F401

# isort: split
import rclpy
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray

# For each node: the topics that it waits for, and those that it then publishes.
WIRING = {
    "robot": [(["action"], ["input", "observation"])],
    "layer_1": [
        (["input"], ["layer_1/spikes"]),
        (["layer_2/report", "observation"], ["layer_1/report"]),
    ],
    "layer_2": [(["layer_1/spikes"], ["layer_2/report", "layer_2/spikes"])],
    "policy": [
        (
            ["layer_1/report", "layer_2/report", "input", "layer_1/spikes", "layer_2/spikes"],
            ["action"],
        )
    ],
}
SIZES = {"input": 15, "observation": 10, "action": 7, "layer_1/spikes": 36, "layer_2/spikes": 100}
REPORT_SIZE = 200


def message_for(topic):
    size = SIZES.get(topic, REPORT_SIZE)
    if topic.endswith("spikes"):
        return Joy(axes=array("f", [0] * size), buttons=array("i", [0] * 6))
    return Float64MultiArray(data=array("d", [0] * size))


def relay(node, inputs, outputs, on_round=lambda: None):
    """Publish the same messages again whenever each input has come. Return the publishing."""
    messages = [message_for(topic) for topic in outputs]
    publishers = [
        node.create_publisher(type(m), t, 100) for m, t in zip(messages, outputs, strict=True)
    ]
    heard = set()

    def publish():
        for publisher, message in zip(publishers, messages, strict=True):
            publisher.publish(message)

    def hear(topic):
        heard.add(topic)
        if len(heard) == len(inputs):
            heard.clear()
            publish()
            on_round()

    for topic in inputs:
        kind = type(message_for(topic))
        node.create_subscription(kind, topic, lambda _, t=topic: hear(t), qos_profile_sensor_data)
    return publish


def drive(node):
    """Start the ring, and again if it stalls. Print the rounds so far every half second."""
    rounds = [0, 0]
    publish = relay(node, *WIRING["robot"][0], lambda: rounds.__setitem__(0, rounds[0] + 1))

    def look():
        if rounds[0] == rounds[1]:
            publish()
        rounds[1] = rounds[0]
        print(rounds[0], flush=True)

    node.create_timer(0.5, look)


def main():
    rclpy.init()
    executor = SingleThreadedExecutor()
    for name in sys.argv[1:]:
        node = rclpy.create_node(name, namespace="/bare")
        executor.add_node(node)
        if name == "robot":
            drive(node)
        for inputs, outputs in WIRING[name] if name != "robot" else ():
            relay(node, inputs, outputs)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        executor.spin()


if __name__ == "__main__":
    main()
