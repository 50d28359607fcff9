"""The middleware's environment. ROS multicasts by default, so demos are kept off the network."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from hsom_ros.graphs.config import GraphConfig

# Above the ids that people pick, and below those whose ports Linux hands out to others.
_DOMAINS = range(43, 102)


def isolating_environment(config: GraphConfig) -> dict[str, str]:
    """Return the variables to set for a graph's processes."""
    if not config.isolate:
        return {}
    environment = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_DOMAIN_ID": os.environ.get("ROS_DOMAIN_ID") or str(secrets.choice(_DOMAINS)),
    }
    if os.environ.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    return environment


def announce(config: GraphConfig, names: list[str], environment: Mapping[str, str]) -> str:
    """Return a line that says which nodes start, and where to find them."""
    line = f"Starting the ROS 2 nodes {', '.join(names)} in {config.namespace}"
    if not environment:
        return f"{line}."
    return f"{line}, on this machine only, with ROS_DOMAIN_ID={environment['ROS_DOMAIN_ID']}."


def suit_lossy_network() -> None:
    """Tune Fast DDS for nodes that are spread over machines, unless the user has a profile."""
    if not os.environ.keys() & {"FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"}:
        profile = Path(__file__).with_name("lossy_network.xml")
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(profile)
