"""Simulated robots, as Gymnasium environments."""
