"""A learned model takes another budget of false alarms."""

import numpy as np
import pytest

from hsom_ros import StreamConfig, StreamModel
from hsom_ros.models.stream.budget import with_budget


def fitted(budget):
    random, ticks = np.random.default_rng(0), np.arange(900)[:, None]
    runs = [np.sin(ticks * [0.3, 0.2]) + 0.05 * random.normal(size=(900, 2)) for _ in range(3)]
    return StreamModel(2, rate=10, config=StreamConfig(false_alarms_per_hour=budget)).fit(runs)


@pytest.mark.parametrize("budget", [0.01, 3000])
def test_its_limits_are_those_of_a_model_that_was_fitted_with_it(budget):
    usual = fitted(1.0)
    changed, wanted = with_budget(usual, budget), fitted(budget)
    margins = [model.detector.state.statistics["margin"] for model in (changed, wanted, usual)]
    np.testing.assert_allclose(margins[0], margins[1])
    assert not np.allclose(margins[0], margins[2])
    assert changed.config == wanted.config and not changed.learning
