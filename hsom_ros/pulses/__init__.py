"""The pulse-density codec: values into pulses, and pulses into joint targets."""

from hsom_ros.pulses.decoder import PulseDecoder
from hsom_ros.pulses.encoder import PulseEncoder

__all__ = ["PulseDecoder", "PulseEncoder"]
