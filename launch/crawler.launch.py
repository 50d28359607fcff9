"""Learn to crawl as ROS 2 nodes: ros2 launch hsom_ros crawler.launch.py steps:=10000"""

from launch import LaunchDescription

from hsom_ros.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("crawler")
