"""Import this before rclpy: it keeps a benchmark on this machine, and out of the home folder."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import psutil

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = os.environ.setdefault("HSOM_DOMAIN", str(43 + os.getpid() % 59))
os.environ.pop("ROS_STATIC_PEERS", None)
_HOME = tempfile.TemporaryDirectory()
os.environ["ROS_HOME"] = _HOME.name
# A shell's background job ignores Ctrl-C, and so would the commands that are stopped with it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def running(module, *arguments, **options):
    """Run `python -m module`, and stop it with Ctrl-C. It carries on from no other run."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    home = {"env": os.environ | {"ROS_HOME": tempfile.mkdtemp(dir=_HOME.name)}}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    process = psutil.Popen(command, **quiet | home | options)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.send_signal(signal.SIGINT)
        process.wait()


def cpu_of(*processes):
    """The processor seconds of every thread of `processes` and of their children."""
    family = [member for each in processes for member in (each, *each.children())]
    return sum(sum(member.cpu_times()[:2]) for member in family)
