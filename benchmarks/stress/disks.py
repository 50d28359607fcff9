"""`hsom attach` on a disk that really fills up, and then turns read-only, logs and all.

sudo unshare --mount python -m benchmarks.stress.disks
"""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from benchmarks.live_robot import attached
from hsom_ros import load


def rides_out(title, robot, disk):
    robot.play(20, until=lambda: "Cannot save" in robot.status["sensor"]["message"])
    answered, kept = robot.answered, load(disk / "kept").ticks
    robot.play(3)
    said = robot.status["sensor"]["message"]
    print(f"{title}: {robot.answered - answered} more answers; the old file opens. It says: {said}")
    return "Cannot save" in said and robot.answered > answered and load(disk / "kept").ticks == kept


def main():
    with tempfile.TemporaryDirectory() as folder:
        disk = Path(folder)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk], check=True)
        flags = [f"--checkpoints={disk / 'kept'}", "--checkpoint-period=0.5"]
        options = {"env": os.environ | {"ROS_HOME": str(disk)}, "stderr": None}
        try:
            with attached(6, 100, *flags, **options) as (robot, _):
                robot.play(20, until=(disk / "kept/model.npz").exists)
                with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
                    while True:
                        filler.write(bytes(4096))
                passed = rides_out("Full", robot, disk)
            subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
            with attached(6, 100, *flags, **options) as (robot, _):
                robot.play(1.5)
                passed &= rides_out("Read-only", robot, disk)
        finally:
            subprocess.run(["umount", disk], check=True)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
