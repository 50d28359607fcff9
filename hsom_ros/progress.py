"""Progress on stderr: a bar in a terminal, and a plain line for each tenth anywhere else."""

import sys

from tqdm import tqdm


class Progress:
    def __init__(self, total: int, unit: str) -> None:
        self._total, self._unit = total, unit
        self._bar = tqdm(total=total, unit=f" {unit}", disable=None, leave=False)
        self._tenths = 0

    def show(self, done: int, remark: str = "") -> None:
        if not self._bar.disable:
            self._bar.set_postfix_str(remark, refresh=False)
            self._bar.update(done - self._bar.n)
        elif (tenths := 10 * done // max(1, self._total)) > self._tenths:
            self._tenths = tenths
            line = f"{done:,} of {self._total:,} {self._unit}"
            print(f"{line}: {remark}" if remark else line, file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()
