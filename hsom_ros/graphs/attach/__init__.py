"""Live topics: a sensor, the layers and a monitor, with no waiting."""
