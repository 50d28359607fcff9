"""What every kind of model promises."""

import copy
import gzip
import itertools
import json
import pickle

import numpy as np
import pytest
from specimens import FOLDER, SPECIMENS, grown, kind_of, samples

import hsom_ros
from hsom_ros import load

CLOCKS = {"ticks", "step", "steps", "samples", "matches", "silent"}
each_kind = pytest.mark.parametrize("name", SPECIMENS)


def saved_bytes(model, path):
    model.save(path)
    with np.load(path, allow_pickle=False) as archive:
        return {name: array.tobytes() for name, array in archive.items()}


def test_every_public_model_has_a_specimen():
    public = (getattr(hsom_ros, name) for name in hsom_ros.__all__)
    kinds = {type(specimen.build(0)) for specimen in SPECIMENS.values()}
    assert kinds == {kind for kind in public if hasattr(kind, "restore")}


def as_in_format_1(model, row, tick):
    """A stream's answers, less the context layer's and the new ones."""
    reading, old = model.step(row), np.array(model.roles) != "context"
    kept = reading.state, reading.prediction, reading.onset, reading.alarm, reading.warming_up
    return np.hstack([reading.winners[old], reading.distances[old], *kept])


@pytest.mark.parametrize("stem", sorted({*SPECIMENS, *(p.stem for p in FOLDER.glob("*.json"))}))
def test_a_released_file_carries_on_as_recorded(stem, tmp_path):
    (tmp_path / "model").write_bytes(gzip.decompress((FOLDER / f"{stem}.npz.gz").read_bytes()))
    specimen, recorded = SPECIMENS[kind_of(stem)], json.loads((FOLDER / f"{stem}.json").read_text())
    if stem == "stream_model":  # Its novelty was another detector's.
        specimen, recorded = specimen._replace(feed=as_in_format_1), np.delete(recorded, -4, axis=1)
    answers = specimen.answers(load(tmp_path / "model"), specimen.age, specimen.age + len(recorded))
    # Processors differ in the last digits of exp and of a fused multiply-add.
    np.testing.assert_allclose(answers, recorded, rtol=1e-3, atol=1e-3)
    assert np.ptp(answers, axis=0).max() > 0.1


@each_kind
def test_inputs_are_untouched_and_the_seed_decides_the_rest(name, tmp_path):
    specimen = SPECIMENS[name]
    rows, models = samples(specimen.age), [specimen.build(seed) for seed in (5, 5, 6)]
    first, second, other = (specimen.answers(model, 0, len(rows), rows) for model in models)
    assert np.array_equal(rows, samples(specimen.age))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)
    assert saved_bytes(models[0], tmp_path / "a") == saved_bytes(models[1], tmp_path / "b")


@each_kind
@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_copies_made_at_random_moments_equal_an_unbroken_run(name, way, tmp_path):
    specimen, path = SPECIMENS[name], tmp_path / "model"
    unbroken, model, answers = specimen.build(0), specimen.build(0), []
    moments = np.random.default_rng(len(way)).choice(np.arange(2, specimen.age), 3, replace=False)
    edges = [0, 1, *sorted(moments), specimen.age]
    for first, end in itertools.pairwise(edges):
        answers.append(specimen.answers(model, first, end))
        if way == "file":
            model.save(path)
            model = load(path)
        else:
            model = copy.deepcopy(model) if way == "deepcopy" else pickle.loads(pickle.dumps(model))
    assert np.vstack(answers).tobytes() == specimen.answers(unbroken, 0, specimen.age).tobytes()
    assert saved_bytes(model, path) == saved_bytes(unbroken, path)


@pytest.mark.parametrize("name", [name for name in SPECIMENS if name != "classifier"])
def test_counting_past_two_to_the_31_changes_nothing(name, tmp_path):
    """One copy is moved on to just short of 2**31, and another to where it will not get there."""
    specimen, runs = SPECIMENS[name], []
    whole_rings = 2**10 * 3**2 * 5**2 * 7 * 11 * 13  # Each ring buffer is at the same place.
    for short_by in (20, 20 + whole_rings):
        model = grown(name)
        clocks = [
            array[field]
            for array in model.arrays().values()
            for field in CLOCKS.intersection(array.dtype.names or ())
            if array.size == 1 and array[field].item() > 0
        ]
        leap = 2**31 - short_by - max(clock.item() for clock in clocks)
        for clock in clocks:
            clock += leap
        runs.append(specimen.answers(model, specimen.age, specimen.age + 100))
        assert (max(clock.item() for clock in clocks) > 2**31) == (short_by == 20)
        assert saved_bytes(model, tmp_path / "a") == saved_bytes(
            load(tmp_path / "a"), tmp_path / "b"
        )
    assert np.isfinite(runs).all()
    np.testing.assert_allclose(*runs, rtol=1e-4, atol=1e-4)


def test_a_stream_model_s_file_names_its_channels_units_and_rate(tmp_path):
    SPECIMENS["stream_model"].build(0).save(tmp_path / "model")
    with np.load(tmp_path / "model") as archive:
        header = json.loads(archive["header"].item())
    facts = [header["description"][key] for key in ("channels", "units", "rate")]
    assert (header["format"], facts) == (2, [["hip", "knee"], ["rad", "m"], 50])
