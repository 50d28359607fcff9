"""Gathers the numbers at a plan's paths from a block of messages, into columns.

Messages come as ROS's bytes (`serialized`), as Python objects (`objects`), or as the columns of a
table (`columns`). Each kind has the methods of `plan.Messages`.
"""
