"""Learn live topics: ros2 launch hsom_ros attach.launch.py topics:=/imu/data,/odom"""

from launch import LaunchDescription

from hsom_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("attach")
