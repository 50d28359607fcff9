"""Ticks in, labels out. Bags and live topics both go through this."""

from collections.abc import Sequence

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.labelling.timeline import Labels
from hsom_ros.models.classifier.estimator import SequenceClassifier
from hsom_ros.storage.model_file import PathLike, read_model, write_model
from hsom_ros.streams.config import CHANNEL_SETTINGS, SamplerConfig
from hsom_ros.streams.layout import SAME_RATE, Layout

UNKNOWN = "unknown"
HOPS_PER_WINDOW = 4  # So a label is at most a quarter of a window old.
MOST_IN_A_WINDOW = 2**24  # Ticks times channels. It bounds memory.


def well_filled(windows: Array) -> Array:
    """Whether each channel has values for at least half of (..., time, channels)."""
    return np.isnan(windows).mean(axis=-2) <= 0.5


class Labeller:
    """Classifies a sliding `window` of ticks, four times a window, and holds its answer between.

    A window is unknown if it is unlike those taught, or if a channel of `needed` has gone silent.
    """

    def __init__(
        self, classifier: SequenceClassifier, layout: Layout, window: int, needed: Sequence[bool]
    ) -> None:
        width = len(layout.channels)
        if not 1 <= window * width <= MOST_IN_A_WINDOW or len(needed) != width:
            raise InputError(
                f"A window of {window} ticks of {width} channels cannot be used. "
                f"The limit is {MOST_IN_A_WINDOW:,} values."
            )
        self.classifier, self.layout, self.window = classifier, layout, window
        self.needed = np.array(needed, bool)
        self.hop = max(1, window // HOPS_PER_WINDOW)
        self._columns = np.arange(len(layout.channels))
        self._recent = np.empty((2 * window, len(layout.channels)))
        self.reset()

    def save(self, path: PathLike) -> None:
        """`hsom_ros.load` opens the file as its classifier, and `Labeller.load` as a labeller."""
        saved = self.classifier.to_file()
        saved.description["labelling"] = {
            "layout": self.layout.to_mapping(),
            "window": self.window,
            "needed": self.needed.tolist(),
        }
        write_model(path, saved)

    @classmethod
    def load(cls, path: PathLike) -> "Labeller":
        saved = read_model(path)
        if "labelling" not in saved.description:
            raise InputError(
                f"{path} holds a {saved.kind} with no labelled channels. "
                "Make a classifier with hsom teach."
            )
        try:
            facts = saved.description["labelling"]
            layout = Layout.from_mapping(facts["layout"])
            return cls(SequenceClassifier.restore(saved), layout, facts["window"], facts["needed"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not hold a whole classifier: {error}") from None

    def layout_for(self, topics: Sequence[str], config: SamplerConfig) -> Layout | None:
        """Return the layout that it was taught with, unless the user asks for other channels."""
        own = {name.lstrip("/") for name in (*self.layout.specs, *self.layout.topics)}
        usual = all(
            getattr(config, name)
            in (getattr(SamplerConfig, name), getattr(self.layout.config, name))
            for name in CHANNEL_SETTINGS
        )
        return self.layout if usual and all(topic.lstrip("/") in own for topic in topics) else None

    def attach(self, layout: Layout) -> None:
        """Get ready for rows of `layout`, which may have more channels, in any order."""
        advice = "Leave out the topics and --model, and it reads what it was taught."
        places = {name: place for place, name in enumerate(layout.names)}
        if absent := [name for name in self.layout.names if name not in places]:
            raise InputError(f"The classifier needs the channels {listed(absent)}. {advice}")
        taught, rate = self.layout.rate, layout.rate
        if taught and rate and abs(rate / taught - 1) > SAME_RATE:
            raise InputError(
                f"The classifier was taught at {taught:g} Hz, not {rate:g} Hz. "
                f"Give --rate {taught:g}, or teach it again with --rate {rate:g}."
            )
        self._columns = np.array([places[name] for name in self.layout.names])
        self.reset()

    def prepare(self) -> None:
        """Compile now, so that the first label does not wait."""
        self.classifier.assess(np.zeros((1, self.window, len(self._columns))))

    def reset(self) -> None:
        """Forget the recent ticks, as after a jump in time."""
        self._ticks = 0
        self._answer = "", np.nan

    def step(self, row: Array, seam: bool = False) -> tuple[str, float]:
        """Take one tick. Return its label and that label's probability."""
        if (window := self._push(row, seam)) is not None:
            (self._answer,) = self._classify(window[None])
        return self._answer

    def run(self, rows: Array, seams: Array) -> Labels:
        """Do what `step` does for each tick."""
        windows: list[Array] = []
        indices = np.empty(len(rows), np.int64)  # Into `answers`.
        answers, index = [("", np.nan), self._answer], 1
        for tick, (row, seam) in enumerate(zip(rows, seams, strict=True)):
            index = 0 if seam else index
            if (window := self._push(row, seam)) is not None:
                windows.append(window.copy())
                index = len(answers) + len(windows) - 1
            indices[tick] = index
        answers += self._classify(np.array(windows)) if windows else []
        self._answer = answers[index]
        names, probabilities = zip(*answers, strict=True)
        return Labels(np.array(names, object)[indices], np.array(probabilities)[indices])

    def _push(self, row: Array, seam: bool) -> Array | None:
        """Add a tick. Return the latest window, if it is time to classify one."""
        if seam:
            self.reset()
        # Each row is written twice, so that the latest window is always in one piece.
        self._recent[self._ticks % self.window :: self.window] = row[self._columns]
        self._ticks += 1
        if self._ticks < self.window or (self._ticks - self.window) % self.hop:
            return None
        return self._recent[self._ticks % self.window :][: self.window]

    def _classify(self, windows: Array) -> list[tuple[str, float]]:
        filled = well_filled(windows)
        usable = np.flatnonzero(filled[:, self.needed].all(axis=1) & filled.any(axis=1))
        answers = [(UNKNOWN, 0.0)] * len(windows)
        if usable.size:
            probabilities, unlike = self.classifier.assess(windows[usable])
            names = np.where(
                unlike, UNKNOWN, self.classifier.classes_[probabilities.argmax(axis=1)]
            )
            for place, name, probability in zip(
                usable, names, probabilities.max(axis=1), strict=True
            ):
                answers[place] = str(name), round(float(probability), 3)
        return answers
