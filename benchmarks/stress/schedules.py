"""A frozen monitor's stages, through random schedules of trouble, on a clock of their own.

    python -m benchmarks.stress.schedules [COUNT [FIRST_SEED]]

Each schedule runs twice. With a gross fault, the monitor must raise an alarm or be BLIND within
3 s. With none, it may raise an alarm only for a topic that has been silent for a second.
"""

import sys
import tempfile
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.stress.stream_limits import EPOCH, make, write_bag
from hsom_ros import Status
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.attach.overload import Delivery
from hsom_ros.graphs.attach.stages import build_stages
from hsom_ros.graphs.start import find_start
from hsom_ros.replay.learning import learn

KIND = "sensor_msgs/msg/JointState"
BLANK = make("sensor_msgs/JointState", name=["near", "far"])
RATES = {"/arm": 100, "/wrist": 50}
SECONDS, DEADLINE, QUEUE = 20, 3, 250
TROUBLES = ("loss", "bursts", "slower", "dead", "late")
TROUBLES += ("stall", "overload", "restart", "unfreeze", "accept")


class Spell(NamedTuple):
    trouble: str
    topic: str
    start: float
    end: float
    size: float  # From 0 to 1.


class Outcome(NamedTuple):
    spells: list[Spell]
    unseen: bool  # The fault was met with NORMAL or UNFAMILIAR past the deadline.
    false: list[str]  # The causes of false alarms.
    blind: float  # The share of the healthy run's ticks.


def message(topic, time, random, offset=0.0):
    """Two joints of one gait, whose pace wanders."""
    phase = 4 * time + np.sin(0.3 * time) + np.array([0, 1]) + 2 * (topic == "/wrist")
    position = np.sin(phase) + 0.3 * np.sin(2 * phase) + random.normal(0, 0.02, 2)
    position[0] += offset
    stamp = type(BLANK.header.stamp)(*divmod(nanoseconds(time), 10**9))
    return replace(BLANK, header=replace(BLANK.header, stamp=stamp), position=position)


def nanoseconds(time):
    return EPOCH * 10**9 + round(time * 1e9)


def healthy_model(folder: Path) -> Path:
    for day in range(3):
        random = np.random.default_rng(day)
        times = [(n / rate, topic) for topic, rate in RATES.items() for n in range(100 * rate)]
        times = [(time + 100 * day, topic) for time, topic in sorted(times)]
        events = [(topic, EPOCH + time, message(topic, time, random)) for time, topic in times]
        write_bag(folder / f"day_{day}", events)
    return learn(sorted(folder.glob("day_*")), out=folder / "model")[0]


class Monitor:
    """The stages of `hsom attach --frozen`, wired as its nodes wire them."""

    def __init__(self, model: Path, now: float, on_status):
        config = AttachConfig(model_file=str(model), frozen=True, fresh=True)
        self._stages = build_stages(config, find_start(config))
        self.sensor = self._stages[0]
        self._stages[-1].on_reading = lambda packet, reading: on_status(reading.status)
        self.queues = {topic: deque(maxlen=QUEUE) for topic in RATES}
        self._empty_at, self._waited_at = dict.fromkeys(RATES, now), now

    def turn(self, now: float) -> None:
        """Take at most one message of each topic, as the executor does."""
        for topic, queue in self.queues.items():
            if not queue:
                self._empty_at[topic] = now
                continue
            sent, taken = queue.popleft()
            delivery = Delivery(sent + 1234, self._empty_at[topic])  # From another machine.
            self._send(self.sensor.take(topic, KIND, taken, delivery, nanoseconds(now), now))
        if now - self._waited_at >= 0.1:
            if now - self._waited_at < 0.3:
                self._send(self.sensor.wait(nanoseconds(now), now))
            self._waited_at = now
        self.sensor.follow_channels(nanoseconds(now))

    def _send(self, ticks) -> None:
        for tick in ticks:
            packets = deque(self.sensor.sample(tick.row, tick.stamp / 1e9, tick.seam))
            while packets:
                topic, packet = packets.popleft()
                for stage in self._stages:
                    if topic in stage.inputs:
                        packets.extend(stage.receive(topic, packet))


def is_lost(spell: Spell, number: int, time: float, random) -> bool:
    if spell.trouble == "loss":
        return random.random() < 0.6 * spell.size
    if spell.trouble == "bursts":
        return time % 1 < 0.4 * spell.size
    if spell.trouble == "slower":
        return number % (2 + int(10 * spell.size)) > 0
    return spell.trouble in ("dead", "late")


def play(model: Path, spells: list[Spell], seed: int, fault: tuple[str, float] | None):
    """Return each status with its time, and each alarm's cause and channel."""
    random, statuses, alarms, now = np.random.default_rng(seed), [], [], 0.0

    def start():
        return Monitor(model, now, lambda status: statuses.append((now, status)))

    monitor, waiting = start(), [s for s in spells if s.trouble in ("restart", "accept")]
    for step in range(400 * SECONDS):
        now = step / 400
        during = [spell for spell in spells if spell.start <= now < spell.end]
        for topic, rate in RATES.items():
            number, rest = divmod(step, 400 // rate)
            own = [spell for spell in during if spell.topic == topic]
            if not rest and not any(is_lost(spell, number, now, random) for spell in own):
                offset = 10.0 * (bool(fault) and topic == fault[0] and now >= fault[1])
                monitor.queues[topic].append((now, message(topic, now + seed, random, offset)))
        troubles = {spell.trouble for spell in during}
        monitor.sensor.frozen = "unfreeze" not in troubles
        if "stall" not in troubles and ("overload" not in troubles or step % 12 == 0):
            monitor.turn(now)
        for spell in [spell for spell in waiting if spell.start <= now and monitor.sensor.ready()]:
            waiting.remove(spell)
            if spell.trouble == "restart":
                alarms += monitor.sensor.model.alarms
                monitor = start()
            elif statuses and statuses[-1][1] != Status.ALARM:
                monitor.sensor.accept()
    return statuses, alarms + monitor.sensor.model.alarms


def undergo(model: Path, seed: int) -> Outcome:
    random, spells = np.random.default_rng([seed, 1]), []
    for trouble in random.choice(TROUBLES, random.integers(1, 4)):
        start, topic = random.uniform(3, SECONDS - 5), str(random.choice(list(RATES)))
        start *= trouble != "late"
        length = random.uniform(0.1, 4) if trouble == "stall" else random.uniform(1, 12)
        spells.append(Spell(str(trouble), topic, start, start + length, random.random()))
    fault = str(random.choice(list(RATES))), random.uniform(3, SECONDS - 2 * DEADLINE)
    ill, _ = play(model, spells, seed, fault)
    # Silence counts as saying so, since a consumer times out on it.
    late = [status for time, status in ill if 0 < time - fault[1] - DEADLINE < 0.5]
    told = any(status >= Status.ALARM for time, status in ill if 0 < time - fault[1] < DEADLINE)
    healthy, alarms = play(model, spells, seed, None)
    dead = {spell.topic for spell in spells if spell.trouble in ("dead", "late")}
    false = [
        alarm.cause
        for alarm in alarms
        if alarm.cause != "missing" or alarm.channels[0].partition(".")[0] not in dead
    ]
    unseen = not told and any(status < Status.ALARM for status in late)
    return Outcome(spells, unseen, false, np.mean([s == Status.BLIND for _, s in healthy]))


def main(count: int = 1000, first: int = 0) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model, totals = healthy_model(Path(folder)), Counter()
        for seed in range(first, first + count):
            outcome = undergo(model, seed)
            totals.update(unseen=outcome.unseen, false=bool(outcome.false), blind=outcome.blind)
            if outcome.unseen or outcome.false:
                print(seed, outcome, flush=True)
    print(
        f"{count} schedules: {totals['unseen']} hid the fault, and {totals['false']} raised a "
        f"false alarm. {totals['blind'] / count:.0%} of healthy ticks were BLIND."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
