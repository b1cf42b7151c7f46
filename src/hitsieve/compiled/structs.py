"""Named tuples of arrays as one pointer.

Numba passes a tuple as all of its scalars, some hundreds for a model, which makes calls slow and compilation slower.
`by_address(value)` has the same attributes as `value`, and points into the calling kernel's stack. `Pinned` is a list
of tuples that a kernel takes as one pointer. Numba's structrefs would do for both, but they count references, which
costs 57 to 148% more time an event.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

from hitsieve.compiled.instructions import intrinsic
from hitsieve.compiled.jit import kernel
from hitsieve.compiled.lowering import Address

Value = TypeVar("Value")


class _Pinned(types.CPointer):
    """Numba's own pointer would lay a tuple out for storage, and then fail to read it."""


@register_model(Address)
@register_model(_Pinned)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: Any) -> None:
        super().__init__(manager, pointer, manager.lookup(pointer.dtype).get_value_type().as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = Address

    def generic_resolve(self, address: Address, name: str) -> Any:  # type: ignore[override]
        return address.member(name) if name in address.dtype.fields else None


@lower_getattr_generic(Address)
def _load_member(context: Any, builder: Any, address: Address, pointer: Any, name: str) -> Any:
    member = cgutils.gep_inbounds(builder, pointer, 0, address.dtype.fields.index(name))
    return member if isinstance(address.member(name), Address) else builder.load(member)


@intrinsic
def _address_of(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return Address(value)(value), build


by_address: Callable[[Value], Value] = _address_of


@unbox(_Pinned)
def _unbox(pinned: _Pinned, instance: Any, call: Any) -> NativeValue:
    address = call.pyapi.object_getattr_string(instance, "address")
    pointer = call.builder.bitcast(call.pyapi.long_as_voidptr(address), call.context.get_value_type(pinned))
    call.pyapi.decref(address)
    return NativeValue(pointer)


@kernel
def _pin(pinned: Any, index: int, value: Any) -> None:
    pinned[index] = value


class Pinned(Generic[Value]):
    """The values are of one type. In a kernel, `pinned[index]` returns one, with the same arrays."""

    def __init__(self, values: Sequence[Value]) -> None:
        kind, context = numba.typeof(values[0]), _pin.targetctx  # type: ignore[attr-defined]
        self.values, self._numba_type_ = values, _Pinned(kind)
        self._bytes = np.empty(len(values) * context.get_abi_sizeof(context.get_value_type(kind)), np.uint8)
        self.address = self._bytes.ctypes.data
        for index, value in enumerate(values):
            _pin(self, index, value)

    def __getitem__(self, index: int) -> Value:
        return self.values[index]
