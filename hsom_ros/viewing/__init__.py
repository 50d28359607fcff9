"""Watching a run: the live view in the terminal, and the pictures and files for ROS's viewers."""
