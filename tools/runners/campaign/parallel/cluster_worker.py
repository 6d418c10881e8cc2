"""The side of ``run --scheduler`` that Dask's workers run.

Dask repeats a task when a worker dies or a result is lost, which here would be a retry that no
event records. So a call runs only in a slot: an arena's process, known by a random token that
exists in one worker's memory, which takes each numbered call once. A repeat finds no such slot,
or finds its number used, and runs nothing.
"""

import pickle
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from ....usercode.file_guard import FileChangeGuard
from ..runtime import BEGIN_AN_ATTEMPT, ArenaFailure, Json
from .workers import Worker

Digests = Mapping[str, str | None]
"""By path, the files that the plan was made from."""

_LEASE_SECONDS = 0.2


class DaskWorkerRuntime:
    def __init__(self, factory: bytes, files: Digests) -> None:
        self.worker = Worker(pickle.loads(factory))
        self._files = files
        self._watch = FileChangeGuard([Path(name) for name in files])
        self._lock, self._taken = threading.Lock(), 0

    def answer(self, number: int, method: str, arguments: bytes) -> Json:
        with self._lock:
            if number <= self._taken:
                return {"gone": "Dask repeated a step, which was not run again"}
            self._taken = number
        if method in BEGIN_AN_ATTEMPT and (cause := _differing(self._watch, self._files)):
            return {"unfit": cause}
        try:
            return self.worker.ask(method, *pickle.loads(arguments))
        except ArenaFailure as failure:
            return {"failure": [failure.message, failure.category, failure.detail]}


_slots: dict[str, DaskWorkerRuntime] = {}


def unfit(files: Digests, release: str) -> str | None:
    """Say why this machine would not run the code that the plan names."""
    if (ours := version("evalledger")) != release:
        return f"it has evalledger {ours}, not {release}"
    return _differing(FileChangeGuard([Path(name) for name in files]), files)


def open_slot(factory: bytes, files: Digests, release: str) -> Json:
    """Make a slot, which lasts while Dask keeps this task. This runs none of the arena's code."""
    import distributed

    if cause := unfit(files, release):
        return {"unfit": cause}
    worker = cast("Any", distributed).get_worker()
    key, token = worker.get_current_task(), secrets.token_hex(16)
    _slots[token] = DaskWorkerRuntime(factory, files)

    def held() -> bool:
        # The scheduler forgets a client's tasks when that client goes, however it goes.
        return key in worker.state.tasks and worker.status.name not in ("closed", "failed")

    threading.Thread(target=_close_after, args=(token, held), daemon=True).start()
    return {"result": token}


def call(token: str, number: int, method: str, arguments: bytes) -> Json:
    if (slot := _slots.get(token)) is None:
        return {"gone": "its worker was replaced, and the step was not run again"}
    return slot.answer(number, method, arguments)


def _close_after(token: str, held: Callable[[], bool]) -> None:
    while held():
        time.sleep(_LEASE_SECONDS)
    _slots.pop(token).worker.close()


def _differing(watch: FileChangeGuard, files: Digests) -> str | None:
    others = [name for name, digest in watch.digests().items() if files[name] != digest]
    others += map(str, watch.changed())
    return f"{others[0]} is missing or different there" if others else None
