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
    other = imported(space, ["a,0", "b,0", "c,0", "d,0"])
    run = imported(space, ["a,1", "b,1", "c,0", "d,1"])
    (space.folder / "bad").write_bytes("a\r\n\r\n b \r\n".encode("utf-16"))
    assert space.ok("retract", run, "--tasks", "bad", "--reason", "leaked")["tasks"] == ["a", "b"]
    assert space.ok("report", run)["metrics"][0]["recomputed"] == 0.75
    assert left(space, run) == [(0.5, 2)]
    assert "retraction.compared" in space.run("compare", other, run, "--json").rules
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
