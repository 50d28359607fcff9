"""Thin lifecycle nodes around stages, and the ways to start them. Only this imports rclpy."""
