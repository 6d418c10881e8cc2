"""The ports as an optimiser meets them. A counterpart of an upstream probe is named after it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field

from evalledger.ledger.errors import InputError, RefusedError
from evalledger.tools.runners.workload import (
    Binding,
    ExhaustedError,
    Lease,
    Plan,
    Ports,
    Preflight,
    RuntimeAnswer,
    Session,
    Variation,
)
from support.shared import data
from support.workloads import PLAN, PROMPT, Knobs, Plain, Tuning, begin, knobs, search

COUNTERPARTS = {
    # There is one catalog, and the known list is derived, so neither can be given wrongly.
    "configure: unknown catalog id": None,
    "bind: known list descending": None,
}


def probe(*calls):
    COUNTERPARTS.update(dict.fromkeys(calls))
    return lambda test: test


@contextmanager
def refused(rule):
    with pytest.raises(RefusedError) as raised:
        yield
    assert {finding.rule.id for finding in raised.value.findings} == {rule}


@pytest.fixture
def writer(space):
    with space.writing() as writer:
        yield writer
    # Whatever the ports refused, what they left behind obeys the rules.
    assert space.ok("audit")["verdict"] == "passed"


def ports_of(writer, name="search", **members):
    return Ports(writer, Tuning(**members), name)


def planned(**changes):
    return Plan(**PLAN.plain() | changes)


def answer(accepted=True, request=None):
    return lambda asked: RuntimeAnswer(runtime="toy", request=request or asked, accepted=accepted)


@probe("configure: two seeds with the same configuration")
def test_seeds_must_differ(writer):
    for twin in (knobs(1), knobs(1, label="alike")):
        with refused("workload.seeds"):
            ports_of(writer, seeds=lambda twin=twin: {"a": knobs(1), "b": twin})


@probe(
    "configure: seed has integer 1 where the schema has a float",
    "configure: seed has a field the schema drops",
)
def test_a_bad_definition_is_explained_and_records_nothing(writer):
    size = writer.store.size()
    for members, words in [
        ({"seeds": lambda: {"a": knobs(1, heat=1)}}, "seed a: .* heat"),
        ({"seeds": lambda: {"a": knobs(1) | {"spare": 0}}}, "seed a: .* spare"),
        ({"seeds": lambda: {"a": knobs(-1)}}, "seed a: steps"),
        ({"seeds": lambda: {"a": knobs(1, heat=float("nan"))}}, "seed a: .*NaN"),
        ({"seeds": lambda: {"a": knobs(1, label="sk-0123456789")}}, "credential"),
        ({"seeds": lambda: [knobs(1)]}, "must be a mapping"),
        ({"seeds": dict}, "seeds"),
        ({"candidate": dict}, "pydantic model"),
        ({"objectives": {"gain": "most"}}, "goal"),
        ({"parameters": {"api_key": "x"}}, "credential"),
        ({"prompt": replace(PROMPT, tuned_on_benchmark_outcomes=True)}, "should be false"),
        ({"prompt": replace(PROMPT, payload={"advice": 1})}, "among action_semantics"),
        ({"name": "Two words"}, "cannot name"),
        ({"name": "imported-0123456789abcdef"}, "cannot name"),
    ]:
        with pytest.raises(InputError, match=words):
            ports_of(writer, **members)
    assert writer.store.size() == size


@probe(
    "prepare: evaluations one short",
    "prepare: agent calls one short",
    "prepare: generations one short",
    "prepare: concurrency 5, cap 4",
    "prepare: runtime refuses",
    "prepare: runtime answers another request",
    "prepare: delayed cadence with allow_terminal",
)
def test_a_refused_plan_is_recorded_and_another_may_follow(space, writer):
    workload = Tuning(lease=lambda: Lease("rack", slots=9))
    ports = Ports(writer, workload, "search")
    refusals = [
        (planned(max_evaluations=6), None, "workload.budget"),
        (planned(max_model_calls=2), None, "workload.budget"),
        (planned(max_generations=2), None, "workload.budget"),
        (planned(concurrency=3), None, "workload.cap"),
        (planned(seeds=1), None, "workload.seed_count"),
        (planned(cadence="delayed"), None, "workload.schedule"),
        (PLAN, answer(accepted=False), "workload.runtime"),
        (PLAN, answer(request="0" * 64), "workload.runtime"),
    ]
    for plan, runtime, rule in refusals:
        with refused(rule):
            ports.benchmark.open(plan, runtime)
    delayed = planned(cadence="delayed", reflection_block=1, terminal_reflections=False)
    assert ports.benchmark.open(delayed, answer()).plan.outer_seed == 2**127 - 1
    assert workload.evaluated == workload.listed == []
    recorded = space.ok("report", "search")["refusals"]
    assert [each["rules"] for each in recorded] == [[rule] for *_, rule in refusals]


@probe("configure: preflight receipt saying ok=false, empty lease")
def test_a_failed_preflight_or_an_empty_lease_blocks_preparation(writer):
    for preflight in (lambda: Preflight(False, "no GPU"), lambda: 1 / 0):
        with pytest.raises(RefusedError, match=r"preflight failed: (no GPU|ZeroDivision)"):
            ports_of(writer, preflight=preflight).benchmark.open(PLAN)
    with pytest.raises(InputError, match=r"lease\(\): slots"):
        ports_of(writer, lease=lambda: Lease("", 0)).benchmark.open(PLAN)
    with refused("workload.lease"):
        ports_of(writer, lease=lambda: Lease("one", 1)).benchmark.open(planned(concurrency=2))


@probe("load: lease changed")
def test_work_stops_without_a_lease_or_a_passed_preflight(writer):
    workload = Tuning()
    ports = Ports(writer, workload, "search")
    binding = begin(ports).binding
    ports.benchmark.release()
    with refused("workload.lease"):
        ports.benchmark.evaluate_option(binding, "up")
    ports.benchmark.renew()
    ports.benchmark.evaluate_option(binding, "up")
    workload.preflight = lambda: Preflight(False)
    with refused("workload.preflight"):
        ports.benchmark.renew()
    with refused("workload.preflight"):
        ports.benchmark.evaluate_option(binding, "cool")
    assert len(workload.evaluated) == 3


@probe(
    "load: an equal copy of the issued benchmark session",
    "load: genuine benchmark session, ports rebuilt from the same configuration",
    "context: an equal copy of the issued binding",
)
def test_copies_hold_at_rebuilt_ports(space, writer):
    begun = begin(ports_of(writer))
    session = Session.model_validate_json(begun.session.model_dump_json())
    binding = Binding.model_validate_json(begun.binding.model_dump_json())
    with space.writing() as other:
        ports = ports_of(other)
        assert [seed.id for seed in ports.seeds.load(session)] == ["low", "high"]
        context = ports.evidence.context(binding, {"gains": [0.0, 1.0]})
        assert context["workload_prompt_extension"]["payload"] == PROMPT.payload
        assert ports.benchmark.evaluate_option(binding, "up").scores == {"gain": 2.0}


@probe("bind: other benchmark", "context: other parent")
def test_a_foreign_or_altered_token_is_refused(writer):
    ports = ports_of(writer)
    own, foreign = begin(ports), begin(ports_of(writer, "other"))
    for session in (foreign.session, own.session.model_copy(update={"concurrency_cap": 9})):
        with refused("workload.issued"):
            ports.catalog.bind(session, 1, own.seeds[1])
    readmitted = own.binding.options[0].model_copy(update={"option_id": "down"})
    for changes in (
        {"event": foreign.binding.event},
        {"parent": own.seeds[0].id},
        {"generation": 3},
        {"options": [readmitted]},
    ):
        with refused("workload.issued"):
            ports.evidence.context(own.binding.model_copy(update=changes), own.memory)


def test_drift_is_refused_but_the_search_can_be_closed(writer):
    class Wider(Knobs):
        steps: int

    binding = begin(ports_of(writer)).binding
    for members, words in [
        ({"version": 2}, "version"),
        ({"candidate": Wider}, "candidate_schema"),
        ({"variations": lambda parent: []}, "catalog code"),
        ({"phenotype": lambda candidate: candidate.steps}, "phenotype code"),
        ({"parameters": {"model": "large"}}, "parameters"),
        ({"prompt": None}, "prompt"),
    ]:
        with pytest.raises(RefusedError, match=words):
            ports_of(writer, **members).benchmark.evaluate_option(binding, "up")
    with refused("workload.drift"):
        ports_of(writer).benchmark.open(planned(max_evaluations=99))
    ports_of(writer, version=2).benchmark.close()
    with refused("workload.order"):
        ports_of(writer).benchmark.evaluate_option(binding, "up")


def test_the_catalog_is_listed_once_and_the_ledger_says_what_is_known(writer):
    workload = Tuning()
    ports = Ports(writer, workload, "search")
    begun = begin(ports)
    assert (begun.binding.known, begun.binding.aliases) == (["down"], ["up.renamed"])
    for option in ("down", "up.renamed", "invented"):
        with refused("workload.option"):
            ports.benchmark.evaluate_option(begun.binding, option)
    ports.benchmark.evaluate_option(begun.binding, "up")
    assert ports.catalog.bind(begun.session, 1, begun.seeds[1]) == begun.binding
    later = ports.catalog.bind(begun.session, 3, begun.seeds[1])
    assert later.known == ["up", "up.renamed", "down"]
    assert len(workload.listed) == 1


@probe("bind: every child already known")
def test_a_parent_with_nothing_new_is_exhausted(writer):
    with pytest.raises(ExhaustedError):
        begin(ports_of(writer, variations=lambda parent: [Variation("back", knobs(1), "Back.")]))


def test_a_bad_listing_is_refused(writer):
    new = Variation("new", knobs(5), "New.")
    for number, (options, words) in enumerate(
        [
            ([], "has 0 options"),
            ([new, replace(new, child=knobs(6))], "used twice"),
            ([new, replace(new, id="twin")], "same child"),
            ([replace(new, child=knobs(2))], "unchanged"),
            ([replace(new, child=knobs(-1))], "option new: steps"),
            ([replace(new, description="Café")], "description"),
            ([new] * 1025, "more than 1024"),
        ]
    ):
        with pytest.raises((InputError, RefusedError), match=words):
            begin(ports_of(writer, f"w{number}", variations=lambda _, options=options: options))


@probe("bind: parent that breaks the candidate schema")
def test_a_parent_must_be_a_recorded_candidate(writer):
    ports = ports_of(writer)
    begun = begin(ports)
    seed = begun.seeds[0]
    with pytest.raises(InputError, match="parent: steps"):
        ports.catalog.bind(begun.session, 3, replace(seed, configuration=knobs(-1)))
    with refused("workload.parent"):
        ports.catalog.bind(begun.session, 3, replace(seed, configuration=knobs(9)))


def test_a_recombined_child_is_valid_new_and_of_recorded_parents(writer):
    workload = Tuning()
    ports = Ports(writer, workload, "search")
    begun = begin(ports)
    session, seeds, evaluate = begun.session, begun.seeds, ports.benchmark.evaluate_child
    with pytest.raises(InputError, match="steps"):
        evaluate(session, 2, seeds, knobs(-1))
    for parents in (seeds[:1], [seeds[0]] * 2, [seeds[0], replace(seeds[1], id="0" * 64)]):
        with refused("workload.parent"):
            evaluate(session, 2, parents, knobs(9))
    with refused("workload.option"):
        evaluate(session, 1, seeds, knobs(9))
    assert evaluate(session, 2, seeds, knobs(1, label="alike")) == seeds[0]
    evaluate(session, 2, seeds, knobs(9))
    for generation in (2, 4):
        with refused("workload.generation"):
            evaluate(session, generation, seeds, knobs(10) if generation == 2 else knobs(11))
    with refused("workload.generation"):
        ports.benchmark.evaluate_option(begun.binding, "up")
    assert len(workload.evaluated) == 3


@probe("context: memory never produced by initialize_memory")
def test_only_a_recorded_memory_is_used(writer):
    ports = ports_of(writer)
    begun = begin(ports)
    with refused("workload.memory"):
        ports.evidence.context(begun.binding, {"gains": [0, 1]})
    revised = ports.evidence.revise_memory(begun.session, begun.memory, {"gains": [0, 1]})
    assert ports.evidence.cards(begun.binding, revised) == [{"hint": "Change one thing."}]


@probe("context: projection uses the reserved key")
@pytest.mark.parametrize("prompt", [PROMPT, None])
def test_a_projection_keeps_off_the_reserved_key(writer, prompt):
    taken = {"workload_prompt_extension": None}
    ports = ports_of(writer, prompt=prompt, context=lambda *_: taken, cards=lambda *_: [1])
    begun = begin(ports)
    with refused("workload.reserved_key"):
        ports.evidence.context(begun.binding, begun.memory)
    with refused("workload.content"):
        ports.evidence.cards(begun.binding, begun.memory)


def test_every_upstream_probe_has_a_counterpart():
    probes = json.loads(data("agent-evolve", "refusals.json").read_bytes())
    assert {each["call"] for each in probes} == COUNTERPARTS.keys()


def test_a_failed_evaluation_stays_visible_and_may_be_tried_again(space, writer):
    outcomes = [{"gain": 0}, {"gain": 1}, {"gain": float("nan")}, {"loss": 1}, 3, None, {"gain": 2}]

    def evaluate(candidate):
        if (outcome := outcomes.pop(0)) is None:
            raise OSError("no answer for sk-0123456789 \ud800")
        return outcome

    ports = ports_of(writer, evaluate=evaluate)
    binding = begin(ports, planned(max_attempts=5)).binding
    for error in (InputError, RefusedError, InputError, OSError):
        with pytest.raises(error):
            ports.benchmark.evaluate_option(binding, "up")
    ports.benchmark.evaluate_option(binding, "up")
    writer.seal()
    report = space.ok("report", "search")
    assert report["aborted"][-1]["reason"] == r"OSError: no answer for <redacted> \ud800"
    assert (report["evaluations"]["spent"], report["best"]["tried_before"]) == (3, 2)
    assert {each["rule"] for each in report["findings"]} >= {"workload.retried", "workload.open"}


def test_threads_share_an_evaluation_and_keep_to_the_cap(writer):
    both_running, may_end, children = threading.Barrier(3, timeout=60), threading.Event(), []

    def evaluate(candidate):
        if candidate.model_dump() not in (knobs(1), knobs(2)):
            children.append(candidate)
            both_running.wait()
            may_end.wait(60)
        return {"gain": 1.0}

    ports = ports_of(writer, evaluate=evaluate, lease=lambda: Lease("rack", 9))
    binding = begin(ports, planned(concurrency=2, width=3, max_evaluations=9)).binding
    with ThreadPoolExecutor(3) as pool:
        names = ("up", "cool", "up")
        results = [pool.submit(ports.benchmark.evaluate_option, binding, name) for name in names]
        both_running.wait()
        try:
            with refused("workload.cap"):
                ports.benchmark.evaluate_option(binding, "warm")
        finally:
            may_end.set()
    assert results[0].result() == results[2].result() != results[1].result()
    assert len(children) == 2


def test_a_finished_search_runs_again_without_writing(writer):
    search(ports_of(writer))
    size, workload = writer.store.size(), Tuning()
    search(Ports(writer, workload, "search"))
    assert (writer.store.size(), workload.evaluated, workload.listed) == (size, [], [])


def test_large_integers_aliases_and_tuples_survive_the_ledger(writer):
    class Odd(BaseModel):
        big: int = Field(alias="Big")
        pair: tuple[int, float]

    seed = Odd(Big=2**200 + 1, pair=(1, 1.0))
    workload = Plain(candidate=Odd, seeds=lambda: {"a": seed}, evaluate=lambda _: {"gain": 1e300})
    ports = Ports(writer, workload, "search")
    session = ports.benchmark.open(planned(seeds=1))
    (loaded,) = ports.seeds.load(session)
    assert repr(ports.benchmark.evaluate_seed(session, loaded).configuration) == repr(seed)
