from collections import Counter

from evalledger.projections.report.rule_table import rule_table, rulebooks
from support.shared import ROOT

IDS = [rule.id for book in rulebooks() for rule in book.rules]


def test_no_two_rules_share_an_id():
    assert [rule_id for rule_id, count in Counter(IDS).items() if count > 1] == []


def test_every_rule_has_a_case_that_breaks_it():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [rule_id for rule_id in IDS if f'"{rule_id}"' not in tests] == []


def test_the_rule_table_is_current():
    assert (ROOT / "docs" / "rules.md").read_text("utf-8") == rule_table(), "run: make docs"
