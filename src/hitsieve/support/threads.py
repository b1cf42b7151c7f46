"""Threads that leave Ctrl-C working.

Python takes a signal only in the main thread, and not during a compiled call. So long work goes to other threads, and
nothing waits long for them: `ThreadPoolExecutor` would, in `shutdown` and again when the interpreter exits.
"""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

Result = TypeVar("Result")
_GRACE_SECONDS = 0.5  # for busy threads, so that short work is not cut off while it writes a file


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    from loky import cpu_count

    return cpu_count()


class DaemonPool(Executor):
    """A pool of threads that are abandoned if they stay busy after it is shut down."""

    def __init__(self, threads: int) -> None:
        self._size, self._threads, self._cancelling = threads, list[Thread](), False
        self._tasks = SimpleQueue[tuple[Future, Callable[[], Any]] | None]()

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        future = Future[Result]()
        self._tasks.put((future, lambda: function(*arguments, **options)))
        if len(self._threads) < self._size:
            thread = Thread(target=self._serve, name="hitsieve", daemon=True)
            thread.start()
            self._threads.append(thread)
        return future

    def _serve(self) -> None:
        while task := self._tasks.get():
            self._run(*task)
            del task  # an idle thread must not keep an event in memory
        self._tasks.put(None)

    def _run(self, future: Future, work: Callable[[], Any]) -> None:
        if self._cancelling:
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._cancelling, deadline = cancel_futures, monotonic() + _GRACE_SECONDS * wait
        self._tasks.put(None)
        for thread in self._threads:
            thread.join(max(deadline - monotonic(), 0))


def interruptibly(function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`. Ctrl-C ends the wait at once, and leaves the call to finish unseen."""
    with DaemonPool(1) as pool:
        return pool.submit(function, *arguments).result()
