"""The fault detector: local regressions on a map, and limits on their residuals."""
