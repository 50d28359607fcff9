"""Every tick of a run, kept on disk until it is known which parts deserve a close look."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hsom_ros.models.stream.monitor import Reading

BYTES_AT_ONCE = 2**22
_ANSWERS = ("novelty", "state", "warming_up", "alarm")


class TickCache:
    def __init__(self, folder: Path, channels: int, layers: int) -> None:
        self.ticks = 0
        self.channels = channels
        # Values are kept as offsets from an early one, so that float32 is fine enough.
        self.origins = np.full(channels, np.nan)
        self.label_numbers = {"": -1}
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.dtype = np.dtype(
            [
                ("time", "f8"),
                *((name, "f4") for name in (*_ANSWERS, "label")),
                *((name, "f4", (layers,)) for name in ("winners", "distances")),
                *((name, "f4", (channels,)) for name in ("signal", "prediction")),
            ]
        )
        self.ticks_at_once = max(1, BYTES_AT_ONCE // self.dtype.itemsize)

    def close(self) -> None:
        self._file.close()

    def add(
        self, times: np.ndarray, rows: np.ndarray, readings: Reading, labels: np.ndarray | None
    ) -> None:
        for channel in np.flatnonzero(np.isnan(self.origins)):
            self.origins[channel] = rows[
                np.argmin(np.nan_to_num(np.abs(rows[:, channel]), nan=np.inf)), channel
            ]
        records = np.empty(len(times), self.dtype)
        records["time"], records["signal"] = times, rows - self.origins
        with np.errstate(over="ignore"):
            records["prediction"] = readings.prediction - self.origins
            for name in (*_ANSWERS, "winners", "distances"):
                records[name] = getattr(readings, name)
        known = self.label_numbers
        records["label"] = (
            -1 if labels is None else [known.setdefault(name, len(known) - 1) for name in labels]
        )
        self._file.seek(self.ticks * self.dtype.itemsize)
        self._file.write(records.view("u1").data)
        self.ticks += len(times)

    def read(self, start: int, stop: int) -> np.ndarray:
        self._file.seek(start * self.dtype.itemsize)
        return np.frombuffer(self._file.read((stop - start) * self.dtype.itemsize), self.dtype)

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield all the records in pieces that fit in memory, each with its first tick."""
        for start in range(0, self.ticks, self.ticks_at_once):
            yield start, self.read(start, min(self.ticks, start + self.ticks_at_once))

    def time_of(self, tick: int) -> float:
        """Return the time of a tick, or of the nearest that there is."""
        tick = min(max(tick, 0), self.ticks - 1)
        return float(self.read(tick, tick + 1)["time"][0])
