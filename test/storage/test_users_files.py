"""A command deletes or replaces only the files that it wrote."""

import json
import shutil

import numpy as np
import pytest
from messages import steady, wrench, write_bag
from replay_helpers import files_in, gait, hsom, replay, write_csv

from hsom_ros import StreamModel

REPLAY = ("replay", "in.csv", "--no-picture")
TRAIN = ("train", "hsom_ros/TigerMaze-v0", "--steps", 10)
SWEEP = ("sweep", "in.csv", "--vary", "shape_nodes=8", "--seeds", 1, "--jobs", 1)


@pytest.fixture(autouse=True)
def in_a_folder_with_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "in.csv", gait(400))


def put(path):
    """Write a file of the user's. One named as a model is a real one, from Python."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npz":
        StreamModel(1).save(path)
    else:
        path.write_text("mine")


def assert_refused(folder, name, *arguments):
    before, result = files_in(folder), hsom(*arguments)
    assert result.exit_code == 1 and f"{name} is not from hsom {arguments[0]}" in result.output
    assert files_in(folder) == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((REPLAY, name) for name in ("results.csv", "model.npz", "overview.png", "outputs")),
        (REPLAY, "outputs/metadata.yaml"),
        (REPLAY, "unfinished/model.npz"),
        (REPLAY, "unfinished/checkpoint_000001.npz"),
        (("replay", "in.csv", "other.csv"), "ranking.csv"),
        (("learn", "in.csv"), "model.npz"),
        (SWEEP, "best.yaml"),
        (TRAIN, "learning_curve.csv"),
        (TRAIN, "checkpoints/model.npz"),
    ],
)
def test_overwrite_spares_a_user_s_file_that_has_a_result_s_name(command, name, tmp_path):
    put(tmp_path / "out" / name)
    assert_refused(tmp_path, name, *command, "--out", "out", "--overwrite")


@pytest.mark.parametrize(
    ("command", "name"), [(REPLAY, "summary.json"), (TRAIN, "learning_curve.csv")]
)
def test_overwrite_replaces_results_even_if_moved_but_not_if_edited(command, name, tmp_path):
    assert hsom(*command, "--out", "first").exit_code == 0
    path = shutil.copytree("first", tmp_path / "out", copy_function=shutil.copy) / name
    assert hsom(*command, "--out", "out", "--overwrite").exit_code == 0
    path.write_bytes(path.read_bytes().upper())
    assert_refused(tmp_path, name, *command, "--out", "out", "--overwrite")


def test_a_replay_does_not_replace_what_learn_wrote(tmp_path):
    assert hsom("learn", "in.csv", "--out", "healthy").exit_code == 0
    assert_refused(tmp_path, "model.npz", *REPLAY, "--out", "healthy", "--overwrite")


def test_a_replay_leaves_the_user_s_files_in_its_own_folders(tmp_path):
    out = tmp_path / "out"
    mine = ["outputs/notes.txt", "unfinished/checkpoint_best.npz", "unfinished/checkpoint_7.npz"]
    for name in [*mine, "unfinished/.download.part"]:
        put(out / name)
    before = files_in(out)
    for options in (["--bag"], ["--bag", "--overwrite"], ["--overwrite"]):
        replay("in.csv", out, "--checkpoint-period", 0, *options)
        assert before.items() <= files_in(out).items()
        assert (out / "outputs/outputs.mcap").exists() == ("--bag" in options)
    assert len(files_in(out / "unfinished")) == 3


@pytest.mark.parametrize("with_metadata", [True, False])
def test_an_example_never_goes_over_a_real_bag(with_metadata, tmp_path):
    bag = write_bag(tmp_path / "bag", steady("/w", [wrench(0, i) for i in range(9)]))
    if not with_metadata:
        (bag / "metadata.yaml").unlink()
    assert_refused(tmp_path, "", "example", bag, "--overwrite")


def test_teach_replaces_nothing_but_a_classifier(tmp_path):
    (tmp_path / "spans.csv").write_text("0,20,walk\n20,40,run\n")
    np.savez(tmp_path / "data.npz", rows=gait(9))
    arguments = "teach", "in.csv", "spans.csv", "--out", "data.npz", "--overwrite"
    assert_refused(tmp_path, "data.npz", *arguments)


def test_reproduce_spares_the_user_s_page(tmp_path):
    put(tmp_path / "figures/1_findings.md")
    assert_refused(tmp_path, "1_findings.md", "reproduce", 1, "--quick", "--out", "figures")


def test_a_second_crawler_keeps_the_first_one_s_pictures(tmp_path):
    def crawl(seed):
        return json.loads(hsom("crawler", "--steps", 9, "--seed", seed, "--json").stdout)["files"]

    assert crawl(0) == ["hsom_crawler/gait.gif", "hsom_crawler/pulses.png"]
    before = files_in(tmp_path)
    assert crawl(1) == ["hsom_crawler/gait_2.gif", "hsom_crawler/pulses_2.png"]
    assert before.items() < files_in(tmp_path).items() and all(files_in(tmp_path).values())
