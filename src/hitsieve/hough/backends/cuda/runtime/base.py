"""What the backend asks of a device."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from hitsieve.hough.backends.cuda.records import Arena, RecordKind


class Memory(NamedTuple):
    address: int
    size: int
    host: np.ndarray | None  # its bytes, if it is the host's. Kernels read and write those across the bus
    owner: Any  # it is freed when this goes

    def arena(self) -> Arena:
        return Arena(self.address, self.size, self.host)


class Kernel(NamedTuple):
    """It calls `step(job, worker, workers)` for every worker."""

    step: Callable
    kind: RecordKind  # of the job
    team: bool  # whether a worker is a team of threads, or one thread
    on_chip: bool  # whether a worker's own arrays lie in its multiprocessor's shared memory
    registers: int  # the most for a thread. With fewer, more threads run at once


class Launch(NamedTuple):
    kernel: Kernel
    blocks: int
    job: int  # an address
    space: int  # the address of the workers' own arrays, unless they are on chip
    own_bytes: int  # of each worker
    clock: int  # the address at which the kernel notes when it started, in ns


class Device(Protocol):
    name: str
    memory: int  # bytes
    block: int  # workers in a block, if each is a thread. A team is a block
    most_blocks: int
    on_chip_bytes: int  # that a team may have

    def __hash__(self) -> int: ...

    def allocate(self, size: int, on_host: bool = False) -> Memory: ...

    def write(self, target: Memory, source: np.ndarray) -> None: ...

    def new_queue(self) -> Any: ...

    def graph(self, launches: Sequence[Launch], queue: Any) -> Callable[[], None]:
        """Return a function that runs these launches in turn, and sleeps until they are done."""
