"""Threads that share the work on one event.

An event has half a dozen steps, some of a fifth of a millisecond. Waking a thread, or handing it the GIL, takes nearly
as long. So for the length of the event the other threads wait in compiled code, and watch for tasks.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hitsieve.compiled.instructions import atomic_add, atomic_read, atomic_write, intrinsic
from hitsieve.compiled.jit import jitted, kernel
from hitsieve.support.threads import DaemonPool

MAX_THREADS = 16  # no step has many more tasks
_CLOSED, _FUNCTION, _ARGUMENTS, _UNTAKEN, _FRONT, _BACK, _UNFINISHED, _FAILED, _WORDS = range(9)
_FAILURE = "compiled code raised an exception in one of an event's tasks"
_WORD = ir.IntType(64)
_TASK = (
    types.none,
    (types.int64,) * 3,
)  # what a task returns and takes: its arguments' address, its number, the thread's
_let_others_run: Any = types.ExternalFunction("SwitchToThread" if os.name == "nt" else "sched_yield", types.intc())


class ThreadPool(NamedTuple):
    size: int
    queue: np.ndarray  # the words named above


SERIAL = ThreadPool(1, np.ones(_WORDS, np.int64))


@intrinsic
def _addresses(typing: Any, work: Any, arguments: Any) -> Any:
    """Return the addresses of a function that `_fails` can run, and of its arguments on this kernel's stack."""
    inner = typing.resolve_function_type(work, (types.int64, types.int64, *arguments), {})

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, module = context.call_conv, builder.module
        function = ir.Function(module, convention.get_function_type(*_TASK), module.get_unique_name("task"))
        function.linkage, body = "internal", ir.IRBuilder(function.append_basic_block())
        address, task, thread = convention.get_arguments(function)
        stored = body.load(body.inttoptr(address, values[1].type.as_pointer()))
        context.get_function(work, inner)(body, [task, thread, *cgutils.unpack_tuple(body, stored)])
        convention.return_native_none(body)
        pointers = function, cgutils.alloca_once_value(builder, values[1])
        return context.make_tuple(builder, signature.return_type, [builder.ptrtoint(each, _WORD) for each in pointers])

    return types.UniTuple(types.int64, 2)(work, arguments), build


@intrinsic
def _fails(_: Any, function: Any, arguments: Any, task: Any, thread: Any) -> Any:
    """Run a task, and return whether it raised."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], context.call_conv.get_function_type(*_TASK).as_pointer())
        outcome = cgutils.alloca_once(builder, pointer.type.pointee.args[0].pointee)
        error = cgutils.alloca_once(builder, pointer.type.pointee.args[1].pointee)
        status = builder.call(pointer, [outcome, error, *values[1:]])
        return context.call_conv._get_return_status(builder, status, builder.load(error)).is_error

    return types.boolean(*[types.int64] * 4), build


@jitted
def _take_tasks(queue: np.ndarray, thread: int) -> None:
    while atomic_read(queue, _UNTAKEN) > 0 and atomic_add(queue, _UNTAKEN, -1) > 0:
        task = atomic_add(queue, _BACK, -1) if thread & 1 else atomic_add(queue, _FRONT, 1)
        if _fails(queue[_FUNCTION], queue[_ARGUMENTS], task, thread):
            atomic_write(queue, _FAILED, 1)
        atomic_add(queue, _UNFINISHED, -1)


@jitted
def parallel_for(threads: ThreadPool, work: Callable[..., None], tasks: int, arguments: tuple) -> None:
    """Run `work(task, thread, *arguments)` for every task, and raise if any did. It waits for no thread to arrive.

    Half of the threads take tasks from the front and half from the back, so each keeps to one part of an event.
    """
    (function, address), queue = _addresses(work, arguments), threads.queue
    if threads.size == 1:
        for task in range(tasks):
            if _fails(function, address, task, 0):
                raise RuntimeError(_FAILURE)
        return
    queue[_FUNCTION], queue[_ARGUMENTS], queue[_FRONT], queue[_BACK] = function, address, 0, tasks - 1
    queue[_UNFINISHED] = tasks
    atomic_write(queue, _UNTAKEN, tasks)
    _take_tasks(queue, 0)
    while atomic_read(queue, _UNFINISHED):
        _let_others_run()
    if atomic_write(queue, _FAILED, 0):
        raise RuntimeError(_FAILURE)


@kernel
def _serve(queue: np.ndarray, thread: int) -> None:
    while not atomic_read(queue, _CLOSED):
        _take_tasks(queue, thread)
        _let_others_run()


def load_thread_kernel() -> None:
    """A thread that had to load it would hold the GIL, and miss its first event."""
    _serve(SERIAL.queue, 1)


@cache
def _others(count: int, process: int) -> DaemonPool:
    """They stay from event to event, as do their caches. A forked process needs its own."""
    return DaemonPool(count)


@contextmanager
def thread_pool(size: int) -> Iterator[ThreadPool]:
    """Yield a pool of the calling thread and `size - 1` others."""
    pool = ThreadPool(min(int(size), MAX_THREADS), np.zeros(_WORDS, np.int64))
    try:
        for thread in range(1, pool.size):
            _others(pool.size - 1, os.getpid()).submit(_serve, pool.queue, thread)
        yield pool
    finally:
        pool.queue[_CLOSED] = 1
