"""DataFrames go by their names, and masks and NA mean missing, in every model."""

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from specimens import LAYERS, grown, samples

from hsom_ros import (
    Agent,
    Hierarchy,
    InputError,
    Layer,
    PhaseMap,
    SequenceClassifier,
    StreamModel,
    load,
)

NAMES = ["hip", "knee"]
ROWS = samples(600)
FRAME = pd.DataFrame(ROWS, columns=NAMES)
SWAPPED = FRAME[NAMES[::-1]]
LOST = np.random.default_rng(0).random(ROWS.shape) < 0.1
MASKED = np.ma.masked_array(np.where(LOST, 99.0, ROWS), LOST)
WITH_NAN = MASKED.filled(np.nan)
WITH_NA = pd.DataFrame(WITH_NAN).astype("Float64").mask(LOST, pd.NA)
MODELS = {
    "named stream": lambda: StreamModel(2, rate=10, channels=NAMES),
    "stream": lambda: StreamModel(2, rate=10),
    "hierarchy": lambda: Hierarchy(2, LAYERS),
    "phase map": lambda: PhaseMap(2),
    "layer": lambda: Layer(2),
}
each_model = pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)


def learned(model):
    return {name: array.tobytes() for name, array in model.arrays().items()}


def after(build, *inputs):
    model = build()
    for rows in inputs:
        model.run(rows)
    return learned(model)


def rows_of(frame):
    return [row for _, row in frame.iterrows()]


@each_model
def test_columns_in_another_order_are_matched_by_name(build):
    stepped = build()
    for row in [*rows_of(FRAME), *rows_of(SWAPPED)]:
        stepped.step(row)
    plain = build()
    for row in np.vstack([ROWS, ROWS]):
        plain.step(row)
    assert learned(stepped) == learned(plain)
    expected = after(build, ROWS, ROWS)
    assert expected != after(build, ROWS, ROWS[:, ::-1])
    for later in (SWAPPED, rows_of(SWAPPED), SWAPPED.assign(note="text"), pd.DataFrame(ROWS)):
        assert after(build, FRAME, later) == expected


def test_a_stream_model_s_own_names_count_from_the_first_sample():
    assert after(MODELS["named stream"], SWAPPED) == after(MODELS["named stream"], ROWS)
    numbered = SWAPPED.set_axis(["channel_1", "channel_0"], axis=1)
    assert after(MODELS["stream"], numbered) == after(MODELS["stream"], ROWS)


@pytest.mark.parametrize("name", ["named stream", "stream"])
def test_fit_matches_each_run_by_name(name):
    expected = learned(MODELS[name]().fit([ROWS, ROWS[100:]]))
    assert learned(MODELS[name]().fit([FRAME, SWAPPED[100:]])) == expected


@pytest.mark.parametrize("name", ["stream", "hierarchy", "phase map"])
def test_the_names_that_a_model_met_are_saved_with_it(name, tmp_path):
    model = MODELS[name]()
    model.run(FRAME)
    model.save(tmp_path / "model.npz")
    assert after(lambda: load(tmp_path / "model.npz"), SWAPPED) == after(MODELS[name], ROWS, ROWS)


@each_model
@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["hip", "Knee"], r"no column for \['knee'\], but has \['Knee'\]"),
        (["a", "b"], r"no column for \['hip', 'knee'\]"),
        (["knee", "hip", "hip"], "'hip' is used twice"),
    ],
)
def test_other_names_are_refused_and_change_nothing(build, labels, words):
    model, frame = build(), pd.DataFrame(np.ones((9, len(labels))), columns=labels)
    model.run(FRAME)
    for call, given in [(model.run, frame), (model.step, frame.iloc[0])]:
        with pytest.raises(InputError, match=words):
            call(given)
    assert learned(model) == after(build, ROWS)


@each_model
def test_masks_and_na_are_missing_values(build):
    expected = after(build, WITH_NAN)
    for rows in (MASKED, list(MASKED), WITH_NA, WITH_NA.to_numpy(object).tolist()):
        assert after(build, rows) == expected
    models = [build() for _ in range(4)]
    forms = WITH_NAN, MASKED, map(list, MASKED), rows_of(WITH_NA)
    for model, rows in zip(models, forms, strict=True):
        for row in rows:
            model.step(row)
    assert all(learned(model) == learned(models[0]) for model in models)
    assert MASKED.data.max() == 99


def test_fit_takes_masks_and_na_for_missing():
    expected = learned(MODELS["stream"]().fit(WITH_NAN))
    for runs in (MASKED, [MASKED], MASKED[None], WITH_NA):
        assert learned(MODELS["stream"]().fit(runs)) == expected


def test_text_among_numbers_is_still_refused():
    with pytest.raises(InputError, match="real numbers"):
        MODELS["named stream"]().run(FRAME.assign(knee="1.5"))


def cut(table):
    return [table[start : start + 60 : 1 + start // 100 % 2][:30] for start in range(0, 600, 100)]


def fitted(cases):
    return SequenceClassifier(maps=8, random_state=0).fit(cases, [0, 1] * 3)


def test_a_classifier_matches_each_case_s_columns_by_name(tmp_path):
    expected = fitted(cut(ROWS)).predict_proba(cut(ROWS))
    fitted(cut(FRAME)[:3] + cut(SWAPPED)[3:]).save(tmp_path / "classifier.npz")
    classifier = load(tmp_path / "classifier.npz")
    assert np.array_equal(classifier.predict_proba(cut(SWAPPED)), expected)
    with pytest.raises(InputError, match=r"no column for \['knee'\]"):
        classifier.predict(cut(FRAME.rename(columns={"knee": "ankle"})))


def test_a_classifier_matches_a_table_of_cases_by_name():
    table = pd.DataFrame(cut(ROWS[:, 0])).add_prefix("t")
    classifier = fitted(table)
    expected = classifier.predict_proba(table.to_numpy())
    assert np.array_equal(classifier.predict_proba(table.iloc[:, ::-1]), expected)


def test_a_classifier_takes_masks_and_na_for_missing():
    expected = fitted(cut(WITH_NAN)).predict_proba(cut(WITH_NAN))
    for cases in (cut(MASKED), np.ma.stack(cut(MASKED)), cut(WITH_NA)):
        assert np.array_equal(fitted(cases).predict_proba(cases), expected)


def test_an_agent_refuses_a_masked_observation_as_it_does_nan():
    masked, box = np.ma.masked_array([0.5, 0.5], [False, True]), spaces.Box(0, 2, (2,), np.float64)
    nested = Agent(spaces.Dict({"joints": box}), spaces.Discrete(2))
    for agent, observation in [(grown("agent_on_reals"), masked), (nested, {"joints": masked})]:
        with pytest.raises(InputError, match="Channel 1 of the observation is nan"):
            agent.start(observation)
