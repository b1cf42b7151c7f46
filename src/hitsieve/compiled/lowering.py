"""Our rules for turning typed Python into LLVM code, which Numba's public interface cannot set.

An index is unsigned, so no read tests whether it counts from the end. A struct's address aliases nothing, so what was
read through it stays in registers. A function may be kept small, or out of line. Numba's own pipeline costs 6 to 9%
more time an event, which is why this module uses its internals, and why Numba is pinned to one minor version.
"""

from functools import cache
from typing import Any

from numba import types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from hitsieve.compiled.linking import KernelCode


class Address(types.Type):
    """A pointer to a named tuple. See hitsieve.compiled.structs."""

    def __init__(self, target: Any) -> None:
        self.dtype = target
        super().__init__(name=f"&{target.instance_class.__name__}")

    @property
    def key(self) -> Any:
        return self.dtype

    def member(self, name: str) -> Any:
        member = self.dtype[self.dtype.fields.index(name)]
        return Address(member) if isinstance(member, types.BaseNamedTuple) else member


def _without_sign(index: Any) -> Any:
    if isinstance(index, types.Tuple | types.UniTuple):
        return types.BaseTuple.from_types([_without_sign(part) for part in index.types])
    return types.uintp if isinstance(index, types.Integer) else index


def _from_the_start(signature: Any) -> Any:
    """Return the signature of `array[index]` with an index that cannot count from the end."""
    array, index, *value = signature.args
    index = _without_sign(index) if isinstance(array, types.Array) else index
    return signature.replace(args=(array, index, *value))


@cache
def compiler(code: type[KernelCode], *attributes: str) -> type:
    """Return Numba's usual compiler, with this module's rules, that makes such code with these LLVM attributes."""

    class Marking(Lower):
        def pre_lower(self) -> None:
            super().pre_lower()
            for attribute in attributes:
                self.function.attributes.add(attribute)
            packer = self.context.get_arg_packer(self.fndesc.argtypes)
            values = packer._unflattener.unflatten(self.call_conv.get_arguments(self.function))
            for kind, value in zip(self.fndesc.argtypes, values, strict=True):
                if isinstance(kind, Address):
                    value.add_attribute("noalias")

        def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
            return super().lower_getitem(kind, expression, array, index, _from_the_start(signature))

        def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
            return super().lower_setitem(array, index, value, _from_the_start(signature))

        def delvar(self, name: str) -> None:
            if self.context.enable_nrt:  # else there is nothing to free
                super().delvar(name)

    @register_pass(mutates_CFG=True, analysis_only=False)
    class MarkingPass(NativeLowering):
        _name = f"hitsieve_lowering_{code.__name__}_{'_'.join(attributes)}"
        lowering_class = Marking

        def run_pass(self, state: Any) -> bool:
            state.library = code(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
            if code is KernelCode:
                return super().run_pass(state)
            state.flags = state.flags.copy()
            state.flags.no_compile = True
            super().run_pass(state)
            state["cr"] = state.cr._replace(cfunc=object().__sizeof__)  # a key, which must be a built-in function
            state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
            return True

    class Compiler(CompilerBase):
        def define_pipelines(self) -> list[Any]:
            pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
            pipeline.passes = [
                (MarkingPass if step is NativeLowering else step, name) for step, name in pipeline.passes
            ]
            pipeline.finalize()
            return [pipeline]

    return Compiler
