"""numba's private parts stay in _jit/, and without them the numbers are the same."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYER = """
import hashlib, json
import numba, numpy as np
from hsom_ros import Layer, LayerConfig
from hsom_ros._jit import hooks
from hsom_ros._jit.state_pointer import pointer_to, item_pointer, dereference

layer = Layer(3, LayerConfig(rows=6, columns=6, length=4))
spikes = [layer.step(row) for row in np.random.default_rng(0).random((500, 3))]
learned = hashlib.sha256(b"".join(array.tobytes() for array in layer.arrays().values()))
pick = numba.njit(lambda items, index: dereference(item_pointer(items, index))[1][2])
picked = pick(pointer_to(((1, np.arange(3.0)), (2, np.arange(5.0, 9.0)))), 1)
switches = {name: on for name, on in vars(hooks).items() if name.isupper()}
del switches["PUBLIC_API_ONLY"]
print(json.dumps([switches, [spikes, learned.hexdigest(), picked]]))
"""
# As a new release might: numba itself still works, under other names.
OTHER_NUMBA = """
import numba.extending
from numba.core.codegen import CPUCodeLibrary as Library
from numba.core.cpu import CPUTargetOptions

del numba.extending.lower_getattr_generic
del CPUTargetOptions.__bases__[0]._nrt
Library._renamed = Library._optimize_functions
del Library._optimize_functions
code = Library.add_llvm_module.__code__
names = tuple(name.replace("_optimize_functions", "_renamed") for name in code.co_names)
Library.add_llvm_module.__code__ = code.replace(co_names=names)
"""


def run_layer(before="", public="0", **variables):
    """Return the optimisations that were off and on, the numbers, and the warnings."""
    variables = os.environ | {"HSOM_PUBLIC_API": public} | variables
    command = [sys.executable, "-c", before + LAYER]
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    switches, numbers = json.loads(done.stdout)
    off, on = ({name for name in switches if switches[name] == state} for state in (False, True))
    return off, on, numbers, done.stderr


@pytest.fixture(scope="module")
def usual():
    return run_layer()


def test_the_installed_numba_has_every_hook(usual):
    off, on, (spikes, _, picked), warnings = usual
    assert on
    assert (off, warnings) == (set(), "")
    assert len(set(spikes)) > 5
    assert picked == 7


def test_the_public_way_gives_the_same_numbers(usual, tmp_path):
    _, on, numbers, warnings = run_layer(public="1", NUMBA_CACHE_DIR=str(tmp_path))
    assert (on, warnings) == (set(), "")
    assert numbers == usual[2]


def test_a_numba_that_lacks_hooks_gives_a_warning_and_the_same_numbers(usual, tmp_path):
    off, _, numbers, warnings = run_layer(OTHER_NUMBA, NUMBA_CACHE_DIR=str(tmp_path))
    assert off == {"STATE_POINTER", "NO_REFERENCE_COUNTS", "LINKING"}
    for hook in "lower_getattr_generic", "_nrt", "_optimize_functions":
        assert f".{hook}, so hsom_ros takes a slower way." in warnings
    assert numbers == usual[2]


def test_only_jit_imports_numba_or_llvmlite():
    folders = set()
    for path in (ROOT / "hsom_ros").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            names += [item.name for item in node.names] if isinstance(node, ast.Import) else []
            if {name.partition(".")[0] for name in names} & {"numba", "llvmlite"}:
                folders.add(path.parent.relative_to(ROOT).as_posix())
    assert folders == {"hsom_ros/_jit"}
