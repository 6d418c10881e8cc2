"""An arena as a program of its own, well behaved and not."""

import json
import signal
import sys

import pytest

from evalledger.domain.formats.agentinputlab.exchange import ResourceReceipt
from evalledger.tools.runners.campaign.arenas import arena_command
from evalledger.tools.runners.campaign.arenas.arena_command import ArenaCommand
from evalledger.tools.usercode import process
from support.processes import aborts, all_gone, noted, until

ARENA = """\
import json, os, sys, time

def note(pid):
    open(f"pid-{{pid}}", "w").close()

def hang():
    import signal
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.fork()
    note(os.getpid())
    time.sleep(600)

def say(text):
    print(text, flush=True)

results = {{
    "start": {{"protocol": 1}},
    "tasks": {{"tasks": [{{"id": "a", "query": "é" * {size}, "world": 1}}]}},
    "treat": {{"input": "x"}},
    "run": {{"success": 1}},
}}
assert not [name for name in os.environ if name.startswith("EVALLEDGER")]
for line in sys.stdin:
    request = json.loads(line)
    answer = {{"id": request["id"], "result": results[request["op"]]}}
    assert ("world" in request.get("task", {{}})) == (request["op"] == "run")
    if request["op"] == "{op}" and not os.path.exists("failed"):
        open("failed", "w").close()
        {fault}
    say(json.dumps(answer))
open("closed", "w").close()
"""


def write(space, fault="pass", op="run", keys="", size=1, command=None):
    (space.folder / "arena.py").write_text(ARENA.format(fault=fault, op=op, size=size), "utf-8")
    command = json.dumps(command or [sys.executable, "-S", "arena.py"])
    text = f'study = "s"\n[[arms]]\nid = "clarify"\n[arena]\ncommand = {command}\n{keys}'
    (space.folder / "campaign.toml").write_text(text)


def attached(space, name):
    with space.auditing() as audited:
        names = [e.attachments[name] for e in audited.events("cell/") if name in e.attachments]
        return [audited.context.read(each, json.loads) for each in names]


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(process, "_SECONDS_TO_TERMINATE", 0.2)


def test_each_run_has_a_receipt_of_what_was_measured(space):
    write(space, size=200_000)  # More than a pipe holds.
    assert space.ok("run")["status"] == "closed"
    assert (space.folder / "closed").exists()
    ((baseline, treatment),) = attached(space, "resources")
    for receipt in (baseline, treatment):
        assert receipt["wall_seconds"] > 0
        assert (receipt["exit_code"], receipt["accelerator_seconds"]) == (None, None)
        assert (receipt["peak_rss_bytes"] is not None) == (sys.platform == "linux")


@pytest.mark.parametrize(
    ("fault", "category", "cause"),
    [
        ("answer = {'id': answer['id'], 'error': 'no sk-EXAMPLEKEY'}", "arena_error", "<redacted>"),
        ("say('loading...')", "protocol", "print logs to stderr"),
        ("say('{')", "protocol", "answer to run"),
        ("answer['id'] = 0", "protocol", "has the id 0"),
        ("del answer['result']", "protocol", "either a result"),
        ("answer['result'] = {'sucess': 1}", "protocol", "did you mean success"),
        ("answer['result'] = {'success': float('nan')}", "protocol", "NaN"),
        ("while True: sys.stdout.write('x' * 999)", "protocol", "over 5,000 bytes"),
        ("sys.exit(7)", "crashed", "exited with code 7"),
        ("os.kill(os.getpid(), 9)", "crashed", "signal 9"),
    ],
)
def test_a_failure_costs_one_attempt_and_the_next_has_a_new_process(
    space, monkeypatch, fault, category, cause
):
    monkeypatch.setattr(arena_command, "MAX_LINE_BYTES", 5000)
    write(space, fault)
    assert space.ok("run")["cells"]["completed"] == 1
    (abort,) = aborts(space)
    assert abort.category == category
    assert cause in abort.message


@pytest.mark.parametrize("fault", ["hang()", "os.setsid(); hang()"])
def test_a_time_limit_ends_the_whole_group(space, fault):
    write(space, fault, keys="timeout = 3")
    space.ok("run")
    assert [each.category for each in aborts(space)] == ["timed_out"]
    assert len(noted(space)) == 2
    all_gone(space)
    receipt = ResourceReceipt.parse(attached(space, "detail")[0]["resources"][0], "the receipt")
    assert (receipt.timed_out, receipt.exit_code) == (True, -signal.SIGKILL)


def test_a_death_is_noticed_while_a_child_keeps_the_pipe_open(space):
    write(space, "os._exit(3) if (pid := os.fork()) and not note(pid) else time.sleep(600)")
    space.ok("run")
    assert "exited with code 3" in aborts(space)[0].message
    all_gone(space)


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_group_dies_with_a_runner_that_is_killed(space, jobs):
    write(space, "hang()")
    with space.start("run", "--jobs", jobs) as runner:
        until(lambda: len(noted(space)) == 2)
        runner.kill()
    all_gone(space)


def test_tasks_must_be_the_same_after_a_restart(space):
    write(space, "sys.exit(1)")
    code = (space.folder / "arena.py").read_text("utf-8")
    changing = code.replace('"world": 1', '"world": os.path.exists("failed")')
    (space.folder / "arena.py").write_text(changing, "utf-8")
    space.ok("run", code=3)
    assert "other tasks after a restart" in aborts(space)[1].message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"command": ["./absent"]}, "cannot start ./absent"),
        ({"command": ["a\0"]}, "arena.command[0]"),
        ({"keys": 'class = "a.py:A"'}, "give either class"),
        ({"keys": "timeout = 0"}, "arena.timeout"),
        ({"op": "start", "fault": "answer['result'] = {'protocol': 2}"}, "protocol"),
        ({"op": "start", "fault": "hang()", "keys": "startup_timeout = 0.2"}, "startup_timeout"),
        ({"op": "tasks", "fault": "answer['result']['tasks'][0]['id'] = 1"}, "tasks[0].id"),
    ],
)
def test_an_arena_that_cannot_start_is_explained(space, options, cause):
    write(space, **options)
    result = space.run("run")
    assert result.code == 2
    assert cause in result.err


def test_the_files_that_a_command_names_are_its_sources(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("run.sh", "node", "x.json", "sub/helper.py", "sub/__main__.py", "unused.py"):
        (tmp_path / name).write_text("")
    (tmp_path / "sub/main.py").write_text("import helper")

    def files(*command):
        return set(ArenaCommand(list(command), tmp_path, {}, 1, 1).files())

    assert files("./run.sh", "--data=x.json", "sub", "y" * 5000) == {"run.sh", "x.json"}
    assert files("node", "sub/main.py") == {"sub/main.py", "sub/helper.py"}
    assert files("python", "-m", "sub") == {"sub/__main__.py"}
