"""A taught classifier in `hsom replay`, and on live topics."""

import csv
import json

import numpy as np
import pytest
from messages import steady, wrench, write_bag
from test_teaching import EPOCH, RATE, gait_bag, hsom, labels_of, taught  # noqa: F401

from hsom_ros.labelling.labeller import Labeller


@pytest.fixture
def classifier(taught):  # noqa: F811
    return taught / "gaits.npz"


def replayed(bag, out, *flags):
    result = hsom("replay", bag, "--out", out, "--no-picture", *flags)
    assert result.exit_code == 0, result.stderr
    with (out / "results.csv").open() as file:
        return list(csv.DictReader(file)), result.stdout


def test_replay_labels_each_tick_and_sums_up_the_spans(classifier, tmp_path):
    bag = classifier.parent / "test"
    rows, said = replayed(bag, tmp_path / "out", "--classifier", classifier)
    expected = labels_of(Labeller.load(classifier), bag)[1]
    assert [row["label"] for row in rows] == expected.names.tolist()
    assert (rows[0]["label_probability"], float(rows[300]["label_probability"]) > 0.9) == ("", True)
    spans = json.loads((tmp_path / "out/summary.json").read_text())["labels"]["spans"]
    assert (spans[0]["label"], spans[-1]["label"]) == ("run", "walk")
    assert (spans[0]["start"], spans[-1]["end"]) == pytest.approx((2, 30), abs=0.05)
    assert "Labels: " in said


def test_channels_are_matched_by_name_among_others(classifier, tmp_path):
    phase = 0.25 * np.arange(6 * RATE)
    forces = [
        wrench(EPOCH + tick / RATE, *force)
        for tick, force in enumerate(
            np.column_stack([np.sin(phase), np.cos(2 * phase)])
            + np.random.default_rng(0).normal(0, 0.1, (len(phase), 2))
        )
    ]
    others = [wrench(EPOCH + tick / RATE, tick % 7) for tick in range(len(phase))]
    events = steady("/a_first", others, RATE) + steady("/wrench", forces, RATE)
    bag = write_bag(tmp_path / "both", sorted(events, key=lambda event: event[1]))
    flags = "--classifier", classifier, "--topic", "/a_first"
    rows, _ = replayed(bag, tmp_path / "out", *flags, "--topic", "/wrench")
    assert "input:/a_first.wrench.force.x" in rows[0]
    assert np.mean([row["label"] == "walk" for row in rows[3 * RATE :]]) > 0.8
    refused = hsom("replay", bag, "--out", tmp_path / "refused", *flags)
    assert "needs the channels /wrench.wrench.force.x" in refused.stderr
    assert not (tmp_path / "refused").exists()


def test_a_label_stays_text_in_a_spreadsheet(classifier, tmp_path):
    (tmp_path / "spans.csv").write_text('0,10,"=SUM(1,2)"\n10,20,läuft\n', "utf-8")
    bag = classifier.parent / "lesson"
    hsom("teach", bag, tmp_path / "spans.csv", "--out", tmp_path / "odd.npz")
    rows, _ = replayed(bag, tmp_path / "out", "--classifier", tmp_path / "odd.npz")
    assert (rows[400]["label"], rows[900]["label"]) == ("'=SUM(1,2)", "läuft")


@pytest.mark.ros
def test_a_live_topic_is_labelled(bench, tmp_path):
    from geometry_msgs.msg import WrenchStamped
    from std_msgs.msg import Float64, String
    from test_attach import Source

    from hsom_ros.graphs.attach.config import AttachConfig
    from hsom_ros.graphs.graph import build_graph
    from hsom_ros.ros.runner import make_nodes

    bag = gait_bag(tmp_path / "lesson", ["walk", "run"], 0, f"{bench.namespace}/wrench")
    (tmp_path / "spans.csv").write_text("0,10,walk\n10,20,run\n")
    hsom("teach", bag, tmp_path / "spans.csv", "--window", 0.6, "--out", tmp_path / "live.npz")
    rows = labels_of(Labeller.load(tmp_path / "live.npz"), bag)[0].rows

    def force(tick):
        message = WrenchStamped()
        message.wrench.force.x, message.wrench.force.y = rows[(400 + tick) % len(rows), :2]
        return message

    labels, chances = bench.collect(String, "label"), bench.collect(Float64, "label_probability")
    config = AttachConfig(
        namespace=bench.namespace,
        classifier=str(tmp_path / "live.npz"),
        sampler={"look": 0.2},
    )
    for node in make_nodes(build_graph(config)):
        bench.add(node).start()
    source = Source(bench, "wrench", WrenchStamped, lambda tick: force(tick % 90), rate=RATE)
    bench.until(lambda: [message.data for message in labels].count("walk") > 10)
    source.make = lambda tick: force(100 + tick % 400)
    bench.until(lambda: labels[-1].data == "run")
    assert max(message.data for message in chances) > 0.9


@pytest.mark.ros
def test_a_bag_played_into_nodes_publishes_the_labels_of_replay(bench, classifier, tmp_path):
    from std_msgs.msg import String

    from hsom_ros.graphs.graph import build_graph
    from hsom_ros.graphs.replay.config import ReplayGraphConfig
    from hsom_ros.ros.runner import make_nodes

    bag, out = gait_bag(tmp_path / "bag", ["run"], seed=3), tmp_path / "nodes"
    heard = bench.collect(String, "label")
    files = {"bag": str(bag), "classifier": str(classifier), "out": str(out)}
    config = ReplayGraphConfig(namespace=bench.namespace, **files)
    graph = build_graph(config)
    for node in make_nodes(graph):
        bench.add(node).start()
    bench.until(lambda: graph.stages[0].finished, seconds=180)
    replayed(bag, tmp_path / "loop", "--classifier", classifier)
    assert (out / "results.csv").read_bytes() == (tmp_path / "loop/results.csv").read_bytes()
    assert [message.data for message in heard].count("run") > 200
