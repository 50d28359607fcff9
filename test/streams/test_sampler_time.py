"""Topics onto one clock."""

import json

import numpy as np
import pytest
from messages import EPOCH, Sampled, make, ns, steady, wrench

from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.sampler import Sampler

A, B = "/a.wrench.force.x", "/b.wrench.force.x"


def counting(topic, stamps, received=None):
    """Messages whose value is their number, so that a repeat or a skip shows."""
    received = stamps if received is None else received
    return [(topic, r, wrench(s, i)) for i, (s, r) in enumerate(zip(stamps, received, strict=True))]


def clock(count, rate=100, start=EPOCH):
    return start + np.arange(count) / rate


def push(sampler, events):
    return [sampler.push(t, m.__msgtype__, m, ns(received)) for t, received, m in events]


def test_a_loop_is_one_seam_a_lap_and_one_notice():
    got = Sampled(counting("/a", np.tile(clock(300), 3), clock(900)))
    assert got[A].tolist() == list(range(900))
    assert got.seams == [300, 600]
    assert np.allclose(np.diff(got.times), 0.01, atol=1e-4)
    assert len(got.said) == 1 and "jumped back" in got.said[0]


def test_five_stamps_with_a_jump_back():
    got = Sampled(counting("/a", [10.0, 10.1, 10.2, 0.001, 0.1], clock(5, 10)))
    assert (got.layout.rate, got.seams, len(got.ticks)) == (pytest.approx(10, 0.01), [3], 5)


def test_a_loop_that_begins_at_stamp_zero():
    got = Sampled(counting("/a", [10.0, 10.1, 10.2, 0.0, 0.1], clock(5, 10)))
    assert (got.seams, len(got.ticks)) == ([3], 5)


def test_a_loop_shorter_than_a_second_does_not_stop_the_ticks():
    got = Sampled(counting("/a", np.tile(clock(50), 10), clock(500)))
    assert len(got.seams) == 9 and len(got.ticks) > 470


def test_a_seam_lasts_until_a_slower_topic_has_jumped_too():
    fast = counting("/a", np.tile(clock(300), 2), clock(600))
    slow = counting("/b", np.tile(clock(30, 10), 2), clock(60, 10) + 0.045)
    got = Sampled(fast + slow)
    assert got.seams == list(range(300, 306))
    assert got[B][305] == 30


@pytest.mark.parametrize("recorder_too", [False, True])
def test_a_clock_that_is_set_forward_is_a_seam_and_not_a_gap(recorder_too):
    stamps = np.append(clock(300, start=5), clock(300))
    got = Sampled(counting("/a", stamps, stamps if recorder_too else clock(600)))
    assert (len(got.ticks), got.seams) == (600, [300])
    assert got.times[-1] == pytest.approx(5.99, abs=0.01)


def test_sim_time_that_resets_is_a_seam_without_any_stamps():
    sampler = Sampler(["/a"], keep_probe=True)
    events = [
        ("/a", t, make("std_msgs/Float64", data=1.0)) for t in np.tile(clock(300, start=9), 2)
    ]
    ticks = [tick for ticks in push(sampler, events) for tick in ticks]
    assert [i for i, tick in enumerate(ticks) if tick.seam] == [300] and len(ticks) == 600


@pytest.mark.parametrize(("stamp", "fault"), [(0, "are zero"), (42, "do not keep time")])
def test_useless_stamps_give_way_to_receive_time(stamp, fault):
    got = Sampled(counting("/a", [stamp] * 300, clock(300, 20)))
    assert (got.layout.rate, len(got.ticks)) == (20, 300)
    assert len(got.said) == 1 and fault in got.said[0]


def test_repeated_and_late_stamps_are_counted_and_are_no_reset():
    stamps = np.concatenate([clock(200, 50, 1), 4 + np.array([1.0, 1.0, 0.999, 1.02])])
    got = Sampled(counting("/a", stamps, clock(204, 50)))
    counts = got.sampler.counts["/a"]
    assert (counts.messages, counts.duplicates, counts.late) == (204, 1, 1)
    assert not got.seams and np.isfinite(got.rows).all() and (np.diff(got.times) > 0).all()


def test_a_message_that_is_delivered_twice_is_one_sample():
    events = counting("/a", clock(300))
    got = Sampled(events + events)
    assert got.layout.rate == 100 and got[A].tolist() == list(range(300))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("jitter", [0.001, 0.004, 0.02])
def test_jitter_neither_repeats_nor_skips_a_sample(seed, jitter):
    delays = np.random.default_rng(seed).uniform(0, jitter, 1500)
    got = Sampled(counting("/a", np.maximum.accumulate(clock(1500) + delays)))
    assert got[A].tolist() == list(range(1500))
    assert got.layout.rate == pytest.approx(100, rel=0.03)


@pytest.mark.parametrize("burst", [2, 4, 10])
def test_bursts_keep_the_true_rate(burst):
    number = np.arange(1500)
    got = Sampled(counting("/a", EPOCH + number // burst * burst / 100 + number % burst * 1e-4))
    assert got[A].tolist() == number.tolist()
    assert got.layout.rate == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_two_topics_of_one_rate_do_not_beat(seed):
    noise = np.random.default_rng(seed).uniform(0, 0.004, (2, 1500))
    got = Sampled(counting("/a", clock(1500) + noise[0]) + counting("/b", clock(1500) + noise[1]))
    assert np.count_nonzero(np.diff(got[A][20:]) != 1) == 0
    assert np.count_nonzero(np.diff(got[B][20:]) != 1) == 0


def test_lost_samples_are_missing_and_keep_the_rest_in_place():
    events = counting("/a", clock(600))
    got = Sampled(events[:300] + events[301:400] + events[405:])
    lost = [300, *range(400, 405)]
    assert np.flatnonzero(np.isnan(got[A])).tolist() == lost
    assert (np.delete(got[A], lost) == np.delete(np.arange(600), lost)).all()
    assert got.sampler.counts["/a"].missing == 6 and not got.seams


def test_a_long_gap_is_missing_at_first_and_then_skipped():
    got = Sampled(counting("/a", np.append(clock(300), clock(300) + 3600)), longest_gap=2)
    assert (np.isnan(got[A]).sum(), got.seams) == (200, [500])
    assert got.times[500] == pytest.approx(3600, abs=0.01)


def test_mismatched_clocks_are_named_and_a_stopped_topic_goes_missing():
    got = Sampled(counting("/a", clock(1000)) + counting("/b", clock(50, 10, 42), clock(50, 10)))
    assert (got.layout.rate, len(got.ticks)) == (100, 1000)
    assert got[B][255] == 25 and got[B][500] == 49 and np.isnan(got[B][505:]).all()
    assert "different clocks" in got.said[0] and "/b fell silent at 4.9 s" in got.said[1]
    assert got.sampler.stale == ["/b"] and got.sampler.diagnostics()["/b"]["stale"]


def test_other_topics_go_on_in_step_when_the_fastest_dies_and_returns():
    fast = counting("/a", clock(1000))
    got = Sampled(fast[:300] + fast[700:] + counting("/b", clock(500, 50) + 0.001))
    assert len(got.ticks) == 1000 and not got.seams
    assert np.flatnonzero(np.isnan(got[A])).tolist() == list(range(300, 700))
    assert (got[B][1:] == np.arange(999) // 2).all()


def test_a_recorder_that_stalls_loses_nothing():
    stalled = np.where((clock(600) > EPOCH + 2) & (clock(600) < EPOCH + 4), EPOCH + 4, clock(600))
    both = counting("/b", clock(600)[::2], stalled[::2]) + counting("/a", clock(600), stalled)
    assert Sampled(both)[A].tolist() == list(range(600))


def test_a_slow_simulator_runs_at_the_rate_of_its_stamps():
    got = Sampled(counting("/a", clock(400, start=3), clock(400, 20)))
    assert (got.layout.rate, len(got.ticks)) == (100, 400)


@pytest.mark.parametrize("rate", [10, 64, 300])
def test_a_lower_rate_keeps_vibration_as_spread(rate):
    time = np.arange(4000) / 1000
    signal = time + np.where(time >= 2, np.sin(2 * np.pi * 410 * time), 0)
    got = Sampled(steady("/a", map(wrench, EPOCH + time, signal), 1000), rate=rate)
    assert len(got.ticks) == pytest.approx(4 * rate, abs=1)
    quiet = slice(2 * rate - 1)
    assert np.allclose(np.diff(got[A][quiet]), 1 / rate, rtol=0.03)
    assert got[f"{A}.spread"][quiet].max() < 0.03
    assert got[f"{A}.spread"][2 * rate + 1 :].mean() == pytest.approx(0.68, abs=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_under_loss_jitter_and_repeats_each_sample_lands_on_its_own_tick(seed):
    random = np.random.default_rng(seed)
    rate, count = random.choice([10, 100, 1000]), 400
    stamps = clock(count, rate) + random.uniform(0, random.choice([0, 0.05, 0.2]) / rate, count)
    received = np.maximum.accumulate(stamps + random.exponential(0.5 / rate, count))
    kept = random.random(count) > random.choice([0, 0.02, 0.1])
    kept[[0, -1]] = True
    copies = kept * random.choice([1, 2], count, p=[0.9, 0.1])
    events = [
        e for e, n in zip(counting("/a", stamps, received), copies, strict=True) for e in [e] * n
    ]
    got = Sampled(events, look=600)
    np.testing.assert_array_equal(got[A], np.where(kept, np.arange(count), np.nan))
    counts = got.sampler.counts["/a"]
    assert (counts.missing, counts.duplicates) == ((~kept).sum(), (copies == 2).sum())
    assert not got.seams


@pytest.mark.parametrize("seed", range(8))
def test_in_any_order_of_arrival_no_sample_is_used_twice_or_lost_uncounted(seed):
    random = np.random.default_rng(seed)
    delays = (random.random(500) < 0.1) * random.uniform(0, random.choice([0.02, 0.2]), 500)
    got = Sampled(counting("/a", clock(500), clock(500) + delays), look=600)
    used = got[A][np.isfinite(got[A])]
    assert len(set(used)) == len(used) >= 500 - got.sampler.counts["/a"].late
    assert len(got.ticks) == pytest.approx(500, rel=0.12) and (np.diff(got.times) > 0).all()


@pytest.mark.parametrize("seed", range(8))
def test_each_jump_of_a_clock_is_one_seam_and_costs_no_sample(seed):
    random = np.random.default_rng(seed)
    places = np.sort(random.choice(np.arange(150, 600, 50), 3, replace=False))
    leaps = np.zeros(600)
    leaps[places] = random.choice([-1, 1], 3) * 10 ** random.uniform(0.5, 8, 3)
    slow = counting("/b", clock(120, 20, 42), clock(120, 20) + 0.001)
    got = Sampled(counting("/a", clock(600) + leaps.cumsum(), clock(600)) + slow)
    assert got[A].tolist() == list(range(600))
    assert [i for i in got.seams if i - 1 not in got.seams] == places.tolist()
    assert (got[B][1:] == np.arange(599) // 5).all()
    assert got.times[-1] == pytest.approx(5.99, abs=0.02)


def test_live_each_message_makes_its_tick_at_once_after_the_look():
    sampler = Sampler(["/a"])
    made = push(sampler, counting("/a", clock(300)))
    assert not any(made[:101])
    assert [[tick.row[0] for tick in ticks] for ticks in made[101:]] == [
        [i] for i in range(101, 300)
    ]
    assert made[101][0].time == 0 and made[101][0].stamp == ns(EPOCH + 1.01)


def test_live_a_dead_sensor_makes_ticks_of_missing_values_and_can_resume():
    sampler = Sampler(["/a"])
    assert sampler.advance(ns(EPOCH - 9)) == []
    push(sampler, counting("/a", clock(300)))
    dead = [tick for now in clock(200, 10, EPOCH + 3) for tick in sampler.advance(ns(now))]
    assert len(dead) == pytest.approx(1990, abs=2) and np.isnan([t.row for t in dead]).all()
    assert sampler.stale == ["/a"]
    paused = push(sampler, counting("/a", clock(50, start=EPOCH + 3), clock(50, start=EPOCH + 23)))
    assert [ticks[-1].row[0] for ticks in paused] == list(range(50))
    assert paused[0][-1].time > dead[-1].time and not sampler.stale


def test_live_a_late_topic_is_reported_once():
    got = Sampled(counting("/a", clock(900)) + counting("/b", clock(100, start=EPOCH + 6)))
    assert got.layout.topics == ["/a"] and len(got.ticks) == 900
    assert len(got.said) == 2 and B in got.said[1]


def test_a_given_layout_gives_the_same_rows_whatever_the_receive_times():
    events = sorted(counting("/a", clock(500)) + counting("/b", clock(150, 30)), key=lambda e: e[1])
    first = Sampled(events)
    layout = Layout.from_mapping(json.loads(json.dumps(first.layout.to_mapping())))
    assert layout == first.layout
    hurried = [(topic, 5 + i * 1e-4, message) for i, (topic, _, message) in enumerate(events)]
    rows = [tick.row for ticks in push(Sampler(layout=layout), hurried) for tick in ticks]
    assert np.array_equal(rows, first.rows, equal_nan=True)


def test_a_saved_layout_keeps_its_channels_and_rate():
    saved = Sampled(counting("/a", clock(200)) + counting("/b", clock(200))).layout
    sampler = Sampler((), SamplerConfig(rate=100), saved=saved, keep_probe=True)
    events = counting("/b", clock(2000, 200)) + counting("/a", clock(200, start=EPOCH + 8))
    rows = np.array([t.row for ts in push(sampler, sorted(events, key=lambda e: e[1])) for t in ts])
    assert sampler.layout.names == saved.names and rows.shape == (1000, 12)
    assert rows[:, 6] == pytest.approx(np.arange(1000) * 2 + 0.5, abs=1)
    assert np.isnan(rows[:800, 0]).all() and np.isfinite(rows[802:, 0]).all()


def grown(events, specs, **options):
    """Return a growing sampler and its ticks, with late channels let in as they are found."""
    sampler, ticks = Sampler(specs, growing=True, **options), []
    for event in sorted(events, key=lambda event: event[1]):
        ticks += next(iter(push(sampler, [event])))
        sampler.grow(round(event[1] * 1e9), lambda layout: True)
    return sampler, ticks


def test_a_late_topic_joins_after_the_others_and_costs_them_no_tick():
    events = counting("/b", clock(1500)) + counting("/a", clock(2000, 400, start=EPOCH + 10))
    sampler, ticks = grown(events, ["/a", "/b"])
    names = sampler.layout.names
    assert (names[0][:2], names[6][:2], sampler.layout.rate) == ("/b", "/a", 100)
    assert names[12] == f"{names[6]}.spread"
    assert set(np.diff([tick.row[0] for tick in ticks])) == {1}
    assert np.diff([tick.row[6] for tick in ticks[-300:]]) == pytest.approx(4, abs=1)
    assert not any(tick.seam for tick in ticks)


@pytest.mark.parametrize(("early", "rate"), [("/battery", 1), ("/cmd_vel", 20)])
def test_a_slow_topic_or_a_command_does_not_set_the_rate_of_a_late_sensor(early, rate):
    events = counting(early, clock(20 * rate, rate)) + counting("/a", clock(600, start=EPOCH + 14))
    assert grown(events, [early, "/a"])[0].layout.rate == 100


def test_a_saved_models_fast_topic_may_come_after_a_slow_one():
    saved = Sampled(counting("/a", clock(1000)) + counting("/b", clock(10, 1))).layout
    events = counting("/b", clock(20, 1)) + counting("/a", clock(600, start=EPOCH + 14))
    _, ticks = grown(events, (), saved=saved)
    assert [tick.row[0] for tick in ticks[-600:]] == list(range(600))
