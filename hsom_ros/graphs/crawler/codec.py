"""The pulse codec as a run's settings describe it, between joints and the agent."""

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.core.flags import RESET
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.pulses import PulseDecoder, PulseEncoder
from hsom_ros.pulses.decoder import pulse_table


class JointCodec:
    """A stage uses one half of it, and the single loop both."""

    def __init__(self, config: CrawlerConfig, rate: float) -> None:
        _, lower, upper, max_speed = config.limits
        self.decoder = PulseDecoder(lower, upper, max_speed, rate)
        self.encoder = PulseEncoder(lower, upper)
        self._sensors = config.sensors
        self._pulses: dict[float, Array] = dict(enumerate(pulse_table(len(lower))))

    def sense(self, positions: Array, flags: int) -> Array:
        """Return the sensor pulses, as the agent takes them."""
        if flags & RESET:
            self.encoder.reset()
        pulses = self.encoder.step(positions)
        return pulses.astype(np.float64) if self._sensors else np.zeros(pulses.size)

    def pulses_of(self, action: float) -> Array:
        if action not in self._pulses:
            raise InputError(f"An action is 0 to {len(self._pulses) - 1}, not {action:g}.")
        return self._pulses[action]

    def drive(self, action: float, positions: Array, flags: int) -> Array:
        """Return the next targets. Each episode starts from `positions`."""
        pulses = self.pulses_of(action)
        if flags & RESET:
            self.decoder.start(positions)
        return self.decoder.step(pulses)

    @staticmethod
    def prepare() -> None:
        """Compile now, so that the first tick does not wait."""
        decoder = PulseDecoder(0, 1, max_speed=1, rate=1)
        decoder.start(0)
        decoder.step(PulseEncoder(0, 1).step(0))
