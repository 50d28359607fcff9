"""ROS 1 and ROS 2 bags and PX4 logs, whole or damaged, read in bounded memory.

rosbags parses type definitions, and decodes one message of each layout. Its readers, and the mcap
library's, refuse a file that was cut short and make an object of every message. So the chunks of
the three ROS containers are walked here, by kernels.
"""
