"""`hsom attach` for half an hour at 1 kHz, under overload, and with a node that falls silent.

python -m benchmarks.stress.live [long] [overload] [silence] [--minutes 30]
"""

import argparse
import signal
import sys
import threading
import time

import numpy as np

from benchmarks.isolated import cpu_of
from benchmarks.live_robot import JointState, Robot, attached

RATE, CHANNELS = 1000, 6
SHARDS = 6


def long(options):
    print("| Minute | Memory (MB) | CPU | Monitor's step (µs) | Error | Dropped | In alarm |")
    rows = []
    with attached(CHANNELS, RATE) as (robot, graph):
        robot.judge_predictions()
        seconds = 60 * options.minutes / SHARDS
        for part in range(1, SHARDS + 1):
            cpu, steps = cpu_of(graph), []
            for _ in range(round(seconds)):
                robot.play(1)
                steps.append(float(robot.status["monitor"]["step time (us)"]))
            error = np.sqrt(np.mean(robot.squared_errors))
            del robot.squared_errors[:]
            memory, share = graph.memory_info().rss / 1e6, (cpu_of(graph) - cpu) / seconds
            rows.append((memory, error))
            print(
                f"| {part * seconds / 60:g} | {memory:.1f} | {share:.0%} | {np.median(steps):.0f} "
                f"| {error:.4f} | {robot.count('sensor', 'dropped ticks')} | {robot.alarms} |",
                flush=True,
            )
    print(f"{robot.answered:,} of {robot.sent:,} answered.")
    return rows[-1][0] < 1.02 * rows[1][0] and rows[-1][1] < 1.1 * rows[1][1]


def throttle(process, share, over):
    """Let `process` run for only `share` of the time, as on a slower computer."""
    while not over.is_set():
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.001 * (1 / share - 1))
        process.send_signal(signal.SIGCONT)
        time.sleep(0.001)


def overload(options):
    passed = True
    for Robot.stamped, publishers in ((True, 1), (False, 1), (False, 2)):
        with attached(CHANNELS, RATE, "--warm-up=10") as (robot, graph):
            if publishers > 1:  # Then the middleware's count of messages is of no use.
                robot.node.create_publisher(JointState, "/joints", 10)
            if Robot.stamped:
                robot.time_answers()
            cpu = cpu_of(graph)
            robot.play(15)
            needs, over = (cpu_of(graph) - cpu) / 15, threading.Event()
            before = robot.sent, robot.answered, robot.alarms, len(robot.latencies)
            slowing = threading.Thread(
                target=throttle, args=(graph, needs / options.overload, over)
            )
            slowing.start()
            robot.play(20)
            says = robot.status["sensor"]["message"]
            taken = (robot.answered - before[1]) / (robot.sent - before[0])
            halves = np.array_split(robot.latencies[before[3] :] or [np.nan] * 2, 2)
            over.set()
            slowing.join()
            robot.play(6)
            print(
                f"{'With' if Robot.stamped else 'Without'} stamps, {publishers} publishing: "
                f"{taken:.0%} of the messages "
                f"answered, {robot.count('sensor', 'dropped ticks'):,} counted as dropped, "
                f"{robot.alarms - before[2]} ticks in alarm; longest latency "
                f"{halves[0].max():.2f} s, then {halves[1].max():.2f} s. It said {says!r}, and "
                f"afterwards {robot.status['monitor']['message']!r}",
                flush=True,
            )
            passed &= robot.alarms == before[2]
    Robot.stamped = True
    return passed


def silence(options):
    delays = []
    with attached(CHANNELS, 100, "--no-single-process") as (robot, graph):
        for node in graph.children() * 2:
            name = node.cmdline()[node.cmdline().index("attach") + 1]

            def named(name=name):
                return any(f"No word from {name}" in s["message"] for s in robot.status.values())

            robot.play(1 + len(delays) / 40)
            node.send_signal(signal.SIGSTOP)
            stopped_at = time.monotonic()
            robot.play(10, until=named)
            delays.append(time.monotonic() - stopped_at)
            node.send_signal(signal.SIGCONT)
            robot.play(10, until=lambda: not named())
    print(
        f"A paused node was named on /diagnostics after {min(delays):.2f} to {max(delays):.2f} s."
    )
    return max(delays) < 2


def main():
    jobs = {job.__name__: job for job in (long, overload, silence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--overload", type=float, default=10, help="How many times too slow.")
    options = parser.parse_args()
    passed = [jobs[job](options) for job in options.jobs]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
