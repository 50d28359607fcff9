"""What the settings of every graph share. Launch files import this, so it stays light."""

import pkgutil
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from hsom_ros import graphs
from hsom_ros.common.errors import InputError, brief, suggest
from hsom_ros.common.settings import Settings, setting

ISOLATE = "Keep the nodes on this machine and, unless ROS_DOMAIN_ID is set, in their own domain."
SINGLE_PROCESS = "Run all nodes in one process, not one each."


@dataclass(frozen=True)
class GraphConfig(Settings):
    """Only data. `build_stages`, in the graph's own `stages.py`, makes its stages from it."""

    graph: ClassVar[str]
    spellings: ClassVar[dict[str, str]] = {}
    """Launch arguments that are not settings, with their descriptions. See `spell_out`."""
    lifted: ClassVar[tuple[str, ...]] = ()
    """Settings in sections that are launch arguments too, under their last name."""

    namespace: str = setting("/hsom", "The namespace of the nodes and their topics.")
    single_process: bool = setting(False, SINGLE_PROCESS)
    isolate: bool = setting(True, ISOLATE)
    autostart: bool = setting(True, "Let each node configure and activate itself.")
    timeout: float = setting(
        30.0, "How long a node may be silent before the run fails.", low=0.5, unit="s"
    )
    resend: float = setting(
        0.1, "How long a closed loop waits before it repeats a tick.", low=0.001, high=60, unit="s"
    )
    checkpoints: str = setting(
        "",
        "A folder for checkpoints. If it holds one, the run carries on from it. Unset, a run on "
        "your own robot has one under $ROS_HOME/hsom, and a built-in simulation keeps none.",
    )
    fresh: bool = setting(False, "Start anew, and set the last checkpoints aside.")
    checkpoint_period: float = setting(
        60.0, "The time between two checkpoints.", low=0.01, high=1e9, unit="s"
    )
    checkpoints_kept: int = setting(3, "How many checkpoints to keep.", low=1, high=10_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "namespace", checked_namespace("namespace", self.namespace))

    @classmethod
    def spell_out(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return launch arguments, which are text, as settings."""
        paths = {path.rpartition(".")[2]: path for path in cls.lifted}
        return {paths.get(name, name): value for name, value in arguments.items()}

    @property
    def hands_over(self) -> bool:
        """Whether nodes pass packets to each other by a call, and not through their topics."""
        return False

    @property
    def defining(self) -> tuple[str, ...]:
        """Settings that decide what is learned. All nodes, and a resumed run, need the same."""
        raise NotImplementedError

    @property
    def keeps_unasked(self) -> bool:
        """Whether what is learned could not be had again by repeating the run."""
        return False

    @property
    def identity(self) -> list[str]:
        """What tells one robot from another in a namespace, and so gives it its own checkpoints."""
        return []

    @property
    def noted(self) -> dict[str, Any]:
        """What else a restart needs to know of this run. Each checkpoint's description has it."""
        return {}

    @property
    def moves_robot(self) -> bool:
        """Whether the nodes send commands to anything but a built-in simulation."""
        return False

    @property
    def first_model(self) -> str:
        """The model file that the user gave to start from, if any."""
        return ""

    def node_names(self) -> list[str]:
        """Return the stages' names, source first. A saved model may bring other layers."""
        raise NotImplementedError

    def caveats(self) -> list[str]:
        """Return what the user should know before the run."""
        return []


def checked_namespace(name: str, text: str) -> str:
    """Return the value of the setting `name` as an absolute namespace."""
    namespace = "/" + text.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_]\w*)+", namespace, re.ASCII) or len(namespace) > 150:
        raise InputError(
            f"{name} must be names of letters, digits and _ between slashes, none of them "
            f"starting with a digit, not {brief(text)}."
        )
    return namespace


def graph_config(graph: str) -> type[GraphConfig]:
    """Return the settings class in `graphs/NAME/config.py` whose `graph` is that name."""
    known = [module.name for module in pkgutil.iter_modules(graphs.__path__) if module.ispkg]
    if graph not in known:
        raise InputError(f"There is no graph {brief(graph)}. {suggest(graph, known)}")
    members = vars(import_module(f"hsom_ros.graphs.{graph}.config")).values()
    return next(member for member in members if getattr(member, "graph", None) == graph)
