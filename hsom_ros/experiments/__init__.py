"""The papers' experiments.

Each is a module `experiment_NAME.py`, which `hsom reproduce NAME` finds by itself. It has a
`TITLE`, and a function `run(session)` that draws its figures and yields a `Finding` a claim.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

from hsom_ros.common.errors import InputError, brief, suggest

_PREFIX = "experiment_"


def experiment_names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.removeprefix(_PREFIX) for name in modules if name.startswith(_PREFIX))


def find_experiment(name: str) -> ModuleType:
    if name.lower() not in experiment_names():
        hint = suggest(name, experiment_names())
        raise InputError(f"There is no experiment {brief(name)}. {hint}")
    return import_module(f"{__name__}.{_PREFIX}{name.lower()}")
