import gc
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from filelock import FileLock, Timeout


def claim_domain():
    """Return a domain that no other run of the tests is using, and the lock that keeps it so."""
    for offset in range(59):
        domain = 43 + (os.getpid() + offset) % 59
        lock = FileLock(Path(tempfile.gettempdir(), f"hsom_test_domain_{domain}.lock"))
        with suppress(Timeout, PermissionError):
            lock.acquire(timeout=0)
            return str(domain), lock
    raise RuntimeError("Other runs of the tests hold every ROS domain.")


# Set before rclpy loads, and inherited by every process that a test starts.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"], DOMAIN_LOCK = claim_domain()
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ.pop("ROS_STATIC_PEERS", None)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
# A shell's background job ignores these, and the processes that tests interrupt would too.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_runtest_setup(item):
    if item.get_closest_marker("ros") and find_spec("rclpy") is None:
        pytest.skip("rclpy is not installed")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """A test's nodes stay in DDS until collected. Two sets in one process can deadlock Fast DDS."""
    yield
    if item.get_closest_marker("ros"):
        gc.collect()
        gc.freeze()  # Or each collection would walk all of numba again.


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    fail_if_skipped_for_ros((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    fail_if_skipped_for_ros((yield).get_result())


def fail_if_skipped_for_ros(report):
    if report.skipped and os.environ.get("HSOM_REQUIRE_ROS") and "rclpy" in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"HSOM_REQUIRE_ROS forbids this skip: {report.longrepr}"


@pytest.fixture(scope="session", autouse=True)
def shared_ros_home(tmp_path_factory):
    """For the fixtures that outlive a test, so that none writes in the real home folder."""
    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))


@pytest.fixture(autouse=True)
def ros_home(shared_ros_home, monkeypatch):
    """Where a graph keeps its checkpoints, so that no test carries on from another's."""
    home = Path(tempfile.mkdtemp(dir=os.environ["ROS_HOME"]))
    monkeypatch.setenv("ROS_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and labelled sets, which the project does not ship."""
    if "HSOM_DATA" not in os.environ:
        pytest.skip("HSOM_DATA does not name the folder of real data")
    return Path(os.environ["HSOM_DATA"])


@pytest.fixture
def wall_clock():
    """Keeps `bench` on real time, which is the only time that another process shares."""


@pytest.fixture
def start_hsom(tmp_path, wall_clock):
    """Start the real command in a process of its own. What is left at the end is killed."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "hsom_ros", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(psutil.Popen(command, cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            for member in [*process.children(recursive=True), process]:
                member.kill()
            process.communicate()


@pytest.fixture
def bench(request, tmp_path, monkeypatch):
    """A real ROS context, in a namespace of its own, and on a stepped clock if it can be."""
    monkeypatch.chdir(tmp_path)  # Tests name their files by relative paths.
    from ros_bench import Bench
    from stepped_time import stepped_clock

    from hsom_ros.ros.context import ros_context

    timing = nullcontext() if "wall_clock" in request.fixturenames else stepped_clock()
    with ros_context(), timing as clock, closing(Bench(clock)) as bench:
        yield bench
