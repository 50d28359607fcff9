"""A closed graph of stages in one loop, with no middleware."""

import time
from collections import deque
from collections.abc import Sequence

from hsom_ros.chain.packet import Packet
from hsom_ros.chain.stage import Stage


def run_loop(stages: Sequence[Stage]) -> None:
    """Pass packets until the first stage, which drives the others, is finished."""
    driver = stages[0]
    readers: dict[str, list[Stage]] = {topic: [] for stage in stages for topic in stage.outputs}
    for stage in stages:
        for topic in stage.inputs:
            readers[topic].append(stage)
    queue: deque[tuple[str, Packet]] = deque()
    try:
        for stage in stages:
            stage.prepare()
        while not driver.finished:
            if not queue:
                queue.extend(driver.poll())
            if not queue:
                time.sleep(driver.poll_period or 0)
                continue
            topic, packet = queue.popleft()
            for stage in readers[topic]:
                queue.extend(stage.receive(topic, packet))
    finally:
        for stage in stages:
            stage.close()
