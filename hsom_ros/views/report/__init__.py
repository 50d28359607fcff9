"""A run as a picture and as a page. Both are drawn from one digest of bounded size."""
