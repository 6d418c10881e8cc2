"""One exploration's streams in a ledger. The host keeps no state but what it reads here."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ....domain.exploration.aggregate import load_exploration
from ....domain.exploration.events import HostFact, MemoryFrozen
from ....domain.exploration.state import LiveExploration
from ....domain.exploration.view import ExplorationView
from ....ledger.errors import InputError
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, SignedEvent, Writer


@dataclass(frozen=True)
class ExplorationRepository:
    """Reads one exploration's state from the ledger, and records the host's events."""

    writer: Writer
    stream: str

    @contextmanager
    def reading(self) -> Generator[ExplorationView]:
        """Yield a view of the exploration as the ledger holds it now."""
        with self.writer.view() as context:
            yield self._view(context)

    @property
    def live(self) -> LiveExploration:
        """The exploration's state, read anew each time."""
        with self.reading() as view:
            return view.live

    def content(self, digest: str) -> bytes | None:
        """Return what is stored under a digest of the protocol, unless it was erased."""
        with self.writer.view() as context:
            names = self._view(context).attachments_with(digest)
            return next(filter(None, (context.read_if_kept(name, bytes) for name in names)), None)

    def record(self, *makers: Callable[[ExplorationView], HostFact]) -> None:
        """Record facts, all or none. Each is made from the view that the last one left."""
        self.writer.decide(
            lambda context: (EventDraft(self.stream, make(self._view(context))) for make in makers)
        )

    def close(self, step: str, last_receipts: Iterable[SignedEvent] = ()) -> None:
        """Close a step if it is open, in one write with its last receipt and any freeze."""
        receipts = list(last_receipts)

        def decision(context: Context) -> Iterator[EventDraft | SignedEvent]:
            yield from receipts
            view = self._view(context)
            if open_step := view.live.open_step(step):
                signed = view.role_events(step)
                cited = [signed[role].id for role in open_step.roles if role in signed]
                refs = {"receipts": cited} if cited else {}
                yield EventDraft(self.stream, view.closing(open_step), refs)
            yield from self._freeze(self._view(context))

        self.writer.decide(decision)

    def recover(self) -> None:
        """Finish what a host that died left undone."""
        for step in self.live.open_steps:
            self.close(step.name)
        self.writer.decide(lambda context: self._freeze(self._view(context)))

    def _freeze(self, view: ExplorationView) -> Iterator[EventDraft]:
        journal, acceptance = view.live.journal, view.live.acceptance
        if acceptance and not journal.frozen and (memory := journal.head(None)):
            verdict = view.role_events(acceptance.step)["evaluator"]
            yield EventDraft(self.stream, MemoryFrozen(memory=memory), {"evaluation": [verdict.id]})

    def _view(self, context: Context) -> ExplorationView:
        if (view := load_exploration(context, self.stream)) is None:
            raise InputError(f"{self.stream} is not a live exploration; see: evalledger list")
        return view
