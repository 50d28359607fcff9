"""A recording played into the nodes of a stream, one tick in flight, so that none is lost."""
