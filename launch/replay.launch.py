"""Play a bag into the nodes: ros2 launch hsom_ros replay.launch.py bag:=my_bag"""

from launch import LaunchDescription

from hsom_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("replay")
