"""The middleware's environment. ROS multicasts by default, so demos are kept off the network."""

import os
import secrets
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from hsom_ros.graphs.config import GraphConfig

# Above the ids that people pick, and below those whose ports Linux hands out to others.
_DOMAINS = range(43, 102)
ON_THIS_MACHINE = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_STATIC_PEERS": "",  # These two are reached whatever the range.
    "ROS_DISCOVERY_SERVER": "",
    **({"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}),
}
_FAST_DDS_PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# Fast DDS also reads these, in the folder that it runs in.
_LOCAL_PROFILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def isolating_environment(config: GraphConfig) -> dict[str, str]:
    """Return the variables to set for a graph's processes."""
    if not config.isolate:
        return {}
    domain = os.environ.get("ROS_DOMAIN_ID") or str(secrets.choice(_DOMAINS))
    return ON_THIS_MACHINE | {"ROS_DOMAIN_ID": domain}


def announce(config: GraphConfig, names: list[str], environment: Mapping[str, str]) -> str:
    """Return a line that says which nodes start, and where to find them."""
    line = f"Starting the ROS 2 nodes {', '.join(names)} in {config.namespace}"
    if not environment:
        return f"{line}."
    domain = f"with ROS_DOMAIN_ID={environment['ROS_DOMAIN_ID']}"
    if cause := _way_out():
        return f"{line}, {domain}. Through {cause}, they may reach other machines."
    return f"{line}, on this machine only, {domain}."


def _way_out() -> str:
    """Return what overrules the discovery range, or nothing. Zenoh ignores that range."""
    middleware = os.environ.get("RMW_IMPLEMENTATION", "")
    if middleware and not middleware.startswith(("rmw_fastrtps", "rmw_cyclonedds")):
        return middleware
    named = [name for name in (*_FAST_DDS_PROFILES, "CYCLONEDDS_URI") if os.environ.get(name)]
    return next(iter([*named, *filter(os.path.exists, _LOCAL_PROFILES)]), "")


def suit_lossy_network() -> None:
    """Tune Fast DDS for nodes that are spread over machines, unless the user has a profile."""
    if any(map(os.environ.get, _FAST_DDS_PROFILES)):
        return
    # Fast DDS 3 has its own variable and spelling, and came after Jazzy, whose rclpy is 7.
    major = 2 if int(version("rclpy").partition(".")[0]) <= 7 else 3
    profile = Path(__file__).with_name(f"lossy_network_fastdds_{major}.xml")
    os.environ[_FAST_DDS_PROFILES[major - 2]] = str(profile)
