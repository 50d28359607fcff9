"""Optimises a tree of kernels once, at its root.

numba optimises each kernel together with all that it calls, and turns the lot into machine code.
So a kernel five calls deep is compiled six times. Here a kernel that only other kernels call stays
unoptimised LLVM IR, and is finished as part of the kernel that Python calls.

Import this only if `hooks.LINKING`.
"""

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnoptimisedLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self.codegen.target_data)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class CalleeCompiler(Compiler):
    """Compiles a kernel as far as IR, for its callers to link in. Python cannot call the result."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        state.library = _UnoptimisedLibrary(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = True
        result = super().compile_extra(function)
        # Callers find a kernel by its entry point, which may be any built-in that is its alone.
        handle = [result].copy
        result.target_context.insert_user_function(handle, result.fndesc, [result.library])
        return result._replace(entry_point=handle)
