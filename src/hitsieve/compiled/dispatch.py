"""The first call of a kernel, which loads it or else compiles it."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from hitsieve.compiled.cache import KernelCache
from hitsieve.compiled.linking import KernelCode
from hitsieve.compiled.lowering import compiler


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The compiler makes millions of objects, and Python's collector would take a sixth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Kernel(CPUDispatcher):
    targetctx: Any

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=compiler(KernelCode))
        self._cache = KernelCache(function)

    def _compilation_chain_init_hook(self) -> None:
        """Numba would import its extensions here, even to load a kernel. Its compiler does so too."""

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock, self._cache.claimed(sig, self.targetctx.codegen()), _without_collecting():
            return super().compile(sig)


def awaits_compiling(kernel: Any) -> bool:
    """Return whether neither this process nor the cache has it, and the cache could keep it."""
    return not kernel.overloads and kernel._cache.is_empty() and kernel._cache.is_writable()
