from statistics import mean

import pytest

from support.workspace import Workspace


def test_a_campaigns_report_gives_both_figures(studied):
    before = studied.ok("report", "helpdesk")
    assert (before["retractions"], before["without_retracted"]) == ([], None)
    tasks = list(studied.cells)
    studied.ok("retract", "helpdesk", "--task", tasks[0], "--task", tasks[1], "--reason", "leaked")
    studied.ok("retract", studied.cells[tasks[2]], "--reason", "flaky")
    after = studied.ok("report", "helpdesk", "--strict")
    assert after["arms"] == before["arms"]
    assert [each["reason"] for each in after["retractions"]] == ["leaked", "flaky"]
    left = {studied.cells[task] for task in tasks[3:]}
    done = studied.ok("log", "--type", "cell.completed")
    scores = [each["data"]["scores"] for each in done if each["stream"] in left]
    assert [(a["arm"], a["n"], a["mean"]) for a in after["without_retracted"]["arms"]] == [
        (a["arm"], 3, pytest.approx(mean(s[a["arm"]] for s in scores))) for a in before["arms"]
    ]
    text = studied.run("report", "helpdesk").out
    assert "leaked" in text and "Without what was retracted" in text


def test_nothing_is_left_of_a_campaign_that_is_retracted_whole(studied):
    studied.ok("retract", "helpdesk", "--reason", "wrong arena")
    assert studied.ok("list")[0]["status"] == "retracted"
    assert studied.ok("report", "helpdesk")["without_retracted"]["completed"] == 0
    again = studied.run("retract", "helpdesk", "--reason", "again", "--json")
    assert (again.code, again.rules) == (1, {"retraction.once"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("helpdesk", "--task", "test-0000"), "did you mean"),
        (("helpdesk", "--tasks", "blank"), "lists no task"),
        (("keys",), "not one campaign"),
        (("cell/",), "not one campaign"),
        ((8,), "is one event"),
    ],
)
def test_a_doubtful_request_signs_nothing(studied, arguments, cause):
    (studied.folder / "blank").write_text("\n")
    assert cause in studied.ok("retract", *arguments, "--reason", "x", code=2)["error"]
    assert studied.ok("log", "--stream", "notices") == []


def imported(space, rows, header="task,score"):
    (space.folder / "scores.csv").write_text("\n".join([header, *rows]) + "\n")
    return space.ok("import", "scores.csv")["id"]


def left(space, run):
    metrics = space.ok("report", run)["without_retracted"]["metrics"]
    return [(each["recomputed"], each["n"]) for each in metrics if each["name"] == "mean"]


def test_a_runs_report_gives_both_figures(space):
    run = imported(space, ["a,1", "b,1", "c,0", "d,1"])
    (space.folder / "bad").write_bytes("a\r\n\r\n b \r\n".encode("utf-16"))
    assert space.ok("retract", run, "--tasks", "bad", "--reason", "leaked")["tasks"] == ["a", "b"]
    assert space.ok("report", run)["metrics"][0]["recomputed"] == 0.75
    assert left(space, run) == [(0.5, 2)]
    space.ok("retract", run, "--reason", "all of it")
    assert left(space, run) == []


def test_retracted_tasks_leave_the_plan_and_are_not_missing(space):
    (space.folder / "s.csv").write_text("task,score\na,1\nb,0\nc,1\n")
    (space.folder / "ids").write_text("a\nb\nc\nd\ne\n")
    run = space.ok("import", "s.csv", "--tasks", "ids")["id"]
    space.ok("retract", run, "--task", "a", "--task", "e", "--reason", "x")
    metric = space.run("report", run, "--json").json["without_retracted"]["metrics"][0]
    assert (metric["planned"], metric["scored"], metric["missing"]) == (3, 2, 1)


def test_a_task_in_several_parts_must_be_named_exactly(space):
    rows = ["x,a,1", "x,b,0", "x,c,0", "y,a,1", "y,b,1", "y,c,0"]
    run = imported(space, rows, "model,task,score")
    assert "x/a, y/a" in space.ok("retract", run, "--task", "a", "--reason", "x", code=2)["error"]
    space.ok("retract", run, "--task", "x/a", "--task", "*/c", "--reason", "x")
    assert left(space, run) == [(0.0, 1), (1.0, 2)]


def test_more_tasks_than_one_event_holds(tmp_path):
    space = Workspace(tmp_path).init()
    names = [f"{'é' * 100}{number}" for number in range(300)]
    run = imported(space, [*(f"{name},0" for name in names), "kept,1"])
    (space.folder / "bad").write_text("\n".join(names))
    assert len(space.ok("retract", run, "--tasks", "bad", "--reason", "\x01" * 3000)["events"]) > 1
    assert left(space, run) == [(1.0, 1)]


@pytest.mark.parametrize("policy", [(), ("--common",), ("--missing-as-zero",)])
def test_compare_leaves_what_either_side_retracted_out_of_both(space, policy):
    first = imported(space, ["a,0", "b,0", "c,1", "d,0"])
    second = imported(space, ["a,1", "b,1", "c,0", "d,1"])
    recorded = space.ok("compare", first, second, *policy)
    assert (recorded["n"], recorded["difference"], recorded["with_retracted"]) == (4, 0.5, None)
    space.ok("retract", first, "--task", "a", "--reason", "leaked")
    space.ok("retract", second, "--task", "b", "--reason", "leaked")
    result = space.run("compare", first, second, *policy, "--json")
    assert (result.code, result.rules) == (0, {"retraction.compared"})
    assert [result.json[key] for key in ("n", "only_a", "only_b", "difference")] == [2, 1, 1, 0]
    assert result.json["with_retracted"]["difference"] == 0.5
    assert space.ok("compare", first, "scores.csv", *policy)["n"] == 3
    space.ok("retract", second, "--reason", "wrong model")
    refused = space.run("compare", first, second, *policy, "--json")
    assert (refused.code, refused.rules) == (1, {"retraction.whole_run"})


def test_a_retracted_task_that_one_side_lacks_does_not_keep_two_runs_apart(space):
    first, second = imported(space, ["a,0", "b,0"]), imported(space, ["a,1", "b,0", "c,1"])
    space.ok("compare", first, second, code=1)
    space.ok("retract", second, "--task", "c", "--reason", "not in the test")
    compared = space.ok("compare", first, second)
    assert (compared["n"], compared["with_retracted"]) == (2, None)


def test_compare_minds_only_the_retractions_of_the_compared_systems(space):
    rows = [f"{system},{task},1" for system in "xyz" for task in "abc"]
    run = imported(space, rows, "model,task,score")
    space.ok("retract", run, "--task", "z/a", "--reason", "x")
    assert space.ok("compare", run, "--a", "x", "--b", "y", "--strict")["n"] == 3
    assert space.ok("compare", run, "--a", "x", "--b", "z")["n"] == 2
