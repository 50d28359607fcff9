"""The graphs as nodes, beside bare rclpy relays, and `hsom attach` on a live topic."""

import signal
import subprocess
import time
from contextlib import ExitStack

import numpy as np

from benchmarks.isolated import cpu_of, running
from benchmarks.live_robot import Robot, attached
from benchmarks.speed.relays import WIRING
from benchmarks.speed.row import Row, duration

# isort: split
import rclpy

SECONDS = 6
SPREADS = {"--single-process": "nodes in one process", "--no-single-process": "a process a node"}


def bare_ring(together):
    """Return ticks a second, and each process's processor time for a tick."""
    groups = [list(WIRING)] if together else [[name] for name in WIRING]
    with ExitStack() as stack:
        ring = [
            stack.enter_context(running("benchmarks.speed.relays", *names, stdout=subprocess.PIPE))
            for names in groups
        ]
        counts = map(int, ring[0].stdout)
        first = next(count for count in counts if count > 200)
        began, cpu = time.monotonic(), [cpu_of(each) for each in ring]
        ticks = next(count for count in counts if time.monotonic() - began > SECONDS) - first
        used = [(cpu_of(each) - before) / ticks for each, before in zip(ring, cpu, strict=True)]
        return ticks / (time.monotonic() - began), used


def our_ring(*arguments):
    """The same for a closed loop of ours. Its diagnostics count the ticks."""
    rclpy.init()
    with running("hsom_ros", *arguments, "--ros", "--steps", 10**9) as graph:
        listener = Robot(1, rate=1)

        def next_count():
            before = max(200, listener.count("robot", "ticks"))
            listener.play(until=lambda: listener.count("robot", "ticks") > before)
            return listener.count("robot", "ticks"), time.monotonic()

        first, began = next_count()
        ring = graph.children() or [graph]
        cpu = [cpu_of(each) for each in ring]
        listener.play(SECONDS - 1)
        last, ended = next_count()
        used = [(cpu_of(each) - c) / (last - first) for each, c in zip(ring, cpu, strict=True)]
    rclpy.shutdown()
    return (last - first) / (ended - began), used


def ring_rows():
    for spread, interface in SPREADS.items():
        bare, bare_cpu = bare_ring(spread == "--single-process")
        ours, our_cpu = our_ring("tiger", spread)
        beside, ratio = f"{bare:,.0f} for bare relays", f"{ours / bare:.2f}x the rate"
        yield Row("The maze", interface, "4 nodes", f"{ours:,.0f} ticks/s", beside, ratio)
    beside = f"{duration(bare_cpu[2])} for a bare relay"
    ratio = f"{our_cpu[2] / bare_cpu[2]:.2f}x the time"
    yield Row(
        "A layer node", "its process", "100 nodes", f"{duration(our_cpu[2])} a tick", beside, ratio
    )
    for job, arguments in {
        "The maze, event agent": ["tiger", "--agent", "event"],
        "The crawler": ["crawler", "--out", ""],
    }.items():
        for spread, interface in SPREADS.items():
            rate, _ = our_ring(*arguments, spread)
            yield Row(job, interface, "4 layers", f"{rate:,.0f} ticks/s")


def core_share(robot, process):
    robot.play(2)
    began, cpu = time.monotonic(), cpu_of(process)
    robot.play(SECONDS)
    return (cpu_of(process) - cpu) / (time.monotonic() - began)


def attach_row(channels, rate, spread):
    with attached(channels, rate, spread) as (robot, graph):
        share = core_share(robot, graph)
        memory = max(member.memory_info().rss for member in (graph, *graph.children()))
        robot.time_answers()
        robot.play(SECONDS / 2)
        median, slow = np.percentile(robot.latencies, [50, 99])
        dropped = robot.count("monitor", "dropped ticks")
        graph.send_signal(signal.SIGINT)
        with running("benchmarks.speed.subscriber") as subscriber:
            bare = core_share(robot, subscriber)
    measured = (
        f"{share:.1%} of a core, {memory / 1e6:.0f} MB a process; latency {duration(median)}, "
        f"99% under {duration(slow)}; {dropped} dropped"
    )
    beside, ratio = f"a bare subscriber: {bare:.1%}", f"{share / bare:.1f}x its time"
    size = f"{channels} channels, {rate} Hz"
    return Row("`attach`", SPREADS[spread], size, measured, beside, ratio)


def rows():
    yield from ring_rows()
    for spread in SPREADS:
        yield attach_row(30, 100, spread)
    yield attach_row(6, 1000, "--single-process")
    yield attach_row(1000, 100, "--single-process")
