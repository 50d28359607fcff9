"""Drive your own robot: ros2 launch hsom_ros drive.launch.py channels:=4 actions:=2"""

from launch import LaunchDescription

from hsom_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("drive")
