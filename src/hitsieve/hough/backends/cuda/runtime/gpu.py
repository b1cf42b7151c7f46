"""An NVIDIA GPU, through its driver. A launch by numba-cuda holds the GIL for longer than most of our kernels run."""

import ctypes
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from cuda.bindings import driver
from llvmlite import ir
from numba import types

from hitsieve.compiled.instructions import intrinsic
from hitsieve.compiled.jit import kernel
from hitsieve.hough.backends.cuda.runtime import compiler, teams
from hitsieve.hough.backends.cuda.runtime.base import Kernel, Launch, Memory
from hitsieve.support.errors import UnfitMachineError

_RUNNING = b"cuCtxSetCurrent", b"cuGraphLaunch", b"cuEventRecord", b"cuEventSynchronize"
_SLEEPING = driver.CUevent_flags.CU_EVENT_BLOCKING_SYNC | driver.CUevent_flags.CU_EVENT_DISABLE_TIMING


def _checked(outcome: tuple) -> Any:
    if outcome[0] == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise UnfitMachineError("the GPU has run out of memory: stop what else uses it, or use --backend cpu")
    if outcome[0] != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the GPU's driver reports {outcome[0].name}")
    return outcome[-1]


@intrinsic
def _call_at(_: Any, function: Any, first: Any, second: Any) -> Any:
    """Call a driver's function. One that takes a single argument ignores the second."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * 2)
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return types.int32(types.int64, types.int64, types.int64), build


@kernel
def _run_graph(calls: np.ndarray, arguments: np.ndarray) -> int:
    """Make the calls that `_RUNNING` names, with one release of the GIL. Return the first error."""
    for number in range(len(calls)):
        error = _call_at(calls[number], arguments[number, 0], arguments[number, 1])
        if error:
            return error
    return 0


class _Owner:
    """Stands for something of the driver's."""


class Gpu:
    block, most_blocks, on_chip_bytes = compiler.BLOCK, 1 << 14, 48 << 10

    def __init__(self) -> None:
        context = teams.cuda.current_context()
        self.name, self._capability = str(context.device.name), tuple(context.device.compute_capability)
        self._context, self.memory = _checked(driver.cuCtxGetCurrent()), _checked(driver.cuMemGetInfo())
        self._running = np.array([int(driver.cuGetProcAddress(name, 13000, 0)[1]) for name in _RUNNING])
        self._functions: dict[Kernel, Any] = {}
        self._loading = threading.Lock()

    def _call(self, function: Callable, *arguments: Any) -> Any:
        """Call the driver, from a thread that may never have done so."""
        _checked(driver.cuCtxSetCurrent(self._context))
        return _checked(function(*arguments))

    def _free_with(self, owner: Any, free: Callable, handle: Any) -> None:
        weakref.finalize(owner, lambda: (driver.cuCtxSetCurrent(self._context), free(handle))).atexit = False

    def allocate(self, size: int, on_host: bool = False) -> Memory:
        if on_host:
            address = int(self._call(driver.cuMemAllocHost, size))
            self._free_with(pinned := (ctypes.c_ubyte * size).from_address(address), driver.cuMemFreeHost, address)
            return Memory(address, size, np.asarray(pinned), pinned)
        address = int(self._call(driver.cuMemAlloc, size))
        self._free_with(owner := _Owner(), driver.cuMemFree, address)
        return Memory(address, size, None, owner)

    def write(self, target: Memory, source: np.ndarray) -> None:
        self._call(driver.cuMemcpyHtoD, target.address, source.ctypes.data, source.nbytes)
        self._call(driver.cuStreamSynchronize, 0)

    def new_queue(self) -> Any:
        stream = self._call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        return stream, self._call(driver.cuEventCreate, _SLEEPING)

    def _function(self, wanted: Kernel) -> Any:
        with self._loading:
            if wanted not in self._functions:
                name, cubin = compiler.machine_code(wanted, self._capability)
                module = self._call(driver.cuModuleLoadData, cubin)
                self._functions[wanted] = self._call(driver.cuModuleGetFunction, module, name)
            return self._functions[wanted]

    def _node(self, launch: Launch) -> Any:
        node, wanted = driver.CUDA_KERNEL_NODE_PARAMS(), launch.kernel
        node.func, node.sharedMemBytes = self._function(wanted), launch.own_bytes * wanted.on_chip
        node.gridDimX, node.gridDimY, node.gridDimZ = launch.blocks, 1, 1
        node.blockDimX, node.blockDimY, node.blockDimZ = (teams.TEAM, 1, 1) if wanted.team else (1, self.block, 1)
        node.kernelParams = (launch.job, launch.space, launch.own_bytes, launch.clock), (ctypes.c_int64,) * 4
        return node

    def graph(self, launches: Sequence[Launch], queue: Any) -> Callable[[], None]:
        (stream, done), graph, before = queue, self._call(driver.cuGraphCreate, 0), list[Any]()
        try:
            for launch in launches:
                before = [self._call(driver.cuGraphAddKernelNode, graph, before, len(before), self._node(launch))]
            ready = self._call(driver.cuGraphInstantiate, graph, 0)
        finally:
            driver.cuGraphDestroy(graph)

        handles = self._context, 0, ready, stream, done, stream, done, 0
        calls, arguments = self._running, np.array([int(handle) for handle in handles]).reshape(-1, 2)

        def run() -> None:
            if error := _run_graph(calls, arguments):
                _checked((driver.CUresult(error),))

        self._free_with(run, driver.cuGraphExecDestroy, ready)
        return run
