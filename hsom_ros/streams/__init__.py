"""Messages, bags and tables into named channels on one clock. Nothing here needs ROS.

`sampler.Sampler` serves live topics and `recording.open_recording` serves files. Both read
messages with `topics.TopicReader`, choose channels with `choosing.choose_layout` and make ticks
with `resampler.Resampler`, so they give the same rows.
"""
