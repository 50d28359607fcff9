"""Stages and the tick protocol between them, with no ROS."""
