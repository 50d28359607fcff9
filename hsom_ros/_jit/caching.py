"""Keeps compiled kernels in numba's own cache, in a folder named by a hash of their sources.

numba looks only at a kernel's own file, so alone it would miss a changed callee in another.
"""

import ast
import hashlib
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import event

from hsom_ros._jit import hooks

if hooks.CACHE_GUARD:
    from numba.core.compiler_lock import global_compiler_lock

# After this many seconds, a process stops waiting for another that compiles the same kernel.
_LOCK_TIMEOUT = 60
_COMPILING = logging.INFO, "Compiling for this machine. Later runs skip this."
_NO_FOLDER = (
    logging.WARNING,
    "Compiling for this machine. No folder is writable, so every run will. "
    "Set NUMBA_CACHE_DIR to one that is.",
)
_NOTICES: dict[Any, tuple[int, str]] = {}  # What to log when each kernel starts to compile.
_CONFIG_LOCK = threading.Lock()

logger = logging.getLogger("hsom_ros")


def cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return `numba.njit(function, **options)`, cached in the first folder that is writable."""
    name = f"{function.__name__}-{_digest(function.__module__, options)}"
    beside = Path(function.__code__.co_filename).parent / "__pycache__"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    with _CONFIG_LOCK, ExitStack() as undo:
        chosen = numba.config.CACHE_DIR
        undo.callback(setattr, numba.config, "CACHE_DIR", chosen)
        for parent in filter(None, (chosen, beside, Path(home, "numba"))):
            folder = Path(parent, name).absolute()
            numba.config.CACHE_DIR = str(folder)
            # If numba cannot use the folder, it raises or picks one that may hold stale code.
            with suppress(RuntimeError, AttributeError):
                compiled = numba.njit(function, cache=True, **options)
                if (used := Path(compiled.stats.cache_path)).is_relative_to(folder):
                    if hooks.CACHE_GUARD:
                        compiled.compile = partial(_compile_guarded, compiled.compile, used)
                    _NOTICES[compiled] = _COMPILING
                    return compiled
    compiled = numba.njit(function, **options)
    _NOTICES[compiled] = _NO_FOLDER
    return compiled


def _compile_guarded(compile_or_load: Callable[[Any], Any], folder: Path, signature: Any) -> Any:
    """Compile in one process while the others wait to load it, and survive a cache that fails."""
    # numba's own lock comes first, or two threads could each hold what the other waits for.
    with global_compiler_lock, ExitStack() as turn:
        with suppress(OSError, NotImplementedError):  # Time is up, or this disk has no locks.
            turn.enter_context(FileLock(folder / "lock", _LOCK_TIMEOUT))
        # Loading fails on a damaged file, and then saving on a full disk. The code stays in memory.
        for _ in range(2):
            try:
                return compile_or_load(signature)
            except numba.NumbaError:
                raise
            except Exception:
                for path in sorted(folder.glob("*.nb[ci]"), key=lambda path: path.suffix):
                    with suppress(OSError):  # Code goes first, so no new index can name old code.
                        path.unlink()
        return compile_or_load(signature)


def _digest(module: str, options: dict[str, Any]) -> str:
    """Hash all that a kernel's code depends on, apart from its argument types and the processor."""
    switches = [numba.__version__, numba.config.BOUNDSCHECK, hooks.STATE_POINTER, hooks.LINKING]
    switches += sorted(options)
    sources = sorted(_sources(module) | _own_sources())
    return hashlib.sha256(b"".join([repr(switches).encode(), *sources])).hexdigest()[:16]


@cache
def _own_sources() -> frozenset[bytes]:
    """`_sources` would miss the files here that are imported under a condition."""
    return frozenset(_hash(path) for path in Path(__file__).parent.glob("*.py"))


@cache
def _sources(module: str) -> frozenset[bytes]:
    """Return hashes of `module` and of all that it imports from its own top package."""
    path = Path(str(sys.modules[module].__file__))
    prefix = module.partition(".")[0] + "."
    imported = {
        name
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ImportFrom)
        for name in (node.module or "", *(f"{node.module}.{item.name}" for item in node.names))
        if name.startswith(prefix) and name in sys.modules
    }
    return frozenset([_hash(path)]).union(*map(_sources, imported))


def _hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


class _CompileNotice(event.Listener):
    """Tells the user why the first run takes long."""

    def on_start(self, started: Any) -> None:
        if notice := _NOTICES.get(started.data["dispatcher"]):
            _log_once(*notice)

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _log_once(level: int, message: str) -> None:
    logger.log(level, message)


event.register("numba:compile", _CompileNotice())
