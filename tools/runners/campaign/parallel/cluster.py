"""Runtimes on a Dask cluster. The process that calls this is the coordinator.

It alone holds the keys and the ledger, and records each step before it hands out the next. A step
is one task, tied to one slot on one worker; ``cluster_worker`` says why Dask cannot repeat it.
"""

import asyncio
import concurrent.futures
import logging
import pickle
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from typing import Any

from .....ledger.errors import InputError
from ....usercode.reads import receiving_notices
from ..runtime import BEGIN_AN_ATTEMPT, ArenaFailure, CellRuntime, Json, RuntimeLost
from ..study import AnyStudy
from . import cluster_worker
from .workers import MOST_JOBS, Forwarding

CONNECT_SECONDS = 15.0
WORKER_WAIT_SECONDS = 120.0
_TICK = 0.25
_SAME_FILES = "Give every worker this evalledger, and the campaign's files at the same paths"


@contextmanager
def cluster(
    address: str, study: AnyStudy, jobs: int | None, say: Callable[[str], None]
) -> Generator[Sequence[CellRuntime]]:
    """Yield a runtime for each job; by default, for each thread that the cluster has now.

    ``say`` tells the user of a wait for the first worker.

    Raises:
        InputError: There is no scheduler there, or a worker lacks the campaign's files.
        RuntimeLost: No worker joins it.
    """
    with _connected(address) as client:
        shared = _Cluster(client, address, study)
        if not shared.threads(threading.Event()):
            say(f"The cluster has no worker yet. Waiting up to {WORKER_WAIT_SECONDS:.0f} seconds.")
            if jobs is None:
                say("Only the first worker's threads will be used. To let it grow, give --jobs N.")
        threads = shared.wait_for_workers(threading.Event())
        shared.check_workers()
        made = [
            _ClusterRuntime(shared) for _ in range(jobs or min(sum(threads.values()), MOST_JOBS))
        ]
        try:
            yield made
        finally:
            for runtime in made:
                runtime.close()


@contextmanager
def _connected(address: str) -> Generator[Any]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'evalledger[dask]'") from None
    # Dask would log a traceback for each failure that is reported here in words.
    for name in ("distributed", "distributed.client", "distributed.gc", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        if not address.strip():  # Dask would take that to mean some other cluster.
            raise ValueError("the address is empty")
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address!r} ({error}); "
            "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        ) from None
    try:
        yield client
    finally:
        client.close()


class _WorkerGone(Exception):
    pass


class _Cluster:
    """What the runtimes share: the client, and how many of them use each worker."""

    def __init__(self, client: Any, address: str, study: AnyStudy) -> None:
        self.factory = study.runtime.factory
        self._client, self._address = client, address
        self._terms = (study.watch.digests(), version("evalledger"))
        self._lock, self._open_slots = threading.Lock(), Counter[str]()
        self._demand: Any = None

    def threads(self, stop: threading.Event) -> dict[str, int]:
        """Return how many threads each worker has, by its address."""
        return self._await(lambda: self._client.nthreads(), stop, None)

    def wait_for_workers(self, stop: threading.Event) -> dict[str, int]:
        """Return the workers' threads, as soon as there is a worker."""
        deadline = time.monotonic() + WORKER_WAIT_SECONDS
        while not (threads := self.threads(stop)):
            self._ask_for_a_worker()
            if time.monotonic() > deadline:
                raise RuntimeLost(
                    f"the cluster at {self._address} has no worker. Start some with "
                    "`dask worker` or, if they wait long in a queue, give an adaptive cluster a "
                    "minimum of one. Then run the same command again"
                )
            time.sleep(_TICK)
        return threads

    def _ask_for_a_worker(self) -> None:
        """Leave a task that any worker may run, since an adaptive cluster grows only for tasks.

        Its result is held until the run ends, which keeps Dask from retiring the last worker.
        """
        with self._lock:
            if self._demand is None:
                self._demand = self.submit(None, dict)

    def has_room_elsewhere(self, slot: "_Slot", stop: threading.Event) -> bool:
        """Say whether a slot's worker has too many slots, while another has a thread to spare."""
        if self._open_slots[slot.worker] <= slot.threads:
            return False
        threads = self.threads(stop)
        return any(self._open_slots[worker] < count for worker, count in threads.items())

    def check_workers(self) -> None:
        """Find a worker that is set up wrongly before it costs a cell an attempt."""
        try:
            causes = self._client.run(cluster_worker.unfit, *self._terms, on_error="return")
        except Exception as error:  # Whatever the scheduler met, it raises here.
            causes = {"its workers": error}
        for worker, cause in causes.items():
            # One that has just died is no obstacle.
            if cause and not isinstance(cause, OSError):
                raise InputError(f"the cluster cannot use {worker}: {cause}. {_SAME_FILES}")

    def take_slot(self, stop: threading.Event) -> "_Slot":
        """Open a slot on the worker that has the most room."""
        while True:
            threads = self.wait_for_workers(stop)
            with self._lock:
                worker = min(threads, key=lambda each: (self._open_slots[each] + 1) / threads[each])
                self._open_slots[worker] += 1
            opening = (pickle.dumps(self.factory), *self._terms)
            lease = self.submit(worker, cluster_worker.open_slot, *opening)
            slot = _Slot(worker, threads[worker], lease)
            try:
                slot.token = self.result(slot.lease, worker, stop)
            except BaseException as error:
                self.leave(slot)
                # Nothing of the arena has run, so another worker may be tried.
                if not isinstance(error, _WorkerGone):
                    raise
                time.sleep(_TICK)
            else:
                return slot

    def leave(self, slot: "_Slot") -> None:
        with self._lock:
            self._open_slots[slot.worker] -= 1
        slot.lease.release()

    def submit(self, worker: str | None, function: Callable[..., Json], *arguments: object) -> Any:
        """Hand Dask a task for one worker or, with None, for any."""
        key = f"evalledger-{secrets.token_hex(16)}"
        try:
            return self._client.submit(function, *arguments, key=key, workers=worker, retries=0)
        except Exception:
            self._require_scheduler()
            raise

    def result(self, task: Any, worker: str, stop: threading.Event) -> Any:
        with receiving_notices() as notices:
            answer: Json = self._await(lambda: task, stop, worker)
            notices += answer.get("files", ())
        if "gone" in answer:
            raise _WorkerGone(answer["gone"])
        if "unfit" in answer:
            raise RuntimeLost(f"the cluster cannot use {worker}: {answer['unfit']}. {_SAME_FILES}")
        if "failure" in answer:
            raise ArenaFailure(*answer["failure"])
        return answer["result"]

    def _await(self, start: Callable[[], Any], stop: threading.Event, worker: str | None) -> Any:
        """Wait on the client's loop. A task that is tied to a dead worker would wait for ever."""

        async def outcome() -> Any:
            return await start()

        self._require_scheduler()
        waiting = _on_loop(outcome(), self._client)
        try:
            while not stop.is_set():
                if concurrent.futures.wait([waiting], _TICK).done:
                    return self._outcome(waiting, worker, stop)
                self._require_scheduler()
                if worker is not None and worker not in self.threads(stop):
                    raise _WorkerGone("its worker left the cluster")
            raise ArenaFailure("the run was interrupted", "interrupted")
        finally:
            waiting.cancel()

    def _outcome(
        self, done: concurrent.futures.Future[Any], worker: str | None, stop: threading.Event
    ) -> Any:
        try:
            return done.result()
        except Exception as error:  # Whatever Dask or a worker met; the arena's errors are answers.
            cause = f"{type(error).__name__}: {error}"
            if worker is None:
                raise self._lost() from None
            if worker not in self.threads(stop) or stop.is_set():
                raise _WorkerGone("its worker left the cluster") from None
            raise RuntimeLost(
                f"Dask could not run a step on {worker} ({cause}). {_SAME_FILES}"
            ) from None

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> RuntimeLost:
        return RuntimeLost(
            f"the scheduler at {self._address} was lost. What was recorded is kept; "
            "once it is back, run the same command again"
        )


def _on_loop(work: Coroutine[Any, Any, Any], client: Any) -> concurrent.futures.Future[Any]:
    return asyncio.run_coroutine_threadsafe(work, client.loop.asyncio_loop)


@dataclass
class _Slot:
    worker: str
    threads: int
    """How many threads that worker has."""
    lease: Any
    """The task that opened it. The worker closes the slot once this is released."""
    token: str = ""
    calls: int = 0


class _ClusterRuntime(Forwarding):
    """Implements ``CellRuntime``.

    If its worker goes, that attempt fails and the next takes another.
    """

    def __init__(self, shared: _Cluster) -> None:
        super().__init__(shared.factory)
        self._cluster = shared
        self._slot: _Slot | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._leave()

    def call(self, method: str, *arguments: object) -> Any:
        shared, stop = self._cluster, self._closed
        with self._lock:
            if stop.is_set():
                raise ArenaFailure("the run was interrupted", "interrupted")
            if method in BEGIN_AN_ATTEMPT and self._should_move():
                self._leave()
            slot = self._slot = self._slot or shared.take_slot(stop)
            slot.calls += 1
            # As bytes, or Dask would search the arguments for tasks.
            step = (slot.token, slot.calls, method, pickle.dumps(arguments))
            task = shared.submit(slot.worker, cluster_worker.call, *step)
            try:
                return shared.result(task, slot.worker, stop)
            except _WorkerGone as gone:
                self._leave()
                raise ArenaFailure(str(gone), "crashed") from None
            finally:
                task.release()

    def _should_move(self) -> bool:
        """Say whether the slot's worker has gone, or the cluster has grown a roomier one."""
        if self._slot is None:
            return False
        if self._slot.lease.status != "finished":
            return True
        return self._cluster.has_room_elsewhere(self._slot, self._closed)

    def _leave(self) -> None:
        slot, self._slot = self._slot, None
        if slot:
            self._cluster.leave(slot)
