"""Opens stream models that were saved in an earlier format."""
