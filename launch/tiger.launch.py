"""Learn the maze as ROS 2 nodes: ros2 launch hsom_ros tiger.launch.py maze:=2+1"""

from launch import LaunchDescription

from hsom_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("tiger")
