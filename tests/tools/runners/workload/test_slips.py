"""A slip in using the ports is named in plain words, and spends no attempt."""

import pytest

from evalledger.ledger.errors import InputError, RefusedError
from evalledger.tools.runners.workload import Ports, Variation
from support.workloads import PLAN, Tuning, begin, knobs


async def awaited(candidate):
    return {"gain": 1.0}


@pytest.mark.parametrize(
    ("workload", "words"),
    [
        (Tuning, "an instance of Workload, not the class Tuning"),
        (Tuning(evaluate=awaited), r"evaluate\(\) cannot be async"),
        (Tuning(variations=lambda parent: [parent]), "an instance of Variation, not Knobs"),
        *(
            (Tuning(variations=lambda _, text=text: [Variation("up", knobs(9), text)]), "ASCII")
            for text in ("", "Erhöhe", "two\nlines", "spaced ")
        ),
        (Tuning(lease=lambda: "a GPU"), "an instance of Lease, not str"),
    ],
)
def test_a_workload_of_the_wrong_shape(space, workload, words):
    with space.writing() as writer, pytest.raises(InputError, match=words):
        begin(Ports(writer, workload, "search"))


def test_a_preflight_that_returns_no_receipt_has_not_passed(space):
    with space.writing() as writer, pytest.raises(RefusedError, match="instance of Preflight"):
        begin(Ports(writer, Tuning(preflight=lambda: True), "search"))


def test_arguments_of_the_wrong_kind(space):
    with space.writing() as writer:
        ports = Ports(writer, Tuning(), "search")
        binding, benchmark = begin(ports).binding, ports.benchmark
        session = benchmark.open(PLAN)
        for wanted, call, *arguments in [
            ("WorkloadPlan", benchmark.open, PLAN.plain()),
            ("Seed", benchmark.evaluate_seed, session, knobs(1)),
            ("Candidate", ports.catalog.bind, session, 1, knobs(1)),
            ("Candidate", benchmark.evaluate_child, session, 2, [knobs(1), knobs(2)], knobs(3)),
            ("Binding", benchmark.evaluate_option, session, "up"),
            ("Binding", ports.evidence.context, session, {}),
            ("str", benchmark.evaluate_option, binding, binding.options[0]),
        ]:
            with pytest.raises(InputError, match=f"must be an instance of {wanted}, not"):
                call(*arguments)
    assert space.ok("report", "search")["aborted"] == []
