"""Only kernels become machine code.

Numba optimises each function together with all that it calls, and makes machine code of the lot, so a function five
calls deep is compiled six times. Here a jitted function stays LLVM code, and is optimised within its kernel.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary


class KernelCode(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Tidy new code lightly. Numba also sets its passes up again for every function that is merely declared."""
        module.data_layout = self.codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self.codegen._function_pass_manager(opt=1)
                passes.run(function, builder)


class OptimisedFragment(KernelCode):
    """Its loops are unrolled before it is inlined into a function that is kept small."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Fragment(OptimisedFragment):
    def _optimize_final_module(self) -> None:
        """That is left to the caller."""
