"""The rule that holds a campaign's events to the schemas that its plan names.

Without it, a runner could avoid the stricter rules of a later schema by writing an earlier one.

To make a released event stricter, or to give it a field:

1. Subclass its fact with a higher ``SCHEMA``, and list that in the aggregate's ``facts``.
2. Apply the new rule to instances of the subclass only.
3. Let a plan opt in through its ``schemas``. The runner asks ``plan.fact_class`` what to write.

To give a plan an optional part, declare the field with ``added(default, schema=N)``. It stays out
of every digest while it has its default. A plan that uses it is carried by schema N of
``gate.requested``, ``preflight.passed`` and ``campaign.registered``, and N must be one that no
release knows yet.

``tests/domain/campaign/test_schemas.py`` tries both.
"""

from collections.abc import Iterator

from ...ledger.errors import InputError
from ...ledger.findings import Finding, Rulebook
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact
from .aggregates import CAMPAIGNS, CELLS, campaign_of
from .base_plan import CARRY_A_PLAN
from .gate_rules import ANSWERS, REQUESTS
from .import_rules import IMPORTS
from .launch_rules import LAUNCHES
from .plan import parse_plan

RULES = Rulebook("Schemas of a campaign")
PLANNED = RULES.add(
    "campaign.schema",
    "Each event of a campaign has the schema that the plan gives its type, which is 1 by default.",
)


def _check_schema(event: Event[Fact], context: Context) -> Iterator[Finding]:
    name = _plan_name(event, context)
    # A plan that is missing or cannot be read is reported by the rules that need it.
    try:
        plan = context.read_if_kept(name, parse_plan)
    except InputError:
        return
    if plan is None:
        return
    fact = event.fact
    planned = plan.schema_of(fact.TYPE)
    if planned != fact.SCHEMA:
        yield PLANNED.broken(
            f"it is {fact.TYPE} in schema {fact.SCHEMA}, and its plan calls for schema {planned}"
        )


def _plan_name(event: Event[Fact], context: Context) -> str | None:
    """Return the attachment name of the plan that an event belongs to."""
    if event.fact.TYPE in CARRY_A_PLAN:
        return event.attachments.get("plan")
    if event.stream.kind == "gate":
        return context.state(REQUESTS, event.stream.parent).plan
    return campaign_of(context, event.stream.subject).plan


_TYPES = CARRY_A_PLAN | {
    fact.TYPE
    for aggregate in (ANSWERS, CAMPAIGNS, CELLS, IMPORTS, LAUNCHES)
    for fact in aggregate.facts
}
SCHEMAS = Aggregate.of_guards("campaign schemas", RULES, dict.fromkeys(_TYPES, _check_schema))
