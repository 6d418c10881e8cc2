"""What a later release may change in its JSON, and what it may not."""

import pytest

from support.releases import ERRATA, RELEASED, Rounded, WithAdded, differences, expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"exit": 4}, {"exit": 0}),
        ({"sealed": True}, {"sealed": 1}),
        ({"n": 0}, {"n": False}),
        ({"bound": None}, {}),
        ({"system": "GPT 5"}, {"system": "GPT 4"}),
        ({"retractions": [{"reason": "it leaked"}]}, {"retractions": [{"reason": "no reason"}]}),
        ({"message": "two words"}, {"message": ""}),
        ({"message": "two words"}, {"message": ["two words"]}),
    ],
)
def test_a_changed_value_or_type_is_noticed(old, new):
    assert len(list(differences(old, new))) == 1
    assert list(differences(old, old | {"added": 1})) == []


def test_a_changed_or_lost_figure_is_noticed():
    old = {"arms": [{"mean": 0.5, "n": 2}], "id": "a", "message": "two words"}
    assert list(differences(old, old | {"added": 1, "message": "other words"})) == []
    assert len(list(differences(old, {"arms": [{"mean": 0.5001}], "id": "b"}))) == 4
    assert len(list(differences(old, old | {"arms": []}))) == 1


def test_an_erratum_allows_only_what_it_names():
    old = {"findings": WithAdded([{"rule": "a"}], [{"rule": "b"}]), "p": Rounded(0.123456)}

    def count(rules, p=0.1234561):
        return len(list(differences(old, {"findings": [{"rule": r} for r in rules], "p": p})))

    assert count("ab") == count("ba") == 0
    assert count("a") == count("b") == count("abb") == count("ab", p=0.1235) == 1


@pytest.mark.parametrize("version", ERRATA)
def test_every_erratum_has_a_reason_and_names_files_that_exist(version):
    for erratum in ERRATA[version]:
        assert erratum["reason"] and erratum.keys() <= {"reason", "corrected", "added"}
        for name in (*erratum.get("corrected", ()), *erratum.get("added", ())):
            assert expected(RELEASED / version, name)
