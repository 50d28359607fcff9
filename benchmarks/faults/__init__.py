"""How well alarms tell faults from healthy work, on simulated robots and on real ones."""
