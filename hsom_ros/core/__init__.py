"""Memories, map, gate, layer and hierarchy. Nothing here knows of ROS."""
