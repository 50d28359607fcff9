"""The two-joint crawler, sensed and driven by pulses."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hsom_ros.common.arrays import Array
from hsom_ros.envs.checks import checked_render_mode, one_of_four
from hsom_ros.envs.crawler_config import EPISODE_STEPS, RATE, BodyConfig
from hsom_ros.envs.crawler_robot import CrawlerRobot
from hsom_ros.pulses import PulseEncoder
from hsom_ros.pulses.decoder import pulse_table


class Crawler(gymnasium.Env[Array, int]):
    """A box on skids that drags itself along with one arm. A step lasts 0.1 s.

    Actions: 0 to 3. Bit 0 is the shoulder's pulse and bit 1 the elbow's.
    Observation: one pulse from each joint's sensor. Their density is the joint's angle.
    Start: settled on the floor, with the joints near mid-range. Nothing is random.
    Reward: the distance gained, in metres. With `reward="sparse"`, 1 for each 5 cm gained and -1
        for each 5 cm lost. `info["distance"]` is the distance from the start.
    Episode end: truncated after 500 steps.
    Arguments: `reward`, and the fields of `BodyConfig`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": int(RATE)}  # noqa: RUF012

    def __init__(
        self, reward: str = "distance", render_mode: str | None = None, **body: Any
    ) -> None:
        self.render_mode = checked_render_mode(render_mode, "rgb_array")
        self.robot = CrawlerRobot(BodyConfig.from_mapping(body), reward)
        self.action_space: spaces.Space[Any] = spaces.Discrete(4)
        self.observation_space = spaces.MultiBinary(2)
        self._encoder = PulseEncoder(self.robot.joints.lower, self.robot.joints.upper)
        self._decoder = self.robot.new_decoder()
        self._pulses = list(pulse_table(2))

    def change(self, **body: Any) -> None:
        """Change fields of `BodyConfig` from the next step on, as in `change(elbow_travel=0.5)`."""
        self.robot.body = BodyConfig.from_mapping(body, self.robot.body)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.robot.reset()
        self._encoder.reset()
        self._decoder.start(self.robot.angles)
        return self._encoder.step(self.robot.angles), {"distance": 0.0}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        robot, pulses = self.robot, self._pulses[one_of_four(action)]
        reward = robot.move(self._decoder.step(pulses))
        observation = self._encoder.step(robot.angles)
        truncated = robot.steps >= EPISODE_STEPS
        return observation, reward, False, truncated, {"distance": robot.distance}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from hsom_ros.envs.crawler_drawing import draw_crawler

        return np.array(draw_crawler(self.robot.pose, centre=self.robot.distance))


def gait_speed(env: gymnasium.Env[Array, int], gait: Sequence[int]) -> float:
    """Return the metres a second that repeating the actions of `gait` makes over one episode."""
    env.reset()
    for step in range(EPISODE_STEPS):
        info = env.step(gait[step % len(gait)])[-1]
    return info["distance"] * RATE / EPISODE_STEPS
