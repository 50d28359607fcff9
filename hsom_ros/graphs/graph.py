"""From a graph's settings to all that a runner needs."""

import time
from importlib import import_module
from typing import Any, NamedTuple

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.graphs.start import (
    Start,
    checkpoint_folder,
    defining_settings,
    find_start,
    is_resumed,
)
from hsom_ros.runtime.coordinator import CheckpointCoordinator
from hsom_ros.runtime.local_runner import run_loop
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.watchdog import STARTING_MODEL
from hsom_ros.storage.checkpoint_store import CheckpointStore

_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


class Graph(NamedTuple):
    config: GraphConfig
    stages: list[Stage]  # The source first.
    coordinator: CheckpointCoordinator | None  # None if the run keeps no checkpoints.
    shared_settings: dict[str, Any]  # What every process of the run must have in common.

    @property
    def names(self) -> list[str]:
        return [stage.name for stage in self.stages]

    def run_locally(self) -> None:
        """Run all stages in one loop, with no ROS."""
        run_loop(self.stages, self.coordinator)


def build_graph(config: GraphConfig) -> Graph:
    """Build the stages, as the newest checkpoint left them. This writes and compiles nothing."""
    start = find_start(config)
    stages = import_module(f"hsom_ros.graphs.{config.graph}.stages").build_stages(config, start)
    if start and start.resumed:
        _restore_simulators(stages, start)
    source, settings, coordinator = stages[0], defining_settings(config), None
    assert isinstance(source, Source)
    if folder := checkpoint_folder(config):
        if source.ready():
            _check_owners(stages)
        notes = {"run": settings, "origin": start.origin if start else "", **config.noted}
        store = CheckpointStore(folder.absolute(), config.checkpoints_kept)
        opening = _opening(config, start, store, source.frozen)
        coordinator = CheckpointCoordinator(
            stages, store, config.checkpoint_period, notes, opening, resumed=is_resumed(start)
        )
    return Graph(config, stages, coordinator, settings | {STARTING_MODEL: start and start.digest})


def _check_owners(stages: list[Stage]) -> None:
    """Refuse a graph whose checkpoints would hold the model as it was before it learned."""
    source = stages[0]
    if not source.model:
        raise InputError(f"There is nothing to checkpoint: give {source.name} the graph's model.")
    names = source.model.arrays()
    for stage in stages[1:]:
        if stage.model and not any(name.startswith(stage.owns) for name in names):
            beginnings = listed(list(dict.fromkeys(name.partition(".")[0] for name in names)))
            raise InputError(
                f"What {stage.name} learns would not be saved, as no array's name begins with "
                f"{stage.owns!r}. Set its `owns`. The names begin with {beginnings}."
            )


def _restore_simulators(stages: list[Stage], start: Start) -> None:
    for stage in stages:
        if stage.simulator_state:
            try:
                stage.simulator_state.restore(start.description["places"][stage.name])
            except (KeyError, TypeError, ValueError):
                raise InputError(f"{start.path} does not say where {stage.name} stood.") from None


def _opening(config: GraphConfig, start: Start | None, store: CheckpointStore, frozen: bool) -> str:
    """Return what to tell the user of where the run starts from."""
    if start and start.resumed:
        state = "It is frozen" if frozen else "It goes on learning"
        return (
            f"Carrying on from {start.path}, saved {_when(start.path.stat().st_mtime)}. {state}. "
            "To start anew, give --fresh."
        )
    words = f"Starting from {start.path}" if start else "Starting a new model"
    if not store.files():
        return f"{words}."
    why = "" if config.fresh else ", which has changed since the last run"
    return f"{words}{why}. At the first save, the last checkpoints move to {store.next_earlier}."


def _when(saved: float) -> str:
    date, age = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(saved)), time.time() - saved
    if age < 0:  # A computer with no clock battery boots in the past.
        return f"at {date}, which is ahead of this computer's clock"
    unit = next((unit for unit, seconds in _UNITS.items() if age >= 2 * seconds), "second")
    count = int(age / _UNITS[unit])
    return f"{count} {unit}{'s' * (count != 1)} ago, at {date}"
