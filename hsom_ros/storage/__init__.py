"""Model files, checkpoints, and writing files without losing the user's."""
