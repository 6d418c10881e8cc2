"""Noticing, through Python's audit hooks, which files in its folder a user's code reads.

Each process that makes a user's class keeps one log. A worker sends its notices along with each
answer, and they join the log of the process that holds the ledger. What another program or a C
library opens is not seen.
"""

import os
import re
import sys
import threading
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from ...domain.campaign.undeclared_files import NoticedFile
from ...ledger.errors import InputError
from .file_guard import stamp_of
from .sources import source_digest

_EVENTS = frozenset({"open", "os.rename", "import"})
_LAUNCHES = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"})
# The clock that dates files may lag by a tick.
_TICK_NANOSECONDS = 10_000_000
_WRITING = os.O_WRONLY | os.O_RDWR
_NO_INPUT_FOLDER = re.compile(
    r"(.*[._-])?(py|hf)?caches?(__|[._-]dir)?|\.git|(site|dist)-packages|.*\.(dist|egg)-info",
    re.IGNORECASE,
)
# Credentials are no part of an experiment, and may be rotated in the middle of one.
_NO_INPUT_FILE = re.compile(r"\.env(\..*)?|\.netrc|evalledger\.db.*")
_SECONDS_FOR_OTHER_CALLS = 60


class ReadLog:
    """What users' code has read and written under one folder. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._roots = {os.path.join(each, "") for each in (folder.absolute(), self.folder)}  # noqa: PTH118
        ours = (os.environ.get(name) for name in ("EVALLEDGER_HOME", "EVALLEDGER_LEDGER"))
        self._ours = [Path(each).resolve() for each in ours if each]
        self._changed = threading.Condition(threading.RLock())
        self._notices: list[NoticedFile] = []
        self._read: dict[tuple[str, bool], tuple[int, ...]] = {}
        self._written: set[str] = set()
        self._calls: set[object] = set()
        self._first_launch: int | None = None

    def take(self) -> list[NoticedFile]:
        """Return the notices that have come since the last call."""
        with self._changed:
            notices, self._notices = self._notices, []
        return notices

    def add(self, notices: Iterable[NoticedFile]) -> None:
        """Take in notices. Those of a worker are sifted again, as it is not told of our home."""
        inputs = [each for each in notices if self._is_input(Path(each.name))]
        with self._changed:
            self._notices.extend(inputs)

    @contextmanager
    def calling_elsewhere(self) -> Generator[None]:
        """Mark a call to another process, whose notices come only with its answer."""
        call = object()
        with self._changed:
            self._calls.add(call)
        try:
            yield
        finally:
            with self._changed:
                self._calls.remove(call)
                self._changed.notify_all()

    def await_other_processes(self) -> None:
        """Wait for the answers of the calls that are under way, for a minute at most."""
        with self._changed:
            calls = set(self._calls)
            self._changed.wait_for(lambda: calls.isdisjoint(self._calls), _SECONDS_FOR_OTHER_CALLS)

    def notice(self, file: Any, caller: FrameType | None, *, writing: bool) -> None:
        """Note that ``caller`` is about to open a file, if that is one of the user's own."""
        path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
        root = next((each for each in self._roots if path.startswith(each)), None)
        if root is None or not _is_users(caller):
            return
        if not writing and path.endswith(".pyc") and "__pycache__" in path:
            # Importing a module may open only its cached bytecode.
            path = source_from_cache(path)
        relative = Path(path.removeprefix(root))
        name = relative.as_posix()
        if name in self._written or not self._is_input(relative):
            return
        if writing or self._is_a_programs_output(name, path):
            self._written.add(name)
            self.add([NoticedFile(name=_printable(name), sha256=None)])
        elif Path(path).is_file():
            for_tasks, stamp = _is_listing_tasks(caller), stamp_of(Path(path))
            if self._read.get((name, for_tasks)) != stamp:
                sha256 = source_digest(Path(path))
                self.add([NoticedFile(name=_printable(name), sha256=sha256, for_tasks=for_tasks)])
                self._read[name, for_tasks] = stamp

    def notice_launch(self, caller: FrameType | None) -> None:
        """Note that ``caller`` starts another program, whose writing cannot be seen."""
        if self._first_launch is None and _is_users(caller):
            self._first_launch = time.time_ns() - _TICK_NANOSECONDS

    def _is_a_programs_output(self, name: str, path: str) -> bool:
        """Say whether a file, now read for the first time, dates from after such a launch."""
        if self._first_launch is None or (name, False) in self._read or (name, True) in self._read:
            return False
        return Path(path).stat().st_mtime_ns >= self._first_launch

    def _is_input(self, relative: Path) -> bool:
        if _NO_INPUT_FILE.fullmatch(relative.name):
            return False
        for above in relative.parents[:-1]:
            if _NO_INPUT_FOLDER.fullmatch(above.name) or _is_installation(self.folder / above):
                return False
        # A home that holds the whole folder says nothing of the files in it.
        inside = (each for each in self._ours if not self.folder.is_relative_to(each))
        return not any(map((self.folder / relative).is_relative_to, inside))


_logs: list[ReadLog] = []


def notice_reads(folder: Path) -> None:
    """Begin a new log for this process, in place of any earlier one."""
    _install_hook()
    _logs[:] = [ReadLog(folder)]


def stop_noticing() -> None:
    """Drop this process's log. Python cannot remove a hook, which then does nothing."""
    _logs.clear()


def current_log() -> ReadLog | None:
    """Return this process's log, if a user's class has been made in it."""
    return next(iter(_logs), None)


def notices_to_send() -> list[dict[str, Any]]:
    """Return a worker's new notices as JSON data."""
    return [each.plain() for log in _logs for each in log.take()]


@contextmanager
def receiving_notices() -> Generator[list[Any]]:
    """Around a call to a worker, yield a list for its notices. They then join this log."""
    received: list[Any] = []
    if (log := current_log()) is None:
        yield received
        return
    with log.calling_elsewhere():
        try:
            yield received
        finally:
            log.add([NoticedFile.parse(each, "a worker's answer") for each in received])


@cache
def _install_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if (event not in _EVENTS and event not in _LAUNCHES) or (log := current_log()) is None:
        return
    caller = sys._getframe().f_back  # pyright: ignore[reportPrivateUsage]
    # An error here would come out of the user's own call. A descriptor has no path, for one.
    with suppress(OSError, TypeError, ValueError, InputError):
        if event in _LAUNCHES:
            log.notice_launch(caller)
        elif event == "open":
            log.notice(arguments[0], caller, writing=bool(arguments[2] & _WRITING))
        elif arguments[1] is not None:
            # The new name of a renamed file, or the file of an extension module.
            log.notice(arguments[1], caller, writing=event == "os.rename")


def _is_users(frame: FrameType | None) -> bool:
    """Say whether the nearest caller outside the standard library is someone other than us."""
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in sys.stdlib_module_names:
            return package != "evalledger"
        frame = frame.f_back
    return True


def _is_listing_tasks(frame: FrameType | None) -> bool:
    """Say whether ``tasks()`` opens a file as data. A module that it imports may do more later."""
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        if frame.f_code.co_name == "tasks":
            return True
        frame = frame.f_back
    return False


def _is_installation(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"))


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
