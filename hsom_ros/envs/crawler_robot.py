"""The simulated crawler as a robot: joint targets in, joint angles and a reward out."""

import math

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief, suggest
from hsom_ros.envs.crawler_config import CRAWLER_JOINTS, RATE, REWARDS, BodyConfig, Joints
from hsom_ros.envs.crawler_physics import ELBOW, HALF_HEIGHT, PITCH_SPEED, SHOULDER, X, Z, simulate
from hsom_ros.pulses import PulseDecoder

MILESTONE = 0.05
"""The distance that earns one unit of sparse reward, in metres."""

_SETTLING_STEPS = 10


class CrawlerRobot:
    """`pose` is x, z, pitch and then `angles`; both are live views. `body` may be replaced."""

    def __init__(self, body: BodyConfig, reward: str, joints: Joints = CRAWLER_JOINTS) -> None:
        if reward not in REWARDS:
            raise InputError(f"There is no reward {brief(reward)}. {suggest(str(reward), REWARDS)}")
        self.body, self.joints, self._sparse = body, joints, reward == "sparse"
        self._middle = (np.add(joints.lower, joints.upper) / 2).tolist()
        self._state = np.zeros(PITCH_SPEED + 1)
        self.pose, self.angles = self._state[: ELBOW + 1], self._state[SHOULDER : ELBOW + 1]
        self.distance = self._rewarded_at = 0.0
        self.steps = 0

    def new_decoder(self) -> PulseDecoder:
        return PulseDecoder(self.joints.lower, self.joints.upper, self.joints.max_speed, RATE)

    def reset(self) -> None:
        """Put the robot on the floor with its joints at mid-range, and let it settle at x = 0."""
        self._state.fill(0)
        self._state[Z], self.angles[:] = HALF_HEIGHT, self._middle
        decoder = self.new_decoder()
        decoder.start(self.angles)
        for step in range(_SETTLING_STEPS):
            self.move(decoder.step([step % 2] * 2))
        self._state[X] = self.distance = self._rewarded_at = 0.0
        self.steps = 0

    def move(self, targets: Array) -> float:
        """Let the joints follow `targets` for a tenth of a second, and return the reward."""
        body, (shoulder, elbow) = self.body, targets.tolist()
        if not math.isfinite(shoulder + elbow):
            raise InputError(f"Joint targets must be finite, not {shoulder:g} and {elbow:g}.")
        self.distance = simulate(
            self._state,
            self._middle[0] + body.shoulder_travel * (shoulder - self._middle[0]),
            self._middle[1] + body.elbow_travel * (elbow - self._middle[1]),
            body.skid_friction,
            body.tip_friction,
            1 / RATE,
            body.substeps,
        )
        self.steps += 1
        gain = self.distance - self._rewarded_at
        if not self._sparse:
            self._rewarded_at = self.distance
            return gain
        milestones = math.trunc(gain / MILESTONE)
        self._rewarded_at += milestones * MILESTONE
        return float(milestones)
