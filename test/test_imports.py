"""Imports point toward core/, and only ros/ needs ROS."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "hsom_ros"
# A part may import only itself and those before it.
ORDER = [
    *("_jit", "common", "storage", "core", "pulses", "streams", "runtime", "envs", "models"),
    *("views", "labelling", "replay", "fleet", "experiments", "graphs", "ros", "cli", "__main__"),
]
ROS_MODULES = ("rclpy", "launch", "launch_ros", "ament_index_python", "rcl_interfaces", "std_srvs")
PARTS = sorted(
    {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")} - {"__init__.py"}
)


def imports_of(part):
    root = PACKAGE / part
    for path in [root] if root.is_file() else root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield node.module.split(".")
            elif isinstance(node, ast.Import):
                yield from (item.name.split(".") for item in node.names)


@pytest.mark.parametrize("part", PARTS)
def test_a_part_imports_only_what_is_below_it(part):
    imported = list(imports_of(part))
    ours = {names[1] for names in imported if names[0] == "hsom_ros" and len(names) > 1}
    assert ours <= set(ORDER[: ORDER.index(Path(part).stem) + 1])
    from_ros = {top for top, *_ in imported if top in ROS_MODULES or top.endswith("_msgs")}
    assert bool(from_ros) == (part == "ros")
