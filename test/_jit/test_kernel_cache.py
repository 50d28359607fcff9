"""The cache of compiled kernels, on a toy package that compiles in a moment."""

import os
import subprocess
import sys

import pytest

CALLEE = """
from hsom_ros._jit.compiling import kernel
@kernel(inline=True)
def inner(): return {}
"""
CALLER = """
from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import load, sum_of
from toy.callee import inner
@kernel
def outer(): return inner()
@kernel(inline=True)
def _peek(values, at, lanes): return sum_of(load(values, at)) if lanes else values[at]
@kernel
def peek(values, at, lanes): return _peek(values, at, lanes)
"""
REPORT = "from toy.caller import outer; print(outer(), bool(outer.stats.cache_hits))"
TALK = "import logging; logging.basicConfig(level=logging.INFO); "
PEEK = """
import numpy as np
from toy.caller import peek
for at, lanes in [(31, False), (16, True), (32, False), (17, True), (-1, True)]:
    try: print(peek(np.ones(96)[32:64], at, lanes))
    except IndexError: print("refused")
"""


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/__init__.py").touch()
    (tmp_path / "toy/caller.py").write_text(CALLER)
    (tmp_path / "toy/callee.py").write_text(CALLEE.format(1))
    return tmp_path / "toy"


def start(toy, script=REPORT, **variables):
    ours = "NUMBA_", "HSOM_PUBLIC_API"
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=toy.parent, env=kept | variables, **pipes)


def run(*arguments, **variables):
    return start(*arguments, **variables).communicate()[0].strip()


def test_processes_that_start_together_compile_once_between_them(toy):
    processes = [start(toy) for _ in range(8)]
    answers = sorted(process.communicate()[0] for process in processes)
    assert answers == ["1 False\n", *["1 True\n"] * 7]


@pytest.mark.parametrize("public", ["0", "1"])
def test_a_changed_callee_is_compiled_again(toy, public):
    assert [run(toy, HSOM_PUBLIC_API=public) for _ in range(2)] == ["1 False", "1 True"]
    (toy / "callee.py").write_text(CALLEE.format(22))
    assert run(toy, HSOM_PUBLIC_API=public) == "22 False"


def test_a_damaged_cache_is_made_again_and_says_so(toy):
    assert run(toy) == "1 False"
    for pattern in "*.nbi", "*.nbc":
        (path,) = toy.rglob(pattern)
        path.write_bytes(path.read_bytes()[:-20])
        assert run(toy, TALK + REPORT).endswith("Later runs skip this.\n1 False")
        assert run(toy, TALK + REPORT) == "1 True"


def test_a_full_disk_costs_only_the_cache(toy):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "
    assert run(toy, full + REPORT, PYTHONDONTWRITEBYTECODE="1") == "1 False"
    assert [run(toy), run(toy)] == ["1 False", "1 True"]


def test_a_read_only_install_uses_the_user_s_cache_or_says_that_it_has_none(toy, tmp_path):
    blocked = toy / "__pycache__"
    blocked.touch()  # Root may write anywhere, but even root cannot make this a folder.
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    assert run(toy, **home) == "1 False"
    assert list((tmp_path / "home").rglob("*.nbc"))
    assert run(toy, **dict.fromkeys(home, str(blocked))).endswith("to one that is.\n1 False")


def test_bounds_checks_reach_inlined_kernels_and_lanes_past_a_warm_cache(toy):
    assert run(toy, PEEK).split() == ["1.0", "16.0", "1.0", "16.0", "16.0"]
    assert run(toy, PEEK, NUMBA_BOUNDSCHECK="1").split() == ["1.0", "16.0", *["refused"] * 3]
