"""Campaigns whose work is done by a command."""

import json
import shutil
import signal
import sys
import time
from hashlib import sha256
from importlib.util import find_spec

import pytest

from support.forger import Forger
from support.harnesses import launched, results, small_harness, write_harness
from support.systems import CRITERION, NEW

FROM_BOTH_LAUNCHES = {("t0", 0): 1, ("t1", 0): 1, ("t2", 0): 2, ("t3", 0): 2}


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def endings(space):
    return [(e.data["ending"], e.data["exit_code"]) for e in Forger(space).all("launch.ended")]


def test_each_system_is_launched_once_and_recorded_with_its_output(space):
    write_harness(space)
    ran = space.ok("run")
    assert ran["cells"]["completed"] == 8
    assert ran["criteria"]["items"][0]["value"] == 0.5
    assert sorted(launched(space)) == [[NEW], ["old"]]
    recorded = {e.data["outputs"][0]["sha256"] for e in Forger(space).all("launch.ended")}
    files = space.folder.glob("evalledger-out/*/*/scores.csv")
    assert recorded == {sha256(each.read_bytes()).hexdigest() for each in files}
    assert "exited with code 0" in space.run("log").out
    assert "launch 1" in space.run("why", "quiz").out
    assert space.ok("audit")["verdict"] == space.ok("report", "quiz")["verdict"] == "passed"
    space.ok("run")
    assert len(launched(space)) == 2


def test_a_report_and_an_excerpt_show_every_launch(space):
    write_harness(space, "if launch == 1 and system == 'old': sys.exit(7)\nwrite(rows)")
    space.ok("run")
    assert "exited with code 7" in space.run("report", "quiz").out
    space.ok("export", "quiz.zip", "--only", "quiz")
    assert space.ok("audit", "quiz.zip")["verdict"] == "passed"
    assert "exited with code 7" in space.run("report", "quiz", "--ledger", "quiz.zip").out


def test_a_missed_mark_exits_with_4(space):
    write_harness(space, criteria=CRITERION.replace("0.5", "0.6"))
    assert space.ok("run", code=4)["criteria"]["outcome"] == "not_met"


def test_placeholders_are_filled_once_and_nothing_of_ours_is_passed(space):
    body = "assert not [n for n in os.environ if n.startswith('EVALLEDGER_')]; write(rows)"
    words = ["{trial}", "t={parameters.heat}", "{parameters.note}", '{"a": {b}}']
    write_harness(space, body, words, keys="trials = 2")
    assert space.ok("run", "--jobs", 2)["cells"]["completed"] == 16
    assert ["old", "1", "t=0.5", "a b; $HOME {out}", '{"a": {b}}'] in launched(space)
    assert [NEW, "0", "t=true", "", '{"a": {b}}'] in launched(space)
    assert len(launched(space)) == 4


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (41, 42), ("a", "b")])
def test_trials_come_from_the_file_without_the_placeholder(space, labels):
    rows = f"[f't{{n}},1,{{at}},{{t}}' for n in range(4) for at, t in enumerate({labels})]"
    write_harness(space, f"header += ',trial'; write({rows})", keys="trials = 2", criteria="")
    space.ok("run")
    assert all(trial == at for (_, trial), at in results(Forger(space), "latency").items())
    assert len(launched(space)) == 2


def test_preflight_and_a_gate_request_launch_nothing(space):
    write_harness(space, evaluation_keys="gated = true")
    assert "gated" in space.ok("run", code=1)["blockers"][0]
    assert '"harness.py", "{system}"' in space.run("gate", "request").out
    write_harness(space)
    space.ok("preflight")
    write_harness(space, program="no-such-harness")
    assert "no-such-harness" in space.ok("preflight", code=1)["blockers"][0]
    assert launched(space) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"{out}"]', '"out"]', "where to write"),
        ('"{out}"]', '"{out}", "{parameters.size}"]', "has no such parameter"),
        ("ids.txt", "absent.txt", "evaluation.tasks"),
    ],
)
def test_a_faulty_file_is_refused_before_anything_is_recorded(space, old, new, cause):
    path = write_harness(space).folder / "campaign.toml"
    path.write_text(path.read_text().replace(old, new))
    refused = space.run("run")
    assert (refused.code, cause in refused.err) == (2, True)


@pytest.mark.parametrize(("word", "code"), [("{model}", 1), ("{parameters.heat}", 0)])
def test_the_command_must_tell_the_systems_apart(space, word, code):
    plan = write_harness(space).folder / "campaign.toml"
    plan.write_text(plan.read_text().replace("{system}", word))
    ran = space.run("preflight")
    assert (ran.code, "the very same command" in ran.out) == (code, bool(code))


def test_a_command_that_writes_beside_its_folder_is_told_so(space):
    ran = write_harness(space, "out.with_suffix('.csv').write_text(header)").run("run")
    assert (ran.code, "it left {out} empty. That is a folder" in ran.out) == (3, True)


def test_repeated_rows_beside_another_table_count_once(space):
    body = "write(rows[:2] * 2); (out / 'rest.csv').write_text('\\n'.join([header, *rows[2:]]))"
    assert write_harness(space, body).ok("run")["cells"]["completed"] == 8
    assert len(launched(space)) == 2


@pytest.mark.parametrize("differs", [True, False])
def test_a_repeated_row_with_another_score_draws_a_warning(space, differs):
    again = "rows[0].rpartition(',')[0] + ',0.125'" if differs else "rows[0]"
    assert write_harness(space, f"write([*rows, {again}])").ok("run")["cells"]["completed"] == 8
    audited = space.run("audit", "--strict", "--json")
    assert (audited.code, "launch.unplanned" in audited.rules) == (int(differs), differs)


def test_the_script_is_part_of_the_plan(space):
    before = write_harness(space).ok("preflight")["id"]
    assert write_harness(space, "write(rows[:1])").ok("preflight")["id"] != before


@pytest.mark.parametrize(
    ("failure", "ending"),
    [
        ("write(rows[:2]); sys.exit(3)", ("exited", 3)),
        ("write([*rows[:2], 't2,1,0.'], ''); os.kill(os.getpid(), 9)", ("exited", -9)),
        ("write([*rows[:2], 't2,1,0.'], ''); sys.exit(137)", ("exited", 137)),
        ("write(rows[:2], ''); sys.exit(1)", ("exited", 1)),
    ],
)
def test_a_relaunch_fills_in_only_what_is_missing(space, failure, ending):
    write_harness(space, f"if launch == 1 and system == 'old': {failure}\nwrite(rows)")
    space.ok("run")
    assert results(Forger(space), "latency") == FROM_BOTH_LAUNCHES
    assert ending in endings(space)
    assert len(launched(space)) == 3


def test_a_failed_launch_keeps_the_results_above_its_torn_line(space):
    lines = "[json.dumps(dict(id=f't{n}', accuracy=1, latency=launch)) for n in range(3)]"
    torn = f"(out / 'r.jsonl').write_text('\\n'.join({lines})[:-9]); sys.exit(1)"
    write_harness(space, f"if launch == 1: {torn}\nwrite(rows)", criteria="")
    space.ok("run")
    assert results(Forger(space), "latency") == FROM_BOTH_LAUNCHES


def test_the_first_of_a_tasks_rows_counts(space):
    write_harness(space, "write([*rows, 't0,1,9'])", criteria="")
    space.ok("run")
    assert set(results(Forger(space), "latency").values()) == {1}


def test_a_command_that_gives_nothing_keeps_its_other_launches(space):
    write_harness(space, "if not Path('key').exists(): sys.exit(1)\nwrite(rows)")
    assert space.ok("run", code=3)["status"] == "open"
    assert len(launched(space)) == 2
    (space.folder / "key").touch()
    assert space.ok("run")["cells"]["completed"] == 8


def test_a_command_that_never_works_closes_with_its_last_launch(space):
    write_harness(space, "sys.exit(1)")
    assert "Stopped to save" in space.run("run").out
    last = space.run("run")
    assert (last.code, "is closed" in last.out, "Stopped" in last.out) == (3, True, False)


def test_a_harness_without_the_planned_trials_is_launched_only_once(space):
    ran = write_harness(space, keys="trials = 3\nmax_attempts = 8").run("run")
    assert (ran.code, "needs {trial}" in ran.out) == (3, True)
    assert len(launched(space)) == 1


@pytest.mark.parametrize("option", [("--concurrency", 4), ("--scheduler", "local")])
def test_options_for_single_cells_are_refused_with_an_alternative(space, option):
    refused = write_harness(space).run("run", *option)
    assert (refused.code, "--jobs N" in refused.err, launched(space)) == (2, True, [])


def test_a_command_runs_on_postgresql(team):
    write_harness(team, "write(rows[: 2 * launch])")
    assert team.ok("run", "--jobs", 2)["cells"]["completed"] == 8
    assert team.ok("report", "quiz")["verdict"] == "passed"


def test_a_launch_is_ended_when_its_time_is_up(space):
    keys = {"keys": "max_attempts = 1", "evaluation_keys": "timeout = 0.2"}
    write_harness(space, "time.sleep(60)", **keys)
    assert space.ok("run", "--jobs", 2, code=3)["cells"]["missing"] == 8
    assert endings(space) == [("timed_out", None)] * 2


def test_unplanned_tasks_are_refused_and_absent_ones_are_missing(space):
    write_harness(space, "write([*rows[:3], 'extra,1,1'])")
    ran = space.ok("run", code=3)
    assert ran["status"] == "closed"
    assert ran["cells"] == {"planned": 8, "completed": 6, "aborted": 0, "missing": 2}
    assert len(launched(space)) == 4
    assert "launch.unplanned" in Forger(space).rules()


def test_a_value_outside_its_range_is_no_result(space):
    write_harness(space, "write([*rows[:3], 't3,7,1'])", keys="max_attempts = 1")
    ran = space.run("run")
    assert (ran.code, "outside its declared range" in ran.out) == (3, True)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("header = 'task_id,f1,x'; write(rows)", "use those names under [metrics]"),
        ("write(['q' + row for row in rows])", "list the harness's own ids"),
    ],
)
def test_output_that_cannot_fit_stops_the_run_after_one_launch(space, body, advice):
    ran = write_harness(space, body).run("run")
    assert (ran.code, advice in ran.out) == (3, True), ran.out
    assert len(launched(space)) == 1


def test_a_file_that_changes_during_a_launch_voids_it(space):
    write_harness(space, "write(rows); Path('ids.txt').write_text('t1')")
    assert "ids.txt changed" in space.run("run").err
    forger = Forger(space)
    assert not forger.all("output.graded")
    assert "launch.unread" in forger.rules()


def test_shards_take_whole_launches(space):
    write_harness(space)
    assert space.ok("run", "--shard", "0/2", code=3)["cells"]["completed"] == 4
    assert space.ok("run", "--shard", "1/2")["status"] == "closed"
    assert len(launched(space)) == 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_ending_the_run_buys_no_second_answer(tmp_path, number):
    hang = "write(rows[:2]); Path('midway').touch(); time.sleep(60)"
    space = small_harness(tmp_path, body=f"if launch == 1 and system == 'old': {hang}\nwrite(rows)")
    with space.start("run") as process:
        wait_for(space.folder / "midway", process)
        process.send_signal(number)
        process.communicate()
    space.ok("run")
    assert results(Forger(space), "latency") == FROM_BOTH_LAUNCHES
    assert ("interrupted", None) in endings(space)


def test_a_launch_whose_folder_was_removed_is_warned_of(space):
    body = "if not Path('midway').exists(): Path('midway').touch(); time.sleep(60)\nwrite(rows)"
    with write_harness(space, body).start("run") as process:
        wait_for(space.folder / "midway", process)
        process.kill()
        process.communicate()
    shutil.rmtree(space.folder / "evalledger-out")
    space.ok("run")
    assert "launch.unread" in space.run("report", "quiz").out


INSPECT_TASK = """\
import anyio
from pathlib import Path
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes
from inspect_ai.solver import solver

@solver
def answer():
    async def solve(state, generate):
        if state.sample_id == "q2" and not Path("midway").exists():
            Path("midway").touch()
            await anyio.sleep(60)
        # Every answer of the first launch is wrong, and every later one is right.
        text = "yes" if Path("resumed").exists() else "no"
        state.output = ModelOutput.from_content(str(state.model), text)
        state.messages.append(state.output.message)
        return state
    return solve

@task
def quiz():
    samples = [Sample(f"secret question {n}", target="yes", id=f"q{n}") for n in range(4)]
    return Task(dataset=samples, solver=answer(), scorer=includes())
"""
INSPECT_CAMPAIGN = """\
study = "quiz"
trials = 2
systems = [{{ name = "mockllm/model" }}]
[evaluation]
command = {command}
tasks = "ids.txt"
gated = true
keep_text = true
[metrics]
accuracy = {{ range = [0, 1] }}
"""


@pytest.mark.skipif(not find_spec("inspect_ai"), reason="needs the inspect extra")
def test_an_inspect_task_runs_gated_and_anchored_and_survives_a_kill(space, outside):
    command = [sys.executable, "-m", "inspect_ai._cli.main", "eval", "quiz.py", "--epochs", "2"]
    command += ["--model", "{system}", "--log-dir", "{out}", "--log-buffer", "1"]
    command += ["--max-samples", "1", "--display", "none"]
    (space.folder / "quiz.py").write_text(INSPECT_TASK)
    (space.folder / "ids.txt").write_text("q0\nq1\nq2\nq3\n")
    (space.folder / "campaign.toml").write_text(
        INSPECT_CAMPAIGN.format(command=json.dumps(command))
    )
    space.env["XDG_DATA_HOME"] = str(space.folder / "data")
    outside.serve(space)
    space.ok("key", "grant", "approver", "--holder", "compliance")
    space.ok("gate", "request")
    space.ok("gate", "approve")
    with space.start("run") as process:
        wait_for(space.folder / "midway", process)
        process.kill()
        process.communicate()
    (space.folder / "resumed").touch()
    assert space.ok("run")["cells"]["completed"] == 8

    forger = Forger(space)
    scores = results(forger, "accuracy", "mockllm/model")
    assert scores["q0", 0] == scores["q1", 0] == 0
    assert scores["q2", 0] == scores["q3", 1] == 1
    assert endings(space) == [("interrupted", None), ("exited", 0)]
    assert all(e.refs["anchor"] and e.refs["approval"] for e in forger.all("launch.started"))
    assert "secret question" in str(forger.read(forger.find("output.recorded"), "transcript"))
    space.ok("erase", "--containing", "secret question", "--reason", "asked")
    assert space.ok("audit")["verdict"] == "passed"
