"""Memories, map, gate, layer, hierarchy and model files. Nothing here knows of ROS."""
