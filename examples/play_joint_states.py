"""Stands in for a robot: publishes a bag's /joint_states, for a machine with no `ros2 bag play`.

python examples/play_joint_states.py example_bag 10   # The bag, and how many times faster
"""

import os
import sys
import time
from pathlib import Path

import rclpy
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import JointState

TOPIC = "/joint_states"


def main(bag="example_bag", speed="1"):
    # These joint states are made up, so they must not reach a real robot's network.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("ROS_DOMAIN_ID", "77")
    rclpy.init()
    publisher = rclpy.create_node("player").create_publisher(JointState, TOPIC, 100)
    print(f"Waiting for a subscriber to {TOPIC}, with ROS_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']}.")
    while not publisher.get_subscription_count():
        time.sleep(0.1)
    with AnyReader([Path(bag)]) as reader:
        started = time.monotonic()
        for connection, recorded, message in reader.messages():
            if connection.topic == TOPIC:
                due = started + (recorded - reader.start_time) / 1e9 / float(speed)
                time.sleep(max(0.0, due - time.monotonic()))
                publisher.publish(bytes(message))
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
