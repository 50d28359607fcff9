"""How kernels are compiled and cached."""

import ast
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.compiler_lock import global_compiler_lock

from hsom_ros._jit.linking import LinkingCompiler

# After this many seconds, a process stops waiting for another that compiles the same kernel.
_PATIENCE = 60

logger = logging.getLogger("hsom_ros")


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    inline: bool = False,
    allocates: bool = False,
    **options: Any,
) -> Any:
    """Compile `function` on first use, and keep the result on disk.

    A kernel counts no references, which would cost more than a small layer's arithmetic. One that
    makes an array or raises must say `allocates=True`. `inline=True` suits small kernels that
    take a large state. Fast-math is off, so NaN can mean missing, and a result does
    not depend on which kernel called which.
    """
    if function is None:
        return partial(kernel, inline=inline, allocates=allocates, **options)
    # Unpacking a state for a Python caller is most of the compile time of a small kernel. An
    # option that is left unset would be taken from whichever kernel called this one first.
    options = {"forceinline": inline, "no_cpython_wrapper": inline, "fastmath": False, **options}
    compiled = numba.njit(
        function,
        _nrt=allocates,
        error_model="numpy",
        no_cfunc_wrapper=True,
        pipeline_class=LinkingCompiler,
        **options,
    )
    if options["no_cpython_wrapper"]:
        return compiled  # It is kept as part of each kernel that calls it.
    try:
        compiled._cache = _SharedCache(function)
    except RuntimeError:  # No folder is writable.
        compiled._cache = _NoCache()
    else:
        compiled.compile = partial(_compile_in_turn, compiled.compile, compiled._cache.lock_path)
    return compiled


def _compile_in_turn(compile_or_load: Callable[[Any], Any], lock_path: Path, signature: Any) -> Any:
    """Of processes that start together, one compiles a kernel and the others then load it."""
    # numba's own lock comes first, or two threads could each hold what the other waits for.
    with global_compiler_lock, ExitStack() as turn:
        with suppress(OSError, NotImplementedError):  # Time is up, or this disk has no locks.
            turn.enter_context(FileLock(lock_path, _PATIENCE))
        return compile_or_load(signature)


class _SharedCache(FunctionCache):
    """numba's cache, which by itself misses a changed callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._module = function.__module__
        self._cache_file = _LabelledFiles(self.cache_path, self._impl.filename_base, None)
        self.lock_path = Path(self.cache_path, f"{self._impl.filename_base}.lock")

    def load_overload(self, signature: Any, context: Any) -> Any:
        sources = sorted(_sources(self._module))
        self._cache_file._source_stamp = hashlib.sha256(b"".join(sources)).hexdigest()
        try:
            loaded = super().load_overload(signature, context)
        except Exception:  # Damaged, or from a version whose types have moved: numba reads first.
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _say_once(logging.INFO, "Compiling for this machine. Later runs skip this.")
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk only costs the next run its compile time.
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # numba would answer NUMBA_BOUNDSCHECK=1 with cached code that checks nothing.
        return super()._index_key(signature, codegen), bool(numba.config.BOUNDSCHECK)


class _LabelledFiles(IndexDataCacheFile):
    """Keeps with each piece of code what it was compiled from and for.

    numba writes its index before the code, and reuses file names. A kill or a full disk between
    the two would leave a fresh index that names older code.
    """

    def save(self, key: Any, code: Any) -> None:
        super().save(key, (self._label(key), code))

    def load(self, key: Any) -> Any:
        label, code = super().load(key) or (None, None)
        return code if label == self._label(key) else None

    def _label(self, key: Any) -> Any:
        return numba.__version__, self._source_stamp, key


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _say_once(
            logging.WARNING,
            "Compiling for this machine. No folder is writable, so every run will. "
            "Set NUMBA_CACHE_DIR to one that is.",
        )


@cache
def _sources(module: str) -> frozenset[bytes]:
    """Return the source of `module` and of all that it imports from its own top package."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    prefix = module.partition(".")[0] + "."
    imported = {
        name
        for node in ast.parse(source).body
        if isinstance(node, ast.ImportFrom)
        for name in (node.module or "", *(f"{node.module}.{item.name}" for item in node.names))
        if name.startswith(prefix) and name in sys.modules
    }
    return frozenset([source]).union(*map(_sources, imported))


@cache
def _say_once(level: int, message: str) -> None:
    logger.log(level, message)
