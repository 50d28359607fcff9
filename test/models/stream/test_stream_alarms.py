import numpy as np
import pytest
from stream_signals import assert_finite, gait, waves, work_cell

from hsom_ros import Status, StreamConfig, StreamModel, load

NAMES = ["hip", "knee", "ankle"]


def watch(rows, **arguments):
    model = StreamModel(rows.shape[1], **arguments)
    return model, model.run(rows)


@pytest.mark.parametrize("period", [20, 50, 200])
def test_no_alarm_at_the_start_and_one_within_a_period_of_a_flat_line(period):
    sine = np.sin(2 * np.pi * np.arange(55 * period) / period)[:, None]
    sine[50 * period :] = 0.2
    _, readings = watch(sine)
    assert readings.warming_up[0]
    assert not readings.warming_up[400:].any()
    assert not readings.alarm[: 50 * period].any()
    assert readings.alarm[51 * period :].all()


@pytest.mark.parametrize("level", [0, 0.2, -0.6])
@pytest.mark.parametrize("period", [25, 50, 200])
def test_a_lone_channel_that_loses_its_rhythm_but_not_its_noise_is_caught(period, level):
    sine = np.sin(2 * np.pi * np.arange(12_000) / period)
    sine[10_000:] = level
    sine += np.random.default_rng(0).normal(0, 0.03, sine.shape)
    alarm = StreamModel(1, rate=50).fit(sine[:8000]).run(sine[8000:]).alarm
    assert not alarm[:2000].any()
    assert alarm[2500:].all()


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize(("healthy", "learning"), [("random", 0), ("slow", 0), ("slow", 1)])
def test_a_lasting_fault_does_not_fade(healthy, noise, learning):
    random = np.random.default_rng(0)
    slow = 55 + 25 * np.sin(np.arange(2000) / 90)
    model, _ = watch((random.uniform(30, 80, 2000) if healthy == "random" else slow)[:, None])
    model.learning = learning
    readings = model.run(100 + noise * random.normal(size=20_000))
    assert readings.alarm[150:].all()


def swinging(period, ticks, start, end, change):
    """Two sines. From `start` to `end`, the first is three times as large, or offset."""
    angles = 2 * np.pi * np.arange(ticks) / period + 1
    rows = np.column_stack([np.sin(angles), np.cos(angles / 2)])
    rows[start:end, 0] = 3 * rows[start:end, 0] if change == "larger" else rows[start:end, 0] + 1
    return rows + 0.02 * np.random.default_rng(0).normal(size=rows.shape)


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("change", ["larger", "offset"])
@pytest.mark.parametrize("period", [13, 52, 200])
def test_an_alarm_stands_while_a_rhythm_keeps_leaving_its_range(period, change, learning):
    rows = swinging(period, 11_000, 6000, 9000, change)
    model, _ = watch(rows[:6000], rate=50)
    model.learning = learning
    model.run(rows[6000:])
    (alarm,) = model.alarms
    assert 6000 <= alarm.start < 6050
    assert 9000 < alarm.end < 9000 + 30 * 50
    assert alarm.channels[0] == "channel_0"


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("phase", range(0, 400, 50))
def test_a_fault_that_starts_inside_a_slow_rhythms_range_is_not_learned(phase, learning):
    rows = swinging(400, 9000, 6000 + phase, None, "offset")
    model, _ = watch(rows[:6000], rate=50)
    model.learning = learning
    assert model.run(rows[6000:]).alarm[phase + 600 :].all()


@pytest.mark.parametrize("learning", [True, False])
def test_a_wrong_order_is_still_caught_after_a_channels_long_fault(learning):
    rows, starts = work_cell(0, [(0, 1, 2)] * 80 + [(0, 2, 1)] * 10)
    rows[starts[40] : starts[45], 0] += 5
    model, _ = watch(rows[: starts[40]])
    model.learning = learning
    alarm = np.r_[np.zeros(starts[40], bool), model.run(rows[starts[40] :]).alarm]
    assert alarm[starts[41] : starts[45]].all()
    assert alarm[starts[47] : starts[80]].mean() < 0.005
    assert alarm[starts[82] :].mean() > 0.95


@pytest.mark.parametrize(("moving", "learning"), [(0, False), (1, False), (1, True)])
def test_an_alarm_ends_soon_after_a_long_gross_fault(moving, learning):
    rows = moving * waves(12_000, 4) + np.random.default_rng(0).normal(0, 0.1, (12_000, 4))
    rows[6000:9000, 0] += 5 * rows[:, 0].std()
    model = StreamModel(4, rate=50).fit(rows[:5000])
    model.learning = learning
    alarm = np.r_[np.zeros(5000, bool), model.run(rows[5000:]).alarm]
    assert alarm[6200:9000].all()
    assert not alarm[9000 + 10 * 50 :].any()


@pytest.mark.parametrize("period", [100, 200])
def test_four_cycles_of_warm_up_are_enough_for_a_sawtooth(period):
    rows = np.arange(20_000)[:, None] % period
    assert not watch(rows, config=StreamConfig(warm_up=4 * period))[0].alarms


def test_a_spike_does_not_hold_the_alarm_for_a_slow_cycle():
    rows = swinging(1000, 9000, 6000, 6001, "larger")
    (alarm,) = watch(rows, rate=50)[0].alarms
    assert alarm.end - alarm.start < 200


@pytest.mark.parametrize("learning", [True, False])
@pytest.mark.parametrize("remains", [True, False])
@pytest.mark.parametrize("fault", ["larger", "offset", "far", "stuck", "gone", "noisy"])
def test_a_new_run_is_in_alarm_only_if_the_fault_remains(fault, remains, learning, tmp_path):
    healthy = swinging(52, 12_000, 0, 0, "offset")
    rows = swinging(52, 12_000, 6000, None, fault) if fault == "larger" else healthy.copy()
    faulty, noise = rows[6000:, 0], np.random.default_rng(1).normal(0, 0.3, 6000)
    others = {"offset": faulty + 1, "far": faulty + 80, "noisy": faulty + noise}
    faulty[:] = (others | {"stuck": 0.5, "gone": np.nan}).get(fault, faulty)
    watch(rows[:8000], rate=50)[0].save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert model.alarms[-1].end is None
    model.learning = learning
    model.begin_again()
    assert model.alarms[-1].end == 8000
    readings = model.run((rows if remains else healthy)[8517:])
    assert not readings.warming_up.any()
    assert readings.alarm[20 * 50 :].all() if remains else not readings.alarm.any()


def test_beginning_again_changes_nothing_that_was_learned():
    model, _ = watch(swinging(52, 3000, 2000, None, "offset"))
    before = {name: array.tobytes() for name, array in model.arrays().items()}
    model.begin_again()
    changed = [name for name, array in model.arrays().items() if array.tobytes() != before[name]]
    assert changed
    assert all(name.startswith(("monitor", "layer_4.detector")) for name in changed)
    assert not any(name.startswith("layer_4.detector.models") for name in changed)


def test_a_constant_channel_that_moves_is_unfamiliar_but_one_tick_of_jitter_is_not():
    rows = np.column_stack([np.zeros((1500, 2)), np.sin(np.arange(1500) / 5)])
    rows[500] = np.nan, 0, rows[500, 2]
    moved, jittered = rows.copy(), rows.copy()
    moved[501:, 0] = 1
    jittered[600:, 0] = 0.0015 * np.random.default_rng(0).integers(2, size=900)
    model, readings = watch(moved, channels=NAMES)
    assert_finite(readings)
    assert all(np.isfinite(layer.weights).all() for layer in model.layers)
    assert model.alarms == []
    assert (readings.status[501:510] == Status.UNFAMILIAR).any()
    assert not watch(jittered)[0].alarms


def test_a_first_step_that_is_another_channels_tick_is_jitter():
    efforts = 2.69 * np.column_stack([np.round(10 * waves(1500, 1)), np.full(1500, 3)])
    efforts[900:, 1] += 2.69
    assert not watch(efforts)[0].alarms


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "missing"), (None, "stuck"), (80, "jolt")])
def test_an_alarm_names_its_channel_and_ends_when_the_signal_returns(value, cause):
    rows = waves(4000)
    rows[2000:3000, 1] = rows[2000, 1] if value is None else value
    if cause == "jolt":
        rows[2000:3000, 1] += np.random.default_rng(0).normal(size=1000)
    model, readings = watch(rows, channels=NAMES)
    (alarm,) = model.alarms
    assert (alarm.channels, alarm.cause) == (("knee",), cause)
    assert 2000 <= alarm.start <= 2010
    assert 3000 < alarm.end < 3300
    assert alarm.peak == readings.novelty.max()
    assert np.flatnonzero(readings.alarm).tolist() == list(range(alarm.start, alarm.end))


@pytest.mark.parametrize(("last_seen", "missed"), [(20, False), (200, True)])
def test_a_channel_is_missed_unless_it_was_absent_for_most_of_the_warm_up(last_seen, missed):
    rows = waves(1000)
    rows[last_seen:, 0] = np.nan
    assert watch(rows)[1].alarm[-1] == missed


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("change", ["offset", "stuck", "gone"])
def test_an_accepted_change_is_normal_and_the_next_fault_is_not(change, frozen):
    rows = waves(6000)
    rows[2000:, 0] = {"offset": rows[2000:, 0] + 30, "stuck": 1.0, "gone": np.nan}[change]
    rows[5500:, 2] += 30
    model, _ = watch(rows[:2500], channels=NAMES)
    model.learning = not frozen
    model.accept()
    model.run(rows[2500:])
    first, second = model.alarms
    assert (first.end, first.channels[0]) == (2500, "hip")
    assert (second.start, second.channels[0]) == (5500, "ankle")


@pytest.mark.parametrize(("channel", "second"), [(0, 60), (1, 20), (1, np.nan)])
def test_a_new_event_in_a_standing_alarm_is_an_onset(channel, second):
    rows = waves(4000)
    rows[2000:, 0] += 30
    rows[3500:, channel] += second
    _, readings = watch(rows)
    assert readings.alarm[2010:].all()
    assert readings.onset[2000] > 1
    assert not readings.onset[2600:3500].any()
    assert readings.onset[3500:3510].max() >= 1


@pytest.mark.parametrize(
    ("fault", "size"), [("stuck", 0), ("stuck with noise", 0), ("lagging", 0.1)]
)
def test_gait_faults_inside_the_normal_range_are_caught_in_three_strides(fault, size):
    caught = false = 0
    for case in range(20):
        model, readings = watch(gait(4150, case, fault, 4000, size))
        false += readings.alarm[:4000].mean() / 20
        if readings.alarm[4000:].any():
            caught += f"channel_{case % 6}" in model.alarms[-1].channels
    assert caught >= 18
    assert false <= 0.001


@pytest.mark.parametrize("seed", range(3))
def test_a_wrong_order_is_caught_by_the_sequence_layer_alone(seed):
    rows, starts = work_cell(seed, [(0, 1, 2)] * 40 + [(0, 2, 1)] * 40 + [(0, 1, 2)] * 5)
    model, readings = watch(rows)
    assert readings.alarm[starts[42] : starts[80]].mean() > 0.95
    assert not readings.alarm[starts[20] : starts[40]].any()
    assert set(model.alarms[-1].channels) == set(model.channels)
    assert (model.alarms[-1].cause, readings.alarm[-1]) == ("sequence", False)
    assert not watch(rows, config=StreamConfig(sequence_nodes=0))[1].alarm[starts[40] :].any()


def test_false_alarms_follow_the_budget():
    rows = np.random.default_rng(0).standard_t(4, (180_000, 2))  # Five hours, with heavy tails.
    counts = [
        len(watch(rows, rate=10, config=StreamConfig(false_alarms_per_hour=budget))[0].alarms)
        for budget in (0.2, 2, 60)
    ]
    assert counts[0] <= 2
    assert counts[1] <= 10
    assert 10 <= counts[2] <= 300


def test_slow_drift_raises_no_alarm():
    ticks = np.arange(60_000)[:, None]
    walk = np.random.default_rng(0).normal(size=ticks.shape).cumsum(axis=0)
    assert not watch(np.hstack([waves(60_000) + ticks / 2000, ticks, walk]))[0].alarms


def test_only_the_latest_alarms_are_kept():
    rows = waves(8000)
    rows[1000::1000] = 1000
    model, _ = watch(rows, config=StreamConfig(alarms_kept=3))
    assert [alarm.start for alarm in model.alarms] == [5000, 6000, 7000]


def test_the_arms_other_joints_are_unfamiliar_when_they_first_move(data, tmp_path):
    from hsom_ros.replay.run import replay

    bag = data / "bags/ros1_wx200_joint_states.bag"
    _, summary = replay(bag, out=tmp_path, picture=False)
    assert summary["alarms"] == []
    assert any(102 < span["start"] < 104 for span in summary["unfamiliar"])


@pytest.mark.parametrize("start", [500, 5000])
@pytest.mark.parametrize(("size", "length"), [(65535, 5), (65535, 500), (1e9, 50)])
def test_a_burst_of_garbage_hides_no_later_onset(start, size, length):
    ticks = np.arange(10_100)
    rows = np.c_[np.sin(ticks * 0.1), np.cos(ticks * 0.1)]
    rows += np.random.default_rng(length).normal(0, 0.01, rows.shape)
    rows[start : start + length, 0] = size
    rows[10_000:, 0] += 0.5
    onset = StreamModel(2, rate=100).run(rows).onset
    assert not onset[7000:10_000].any() and onset[10_000:].max() > 2
