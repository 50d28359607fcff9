"""Inputs that are too large, spoilt, oddly named or from another robot."""

import errno

import numpy as np
import pytest
from messages import EPOCH, Sampled, joints, make, ns, steady, wrench, write_bag

from benchmarks.stress.stream_fuzz import TARGETS, is_text, try_case
from benchmarks.stress.stream_limits import QUICK, gap, read
from hsom_ros import InputError, Status, StreamModel
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.recording import open_recording
from hsom_ros.streams.sampler import Sampler

NASTY = "\x1b[2J\n\u202ex"


@pytest.mark.parametrize("case", QUICK)
def test_past_a_limit_comes_a_refusal_that_names_it(tmp_path, case):
    write, words = QUICK[case]
    assert words in read(write(tmp_path))


def test_a_gap_of_years_makes_no_ticks(tmp_path):
    assert read(gap(tmp_path, 1e9)) == "100 ticks"


@pytest.mark.parametrize("target", TARGETS)
def test_spoilt_input_is_read_or_refused_in_one_line(target):
    assert any([try_case(target, seed) for seed in range(15)])  # noqa: C419


@pytest.mark.parametrize(
    ("target", "seed"), [("gathering", 625), ("tables", 2090), ("clocks", 1809)]
)
def test_what_the_fuzzer_found_is_read(target, seed):
    assert try_case(target, seed)


def test_a_full_temporary_disk_is_named(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("hsom_ros.streams.disk_cache.DiskCache.add", full)
    assert "TMPDIR" in read(gap(tmp_path, 1))


def test_names_stay_text_in_every_sentence(tmp_path):
    messages = [joints(0, [NASTY], [1], effort=[np.nan])] * 9
    bag = write_bag(tmp_path / "in", steady(f"/{NASTY}", messages))
    (tmp_path / "in.csv").write_text("\x1b[2Jtime,\x1b[2Ja\u202e\n0,1\n1,\x1b\n2,3\n3,1\n")
    for path in bag, tmp_path / "in.csv":
        with open_recording(path) as recording:
            lines = recording.layout.describe() + recording.notices.history
        with pytest.raises(InputError) as refusal:
            open_recording(path, ["/unlike_any_of_them"])
        assert all(map(is_text, [*lines, str(refusal.value)]))
        assert r"\x1b" in lines[1] and r"\x1b" in lines[2]


def arm(names="abc", rate=100, topic="/j"):
    return steady(topic, [joints(0, names, np.ones(len(names)))] * 200, rate)


def number(kind):
    return steady("/n", [make(kind, data=1.0)] * 200)


def force(rate=100):
    return steady("/w", [wrench(EPOCH + i / rate, 1) for i in range(200)], rate)


def carry_on(learned, events, live, folder, **settings):
    """Return the notices of a model's layout that meets `events`."""
    saved, config = Sampled(learned).layout, SamplerConfig(**settings)
    events = sorted(events, key=lambda event: event[1])
    if not live:
        with open_recording(write_bag(folder / "in", events), (), config, saved=saved) as recording:
            return recording.notices.history
    sampler = Sampler(sorted({*saved.specs, *(e[0] for e in events)}), config, saved=saved)
    for topic, received, message in events:
        sampler.push(topic, message.__msgtype__, message, ns(received))
    sampler.finish()
    return sampler.notices.history


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize(
    ("learned", "given", "words"),
    [
        (arm(), arm(topic="/other"), "are not in this input"),
        (arm(), arm("abx"), r"lacks the model's /j.c.position, and has /j.x.position instead"),
        (arm(), arm(rate=500), "at 100 Hz, but here it comes at 500 Hz"),
        (number("std_msgs/Float64"), number("std_msgs/Float32"), "here it is std_msgs/Float32"),
    ],
)
def test_another_robot_is_refused_with_the_cause(tmp_path, learned, given, words, live):
    with pytest.raises(InputError, match=words):
        carry_on(learned, given, live, tmp_path)


@pytest.mark.parametrize("live", [True, False])
def test_the_same_robot_with_a_dead_sensor_or_a_slightly_other_rate_is_not(tmp_path, live):
    said = carry_on(arm() + force(), force(rate=110), live, tmp_path)
    assert "/j.a.position" in said[0] and "count as missing" in said[0]


def test_a_slower_source_is_refused_in_a_recording_and_judged_live(tmp_path):
    with pytest.raises(InputError, match="--rate 100"):
        carry_on(force(), force(rate=25), False, tmp_path)
    assert not carry_on(force(), force(rate=25), True, tmp_path)


def test_a_recording_that_lacks_most_of_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="lacks 6 of the model's 9"):
        carry_on(arm() + force(), arm(), False, tmp_path)


def test_another_rate_is_resampled_only_to_the_models_own(tmp_path):
    assert not carry_on(force(), force(rate=400), True, tmp_path, rate=100)
    with pytest.raises(InputError, match="cannot run at 10 Hz"):
        carry_on(force(), force(), True, tmp_path, rate=10)


def swing(rate, seconds, fault=np.inf):
    times = np.arange(seconds * rate) / rate
    positions = np.c_[np.sin(3 * times) + (times > fault), np.cos(3 * times)]
    positions += np.random.default_rng(rate).normal(0, 0.005, positions.shape)
    return steady(
        "/j", [joints(EPOCH + t, "ab", p) for t, p in zip(times, positions, strict=True)], rate
    )


@pytest.mark.parametrize("rate", [20, 33, 60, 80, 125])
def test_a_source_at_another_rate_is_judged_and_raises_no_false_alarm(tmp_path, rate):
    learned = Sampled(swing(100, 60))
    model = StreamModel(2, rate=100).fit(learned.rows)
    bag, layout = write_bag(tmp_path / "in", swing(rate, 30, fault=25)), learned.layout
    for _ in range(2):  # A checkpoint holds the layout of its own run.
        with open_recording(bag, (), SamplerConfig(rate=100), saved=layout) as recording:
            rows = np.concatenate([block.rows for block in recording.blocks()])
        layout = Layout.from_mapping(recording.layout.to_mapping())
    assert abs(len(rows) - 3000) < 6
    status = model.run(rows).status
    assert set(status[:2490]) <= {Status.NORMAL, Status.UNFAMILIAR}
    assert (status[2700:] == Status.ALARM).all()


def test_a_model_that_learned_repeats_goes_on_getting_them(tmp_path):
    learned = Sampled(swing(20, 5), rate=100)
    with open_recording(
        write_bag(tmp_path / "in", swing(20, 5)), saved=learned.layout
    ) as recording:
        rows = np.concatenate([block.rows for block in recording.blocks()])
    assert np.isfinite(rows).all() and (rows == learned.rows).all()


@pytest.mark.parametrize(
    ("header", "step", "words"),
    [
        ("t,Hip,knee\ns,rad,Nm", 0.1, None),
        ("t,hip,knee", 0.1, None),
        ("t,hip,knee\ns,deg,N m", 0.1, "hip in rad, but here it is in deg"),
        ("t,hip,ankle", 0.1, "lacks the model's knee"),
        ("t,hip,knee", 0.01, "at 10 Hz, but here it comes at 100 Hz"),
    ],
)
def test_a_table_must_have_the_models_columns_units_and_rate(tmp_path, header, step, words):
    model = StreamModel(2, rate=10, channels=["hip", "knee"], units=["rad", "N m"])
    rows = (f"{i * step:.2f},{i % 3},{i % 5}" for i in range(30))
    (path := tmp_path / "in.csv").write_text("\n".join([header, *rows]))
    if words:
        with pytest.raises(InputError, match=words):
            open_recording(path, saved=Layout.of_model(model))
    else:
        with open_recording(path, saved=Layout.of_model(model)) as recording:
            assert next(recording.blocks()).rows[4].tolist() == [1, 4]


@pytest.mark.parametrize("layout", [{}, 3, Sampled(arm()).layout.to_mapping()])
def test_a_models_damaged_layout_is_refused(layout):
    model = StreamModel(1)
    model.notes["layout"] = layout
    with pytest.raises(InputError, match="damaged"):
        Layout.of_model(model)
