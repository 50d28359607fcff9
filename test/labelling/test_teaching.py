import json

import numpy as np
import pytest
from click.testing import CliRunner
from messages import steady, wrench, write_bag

from hsom_ros import SequenceClassifier, load
from hsom_ros.cli.main import main
from hsom_ros.labelling.labeller import Labeller
from hsom_ros.labelling.spans import read_spans
from hsom_ros.streams.recording import open_recording

RATE = 50
EPOCH = steady("/wrench", [None])[0][1]
PACES = {"walk": 0.25, "run": 0.7, "shake": 2.4}
LESSON = ["walk", "run", "walk", "run"]
SPANS = "start,end,label\n0,10,walk\n10,20,run\n20,30,walk\n30,40,run\n"


def gait_bag(path, gaits, seed, topic="/wrench"):
    """Ten seconds of each gait."""
    phase = np.cumsum(np.repeat([PACES[gait] for gait in gaits], 10 * RATE))
    forces = np.column_stack([np.sin(phase), np.cos(2 * phase)])
    forces += np.random.default_rng(seed).normal(0, 0.1, forces.shape)
    messages = [wrench(EPOCH + tick / RATE, *force) for tick, force in enumerate(forces)]
    return write_bag(path, steady(topic, messages, RATE))


def hsom(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def labels_of(labeller, bag):
    with open_recording(bag, saved=labeller.layout) as recording:
        (block,) = recording.blocks()
    return block, labeller.run(block.rows, block.seams)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    (folder / "spans.csv").write_text(SPANS)
    gait_bag(folder / "lesson", LESSON, seed=0)
    gait_bag(folder / "test", ["run", "shake", "walk"], seed=1)
    files = folder / "lesson", folder / "spans.csv"
    result = hsom("teach", *files, "--out", folder / "gaits.npz", "--json")
    (folder / "summary.json").write_text(result.stdout)
    return folder


def test_a_taught_classifier_names_another_bag_and_doubts_a_new_gait(taught):
    summary = json.loads((taught / "summary.json").read_text())
    assert (summary["window"], summary["left_out_accuracy"]) == (2, 1)
    assert summary["labels"]["walk"]["seconds"] == pytest.approx(20)
    names = labels_of(Labeller.load(taught / "gaits.npz"), taught / "test")[1].names
    assert set(names[: 2 * RATE - 1]) == {""}
    for part, name in zip(names.reshape(3, -1), ("run", "unknown", "walk"), strict=True):
        assert np.mean(part[int(2.5 * RATE) :] == name) >= 0.85
    assert load(taught / "gaits.npz").classes_.tolist() == ["run", "walk"]
    assert "SequenceClassifier" in hsom("info", taught / "gaits.npz").stdout


def test_wrong_labels_show_in_the_left_out_accuracy(taught, tmp_path):
    rows = [f"{5 * i},{5 * i + 5},{'ab'[i % 2]}" for i in range(8)]
    (tmp_path / "wrong.csv").write_text("\n".join(rows))
    files = taught / "lesson", tmp_path / "wrong.csv"
    result = hsom("teach", *files, "--out", tmp_path / "wrong.npz", "--json")
    assert json.loads(result.stdout)["left_out_accuracy"] < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_ticks_one_by_one_get_the_labels_of_any_blocks(taught, seed):
    stepped, ran = (Labeller.load(taught / "gaits.npz") for _ in range(2))
    rng = np.random.default_rng(seed)
    rows = labels_of(stepped, taught / "test")[0].rows[400:1100].copy()
    rows[rng.random(rows.shape) < 0.02] = np.nan
    seams = rng.random(len(rows)) < 0.004
    stepped.reset()
    names, chances = zip(*map(stepped.step, rows, seams), strict=True)
    cuts = np.sort(rng.integers(len(rows), size=6))
    blocks = list(map(ran.run, np.split(rows, cuts), np.split(seams, cuts)))
    assert np.concatenate([block.names for block in blocks]).tolist() == list(names)
    in_blocks = np.concatenate([block.probabilities for block in blocks])
    assert np.allclose(in_blocks, chances, atol=2e-3, equal_nan=True)
    assert len(set(names)) > 2


def test_a_silent_channel_makes_the_label_unknown(taught):
    labeller = Labeller.load(taught / "gaits.npz")
    block, before = labels_of(labeller, taught / "test")
    block.rows[:, 0] = np.nan
    labeller.reset()
    assert "run" in before.names
    assert set(labeller.run(block.rows, block.seams).names) == {"", "unknown"}


@pytest.mark.parametrize(
    "text",
    [
        "0,10.5,walk\n70,80,fast run\n",
        "Gaits of 3 May\n\nLabel;Start (s);End (s)\nwalk;0;10,5\n;;\nfast run;70;80\n",
        "id\tstartTime\tendTime\tactivity\n1\t0:00\t0:10.5\twalk\n2\t1:10\t00:01:20\tfast run\n",
        '\ufefffrom,duration,class\r\n70, 10, "fast run"\r\n# a note\r\n0,10.5 s,walk\r\n',
        '```\nstart,end,label\n[ms],[ms],\n0,"10,500.0",walk\n"70,000","80,000","fast\nrun"\n```\n',
        "0,5,walk\n4,10.5,\uff57alk.\n70,80,fast run\n",
        "0 10.5 walk\n70 80 fast  run\n",
        "start_ms,end_ms,label\n0,8000,walk\n5000,10500,Walk \n70000,80000,fast run\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_spans_are_read_as_people_write_them(text, encoding, tmp_path):
    (tmp_path / "spans.csv").write_text(
        text.removeprefix("\ufeff" * (encoding != "utf-8")), encoding
    )
    spans = [span[:3] for span in read_spans(tmp_path / "spans.csv")]
    assert spans == [(0, 10.5, "walk"), (70, 80, "fast run")]


def test_a_spreadsheets_error_among_the_spans_is_no_comment(tmp_path):
    (tmp_path / "spans.csv").write_text("start,end,label\n#DIV/0!,5,walk\n5,9,run\n")
    with pytest.raises(ValueError, match="Line 2"):
        read_spans(tmp_path / "spans.csv")


@pytest.mark.parametrize(
    "spell",
    [
        lambda offset: EPOCH + offset,
        lambda offset: round(EPOCH + offset) * 10**9,
        lambda offset: np.datetime64(round(EPOCH + offset), "s"),
    ],
)
def test_stamps_and_dates_mean_the_same_as_offsets(taught, spell, tmp_path):
    rows = [f"{spell(10 * i)},{spell(10 * i + 10)},{gait}" for i, gait in enumerate(LESSON)]
    (tmp_path / "spans.csv").write_text("\n".join(rows))
    files = taught / "lesson", tmp_path / "spans.csv"
    result = hsom("teach", *files, "--out", tmp_path / "dated.npz", "--json")
    assert result.stdout == (taught / "summary.json").read_text()


def test_each_label_may_come_from_its_own_recording(taught, tmp_path):
    files = []
    for gait in ("walk", "run"):
        files += [gait_bag(tmp_path / gait, [gait], seed=2), tmp_path / f"{gait}.csv"]
        files[-1].write_text(f"0,10,{gait}")
    assert "100% are right" in hsom("teach", *files, "--out", tmp_path / "two.npz").stdout


@pytest.mark.parametrize(
    ("text", "flags", "named"),
    [
        ("start,end,label\n", [], "holds no labelled span"),
        ("0,10,walk\n10,soon,run\n", [], "Line 2 of"),
        ("start,end,label\n0,ten,walk\n10,20,run\n", [], "Line 2 of"),
        ("0,10,walk\n20,10,run\n", [], "ends no later than it starts"),
        ("0,10,walk\n9,20,run\n", [], "Lines 1 and 2 of"),
        ("0,10,walk\n10,20,WALK\n", [], "The only label is walk"),
        ("0,10,walk\n100,200,run\n", [], "It runs from 0 to 39.98 s"),
        (SPANS, ["--window", 30], "The longest is 10 s"),
    ],
)
def test_bad_spans_name_their_cause_and_write_nothing(taught, text, flags, named, tmp_path):
    (tmp_path / "spans.csv").write_text(text)
    files = taught / "lesson", tmp_path / "spans.csv"
    result = hsom("teach", *files, "--out", tmp_path / "bad.npz", *flags)
    assert result.exit_code == 1
    assert named in result.stderr
    assert not (tmp_path / "bad.npz").exists()


def test_no_file_is_replaced_unasked_and_no_input_ever(taught):
    files = taught / "lesson", taught / "spans.csv"
    assert "exists" in hsom("teach", *files, "--out", taught / "gaits.npz").stderr
    assert "exists" in hsom("teach", *files, "--out", files[1], "--overwrite").stderr
    assert files[1].read_text() == SPANS


def test_a_classifier_with_no_channel_names_is_refused(tmp_path):
    SequenceClassifier(maps=2).fit(np.eye(4), [0, 0, 1, 1]).save(tmp_path / "plain.npz")
    with pytest.raises(ValueError, match="hsom teach"):
        Labeller.load(tmp_path / "plain.npz")
