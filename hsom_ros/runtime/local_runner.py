"""A closed graph of stages in one loop, with no middleware."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack

from hsom_ros.common.errors import RunFailed
from hsom_ros.common.signals import stop_signals
from hsom_ros.runtime.coordinator import NOT_SAVED, CheckpointCoordinator
from hsom_ros.runtime.packet import Packet
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage


def run_loop(stages: Sequence[Stage], coordinator: CheckpointCoordinator | None) -> None:
    """Pass packets until the first stage is finished. A stop by signal raises KeyboardInterrupt."""
    source = stages[0]
    assert isinstance(source, Source)
    readers: dict[str, list[Stage]] = {topic: [] for stage in stages for topic in stage.outputs}
    for stage in stages:
        stage.prepare()
        for topic in stage.inputs:
            readers[topic].append(stage)
    queue: deque[tuple[str, Packet]] = deque()
    with stop_signals() as stop, ExitStack() as undo:
        if coordinator:
            coordinator.open()
            undo.callback(coordinator.close)
        for stage in stages:
            undo.callback(stage.close)
        while queue or not (source.finished or stop):
            source.paused = bool(stop)
            if not queue:
                queue.extend(source.poll())
            if not queue:
                time.sleep(source.poll_period or 0)
                continue
            topic, packet = queue.popleft()
            for stage in readers[topic]:
                queue.extend(stage.receive(topic, packet))
            if coordinator and coordinator.busy:
                coordinator.poll()
        if coordinator:
            source.paused = True
            coordinator.request_if_unsaved()
            while coordinator.busy:
                coordinator.poll()
                time.sleep(0.005)
    if not source.finished:
        raise KeyboardInterrupt
    if coordinator and coordinator.trouble:
        raise RunFailed(NOT_SAVED)
