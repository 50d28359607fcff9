"""Stages, the packets between them, and running them in one loop. There is no ROS here."""
