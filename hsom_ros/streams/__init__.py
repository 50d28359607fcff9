"""Messages, bags and tables into named channels on one clock. Nothing here needs ROS.

`sampler.Sampler` serves live topics and `recording.open_recording` serves files. Both take the same
steps, so they give the same rows:

1. `topics` reads blocks of messages into samples. The type's adapter, in `meanings`, names the
   fields, and `gathering` takes them from bytes, objects or a table's columns.
2. `statistics` sums up the samples of a live `probe` period, or of a whole recording.
3. `channel_selection` makes a `Layout` from that, or `compatibility` checks a saved one.
4. `resampler` makes the ticks, with the kernels in `resampling`.
"""
