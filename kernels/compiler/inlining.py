"""Compiling a function only so far as its callers need to inline it.

Numba optimises every function and makes machine code of it, and then does both again inside each
caller, at each level of calls. Here that happens once, in the function that Python calls.
"""

import functools
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Unassembled(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Unlike Numba, build no pipeline for a function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

    def _optimize_final_module(self) -> None:
        """Each function has been simplified already. The rest is left to the caller."""

    def _finalize_final_module(self) -> None:
        # Numba stores a pointer in each function's environment variable, so those must exist.
        names = [variable.name for variable in self._final_module.global_variables]
        variables = [f'@"{name}" = common global ptr null' for name in names if "NumbaEnv" in name]
        self._codegen._add_module(llvm.parse_assembly("\n".join(variables)))
        self._codegen._engine.finalize_object()
        self._finalize_dynamic_globals()
        self._finalized = True


class InliningCompiler(Compiler):
    """A `pipeline_class` for functions that only compiled code calls."""

    def define_pipelines(self) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _Unassembled(codegen, self.state.func_id.func_qualname)
        return super().define_pipelines()


class Kernel(CPUDispatcher):
    """Python calls this as any jitted function. Compiled callers get a copy made for inlining."""

    @functools.cached_property
    def _for_inlining(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return CPUDispatcher(self.py_func, {}, options, InliningCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._for_inlining)
