"""The settings of a run on the crawler, or on another simulator's joints."""

import os
import re
from dataclasses import dataclass
from typing import ClassVar

from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.settings import setting
from hsom_ros.core.config import MAX_SEED
from hsom_ros.envs.crawler_config import CHANGES, CRAWLER_JOINTS, RATE, REWARDS, BodyConfig, Joints
from hsom_ros.graphs.simulation_config import SimulationConfig
from hsom_ros.models.agent.config import LAYER_NAMES, AgentConfig
from hsom_ros.models.thesis_agent.config import RULES

MAX_JOINTS = 10
"""The policy chooses among all 2 ** joints combinations of pulses."""

_LIMITS = ("lower", "upper", "max_speed")
_TOPICS = ("state_topic", "command_topic", "reward_topic")


@dataclass(frozen=True)
class CrawlerConfig(SimulationConfig):
    """Learn to crawl by pulse density."""

    graph: ClassVar[str] = "crawler"

    agent: str = setting(
        "event",
        "The default agent. The thesis's two and random pulses are for comparison.",
        choices=("event", *RULES, "random"),
    )
    steps: int = setting(60_000, "Steps to learn for.", low=1, high=10**15)
    seed: int = setting(0, "Seeds the agent.", low=0, high=MAX_SEED)
    reward: str = setting("distance", "Metres gained, or one unit for each 5 cm.", choices=REWARDS)
    change: str = setting(
        "none",
        "Halfway through, halve this joint's range or make the floor slippery.",
        choices=("none", *CHANGES),
    )
    sensors: bool = setting(True, "Let the agent see the sensor pulses. Off is a control.")
    out: str = setting("hsom_crawler", "The folder for the animation and the plot; '' for none.")
    trace: str = setting("", "A CSV file to write, with one row a step.")
    json: bool = setting(False, "Print the result as one JSON object.")
    simulate: bool = setting(
        True,
        "Drive the built-in crawler. Off, the nodes drive another simulator, free-running, "
        "by default at 10 steps a second.",
    )
    joints: tuple[str, ...] = setting((), "The joints' names, in the controller's order: a,b.")
    lower: tuple[float, ...] = setting(
        (), "Each joint's lowest target.", low=-1e6, high=1e6, unit="rad or m"
    )
    upper: tuple[float, ...] = setting(
        (), "Each joint's highest target.", low=-1e6, high=1e6, unit="rad or m"
    )
    max_speed: tuple[float, ...] = setting(
        (), "How fast each joint's target may move.", low=1e-6, high=1e6, unit="rad/s or m/s"
    )
    state_topic: str = setting("crawler/joint_states", "The sensor_msgs/JointState to read.")
    command_topic: str = setting("crawler/commands", "The Float64MultiArray of joint targets.")
    reward_topic: str = setting("crawler/reward", "Another simulator's reward, a Float64.")
    stale_after: float = setting(
        0.3, "Free-running joints hold once an input is this old.", low=0.01, high=60, unit="s"
    )
    body: BodyConfig = setting(BodyConfig(), "The built-in crawler and its floor.")
    event: AgentConfig = setting(AgentConfig(), "The default agent.")

    def __post_init__(self) -> None:
        for name in ("joints", *_LIMITS):
            object.__setattr__(self, name, _split_lists(getattr(self, name)))
        super().__post_init__()
        self._check_joints()
        self._check_topics()
        if self.checkpoints and self.agent == "random":
            raise InputError("Random pulses learn nothing, so there is nothing to checkpoint.")
        if self.simulate:
            return
        if (self.reward, self.change, self.body) != ("distance", "none", BodyConfig()):
            raise InputError("reward, change and body describe the built-in crawler only.")
        if self.rviz:
            raise InputError("rviz draws the built-in crawler only, but simulate is false.")
        if self.stale_after < 2 / self.free_rate:
            raise InputError(
                f"stale_after is {self.stale_after:g} s, less than two steps at "
                f"{self.free_rate:g} a second. Set it to at least {2 / self.free_rate:g}."
            )

    @property
    def free_rate(self) -> float:
        return self.rate or RATE

    @property
    def limits(self) -> Joints:
        """The joints to drive. A limit that is given once stands for every joint."""
        names = self.joints or CRAWLER_JOINTS.names
        limits = (getattr(self, name) or getattr(CRAWLER_JOINTS, name) for name in _LIMITS)
        return Joints(names, *(each * len(names) if len(each) == 1 else each for each in limits))

    @property
    def layers(self) -> tuple[str, ...]:
        """The layers that run as nodes. An agent for comparison runs whole in `policy`."""
        return LAYER_NAMES if self.agent == "event" else ()

    @property
    def hands_over(self) -> bool:
        return self.single_process

    @property
    def defining(self) -> tuple[str, ...]:
        # In the built-in crawler, the steps also time the change and the last test.
        built_in = ("steps", "reward", "change", "body") if self.simulate else ()
        return ("simulate", "agent", "seed", "sensors", "joints", *_LIMITS, "event", *built_in)

    @property
    def moves_robot(self) -> bool:
        return not self.simulate

    @property
    def keeps_unasked(self) -> bool:
        return not self.simulate and self.agent != "random"

    @property
    def identity(self) -> list[str]:
        return [self.agent, *self.limits.names, *(getattr(self, name) for name in _TOPICS)]

    def node_names(self) -> list[str]:
        return [*["robot"] * self.simulate, "encoder", *self.layers, "policy", "decoder"]

    def caveats(self) -> list[str]:
        if self.simulate or not self.isolate or os.environ.get("ROS_DOMAIN_ID"):
            return []
        return [
            "The nodes are in a domain of their own, where they will not find your simulator. "
            "Set ROS_DOMAIN_ID to its domain, or set isolate to false."
        ]

    def _check_joints(self) -> None:
        joints = self.limits
        count = len(joints.names)
        if self.simulate and count != 2:
            raise InputError(
                f"The built-in crawler has 2 joints, not {count}. To drive another robot, set "
                "simulate to false."
            )
        if count > MAX_JOINTS:
            raise InputError(f"There are {count} joints; the policy drives at most {MAX_JOINTS}.")
        if len(set(joints.names)) < count:
            raise InputError(f"joints names one joint twice: {brief(joints.names)}.")
        for name in _LIMITS:
            if self.joints and not self.simulate and not getattr(self, name):
                raise InputError(f"Your own joints have no default limits. Set {name}.")
            if len(getattr(joints, name)) != count:
                raise InputError(
                    f"{name} has {len(getattr(joints, name))} values for {count} joints. "
                    "Give one for each, or one for all."
                )
        for name, lower, upper in zip(joints.names, joints.lower, joints.upper, strict=True):
            if lower >= upper:
                raise InputError(f"For {name}, lower is {lower:g}, not below upper, {upper:g}.")

    def _check_topics(self) -> None:
        for name in _TOPICS:
            topic = getattr(self, name)
            if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
                raise InputError(f"{name} must be a ROS topic's name, not {brief(topic)}.")
            if self.simulate and topic.startswith("/"):
                raise InputError(
                    f"{name} is {topic}, but the built-in crawler keeps to its own namespace. "
                    "To drive another robot, set simulate to false."
                )
        if len({getattr(self, name) for name in _TOPICS}) < len(_TOPICS):
            raise InputError(f"{', '.join(_TOPICS)} must be three different topics.")


def _split_lists(value: object) -> object:
    """Flags and launch arguments give a list as text: "a,b" or "[a, b]"."""
    items = value if isinstance(value, (list, tuple)) else [value]
    return [
        part
        for item in items
        for part in (re.findall(r"""[^\s,\[\]'"]+""", item) if isinstance(item, str) else [item])
    ]
