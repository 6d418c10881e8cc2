"""The one rule by which typed names are matched, and its two errors."""

import pytest

from evalledger.ledger.errors import InputError
from evalledger.projections.common.resolver import matching, resolve, typed_index

IDS = ["help", "helpdesk-1", "ridge/fit-1", "ridge/cal-1", "rules/cal-2"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("help", "help"), ("helpd", "helpdesk-1"), ("ru", "rules/cal-2"), ("ri/c", "ridge/cal-1")],
)
def test_an_id_may_be_shortened_while_it_means_one_thing(typed, meant):
    assert resolve(typed, IDS, "id") == meant


@pytest.mark.parametrize(
    ("typed", "ids", "message"),
    [
        ("hel", IDS, "'hel' could be any of help, helpdesk-1; name one"),
        ("r/cal", IDS, "could be any of ridge/cal-1, rules/cal-2;"),
        ("", ["only"], "could be any of only"),
        ("t", [f"t{n}" for n in range(11)], "t7 and 3 more"),
        ("hepl", IDS, "there is no id 'hepl'; did you mean help?"),
        ("zzz", ["a", "b"], "there is no id 'zzz'; name one of a, b"),
        ("zzz", [], "see what there is with: evalledger list"),
    ],
)
def test_none_and_several_are_refused_with_a_next_step(typed, ids, message):
    with pytest.raises(InputError) as refusal:
        resolve(typed, ids, "id")
    assert message in str(refusal.value)


def test_another_name_comes_after_a_whole_id_and_before_the_start_of_one():
    names = {1: ["abc", "x"], 2: ["def", "ab"], 3: ["ghi", "abc"]}
    assert matching("abc", names, names.get) == [1]
    assert matching("ab", names, names.get) == [2]


def test_preferred_ids_are_tried_first():
    assert resolve("ridge", IDS, "id", prefer=["ridge/cal-1"]) == "ridge/cal-1"
    assert resolve("ru", IDS, "id", prefer=["ridge/cal-1"]) == "rules/cal-2"


def test_only_digits_within_the_ledger_are_an_index():
    assert [typed_index(each, 5) for each in ("4", "5", "-1", "²")] == [4, None, None, None]
