"""Messages, bags and tables into named channels on one clock. Nothing here needs ROS.

`sampler.Sampler` serves live topics and `recording.open_recording` serves files. Both take the same
steps, so they give the same rows:

1. `topics` reads each message into a sample, by its type's message adapter in `meanings`.
2. `statistics` sums up the samples of a live `probe` period, or of a whole recording.
3. `channel_selection` makes a `Layout` from that, or `compatibility` checks a saved one.
4. `resampler` makes the ticks, with one of `queues` for each source and a `sample_clock`.
"""
