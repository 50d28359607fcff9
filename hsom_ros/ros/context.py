"""Starting and ending rclpy in this process."""

import gc
import os
import re
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import rclpy
from rclpy.logging import get_logging_directory
from rclpy.signals import SignalHandlerOptions

from hsom_ros.ros.leftovers import bounded_logs, reclaimed_shared_memory
from hsom_ros.storage.atomic_files import check_writable

BARE_NODE: dict[str, Any] = {"enable_rosout": False, "start_parameter_services": False}
_SECONDS_TO_SETTLE, _SECONDS_TO_LEAVE = 0.1, 5


@contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[None]:
    """Start rclpy without its signal handlers, which would stop a node halfway through a tick."""
    try:
        check_writable(Path(get_logging_directory()))
    except OSError:  # rclpy would not start. The terminal and /rosout still get the log.
        arguments = [*arguments, "--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    # A process leaves DDS with its last node, and Fast DDS 2.14 spins for ever if news of another
    # process arrives just then. With this hidden node it leaves once, after the others' goodbyes.
    anchor = rclpy.create_node(f"_hsom_{os.getpid()}", use_global_arguments=False, **BARE_NODE)
    with ExitStack() as tidy:
        tidy.enter_context(reclaimed_shared_memory())
        if "--log-file-name" not in arguments:  # Logs that the user names are theirs.
            tidy.enter_context(bounded_logs(Path(get_logging_directory())))
        try:
            yield
        finally:
            gc.collect()  # A destroyed lifecycle node stays in DDS until it is collected.
            time.sleep(_SECONDS_TO_SETTLE)
            signal.alarm(_SECONDS_TO_LEAVE)  # All is saved by now, so dying beats hanging.
            anchor.destroy_node()
            rclpy.shutdown()
            signal.alarm(0)


def naming_source(arguments: Sequence[str], source: str) -> list[str]:
    """Limit a rule that renames every node to the one node `source`, so that names stay unique."""
    return [re.sub("^__(node|name):=", f"{source}:__node:=", argument) for argument in arguments]
