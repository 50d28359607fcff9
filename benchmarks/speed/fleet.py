"""Many bags, and a sweep, on one core and on two. Wall-clock times need a quiet machine."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.long_bags import HUSKY, IMU, write_long_bag
from benchmarks.speed.replay import hsom
from benchmarks.speed.row import Row, duration

BAGS, MESSAGES = 12, 60_000


def on_one_and_two_cores(job: str, size: str, command: str, *arguments: object) -> Row:
    """One replay uses a second core if it finds one, so the cores are limited too."""
    cores, seconds = sorted(os.sched_getaffinity(0)), []
    for count in (1, 2):
        os.sched_setaffinity(0, cores[:count])
        seconds.append(hsom(command, *arguments, "--jobs", count).wall)
    os.sched_setaffinity(0, cores)
    one, two = seconds
    measured = f"{duration(two)} on two cores", f"{duration(one)} on one"
    return Row(job, f"hsom {command}", size, *measured, f"{one / two:.2f}x")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        bag = write_long_bag(HUSKY, [IMU], "MCAP", MESSAGES, Path(folder, "bag"))
        bags = [shutil.copytree(bag, Path(folder, f"bag_{number}")) for number in range(BAGS)]
        model, out = Path(folder, "model"), ("--out", Path(folder, "out"))
        hsom("replay", bag, "--out", model)
        size = f"{BAGS} bags of {MESSAGES:,} Imu messages"
        yield on_one_and_two_cores("Rank bags", size, "replay", *bags, "--model", model, *out)
        grid = ("--vary", "memory=0.5,1,2,4,8,16", "--vary", "shape_nodes=16,32,64,128,256")
        size = f"93 runs on {MESSAGES:,} Imu messages"
        yield on_one_and_two_cores("Sweep settings", size, "sweep", bag, *grid, *out)
