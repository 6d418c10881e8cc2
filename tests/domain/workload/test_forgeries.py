"""Someone with every key edits a finished search, and the audit names the rule."""

import pytest

from evalledger.domain.formats.agent_evolve.values import typed_digest
from evalledger.domain.formats.agent_evolve.variation import Eligibility
from evalledger.domain.workload import events as e
from evalledger.ledger.errors import RefusedError
from evalledger.tools.operations.ledgers import grant_new_key
from evalledger.tools.runners.workload import Ports
from support.forger import Forger
from support.workloads import PLAN, Plain, Tuning, knobs, search
from support.workspace import Workspace

STREAM = "workload/search"
FORGERIES = []


def recorded(folder, workload):
    space = Workspace(folder).init()
    with space.writing() as writer:
        ports = Ports(writer, workload, "search")
        with pytest.raises(RefusedError):
            ports.benchmark.open(PLAN.model_copy(update={"max_evaluations": 1}))
        search(ports)
    return space


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("finished"), Tuning())


def breaks(*rules):
    def register(edit):
        FORGERIES.append(pytest.param(edit, set(rules), id=edit.__name__))

    return register


def start(forger, nth):
    return forger.find("candidate.started", nth=nth)


def swap(forger, started, child, choice):
    """Say that another child was evaluated, with every digest right."""
    phenotype = typed_digest([child["steps"], child["heat"]])
    started.data.update(candidate=typed_digest(child), phenotype=phenotype, choice=choice)
    forger.attach(started, "configuration", child)


def readmit(forger, group):
    bound = forger.find("variation.bound", nth=1)
    receipt = forger.read(bound, "eligibility")
    receipt["eligible_option_ids"].append(receipt[group].pop())
    receipt["receipt_sha256"] = bound.data["eligibility"] = Eligibility(**receipt).digest()
    forger.attach(bound, "eligibility", receipt)


@breaks("workload.eligibility")
def readmit_a_known_child(forger):
    readmit(forger, "known_excluded_option_ids")


@breaks("workload.eligibility")
def readmit_an_alias(forger):
    readmit(forger, "alias_excluded_option_ids")


@breaks("workload.eligibility", "workload.known")
def readmit_a_known_child_and_evaluate_it(forger):
    readmit(forger, "known_excluded_option_ids")
    swap(forger, start(forger, -1), knobs(3, 1.0), "warm")


@breaks("workload.option")
def evaluate_an_option_outside_the_binding(forger):
    swap(forger, start(forger, -1), knobs(40), "invented")


@breaks("workload.option")
def evaluate_another_child_under_an_eligible_id(forger):
    swap(forger, start(forger, -1), knobs(40), "cool")


@breaks("workload.budget", "workload.generation", "workload.option")
def exceed_the_budget(forger):
    result = forger.find("candidate.evaluated", nth=-1)
    extra = forger.repeat(start(forger, -1), after=result)
    swap(forger, extra, knobs(40), "invented")
    extra.data["attempt"] = 8
    scored = e.CandidateEvaluated(attempt=8, scores={"gain": 39.0})
    forger.add(STREAM, scored, {"start": [extra.id]}, after=extra)


@breaks("workload.budget")
def state_a_smaller_budget(forger):
    forger.find("workload.prepared").data["plan"]["max_evaluations"] = 6


@breaks("workload.cap")
def run_two_at_once(forger):
    forger.insert(start(forger, 1), after=start(forger, 0))


@breaks("workload.schedule")
def state_another_schedule(forger):
    forger.find("workload.prepared").data["schedule"] = "0" * 64


@breaks("workload.seed_count", "workload.schedule")
def require_fewer_seeds(forger):
    forger.find("workload.prepared").data["plan"]["seeds"] = 1


@breaks("workload.runtime")
def borrow_a_runtimes_answer(forger):
    answer = {"runtime": "toy", "request": "0" * 64, "accepted": True}
    forger.find("workload.prepared").data["runtime"] = answer


@breaks("workload.refusal")
def misstate_a_refusal(forger):
    forger.find("workload.refused").data["rules"] = ["workload.cap"]


@breaks("workload.preflight")
def work_after_a_failed_preflight(forger):
    forger.find("evaluator.checked", nth=-1).data["passed"] = False


@breaks("workload.preflight", "workload.lease")
def work_after_the_receipts_expired(forger):
    start(forger, -1).time = "2999-01-01T00:00:00.000000Z"


@breaks("workload.lease")
def work_after_releasing_the_lease(forger):
    forger.insert(forger.find("lease.released", nth=-1), before=start(forger, -1))


@breaks("workload.order")
def prepare_again(forger):
    forger.repeat(forger.find("workload.prepared"))


@breaks("workload.order")
def search_on_after_closing(forger):
    forger.repeat(start(forger, -1), after=forger.find("workload.closed"))


@breaks("workload.order")
def hide_a_result(forger):
    forger.drop(forger.find("candidate.evaluated", nth=-1))


@breaks("workload.attempt")
def score_an_attempt_twice(forger):
    forger.repeat(forger.find("candidate.evaluated", nth=-1)).data["scores"] = {"gain": 99.0}


@breaks("workload.attempt")
def hide_an_attempt(forger):
    forger.drop(start(forger, -2), forger.find("candidate.evaluated", nth=-2))


def abort(forger, started):
    ended = e.CandidateAborted(attempt=started.data["attempt"], reason="the power failed")
    return forger.add(STREAM, ended, {"start": [started.id]}, after=started)


@breaks("workload.attempt")
def score_an_aborted_attempt_twice(forger):
    abort(forger, start(forger, -1))
    forger.repeat(forger.find("candidate.evaluated", nth=-1))


@breaks("workload.attempt_limit")
def abort_until_the_score_is_good(forger):
    result = forger.find("candidate.evaluated", nth=-1)
    for attempt in (8, 9, 10):
        last = start(forger, -1)
        forger.repeat(last, after=abort(forger, last)).data["attempt"] = attempt
    result.data["attempt"], result.refs = 10, {"start": [start(forger, -1).id]}


@breaks("workload.phenotype", "workload.eligibility")
def list_a_known_child_under_a_new_phenotype(forger):
    listed = forger.find("catalog.listed", nth=-1)
    listing = forger.read(listed, "listing")
    listing["phenotypes"][-1] = "0" * 64
    forger.attach(listed, "listing", listing)


@breaks("workload.phenotype")
def recombine_an_excluded_alias_under_a_new_phenotype(forger):
    started = start(forger, 4)
    forger.drop(*forger.events[forger.events.index(started) + 1 :])
    swap(forger, started, knobs(3, label="renamed"), None)
    started.data["phenotype"] = "0" * 64


@breaks("workload.scores")
def score_another_objective(forger):
    forger.find("candidate.evaluated").data["scores"] = {"charm": 1.0}


@breaks("workload.cites")
def cite_nothing(forger):
    start(forger, -1).refs = {}


@breaks("workload.content")
def turn_a_float_into_an_integer(forger):
    forger.attach(start(forger, 0), "configuration", knobs(1, heat=1))


@breaks("workload.content")
def swap_the_stored_schema(forger):
    configured = forger.find("workload.configured")
    forger.attach(
        configured, "inputs", forger.read(configured, "inputs") | {"candidate_schema": {}}
    )


@breaks("workload.content")
def swap_a_context(forger):
    forger.attach(forger.find("evidence.projected"), "content", None)


@breaks("workload.seeds")
def pass_a_candidate_off_as_a_seed(forger):
    start(forger, -1).data.update(generation=0, parents=[])


@breaks("workload.parent")
def invent_a_parent(forger):
    start(forger, 4).data["parents"][1] = "0" * 64


@breaks("workload.listed_once")
def list_a_parent_again(forger):
    forger.repeat(forger.find("catalog.listed"))


@breaks("workload.generation")
def bind_a_parent_again(forger):
    forger.repeat(forger.find("variation.bound"))


@breaks("workload.contract", "workload.content", "workload.eligibility", "workload.phenotype")
def offer_the_parent_as_its_own_child(forger):
    listed = forger.find("catalog.listed")
    listing = forger.read(listed, "listing")
    listing["options"][-1]["child"] = listing["parent"]
    forger.attach(listed, "listing", listing)


@breaks("workload.memory")
def use_an_unrecorded_memory(forger):
    forger.find("evidence.projected").data["memory"] = "0" * 64


@breaks("workload.issued")
def project_an_unrecorded_binding(forger):
    forger.find("evidence.projected").data["generation"] = 3


@breaks("workload.reserved_key")
def slip_advice_into_the_prompt(forger):
    projected = forger.find("evidence.projected")
    context = forger.read(projected, "content")
    context["workload_prompt_extension"]["payload"]["reference_facts"] = ["Go up."]
    projected.data["content"] = typed_digest(context)
    forger.attach(projected, "content", context)


def test_an_unedited_history_passes(finished):
    assert Forger(finished).rules() == set()


@pytest.mark.parametrize(("edit", "rules"), FORGERIES)
def test_a_forgery_breaks_its_rules(finished, edit, rules):
    forger = Forger(finished)
    edit(forger)
    assert forger.errors() == rules


def test_a_late_result_is_a_warning(finished):
    forger = Forger(finished)
    abort(forger, start(forger, -1))
    assert (forger.rules(), forger.errors()) == ({"workload.late"}, set())


def test_one_runner_cannot_score_anothers_attempt(finished, tmp_path):
    space = finished.copy(tmp_path / "two")
    with space.writing() as writer:
        grant_new_key(writer, space.home, "runner", "a stranger")
    forger = Forger(space)
    result = forger.find("candidate.evaluated", nth=-1)
    forger.insert(forger.events[-1], before=result)
    forger.sign_as(result, "runner")
    assert forger.errors() == {"workload.attempt"}


def test_the_default_phenotype_is_recomputed(tmp_path):
    forger = Forger(recorded(tmp_path, Plain()))
    assert forger.errors() == set()
    start(forger, 4).data["phenotype"] = "0" * 64
    assert "workload.phenotype" in forger.errors()


def test_a_forged_search_gives_no_figures(finished, tmp_path):
    forger = Forger(finished)
    forger.drop(forger.find("workload.prepared"))
    archive = forger.write(tmp_path / "forged")
    assert "withheld" in finished.ok("report", "search", "--ledger", archive, code=1)
