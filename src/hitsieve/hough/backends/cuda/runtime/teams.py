"""What a kernel's threads do together.

A *worker* is one thread, or a *team*: the 32 threads of a warp, its *lanes*. All lanes of a team run the same code on
the same values, so they never part, and what is written for one thread is as right for a team. Where there is a row of
numbers they share it out, and then `meet`. Atomic operations count once for each lane that does them.

Without a GPU a team has one lane, which is what the plain forms below say.
"""

# mypy: disable-error-code="attr-defined"

from collections.abc import Callable
from typing import Any

import numba.cuda
import numpy as np

from hitsieve.compiled.jit import jitted
from hitsieve.compiled.rows import any_order

cuda: Any = numba.cuda  # while a kernel runs, the simulator binds this name to something else
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
TEAM = 32
_EVERY_LANE = 0xFFFFFFFF

if not SIMULATED:
    from numba.cuda import extending

    from hitsieve.hough.backends.cuda.runtime import integers


def on_device(plain: Callable) -> Callable[[Callable], Callable]:
    """Make the decorated function the device's form of a plain one. The simulator runs the plain one."""

    def register(function: Callable) -> Callable:
        def form(*arguments: Any) -> Callable:
            return integers.with_short_ranges(function)

        if not SIMULATED:
            extending.overload(plain, strict=False, target="cuda")(form)
        return function

    return register


def entry(step: Callable, job_at: Callable, note_time: Callable) -> Callable:
    """Return the kernel of a step. A block's x runs over a worker's lanes, and its y over the workers."""

    def run(job: int, space: int, own_bytes: int, clock: int) -> None:
        worker = np.int64(cuda.blockIdx.x) * cuda.blockDim.y + cuda.threadIdx.y
        if worker == 0:
            note_time(clock)
        step(job_at(job, space + worker * own_bytes), worker, np.int64(cuda.gridDim.x) * cuda.blockDim.y)

    run.__name__ = run.__qualname__ = step.__name__  # for profilers
    return run


@cuda.jit(device=True)
def atomic_add(array: np.ndarray, index: int, value: int) -> int:
    return cuda.atomic.add(array, index, value)


@cuda.jit(device=True)
def atomic_or(array: np.ndarray, index: int, value: int) -> None:
    cuda.atomic.or_(array, index, value)


@cuda.jit(device=True)
def atomic_max(array: np.ndarray, index: int, value: int) -> None:
    cuda.atomic.max(array, index, value)


def lane() -> int:
    return 0


def lanes() -> int:
    return 1


def meet() -> None:
    """Wait for the other lanes, and see what they wrote."""


def prefetch(array: np.ndarray, row: int) -> None:
    """Ask for the start of a row, which is soon to be read."""


def lanes_with(condition: bool) -> int:
    """Return a bit for each lane in which the condition holds."""
    return int(condition)


def running_sum(value: int) -> tuple[int, int]:
    """Return the sum of a 32-bit value over the earlier lanes, and over all."""
    return 0, value


on_device(lane)(lambda: np.int64(cuda.threadIdx.x))
on_device(lanes)(lambda: np.int64(cuda.blockDim.x))
on_device(any_order)(lambda count: integers.shared_range(lane(), count, lanes()))


@on_device(meet)
def _meet() -> None:
    if lanes() > 1:
        cuda.syncwarp(_EVERY_LANE)


@on_device(lanes_with)
def _lanes_with(condition: bool) -> Any:
    return np.int64(np.uint32(cuda.ballot_sync(_EVERY_LANE, condition))) if lanes() > 1 else np.int64(condition)


@on_device(running_sum)
def _running_sum(value: int) -> tuple:
    total, step = np.int64(value), 1
    while step < lanes():
        earlier = cuda.shfl_up_sync(_EVERY_LANE, np.int32(total), step)
        total, step = total + earlier * (lane() >= step), 2 * step
    return total - value, np.int64(cuda.shfl_sync(_EVERY_LANE, np.int32(total), TEAM - 1)) if lanes() > 1 else total


@jitted
def add_once(array: np.ndarray, index: int, value: int) -> None:
    """Add for the whole team."""
    if lane() == 0:
        atomic_add(array, index, value)
    meet()
