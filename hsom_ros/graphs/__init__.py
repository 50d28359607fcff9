"""Each graph of stages, described once for the single loop, `hsom --ros` and the launch files."""
