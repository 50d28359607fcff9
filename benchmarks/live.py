"""Publish Imu at a fixed rate into `hsom attach`, and time each message until its novelty."""

import argparse
import math
import os
import signal
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(43 + os.getpid() % 59)

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Imu
from std_msgs.msg import Float64


class Probe:
    """Plays the sensor and the listener. A message's answer is found by counting."""

    def __init__(self, rate):
        self.rate, self.sent, self.heard, self.status = rate, [], [], {}
        self.node = rclpy.create_node("probe", start_parameter_services=False)
        self.publisher = self.node.create_publisher(Imu, "/imu", 1000)
        self.node.create_subscription(Float64, "/hsom/novelty", self.hear, 1000)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.note, 10)
        self.timer = self.node.create_timer(1 / rate, self.send)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.message, self.noise = Imu(), np.random.default_rng(0)
        self.message.orientation.w = 1.0

    def send(self):
        tick, message = len(self.sent), self.message
        stamp = message.header.stamp
        stamp.sec, stamp.nanosec = divmod(10**9 + round(tick * 1e9 / self.rate), 10**9)
        wobble = self.noise.normal(0, 0.05, 6).tolist()
        for axis, name in enumerate("xyz"):
            swing = math.sin(tick * 0.05 * (axis + 1))
            setattr(message.angular_velocity, name, swing + wobble[axis])
            setattr(message.linear_acceleration, name, swing**2 + wobble[axis + 3])
        self.sent.append(time.perf_counter())
        self.publisher.publish(message)

    def hear(self, _):
        self.heard.append(time.perf_counter())

    def note(self, report):
        for status in report.status:
            self.status[status.name] = {item.key: item.value for item in status.values}

    def spin_until(self, condition, timeout=None):
        while not condition():
            self.executor.spin_once(timeout)

    def drain(self, seconds):
        self.timer.cancel()
        end = time.monotonic() + seconds
        self.spin_until(lambda: time.monotonic() > end, 0.01)

    def dropped(self):
        return sum(int(values.get("dropped ticks", 0)) for values in self.status.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=1000)
    parser.add_argument("--seconds", type=float, default=60)
    options, passed_on = parser.parse_known_args()
    rclpy.init()
    probe = Probe(options.rate)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hsom_ros", "attach", "/imu", "--out", folder, *passed_on]
        with subprocess.Popen(command) as graph:
            try:
                probe.spin_until(lambda: len(probe.heard) > options.rate or graph.poll())
                family = [psutil.Process(graph.pid), *psutil.Process(graph.pid).children()]
                # A pause too short to count as silence, after which the counts line up.
                probe.drain(0.2)
                first_sent, first_heard = len(probe.sent), len(probe.heard)
                cpu = sum(sum(member.cpu_times()[:2]) for member in family)
                probe.timer.reset()
                count = round(options.rate * options.seconds)
                probe.spin_until(lambda: len(probe.sent) - first_sent >= count)
                probe.drain(0.2)
                cpu = sum(sum(member.cpu_times()[:2]) for member in family) - cpu
                memory = max(member.memory_info().rss for member in family)
            finally:
                graph.send_signal(signal.SIGINT)
    sent, heard = np.array(probe.sent[first_sent:]), np.array(probe.heard[first_heard:])
    elapsed = sent[-1] - sent[0]
    print(f"{len(sent):,} sent at {len(sent) / elapsed:,.0f} Hz, {len(heard):,} answered")
    print(f"{probe.dropped()} dropped; {cpu / elapsed:.0%} of a core; {memory / 1e6:.0f} MB")
    if len(sent) == len(heard):
        median, slow, worst = 1e3 * np.percentile(heard - sent, [50, 99, 100])
        print(
            f"Latency: median {median:.2f} ms, 99th percentile {slow:.2f} ms, worst {worst:.1f} ms"
        )


if __name__ == "__main__":
    main()
