"""One workload's stream in a ledger. The ports keep no state but what they read here."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from typing import Any, Generic, NoReturn

from ....domain.formats.agent_evolve.values import record_json, same
from ....domain.workload import events as e
from ....domain.workload import rules
from ....domain.workload.aggregate import PREFIX, WORKLOAD
from ....domain.workload.state import (
    CandidateEvaluation,
    WorkloadState,
    configuration_of,
    eligibility_of,
    required_refs,
)
from ....ledger.errors import InputError, RefusedError
from ....ledger.findings import Rule
from ....ledger.format.attachments import Attachment
from ....ledger.rules.aggregate import Context, Event, Fact
from ....ledger.write.writer import EventDraft, Writer
from .definition import Workload
from .issued import Binding, C, Candidate, Option, Session
from .pinning import build, pin

Entry = Fact | tuple[Fact, Mapping[str, Attachment]]


def refuse(rule: Rule, message: str) -> NoReturn:
    """Raise RefusedError for a broken rule."""
    raise RefusedError(f"{message} [{rule.id}]", [rule.broken(message)])


def plain(value: object) -> Attachment:
    """Return JSON data as an attachment that cannot be erased."""
    return Attachment.plain(record_json(value))


class WorkloadRepository(Generic[C]):
    """Reads one workload's state from the ledger, and records its events.

    Users' code is never called while the ledger is held.
    """

    def __init__(self, writer: Writer, workload: Workload[C], workload_id: str) -> None:
        self.workload = workload
        self.writer = writer
        self._stream = PREFIX + workload_id
        if not WORKLOAD.owns(self._stream):
            raise InputError(
                f"{workload_id[:100]!r} cannot name a workload. Use up to 96 lower-case letters, "
                "digits and _.- with a letter or digit first, and do not begin with imported-"
            )

    @contextmanager
    def view(self) -> Generator[tuple[WorkloadState, Context]]:
        """Yield the workload's state, and the ledger from which it was read."""
        with self.writer.view() as context:
            yield context.state(WORKLOAD, self._stream), context

    @property
    def state(self) -> WorkloadState:
        """The workload's state, read anew each time."""
        with self.view() as (state, _):
            return state

    def record(
        self, decision: Callable[[WorkloadState, Context], Iterable[Entry]]
    ) -> list[Event[Any]]:
        """Append what ``decision`` returns, all or nothing, each citing what it rests on."""

        def drafts(context: Context) -> Iterable[EventDraft]:
            for entry in decision(context.state(WORKLOAD, self._stream), context):
                attachments: Mapping[str, Attachment] = {}
                if isinstance(entry, Fact):
                    fact = entry
                else:
                    fact, attachments = entry
                refs = required_refs(fact, context.state(WORKLOAD, self._stream))
                yield EventDraft(self._stream, fact, refs, attachments)

        return self.writer.decide(drafts)

    def append(self, *entries: Entry) -> None:
        """Append entries, all or nothing."""
        self.record(lambda state, context: entries)

    def append_unless(self, needless: Callable[[WorkloadState], object], entry: Entry) -> None:
        """Append an entry, unless ``needless`` holds of the state at the moment of the write."""

        def decision(state: WorkloadState, _: Context) -> Iterable[Entry]:
            if not needless(state):
                yield entry

        self.record(decision)

    def configure(self) -> None:
        """Record the workload's definition, unless the stream has one."""
        definition, inputs = pin(self.workload)
        entry = e.WorkloadConfigured(definition=definition), {"inputs": plain(inputs.plain())}
        self.append_unless(lambda state: state.configured, entry)

    def require_no_drift(self) -> None:
        """Raise RefusedError if the workload is no longer the one that was configured."""
        now, recorded = pin(self.workload)[0].plain(), self.state.definition.plain()
        for each in (now, recorded):
            each |= {f"{part} code": digest for part, digest in each.pop("code").items()}
        self.require_unchanged("the workload", now, recorded)

    def require_unchanged(self, what: str, now: dict[str, Any], recorded: dict[str, Any]) -> None:
        """Raise RefusedError, naming the fields, if ``now`` differs from what was recorded."""
        if changed := [name for name in recorded if not same(now[name], recorded[name])]:
            refuse(
                rules.DRIFT,
                f"{what} differs from the one in {self._stream}, in: {', '.join(changed)}. "
                "Put that back to resume, or search under a new id",
            )

    def session(self) -> Session:
        """Return the session of the prepared search, or raise RefusedError."""
        state = self.state
        if state.prepared is None:
            refuse(rules.ISSUED, f"{self._stream} has issued no session; open its benchmark")
        return Session(
            event=state.prepared.id,
            plan=state.plan.model_copy(deep=True),
            concurrency_cap=state.definition.concurrency_cap,
        )

    def binding(self, generation: int, parent: str) -> Binding | None:
        """Return a parent's recorded binding in a generation, or None if it has none."""
        with self.view() as (state, context):
            bound = state.bindings.get((generation, parent))
            if bound is None:
                return None
            decided = eligibility_of(bound, context)
            contract, _ = state.contract(state.listings[parent], context)
        eligible = set(decided.eligible_option_ids)
        return Binding(
            event=bound.id,
            generation=generation,
            parent=parent,
            options=[
                Option(**each.record("child"))
                for each in contract.options
                if each.option_id in eligible
            ],
            known=list(decided.known_excluded_option_ids),
            aliases=list(decided.alias_excluded_option_ids),
        )

    def require_issued(self, token: Session | Binding) -> None:
        """Raise RefusedError unless a session or a binding equals the recorded one."""
        self.require_no_drift()
        if isinstance(token, Binding):
            what, recorded = "binding", self.binding(token.generation, token.parent)
        else:
            what, recorded = "session", self.session()
        if token != recorded:
            refuse(rules.ISSUED, f"{self._stream} did not issue this {what}, or it was altered")

    def candidates(self, evaluations: Iterable[CandidateEvaluation]) -> list[Candidate[C]]:
        """Return recorded evaluations as candidates, each with a configuration of its own."""
        with self.view() as (_, context):
            found = [(each, configuration_of(each.started, context)) for each in evaluations]
        return [
            Candidate(
                id=each.started.fact.candidate,
                configuration=build(self.workload.candidate, data, "a recorded candidate"),
                scores=dict(each.ended.fact.scores),
                generation=each.started.fact.generation,
                parents=tuple(each.started.fact.parents),
            )
            for each, data in found
        ]
