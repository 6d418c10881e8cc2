"""A released plan or event gains no field that would change a digest or puzzle that release.

``fields.txt`` lists the fields that release 0.1.0 had. Do not add to it: declare a new field of a
plan with ``added``, and give a new field of an event a new schema.
"""

from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from evalledger.domain.campaign.plan import CampaignPlan, Conditions
from evalledger.domain.catalog import CATALOG
from evalledger.ledger.format.model import Addition, added

LINES = Path(__file__).with_name("fields.txt").read_text("utf-8").splitlines()
RELEASED = {name: set(paths) for name, *paths in map(str.split, LINES)}


def paths_in(annotation, *, skip_added):
    """Yield the dotted path of each field that a type has, at any depth."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        for inner in get_args(annotation):
            yield from paths_in(inner, skip_added=skip_added)
        return
    for name, field in annotation.model_fields.items():
        if skip_added and isinstance(field.exclude_if, Addition):
            continue
        key = field.alias or name
        inner = [f"{key}.{path}" for path in paths_in(field.annotation, skip_added=skip_added)]
        yield from inner or [key]


def test_each_new_field_of_the_plan_is_declared_as_added():
    assert set(paths_in(CampaignPlan, skip_added=True)) == RELEASED["plan"]


def test_a_released_event_keeps_its_fields():
    for name in RELEASED.keys() - {"plan"}:
        _, fact = CATALOG.find(name, 1)
        assert set(paths_in(fact, skip_added=False)) == RELEASED[name], name


def test_a_defaulted_field_without_the_mark_is_noticed_at_any_depth():
    class WiderConditions(Conditions):
        unmarked: int = 0
        marked: int = added(0, schema=2)

    class WiderPlan(CampaignPlan):
        conditions: WiderConditions

    assert set(paths_in(WiderPlan, skip_added=True)) - RELEASED["plan"] == {"conditions.unmarked"}
