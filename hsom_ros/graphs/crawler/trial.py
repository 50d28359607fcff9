"""A run on the built-in crawler: episodes of learning, and then one more with learning off."""

from contextlib import closing

from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import EPISODE_END, FROZEN, RESET
from hsom_ros.envs.crawler_config import CHANGES, EPISODE_STEPS, RATE, BodyConfig
from hsom_ros.envs.crawler_robot import CrawlerRobot
from hsom_ros.graphs.crawler.agents import new_agent
from hsom_ros.graphs.crawler.codec import JointCodec
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.log import CrawlerLog
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.episodes import end_flags, play
from hsom_ros.runtime.packet import NO_VALUES


class Trial:
    """Holds the open tick: `robot.angles`, `reward` and `flags`. The ticks are `Agent.learn`'s."""

    STATE_PATHS = (
        *("reward", "flags", "finished"),
        *(f"robot.{name}" for name in ("_state", "body", "distance", "_rewarded_at", "steps")),
        *(f"log.{name}" for name in ("steps", "first", "last", "trace.mark")),
    )

    def __init__(self, config: CrawlerConfig, resumed: bool = False) -> None:
        self.robot = CrawlerRobot(config.body, config.reward, config.limits)
        self.log = CrawlerLog(config, resumed)
        self.reward, self.flags = 0.0, RESET
        self.finished = False
        self._steps = config.steps
        self._change = CHANGES.get(config.change)

    def begin(self) -> None:
        self.log.open()
        if not self.log.steps:
            self.robot.reset()

    def move(self, sensed: Array, spikes: Array, action: int, targets: Array) -> None:
        """Act on the answer to the open tick."""
        robot, log, frozen = self.robot, self.log, self.flags & FROZEN
        learned = log.steps == self._steps
        if self.flags & EPISODE_END or (learned and not frozen):
            robot.reset()
            self.reward, self.flags = 0.0, RESET | FROZEN if learned else RESET
            return
        if self._change and log.steps == self._steps // 2:
            robot.body = BodyConfig.from_mapping(self._change, robot.body)
        self.reward = robot.move(targets)
        ended = robot.steps == EPISODE_STEPS
        self.flags = frozen | end_flags(False, ended)
        if frozen:
            log.record_test(sensed, action, targets, robot.pose)
            self.finished = ended
        else:
            log.record(sensed, spikes, action, targets, robot.pose, self.reward)
            if ended:
                log.remark = f"{100 * robot.distance * RATE / EPISODE_STEPS:.1f} cm/s"


class _CodedTrial(Trial):
    """A trial with the pulse codec inside it, so that an agent can `play` it."""

    def __init__(self, config: CrawlerConfig, spikes: Array) -> None:
        super().__init__(config)
        self._codec, self._spikes = JointCodec(config, RATE), spikes
        self.begin()
        self.observation = self._codec.sense(self.robot.angles, self.flags)

    def advance(self, action: int) -> None:
        targets = self._codec.drive(action, self.robot.angles, self.flags)
        self.move(self.observation, self._spikes, action, targets)
        self.observation = self._codec.sense(self.robot.angles, self.flags)


def run_trial(config: CrawlerConfig) -> None:
    """Do what `lockstep_stages` do, with calls in place of packets, which is 4 times as fast."""
    agent = new_agent(config)
    trial = _CodedTrial(config, agent.state.spikes if isinstance(agent, Agent) else NO_VALUES)
    with closing(trial.log):
        play(agent, trial)
