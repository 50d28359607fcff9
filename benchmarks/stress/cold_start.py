"""Eight processes start at once on a read-only install, with an empty kernel cache.

python -m benchmarks.stress.cold_start
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import hsom_ros

PROCESSES = 8
OBEY_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override"]  # Or root could write all the same.
SCRIPT = """
import hsom_ros, os
assert not os.access(hsom_ros.__path__[0], os.W_OK)
print(hsom_ros.Hierarchy.preset("reference").run([0, 1, 1, 0, 1] * 200).sum())
"""


def main(folder):
    install, home = folder / "install", folder / "home"
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(hsom_ros.__file__).parent, install / "hsom_ros", ignore=unwanted)
    home.mkdir()
    for path in install.rglob("*"):
        path.chmod(0o555)
    command = [*(OBEY_PERMISSIONS if os.getuid() == 0 else []), sys.executable, "-c", SCRIPT]
    options = {"cwd": install, "env": {"HOME": str(home)}, "stdout": subprocess.PIPE}
    started = [subprocess.Popen(command, **options) for _ in range(PROCESSES)]
    answers = {process.communicate()[0] for process in started}
    passed = sum(process.returncode == 0 for process in started)
    print(
        f"{passed} of {PROCESSES} ran, with {len(answers)} distinct answer(s), in "
        f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime:.0f} s of processor time. "
        f"Kernels in the user's cache: {len(list(home.rglob('*.nbc')))}."
    )
    return passed == PROCESSES and len(answers) == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
