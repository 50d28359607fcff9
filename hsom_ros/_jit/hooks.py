"""Lists the private parts of numba that we use, and checks at import that they are there.

An optimisation is on only if numba has all of its hooks. If it is off, the code takes numba's
documented way, which is slower and gives the same numbers. HSOM_PUBLIC_API=1 turns them all off.
"""

import logging
import os
from pkgutil import resolve_name

PUBLIC_API_ONLY = os.environ.get("HSOM_PUBLIC_API", "0") not in ("", "0")

logger = logging.getLogger("hsom_ros")


def _found(*hooks: str) -> bool:
    """Say whether numba has every hook. Each is "module:owner name...", or "module: name..."."""
    if PUBLIC_API_ONLY:
        return False
    for owner, *names in map(str.split, hooks):
        for name in names:
            path = f"numba.{owner}.{name}".replace(":.", ":")
            try:
                resolve_name(path)
            except (ImportError, AttributeError):
                missing = path.replace(":", ".")
                logger.warning("This numba has no %s, so hsom_ros takes a slower way.", missing)
                return False
    return True


STATE_POINTER = _found(
    "extending: infer_getattr lower_getattr_generic",
    "core.typing.templates:AttributeTemplate generic_resolve",
    "core.types:Type key mangling_args",
    "core.base:BaseContext cast get_abi_sizeof get_data_type make_array make_tuple populate_array",
    "core.pythonapi:PythonAPI long_as_voidptr",
)
BOUND_CALLS = _found("core.dispatcher:Dispatcher compile")
NO_REFERENCE_COUNTS = _found("core.cpu:CPUTargetOptions _nrt")
NO_WRAPPERS = _found("core.cpu:CPUTargetOptions no_cpython_wrapper no_cfunc_wrapper")
LINKING = NO_WRAPPERS and _found(
    "core.codegen:JITCodeLibrary _optimize_functions _optimize_final_module",
    "core.codegen:JITCodeLibrary _finalize_final_module _finalized codegen",
    "core.codegen:JITCPUCodegen target_data",
    "core.compiler:Compiler compile_extra",
    "core.compiler:CompileResult _replace entry_point fndesc library target_context",
    "core.compiler:Flags no_compile",
    "core.cpu:CPUContext codegen insert_user_function",
)
CACHE_GUARD = _found(
    "core.dispatcher:Dispatcher compile", "core.compiler_lock: global_compiler_lock"
)
LANE_BOUNDS = _found("core.cgutils: do_boundscheck")
