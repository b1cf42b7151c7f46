"""Threads that share the work on one event.

An event has half a dozen steps, some of a fifth of a millisecond. Waking a thread, or handing it the GIL, takes nearly
as long. So for the length of the event the helpers wait in compiled code, and watch a board on which kernels post work.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hitsieve.hough.atomics import atomic_add, atomic_read, atomic_write
from hitsieve.hough.calling import entry, inlined, intrinsic
from hitsieve.support.threads import DaemonPool

Team = np.ndarray  # the board
SIZE, _DISMISSED, _FUNCTION, _ARGUMENTS, _UNTAKEN, _FRONT, _BACK, _UNFINISHED, _FAILED, _BOARD_WORDS = range(10)
MAX_SIZE = 16  # no step has many more pieces
ALONE = np.ones(_BOARD_WORDS, np.int64)  # of size 1, and dismissed

_FAILURE = "compiled code raised an exception in a piece of an event's work"
_WORD = ir.IntType(64)
_PIECE = types.none, (types.int64,) * 3  # what a posted function returns and takes: arguments' address, piece, member
_let_others_run: Any = types.ExternalFunction("SwitchToThread" if os.name == "nt" else "sched_yield", types.intc())


@intrinsic
def _addresses(typing: Any, work: Any, arguments: Any) -> Any:
    """Return the addresses of a function that `_fails` can run, and of its arguments on this kernel's stack."""
    inner = typing.resolve_function_type(work, (types.int64, types.int64, *arguments), {})

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, module = context.call_conv, builder.module
        function = ir.Function(module, convention.get_function_type(*_PIECE), module.get_unique_name("piece"))
        function.linkage, body = "internal", ir.IRBuilder(function.append_basic_block())
        address, piece, member = convention.get_arguments(function)
        stored = body.load(body.inttoptr(address, values[1].type.as_pointer()))
        context.get_function(work, inner)(body, [piece, member, *cgutils.unpack_tuple(body, stored)])
        convention.return_native_none(body)
        pointers = function, cgutils.alloca_once_value(builder, values[1])
        return context.make_tuple(builder, signature.return_type, [builder.ptrtoint(each, _WORD) for each in pointers])

    return types.UniTuple(types.int64, 2)(work, arguments), build


@intrinsic
def _fails(_: Any, function: Any, arguments: Any, piece: Any, member: Any) -> Any:
    """Run a piece, and return whether it raised."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], context.call_conv.get_function_type(*_PIECE).as_pointer())
        outcome = cgutils.alloca_once(builder, pointer.type.pointee.args[0].pointee)
        error = cgutils.alloca_once(builder, pointer.type.pointee.args[1].pointee)
        status = builder.call(pointer, [outcome, error, *values[1:]])
        return context.call_conv._get_return_status(builder, status, builder.load(error)).is_error

    return types.boolean(*[types.int64] * 4), build


@inlined
def _take_pieces(team: Team, member: int) -> None:
    while atomic_read(team, _UNTAKEN) > 0 and atomic_add(team, _UNTAKEN, -1) > 0:
        piece = atomic_add(team, _BACK, -1) if member & 1 else atomic_add(team, _FRONT, 1)
        if _fails(team[_FUNCTION], team[_ARGUMENTS], piece, member):
            atomic_write(team, _FAILED, 1)
        atomic_add(team, _UNFINISHED, -1)


@inlined
def share(team: Team, work: Callable[..., None], pieces: int, arguments: tuple) -> None:
    """Run `work(piece, member, *arguments)` for every piece, and raise if any did. It waits for no member to arrive.

    Half of the members take pieces from the front and half from the back, so each keeps to one part of an event.
    """
    function, address = _addresses(work, arguments)
    if team[SIZE] == 1:
        for piece in range(pieces):
            if _fails(function, address, piece, 0):
                raise RuntimeError(_FAILURE)
        return
    team[_FUNCTION], team[_ARGUMENTS], team[_FRONT], team[_BACK] = function, address, 0, pieces - 1
    team[_UNFINISHED] = pieces
    atomic_write(team, _UNTAKEN, pieces)
    _take_pieces(team, 0)
    while atomic_read(team, _UNFINISHED):
        _let_others_run()
    if atomic_write(team, _FAILED, 0):
        raise RuntimeError(_FAILURE)


@entry
def _serve(team: Team, member: int) -> None:
    while not atomic_read(team, _DISMISSED):
        _take_pieces(team, member)
        _let_others_run()


def load_helpers() -> None:
    """Load their kernel now. A helper that had to would hold the GIL, and miss its first event."""
    _serve(ALONE, 1)


@cache
def _helpers(count: int, process: int) -> DaemonPool:
    """They stay from event to event, as do their caches. A forked process needs its own."""
    return DaemonPool(count)


@contextmanager
def team_of(threads: int) -> Iterator[Team]:
    """Yield a team of the calling thread and `threads - 1` others."""
    team, size = np.zeros(_BOARD_WORDS, np.int64), min(threads, MAX_SIZE)
    team[SIZE] = size
    try:
        for member in range(1, size):
            _helpers(size - 1, os.getpid()).submit(_serve, team, member)
        yield team
    finally:
        team[_DISMISSED] = 1
