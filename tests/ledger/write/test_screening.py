"""The writer blanks credentials in free text, and leaves ids and recomputed values alone."""

from contextlib import closing
from typing import Annotated, Any

import pytest
from pydantic import Field

from evalledger.domain.campaign.campaign_events import CampaignAbandoned
from evalledger.domain.catalog import CATALOG
from evalledger.ledger.findings import Rulebook
from evalledger.ledger.format.free_text import Verbatim, screened
from evalledger.ledger.format.model import Frozen
from evalledger.ledger.rules.aggregate import Aggregate, Catalog, Fact
from evalledger.ledger.write.writer import EventDraft, Writer
from evalledger.tools.operations.locations import open_store
from support.campaigns import write_campaign
from support.forger import Forger

SECRET, BLANKED = "password: hunter22", "password: <redacted>"


class Quotation(Frozen):
    words: str
    task: Annotated[str, Verbatim] = ""


class NoteTaken(Fact):
    TYPE = "note.taken"
    ROLE = "operator"

    text: str = ""
    short: Annotated[str, Field(max_length=18)] | None = None
    lines: Annotated[list[str], Field(max_length=2)] = []
    quotations: list[Quotation] = []
    extra: dict[str, Any] = {}
    study: Annotated[str, Field(pattern="^[a-z-]*$")] = ""


NOTES = Aggregate("notes", "note", (NoteTaken,), 0, lambda *_: (), lambda n, _: n, Rulebook(""))


def test_a_new_event_type_is_screened_without_its_author_doing_anything(space):
    with closing(open_store(str(space.ledger))) as store:
        writer = Writer(store, Catalog([*CATALOG.aggregates, NOTES]), space.home)
        event = writer.append(EventDraft("note", NoteTaken(text=f"I used {SECRET} there")))
        assert not any(b"hunter22" in row.leaf for row in store.rows(0))
    assert event.fact.text == f"I used {BLANKED} there"


@pytest.mark.parametrize(
    ("field", "given", "signed"),
    [
        ("text", "at postgresql://me:hunter22@db/x", "at postgresql://me:<redacted>@db/x"),
        ("text", "x" * 5000 + f" {SECRET}", "x" * 5000 + f" {BLANKED}"),
        ("short", SECRET, BLANKED[:18]),
        ("lines", ["fine", SECRET], ["fine", BLANKED]),
        ("quotations", [{"words": SECRET, "task": SECRET}], [{"words": BLANKED, "task": SECRET}]),
        ("extra", {"a": [{"b": SECRET, "n": 1}]}, {"a": [{"b": BLANKED, "n": 1}]}),
        ("extra", {"API-Key": "hunter22"}, {"API-Key": "<redacted>"}),
        ("study", "sk-learn-baseline", "sk-learn-baseline"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_free_text_is_blanked_at_any_depth_and_still_fits_its_field(field, given, signed):
    fact = screened(NoteTaken.parse({field: given}, "the note"))
    assert NoteTaken.parse(fact.plain(), "the note").plain()[field] == signed
    assert screened(fact) is fact


def test_a_message_of_any_length_or_bytes_can_be_recorded():
    reason = screened(CampaignAbandoned(reason=f"\udc80 {SECRET} " + "x" * 50_000)).reason
    assert reason.startswith(rf"\udc80 {BLANKED} x") and len(reason) == 2048


def test_the_screen_is_no_rule_so_an_older_event_is_accepted_as_it_was_signed(space):
    forger = Forger(space)
    forger.find("key.granted").data["holder"] = SECRET
    assert forger.audit().findings == []


def test_names_that_a_plan_fixes_are_signed_as_they_are(space):
    write_campaign(space, tasks=2)
    campaign = space.folder / "campaign.toml"
    campaign.write_text(campaign.read_text().replace('"sums"', '"sk-learn-sums"'))
    assert space.ok("run", code=1)["blockers"]
    assert space.ok("log", "-n", 1)[0]["data"]["study_id"] == "sk-learn-sums"
