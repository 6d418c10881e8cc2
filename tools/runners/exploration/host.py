"""The host: it starts steps, hands each role its request, and records what they sign."""

import threading
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from ....domain.common.canonical import canonical
from ....domain.exploration.events import (
    DeepEntered,
    EvaluationStarted,
    MergeStarted,
    Phase,
    RoundStarted,
    Start,
    payer,
)
from ....domain.exploration.state import PREFIX
from ....domain.exploration.view import ExplorationView, exploration_id
from ....domain.formats.chainlesschain.digests import Json, digest
from ....domain.formats.chainlesschain.journal import Round
from ....domain.formats.chainlesschain.plan import ExplorationPlan
from ....domain.formats.chainlesschain.values import Role
from ....ledger.errors import EvalledgerError, InputError
from ....ledger.format import strictjson
from ....ledger.format.attachments import Attachment
from ....ledger.format.encoding import from_base64
from ....ledger.format.leaf import Leaf
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, SignedEvent, Writer, body_for
from ....projections.exploration.report import Attempt, attempt_of
from ...usercode.background import in_background
from ...usercode.function_digest import code_digest
from .broker import Broker
from .repository import ExplorationRepository
from .role_clients import RoleClients


class Host:
    """Runs one exploration. A step that the rules forbid raises RefusedError, and runs nothing.

    A handler's failure is an outcome, not an error. If a role itself fails, or the host is
    interrupted, the step is abandoned and charged for what it had used.
    """

    def __init__(
        self, writer: Writer, plan: ExplorationPlan, roles: RoleClients, broker: Broker
    ) -> None:
        self._roles, self._broker, self._plan = roles, broker, plan
        with writer.view() as ledger:
            # Upstream leaves this digest to the caller. Ours ties every receipt to one ledger.
            seal = digest("evalledger.exploration-ledger/1", ledger.origin)
        self._manifest = roles.manifest(plan, sorted(broker.tools), code_digest(broker.tools), seal)
        self.id = exploration_id(plan.plan_id, self._manifest.manifest_digest)
        self.book = ExplorationRepository(writer, PREFIX + self.id)
        self._signing = threading.Lock()
        self._interrupted: set[str] = set()

    def begin(self, memory: bytes | None) -> None:
        """Open the exploration, or resume it and close the steps that a dead host left open."""
        files = {
            "plan": Attachment.plain(canonical(self._plan.plain())),
            "manifest": Attachment.plain(canonical(self._manifest.plain())),
            **({"memory": Attachment.erasable(memory)} if memory else {}),
        }

        def opening(context: Context) -> Iterator[EventDraft]:
            if context.head(self.book.stream) is None:
                yield EventDraft(
                    self.book.stream, self._roles.opening(self._plan), attachments=files
                )

        self.book.writer.decide(opening)
        self.book.writer.seal_if_possible()
        self.book.recover()

    def memory(self, branch: str | None = None) -> Any:
        """Return the newest memory of a branch or, by default, of the deep stage."""
        if branch is not None and branch not in self._plan.broad_branch_ids:
            raise InputError(f"{self.id} has no branch {branch}")
        head = self.book.live.journal.head(branch)
        if head is None or (content := self.book.content(head)) is None:
            cause = (
                "the branches are not merged yet" if head is None else "it was erased or never kept"
            )
            raise InputError(f"{self.id} has no such memory: {cause}")
        return strictjson.loads(content, "the memory")

    def frozen_memory(self) -> Any:
        """Return the frozen memory; None if there is none, or only its digest is known."""
        frozen = self.book.live.journal.frozen
        content = self.book.content(frozen["finalMemoryDigest"]) if frozen else None
        return strictjson.loads(content, "the memory") if content else None

    def round(self, task: str, branch: str | None = None) -> Attempt:
        """Run one round, with all the budget that is left. A deep round has no branch."""
        return self.rounds([(task, branch)])[0]

    def rounds(self, tasks: Sequence[tuple[str, str | None]]) -> list[Attempt]:
        """Run pairs of a task and a branch at the same time, each with a share of the budget."""
        live = self.book.live
        names = _names("round", len(live.of_kind(RoundStarted)), live.steps)
        rounds = [
            {
                "roundId": next(names),
                "stage": "deep" if branch is None else "broad",
                "branchId": branch,
                "taskId": task,
                "inputMemoryDigest": live.journal.head(branch) or self._plan.initial_memory_digest,
            }
            for task, branch in tasks
        ]
        return self.play([Round.parse(each, "the round") for each in rounds])

    def play(self, rounds: Sequence[Round]) -> list[Attempt]:
        """Like :meth:`rounds`, for rounds that are spelled out."""

        def start(round_: Round, sharing: int, view: ExplorationView) -> Start:
            fields = {"round": round_, "sharing": sharing, "reserved": view.live.share(sharing)}
            return RoundStarted.parse(fields, round_.round_id)

        for round_ in rounds:
            self._roles.ask_each(("execution", "grader"), "ready", {"lane": self._lane(round_)})
        starts = [partial(start, each, len(rounds) - n) for n, each in enumerate(rounds)]
        return self._run({each.round_id: self._lane(each) for each in rounds}, starts)

    def merge(self, name: str | None = None) -> Attempt:
        """Join the branches. After a failure it may be tried again."""
        step = name or self._next_name("merge", MergeStarted)
        self._roles.ask("merge", "ready", {"lane": 0})

        def start(view: ExplorationView) -> Start:
            return MergeStarted.parse({"step": step, "reserved": view.live.free}, "the merge")

        return self._run({step: 0}, [start])[0]

    def enter_deep(self, merge_digest: str | None = None) -> None:
        merge = merge_digest or self.book.live.journal.merge_digest
        # Without a merge, any digest leads to the rule that says so.
        fact = DeepEntered.parse({"merge_digest": merge or self._plan.plan_digest}, "the merge")
        self.book.record(lambda _: fact)

    def evaluate(self, memory_digest: str | None = None) -> Attempt:
        """Put the newest deep memory to the evaluator, and freeze it if that accepts."""
        step = self._next_name("evaluation", EvaluationStarted)
        self._roles.ask("evaluator", "ready", {"lane": 0})

        def start(view: ExplorationView) -> Start:
            live = view.live
            memory = memory_digest or live.journal.head(None) or self._plan.initial_memory_digest
            fields = {"step": step, "memory": memory, "reserved": live.free}
            return EvaluationStarted.parse(fields, "the evaluation")

        return self._run({step: 0}, [start])[0]

    def _next_name(self, word: str, kind: type[Start]) -> str:
        live = self.book.live
        return next(_names(word, len(live.of_kind(kind)), live.steps))

    def _lane(self, round_: Round) -> int:
        branches = self._plan.broad_branch_ids
        return branches.index(round_.branch_id) if round_.branch_id in branches else 0

    def _run(
        self, lanes: dict[str, int], starts: Sequence[Callable[[ExplorationView], Start]]
    ) -> list[Attempt]:
        self.book.record(*starts)
        running = [in_background(partial(self._step, *each)) for each in lanes.items()]
        try:
            wait(running)
        except BaseException:
            self._interrupted.update(lanes)
            for step in lanes:
                self._roles.cancel(step)
            wait(running)
            raise
        return [each.result() for each in running]

    def _step(self, name: str, lane: int) -> Attempt:
        try:
            roles = self.book.live.steps[name].roles
            for role in roles:
                prepared = None
                if role == "execution" and self._roles.prepares:
                    prepared = self._call("grader", "prepare", name, {"lane": lane})
                self._call(role, role, name, {"lane": lane, "prepared": prepared})
                # One at a time, so that receipts are dated in the order in which they count.
                with self._signing:
                    signed = self._signature(role, name)
                    if role == roles[-1]:
                        self.book.close(name, [signed])
                    else:
                        self.book.writer.append(signed)
        except BaseException:
            self._roles.cancel(name)
            # If this fails too, the next host finds the step open and closes it.
            with suppress(EvalledgerError):
                self.book.close(name)
            raise
        with self.book.reading() as view:
            return attempt_of(view, view.live.steps[name])

    def _call(self, role: Role, phase: Phase, name: str, job: Json) -> Any:
        with self.book.reading() as view:
            step = view.live.steps[name]
            limits = view.limits(step, payer(phase))
            request = view.request(step, payer(phase))
        job |= {
            "step": name,
            "request": request,
            "manifest": self._manifest.plain(),
            "limits": limits.plain(),
        }
        with self._broker.serving(self.book, role, name, phase):
            op = "prepare" if phase == "prepare" else "perform"
            reply = self._roles.ask(role, op, job, limits.wall_clock_ms)
        if name in self._interrupted:
            raise InterruptedError(name)
        return reply

    def _signature(self, role: Role, name: str) -> SignedEvent:
        step = self.book.live.steps[name]
        # Only its place is used: the role supplies the fact.
        blank = EventDraft(f"{self.book.stream}/{name}", step.start, {"step": [step.newest]})
        with self.book.writer.view() as ledger:
            place = body_for(blank, ledger, ledger.size)
        reply = self._roles.ask(role, "sign", {"step": name, "place": place})
        files = [
            Attachment(key, from_base64(text.encode())) for key, text in reply["files"].items()
        ]
        return SignedEvent(Leaf.parse(reply["leaf"].encode()), files)


def _names(word: str, taken: int, used: Container[str]) -> Iterator[str]:
    return (name for number in count(taken + 1) if (name := f"{word}-{number}") not in used)
