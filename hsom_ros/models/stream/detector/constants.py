"""The detector's tuned constants.

A frame is FRAME_SECONDS, or one sample if that is longer. A deviation is a standard deviation: of
the channel where it is scaled, and of the residual where that is judged. A block is SHORT frames,
and a statistic's record is its highest peak in any healthy block.
"""

# Spans
FRAME_SECONDS = 0.1  # Slow enough to smooth noise away, and quick enough to follow a gait.
SETTLE = 5  # Frames for the filters to forget a seam.
SHORT = 20  # Frames: the short average, an alarm's hold, and a block of the calibrator.
LONG = 150  # Frames: the long average, and the wait before a frame is learned.
DAY = 600  # Frames over which today's levels are estimated.
LEAST_MOTION = 100  # Frames of its own motion, or hundreds of the robot's, to trust a channel.
MATURE = 360_000  # Frames of motion after which learning stops, so that the slowest wear shows.
CONFIRM = SETTLE + 2  # Frames that an alarm waits, to see how many channels are involved.
RELEARN = 5 * DAY  # Frames of motion for which even a frozen model learns a reset channel.

# Features
CLIP = 16.0  # Deviations. No sample counts for more, so garbage is soon forgotten.
SIGN_WIDTH = 0.05  # Deviations over which the sign feature saturates, as dry friction does.
SMOOTHING = 0.7  # Frames: the time constant of two low-pass poles, which keep aliases out.
QUIET_SHARE = 0.1  # Of a channel's mean roughness: differences below it do not matter.
ROUGHNESS_FRAMES = 3  # Over which roughness is averaged: long enough to hold a footfall.
SCALE_SLACK = 3  # How many times too large or small a unit may be. Each change costs the limits.
EARLY_SCALE_SLACK = 1.5  # The same, once, after three blocks, so that the unit then lasts.

# Local models
SHRINKAGE = 30.0  # Frames. A node with fewer leans mostly on the covariance of all nodes.
POOLED_SHARE = 0.25  # Of the variance of all nodes, added to each node's own.
SLOPE_ERROR = 0.2  # The relative error of a local regression, away from its node's centre.
NOISE_BIAS = 0.5  # A sensor's bias from day to day, as a share of its roughness at rest.
DRIFT_PENALTY = 3.0  # How hard a drifting channel is discounted, as evidence and as a suspect.
MISMATCH = 4.0  # The ratio at which a squared distance or residual differs from its usual one.

# Statistics
JUMP_FRAMES = 3  # Of the average that a jump is measured from.
SPIKES_A_DEVIATION = 50  # However clean the channel, a smaller spike is too small to matter.
SURPRISE_GAIN = 10  # The variances are generous, so even a tenth of a deviation says something.
SURPRISE_RATE = 0.6  # A frame's share in the average surprise, which should tell of this moment.
HALF_SURPRISE = 7  # The mean surprise at which novelty is an eighth, while no limit is passed.

# Familiarity
LEAST_MISMATCH = 0.01  # A squared distance in the map's scale. Less from a node is never far.
CALM_DROP = 0.5  # Of the vibration feature. So far below its node's, a channel has stopped.
FAR_SHARE = 1 / 3  # Of recent frames spent far from the map, for a channel to count as far.
STEADY_TAIL = 0.3  # The map distance's `tail` that a steady rhythm stays below.
STEADY_DRIFT = 0.04  # The mean drift, as a share of variance, that a steady rhythm stays below.
LEAST_NONSTATIONARITY = 0.05  # So that even a steady signal starts with wider limits.

# Limits
BRIEF_FLOOR = 3.5  # Deviations: the least record of a statistic of one frame.
LASTING_FLOOR = 0.11  # Deviations: the least record of a long average.
MARGIN = 1.25  # Every limit is at least so many times its record.
RARITY = 3.0  # Limits are extrapolated to so many periods of the false-alarm budget.
DAY_SPREAD = 12.0  # How many times further than the one known day another may lie.
REZERO = 0.6  # The share of its offset between days by which a channel may step within one.
LEARNING_OFFSET_FLOOR = 1.5  # Times the floor of an offset's change, while learning follows drift.
LEARNING_DAY_FLOOR = 10  # The same for the offset itself, as a battery's voltage needs.
STILL_ALLOWANCE = 4  # Further allowances for the day, for the level of a channel that never moves.
SMALL_SAMPLE = 7.0  # Spans of an average after which its limit is down to twice its final one.
CAUTION = 4.0  # How steeply limits widen while new things are still common.
ONLINE_PERIOD = 4  # Times the budget's period. Online, a record covers only a model's later life.
RELEASE = 0.7  # An alarm holds, and learning waits, while a statistic is above this share.
SHARE_OF_BLAME = 0.25  # Of the evidence against the worst channel, for another to be named too.
