"""Leaky integration of pulses into joint targets, inside limits on range and speed."""

import math
from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import as_row, as_rows
from hsom_ros.pulses.ranges import checked_range, positive


class PulseDecoder:
    """Pulls each target a `smoothing`-th of the way to `upper` on a 1, and to `lower` on a 0.

    A target never leaves its limits, and moves by at most `max_speed / rate` a tick. There is none
    until `start` has been given the measured positions.

    >>> decoder = PulseDecoder(0, 1, max_speed=1.0, rate=10)
    >>> decoder.start(0.5)
    >>> decoder.run([1, 1, 0]).ravel().round(2).tolist()
    [0.6, 0.7, 0.6]
    """

    def __init__(
        self, lower: Any, upper: Any, max_speed: Any, rate: float, smoothing: Any = 4.0
    ) -> None:
        self.lower, self.upper = checked_range(lower, upper)
        joints = self.lower.size
        self.max_step = positive("max_speed", max_speed, joints) / positive("rate", rate, 1)
        self._step_size = 1 / positive("smoothing", smoothing, joints)
        if (self._step_size > 1).any():
            raise InputError(f"smoothing must be at least 1 tick, not {brief(smoothing)}.")
        self._targets = np.zeros(joints)
        self.started = False

    def can_start_from(self, measured: Any) -> Array:
        """Return, for each joint, whether one tick can bring it inside its limits."""
        positions = as_row(measured, self.lower.size)
        return np.abs(positions.clip(self.lower, self.upper) - positions) <= self.max_step

    def start(self, measured: Any) -> None:
        """Carry on from where the joints are."""
        positions, near = as_row(measured, self.lower.size), self.can_start_from(measured)
        if not near.all():
            joint = near.argmin()
            raise InputError(
                f"Joint {joint} is at {positions[joint]:g}, outside its limits of "
                f"{self.lower[joint]:g} to {self.upper[joint]:g}. Move it inside them first."
            )
        self._targets[:], self.started = positions, True

    def step(self, pulses: Any, share: float = 1.0) -> Array:
        """Return the next targets. A tick that comes early gives its `share` of a period."""
        if not share >= 0:
            raise InputError(f"share must be at least 0, not {brief(share)}.")
        return self._decode(as_row(pulses, self.lower.size)[None], min(float(share), 1.0))[0]

    def run(self, pulses: Any) -> Array:
        """Return what `step` gives for each row of (ticks, joints)."""
        return self._decode(as_rows(pulses, self.lower.size), 1.0)

    def hold(self, measured: Any) -> Array:
        """Return the targets that stop the joints: as near to `measured` as the limits allow.

        A joint whose position is not known (NaN) keeps its last target.
        """
        self._require_start()
        positions = as_row(measured, self.lower.size)
        wanted = np.where(np.isfinite(positions), positions, self._targets)
        wanted = wanted.clip(self._targets - self.max_step, self._targets + self.max_step)
        self._targets[:] = wanted.clip(self.lower, self.upper)
        return self._targets.copy()

    def _require_start(self) -> None:
        if not self.started:
            raise InputError("There are no targets yet. Call start with the measured positions.")

    def _decode(self, rows: Array, share: float) -> Array:
        self._require_start()
        targets = np.empty(rows.shape)
        if not _integrate(
            self.lower,
            self.upper,
            self._step_size,
            self.max_step,
            share,
            self._targets,
            rows,
            targets,
        ):
            raise InputError(f"A pulse is 0 or 1, not {rows[~np.isin(rows, (0, 1))][0]:g}.")
        return targets


def pulse_table(joints: int) -> Array:
    """Return the pulses of each action, (2 ** joints, joints). Bit 0 is the first joint's."""
    return (np.arange(2**joints)[:, None] >> np.arange(joints) & 1).astype(np.float64)


@kernel
def _integrate(
    lower: Array,
    upper: Array,
    step_size: Array,
    max_step: Array,
    share: float,
    now: Array,
    pulses: Array,
    targets: Array,
) -> bool:
    """Fill `targets`, by a first-order low-pass filter of the pulses with a slew limit.

    A pulse moves a joint `step_size`, a share, of the way to `upper`; no pulse, to `lower`. `now`
    holds the last targets, and is updated. If any pulse is neither 0 nor 1, change nothing and
    return False.
    """
    for pulse in pulses.flat:
        if pulse != 0 and pulse != 1:
            return False
    for tick in range(pulses.shape[0]):
        for j in range(now.size):
            move = step_size[j] * ((upper[j] if pulses[tick, j] else lower[j]) - now[j])
            move = math.copysign(min(abs(move), share * max_step[j]), move)
            targets[tick, j] = now[j] = min(max(now[j] + move, lower[j]), upper[j])
    return True
