"""Markdown rows of figures, each the mean and range over several trials."""

import numpy as np

COLUMNS = {  # Each figure's heading and format.
    "false": ("False alarms an hour", ".1f"),
    "in_alarm": ("Healthy time in alarm, %", ".2f"),
    "unfamiliar": ("Healthy time unfamiliar, %", ".1f"),
    "own": ("Alarms on its own runs", ".1f"),
    "caught": ("Caught, %", ".0f"),
    "brief": ("Brief faults caught, %", ".0f"),
    "chance": ("Caught by chance, %", ".0f"),
    "named": ("Right channel first, %", ".0f"),
    "held": ("Held, %", ".0f"),
    "delay": ("Median delay, s", ".1f"),
    "auroc": ("AUROC", ".2f"),
}


def spread(values: list[float], style: str) -> str:
    """A trial that caught nothing has no delay, say, and is left out of that figure."""
    known = [value for value in values if not np.isnan(value)]
    if not known:
        return "-"
    mean, low, high = (format(f(known), style) for f in (np.mean, np.min, np.max))
    return mean if low == high else f"{mean} ({low}-{high})"


class Table:
    def __init__(self, labels: list[str], figures: list[str], kinds: bool) -> None:
        self.figures, self.kinds = figures, kinds
        headings = labels + [COLUMNS[figure][0] for figure in figures]
        headings += ["Caught of each kind, %"] if kinds else []
        print("|", " | ".join(headings), "|")
        print("|---" * len(headings) + "|", flush=True)

    def row(self, robot: str, detector: str, trials: list[dict]) -> None:
        cells = [robot, detector, str(len(trials))]
        cells += [spread([t[name] for t in trials], COLUMNS[name][1]) for name in self.figures]
        if self.kinds:
            means = {k: np.mean([t["kinds"][k] for t in trials]) for k in trials[0]["kinds"]}
            cells.append(", ".join(f"{kind} {mean:.0f}" for kind, mean in sorted(means.items())))
        print("|", " | ".join(cells), "|", flush=True)
