"""NumPy's random generators by address, so that one call of a kernel can draw from thousands of them."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hitsieve.compiled.instructions import intrinsic

_POINTER_IN = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_MEMBERS = "state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double"  # as in NumPy's bitgen_t


def address_of(generator: np.random.Generator) -> int:
    """The caller keeps the generator alive, and to one thread."""
    return _POINTER_IN(generator.bit_generator.capsule, b"BitGenerator")


@intrinsic
def generator_at(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        generator, bits = (
            cgutils.create_struct_proxy(kind)(context, builder) for kind in (types.npy_rng, types.npy_bitgen)
        )
        words = builder.inttoptr(values[0], ir.IntType(64).as_pointer())
        for place, name in enumerate(_MEMBERS):
            setattr(bits, name, builder.load(cgutils.gep(builder, words, place)))
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return types.npy_rng(types.int64), build
