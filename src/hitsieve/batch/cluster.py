"""An ordered map on a Dask cluster.

The function, and so the model in it, travels as a worker plugin: each worker gets it once, also one that joins late,
and tasks depend on nothing, so the scheduler spreads them evenly and can redo those of a lost worker.

A worker may be unfit for the work: it lacks hitsieve, say, or a GPU. So what Dask itself unpacks names nothing of
ours. An unfit worker refuses its tasks, which are sent again to the others.
"""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from threading import Lock
from time import monotonic, thread_time
from typing import Any

from hitsieve import __version__
from hitsieve.support.errors import InputError, UnfitMachineError, import_extra
from hitsieve.support.threads import DaemonPool

distributed: Any = import_extra("distributed", "dask")

_PREFIX = "hitsieve-"
_REFUSAL = "unfit for this run of hitsieve"
_AHEAD_PER_THREAD = 3  # tasks
_BUNDLE_SECONDS = 0.3  # against some 10 ms that Dask spends on a task
_MAX_BUNDLE = 16
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1  # how often to see which workers there are
_FETCH_SECONDS = 60  # for a finished task's results, whose worker may die meanwhile
_unpacking = Lock()


def _entrance() -> Callable[..., bytes]:
    """Return what a task runs. Dask sends a nested function as code, so a worker needs no hitsieve to start it."""
    version, refusal = __version__, _REFUSAL

    def enter(plugin: str, bundle: bytes) -> bytes:
        worker = distributed.get_worker()
        try:
            import hitsieve

            if hitsieve.__version__ != version:
                raise ImportError(f"it has hitsieve {hitsieve.__version__}, not {version}")
            from hitsieve.batch.cluster import _work_on

            return _work_on(worker.plugins[plugin], bundle)
        except ImportError as error:
            raise ImportError(refusal, worker.address, str(error)) from None

    return enter


def _work_on(carrier: Any, bundle: bytes) -> bytes:
    """Return the results, the user's mistake that ended them if any, and the CPU seconds, in one piece.

    Dask would spend time on each array that it saw, and log a traceback for an error that was raised.
    """
    results, mistake, start = [], None, thread_time()
    try:
        with _unpacking:
            if isinstance(carrier.function, bytes):
                carrier.function = pickle.loads(carrier.function)
        for item in pickle.loads(bundle):
            results.append(carrier.function(item))
    except UnfitMachineError as error:
        raise ImportError(error) from None
    except InputError as error:
        mistake = error
    return distributed.protocol.pickle.dumps((results, mistake, thread_time() - start))


def cluster_map(function: Callable[[Any], Any], items: Iterable[Any], address: str) -> Generator[Any, None, None]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}): start one with `dask scheduler`"
        ) from error
    plugin = _PREFIX + client.id
    with client:
        try:
            _hand_out(client, plugin, function)
            yield from _Run(client, plugin).results(iter(items))
        except (distributed.KilledWorker, CancelledError, distributed.comm.CommClosedError) as error:
            raise InputError(f"the cluster at {address} could not finish ({error}): mend it and run again") from error
        finally:
            with DaemonPool(1) as pool, suppress(Exception):  # a dead worker must neither fail nor hold up the end
                pool.submit(client.unregister_worker_plugin, plugin).result(timeout=0.5)


def _hand_out(client: Any, plugin: str, function: Callable[[Any], Any]) -> None:
    """Give every worker the function, and take back those of runs that were killed."""
    plugins, clients = client.run_on_scheduler(
        lambda dask_scheduler: (list(dask_scheduler.worker_plugins), list(dask_scheduler.clients))
    )
    for name in plugins:
        if name.startswith(_PREFIX) and name.removeprefix(_PREFIX) not in clients:
            with suppress(ValueError, KeyError, OSError):
                client.unregister_worker_plugin(name)
    carrier = distributed.WorkerPlugin()
    carrier.function = distributed.protocol.pickle.dumps(function)
    try:
        client.register_plugin(carrier, name=plugin)
    except OSError:  # a worker died just then
        client.register_plugin(carrier, name=plugin)


@dataclass
class _Task:
    bundle: bytes
    future: Any = None
    allowed: set[str] | None = None  # workers; None for any


class _Run:
    def __init__(self, client: Any, plugin: str) -> None:
        self.client, self.plugin, self.enter, self.numbers = client, plugin, _entrance(), count()
        self.running = deque[_Task]()
        self.unfit: dict[str, str] = {}  # the reason, by address
        self._recount()
        if not self.fit:
            print(f"hitsieve: waiting for a worker to join {client.scheduler.address}", file=sys.stderr)

    def results(self, items: Iterator[Any]) -> Generator[Any, None, None]:
        """Send items in bundles, sized from the last one's time so that Dask's cost for a task hardly counts."""
        size, told = 1, 0
        while True:
            ahead = _AHEAD_PER_THREAD * max(sum(self.fit.values()), 1)
            while len(self.running) < ahead and (bundle := list(islice(items, size))):
                self.running.append(task := _Task(distributed.protocol.pickle.dumps(bundle)))
                self._send(task)
            if not self.running:
                return
            if answer := self._next_answer():
                for worker, reason in list(self.unfit.items())[told:]:
                    print(f"hitsieve: going on without the worker at {worker}: {reason}", file=sys.stderr)
                told = len(self.unfit)
                results, mistake, seconds = pickle.loads(answer)
                yield from results
                if mistake is not None:
                    raise mistake
                fitting = int(len(results) * _BUNDLE_SECONDS / max(seconds, 1e-6))
                size = max(1, min(fitting, 4 * len(results), _MAX_BUNDLE))

    def _recount(self) -> None:
        present, self.next_count = self.client.nthreads(), monotonic() + _RECOUNT_SECONDS
        self.fit = {worker: threads for worker, threads in present.items() if worker not in self.unfit}
        if present and not self.fit:
            reasons = "; ".join(sorted({self.unfit[worker] for worker in present}))
            raise UnfitMachineError(
                f"no worker of the cluster at {self.client.scheduler.address} can do this work ({reasons}): "
                "mend the workers and run again"
            )

    def _send(self, task: _Task) -> None:
        task.allowed = set(self.fit) if self.unfit and self.fit else None
        work, key = partial(self.enter, self.plugin, task.bundle), f"{self.plugin}-{next(self.numbers)}"
        task.future = self.client.submit(work, key=key, workers=task.allowed and list(task.allowed))

    def _refused(self, task: _Task) -> bool:
        error = task.future.exception() if task.future.status == "error" else None
        if not isinstance(error, ImportError) or error.args[:1] != (_REFUSAL,):
            return False
        _, worker, reason = error.args
        if worker not in self.unfit:
            self.unfit[worker] = reason
            self._recount()
        return True

    def _next_answer(self) -> bytes | None:
        """Send again the tasks that were refused or whose workers are gone, and wait a little for the oldest."""
        if monotonic() > self.next_count:
            self._recount()
        for task in self.running:
            if self._refused(task) or (task.allowed and task.allowed.isdisjoint(self.fit)):
                self._send(task)
        oldest = self.running[0]
        with suppress(TimeoutError):
            if oldest.future.status != "finished":
                oldest.future.exception(_RECOUNT_SECONDS)
            if not self._refused(oldest):
                try:
                    answer = oldest.future.result(_FETCH_SECONDS)
                except ImportError:  # its results were lost, and an unfit worker was asked to redo them
                    if self._refused(oldest):
                        return None
                    raise
                self.running.popleft()
                return answer
        return None
