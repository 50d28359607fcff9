"""The stream model beside river and ReservoirPy, and the readers that feed it."""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from itertools import count

import numpy as np

from benchmarks.speed.row import Row, cpu_seconds, duration
from benchmarks.stream import peers
from benchmarks.stream.signals import gait
from benchmarks.stress import stream_limits as inputs
from hsom_ros import StreamModel
from hsom_ros.streams.sampler import Sampler

JOB = "Prediction, novelty and state, a sample"
ROUNDS = 4


def step_through(model, rows):
    for row in rows:
        model.step(row)


def model_rows(channels):
    length = 2000 if channels <= 100 else 400
    walkers = [gait((2 * ROUNDS + 2) * length, seed) for seed in range(-(-channels // 6))]
    pieces = iter(np.split(np.hstack(walkers)[:, :channels].copy(), 2 * ROUNDS + 2))
    model, size = StreamModel(channels), f"{channels:,} channel{'s' * (channels > 1)}"
    model.run(next(pieces))
    model.run(piece := next(pieces))
    step = cpu_seconds(lambda: step_through(model, next(pieces)), ROUNDS) / length
    run = cpu_seconds(lambda: model.run(next(pieces)), ROUNDS) / length
    if channels <= 8:
        unit_range = (piece - piece.min(axis=0)) / np.ptp(piece, axis=0)
        trees = cpu_seconds(partial(peers.half_space_trees, unit_range, 0, scaled=False)) / length
        reservoir = cpu_seconds(partial(peers.reservoir, piece, 1, 100, 0)) / length
        beside = f"HalfSpaceTrees {duration(trees)}; ReservoirPy, 100 units, {duration(reservoir)}"
    for interface, time in ("`StreamModel.step`", step), ("`StreamModel.run`", run):
        if channels <= 8:
            ratio = f"{trees / time:.1f}x; {reservoir / time:.1f}x"
            yield Row(JOB, interface, size, duration(time), beside, ratio)
        else:
            yield Row(
                JOB, interface, size, duration(time), f"{duration(time / channels)} a channel"
            )


def part_rows(channels=30):
    def step_parts():
        for row in rows:
            vector, spikes, reports = model.front.step(row), [-1], []
            for index in range(len(model.layers)):
                spike, report = model.step_layer(index, vector, spikes[index > 0])
                spikes.append(spike)
                reports.append(report)
            model.monitor.step(vector, spikes[1:], reports)

    model, rows = StreamModel(channels), np.hstack([gait(2000, s) for s in range(channels // 6)])
    time = duration(cpu_seconds(step_parts) / len(rows))
    yield Row(JOB, "The six parts one by one, as nodes call them", f"{channels} channels", time)


def compile_rows():
    with tempfile.TemporaryDirectory() as cache:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        first_step = "from hsom_ros import StreamModel; StreamModel(1).step(0)"
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run([sys.executable, "-c", first_step], env=environment, check=True)
    time = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    yield Row("Import and first step, with a cold cache", "`StreamModel`", "any", duration(time))


def sampler_rows(messages=5000):
    """With rclpy's messages if there are any, as those cost more to read than rosbags' do."""
    names, values = [f"joint{i}" for i in range(10)], np.linspace(0.1, 1, 10).tolist()
    state = {"name": names, "position": values, "velocity": values, "effort": values}
    try:
        from sensor_msgs.msg import Imu, JointState

        source, joints, imu = "rclpy", JointState(**state), Imu()
    except ImportError:
        joints, imu = inputs.make("sensor_msgs/JointState", **state), inputs.make("sensor_msgs/Imu")
        source = "rosbags"
    imu.orientation.w = 1.0
    for kind, message, width in ("JointState", joints, 30), ("Imu", imu, 9):

        def push(pushing, message=message, kind=f"sensor_msgs/msg/{kind}"):
            for _ in range(messages):
                now = next(clock)  # noqa: B023
                message.header.stamp.sec, message.header.stamp.nanosec = divmod(now, 10**9)
                pushing("/t", kind, message, now)

        clock, sampler = count(inputs.EPOCH * 10**9, 10**7), Sampler(["/t"])
        time = cpu_seconds(partial(push, sampler.push)) - cpu_seconds(partial(push, lambda *_: 0))
        assert len(sampler.layout.names) == width
        size, share = (
            f"{kind}, {width} channels",
            f"{100 * time / messages:.2%} of a core at 100 Hz",
        )
        job = f"An {source} message into a tick"
        yield Row(job, "`Sampler.push`", size, duration(time / messages), share)


def rows():
    for channels in 1, 3, 8, 10, 100, 1000:
        yield from model_rows(channels)
    yield from part_rows()
    yield from sampler_rows()
    yield from compile_rows()
