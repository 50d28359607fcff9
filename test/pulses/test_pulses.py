import numpy as np
import pytest

from hsom_ros import InputError
from hsom_ros.pulses import PulseDecoder, PulseEncoder


def random_joints(seed):
    rng = np.random.default_rng(seed)
    lower = rng.uniform(-3, 3, 1 + seed)
    return rng, lower, lower + rng.uniform(0.01, 5, lower.size)


@pytest.mark.parametrize("seed", range(8))
def test_the_count_of_pulses_follows_the_sum_of_the_values(seed):
    rng, lower, upper = random_joints(seed)
    places = rng.uniform(-0.2, 1.2, (500, lower.size))
    pulses = PulseEncoder(lower, upper).run(lower + places * (upper - lower))
    assert np.abs((pulses - places.clip(0, 1)).cumsum(axis=0)).max() <= 0.5 + 1e-9


@pytest.mark.parametrize(
    ("smoothing", "period", "bound"), [(4, 200, 0.298), (8, 500, 0.169), (32, 5000, 0.051)]
)
def test_the_codec_follows_a_sine_within_its_bound(smoothing, period, bound):
    assert bound == pytest.approx(1 / smoothing + np.pi * (smoothing - 1) / period, abs=1e-3)
    sine = 0.5 + 0.5 * np.sin(2 * np.pi * np.arange(3 * period) / period)
    decoder = PulseDecoder(0, 1, max_speed=10, rate=10, smoothing=smoothing)
    decoder.start(sine[0])
    assert np.abs(decoder.run(PulseEncoder(0, 1).run(sine)).ravel() - sine).max() < bound


@pytest.mark.parametrize("seed", range(8))
def test_targets_keep_to_the_range_and_the_speed(seed):
    rng, lower, upper = random_joints(seed)
    speed = rng.uniform(0.1, 3, lower.size)
    decoder = PulseDecoder(lower, upper, speed, rate=20, smoothing=rng.uniform(1, 5))
    targets = [rng.uniform(lower - speed / 20, upper + speed / 20)]
    decoder.start(targets[0])
    for pulses in rng.integers(0, 2, (30, lower.size)):
        targets += [decoder.step(pulses) for _ in range(rng.integers(1, 20))]
        targets.append(decoder.hold(rng.choice([-9, 9, np.nan, np.inf, 0], lower.size)))
    assert ((lower <= targets[1:]) & (targets[1:] <= upper)).all()
    assert (np.abs(np.diff(targets, axis=0)) <= speed / 20 + 1e-12).all()


def test_run_gives_what_step_gives():
    rng, lower, upper = random_joints(3)
    values = rng.uniform(lower, upper, (50, lower.size))
    encoders = [PulseEncoder(lower, upper) for _ in range(2)]
    decoders = [PulseDecoder(lower, upper, 2, 10) for _ in range(2)]
    for decoder in decoders:
        decoder.start(values[0])
    stepped = [decoders[0].step(encoders[0].step(row)) for row in values]
    np.testing.assert_array_equal(stepped, decoders[1].run(encoders[1].run(values)))


def test_an_early_tick_moves_less_and_a_late_one_no_more():
    decoder = PulseDecoder(0, 10, max_speed=1, rate=10)
    decoder.start(5)
    assert [decoder.step(1, share)[0] for share in (0.5, 7)] == pytest.approx([5.05, 5.15])


def test_a_hold_goes_to_the_measured_position_if_it_is_known():
    decoder = PulseDecoder([0, 0], [1, 1], max_speed=1, rate=10)
    decoder.start([0.5, 0.5])
    decoder.step([1, 1])
    assert decoder.hold([0.57, np.nan]) == pytest.approx([0.57, 0.6])


@pytest.mark.parametrize("position", [1.2, -0.2, np.nan, np.inf])
def test_there_are_no_targets_without_a_position_near_the_range(position):
    decoder = PulseDecoder([0, 0], [1, 1], max_speed=1, rate=10)
    with pytest.raises(InputError, match=r"Joint 1 is at .* outside its limits of 0 to 1"):
        decoder.start([0.5, position])
    with pytest.raises(InputError, match="Call start"):
        decoder.step([1, 1])


def test_bad_input_is_refused_and_changes_nothing():
    encoder, decoder = PulseEncoder(0, 1), PulseDecoder(0, 1, max_speed=1, rate=10)
    decoder.start(0.5)
    with pytest.raises(InputError, match="Channel 0 is nan"):
        encoder.run([0.25, np.nan])
    with pytest.raises(InputError, match="A pulse is 0 or 1, not nan"):
        decoder.run([1, np.nan])
    assert encoder.run([0.25, 0.25]).ravel().tolist() == [0, 1]
    assert decoder.step(0) == pytest.approx([0.4])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((1, 0, 1, 10), "lower one first"),
        ((0, np.inf, 1, 10), "must be finite"),
        (([0, 0], 1, 1, 10), "one number a joint"),
        ((0, 1, 0, 10), "max_speed must be"),
        ((0, 1, [1, 2], 10), "max_speed must be"),
        ((0, 1, 1, np.nan), "rate must be"),
        ((0, 1, 1, 10, 0.5), "smoothing must be"),
    ],
)
def test_bad_limits_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        PulseDecoder(*arguments)
