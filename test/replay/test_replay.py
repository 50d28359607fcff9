"""`hsom replay` and `hsom info`, as users call them."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
from messages import EPOCH, joints, make, steady, wrench, write_bag
from replay_helpers import gait, hsom, page_data, replay, write_csv
from rosbags.highlevel import AnyReader

import hsom_ros
from hsom_ros.storage.checkpoints import Checkpoints


def test_replay_gives_the_librarys_answers_and_names_the_fault(tmp_path):
    rows = gait(2000, stuck_from=1500)
    table, summary = replay(
        write_csv(tmp_path / "in.csv", rows), tmp_path / "out", "--horizon", 0.5
    )
    readings = hsom_ros.StreamModel(2, horizon=5, rate=10).run(rows)
    assert (
        np.allclose(table["novelty"], readings.novelty) and (table["alarm"] == readings.alarm).all()
    )
    assert (table["layer_1"] == readings.winners[:, 0]).all() and table["time"][7] == 0.7
    assert np.allclose(table["prediction:knee"], readings.prediction[:, 1], atol=1e-6)
    assert np.allclose(table["expected:knee"], readings.expected[:, 1], atol=1e-6)
    assert np.allclose(table["deviation:knee"], readings.deviations[:, 1], atol=1e-6)
    assert [hsom_ros.Status[name.upper()] for name in table["status"]] == readings.status.tolist()
    assert summary["channels"] == ["hip", "knee"]
    last = summary["alarms"][-1]
    assert 150 <= last["start"] < 153 and last["end"] == 199.9 and "knee" in last["channels"]
    assert 150 <= summary["moments"][0]["time"] < 200 and len(summary["moments"]) == 10


def test_unfamiliar_spans_are_listed_told_and_shaded(tmp_path):
    # It rests, and then sets off just before the first block of 8,192 ticks ends.
    rows = np.random.default_rng(0).normal(0, 0.01, (9000, 2))
    rows[8170:] = gait(830)
    source, out = write_csv(tmp_path / "in.csv", rows), tmp_path / "out"
    said = hsom("replay", source, "--out", out, "--no-picture").output
    table, spans = (
        pd.read_csv(out / "results.csv"),
        json.loads((out / "summary.json").read_text())["unfamiliar"],
    )
    changes = table["time"][(table["status"] == "unfamiliar").astype(int).diff().abs() > 0]
    edges = [span[key] for span in spans for key in ("start", "end")]
    assert edges[: len(changes)] == changes.tolist() and "Unfamiliar" in said
    (setting_off,) = (span for span in spans if span["start"] < 819.2 < span["end"])
    assert setting_off.keys() == {"start", "end", "peak", "channels", "standing"}
    assert setting_off["channels"] and {*setting_off["channels"]} <= {"hip", "knee"}
    assert np.frombuffer(base64.b64decode(page_data(out)[0]["unfamiliar"])).tolist() == edges


def test_a_stretch_with_nothing_to_judge_is_reported_as_blind(tmp_path):
    rows = gait(1500)
    rows[500:600] = rows[1200:1300] = np.nan
    source = write_csv(tmp_path / "in.csv", rows)
    hsom("learn", source, "--out", tmp_path / "model")
    options = ["--model", tmp_path / "model", "--frozen", "--out", tmp_path / "out"]
    said = hsom("replay", source, *options, "--bag").output
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert [round(span["end"]) for span in summary["blind"]] == [60, 130] and "Blind" in said

    table = pd.read_csv(tmp_path / "out/results.csv")
    blind = table["status"] == "blind"
    assert (table["alarm"].isna() == blind).all() and summary["unjudged_share"] == blind.mean()
    with AnyReader([tmp_path / "out/outputs"]) as bag:
        times = {topic: [] for topic in bag.topics}
        for connection, time, _ in bag.messages():
            times[connection.topic].append(time)
    assert times["/hsom/alarm"] == np.array(times["/hsom/status"])[~blind].tolist()
    data, page = page_data(tmp_path / "out")
    warning = f"{blind.mean():.0%} of the time was not judged"
    assert f"no alarm, but {warning}" in said and warning in page
    assert np.frombuffer(base64.b64decode(data["blind"])).size == 4


def test_a_short_recording_gets_all_its_files_and_says_that_it_was_short(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "in.csv", gait(1))
    result = hsom("replay", "in.csv")
    assert result.exit_code == 0 and "ended during warm-up" in result.output
    files = ["model.npz", "overview.png", "report.html", "results.csv", "summary.json"]
    assert sorted(file.name for file in (tmp_path / "in_hsom").glob("[!.]*")) == files
    assert "in_hsom_2" in hsom("replay", "in.csv", "--no-picture").output


def test_earlier_results_and_the_input_are_safe(tmp_path):
    bag = write_bag(tmp_path / "bag", steady("/w", [wrench(0, i) for i in range(9)]))
    replay(bag, out := tmp_path / "out")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    for arguments, words in [
        ((bag, "--out", out), "--overwrite"),
        ((bag, "--out", bag / "out"), "would change the input"),
        ((out / "results.csv", "--out", out, "--overwrite"), "would change the input"),
        ((bag, "--out", out, "--overwrite", "--topic", "/x"), "no topic /x"),
        ((bag, "--frozen"), "--model"),
        ((bag, "--model", out / "model.npz", "--memory", 9, "--out", tmp_path / "x"), "memory"),
    ]:
        result = hsom("replay", *arguments)
        assert result.exit_code == 1 and words in result.output
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before
    assert replay(bag, out, "--overwrite", "--seed", 3)[1]["seed"] == 3


@pytest.mark.parametrize("timed", [True, False])
def test_a_resumed_run_equals_an_unbroken_one_with_columns_matched_by_name(tmp_path, timed):
    rows = gait(1500, stuck_from=900)
    whole, _ = replay(write_csv(tmp_path / "all.csv", rows, timed=timed), tmp_path / "all")
    replay(write_csv(tmp_path / "a.csv", rows[:1000], timed=timed), tmp_path / "a")
    second = write_csv(tmp_path / "b.csv", rows[1000:, ::-1], ("Knee", "hip"), 1000, timed)
    rest, summary = replay(second, tmp_path / "b", "--model", tmp_path / "a/model.npz")
    assert np.array_equal(rest.iloc[:, 1:], whole.iloc[1000:, 1:])
    assert summary["alarms"][0]["start"] == 0


@pytest.mark.parametrize("cut", [700, 701, 703])
def test_a_bag_in_two_halves_equals_the_whole_though_one_topic_is_slower(tmp_path, cut):
    rows = gait(1000, stuck_from=600)
    events = steady("/fast", [wrench(0, x) for x in rows[:, 0]], 20)
    events += [
        (t, at + 0.01, m) for t, at, m in steady("/slow", [wrench(0, x) for x in rows[::4, 1]], 5)
    ]
    events.sort(key=lambda event: event[1])
    whole, _ = replay(write_bag(tmp_path / "whole", events), tmp_path / "w")
    replay(write_bag(tmp_path / "first", events[:cut]), tmp_path / "a")
    second = write_bag(tmp_path / "second", events[cut:])
    rest, _ = replay(second, tmp_path / "b", "--model", tmp_path / "a")
    assert np.array_equal(rest.iloc[:, 1:], whole.iloc[-len(rest) :, 1:])


def test_a_frozen_model_scores_another_recording_and_learns_nothing(tmp_path):
    replay(write_csv(tmp_path / "a.csv", gait(2000)), tmp_path / "a")
    other = write_csv(tmp_path / "b.csv", gait(900, stuck_from=612)[12:])
    table, _ = replay(other, tmp_path / "b", "--model", tmp_path / "a/model.npz", "--frozen")
    assert not table["warming_up"].any() and not table["alarm"][:600].any()
    assert table["alarm"][640:].all()
    before, after = (hsom_ros.load(tmp_path / name / "model.npz") for name in "ab")
    assert np.array_equal(before.layers[0].weights, after.layers[0].weights, equal_nan=True)


def test_a_looping_bag_raises_no_alarm_at_its_seams(tmp_path):
    lap = [wrench(EPOCH + i / 10, *row) for i, row in enumerate(gait(1012))]
    table, summary = replay(write_bag(tmp_path / "in", steady("/w", lap * 3, 10)), tmp_path / "out")
    assert np.flatnonzero(table["seam"]).tolist() == [1012, 2024] and len(table) == 3036
    assert not summary["alarms"] and sum("jumped" in said for said in summary["notices"]) == 1


def test_a_topic_that_stops_is_an_alarm(tmp_path):
    rows = gait(1500)
    events = steady("/a", [wrench(0, x) for x in rows[:, 0]], 10)
    events += steady("/b", [wrench(0, x) for x in rows[:1200, 1]], 10)
    _, summary = replay(
        write_bag(tmp_path / "in", sorted(events, key=lambda e: e[1])), tmp_path / "o"
    )
    last = summary["alarms"][-1]
    assert 120 <= last["start"] < 125 and last["standing"] and last["channels"][0].startswith("/b")


@pytest.mark.parametrize(("moved_to", "novel"), [(1.0, True), (0.0015, False)])
def test_a_constant_joint_that_moves_is_novel_but_an_encoder_tick_is_not(tmp_path, moved_to, novel):
    rows = np.column_stack([np.zeros((900, 2)), gait(900)[:, 0]])
    rows[500, 0], rows[700:, 0] = np.nan, moved_to
    rows[100:300:50, 0] = 0.0015
    bag = write_bag(tmp_path / "in", steady("/j", [joints(0, "abc", row) for row in rows], 10))
    table, summary = replay(bag, tmp_path / "out")
    assert np.isfinite(table.filter(regex="^(novelty|prediction|distance)")).all().all()
    spans = [span for span in summary["alarms"] + summary["unfamiliar"] if span["start"] >= 70]
    assert any("/j.a.position" in span["channels"] for span in spans) == novel


def test_the_output_bag_holds_the_results_at_the_inputs_times(tmp_path):
    bag = write_bag(tmp_path / "in", steady("/w", [wrench(0, *row) for row in gait(400)], 10))
    table, summary = replay(bag, tmp_path / "out", "--bag")
    with AnyReader([tmp_path / "out/outputs"]) as reader:
        topics = {}
        for connection, time, raw in reader.messages():
            message = reader.deserialize(raw, connection.msgtype)
            topics.setdefault(connection.topic, []).append((time, message))
    assert np.allclose([message.data for _, message in topics["/hsom/novelty"]], table["novelty"])
    statuses = [hsom_ros.Status(message.data).name for _, message in topics["/hsom/status"]]
    assert statuses == table["status"].str.upper().tolist()
    for topic, columns in {"expected": "^expected:", "deviations": "^deviation:"}.items():
        values = [message.position for _, message in topics[f"/hsom/{topic}"]]
        assert np.allclose(values, table.filter(regex=columns), atol=1e-6)
    time, prediction = topics["/hsom/prediction"][0]
    assert time == EPOCH * 10**9 and prediction.name == summary["channels"]


def test_names_stay_text_in_the_terminal_the_spreadsheet_and_the_folders_name(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    odd = "\x1b[2J\u202e$\\frac$\n;=1+1"
    states = [joints(0, ["hip", odd], row) for row in gait(500, stuck_from=400)]
    events = steady("/j", states, 10) + steady(f"/{odd}", [make("std_msgs/String")])
    bag = write_bag(tmp_path / "in", events).rename(tmp_path / "-$(x) \x1b]0;\udcff$^$")
    said = hsom("replay", bag).output
    (out,) = tmp_path.glob("*_hsom")
    assert re.fullmatch(r"\w[\w.-]*", out.name) and (out / "overview.png").exists()
    for text in (said, hsom("info", bag).output, hsom("info", out).output):
        assert r"\x1b[2J\u202e" in text and text.replace("\n", "").isprintable()
    header = (out / "results.csv").read_text().partition("\n")[0]
    assert "prediction:" in header and not re.search(r'(^|[,;])"?[-=+@]', header)
    assert any(odd in name for name in json.loads((out / "summary.json").read_text())["channels"])


def test_a_long_runs_report_is_bounded_and_keeps_its_peaks_and_alarms(tmp_path):
    rows = gait(100_000)
    rows[3000::12_000, 0] = 9 * 2 ** np.arange(9)
    rows[77_777, 1] = -5e4
    (config := tmp_path / "config.yaml").write_text("model: {alarms_kept: 4}")
    table, summary = replay(
        write_csv(tmp_path / "in.csv", rows), tmp_path / "out", "--config", config
    )
    starts = table["time"][table["alarm"].diff() > 0].tolist()
    assert len(starts) > 4 and set(starts) <= {alarm["start"] for alarm in summary["alarms"]}
    data, _ = page_data(tmp_path / "out")
    knee, novelty = (
        np.frombuffer(base64.b64decode(x), "f4") for x in (data["signals"]["1"], data["novelty"])
    )
    assert len(knee) <= 24_100 and knee.min() + data["origins"]["1"] == pytest.approx(-5e4)
    assert novelty.max() == pytest.approx(table["novelty"].max())
    assert summary["moments"][0]["time"] == pytest.approx(7777.7, abs=3)


def test_info_describes_a_bag_a_table_and_a_model(tmp_path):
    bag = write_bag(tmp_path / "in", steady("/w", [wrench(0, i) for i in range(101)]))
    assert re.search(
        r"/w +geometry_msgs/msg/WrenchStamped +101 +100 +used", hsom("info", bag).output
    )
    assert "2 channels at 10 Hz" in hsom("info", write_csv(tmp_path / "a.csv", gait(9))).output
    replay(bag, tmp_path / "out")
    model = tmp_path / "out/model.npz"
    assert "/w.wrench.force.x" in hsom("info", model).output
    assert json.loads(hsom("info", model, "--json").output)["ticks"] == 101
    Checkpoints(hsom_ros.load(model), tmp_path / "kept").save().unlink()
    assert "101 ticks seen" in hsom("info", tmp_path / "kept").output
    (bag / "model.npz").write_bytes(model.read_bytes())
    assert "101 messages" in hsom("info", bag).output


def test_the_husky_gives_the_same_bytes_from_ros1_and_from_mcap(data, tmp_path):
    _, summary = replay(data / "bags/ros1_husky_imu_odom.bag", tmp_path / "a", "--ignore", "/fix")
    replay(data / "bags/converted_husky_mcap", tmp_path / "b")
    assert (tmp_path / "a/results.csv").read_bytes() == (tmp_path / "b/results.csv").read_bytes()
    assert summary["left_out"] == {"/fix": "no usable numbers"} and summary["ticks"] == 11865


def test_zero_stamps_finish_warm_up(data, tmp_path):
    _, summary = replay(data / "bags/ros2_db3_rov_imu", tmp_path / "out")
    assert not summary["ended_in_warm_up"] and summary["duration"] == pytest.approx(104.2, abs=0.1)
    assert sum("are zero" in said for said in summary["notices"]) == 1
