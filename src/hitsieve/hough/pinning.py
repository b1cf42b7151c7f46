"""A list of named tuples that a kernel takes as one pointer, however long it is."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numba
import numpy as np
from numba import types
from numba.extending import NativeValue, models, register_model, unbox

from hitsieve.hough.calling import entry, intrinsic

Value = TypeVar("Value")


class _Pinned(types.Type):
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(name=f"Pinned[{item}]")


@register_model(_Pinned)
class _PinnedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pinned: _Pinned) -> None:
        super().__init__(manager, pinned, manager.lookup(pinned.item).get_value_type().as_pointer())


@unbox(_Pinned)
def _unbox(pinned: _Pinned, instance: Any, call: Any) -> NativeValue:
    address = call.pyapi.object_getattr_string(instance, "address")
    pointer = call.builder.bitcast(call.pyapi.long_as_voidptr(address), call.context.get_value_type(pinned))
    call.pyapi.decref(address)
    return NativeValue(pointer)


@intrinsic
def item_of(_: Any, pinned: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.gep(values[0], [values[1]]))

    return pinned.item(pinned, types.intp), build


@intrinsic
def _store(_: Any, pinned: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], builder.gep(values[0], [values[1]]))
        return context.get_dummy_value()

    return types.void(pinned, types.intp, pinned.item), build


@entry
def _pin(pinned: Any, index: int, value: Any) -> None:
    _store(pinned, index, value)


class Pinned(Generic[Value]):
    """The values are of one type. In a kernel, `item_of(pinned, index)` returns one, with the same arrays."""

    def __init__(self, values: Sequence[Value]) -> None:
        kind, context = numba.typeof(values[0]), _pin.targetctx  # type: ignore[attr-defined]
        self.values, self._numba_type_ = values, _Pinned(kind)
        self._bytes = np.empty(len(values) * context.get_abi_sizeof(context.get_value_type(kind)), np.uint8)
        self.address = self._bytes.ctypes.data
        for index, value in enumerate(values):
            _pin(self, index, value)
