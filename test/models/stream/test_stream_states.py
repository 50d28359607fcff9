import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from hsom_ros import InputError, StreamConfig, StreamModel, load


def regimes(order, seed=0):
    """Walking, running, rest and crawling, for 1,000 samples each."""
    ticks, phases = np.arange(1000)[:, None], np.arange(3)
    walk = np.sin(ticks / 8 + phases)
    kinds = [walk, np.sin(ticks / 3 + phases), 0 * walk, 0.4 * walk + 1]
    rows = np.concatenate([kinds[kind] for kind in order])
    return rows + 0.03 * np.random.default_rng(seed).normal(size=rows.shape)


@pytest.mark.parametrize("seed", range(5))
def test_regimes_are_found_and_recognised(seed):
    random = np.random.default_rng(seed)
    order = [*random.permutation(4), *random.permutation(4)]
    readings, labels = StreamModel(3).run(regimes(order, seed)), np.repeat(order, 1000)
    assert adjusted_rand_score(labels, readings.state) > 0.75
    assert adjusted_rand_score(labels, readings.winners[:, 0]) < 0.6
    assert readings.state.max() < 6


def test_ids_and_names_survive_saving(tmp_path):
    model = StreamModel(3)
    ids = model.run(regimes([0, 1, 2])).state[900::1000]
    for state, name in zip(ids, ["walk", "run", "rest"], strict=True):
        model.name_state(state, name)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    found = loaded.run(regimes([1, 3, 2, 0], seed=1)).state[900::1000]
    assert [loaded.state_names.get(state) for state in found] == ["run", None, "rest", "walk"]
    with pytest.raises(InputError, match="id of a state"):
        loaded.name_state(40, "fly")


def test_a_reused_node_does_not_inherit_an_id():
    model = StreamModel(3, config=StreamConfig(state_nodes=1, state_memory=60))
    early = model.run(regimes([0] * 2)).state
    layer = model.layers[model.roles.index("state")]
    layer.state.som.counters["matches"] += 10**6  # As if the node had long been idle.
    late = model.run(1e3 * regimes([1])).state
    assert set(early) == {0}
    assert late[-1] > 0


def test_mocap_activities(data):
    scores = []
    for path in sorted((data / "labelled/segmentation").glob("mocap_*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        states = StreamModel(4, rate=120).run(table[:, :4]).state
        scores.append(adjusted_rand_score(table[:, 4].astype(int), states))
    assert np.mean(scores) >= 0.65
