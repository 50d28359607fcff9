"""A recording through a `StreamModel`, into a folder of results."""
