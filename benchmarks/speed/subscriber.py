"""A bare rclpy node that takes each message of /joints, and does nothing with it."""

from contextlib import suppress

import benchmarks.isolated  # noqa: F401

# isort: split
import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import JointState

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("bare")
    node.create_subscription(JointState, "/joints", lambda message: None, 1000)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
