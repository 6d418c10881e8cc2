"""Recording the undeclared files that a campaign's code reads, and stopping if one changes."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ....domain.campaign.undeclared_files import (
    SAME,
    UNDECLARED_FILES,
    FilesNoticed,
    KnownFiles,
    NoticedFile,
    files_stream,
    has_ended,
)
from ....domain.common.canonical import canonical
from ....ledger.errors import EvalledgerError, InputError, RefusedError
from ....ledger.format.signing import Signer
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer
from ...usercode.file_guard import FileChangeGuard, stamp_of
from ...usercode.reads import ReadLog, current_log, stop_noticing
from ...usercode.sources import source_digest

# An event's body holds 32 KiB.
_BODY_ROOM = 24_000
# Each step looks at so many files, in turn. One that is read again is always checked.
_CHECKED_A_STEP = 100


@contextmanager
def guarding_undeclared_files(
    writer: Writer,
    campaign_id: str,
    watch: FileChangeGuard,
    signer: Signer,
    fact: type[FilesNoticed] = FilesNoticed,
) -> Generator[None]:
    """Make ``watch`` record and check the undeclared files too, until the block ends.

    Raises:
        RefusedError: A file differs from what an earlier request, shard or run recorded.
    """
    if (log := current_log()) is None:
        yield
        return
    guard = _UndeclaredFiles(writer, campaign_id, watch, signer, fact, log)
    guard.require_unchanged(every_file=True)
    watch.further_check = guard.require_unchanged
    try:
        yield
    except BaseException:
        with suppress(EvalledgerError):
            guard.record()
        raise
    else:
        guard.require_unchanged()
    finally:
        watch.further_check = None
        stop_noticing()


class _UndeclaredFiles:
    def __init__(
        self,
        writer: Writer,
        campaign_id: str,
        watch: FileChangeGuard,
        signer: Signer,
        fact: type[FilesNoticed],
        log: ReadLog,
    ) -> None:
        self._writer, self._signer, self._fact = writer, signer, fact
        self._campaign_id, self._stream, self._log = campaign_id, files_stream(campaign_id), log
        self._declared = {Path(each).resolve() for each in watch.digests()}
        self._lock = threading.RLock()
        self._known: KnownFiles = {}
        self._in_turn = deque[str]()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._changed: set[str] = set()
        # The files that the code writes go on the record only if it has read them.
        self._written: set[str] = set()
        self._reload()

    def require_unchanged(self, *, every_file: bool = False) -> None:
        """Record what was noticed, and raise RefusedError if a file has changed."""
        with self._lock:
            self.record()
            count = len(self._in_turn) if every_file else min(len(self._in_turn), _CHECKED_A_STEP)
            for _ in range(count):
                self._in_turn.rotate(-1)
                self._look_at(self._known[self._in_turn[-1]])
            if self._changed:
                # The code may have written it in another process, which has yet to say so.
                self._log.await_other_processes()
                self.record()
                self._reload()
                self._changed = {name for name in self._changed if self._known[name].sha256}
            if self._changed:
                finding = SAME.broken(
                    f"{min(self._changed)} changed since the campaign's code first read it, so "
                    "the work was stopped. Put it back, or list it under `files` in the campaign "
                    "file, which makes a new plan"
                )
                raise RefusedError(finding.message, [finding])

    def record(self) -> None:
        """Put the new notices on the record."""
        with self._lock:
            notices = [each for each in self._log.take() if self._is_undeclared(each)]
            self._written |= {each.name for each in notices if each.sha256 is None}
            if self._news(notices, self._known):
                self._writer.decide(lambda context: self._drafts(notices, context))
                self._reload()

    def _drafts(self, notices: Sequence[NoticedFile], context: Context) -> list[EventDraft]:
        if has_ended(context, self._campaign_id):
            return []
        news = self._news(notices, context.state(UNDECLARED_FILES, self._stream))
        return [
            EventDraft(self._stream, self._fact(files=batch), signer=self._signer)
            for batch in _batches(news)
        ]

    def _news(self, notices: Sequence[NoticedFile], known: KnownFiles) -> list[NoticedFile]:
        """Return the notices that add to the record, and remember those that contradict it."""
        news: dict[str, NoticedFile] = {}
        for each in notices:
            earlier = news.get(each.name) or known.get(each.name)
            if each.name in self._written and (earlier is None or each.sha256):
                continue
            if each.contradicts(earlier):
                self._changed.add(each.name)
            elif each.adds_to(earlier):
                news[each.name] = each
        return list(news.values())

    def _is_undeclared(self, file: NoticedFile) -> bool:
        return (self._log.folder / file.name).resolve() not in self._declared

    def _reload(self) -> None:
        with self._writer.view() as context:
            known = context.state(UNDECLARED_FILES, self._stream)
        self._in_turn.extend(name for name in known if name not in self._known)
        self._known = known

    def _look_at(self, file: NoticedFile) -> None:
        path = self._log.folder / file.name
        stamp = stamp_of(path)
        # A file that is absent cannot be read. Another shard may be the only one to need it.
        if file.sha256 is None or not stamp or self._stamps.get(file.name) == stamp:
            return
        self._stamps[file.name] = stamp
        with suppress(InputError):
            # A name comes from the ledger, so it may lead anywhere.
            inside = ".." not in path.parts and path.is_relative_to(self._log.folder)
            if inside and path.is_file() and source_digest(path) != file.sha256:
                self._changed.add(file.name)


def _batches(files: Sequence[NoticedFile]) -> Iterator[list[NoticedFile]]:
    batch: list[NoticedFile] = []
    size = 0
    for file in files:
        if size > _BODY_ROOM:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += len(canonical(file.plain()))
    if batch:
        yield batch
