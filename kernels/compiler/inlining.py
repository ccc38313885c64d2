"""Compiling a function only so far as its callers need to inline it.

Numba optimises every function and makes machine code of it, and then does both again inside each
caller, at each level of calls. Here that happens once, in the function that Python calls.
"""

import contextlib
from typing import Any

import llvmlite.binding as llvm

from .internals import internal

_Library: Any = internal("core.codegen", "JITCodeLibrary")
_Compiler: Any = internal("core.compiler", "Compiler")


class _Unassembled(_Library or object):  # type: ignore[misc]
    """Where Numba's insides are not as expected, each step falls back on Numba's own."""

    def _optimize_functions(self, module: Any) -> None:
        """Unlike Numba, build no pipeline for a function that is only declared."""
        try:
            module.data_layout = self._codegen._data_layout
            for function in module.functions:
                if not function.is_declaration:
                    manager, builder = self._codegen._function_pass_manager()
                    manager.run(function, builder)
        except (AttributeError, TypeError):
            super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        """Each function has been simplified already. The rest is left to the caller."""

    def _finalize_final_module(self) -> None:
        try:
            add, engine = self._codegen._add_module, self._codegen._engine
            names = [variable.name for variable in self._final_module.global_variables]
            self._finalize_dynamic_globals()
        except AttributeError:
            return super()._finalize_final_module()
        # Numba stores a pointer in each function's environment variable, so those must exist.
        variables = [f'@"{name}" = common global ptr null' for name in names if "NumbaEnv" in name]
        add(llvm.parse_assembly("\n".join(variables)))
        engine.finalize_object()
        self._finalized = True
        return None


class _InliningCompiler(_Compiler or object):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        with contextlib.suppress(AttributeError, TypeError):
            codegen = self.state.targetctx.codegen()
            self.state.library = _Unassembled(codegen, self.state.func_id.func_qualname)
        return super().define_pipelines()


INLINING: dict[str, Any] = {"pipeline_class": _InliningCompiler} if _Library and _Compiler else {}
"""The compile options for functions that only compiled code calls."""
