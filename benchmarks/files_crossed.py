"""List the files whose Python functions run on the way to a running node, and for one sample.

    python -m benchmarks.files_crossed

Compiled kernels are not seen. architecture.md draws both ways.
"""

import math
import os
import sys
import tempfile
from pathlib import Path

import hsom_ros
from hsom_ros.cli.main import main as hsom

PACKAGE = f"{Path(hsom_ros.__file__).parent}/"


def own_file(frame):
    path = frame.f_code.co_filename
    return path.removeprefix(PACKAGE) if path.startswith(PACKAGE) else None


def callers(frame):
    while frame:
        yield frame
        frame = frame.f_back


def show(title, files):
    print(f"{title}: {len(files)} files\n  " + "\n  ".join(files), flush=True)


class Tracer:
    """Follows `hsom node` to its first active node, and then plays the robot."""

    def __init__(self):
        self.started, self.deepest, self.sampled = {}, {}, {}
        self.samples = self.depth = 0

    def on_start(self, frame, event, argument):
        if event != "call" or not (name := own_file(frame)):
            return
        stack = list(callers(frame))
        if any(each.f_code.co_name == "<module>" and own_file(each) for each in stack):
            return  # An import.
        self.started[name] = None
        if frame.f_code.co_name in ("build_stages", "setup", "on_activate"):
            self.deepest |= dict.fromkeys(filter(None, map(own_file, reversed(stack))))
        if frame.f_code.co_name == "on_activate":
            sys.setprofile(self.on_sample)
            show("From `hsom node` to an active node, on the call stack", self.deepest)
            show("With all that those call", self.started)
            self.play_the_robot(frame.f_locals["self"])

    def play_the_robot(self, node):
        from sensor_msgs.msg import JointState
        from std_msgs.msg import Bool

        robot = node.create_publisher(JointState, "/joints", 10)
        node.create_subscription(Bool, "alarm", self.on_alarm, 10)
        node.every(0.02, lambda: robot.publish(JointState(position=[math.sin(self.samples)])))

    def on_alarm(self, message):
        self.samples += 1
        if self.samples == 40:
            sys.setprofile(None)
            show("From a topic to `alarm`", ["ros/executor.py", *self.sampled])
            sys.exit()

    def on_sample(self, frame, event, argument):
        if frame.f_code.co_name == "_on_message" and own_file(frame):
            self.depth += {"call": 1, "return": -1}.get(event, 0)
        if event == "call" and self.depth and self.samples > 30 and own_file(frame):
            self.sampled[own_file(frame)] = None


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="34", ROS_HOME=home
        )
        sys.setprofile(Tracer().on_start)
        hsom(["node", "attach", "--set=topics:=/joints", "--ros-args", "-r", "__ns:=/hsom"])


if __name__ == "__main__":
    main()
