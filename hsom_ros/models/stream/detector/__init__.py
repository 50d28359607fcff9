"""The fault detector: local regressions on a map, and limits on their residuals.

Start at `judging.detector_step`. Each record's fields are explained where it is made.
"""
