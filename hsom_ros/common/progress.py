"""Progress on stderr: a bar in a terminal, and a plain line for each tenth anywhere else."""

import logging
import sys
import time
from contextlib import AbstractContextManager

from tqdm import tqdm

from hsom_ros.common.text import printable


class Progress:
    """Silent unless the logger `hsom_ros` is at INFO, as the command line sets it."""

    def __init__(self, total: int, unit: str) -> None:
        self._total, self._unit = total, unit
        self._wanted = logging.getLogger("hsom_ros").isEnabledFor(logging.INFO)
        hidden = None if self._wanted else True  # None hides it outside a terminal.
        self._bar = tqdm(total=total, unit=f" {unit}", disable=hidden, leave=False)
        self._tenths = 0

    def show(self, done: int, remark: str = "") -> None:
        if not self._bar.disable:
            self._bar.set_postfix_str(printable(remark), refresh=False)
            self._bar.update(done - self._bar.n)
        elif self._wanted and (tenths := 10 * done // max(1, self._total)) > self._tenths:
            self._tenths = tenths
            line = f"{done:,} of {self._total:,} {self._unit}"
            print(printable(f"{line}: {remark}" if remark else line), file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()


class Percent(AbstractContextManager["Percent"]):
    """Progress in percent, once the job turns out to be long enough to need it."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._began: float | None = None
        self._progress: Progress | None = None

    def __exit__(self, *_: object) -> None:
        self.close()

    def show(self, done: int, total: int) -> None:
        self._began = self._began or time.monotonic()  # Not before, or compiling would count.
        if not self._progress and done < total and time.monotonic() > self._began + 1:
            self._progress = Progress(100, f"percent {self._verb}")
        if self._progress:
            self._progress.show(100 * done // total)

    def close(self) -> None:
        if self._progress:
            self._progress.close()
