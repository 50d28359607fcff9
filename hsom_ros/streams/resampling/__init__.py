"""The kernels of `streams/resampler.py`.

`feeding` takes each sample to its `queues`. A sample of the leading source moves the `clock`, and
then `ticks` makes the rows. Times are in ns, on the clock's own continuous timeline unless they
are called stamp or received.
"""
