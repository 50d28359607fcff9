"""The tick protocol, with no ROS."""

import numpy as np
import pytest

from hsom_ros.common.errors import RunFailed
from hsom_ros.core.flags import RESET
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.runtime.membership import ACTIVE, INACTIVE, WAITING, Heartbeat
from hsom_ros.runtime.packet import Packet
from hsom_ros.runtime.shards import Shard, pack_shard, unpack_shard
from hsom_ros.runtime.synchronizer import Synchronizer
from hsom_ros.runtime.watchdog import Watchdog


def packet(tick, run=1, size=1):
    return Packet(run, tick, 0, 0.0, np.zeros(size))


def recording_join(topics, lossless):
    computed = []

    def compute(*packets):
        computed.append((packets[0].tick, packets[0].flags))
        return [("out", packets[0])]

    return Synchronizer(dict.fromkeys(topics, 1), compute, lossless=lossless), computed


GRAPHS = [
    TigerConfig(steps=200, thesis={"random_steps": 50}),
    TigerConfig(steps=200, agent="temporal", thesis={"random_steps": 50}),
    TigerConfig(steps=200, agent="event", noise=0.1),
    CrawlerConfig(steps=20, out=""),
]


@pytest.mark.parametrize("seed", range(8))
def test_any_order_loss_or_repeat_gives_the_same_trace_and_model(tmp_path, seed):
    rng = np.random.default_rng(seed)
    config = GRAPHS[seed % len(GRAPHS)].overridden({"seed": seed, "resend": 0.001})
    graph = build_graph(config.overridden({"trace": str(tmp_path / "calm.csv")}))
    graph.run_locally()
    calm = graph.stages

    stages = build_graph(config.overridden({"trace": str(tmp_path / "rough.csv")})).stages
    in_flight = []

    def send(replies):
        for topic, sent in replies:
            for stage in (stage for stage in stages if topic in stage.inputs):
                in_flight.extend([(stage, topic, sent)] * rng.choice(3, p=[0.03, 0.82, 0.15]))

    while not stages[0].finished:
        if in_flight:
            stage, topic, sent = in_flight.pop(rng.integers(len(in_flight)))
            send(stage.receive(topic, sent))
        else:
            send(stages[0].poll())
    stages[0].close()
    assert (tmp_path / "rough.csv").read_bytes() == (tmp_path / "calm.csv").read_bytes()
    for name, array in calm[0].model.arrays().items():
        assert array.tobytes() == stages[0].model.arrays()[name].tobytes(), name


@pytest.mark.parametrize("seed", range(20))
def test_a_stream_computes_no_tick_twice_and_accounts_for_every_one(seed):
    rng, topics = np.random.default_rng(seed), "abc"[: 1 + seed % 3]
    sent = [
        (tick, topic) for tick in range(200) for topic in topics for _ in range(rng.integers(3))
    ]
    join, computed = recording_join(topics, lossless=False)
    for tick, topic in sorted(sent, key=lambda each: each[0] + rng.normal(0, seed / 10)):
        join.receive(topic, packet(tick))
    ticks = [tick for tick, _ in computed]
    assert ticks == sorted(set(ticks))
    assert all((tick, topic) in sent for tick in ticks for topic in topics)
    assert [flags == RESET for _, flags in computed] == list(np.diff([-1, *ticks]) > 1)
    assert join.computed + join.dropped == ticks[-1] + 1


@pytest.mark.parametrize("seed", range(10))
def test_a_part_survives_the_wire_and_a_damaged_one_is_refused(seed):
    rng = np.random.default_rng(seed)
    arrays = {
        "weights": rng.normal(size=rng.integers(1, 9, 2)).astype(np.float32),
        "counters": np.array([(2**40, np.nan)], [("ticks", "i8"), ("level", "f8")]),
    }
    packed = pack_shard(Shard("layer_1", 5, 6, {"name": "é\n"}, None, arrays), run=7)
    found = unpack_shard(packed, 7, arrays)
    assert found[:-1] == ("layer_1", 5, 6, {"name": "é\n"}, None)
    assert all(found.arrays[name].tobytes() == arrays[name].tobytes() for name in arrays)
    smaller = arrays | {"weights": arrays["weights"][:0]}
    for damaged in [
        (packed[: rng.integers(len(packed))], 7, arrays),
        (packed, 8, arrays),
        (packed, 7, smaller),
    ]:
        with pytest.raises(ValueError, match="not from this run"):
            unpack_shard(*damaged)


def test_a_repeat_is_answered_from_the_last_reply_and_an_older_tick_is_ignored():
    join, computed = recording_join(["a"], lossless=True)
    join.receive("a", packet(0))
    replies = join.receive("a", packet(1))
    assert join.receive("a", packet(1)) is replies
    assert join.receive("a", packet(0)) == []
    assert computed == [(0, 0), (1, 0)]


@pytest.mark.parametrize(
    ("refused", "named"),
    [
        (packet(5), "at tick 5, but this stage is at tick 1"),
        (packet(1, run=2), "second publisher"),
        (packet(1, size=3), "size 3, but this stage takes 1"),
    ],
)
def test_a_refused_packet_changes_nothing(refused, named):
    join, computed = recording_join(["a"], lossless=True)
    join.receive("a", packet(0))
    with pytest.raises(ValueError, match=named):
        join.receive("a", refused)
    join.receive("a", packet(1))
    assert computed == [(0, 0), (1, 0)]


def test_a_stream_counts_lost_ticks_and_marks_the_seam():
    join, computed = recording_join(["a", "b"], lossless=False)
    for topic, tick in ["a0", "b0", "a1", "a2", "a3", "b3", "b2", "b4", "a4"]:
        join.receive(topic, packet(int(tick)))
    assert computed == [(0, 0), (3, RESET), (4, 0)]
    assert join.dropped == 2


def beat(name, instance=1, condition=ACTIVE, complaint="", settings=None, run=7):
    return Heartbeat(name, instance, run, condition, complaint, False, settings or {})


def watch(names, seconds, heard=(), unanswered=False):
    """Return what a watchdog says after `seconds`, in which it has `heard` the same throughout."""
    watchdog = Watchdog(names, run=7, settings={}, timeout=30, now=0)
    for name in names:
        watchdog.hear(beat(name), 0)
    for now in np.arange(0.25, seconds + 0.01, 0.25):
        for each in heard:
            watchdog.hear(each, now)
        trouble = watchdog.check(now, now * unanswered)
    return trouble


def test_the_watchdog_names_a_silent_stage_and_then_gives_up():
    assert watch(["layer_1", "policy"], 1.5, [beat("policy")]) == ""
    assert watch(["layer_1", "policy"], 1.75, [beat("policy")]) == "No word from layer_1."
    with pytest.raises(RunFailed, match="Gave up after 30 s"):
        watch(["layer_1", "policy"], 30, [beat("policy")])


def test_the_watchdog_passes_on_why_a_live_stage_does_not_answer():
    heard = [beat("layer_1", complaint="input has size 3.")]
    assert watch(["layer_1"], 3, heard, unanswered=True).endswith("layer_1: input has size 3.")


def test_a_stage_that_is_heard_but_cannot_hear_ends_the_run_too():
    deaf = [beat("layer_1", condition=WAITING, run=0)]
    assert watch(["layer_1"], 3, deaf) == "The source's messages do not reach layer_1."
    with pytest.raises(RunFailed, match="do not reach layer_1"):
        watch(["layer_1"], 30, deaf)


@pytest.mark.parametrize(
    "early", [None, beat("layer_1", condition=INACTIVE), beat("layer_1", condition=WAITING, run=0)]
)
def test_a_node_has_a_minute_to_start_though_it_is_heard_before_it_is_active(early):
    def start_after(seconds):
        watchdog = Watchdog(["layer_1"], run=7, settings={}, timeout=5, now=0)
        for now in np.arange(0.25, seconds, 0.25):
            if early:
                watchdog.hear(early, now)
            watchdog.check(now)
        watchdog.hear(beat("layer_1"), seconds)
        return watchdog.check(seconds)

    assert start_after(59) == ""
    with pytest.raises(RunFailed, match="Gave up after 60 s"):
        start_after(61)


def test_a_stall_of_the_source_is_not_blamed_on_the_others():
    watchdog = Watchdog(["layer_1"], run=7, settings={}, timeout=30, now=0)
    watchdog.hear(beat("layer_1"), 0)
    assert watchdog.check(100) == ""


def test_a_restarted_or_differently_set_stage_is_not_admitted():
    watchdog = Watchdog(["layer_1", "policy"], 7, {"map": {"rows": 6}}, timeout=30, now=0)
    assert watchdog.hear(beat("layer_1", instance=1), 0) == ""
    assert "has its layer_1 already" in watchdog.hear(beat("layer_1", instance=2), 0)
    smaller = beat("policy", instance=3, settings={"map": {"rows": 4}})
    assert "policy has map.rows 4, but the run has 6" in watchdog.hear(smaller, 0)
    assert watchdog.members == {"layer_1": 1}
