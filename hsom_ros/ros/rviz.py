"""Starting RViz beside a simulation."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hsom_ros import views
from hsom_ros.common.errors import InputError
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.graphs.simulation_config import SimulationConfig

RVIZ_CONFIG = Path(views.__file__).with_name("hsom.rviz")
_SECONDS_TO_CLOSE = 3.0


def rviz_command(config: GraphConfig) -> list[str]:
    """Return the command that opens RViz on this graph, or nothing if that is not asked for."""
    if not (isinstance(config, SimulationConfig) and config.rviz):
        return []
    program = shutil.which("rviz2")
    if program is None:
        raise InputError(
            "rviz is set, but rviz2 is not installed or not on the PATH. Source your ROS setup "
            f"file after: sudo apt install ros-{os.environ.get('ROS_DISTRO', 'jazzy')}-rviz2"
        )
    return [program, "-d", str(RVIZ_CONFIG), "--ros-args", "-r", f"__ns:={config.namespace}"]


@contextmanager
def rviz_beside(config: GraphConfig) -> Iterator[None]:
    """Keep RViz open, if it is asked for. The run goes on whatever becomes of it."""
    if not (command := rviz_command(config)):
        yield
        return
    # Stdout is kept for the result.
    rviz = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2)
    try:
        yield
    finally:
        rviz.terminate()
        with suppress(subprocess.TimeoutExpired):
            rviz.wait(_SECONDS_TO_CLOSE)
        rviz.kill()
        rviz.wait()
