"""Hierarchical self-organising maps that learn the rhythm of a robot's signals."""
