"""`StreamModel.fit`, and what a fitted model answers."""

import logging

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from stream_signals import assert_same_readings

from hsom_ros import InputError, Status, StreamConfig, StreamModel, load

RATE = 10
MINUTE = 60 * RATE
CHANNELS = ("goal", "speed", "current")
each_seed = pytest.mark.parametrize("seed", range(3))


def wander(random, shape):
    """Smooth, with a deviation near 1, and no rhythm to predict it by."""
    once = lfilter([0.2], [1, -0.8], random.normal(size=shape), axis=0)
    return 4.2 * lfilter([0.2], [1, -0.8], once, axis=0)


def motor(minutes, seed):
    """A speed that follows its goal, and a current that follows the speed."""
    random = np.random.default_rng(seed)
    goal = np.tanh(wander(random, minutes * MINUTE))
    rows = np.column_stack([goal, 2 * goal, 3 + goal])
    return rows + random.normal(0, [0, 0.04, 0.02], rows.shape)


def days(seed=0, minutes=4):
    return [motor(minutes, [seed, day]) for day in range(4)]


def new_model(**arguments):
    return StreamModel(3, rate=RATE, channels=CHANNELS, **arguments)


def said(caplog, model, runs):
    with caplog.at_level(logging.INFO, "hsom_ros"):
        model.fit(runs)
    return [(r.levelno, r.message) for r in caplog.records if r.name.endswith("stream.model")]


def test_it_says_what_it_learned_from_and_what_that_can_support(caplog):
    model = new_model()
    assert model.training is None
    assert said(caplog, model, [motor(minutes, minutes) for minutes in (3, 4, 5)]) == [
        (logging.INFO, "Learned 12.0 minutes in 3 runs."),
        (
            logging.INFO,
            "That much can vouch for 15 false alarms an hour. "
            "The limits are extrapolated to 1, which takes 3 h to confirm.",
        ),
    ]
    training = model.training
    assert (training.seconds, training.unlike, training.still) == ([180, 240, 300], [""] * 3, [])
    assert training.supported_false_alarms_per_hour == 15
    assert (model.ticks, model.learning, model.warming_up) == (12 * MINUTE, False, False)


def test_it_tells_of_too_few_runs_and_of_channels_that_never_changed(caplog):
    model, rows = new_model(config=StreamConfig(false_alarms_per_hour=200)), motor(1, 0)
    rows[:, 1:] = 5, np.nan
    assert [sentence for _, sentence in said(caplog, model, rows)] == [
        "Learned 60 s in 1 run.",
        "That much can vouch for 180 false alarms an hour.",
        "Three or more runs from different days would show how days differ.",
        "speed and 1 more never changed, and cannot be judged.",
    ]
    assert model.training.still == ["speed", "current"]


def test_a_healthy_run_is_normal_from_its_first_tick():
    assert (new_model().fit(days()).run(motor(1, 9)).status == Status.NORMAL).all()


@each_seed
@pytest.mark.parametrize("fault", ["noisy", "offset"])
def test_a_run_that_is_unlike_the_rest_is_named_with_its_channel(caplog, fault, seed):
    model, runs = new_model(), days(seed)
    noise = np.random.default_rng(seed).normal(0, 0.2, len(runs[seed]))
    runs[seed][:, 2] += {"noisy": noise, "offset": 1}[fault]
    (warning,) = (text for level, text in said(caplog, model, runs) if level == logging.WARNING)
    assert warning.startswith(f"Run {seed + 1} is unlike the others, most of all in current.")
    assert model.training.unlike == ["current" * (run == seed) for run in range(4)]


def with_value(rows, where, value):
    rows[where] = value
    return rows


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        (None, "an array of"),
        ("monday_bag", "an array of"),
        ([], "has 0 samples"),
        (motor(1, 0)[:50], "too short: it has 50 samples, and needs 100"),
        ([motor(1, 0), motor(1, 1)[:4]], "Run 2 is too short: it has 4 samples"),
        ([motor(1, 0), np.full((MINUTE, 3), np.nan)], "Run 2 is too short: it has 0 samples"),
        (motor(1, 0)[:, :2], "shape"),
        ([motor(1, 0), motor(1, 1).T], "shape"),
        ([[["a", "b", "c"]] * MINUTE], "numbers"),
        ([[[1, 2, 3], [1, 2]] * MINUTE], "not all of one length"),
        (with_value(motor(1, 0), (7, 1), np.inf), "speed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_runs_are_refused_and_change_nothing(runs, cause):
    model, other = (new_model().fit(motor(1, 0)) for _ in range(2))
    with pytest.raises(InputError, match=cause):
        model.fit(runs)
    assert model.describe() == other.describe()
    assert_same_readings(model.run(motor(1, 1)), other.run(motor(1, 1)))


@pytest.mark.parametrize(
    ("count", "form"),
    [
        (1, lambda runs: runs[0]),
        (1, lambda runs: runs[0].tolist()),
        (1, lambda runs: pd.DataFrame(runs[0])),
        (3, np.array),
        (3, iter),
    ],
    ids=["array", "rows", "table", "stack", "iterator"],
)
def test_runs_may_come_in_any_form_and_are_left_untouched(count, form):
    runs = days(minutes=1)[:count]
    model, other = new_model().fit(form(runs)), new_model().fit(runs)
    assert_same_readings(model.run(motor(1, 9)), other.run(motor(1, 9)))
    np.testing.assert_array_equal(runs, days(minutes=1)[:count])


def test_a_second_fit_replaces_what_was_healthy():
    rewired = [run * [1, -1, 1] for run in days()]
    model = new_model().fit(days()).fit(rewired)
    assert not model.run(motor(2, 9) * [1, -1, 1]).alarm.any()
    assert model.run(motor(1, 10)).alarm[-1]


@pytest.mark.parametrize(
    ("commands", "cause"),
    [(["gaol"], "'gaol'"), ([0], "not among"), (CHANNELS, "nothing to judge")],
)
def test_bad_commands_are_refused(commands, cause):
    with pytest.raises(InputError, match=cause):
        new_model(commands=commands)


@pytest.mark.parametrize("fault", ["offset", "stuck", "missing"])
def test_a_command_is_never_blamed(fault):
    rows = motor(3, 9)
    ill = rows[MINUTE:, 0]
    ill[:] = {"offset": 0.3 + 0.6 * ill, "stuck": 0.37, "missing": np.nan}[fault]
    plain, told = new_model().fit(days()), new_model(commands=["goal"]).fit(days())
    plain.run(rows)
    assert plain.alarms[0].channels[0] == "goal"
    assert not told.run(rows).deviations[:, 0].any()
    assert not any("goal" in alarm.channels for alarm in told.alarms)


@each_seed
def test_a_command_explains_the_other_channels(seed):
    """The speed is that of another day: normal by itself, but not what was asked for."""
    rows = motor(3, 9)[:, :2]
    rows[MINUTE:, 1] = motor(2, 10)[:, 1]
    told = StreamModel(2, rate=RATE, channels=CHANNELS[:2], commands=["goal"])
    alarm = told.fit([run[:, :2] for run in days(seed)]).run(rows).alarm
    assert not alarm[:MINUTE].any() and alarm[MINUTE + 10 * RATE :].all()
    assert [each.channels for each in told.alarms] == [("speed",)]
    alone = StreamModel(1, rate=RATE).fit([run[:, 1:2] for run in days(seed)])
    assert not alone.run(rows[:, 1]).alarm[2 * MINUTE :].any()


@each_seed
@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize("fault", ["offset", "weak"])
def test_expected_does_not_follow_a_fault_and_deviations_point_to_it(fault, learning, seed):
    model, healthy = new_model(commands=["goal"]).fit(days(seed)), motor(5, 9)
    model.learning, rows = learning, healthy.copy()
    ill = rows[MINUTE:, 1]
    ill[:] = {"offset": ill + 1, "weak": ill / 2}[fault]
    readings = model.run(rows)
    errors, size = np.abs(readings.expected - healthy)[:, 1], np.abs(rows - healthy)[MINUTE:, 1]
    assert errors[RATE:MINUTE].mean() < 0.1
    assert errors[-MINUTE:].mean() < size.mean() / 4
    assert 0 < readings.deviations[:MINUTE].max() < 1
    assert np.median(readings.deviations[-MINUTE:, 1]) >= 1
    assert readings.deviations[-MINUTE:].mean(axis=0).argmax() == 1


def test_expected_fills_in_a_missing_channel():
    healthy = motor(2, 9)
    readings = new_model().fit(days()).run(with_value(healthy.copy(), np.s_[MINUTE:, 1], np.nan))
    assert np.abs(readings.expected - healthy)[MINUTE + RATE :, 1].mean() < 0.2


def test_a_gap_that_healthy_runs_have_too_is_blindness_and_no_alarm():
    gap = np.s_[MINUTE : MINUTE + 20 * RATE]
    rows = with_value(motor(2, 9), gap, np.nan)
    status = new_model().fit([with_value(run, gap, np.nan) for run in days()]).run(rows).status
    assert (status[gap][3 * RATE :] == Status.BLIND).all()
    assert (status[[gap.start - 1, -1]] == Status.NORMAL).all()
    assert Status.ALARM not in status
    assert new_model().fit(days()).run(rows).alarm[gap][3 * RATE :].all()


@pytest.mark.parametrize("joint", [0, 17, 29])
def test_a_wide_model_names_a_channel_that_no_longer_fits_the_others(joint):
    """The names come field by field, as a JointState's do, so a joint's lie far apart."""

    def joints(minutes, seed):
        random = np.random.default_rng(seed)
        speeds = np.tanh(wander(random, (minutes * MINUTE, 30)))
        rows = np.hstack([speeds, 2 * speeds, 1 - speeds])
        return rows + random.normal(0, 0.02, rows.shape)

    fields = "speed", "effort", "current"
    names = [f"/arm.joint_{index}.{field}" for field in fields for index in range(30)]
    model = StreamModel(90, rate=RATE, channels=names).fit([joints(3, day) for day in range(4)])
    rows = joints(2, 9)
    rows[MINUTE:, 30 + joint] = joints(1, 10)[:, 30 + joint]  # Normal, but for the others.
    alarm = model.run(rows).alarm
    assert not alarm[:MINUTE].any() and alarm[MINUTE + 10 * RATE :].all()
    assert model.alarms[0].channels[0] == f"/arm.joint_{joint}.effort"


@pytest.mark.parametrize("learning", [False, True])
def test_a_fitted_model_opens_as_it_was_saved(tmp_path, learning):
    model, rows = new_model(commands=["goal"]).fit(days()), motor(3, 9)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (loaded.training, loaded.commands, loaded.learning) == (model.training, ("goal",), False)
    model.learning = loaded.learning = learning
    rows[2 * MINUTE :, 2] += 1
    assert_same_readings(loaded.run(rows), model.run(rows))
    assert loaded.alarms == model.alarms != []


@pytest.mark.parametrize("spacing", [2, 3, 10])
@pytest.mark.parametrize("way", ["fit", "no options"])
def test_a_channel_that_always_comes_with_gaps_is_judged(way, spacing):
    def sparse(rows):
        return with_value(rows, np.s_[np.arange(len(rows)) % spacing > 0, 2], np.nan)

    model, rows = new_model(), sparse(motor(3, 9))
    model.fit(map(sparse, days())) if way == "fit" else model.run(sparse(motor(10, 0)))
    model.begin_again()
    rows[2 * MINUTE :, 2] += 10
    status = model.run(rows).status
    assert status[: 2 * MINUTE].max() < Status.ALARM
    assert (status[2 * MINUTE + 10 * RATE :] == Status.ALARM).all()


def test_after_one_long_healthy_gap_a_dead_sensor_is_blindness_and_then_an_alarm():
    runs = days()
    runs[0][MINUTE : 2 * MINUTE, 2] = np.nan
    status = new_model().fit(runs).run(with_value(motor(5, 9), np.s_[RATE:, 2], np.nan)).status
    assert (status[MINUTE + 5 * RATE : 3 * MINUTE] == Status.BLIND).all()
    assert (status[3 * MINUTE + 5 * RATE :] == Status.ALARM).all()


@pytest.mark.parametrize("ending", ["still", "gone", "never there"])
def test_however_a_run_ends_it_raises_no_alarm_itself(ending):
    runs = days()
    last = 0 if ending == "never there" else 3 * MINUTE
    runs[1][last:, 2] = runs[1][last, 2] if ending == "still" else np.nan
    model = new_model().fit(runs)
    assert not model.run(runs[1]).alarm.any()
    assert ending != "never there" or model.training.unlike == ["", "current", "", ""]


@pytest.mark.parametrize(("goal", "status"), [(1e-9, Status.NORMAL), (0.5, Status.UNFAMILIAR)])
def test_a_new_command_excuses_no_gross_fault(goal, status):
    def with_command(rows, value=0.0):
        return np.column_stack([rows, np.full(len(rows), value)])

    model = StreamModel(4, rate=RATE, commands=["channel_3"]).fit(map(with_command, days()))
    assert model.run(with_command(motor(1, 9), goal)).status[-1] == status
    assert model.run(with_command(np.add(motor(1, 10), [0, 100, 0]), goal)).alarm[3 * RATE :].all()


@pytest.mark.parametrize("runs", [1, 4])
def test_a_gross_fault_that_is_there_from_the_first_sample_is_caught_in_seconds(runs):
    alarm = new_model().fit(days()[:runs]).run(np.add(motor(1, 9), [0, 0, 4])).alarm
    assert alarm[4 * RATE :].all()


def test_a_channel_that_spoke_only_at_first_does_not_blind_a_new_model():
    status = new_model().run(with_value(motor(2, 0), np.s_[5 * RATE :, 2], np.nan)).status
    assert status[-1] == Status.NORMAL


def test_expected_keeps_a_rhythm_that_is_quicker_than_the_frames():
    rows = np.sin(np.arange(12_000)[:, None] * [0.3, 0.6])
    readings = StreamModel(2, rate=200).fit(rows[:9000]).run(rows[9000:])
    assert np.abs(readings.expected - rows[9000:])[200:].max() < 0.3
