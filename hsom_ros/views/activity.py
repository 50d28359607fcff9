"""What the layers have done while somebody watched."""

import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from hsom_ros.core.flags import SILENCE

_RATE_SECONDS = 2.0
_MOST_FIRED_SHOWN = 64


class LayerActivity:
    def __init__(self, name: str, layer_config: Any) -> None:
        self.name, self.nodes = name, layer_config.nodes
        # A phase map is square, and a map that is one long row is folded into a square.
        is_grid = getattr(layer_config, "rows", 1) > 1 and layer_config.columns <= 256
        self.columns = layer_config.columns if is_grid else math.ceil(math.sqrt(self.nodes))
        self.firing = SILENCE
        self.spikes: Counter[int] = Counter()  # Of each node that has fired.
        self.total = 0
        self.lately: set[int] = set()


class Activity:
    def __init__(self, layers: Sequence[Any]) -> None:
        self.layers = [
            LayerActivity(f"layer_{number}", layer.config) for number, layer in enumerate(layers, 1)
        ]
        self.ticks = 0
        self._marks: deque[tuple[float, list[int]]] = deque()

    def note(self, spikes: Sequence[int]) -> None:
        """Take a tick's spikes, one a layer."""
        self.ticks += 1
        for layer, spike in zip(self.layers, spikes, strict=True):
            layer.firing = spike
            if spike != SILENCE:
                layer.spikes[spike] += 1
                layer.total += 1
                layer.lately.add(spike)

    def restart_rates(self) -> None:
        self._marks.clear()

    def take_facts(self) -> dict[str, Any]:
        """Return the recent rates, and the nodes that fired since the last call."""
        now, counts = time.monotonic(), [self.ticks, *(layer.total for layer in self.layers)]
        self._marks.append((now, counts))
        while len(self._marks) > 2 and now - self._marks[1][0] > _RATE_SECONDS:
            self._marks.popleft()
        then, before = self._marks[0]
        rate, *rates = (
            round((count - old) / (now - then or 1), 2)
            for count, old in zip(counts, before, strict=True)
        )
        layers = []
        for layer, spike_rate in zip(self.layers, rates, strict=True):
            fired = list(layer.lately)[:_MOST_FIRED_SHOWN]
            layers.append((layer.name, layer.nodes, spike_rate, layer.firing, fired))
            layer.lately.clear()
        return {"ticks": self.ticks, "rate": rate, "layers": layers}
