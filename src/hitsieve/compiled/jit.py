"""The two decorators: `kernel` for what Python calls, and `jitted` for what kernels call.

In both an array's index is never negative, and nothing checks it unless NUMBA_BOUNDSCHECK=1 is set. Kernels are serial
and release the GIL: threads come from a pool, which survives forks and Dask where `parallel=True` does not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

from numba import types
from numba.core.compiler import Flags
from numba.core.cpu_options import FastMathOptions
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import infer_global, make_overload_template

from hitsieve.compiled.dispatch import Kernel
from hitsieve.compiled.linking import Fragment, OptimisedFragment
from hitsieve.compiled.lowering import compiler

Function = TypeVar("Function", bound=Callable[..., Any])
PORTABLE: list[Callable[..., Any]] = []  # the jitted functions that a GPU can compile as they are written
_ALWAYS: dict[str, Any] = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDERING = FastMathOptions({"contract", "reassoc", "arcp", "nsz"})  # NaN and infinity keep their meaning


@overload
def kernel(function: Function) -> Function: ...
@overload
def kernel(*, allocates: bool = False, **options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, *, allocates: bool = False, **options: Any) -> Any:
    """Compile a module's own function, and keep it on disk. Only one that `allocates` counts references."""
    if function is None:
        return partial(kernel, allocates=allocates, **options)
    return Kernel(function, options | _ALWAYS | {"_nrt": allocates, "nogil": True})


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
    code = OptimisedFragment if unroll else Fragment
    pipeline = compiler(code, *["optsize"] * (not unroll), *["noinline"] * (not inline))
    options = _ALWAYS | {"_nrt": False, "no_cpython_wrapper": True, "forceinline": inline, "pipeline_class": pipeline}
    options |= {"fastmath": _REORDERING} if fuse else {}
    _register(implements or function, function, options)
    if implements is None:
        PORTABLE.append(function)
    return function


def _register(called: Callable[..., Any], function: Callable[..., Any], options: dict[str, Any]) -> None:
    """As Numba's `overload`, which compiles anew for each caller with other options. Only fusing is inherited."""
    usual: Any = make_overload_template(called, lambda *arguments: function, options, False, "never", target="cpu")

    class Template(usual):
        def _get_impl(self, arguments: Any, keywords: Any) -> Any:
            inherited: Any = Flags()
            if (caller := ConfigStack.top_or_none()) and caller.fastmath and "fastmath" not in options:
                inherited.fastmath = caller.fastmath
            with ConfigStack().enter(inherited):
                return super()._get_impl(arguments, keywords)

    infer_global(called, types.Function(Template))
