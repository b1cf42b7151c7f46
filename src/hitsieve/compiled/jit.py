"""The two decorators: `kernel` for what Python calls, and `jitted` for what kernels call.

In both an array's index is never negative, and nothing checks it unless NUMBA_BOUNDSCHECK=1 is set. Kernels are serial
and release the GIL: threads come from a pool, which survives forks and Dask where `parallel=True` does not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

import numba
from numba import extending
from numba.core.cpu_options import FastMathOptions

from hitsieve.compiled.cache import KernelCache
from hitsieve.compiled.lowering import compiler

Function = TypeVar("Function", bound=Callable[..., Any])
PORTABLE: list[Callable[..., Any]] = []  # the jitted functions that a GPU can compile as they are written
_REORDERING = FastMathOptions({"contract", "reassoc", "arcp", "nsz"})  # NaN and infinity keep their meaning


@overload
def kernel(function: Function) -> Function: ...
@overload
def kernel(*, allocates: bool = False, **options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, *, allocates: bool = False, **options: Any) -> Any:
    """Compile a module's own function, and keep it on disk. Only one that `allocates` counts references."""
    if function is None:
        return partial(kernel, allocates=allocates, **options)
    options |= {"error_model": "numpy", "_nrt": allocates, "pipeline_class": compiler()}
    compiled: Any = numba.njit(nogil=True, **options)(function)
    compiled._cache = KernelCache(function)
    return compiled


@overload
def jitted(function: Function) -> Function: ...
@overload
def jitted(
    *, inline: bool = True, unroll: bool = False, fuse: bool = False, implements: Any = None
) -> Callable[[Function], Function]: ...
def jitted(
    function: Any = None, *, inline: bool = True, unroll: bool = False, fuse: bool = False, implements: Any = None
) -> Any:
    """Let kernels call a function that allocates nothing. It stays plain Python for everyone else.

    Do not `inline` one that is large, and `unroll` only long loops: those that run two to twenty times would become
    pages of code. One that may `fuse` has its arithmetic reordered, which changes the last digits. One that
    `implements` a plain function is that function's fast form on the CPU.
    """
    if function is None:
        return partial(jitted, inline=inline, unroll=unroll, fuse=fuse, implements=implements)
    pipeline = compiler(*["optsize"] * (not unroll), *["noinline"] * (not inline))
    options: Any = {"error_model": "numpy", "_nrt": False, "forceinline": inline, "pipeline_class": pipeline}
    options |= {"fastmath": _REORDERING} if fuse else {}
    extending.overload(implements or function, options, strict=False, target="cpu")(lambda *arguments: function)
    if implements is None:
        PORTABLE.append(function)
    return function
