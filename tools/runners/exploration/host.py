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
from ....ledger.format.names import StreamName
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, SignedEvent, Writer, body_for
from ....projections.exploration.attempts import Attempt, attempt_of
from ...usercode.background import in_background
from ...usercode.function_digest import code_digest
from .broker import Broker
from .repository import ExplorationRepository
from .role_clients import EXECUTOR, RoleClients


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
            # ChainlessChain leaves this digest to the caller. Ours ties receipts to one ledger.
            seal = digest("evalledger.exploration-ledger/1", ledger.origin)
        self._manifest = roles.manifest(plan, sorted(broker.tools), code_digest(broker.tools), seal)
        self.id = exploration_id(plan.plan_id, self._manifest.manifest_digest)
        self.repository = ExplorationRepository(writer, PREFIX + self.id)
        self._signing = threading.Lock()
        self._interrupted: set[str] = set()

    def begin(self, memory: bytes | None) -> None:
        """Open the exploration, or resume it and close the steps that a dead host left open."""
        files = {
            "plan": Attachment.plain(canonical(self._plan.plain())),
            "manifest": Attachment.plain(canonical(self._manifest.plain())),
        }
        if memory:
            files["memory"] = Attachment.erasable(memory)

        def opening(context: Context) -> Iterator[EventDraft]:
            if context.head(self.repository.stream) is None:
                yield EventDraft(
                    self.repository.stream, self._roles.opening(self._plan), attachments=files
                )

        self.repository.writer.decide(opening)
        self.repository.writer.seal_if_possible()
        self.repository.recover()

    def memory(self, branch: str | None = None) -> Any:
        """Return the newest memory of a branch or, by default, of the deep stage."""
        if branch is not None and branch not in self._plan.broad_branch_ids:
            raise InputError(f"{self.id} has no branch {branch}")
        head = self.repository.live.journal.head(branch)
        if head is None:
            raise InputError(f"{self.id} has no such memory: the branches are not merged yet")
        content = self.repository.content(head)
        if content is None:
            raise InputError(f"{self.id} has no such memory: it was erased or never kept")
        return strictjson.loads(content, "the memory")

    def frozen_memory(self) -> Any:
        """Return the frozen memory; None if there is none, or only its digest is known."""
        frozen = self.repository.live.journal.frozen
        if frozen and (content := self.repository.content(frozen["finalMemoryDigest"])):
            return strictjson.loads(content, "the memory")
        return None

    def round(self, task: str, branch: str | None = None) -> Attempt:
        """Run one round, with all the budget that is left. A deep round has no branch."""
        return self.rounds([(task, branch)])[0]

    def rounds(self, tasks: Sequence[tuple[str, str | None]]) -> list[Attempt]:
        """Run pairs of a task and a branch at the same time, each with a share of the budget."""
        live = self.repository.live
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
        """Run rounds at the same time, like :meth:`rounds`, with ids and memories as given."""

        def start(round_: Round, sharing: int, view: ExplorationView) -> Start:
            fields = {"round": round_, "sharing": sharing, "reserved": view.live.share(sharing)}
            return RoundStarted.parse(fields, round_.round_id)

        for round_ in rounds:
            self._roles.ask_each(
                ("execution", "grader"), "ready", {EXECUTOR: self._executor_for(round_)}
            )
        starts = [partial(start, each, len(rounds) - n) for n, each in enumerate(rounds)]
        return self._run({each.round_id: self._executor_for(each) for each in rounds}, starts)

    def merge(self, name: str | None = None) -> Attempt:
        """Join the branches. After a failure it may be tried again."""
        step = name or self._next_name("merge", MergeStarted)
        self._roles.ask("merge", "ready", {EXECUTOR: 0})

        def start(view: ExplorationView) -> Start:
            return MergeStarted.parse({"step": step, "reserved": view.live.free}, "the merge")

        return self._run({step: 0}, [start])[0]

    def enter_deep(self, merge_digest: str | None = None) -> None:
        """End the broad stage, so that deep rounds can start from the merged memory."""
        merge = merge_digest or self.repository.live.journal.merge_digest
        # Without a merge, any digest leads to the rule that says so.
        fact = DeepEntered.parse({"merge_digest": merge or self._plan.plan_digest}, "the merge")
        self.repository.record(lambda _: fact)

    def evaluate(self, memory_digest: str | None = None) -> Attempt:
        """Put the newest deep memory to the evaluator, and freeze it if that accepts."""
        step = self._next_name("evaluation", EvaluationStarted)
        self._roles.ask("evaluator", "ready", {EXECUTOR: 0})

        def start(view: ExplorationView) -> Start:
            live = view.live
            memory = memory_digest or live.journal.head(None) or self._plan.initial_memory_digest
            fields = {"step": step, "memory": memory, "reserved": live.free}
            return EvaluationStarted.parse(fields, "the evaluation")

        return self._run({step: 0}, [start])[0]

    def _next_name(self, prefix: str, kind: type[Start]) -> str:
        live = self.repository.live
        return next(_names(prefix, len(live.of_kind(kind)), live.steps))

    def _executor_for(self, round_: Round) -> int:
        """Return the number of a round's executor. Each branch has its own."""
        branches = self._plan.broad_branch_ids
        if round_.branch_id in branches:
            return branches.index(round_.branch_id)
        return 0

    def _run(
        self, executors: dict[str, int], starts: Sequence[Callable[[ExplorationView], Start]]
    ) -> list[Attempt]:
        """Record the starts, then run each step of ``executors`` in a thread of its own."""
        self.repository.record(*starts)
        running = [in_background(partial(self._step, *each)) for each in executors.items()]
        try:
            wait(running)
        except BaseException:
            self._interrupted.update(executors)
            for step in executors:
                self._roles.cancel(step)
            wait(running)
            raise
        return [each.result() for each in running]

    def _step(self, name: str, executor: int) -> Attempt:
        """Have each role of a step do its part and sign it, then close the step."""
        try:
            roles = self.repository.live.steps[name].roles
            for role in roles:
                prepared = None
                if role == "execution" and self._roles.prepares:
                    prepared = self._call("grader", "prepare", name, {EXECUTOR: executor})
                self._call(role, role, name, {EXECUTOR: executor, "prepared": prepared})
                # One at a time, so that receipts are dated in the order in which they count.
                with self._signing:
                    signed = self._signature(role, name)
                    if role == roles[-1]:
                        self.repository.close(name, [signed])
                    else:
                        self.repository.writer.append(signed)
        except BaseException:
            self._roles.cancel(name)
            # If this fails too, the next host finds the step open and closes it.
            with suppress(EvalledgerError):
                self.repository.close(name)
            raise
        with self.repository.reading() as view:
            return attempt_of(view, view.live.steps[name])

    def _call(self, role: Role, phase: Phase, name: str, job: Json) -> Any:
        """Have a role run its handler for one phase of a step, and return its reply."""
        with self.repository.reading() as view:
            step = view.live.steps[name]
            limits = view.limits(step, payer(phase))
            request = view.request(step, payer(phase))
        job |= {
            "step": name,
            "request": request,
            "manifest": self._manifest.plain(),
            "limits": limits.plain(),
        }
        with self._broker.serving(self.repository, role, name, phase):
            op = "prepare" if phase == "prepare" else "perform"
            reply = self._roles.ask(role, op, job, limits.wall_clock_ms)
        if name in self._interrupted:
            raise InterruptedError(name)
        return reply

    def _signature(self, role: Role, name: str) -> SignedEvent:
        """Have a role sign its outcome as the next event of the step's stream."""
        step = self.repository.live.steps[name]
        # Only its place is used: the role supplies the fact.
        blank = EventDraft(
            StreamName.of(self.repository.stream, name), step.start, {"step": [step.newest]}
        )
        with self.repository.writer.view() as ledger:
            place = body_for(blank, ledger, ledger.size)
        reply = self._roles.ask(role, "sign", {"step": name, "place": place})
        files = [
            Attachment(key, from_base64(text.encode())) for key, text in reply["files"].items()
        ]
        return SignedEvent(Leaf.parse(reply["leaf"].encode()), files)


def _names(prefix: str, taken: int, used: Container[str]) -> Iterator[str]:
    """Yield unused step names such as ``round-3``, counting on from ``taken``."""
    return (name for number in count(taken + 1) if (name := f"{prefix}-{number}") not in used)
