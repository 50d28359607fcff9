"""Compiles a tree of kernels once, at its root.

numba optimises each kernel together with all that it calls, and turns the lot into machine code.
So a kernel five calls deep is compiled six times. Here a kernel that only other kernels call stops
at LLVM's unoptimised form, and is finished as part of the kernel that Python calls.
"""

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Branch(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Root(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # numba makes a first round of passes to prune reference counts, and kernels have none.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class LinkingCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        if not state.flags.no_cpython_wrapper:
            state.library = _Root(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
            return super().compile_extra(function)
        state.library = _Branch(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = True
        result = super().compile_extra(function)
        # Callers find a kernel by its entry point, which may be any built-in that is its alone.
        handle = [result].copy
        result.target_context.insert_user_function(handle, result.fndesc, [result.library])
        return result._replace(entry_point=handle)
