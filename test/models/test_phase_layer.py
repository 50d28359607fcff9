"""A phase map as a layer of a stream model: in the library, in a replay and as a node."""

import base64
import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from hsom_ros import InputError, StreamConfig, StreamModel, load
from hsom_ros.common.config_file import read_config
from hsom_ros.experiments.phase_tasks import circle, phase_score
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.run import replay

CONFIG = Path(__file__).parents[2] / "config/phase_layer.yaml"
CHANNELS = ["arm.noise", "arm.knee"]


def samples(count):
    readings, phases = circle(0, count)
    return np.column_stack([np.random.default_rng(0).random(count), 90 * readings]), phases


def new_model(**phase):
    return StreamModel(2, channels=CHANNELS, config=StreamConfig.from_mapping({"phase": phase}))


@pytest.fixture
def table(tmp_path):
    rows = np.column_stack([np.arange(900) / 10, samples(900)[0]])
    path = tmp_path / "knee.csv"
    np.savetxt(path, rows, delimiter=",", header="time,noise,knee", comments="")
    return path


@pytest.mark.parametrize("method", ["merge", "three_maps"])
def test_the_last_layer_tells_the_phase_and_changes_no_other_answer(method, tmp_path):
    rows, phases = samples(1200)
    model = new_model(method=method, channels=["A*KNEE"])
    readings, without = model.run(rows), StreamModel(2, channels=CHANNELS).run(rows)
    cells = np.divmod(readings.winners[:, -1], model.config.phase.side)
    assert phase_score(np.column_stack(cells), phases) >= 0.85
    np.testing.assert_array_equal(readings.winners[:, :-1], without.winners)
    for ours, theirs in zip(readings[2:], without[2:], strict=True):
        np.testing.assert_array_equal(ours, theirs)

    model.reset()
    model.save(tmp_path / "model.npz")
    loaded, expected = load(tmp_path / "model.npz"), model.run(rows[5:25])
    stepped = [loaded.step(row) for row in rows[5:25]]
    np.testing.assert_array_equal([each.winners for each in stepped], expected.winners)
    np.testing.assert_array_equal([each.distances for each in stepped], expected.distances)


def test_a_channel_that_is_not_there_is_named():
    with pytest.raises(InputError, match="'hip' fits none of the 2 channels"):
        new_model(channels=["knee", "hip"])


def test_a_replay_writes_the_cells_and_draws_the_path(table, start_hsom):
    folder, summary = replay(
        table, config=read_config(ReplayConfig, CONFIG), picture=False, out=table.parent / "out"
    )
    assert summary["layers"][-1] == "phase"
    with (folder / "results.csv").open() as file:
        cells = [int(row["layer_5"]) for row in csv.DictReader(file)]
    assert phase_score(np.column_stack(np.divmod(cells, 20)), samples(900)[1]) > 0.55
    picture = re.search(r'id="phase" src="[^,]*,([^"]*)', (folder / "report.html").read_text())
    assert base64.b64decode(picture[1]).startswith(b"\x89PNG")
    assert re.search(
        r"layer_5 +phase +400 of 400", start_hsom("info", folder / "model.npz").communicate()[0]
    )


@pytest.mark.ros
@pytest.mark.parametrize("single_process", [True, False])
def test_a_node_publishes_the_same_cells_as_one_hot_spikes(bench, table, tmp_path, single_process):
    from sensor_msgs.msg import Joy
    from test_replay_nodes import assert_same_results, play

    config, spikes = read_config(ReplayConfig, CONFIG), bench.collect(Joy, "layer_5/spikes")
    expected, _ = replay(table, config=config, out=tmp_path / "direct", picture=False)
    out = tmp_path / "nodes"
    play(bench, bag=str(table), out=str(out), model=config.model, single_process=single_process)
    assert_same_results(out, expected)
    bench.until(lambda: len(spikes) > 100)
    for message in spikes:
        np.testing.assert_array_equal(message.axes, np.eye(1, 400, message.buttons[0])[0])


def test_the_agent_is_chosen_in_a_config_file_and_its_nodes_play_the_same(start_hsom, tmp_path):
    pytest.importorskip("rclpy")
    options = "tiger", "--config", CONFIG.with_name("phase_agent.yaml"), "--steps", 1500, "--json"
    result = json.loads(start_hsom(*options, "--trace", "loop.csv").communicate()[0])
    assert (result["agent"], result["correct"] >= 0.85) == ("phase", True)
    start_hsom(*options, "--trace", "nodes.csv", "--ros", "--single-process").communicate()
    assert (tmp_path / "nodes.csv").read_bytes() == (tmp_path / "loop.csv").read_bytes()
