"""A small bag of the simulated crawler, to try the other commands on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from hsom_ros.common.arrays import Array
from hsom_ros.envs.crawler_config import CRAWLER_JOINTS, RATE, BodyConfig
from hsom_ros.envs.crawler_robot import CrawlerRobot
from hsom_ros.replay.folder import OutputFiles, check_folder, drafting
from hsom_ros.storage.manifest import not_ours
from hsom_ros.storage.model_file import PathLike

SECONDS, FAULT_AT = 180, 150
_OUTPUTS = OutputFiles("example", ("crawler.mcap", "metadata.yaml"))
_TRAVEL_LEFT = 0.25
_START = 1_700_000_000 * 10**9
_CYCLE = 2.3  # Seconds.
_ELBOW_LAG, _SWING = 0.3, 0.45  # Shares of a cycle, and of each joint's range.
_PACE_WANDER, _LAG_WANDER, _SWING_WANDER = 0.02, 0.01, 0.04  # No two strokes are alike.
_ANGLE_NOISE, _SPEED_NOISE = 0.003, 0.03


def write_example(
    path: PathLike, weak_joint: str | None = "elbow", seed: int = 0, overwrite: bool = False
) -> None:
    """Write a bag of /joint_states. From `FAULT_AT` on, `weak_joint` moves a quarter as far."""
    check_folder(Path(path), (), _OUTPUTS, overwrite)
    for part in Path(path).glob("*"):  # Our metadata.yaml would hide a bag that has lost its own.
        if part.suffix in (".mcap", ".db3") and part.name not in _OUTPUTS.files:
            raise not_ours(part, _OUTPUTS.command)
    store = get_typestore(Stores.ROS2_JAZZY)
    kind, types = "sensor_msgs/msg/JointState", store.types
    with drafting(Path(path), _OUTPUTS) as draft:
        with Writer(draft / "crawler", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            topic = writer.add_connection("/joint_states", kind, typestore=store)
            for tick, (angles, speeds) in enumerate(crawl(weak_joint, seed)):
                now = _START + round(tick * 1e9 / RATE)
                stamp = types["builtin_interfaces/msg/Time"](*divmod(now, 10**9))
                header = types["std_msgs/msg/Header"](stamp, "")
                state = types[kind](header, [*CRAWLER_JOINTS.names], angles, speeds, np.empty(0))
                writer.write(topic, now, store.serialize_cdr(state, kind))
        for name in _OUTPUTS.files:
            (draft / "crawler" / name).rename(draft / name)


def crawl(
    weak_joint: str | None, seed: int, seconds: float = SECONDS
) -> Iterator[tuple[Array, Array]]:
    """Yield the joints' measured angles and speeds, as the arm rows the body along."""
    # A healthy bag must not be the faulty one's twin, or learning it would give the answer away.
    random = np.random.default_rng([seed, [None, *CRAWLER_JOINTS.names].index(weak_joint)])
    lower, upper = np.array([CRAWLER_JOINTS.lower, CRAWLER_JOINTS.upper])
    robot = CrawlerRobot(BodyConfig(), "distance")
    robot.reset()
    ticks = np.arange(-round(RATE), round(seconds * RATE))  # With a second to get going.
    pace, *wobbles = _wandering(random, 1 + 2 * len(lower), ticks / RATE)
    phase = random.random() + np.cumsum(1 + _PACE_WANDER * pace) / (_CYCLE * RATE)
    lags, reaches = np.split(np.transpose(wobbles), 2, axis=1)
    phases = phase[:, None] - (0, _ELBOW_LAG) + _LAG_WANDER * lags
    swings = _SWING * (1 + _SWING_WANDER * reaches) * np.sin(2 * np.pi * phases)
    for tick, swing in zip(ticks, swings, strict=True):
        if weak_joint and tick == FAULT_AT * RATE:
            robot.body = BodyConfig.from_mapping({f"{weak_joint}_travel": _TRAVEL_LEFT})
        before = robot.angles.copy()
        robot.move((lower + upper) / 2 + (upper - lower) * swing)
        if tick >= 0:
            speeds = (robot.angles - before) * RATE
            yield random.normal(robot.angles, _ANGLE_NOISE), random.normal(speeds, _SPEED_NOISE)


def _wandering(random: np.random.Generator, count: int, times: Array) -> list[Array]:
    """Return `count` curves that each drift to a new random value every half cycle."""
    knots = np.arange(times[0], times[-1] + _CYCLE, _CYCLE / 2)
    return [np.interp(times, knots, random.normal(size=len(knots))) for _ in range(count)]
