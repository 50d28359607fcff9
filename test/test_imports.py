"""Imports go one way and in plain sight, and only ros/ needs ROS."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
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

MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(path.read_text())
    for path in PACKAGE.rglob("*.py")
}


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


def imported_by(tree):
    """Imports inside functions and for type checking count too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for item in node.names:
                inner = f"{node.module}.{item.name}"
                yield inner if inner in MODULES else node.module
        elif isinstance(node, ast.Import):
            yield from (item.name for item in node.names)


def test_no_files_import_each_other_in_a_circle():
    imports = {name: {*imported_by(tree)} & MODULES.keys() for name, tree in MODULES.items()}
    assert len([*TopologicalSorter(imports).static_order()]) == len(MODULES)


def test_no_class_is_named_in_a_string():
    """The top file is excused: Gymnasium's registry takes such names, and its exports are lazy."""
    named = [
        (name, node.value)
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and name != "hsom_ros"
        if re.fullmatch(r"hsom_ros[.\w]*(:\w*|\.[A-Z]\w*)", str(node.value))
    ]
    assert named == []


def test_no_two_public_classes_share_a_name():
    nodes = [node for tree in MODULES.values() for node in tree.body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []
