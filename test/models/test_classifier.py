import json
import pickle
import re

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from hsom_ros import Layer, LayerConfig, SequenceClassifier, load
from hsom_ros.models.classifier import readout
from hsom_ros.models.classifier.cases import as_cases
from hsom_ros.models.classifier.config import ClassifierConfig
from hsom_ros.models.classifier.encoder import Encoder
from hsom_ros.models.classifier.identity_map import IdentityMap

SHAPES = {
    "sine": np.sin,
    "square": lambda phase: np.sign(np.sin(phase)),
    "saw": lambda phase: phase / np.pi % 2 - 1,
    "hum": lambda phase: np.sin(4 * phase),
}
KNOWN = ("saw", "sine", "square")


def waves(each, seed, names=KNOWN, lengths=(50, 90), noise=0.15):
    """Cases whose first channel has the named shape, in tiny units. The second is loud noise."""
    rng = np.random.default_rng(seed)
    cases, labels = [], np.tile(names, each)
    for name in labels:
        phase = np.arange(rng.integers(*lengths)) * rng.uniform(0.25, 0.35) + rng.uniform(0, 7)
        signal = SHAPES[name](phase) + rng.normal(0, noise, len(phase))
        cases.append(np.column_stack([1e-4 * signal + 50, rng.normal(0, 1e3, len(phase))]))
    return cases, labels


def padded(cases):
    array = np.full((len(cases), max(map(len, cases)), 2), np.nan)
    for row, case in zip(array, cases, strict=True):
        row[: len(case)] = case
    return array


@pytest.fixture(scope="module")
def fitted():
    return SequenceClassifier(random_state=0).fit(*waves(10, 0))


@pytest.mark.parametrize("seed", range(3))
def test_five_examples_a_class_suffice_and_shuffled_labels_do_not(seed):
    (cases, labels), test = waves(5, seed), waves(40, seed + 10)
    classifier = SequenceClassifier(random_state=seed)
    assert classifier.fit(cases, labels).score(*test) >= 0.95
    assert classifier.fit(cases, np.sort(labels)).score(*test) < 0.6


@pytest.mark.parametrize(
    "settings",
    [{"winners": 3}, {"side": 2}, {"maps": 63}, {"lessons": 200}, {"adjacent": True, "local": 1}],
)
def test_each_variant_learns(settings):
    assert (
        SequenceClassifier(random_state=0, **settings).fit(*waves(8, 0)).score(*waves(20, 1)) > 0.9
    )


def test_padding_lists_and_company_do_not_change_a_case_s_answer(fitted):
    cases, _ = waves(4, 1)
    array = padded(cases)
    before = array.copy()
    together = fitted.predict_proba(array)
    assert np.array_equal(array, before, equal_nan=True)
    assert np.allclose(together, fitted.predict_proba([case.tolist() for case in cases]), atol=1e-4)
    assert np.allclose(together, [fitted.predict_proba([case])[0] for case in cases], atol=1e-4)
    refitted = SequenceClassifier(random_state=0).fit(padded(waves(10, 0)[0]), waves(10, 0)[1])
    assert np.array_equal(together, refitted.predict_proba(array))


def test_gaps_dead_channels_and_tiny_cases_are_taken(fitted):
    cases, labels = waves(20, 2)
    rng = np.random.default_rng(0)
    holed = [np.where(rng.random(case.shape) < 0.05, np.nan, case) for case in cases]
    assert fitted.score(holed, labels) >= 0.9
    odd = [cases[0][:1], cases[0] * [1, np.nan], cases[0] * 1e90, np.tile(cases[0], (300, 1))]
    assert np.allclose(fitted.predict_proba(odd).sum(axis=1), 1)
    constant = SequenceClassifier().fit(np.ones((4, 1, 3)), [0, 0, 0, 1])
    assert constant.predict(np.ones((1, 5, 3))).tolist() == [0]


def test_probabilities_are_as_sure_as_the_answers_are_right():
    classifier = SequenceClassifier(random_state=0).fit(*waves(40, 0, noise=1.0))
    cases, labels = waves(200, 1, noise=1.0)
    chances = classifier.predict_proba(cases)
    answers = classifier.classes_[chances.argmax(axis=1)]
    assert np.array_equal(answers, classifier.predict(cases))
    assert 0.5 < np.mean(answers == labels) < 0.9
    assert chances.max(axis=1).mean() == pytest.approx(np.mean(answers == labels), abs=0.08)


def test_groups_keep_copies_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(40, 50)), np.arange(40) % 2
    copies = np.repeat(noise, 3, axis=0), np.repeat(labels, 3)
    unseen = rng.normal(size=(100, 50))
    alone = SequenceClassifier(random_state=0).fit(*copies)
    grouped = SequenceClassifier(random_state=0).fit(*copies, groups=np.arange(120) // 3)
    assert grouped.assess(unseen)[1].mean() < 0.2 < 0.9 < alone.assess(unseen)[1].mean()


@pytest.mark.parametrize("seed", range(3))
def test_a_new_kind_of_case_is_unknown_and_familiar_ones_are_not(seed):
    classifier = SequenceClassifier(unknown="unknown", random_state=seed).fit(*waves(15, seed))
    assert np.mean(classifier.predict(waves(30, 9, ["hum"])[0]) == "unknown") >= 0.9
    assert classifier.score(*waves(50, 9)) >= 0.88


@pytest.mark.parametrize(("unknown", "kind"), [(-1, "i"), ("unknown", "O")])
def test_numbered_classes_stay_numbers_beside_unknown(unknown, kind):
    cases, labels = waves(10, 0)
    numbers = np.searchsorted(KNOWN, labels)
    classifier = SequenceClassifier(unknown=unknown, random_state=0).fit(cases, numbers)
    answers = classifier.predict([cases[1], np.zeros((60, 2))])
    assert (answers.tolist(), answers.dtype.kind) == ([1, unknown], kind)


def test_partial_fit_learns_case_by_case_and_takes_a_new_class(tmp_path):
    classifier = SequenceClassifier(random_state=0)
    for name in ("sine", "square", "saw"):
        for case in waves(7, 0, [name])[0]:
            classifier.partial_fit([case], [name])
    assert classifier.score(*waves(30, 1)) >= 0.95
    classifier.save(tmp_path / "three.npz")
    resumed, test = load(tmp_path / "three.npz"), waves(30, 1, list(SHAPES))
    for each in (classifier, resumed):
        each.partial_fit(*waves(5, 2, ["hum"]))
    assert classifier.score(*test) >= 0.95
    assert np.array_equal(classifier.predict_proba(test[0]), resumed.predict_proba(test[0]))


def test_cases_past_those_kept_whole_still_count(tmp_path, monkeypatch):
    monkeypatch.setattr(readout, "KEPT_CASES", 200)
    short = {"lengths": (24, 30), "noise": 0.2}
    classifier = SequenceClassifier(maps=16, random_state=0).fit(*waves(200, 0, **short))
    classifier.partial_fit(*waves(100, 1, ["hum"], **short))
    classifier.partial_fit(*waves(150, 2, ["sine", "square"], **short))
    assert classifier.score(*waves(50, 3, ["hum", "saw"], **short)) >= 0.9
    classifier.save(tmp_path / "large.npz")
    resumed, (cases, labels) = load(tmp_path / "large.npz"), waves(5, 4, **short)
    answers = [
        each.partial_fit(cases, labels).predict_proba(cases) for each in (classifier, resumed)
    ]
    assert np.array_equal(*answers)


def test_it_works_in_a_pipeline_and_a_grid_search():
    cases, labels = waves(9, 0)
    pipeline = make_pipeline(FunctionTransformer(np.negative), SequenceClassifier(random_state=0))
    grid = {"sequenceclassifier__maps": np.array([2, 128]), "sequenceclassifier__winners": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(padded(cases), labels)
    assert search.best_params_["sequenceclassifier__maps"] == 128
    assert search.best_score_ >= 0.95


def test_copies_and_files_answer_alike(fitted, tmp_path):
    cases, _ = waves(5, 1)
    fitted.save(tmp_path / "model.npz")
    copies = load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted))
    for copy in (*copies, clone(fitted).fit(*waves(10, 0))):
        assert copy.get_params() == fitted.get_params()
        assert np.array_equal(copy.predict_proba(cases), fitted.predict_proba(cases))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_it_passes_scikit_learn_s_checks_but_for_those_of_a_fixed_width():
    results = check_estimator(SequenceClassifier(maps=16), on_skip=None, on_fail=None)
    failed = [result for result in results if result["status"] == "failed"]
    # A case may have any length, so there is no number of features to hold later cases to.
    width = re.compile("n_features|number of features")
    assert [r for r in failed if not width.search(f"{r['check_name']} {r['exception']}")] == []
    assert len(results) - len(failed) > 40


def test_the_number_of_threads_changes_no_result():
    cases, labels = np.random.default_rng(0).random((90, 70, 2)), np.arange(90) % 3
    alone, *shared = (
        SequenceClassifier(maps=16, random_state=0, n_jobs=jobs).fit(cases, labels)
        for jobs in (1, 3, -1)
    )
    for other in shared:
        assert np.array_equal(alone.predict_proba(cases), other.predict_proba(cases))


def test_every_setting_is_a_parameter():
    parameters = SequenceClassifier().get_params()
    extras = {"unknown": None, "random_state": None, "n_jobs": -1}
    assert parameters == {**ClassifierConfig().to_mapping(), **extras}


@pytest.mark.parametrize(
    ("cases", "labels", "named"),
    [
        ([], [], "at least one case"),
        (np.zeros(5), range(5), "not shape"),
        ([np.zeros((5, 2)), np.zeros((5, 3))], [0, 1], "Case 1 has 3 channels"),
        ([[1.0, 2.0], [np.nan]], [0, 1], "Case 1 is empty"),
        ([[1.0, np.inf], [2.0]], [0, 1], "infinity"),
        ([["a"], ["b"]], [0, 1], "real numbers"),
        (np.zeros((3, 5)), [0, 1], "3 cases, but y has 2"),
        (np.zeros((2, 5)), [0.5, 1.5], "continuous"),
    ],
)
def test_bad_input_names_its_cause(cases, labels, named):
    with pytest.raises(ValueError, match=named):
        SequenceClassifier().fit(cases, labels)


def test_misuse_is_refused_and_nothing_is_lost(fitted):
    cases, labels = waves(2, 0)
    with pytest.raises(NotFittedError):
        SequenceClassifier().predict(cases)
    with pytest.raises(ValueError, match="winners must be below"):
        SequenceClassifier(side=2, winners=4).fit(cases, labels)
    with pytest.raises(ValueError, match=r"learned from 2\. A case is \(time, channels\)"):
        fitted.predict([cases[0].T])
    with pytest.raises(ValueError, match="string and number"):
        fitted.partial_fit(cases, range(len(cases)))
    assert fitted.score(cases, labels) == 1


@pytest.mark.parametrize("winners", [1, 3])
def test_responses_are_what_a_layer_with_the_same_weights_would_match(winners):
    plain = {"max_dilation": 1, "differences": 0, "normalised": 0, "local": 0}
    rng = np.random.default_rng(0)
    training, case = rng.normal(size=(20, 300)), rng.normal(size=41)
    config = ClassifierConfig(maps=4, side=3, winners=winners, **plain)
    encoder, _ = Encoder.learned(config, as_cases(training), rng)
    shares, nearest = encoder.responses(as_cases([case]))[0]
    scaled = (case - training.mean()) / training.std()
    for index, taps in enumerate(encoder.views["taps"].repeat(2)):
        layer = Layer(taps, LayerConfig(memory="none", rate=0))
        layer.weights = encoder.bank.weights[index, :taps, :9].T
        held, distances = np.pad(scaled, ((taps - 1) // 2, taps // 2), "edge"), []
        for window in np.lib.stride_tricks.sliding_window_view(held, taps):
            layer.step(window)
            distances.append(layer.state.som.distances[:9].copy())
        wins = np.bincount(np.argsort(distances)[:, :winners].ravel(), minlength=9)
        assert np.allclose(shares[index], wins / len(case))
        assert np.allclose(nearest[index], np.min(distances, axis=0), atol=1e-4)


def test_an_identity_map_answers_only_from_nodes_with_a_clear_class():
    identity_map = IdentityMap(1, 2, LayerConfig(rows=1, columns=3, memory="none"), emphasis=4)
    assert identity_map.classify([0.0]).tolist() == [-1]
    identity_map.layer.weights = [[0, 4, 0], [4, 2.9, 1.1], [6, 0.9, 3.1]]
    assert identity_map.node_classes.tolist() == [0, -1, 1]
    assert identity_map.classify([1.0, 4.0]).tolist() == [0, 1]


def test_an_identity_map_learns_clusters():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=2200)
    points = 2 * np.eye(3)[classes] + rng.normal(0, 0.3, (2200, 3))
    identity_map = IdentityMap(3, 3, LayerConfig(rows=5, columns=5, memory="none"), emphasis=2)
    identity_map.learn(points[:2000], classes[:2000])
    assert np.mean(identity_map.classify(points[2000:]) == classes[2000:]) > 0.97


def test_real_sets_have_at_most_half_the_errors_of_nearest_neighbours(data):
    folder, errors = data / "labelled/classification", []
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as cases:
            classifier = SequenceClassifier(random_state=0).fit(cases["X_train"], cases["y_train"])
            errors.append(1 - classifier.score(cases["X_test"], cases["y_test"]))
    warping = json.loads((folder / "scores.json").read_text())["sets"].values()
    assert np.mean(errors) <= np.mean([1 - each["measured_1nn_dtw"] for each in warping]) / 2
