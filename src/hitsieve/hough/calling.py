"""How the finder's compiled functions call each other. See also hitsieve.support.jit.

Numba passes a tuple as all of its scalars, some hundreds for a model, which makes calls slow and compilation slower.
`by_address(value)` has the same attributes as `value`, and is one pointer into the calling kernel's stack.
Nothing can write there, so LLVM is told that it may keep what it has read.

In a function compiled here an array's index is never negative: Numba does not test for that.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import extending, types
from numba.core import cgutils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_jitable, register_model

from hitsieve.support.jit import cached

Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])
intrinsic: Any = extending.intrinsic  # callers leave out its first argument, which mypy cannot know


class _Address(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(name=f"&{target.instance_class.__name__}")

    @property
    def key(self) -> Any:
        return self.target

    def member(self, name: str) -> Any:
        member = self.target[self.target.fields.index(name)]
        return _Address(member) if isinstance(member, types.BaseNamedTuple) else member


@register_model(_Address)
class _AddressModel(models.PrimitiveModel):
    def __init__(self, manager: Any, address: _Address) -> None:
        super().__init__(manager, address, manager.lookup(address.target).get_value_type().as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = _Address

    def generic_resolve(self, address: _Address, name: str) -> Any:  # type: ignore[override]
        return address.member(name) if name in address.target.fields else None


@lower_getattr_generic(_Address)
def _load_member(context: Any, builder: Any, address: _Address, pointer: Any, name: str) -> Any:
    member = cgutils.gep_inbounds(builder, pointer, 0, address.target.fields.index(name))
    return member if isinstance(address.member(name), _Address) else builder.load(member)


@intrinsic
def _address_of(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _Address(value)(value), build


# Numba compiles a function anew for each width of integer.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
by_address: Callable[[Value], Value] = _address_of


def _without_sign(index: Any) -> Any:
    if isinstance(index, types.Tuple | types.UniTuple):
        return types.BaseTuple.from_types([_without_sign(part) for part in index.types])
    return types.uintp if isinstance(index, types.Integer) else index


def _from_the_start(signature: Any) -> Any:
    """Return the signature of `array[index]` with an index that cannot count from the end."""
    array, index, *value = signature.args
    index = _without_sign(index) if isinstance(array, types.Array) else index
    return signature.replace(args=(array, index, *value))


def _compiler(*attributes: str) -> type:
    """Return Numba's usual compiler, with this module's rules, that puts these LLVM attributes on the function."""

    class Marking(Lower):
        def pre_lower(self) -> None:
            super().pre_lower()
            for attribute in attributes:
                self.function.attributes.add(attribute)
            packer = self.context.get_arg_packer(self.fndesc.argtypes)
            values = packer._unflattener.unflatten(self.call_conv.get_arguments(self.function))
            for kind, value in zip(self.fndesc.argtypes, values, strict=True):
                if isinstance(kind, _Address):
                    value.add_attribute("noalias")

        def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
            return super().lower_getitem(kind, expression, array, index, _from_the_start(signature))

        def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
            return super().lower_setitem(array, index, value, _from_the_start(signature))

    @register_pass(mutates_CFG=True, analysis_only=False)
    class MarkingPass(NativeLowering):
        _name = f"hitsieve_lowering_{'_'.join(attributes)}"
        lowering_class = Marking

    class Compiler(CompilerBase):
        def define_pipelines(self) -> list[Any]:
            pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
            pipeline.passes = [
                (MarkingPass if step is NativeLowering else step, name) for step, name in pipeline.passes
            ]
            pipeline.finalize()
            return [pipeline]

    return Compiler


# Loops here run two to twenty times. `optsize` keeps LLVM from unrolling and vectorising each into pages of code.
_ENTRY, _INLINED, _CALLED = _compiler(), _compiler("optsize"), _compiler("optsize", "noinline")
_LOOPING = _compiler("noinline")


def entry(function: Function) -> Function:
    """Compile a function that Python calls and that allocates nothing."""
    return cached(function, _nrt=False, pipeline_class=_ENTRY)


def inlined(function: Function) -> Function:
    """Let kernels call a small function that allocates nothing. It stays plain Python for everyone else."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=True, pipeline_class=_INLINED)(function)


def called(function: Function) -> Function:
    """The same for a function that is large, or seldom run, and is better compiled once."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=False, pipeline_class=_CALLED)(function)


def looping(function: Function) -> Function:
    """The same for a function with long loops, which LLVM may unroll and vectorise."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=False, pipeline_class=_LOOPING)(function)
