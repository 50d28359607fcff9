"""Another simulator's joints as stages. Its time does not wait, so any doubt holds the joints.

The encoder opens ticks at a fixed rate. The decoder answers each on `targets`, with no values if
it is holding. Only a tick that has the flag RESET ends a hold, so the agent never learns from a
pulse that was not played.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.core.flags import RESET
from hsom_ros.graphs.crawler.agents import deciding_stages
from hsom_ros.graphs.crawler.codec import JointCodec
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.log import CrawlerLog
from hsom_ros.graphs.crawler.readings import JointReadings
from hsom_ros.models.episodes import TickAgent
from hsom_ros.runtime.lockstep_source import LockstepSource
from hsom_ros.runtime.packet import NO_VALUES, Packet, Replies
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer

_POLLS_A_TICK = 10
_LARGEST_REWARD = 1e50
# Launch and `hsom` allow a process five seconds to end.
_SECONDS_TO_LET_GO = 3.0


def free_running_stages(config: CrawlerConfig, agent: TickAgent, resumed: bool) -> list[Stage]:
    deciding = deciding_stages(agent, len(config.limits.names))
    encoder = EncoderStage(config, agent, resumed)
    encoder.model = deciding[-1].model
    return [encoder, *deciding, DecoderStage(config)]


class EncoderStage(LockstepSource):
    """Its node fills `readings`, and calls `add_reward`."""

    def __init__(self, config: CrawlerConfig, agent: TickAgent, resumed: bool) -> None:
        def prepare() -> None:
            # The others compile the same kernels, so its wait for them starts once they can.
            agent.prepare()
            JointCodec.prepare()

        answers = {"targets": None, "action": 1 + len(config.layers)}
        rate, resend = config.free_rate, config.resend
        super().__init__("encoder", answers, ["input"], prepare, rate=rate, resend=resend)
        self.poll_period = max(1e-3, min(resend, 1 / (_POLLS_A_TICK * rate)))
        self.readings = JointReadings(config)
        self.rewarded = False
        self._config, self._codec = config, JointCodec(config, rate)
        self._log = CrawlerLog(config, resumed)
        self._reward, self._bad_reward_at = 0.0, -math.inf
        self._moved_at = -math.inf
        self._positions = self._values = NO_VALUES

    @property
    def finished(self) -> bool:
        return self._log.steps == self._config.steps

    def add_reward(self, reward: float) -> None:
        self.rewarded = True
        if abs(reward) < _LARGEST_REWARD:
            self._reward += reward
        else:
            self._bad_reward_at = time.monotonic()

    def trouble(self) -> str:
        """Return why no tick starts, or nothing."""
        now = time.monotonic()
        # Long enough for the decoder to notice, however seldom rewards come.
        if now - self._bad_reward_at < 2 * self._config.stale_after:
            return f"A reward on {self._config.reward_topic} was not a finite number."
        return self.readings.trouble(now)

    def poll(self) -> Replies:
        if not self.waiting_for():
            self._positions = self.readings.positions(time.monotonic())
            if self.trouble() or not np.isfinite(self._positions).all():
                self._moved_at = -math.inf
                return []
        return super().poll()

    def open_tick(self, tick: int) -> Replies:
        if tick == 0:
            self._log.open()
        flags = RESET if time.monotonic() - self._moved_at > self._config.stale_after else 0
        reward, self._reward = 0.0 if flags else self._reward, 0.0
        self._values = np.concatenate(([reward], self._codec.sense(self._positions, flags)))
        return [("input", Packet(self.run, tick, flags, time.time(), self._values))]

    def close_tick(self, *answers: Packet) -> None:
        targets, action = (packet.values for packet in answers)
        if targets.size != self._positions.size:
            self._moved_at = -math.inf
            return
        self._moved_at = time.monotonic()
        reward, sensed = float(self._values[0]), self._values[1:]
        self._log.record(sensed, action[1:], int(action[0]), targets, self._positions, reward)

    def close(self) -> None:
        self._log.close()


class DecoderStage(Stage):
    """Its node fills `readings`, sets `command` and `objection`, and calls `let_go` to stop."""

    def __init__(self, config: CrawlerConfig) -> None:
        synchronizer = Synchronizer(
            {"action": 1 + len(config.layers)}, self._on_action, lossless=True
        )
        super().__init__("decoder", [synchronizer], ["targets"], JointCodec.prepare)
        self._period, self._stale_after = 1 / config.free_rate, config.stale_after
        self.poll_period = max(1e-3, min(self._period, self._stale_after / _POLLS_A_TICK))
        self.readings = JointReadings(config)
        self.command: Callable[[Array], bool] = lambda targets: True  # Whether they were sent.
        self.objection: Callable[[], str] = lambda: ""  # Why the command topic is not ours to use.
        self._joints, self._codec = config.limits, JointCodec(config, config.free_rate)
        self._moving, self._held_because = False, "No pulses have come yet."
        self._targets = np.full(len(self._joints.names), np.nan)
        self._commanded_at = -math.inf
        self._rest: Array | None = None

    def trouble(self) -> str:
        """Return why the joints hold, or nothing."""
        if self._moving:
            return ""
        return self._cannot_start(time.monotonic()) or self._held_because

    def hold(self, reason: str) -> None:
        """Stop the joints where they are measured now. Following them would let them sag."""
        if self._moving:
            self._moving, self._held_because = False, reason
            self._rest = self.readings.positions(time.monotonic())
            self._ease_to_rest()

    def let_go(self, reason: str) -> None:
        """Hold, and send nothing after returning: someone else may take the controller over."""
        self.hold(reason)
        deadline = time.monotonic() + _SECONDS_TO_LET_GO - self._period
        while self._rest is not None and time.monotonic() < deadline:
            time.sleep(self._period)
            self._ease_to_rest()
        self._rest = None

    def poll(self) -> Replies:
        now = time.monotonic()
        if self.objection():  # Even a hold's targets would fight the other's.
            self._moving, self._rest = False, None
        elif self._moving:
            if trouble := self.readings.trouble(now):
                self.hold(trouble)
            elif now - self._commanded_at > self._stale_after:
                self.hold(f"No pulses have come for {self._stale_after:g} s.")
        elif self._rest is not None and now - self._commanded_at >= self._period:
            self._ease_to_rest()
        return []

    def _ease_to_rest(self) -> None:
        """The target of a joint that lags far behind comes back at its speed limit."""
        rest = self._rest
        assert rest is not None
        self._send(self._codec.decoder.hold(rest))
        gaps = np.abs(rest.clip(self._joints.lower, self._joints.upper) - self._targets)
        if not (gaps > 0).any():
            self._rest = None

    def _on_action(self, packet: Packet) -> Replies:
        self.poll()
        try:
            pulses = self._codec.pulses_of(packet.values[0])
        except InputError as error:
            self.hold(str(error))
            raise
        now, decoder = time.monotonic(), self._codec.decoder
        starts = packet.flags & RESET and not self._moving and not self._cannot_start(now)
        if starts and time.time() - packet.stamp > self._stale_after:
            self._held_because = f"The pulses answer positions over {self._stale_after:g} s old."
        elif starts:
            measured = self.readings.positions(now)
            # A joint that kept near its last target carries on from that, so no command jumps.
            near = np.abs(self._targets - measured) <= decoder.max_step
            decoder.start(np.where(near, self._targets, measured))
            self._moving, self._rest = True, None
        if self._moving:
            self._send(decoder.step(pulses, (now - self._commanded_at) / self._period))
        return [("targets", packet.with_values(self._targets if self._moving else NO_VALUES))]

    def _cannot_start(self, now: float) -> str:
        if trouble := self.objection() or self.readings.trouble(now):
            return trouble
        measured = self.readings.positions(now)
        near = self._codec.decoder.can_start_from(measured)
        name, lower, upper, _ = (each[near.argmin()] for each in self._joints)
        if near.all():
            return ""
        return f"{name} is outside its limits of {lower:g} to {upper:g}. Move it inside them."

    def _send(self, targets: Array) -> None:
        now = time.monotonic()
        if self.command(targets):
            self._targets, self._commanded_at = targets, now
        else:  # A step from targets that the robot never got would break its speed limit.
            self._moving, self._rest = False, None
