"""Healthy signals that must raise nothing, and faults that learning must never swallow."""

import numpy as np
import pytest
from scipy.signal import lfilter
from stream_signals import gait, waves

from hsom_ros import Status, StreamConfig, StreamModel
from hsom_ros.replay.example import FAULT_AT, crawl

RATE = 50
MINUTE = 60 * RATE
each_seed = pytest.mark.parametrize("seed", range(3))


def stride(samples, seed, channels=4, hertz=0.8, noise=0.03):
    """Joints that swing together, with a second harmonic."""
    random, time = np.random.default_rng(seed), np.arange(samples)[:, None] / RATE
    phase = 2 * np.pi * hertz * time + random.uniform(0, 6, channels)
    return np.sin(phase) + 0.3 * np.sin(2 * phase) + random.normal(0, noise, phase.shape)


def watch(rows, **arguments):
    model = StreamModel(rows.shape[1], **{"rate": RATE} | arguments)
    return model, model.run(rows)


def crawler(seconds, seed):
    """The example's healthy robot: two angles and two speeds, at 10 Hz."""
    return np.array([np.hstack(state) for state in crawl(None, seed, seconds)])


@each_seed
@pytest.mark.parametrize("way", ["fit", "long warm-up", "no options"])
def test_what_was_learned_raises_no_alarm(seed, way):
    random = np.random.default_rng(seed)
    rows = random.normal(0, 0.05, (15 * MINUTE, 1))
    for start in random.choice(np.arange(0, len(rows), 2 * RATE), 90, replace=False):
        rows[start : start + RATE] += random.choice([-1, 1])
    if way == "fit":
        model = StreamModel(1, rate=RATE).fit(rows)
    else:
        model, _ = watch(rows, config=StreamConfig(warm_up=899 if way == "long warm-up" else None))
    model.learning = False
    model.begin_again()
    model.run(rows)
    assert model.alarms == []


@pytest.mark.parametrize("length", [35, 50, 90])
@pytest.mark.parametrize("rate", [None, RATE])
def test_a_wandering_cadence_is_no_fault(length, rate):
    random, memory = np.random.default_rng(length), 1 - 1 / 500
    wander = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=40_000))
    phase = 2 * np.pi * np.cumsum(1 + 0.1 * wander)[:, None] / length + random.uniform(0, 6, 6)
    rows = np.sin(phase) + 0.4 * np.sin(2 * phase + 1) + random.normal(0, 0.05, phase.shape)
    assert watch(rows, rate=rate)[1].alarm.mean() < 0.001


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("step", [1e-6, 1, 1e6])
def test_a_resting_channel_that_steps_once_is_no_fault(step, learning):
    rows = np.column_stack([stride(8 * MINUTE, 0), np.full(8 * MINUTE, 0.5)])
    rows[4 * MINUTE :, -1] += step
    model, _ = watch(rows[: 3 * MINUTE])
    model.learning = learning
    model.run(rows[3 * MINUTE :])
    assert model.alarms == []


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_rate_that_is_constant_but_for_rounding_is_no_fault(precision):
    position = (3.7 * np.arange(20 * MINUTE + 1) / RATE).astype(precision)
    rows = np.column_stack([np.diff(position.astype(float)) * RATE, stride(20 * MINUTE, 0)])
    assert watch(rows)[0].alarms == watch(rows[:, :1])[0].alarms == []


@each_seed
@pytest.mark.parametrize(("seconds", "swing"), [(5, 0.25), (20, 0.25), (60, 0.25), (600, 5)])
def test_a_swing_that_changes_gradually_is_caught_and_stays_caught(seed, seconds, swing):
    rows = crawler(FAULT_AT + seconds + 60, seed)
    elbow, time = rows[:, 1::2], np.arange(len(rows))[:, None] / 10
    size = 1 + (swing - 1) * np.clip((time - FAULT_AT) / seconds, 0, 1)
    elbow[:] = elbow.mean(axis=0) + size * (elbow - elbow.mean(axis=0))
    model, readings = watch(rows, rate=10)
    assert not readings.alarm[: 10 * FAULT_AT].any()
    assert readings.alarm[-300:].all()
    assert model.alarms[-1].channels[0] in ("channel_1", "channel_3")


@pytest.mark.parametrize("moving", [True, False])
@pytest.mark.parametrize(("deviations", "minutes"), [(10, 1), (50, 1), (10, 30), (20, 7)])
def test_a_recurring_jolt_is_caught_each_time(deviations, minutes, moving):
    rows = stride(8 * minutes * MINUTE + 100, 0, 2)
    if not moving:
        rows = np.random.default_rng(0).normal(size=rows.shape)
        deviations = max(deviations, 20)  # White noise itself reaches half of 10 in an hour.
    jolts = minutes * MINUTE * np.arange(1, 9)
    rows[jolts, 0] += deviations * rows[:, 0].std()
    _, readings = watch(rows)
    assert all(readings.alarm[at : at + RATE + 5].any() for at in jolts)
    assert not readings.alarm[jolts - 1].any()


@pytest.mark.parametrize("way", ["fit", "no options"])
@pytest.mark.parametrize("moving", [0, 1])
@pytest.mark.parametrize("held", [5, RATE])
def test_garbage_in_the_warm_up_hides_no_later_fault(held, moving, way):
    noise = np.random.default_rng(0).normal(0, 0.1, (5 * MINUTE, 3))
    noise[4 * MINUTE :, 0] *= 5
    rows = moving * stride(len(noise), 0, 3, noise=0) + noise
    rows[500 : 500 + held, 0] = 65535
    jolt = 3 * MINUTE + 30 * RATE
    rows[jolt, 0] += 5
    model, healthy = StreamModel(3, rate=RATE), rows[: 3 * MINUTE]
    if way == "fit":
        assert model.fit(healthy).training.glitches == ["channel_0"]
    else:
        model.run(healthy)
    assert model.run(rows[3 * MINUTE :]).alarm[MINUTE + 20 * RATE :].all()
    assert jolt <= model.alarms[0].start < jolt + RATE
    assert {alarm.channels[0] for alarm in model.alarms} == {"channel_0"}


def test_rare_peaks_that_recur_in_healthy_runs_are_no_garbage():
    rows = stride(8 * MINUTE, 0)
    rows[MINUTE // 2 :: MINUTE, 0] += 1000
    model = StreamModel(4, rate=RATE).fit(rows)
    assert model.training.glitches == []
    assert not model.run(rows).alarm.any()


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("fault", ["weak", "offset", "noisy"])
def test_a_lasting_fault_returns_after_every_restart(fault, learning):
    rows = stride(13 * MINUTE, 0)
    ill, noise = rows[3 * MINUTE :, 1], np.random.default_rng(1).normal(0, 0.2, 10 * MINUTE)
    ill[:] = {"weak": ill / 2, "offset": ill + 1, "noisy": ill + noise}[fault]
    model, _ = watch(rows[: 3 * MINUTE])
    model.learning = learning
    for piece in np.split(rows[3 * MINUTE :], 20):
        assert model.run(piece).alarm[-1]
        model.begin_again()
    assert not model.run(rows[: 2 * MINUTE]).alarm.any()


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("after", [2, 60, 600])
@pytest.mark.parametrize("second", ["offset", "all gone"])
def test_accept_forgives_one_change_and_watches_the_rest(second, after, learning):
    at = 16 * MINUTE + after * RATE
    rows = stride(at + 3 * RATE, 0)
    rows[15 * MINUTE :, 0] += 3
    rows[at:] += [0, 0, 3, 0] if second == "offset" else np.nan
    model, _ = watch(rows[: 15 * MINUTE], config=StreamConfig(warm_up=899))
    model.learning = learning
    assert model.run(rows[15 * MINUTE : 16 * MINUTE]).alarm[-1]
    model.accept()
    assert not model.warming_up
    assert not model.run(rows[16 * MINUTE : at]).alarm.any()
    assert model.run(rows[at:]).alarm[-1]
    assert "channel_2" in model.alarms[-1].channels[: 1 if second == "offset" else None]


@pytest.mark.parametrize("learning", [True, False])
def test_an_accepted_channel_is_watched_again(learning):
    rows = stride(8 * MINUTE, 0)
    rows[3 * MINUTE :, 0] += 3
    rows[7 * MINUTE :, 0] += 3
    model, _ = watch(rows[: 3 * MINUTE + 500])
    model.learning = learning
    model.accept()
    model.run(rows[3 * MINUTE + 500 :])
    assert [(a.start // MINUTE, a.channels[0]) for a in model.alarms] == [
        (3, "channel_0"),
        (7, "channel_0"),
    ]


@each_seed
@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize(("minutes", "noise"), [(1, 0.01), (1, 0), (70, 0.01)])
def test_rest_is_no_evidence_about_motion(minutes, noise, channels, seed):
    rest = np.random.default_rng(seed).normal(0, noise, (minutes * MINUTE, channels))
    motion = stride(3 * MINUTE, seed, channels, noise=noise)
    motion[-MINUTE // 2 :, 0] += 8
    model, _ = watch(rest)
    status = model.run(motion).status
    assert (status[: 5 * RATE] == Status.UNFAMILIAR).any()
    assert not (status[: -MINUTE // 2] == Status.ALARM).any()
    assert (status[2 * MINUTE : -MINUTE // 2] == Status.NORMAL).all()
    assert status[-1] == Status.ALARM


@each_seed
def test_something_new_is_learned_by_a_young_model_and_alarms_in_an_old_one(seed):
    other = 1.5 * stride(3 * MINUTE, seed + 10, 6, hertz=1.7)
    young, _ = watch(stride(2 * MINUTE, seed, 6))
    status = young.run(other).status
    assert (status[: 3 * RATE] == Status.UNFAMILIAR).any()
    assert (status[-MINUTE:] == Status.NORMAL).all()
    young.reset()
    young.run(stride(MINUTE, seed, 6))
    assert young.alarms == []
    old, _ = watch(stride(75 * MINUTE, seed, 6))
    assert old.run(other).alarm[RATE:].all()


@each_seed
@pytest.mark.parametrize("fault", ["offset", "stuck", "shaking"])
def test_a_gross_fault_in_familiar_work_is_an_alarm_right_after_the_warm_up(fault, seed):
    rows, noise = stride(MINUTE, seed), np.random.default_rng(9).normal(size=MINUTE - 1550)
    ill = rows[1550:, 2]
    ill[:] = {"offset": ill + 5, "stuck": 0.5, "shaking": ill + noise}[fault]
    model, readings = watch(rows)
    assert not readings.alarm[:1550].any()
    assert readings.alarm[1550 + 5 * RATE :].all()
    assert model.alarms[0].channels[0] == "channel_2"


def test_sensitivity_grows_with_experience():
    def caught(minutes):
        rows = stride((minutes + 1) * MINUTE, 0)
        rows[minutes * MINUTE :, 0] += 0.15
        return watch(rows)[1].alarm.any()

    assert not caught(0) and caught(10)


def test_slow_wear_shows_once_the_model_has_matured():
    rows = gait(400_000, 0)[:, :3]
    rows[360_000:, 0] *= np.linspace(1, 0.5, 40_000)
    _, readings = watch(rows, rate=10)
    assert readings.alarm[:360_000].mean() < 0.002
    assert readings.alarm[-1000:].all()


def test_a_draining_battery_and_a_warming_motor_are_no_fault():
    rows = waves(40 * MINUTE)
    time, load = np.arange(len(rows)) / MINUTE, np.abs(rows[:, 0] - rows[:, 0].mean())
    volts = np.round(25 - time / 20 - 0.1 * load, 2)
    slow = volts, np.floor(100 - time), np.round(60 - 35 * np.exp(-time / 15))
    assert watch(np.column_stack([rows, *slow]))[0].alarms == []
