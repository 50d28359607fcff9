"""What the middleware is told, and what the user is told of it."""

import subprocess
import sys

import pytest

from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.ros.isolation import announce, isolating_environment


def announcement():
    return announce(TigerConfig(), ["robot"], isolating_environment(TigerConfig()))


def test_a_demo_drops_the_user_s_peers_and_discovery_server(monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.2")
    environment = isolating_environment(TigerConfig())
    assert environment["ROS_STATIC_PEERS"] == environment["ROS_DISCOVERY_SERVER"] == ""
    assert "on this machine only" in announcement()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RMW_IMPLEMENTATION", "rmw_zenoh_cpp"),
        ("FASTDDS_DEFAULT_PROFILES_FILE", "mine.xml"),
        ("CYCLONEDDS_URI", "mine.xml"),
    ],
)
def test_it_makes_no_promise_that_the_middleware_may_overrule(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert "this machine only" not in announcement()
    assert "may reach other machines" in announcement()


@pytest.mark.ros
def test_fast_dds_reads_our_profile_without_a_complaint():
    program = (
        "from hsom_ros.ros.isolation import suit_lossy_network; suit_lossy_network()\n"
        "import os, rclpy; rclpy.init(); rclpy.create_node('probe').destroy_node()\n"
        "print(*(value for name, value in os.environ.items() if 'PROFILES_FILE' in name))"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    (line,) = (run.stdout + run.stderr).splitlines()
    assert "lossy_network" in line
