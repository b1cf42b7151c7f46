"""All that is asked of numba-cuda, on a GPU or in its simulator (NUMBA_ENABLE_CUDASIM=1)."""

# mypy: disable-error-code="attr-defined, name-defined"
# Type checkers see the `numba.cuda` that comes with Numba, which numba-cuda replaces when it is imported.

import hashlib
import math
import threading
from collections.abc import Callable
from functools import cache, partial
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import numba
import numba.cuda
import numpy as np
from llvmlite import ir

from hitsieve.compiled.instructions import bit_count, lowest_bit, signed
from hitsieve.compiled.jit import PORTABLE
from hitsieve.hough.backends.cuda import simulated
from hitsieve.hough.backends.cuda.records import Arena, ArrayKind, RecordKind

cuda: Any = numba.cuda  # for kernels: while one runs, the simulator binds this name to something else
_api: Any = SimpleNamespace(**vars(cuda))  # for the host
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
BLOCK, MAX_BLOCKS = (2, 2) if SIMULATED else (128, 2048)  # threads, and blocks for one event
_LAUNCHING = threading.Lock()  # the simulator runs one kernel at a time
_WORD = ir.IntType(64)

new_stream = cuda.stream


def is_available() -> bool:
    """Return whether there is a GPU whose driver can run what the CUDA 13 compiler makes."""
    return SIMULATED or (cuda.is_available() and driver.get_version() >= (13, 0))


def device_name() -> str:
    return "the CUDA simulator" if SIMULATED else str(_api.get_current_device().name)


def on_device(plain: Callable) -> Callable[[Callable], Callable]:
    """Make the decorated function the device's form of a plain one. The simulator runs the plain one."""

    def register(function: Callable) -> Callable:
        if not SIMULATED:
            extending.overload(plain, strict=False, target="cuda")(lambda *arguments: function)
        return function

    return register


@cuda.jit(device=True)
def atomic_add(array: np.ndarray, index: int, value: int) -> int:
    return cuda.atomic.add(array, index, value)


@cuda.jit(device=True)
def atomic_or(array: np.ndarray, index: int, value: int) -> None:
    cuda.atomic.or_(array, index, value)


@cuda.jit(device=True)
def atomic_max(array: np.ndarray, index: int, value: int) -> None:
    cuda.atomic.max(array, index, value)


if SIMULATED:
    of_worker: Any = simulated.of_worker

    def _reader(kind: RecordKind) -> Any:
        return partial(simulated.SimulatedRecord, kind)

else:
    from numba.cuda import cgutils, extending, types
    from numba.cuda.cudadrv import driver
    from numba.cuda.np.arrayobj import populate_array
    from numba.cuda.typing.templates import AttributeTemplate

    class _Record(types.Type):
        """A record's address, and the worker whose copies of its arrays are meant."""

        def __init__(self, kind: RecordKind) -> None:
            self.kind = kind
            super().__init__(name=f"record_{hashlib.sha256(repr(kind).encode()).hexdigest()[:12]}")

    def _type_of(kind: Any) -> Any:
        if isinstance(kind, ArrayKind):
            return types.Array(_type_of(kind.dtype), kind.ndim, "A" if kind.strided else "C")
        return _Record(kind) if isinstance(kind, RecordKind) else getattr(types, kind.replace("bool", "boolean"))

    @extending.register_model(_Record)
    class _RecordModel(extending.models.PrimitiveModel):
        def __init__(self, manager: Any, record: _Record) -> None:
            super().__init__(manager, record, ir.ArrayType(_WORD, 2))

    @extending.infer_getattr
    class _Fields(AttributeTemplate):
        key = _Record

        def generic_resolve(self, record: _Record, name: str) -> Any:
            return _type_of(record.kind.field(name)[0]) if name in record.kind.names else None

    def _global_pointer(builder: Any, address: Any, target: Any) -> Any:
        return builder.addrspacecast(builder.inttoptr(address, target.as_pointer(1)), target.as_pointer())

    def _array(context: Any, builder: Any, kind: ArrayKind, words: list, worker: Any) -> Any:
        address, shape, itemsize = words[0], words[1 : 1 + kind.ndim], np.dtype(kind.dtype).itemsize
        strides = [_WORD(itemsize)]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        if kind.strided:
            address, strides = builder.add(address, builder.mul(worker, words[-1])), words[1 + kind.ndim : -1]
        array = context.make_array(_type_of(kind))(context, builder)
        data = _global_pointer(builder, address, context.get_data_type(_type_of(kind.dtype)))
        populate_array(array, data, shape, strides, itemsize, None)
        return array._getvalue()

    @extending.lower_getattr_generic(_Record)
    def _field(context: Any, builder: Any, record: _Record, value: Any, name: str) -> Any:
        (kind, start), (address, worker) = record.kind.field(name), cgutils.unpack_tuple(builder, value, 2)
        first = _global_pointer(builder, address, _WORD)
        count = kind.words if isinstance(kind, ArrayKind) else 1
        words = [builder.load(builder.gep(first, [_WORD(start + word)])) for word in range(count)]
        for word in words:  # no kernel writes a record, so these loads can leave loops
            word.set_metadata("invariant.load", builder.module.add_metadata([]))
        if isinstance(kind, ArrayKind):
            return _array(context, builder, kind, words, worker)
        if isinstance(kind, RecordKind):
            return cgutils.pack_array(builder, [words[0], worker])
        if kind == "float64":
            return builder.bitcast(words[0], ir.DoubleType())
        return context.cast(builder, words[0], types.int64, _type_of(kind))

    @extending.intrinsic
    def of_worker(_: Any, record: Any, worker: Any) -> Any:
        """Return the record with this worker's copies of its arrays."""
        return record(record, types.int64), lambda _, builder, __, values: builder.insert_value(*values, 1)

    def _reader(kind: RecordKind) -> Any:
        @extending.intrinsic
        def record_at(_: Any, address: Any) -> Any:
            def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                return cgutils.pack_array(builder, [values[0], _WORD(0)])

            return _Record(kind)(types.int64), build

        return record_at


on_device(signed)(lambda value: np.int64(value))
on_device(bit_count)(lambda word: np.int64(cuda.popc(word)))
on_device(lowest_bit)(lambda word: np.int64(cuda.ffs(word)) - 1)
on_device(np.floor)(lambda value: math.floor(value))
on_device(np.sqrt)(lambda value: math.sqrt(value))
on_device(np.exp)(lambda value: math.exp(value))


@cache
def _share(function: Callable) -> None:
    on_device(function)(function)


def kernel(step: Any, kind: RecordKind) -> Any:
    """Return a kernel that calls `step(job, thread, threads)`. Each row of blocks takes one of the jobs' addresses."""
    job_at = _reader(kind)
    for function in PORTABLE:
        _share(function)

    def run(jobs: np.ndarray) -> None:
        threads = np.int64(cuda.gridDim.x) * cuda.blockDim.x
        step(job_at(jobs[cuda.blockIdx.y]), np.int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x, threads)

    run.__name__ = run.__qualname__ = step.__name__  # for profilers
    return _api.jit(run)


def launch(kernel: Any, jobs: Any, count: int, threads: int, stream: Any) -> None:
    """Queue a kernel for `count` jobs that can each use `threads` threads."""
    with _LAUNCHING:
        kernel[(threads_for(threads) // BLOCK, count), BLOCK, stream](jobs)


def threads_for(wanted: int) -> int:
    """Return how many threads a job gets if it can use `wanted`: whole blocks, and at least one."""
    return BLOCK * min(max(-(-int(wanted) // BLOCK), 1), MAX_BLOCKS)


# The steps with a thread for each event or chunk are small on purpose: another stream fills the device meanwhile.
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False


class Buffer:
    """Device memory that can be enlarged, with a pinned copy on the host if it is `mirrored`."""

    def __init__(self, mirrored: bool) -> None:
        self.mirrored = mirrored
        self.enlarge(1 << 10)

    def enlarge(self, size: int) -> None:
        self.device: Any = None  # frees the old one first
        self.size = 0  # in case there is no memory for the new
        self.device = _api.device_array(-(-size // 8), np.int64)
        self.host: Any = _api.pinned_array(len(self.device), np.int64) if self.mirrored else None
        self.address = self.device.ctypes.data if SIMULATED else self.device.__cuda_array_interface__["data"][0]
        self.size = 8 * len(self.device)

    def arena(self) -> Arena:
        return Arena(self.address, self.size, self.host)

    def upload(self, size: int, stream: Any) -> None:
        self.device[: size // 8].copy_to_device(self.host[: size // 8], stream=stream)

    def download(self, size: int, stream: Any) -> None:
        self.device[: size // 8].copy_to_host(self.host[: size // 8], stream=stream)


def mark(stream: Any) -> Any:
    """Note when the stream gets this far."""
    if SIMULATED:
        return perf_counter()
    event = _api.event()
    event.record(stream)
    return event


def wait_for(stream: Any) -> None:
    """Sleep until the stream is done. Its own `synchronize` would keep a core busy."""
    if not SIMULATED:
        handle = driver.driver.cuEventCreate(driver.binding.CUevent_flags.CU_EVENT_BLOCKING_SYNC)
        try:
            driver.driver.cuEventRecord(handle, int(stream.handle))
            driver.driver.cuEventSynchronize(handle)
        finally:
            driver.driver.cuEventDestroy(handle)


def seconds_between(earlier: Any, later: Any) -> float:
    return later - earlier if SIMULATED else earlier.elapsed_time(later) / 1000
