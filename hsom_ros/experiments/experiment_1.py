"""Four tape layers learn a spike that returns every so many ticks."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.config import LayerConfig
from hsom_ros.core.decoding import TopDown
from hsom_ros.core.hierarchy import Hierarchy
from hsom_ros.experiments.measures import TEST_TICKS, guesses, mismatch, trained, untrained
from hsom_ros.experiments.plots import CONTROL, band, raster
from hsom_ros.experiments.session import ExperimentSession, Finding, count, series, spread
from hsom_ros.experiments.signals import spike_train

TITLE = "A repeating spike"

_TICKS = 2000
_LENGTHS = (2, 4, 8, 16)
_DECAYS = (12, 6, 3, 1)
_PERIODS = (13, 24, 30)
_SETTLED = 0.05
_WINDOW = 50


def _layers(decays: Sequence[int] = _DECAYS) -> list[LayerConfig]:
    return [
        LayerConfig(length=length, schedule="thesis", width=0.8, decay=decay, run_length=_TICKS)
        for length, decay in zip(_LENGTHS, decays, strict=True)
    ]


def _f1(guessed: Array, bits: Array) -> Array:
    """Score each row of guesses. Recall alone, the thesis's score, would reward "always"."""
    return 2 * (guessed & bits).sum(axis=1) / (guessed.sum(axis=1) + bits.sum())


def run(session: ExperimentSession) -> Iterator[Finding]:
    yield from _prediction(session)
    yield from _period_sweep(session)
    yield from _convergence(session)


def _prediction(session: ExperimentSession) -> Iterator[Finding]:
    def scores(period: int, seed: int) -> Array:
        bits, test = np.split(spike_train(period, _TICKS + session.pick(TEST_TICKS, 240)), [_TICKS])
        net = trained(_layers(), bits, seed)
        added = TopDown(net.layers, added=True)
        ours = guesses(net, test, [TopDown(net.layers), net.predict, added])
        net = trained(untrained(_layers()), bits, seed)
        return _f1(np.vstack([ours, guesses(net, test, [TopDown(net.layers), net.predict])]), test)

    results = session.each(
        lambda seed: [scores(period, seed) for period in _PERIODS], session.seeds(), "prediction"
    )
    top_down, table, summed, top_down_control, table_control = np.transpose(results, (2, 0, 1))
    yield Finding(
        f"Top-down, four layers predict periods {series(_PERIODS, 'd')}",
        f"F1 {spread(top_down)}",
        f"maps untrained: {series(top_down_control.mean(axis=0))}",
        bool(top_down.mean(axis=0).min() >= 0.85),
    )
    yield Finding(
        "(Ours) The phase table predicts them",
        f"F1 {spread(table)}",
        f"maps untrained: {series(table_control.mean(axis=0))}",
        bool(table.mean(axis=0).min() >= 0.99),
    )
    yield Finding(
        "The layers' predictions can simply be added",
        f"F1 {spread(summed)}",
        f"lower layers only as a fallback: {series(top_down.mean(axis=0))}",
        bool(summed.mean(axis=0).min() >= 0.85),
    )


def _period_sweep(session: ExperimentSession) -> Iterator[Finding]:
    every = [*range(2, 20), *range(20, 37, 2), 40, 44, 48]
    periods = np.array(session.pick(every, [2, 4, 6, 8, 12, 16, 20, 24, 32, 48]))

    def measure(layers: list[LayerConfig], period: int, seed: int) -> tuple[Array, Array]:
        bits = spike_train(period, _TICKS + TEST_TICKS + 4 * period)
        net = trained(layers, bits[:_TICKS], seed)
        rates = (net.run(bits[_TICKS:][:TEST_TICKS]) >= 0).mean(axis=0)
        test = bits[_TICKS + TEST_TICKS :]
        depths = [TopDown(net.layers[: level + 1]) for level in range(len(layers))]
        return _f1(guesses(net, test, depths), test), rates

    kinds = _layers(), untrained(_layers())
    results = session.each(
        lambda seed: [[measure(layers, period, seed) for period in periods] for layers in kinds],
        session.seeds(),
        "period sweep",
    )
    # Each is (seeds, periods, layers).
    (f1, rates), (f1_control, rates_control) = np.transpose(results, (1, 3, 0, 2, 4))
    with session.figure("1_periods", 1, 2) as (left, right):
        for level in range(len(_LENGTHS)):
            band(left, periods, rates[..., level], f"layer {level + 1}")
            band(right, periods, f1[..., level])
        left.plot(periods, 1 / periods, "k:", label="1 / period")
        left.set(xlabel="period", ylabel="spikes a tick", ylim=(0, 1), title="Firing rate")
        right.plot(periods, f1_control[..., -1].mean(axis=0), label="untrained", **CONTROL)
        right.set(xlabel="period", ylabel="F1", title="Top-down prediction from each layer")
        right.set_ylim(0, 1.05)
        left.legend(ncols=3)
        right.legend()

    def reaches(scores: Array) -> Array:
        """For each depth, the longest period at which the mean F1 is above a half."""
        return ((scores.mean(axis=0) > 0.5) * periods[:, None]).max(axis=0)

    reach = reaches(f1)
    worst = f1[:, periods <= reach[-1], -1].mean(axis=0)
    yield Finding(
        "Each layer about doubles the period that can be predicted",
        f"F1 passes 0.5 up to periods {series(reach, 'd')}, with a dip to {worst.min():.2f} at "
        f"{periods[worst.argmin()]}",
        f"untrained: {series(reaches(f1_control), 'd')}",
        bool(reach[0] > 0 and (np.diff(reach) > 0).all() and reach[-1] >= 1.7**3 * reach[0]),
    )
    shown = np.isin(periods, (12, 20, 32))
    each, control = (r[:, shown, -1] * periods[shown] for r in (rates, rates_control))
    yield Finding(
        "A layer fires once a period, up to twice its memory",
        f"layer 4 at periods {series(periods[shown], 'd')}: {spread(each, '.1f')} spikes a period",
        f"untrained: {series(control.mean(axis=0), '.1f')}",
        bool(np.abs(each.mean(axis=0) - 1).max() < 0.25),
    )


def _convergence(session: ExperimentSession) -> Iterator[Finding]:
    bits = spike_train(_PERIODS[0], _TICKS + 130)
    starts = np.arange(0, _TICKS, _WINDOW)

    def learn(decays: Sequence[int], seed: int) -> tuple[Array, Array]:
        net = Hierarchy(2, _layers(decays), seed)
        curves = [[*map(mismatch, net.trace(bits[start:][:_WINDOW]))] for start in starts]
        net.learning = False
        return np.array(curves), net.run(bits[_TICKS:])

    seeds = session.seeds()
    runs = session.each(partial(learn, _DECAYS), seeds, "convergence")
    curves = np.array([curve for curve, _ in runs])
    others = session.each(partial(learn, _DECAYS[::-1]), seeds, "with the printed decays")
    printed = np.array([curve for curve, _ in others])
    with session.figure("1_spikes", 5, 1, 3.6, sharex=True) as column:
        raster(column, bits[_TICKS:], runs[0][1])
    with session.figure("1_convergence", 1, 2, sharey=True) as pair:
        for axes, values, decays in zip(
            pair, (curves, printed), (_DECAYS, _DECAYS[::-1]), strict=True
        ):
            for level in range(len(_LENGTHS)):
                band(axes, starts + _WINDOW, values[..., level], f"layer {level + 1}")
            axes.set(xscale="log", xlabel="tick", title=f"Decays {series(decays, 'd')}, bottom up")
        pair[0].set(ylabel="squared distance", ylim=(0, None))
        pair[0].legend()

    # The end of the last window whose mean distance is still too large.
    settled = ((curves.mean(axis=0) >= _SETTLED) * (starts + _WINDOW)[:, None]).max(axis=0)
    yield Finding(
        "Lower layers converge first (with the printed decays reversed)",
        f"distance below {_SETTLED} from ticks {series(settled, 'd')}",
        f"decays as printed: final distances {series(printed[:, -1].mean(axis=0))}",
        bool((np.diff(settled) > 0).all() and settled[-1] < _TICKS),
    )
    used = np.array([[len(set(fired) - {-1}) for fired in spikes.T] for _, spikes in runs])
    yield Finding(
        "One top node stands for period 13",
        f"{spread(used[:, -1], '.1f')} nodes take turns; one does in {count(used[:, -1] == 1)}",
        f"layers 1 to 3 use {series(used[:, :-1].mean(axis=0), '.1f')}",
        bool(used[:, -1].mean() < 1.5),
    )
