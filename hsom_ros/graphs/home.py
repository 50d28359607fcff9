"""The folder in which a run on the user's robot finds its last model, unless another is named."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsom_ros.graphs.config import GraphConfig

_LONGEST_LABEL = 60


def home_folder(config: "GraphConfig") -> Path:
    """Return one folder for each graph, domain, namespace, `identity` and starting model."""
    model = config.first_model and str(Path(config.first_model).absolute())
    # Robots are often told apart by their domain alone. An isolated run's may be a random one.
    domain = "" if config.isolate else os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    key = [config.graph, domain, config.namespace, config.identity, model]
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]
    words = re.findall(r"[A-Za-z0-9]+", f"{config.graph} {config.namespace} {config.identity}")
    label = "_".join(words)[:_LONGEST_LABEL].rstrip("_")  # Only for whoever looks in there.
    ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return ros_home / "hsom" / f"{label}_{digest}"
