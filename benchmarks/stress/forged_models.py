"""Set each value of each model file to extremes, under a true checksum, and then use the model.

    NUMBA_BOUNDSCHECK=1 python -m benchmarks.stress.forged_models [KIND...]

Each file must be refused, or run without a crash, a hang or an index out of bounds. A field that
is named here needs a range: see `within` and `ranged` in hsom_ros/common/arrays.py.
"""

import copy
import sys
import tempfile
import warnings
from collections import Counter
from functools import partial, reduce
from operator import getitem
from pathlib import Path

import numpy as np

from benchmarks.stress.capped import capped
from hsom_ros import InputError, load
from hsom_ros.storage.model_file import read_model, write_model

sys.path.append(str(Path(__file__).parents[2] / "test"))
from specimens import SPECIMENS, grown

EXTREMES = {"i": (-(10**15), -2, 0, 1000, 10**15), "u": (0, 255), "f": (np.nan, np.inf, -1e30, 0)}
SETTINGS = (-1, 0, 1000, 60_000, 2**24, 10**9, None, "text", [], {})
MOST_MEGABYTES = 300


def with_array(saved, name, field, value):
    array = saved.arrays[name].copy()
    array[field] = np.array(value).astype(array[field].dtype)
    return saved._replace(arrays={**saved.arrays, name: array})


def with_setting(saved, path, value):
    description = copy.deepcopy(saved.description)
    reduce(getitem, path[:-1], description)[path[-1]] = value
    return saved._replace(description=description)


def paths_in(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths_in(value[key], (*path, key))


def forgeries(saved):
    """Yield each place in the file, a way to set it, and the values to try."""
    for name, array in saved.arrays.items():
        for field in array.dtype.names or [...]:
            place = name if field is ... else f"{name}.{field}"
            values = EXTREMES.get(array[field].dtype.kind, ())
            yield place, partial(with_array, saved, name, field), values
    for path in paths_in(saved.description):
        yield f"header {path}", partial(with_setting, saved, path), SETTINGS


def use(specimen, path, forge, values):
    verdicts = Counter()
    for value in values:
        write_model(path, forge(value))
        try:
            specimen.answers(load(path), specimen.age, specimen.age + min(100, specimen.age))
            verdicts["ran"] += 1
        except InputError:
            verdicts["refused"] += 1
        except Exception as error:
            raise RuntimeError(f"at {value!r}: {error!r}") from None
    return verdicts


def main(names):
    warnings.simplefilter("ignore")  # NumPy's, on the NaN that was asked for.
    faults = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            path, verdicts = Path(folder, "model"), Counter()
            grown(name).save(path)
            saved = read_model(path)
            for place, forge, values in forgeries(saved):
                outcome = capped(partial(use, SPECIMENS[name], path, forge, values), seconds=4)
                if outcome.verdict == "done" and outcome.megabytes < MOST_MEGABYTES:
                    verdicts += outcome.detail
                else:
                    faults += 1
                    print(f"  {name} {place}: {outcome}", flush=True)
        print(f"{name}: {dict(verdicts)}", flush=True)
    return faults


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:] or SPECIMENS)))
