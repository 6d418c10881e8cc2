import pytest

from evalledger.projections.report.differences import Difference, changes


def found(result):
    return [(each["path"], each["change"], each["before"], each["after"]) for each in result]


def test_two_plans(reported):
    listed = found(reported.ok("diff", reported.first, reported.second)["changes"])
    assert ("conditions.max_attempts", "changed", 2, 3) in listed
    assert ("manifest.model_slots", "added", None, "b") in listed
    assert [each[2] for each in listed if each[1] == "removed" and "t1" in str(each[2])] == [
        "t10",
        "t11",
    ]
    assert any(path.startswith("locks.") for path, *_ in listed)
    assert "Found 0 differences." in reported.run("diff", reported.first, reported.first).out


def test_one_report_at_two_sizes(reported):
    listed = found(
        reported.ok("diff", reported.first, "--from", 5, "--to", reported.then)["changes"]
    )
    assert ("status", "changed", "open", "closed") in listed
    assert ("cells.completed", "changed", 0, 11) in listed
    assert ("arms[sums:test clarify].mean", "changed", None, 1.0) in listed


def test_what_was_not_there_before_is_added(reported):
    listed = found(reported.ok("diff", reported.second, "--from", reported.then)["changes"])
    assert {change for _, change, *_ in listed} == {"added"}
    shown = reported.run("diff", "--from", reported.then).out
    assert f"subjects[{reported.second}]" in shown and "\x1b" not in shown


def test_many_new_tasks_do_not_bury_a_new_scorer():
    before = {"tasks": ["t0"], "groups": {}, "scorer": "v1"}
    tasks = [f"t{n}" for n in range(1, 501)]
    after = {"tasks": tasks, "groups": dict.fromkeys(tasks, "g"), "scorer": "v2"}
    difference = Difference(list(changes(before, after)))
    table, count = difference.blocks()
    assert ["tasks: 498 more added", "", ""] in table.rows
    assert table.rows[-1] == ["scorer", '"v1"', '"v2"']
    assert count.text == "Found 1,002 differences; --json lists them all."
    assert len(difference.as_json()["changes"]) == 1002


def test_wrong_usage(reported):
    for arguments, said in [
        ([reported.first], "name two campaigns"),
        ([reported.first, reported.second, "--from", 3], "name two campaigns"),
        ([reported.first, reported.imported], "evalledger compare"),
        (["--from", 9, "--to", 8], "--from 9"),
    ]:
        result = reported.run("diff", *arguments)
        assert result.code == 2 and said in result.err


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": None}, {}, [("a", "removed")]),
        ({"a": 1}, {"a": True}, [("a", "changed")]),
        ([1, 2], [2, 1], [("", "reordered")]),
        ([{"n": 1}], [{"n": 2}], [("[0].n", "changed")]),
        ([1, 1], [1], [("", "changed")]),
        ([{"id": "b", "n": 1}], [{"id": "a"}, {"id": "b", "n": 1}], [("[a]", "added")]),
    ],
)
def test_no_difference_is_missed(before, after, expected):
    assert [(each.path, each.change) for each in changes(before, after)] == expected
