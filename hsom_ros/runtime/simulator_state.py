"""Where a simulation stands, as plain data, so that a resumed run equals an unbroken one."""

import json
from collections import deque
from operator import attrgetter
from typing import Any

import numpy as np

from hsom_ros.common.settings import Settings


class SimulatorState:
    """Reads and restores the attributes that dotted `paths` reach from `owner`."""

    def __init__(self, owner: object, *paths: str) -> None:
        self._owner, self._paths = owner, paths

    def read(self) -> dict[str, Any]:
        values = {path: attrgetter(path)(self._owner) for path in self._paths}
        return json.loads(json.dumps(values, default=_plain))

    def restore(self, values: dict[str, Any]) -> None:
        for path in self._paths:
            parent, _, name = path.rpartition(".")
            holder = attrgetter(parent)(self._owner) if parent else self._owner
            present, value = getattr(holder, name), values[path]
            if isinstance(present, np.ndarray):
                present[...] = value  # In place, since others may hold views of it.
            elif isinstance(present, np.random.Generator):
                present.bit_generator.state = value
            elif isinstance(present, deque):
                present.extend(value)
            elif isinstance(present, Settings):
                setattr(holder, name, present.from_mapping(value))
            else:
                setattr(holder, name, tuple(value) if isinstance(present, tuple) else value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, Settings):
        return value.to_mapping()
    return list(value) if isinstance(value, deque) else value.tolist()
