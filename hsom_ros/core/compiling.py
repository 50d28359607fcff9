"""How kernels are compiled and cached."""

import ast
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core.caching import FunctionCache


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
    if inline:
        # Unpacking a state for a Python caller is most of the compile time of a small kernel.
        options = {"forceinline": True, "no_cpython_wrapper": True, **options}
    compiled = numba.njit(
        function, _nrt=allocates, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled._cache = _SharedCache(function)
    return compiled


class _SharedCache(FunctionCache):
    """numba's cache, safe for processes that start together and for callees in other files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._module = function.__module__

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
            _announce_compiling()
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk only costs the next run its compile time.
        with suppress(OSError), FileLock(Path(self.cache_path) / "kernels.lock"):
            super().save_overload(signature, compiled)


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
def _announce_compiling() -> None:
    logging.getLogger("hsom_ros").info("Compiling for this machine. Later runs skip this.")
