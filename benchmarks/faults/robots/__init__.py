"""Each robot has FAULTS, and `simulate(seed, duration, fault, fault_time, severity)`."""
