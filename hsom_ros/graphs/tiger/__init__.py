"""The maze: a simulated robot, the layers and a policy, in a closed loop."""
