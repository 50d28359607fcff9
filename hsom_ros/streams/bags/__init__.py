"""ROS 1 and ROS 2 bags, whole or damaged, read in bounded memory.

rosbags parses type definitions and decodes messages. Its file readers refuse a bag that was cut
short and keep a ROS 1 bag's whole index in memory, so the three containers are walked here.
"""
