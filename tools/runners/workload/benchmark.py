"""The benchmark port: preparing a search, and spending its budget."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from numbers import Real
from typing import Any, Generic, cast

from ....domain.common.redaction import redact
from ....domain.formats.agent_evolve.schedule import CadenceError
from ....domain.formats.agent_evolve.values import typed_digest
from ....domain.workload import events as e
from ....domain.workload import rules
from ....domain.workload.inputs import MAX_REMARK, RuntimeAnswer, WorkloadPlan
from ....domain.workload.preparation import OBJECTIONS
from ....domain.workload.state import WorkloadState
from ....ledger.errors import InputError, RefusedError
from ....ledger.rules.aggregate import Context
from .definition import Lease, Preflight
from .issued import Binding, C, Candidate, Seed, Session
from .pinning import build, canonical, phenotype, require_type
from .repository import Entry, WorkloadRepository, plain, refuse


class BenchmarkPort(Generic[C]):
    """Opens and closes a search, and evaluates its candidates within the budget.

    If a phenotype has a result already, each ``evaluate`` method returns that, and spends nothing.
    """

    def __init__(self, repository: WorkloadRepository[C]) -> None:
        self._repository = repository
        self._workload = repository.workload
        self._phenotype_locks: dict[str, threading.Lock] = {}
        self._own_attempts: set[int] = set()

    def open(
        self, plan: WorkloadPlan, runtime: Callable[[str], RuntimeAnswer] | None = None
    ) -> Session:
        """Prepare the search, or resume it. No candidate is evaluated.

        Resuming aborts the attempts that other processes have left running, so only the process
        that drives the search calls this. ``runtime`` is given the digest of the request.

        Raises:
            RefusedError: A rule refuses the plan, which is recorded; or the search has another.
        """
        repository = self._repository
        require_type(plan, WorkloadPlan, "the plan")
        plan = WorkloadPlan.parse(plan.plain(), "plan")
        repository.require_no_drift()
        state = repository.state
        if state.prepared is None:
            self._prepare(plan, runtime and runtime(plan.request(state.definition)))
        else:
            repository.require_unchanged("the plan", plan.plain(), state.plan.plain())
            if not state.closed:
                self.renew()
                repository.record(lambda state, _: self._aborts(state, "taken over on resuming"))
        # A seal from before any result can be kept as proof that the plan came first.
        repository.writer.seal_if_written()
        return repository.session()

    def renew(self) -> None:
        """Run the preflight again and take a new lease. A failure is recorded, and blocks work."""
        checked = self._check_and_lease()
        if not checked.passed:
            refuse(rules.PREFLIGHT, f"the evaluator's preflight failed: {checked.detail}")

    def release(self) -> None:
        """Give the lease up. What is running may end, and nothing starts until it is renewed."""
        self._repository.append_unless(lambda state: not state.lease, e.LeaseReleased())

    def close(self) -> None:
        """End the search for good. This works even if the workload has drifted."""

        def ending(state: WorkloadState, _: Context) -> Iterable[Entry]:
            if not state.closed:
                yield from self._aborts(state, "the search was closed")
                if state.lease:
                    yield e.LeaseReleased()
                yield e.WorkloadClosed()

        self._repository.record(ending)

    def candidates(self, before: int | None = None) -> list[Candidate[C]]:
        """Return the evaluated candidates in the order of their starts.

        With ``before``, only those of earlier generations: what that generation may choose its
        parents from, and the same list after a restart.
        """
        self._repository.require_no_drift()
        found = sorted(self._repository.state.candidates.values(), key=lambda x: x.started.version)
        return self._repository.candidates(
            each for each in found if before is None or each.started.fact.generation < before
        )

    def evaluate_seed(self, session: Session, seed: Seed[C]) -> Candidate[C]:
        """Evaluate a starting configuration, in generation 0."""
        self._repository.require_issued(session)
        require_type(seed, Seed, "the seed")
        data = canonical(self._workload, seed.configuration, f"seed {seed.id}")
        return self._evaluate(data, phenotype(self._workload, data), 0, [], seed.id)

    def evaluate_option(self, binding: Binding, option_id: str) -> Candidate[C]:
        """Evaluate the child that was sealed under an eligible option's id."""
        require_type(binding, Binding, "the binding")
        require_type(option_id, str, "option_id")
        self._repository.require_issued(binding)
        if all(option.option_id != option_id for option in binding.options):
            refuse(rules.OPTION, f"{option_id!r:.260} is not an eligible option of this binding")
        with self._repository.view() as (state, context):
            contract, phenotypes = state.contract(state.listings[binding.parent], context)
        place = [option.option_id for option in contract.options].index(option_id)
        child = contract.options[place].child
        return self._evaluate(
            child, phenotypes[place], binding.generation, [binding.parent], option_id
        )

    def evaluate_child(
        self,
        session: Session,
        generation: int,
        parents: Sequence[Candidate[C]],
        child: C | Mapping[str, Any],
    ) -> Candidate[C]:
        """Evaluate a child that the optimiser has recombined, in an even generation."""
        self._repository.require_issued(session)
        data = canonical(self._workload, child, "the recombined child")
        for parent in parents:
            require_type(parent, Candidate, "each parent")
        ids = [parent.id for parent in parents]
        return self._evaluate(data, phenotype(self._workload, data), generation, ids, None)

    def _check_and_lease(self) -> e.EvaluatorChecked:
        try:
            preflight = self._workload.preflight()
            require_type(preflight, Preflight, "what preflight() returns")
        except Exception as error:
            preflight = Preflight(passed=False, detail=_error_text(error))
        fields = asdict(preflight) | {"detail": redact(preflight.detail, MAX_REMARK)}
        checked = e.EvaluatorChecked.parse(fields, "preflight()")
        self._repository.append(checked)
        if checked.passed:
            lease = self._workload.lease()
            require_type(lease, Lease, "what lease() returns")
            fields = asdict(lease) | {"resource": redact(lease.resource, MAX_REMARK)}
            self._repository.append(e.LeaseAcquired.parse(fields, "lease()"))
        return checked

    def _prepare(self, plan: WorkloadPlan, runtime: RuntimeAnswer | None) -> None:
        self._check_and_lease()
        try:
            schedule = plan.schedule(self._repository.state.definition).digest()
        except CadenceError:
            schedule = "0" * 64  # The rules refuse this plan, and say why.
        try:
            self._repository.append(
                e.WorkloadPrepared(plan=plan, runtime=runtime, schedule=schedule)
            )
        except RefusedError as error:
            broken = {finding.rule.id for finding in error.findings}
            if broken <= OBJECTIONS:
                refusal = e.PreparationRefused(plan=plan, runtime=runtime, rules=sorted(broken))
                self._repository.append(refusal)
                self.release()
            raise

    def _aborts(self, state: WorkloadState, reason: str) -> list[Entry]:
        foreign = (attempt for attempt in state.running if attempt not in self._own_attempts)
        return [e.CandidateAborted(attempt=attempt, reason=reason) for attempt in foreign]

    def _evaluate(
        self,
        data: dict[str, Any],
        phenotype: str,
        generation: int,
        parents: list[str],
        choice: str | None,
    ) -> Candidate[C]:
        repository = self._repository
        configuration = build(self._workload.candidate, data, "candidate")
        fields = {
            "candidate": typed_digest(data),
            "phenotype": phenotype,
            "generation": generation,
            "parents": parents,
            "choice": choice,
        }

        def start(state: WorkloadState, _: Context) -> Iterable[Entry]:
            if phenotype not in state.known:
                fact = e.CandidateStarted.parse(
                    fields | {"attempt": state.attempts + 1}, "candidate"
                )
                yield fact, {"configuration": plain(data)}

        # Two threads that reach one child by different parents share its evaluation.
        with self._phenotype_locks.setdefault(phenotype, threading.Lock()):
            for started in repository.record(start):
                self._run(started.fact.attempt, configuration)
        return repository.candidates([repository.state.known[phenotype]])[0]

    def _run(self, attempt: int, configuration: C) -> None:
        self._own_attempts.add(attempt)
        try:
            scores = _scores(self._workload.evaluate(configuration))
            self._repository.append(e.CandidateEvaluated(attempt=attempt, scores=scores))
        except BaseException as error:
            aborted = e.CandidateAborted(
                attempt=attempt, reason=redact(_error_text(error), MAX_REMARK)
            )
            self._repository.append_unless(lambda state: attempt not in state.running, aborted)
            raise
        finally:
            self._own_attempts.discard(attempt)
        if attempt in self._repository.state.late:
            refuse(
                rules.LATE,
                f"another process took attempt {attempt} over, so its result is recorded but not "
                "counted. Let only one process open or close the benchmark",
            )


def _error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _scores(returned: object) -> dict[str, float]:
    if not isinstance(returned, Mapping):
        raise InputError("evaluate() must return a mapping from each objective to its score")
    scores: dict[str, float] = {}
    for name, value in cast("Mapping[object, object]", returned).items():
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"evaluate(): the score for {name} must be a finite number")
        scores[str(name)] = float(value)
    return scores
