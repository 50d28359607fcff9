"""Checkpoints from Python."""

import numpy as np
import pytest
from full_disk import files_limited_to
from replay_helpers import files_in

from hsom_ros import Checkpoints, Hierarchy, InputError, LayerConfig, load

SIGNAL = np.sin(np.arange(400) * 0.3)[:, None]


def new_model():
    return Hierarchy(1, [LayerConfig(rows=3, columns=3, memory="tape", length=4)], seed=0)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_an_interrupted_run_carries_on_as_an_unbroken_one(tmp_path):
    model = new_model()
    with pytest.raises(KeyboardInterrupt), Checkpoints(model, tmp_path / "run"):
        model.run(SIGNAL[:200])
        raise KeyboardInterrupt
    assert np.array_equal(load(tmp_path / "run").run(SIGNAL[200:]), new_model().run(SIGNAL)[200:])


def test_only_the_newest_few_are_kept_and_other_files_are_left(tmp_path):
    (tmp_path / "checkpoint_mine.npz").write_text("mine")
    (tmp_path / ".checkpoint_000001.npz.0123456789abcdef.part").write_text("from a killed run")
    checkpoints = Checkpoints(new_model(), tmp_path, every=0, keep=2)
    for _ in range(5):
        assert checkpoints.save_if_due() == tmp_path / "model.npz"
    kept = ["checkpoint_000004.npz", "checkpoint_000005.npz", "checkpoint_mine.npz", "model.npz"]
    assert names(tmp_path) == kept
    assert Checkpoints(checkpoints.model, tmp_path, every=3600).save_if_due() is None


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    model, weights = new_model(), []
    for half in np.split(SIGNAL, 2):
        model.run(half)
        weights.append(model.layers[0].weights.copy())
        Checkpoints(model, tmp_path).save()
    for name, expected in [("model.npz", weights[1]), ("checkpoint_000002.npz", weights[0])]:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
        assert np.array_equal(load(tmp_path).layers[0].weights, expected)
    (tmp_path / "checkpoint_000001.npz").write_bytes(b"")
    with pytest.raises(InputError, match=r"model\.npz"):
        load(tmp_path)


def test_a_full_disk_harms_no_checkpoint_and_does_not_stop_the_run(tmp_path):
    checkpoints = Checkpoints(new_model(), tmp_path, every=0, keep=1)
    before = checkpoints.save().read_bytes(), names(tmp_path)
    checkpoints.model.run(SIGNAL)
    with files_limited_to(500):
        assert checkpoints.save_if_due() is None
        with pytest.raises(OSError, match="checkpoint_000002"):
            checkpoints.save()
    assert ((tmp_path / "model.npz").read_bytes(), names(tmp_path)) == before


def test_another_model_s_folder_is_refused_though_their_settings_and_seed_agree(tmp_path):
    late = Checkpoints(new_model(), tmp_path, every=0)  # Made while the folder is empty.
    with Checkpoints(new_model(), tmp_path) as first:
        first.model.run(SIGNAL)
    before = files_in(tmp_path)
    for attempt in (lambda: Checkpoints(new_model(), tmp_path), late.save):
        with pytest.raises(InputError, match="not this model's latest checkpoint"):
            attempt()
    assert late.save_if_due() is None and files_in(tmp_path) == before


def test_a_loaded_model_carries_on_in_its_folder_but_an_older_one_does_not(tmp_path):
    Checkpoints(new_model(), tmp_path).save()
    for _ in range(2):
        model = load(tmp_path)
        model.run(SIGNAL)
        Checkpoints(model, tmp_path).save()
    with pytest.raises(InputError, match="latest checkpoint"):
        Checkpoints(load(tmp_path / "checkpoint_000002.npz"), tmp_path)
    (tmp_path / "model.npz").write_bytes(b"")
    Checkpoints(load(tmp_path), tmp_path).save()
    assert "checkpoint_000004.npz" in names(tmp_path)


def test_a_user_s_file_with_a_checkpoint_s_name_is_kept(tmp_path):
    checkpoints = Checkpoints(new_model(), tmp_path / "run", keep=1)
    checkpoints.save()
    for path in (tmp_path / "run/checkpoint_000009.npz", tmp_path / "model.npz"):
        np.savez(path, signal=SIGNAL)
    checkpoints.save()
    assert names(tmp_path / "run")[:2] == ["checkpoint_000009.npz", "checkpoint_000010.npz"]
    with pytest.raises(InputError, match=r"model\.npz .* is kept"):
        Checkpoints(new_model(), tmp_path)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no model\.npz"):
        load(tmp_path)
