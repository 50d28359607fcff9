"""The service `accept` of a stream's sensor node."""

from collections.abc import Callable
from typing import Any

from std_srvs.srv import Trigger

from hsom_ros.ros.stage_node import StageNode


def serve_accept(node: StageNode, accept: Callable[[], None]) -> None:
    """`accept` flags the next tick, so that the detector and the monitor act on the same one."""

    def answer(request: Any, response: Any) -> Any:
        response.success = node.active and not node.crew.not_ready
        if response.success:
            accept()
        response.message = (
            "From the next tick, what the alarm blames is learned as normal."
            if response.success
            else "Not running yet."
        )
        return response

    node.add_service(Trigger, "accept", answer)
