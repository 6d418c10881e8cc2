"""Files that a campaign's code reads are named, and may not change, even if undeclared."""

import sys

import pytest

from support.campaigns import types, write_campaign
from support.forger import Forger

READ = "open('key.txt').read()"


def reading(space, hook=READ, **options):
    (space.folder / "key.txt").write_text("one\n")
    return write_campaign(space, 2, hook, **options)


def warnings(space, *command):
    findings = space.ok(*command)["findings"]
    return [each["message"] for each in findings if each["rule"] == "files.undeclared"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_and_a_late_module_are_named_and_may_not_change_between_shards(space, jobs):
    sys.modules.pop("late_judge", None)
    (space.folder / "late_judge.py").write_text("A = 1\n")
    reading(space, f"{READ}; __import__('late_' + 'judge')")
    planned = space.ok("preflight")["id"]
    assert space.ok("run", "--shard", "0/2", "--jobs", jobs)["id"] == planned
    sys.modules.pop("late_judge", None)
    (space.folder / "key.txt").write_text("two\n")
    assert "key.txt changed" in space.ok("run", code=1)["error"]
    (space.folder / "key.txt").write_bytes(b"one\r\n")
    assert space.ok("run")["status"] == "closed"
    sys.modules.pop("late_judge", None)
    [message] = warnings(space, "audit")
    assert "key.txt, late_judge.py" in message and warnings(space, "report", "sums") == [message]
    space.ok("export", "one.zip", "--only", "sums")
    assert warnings(space, "audit", "--ledger", "one.zip") == [message]


def test_a_file_that_changes_midway_stops_the_run(space):
    reading(space, f"{READ}; import os; os.system('echo more >> key.txt')")
    assert "key.txt changed" in space.ok("run", code=1)["error"]
    assert types(space, "--type", "cell.completed") == []


def test_a_file_that_changes_after_the_request_for_approval_stops_the_run(space):
    reading(space, arena_keys="gated = true").ok("key", "grant", "approver")
    space.ok("gate", "request")
    space.ok("gate", "approve")
    (space.folder / "key.txt").write_text("two\n")
    assert "key.txt changed" in space.ok("run", code=1)["error"]
    assert types(space, "--type", "campaign.registered") == []


HONEST = """\
import os, pathlib
for name in ('key.txt', '.env', '.cache/x', 'env/pyvenv.cfg', 'home/note'):
    open(name).read()
open('log.txt', 'a').write('called')
open('log.txt').read()
os.system(f'echo {task.id} > {task.id}.out')
open(f'{task.id}.out').read()"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_declared_files_outputs_caches_and_environments_draw_no_warning(space, jobs):
    for name in (".env", ".cache/x", "env/pyvenv.cfg", "home/note"):
        (space.folder / name).parent.mkdir(exist_ok=True)
        (space.folder / name).write_text("x")
    reading(space, HONEST, arena_keys='files = ["key.txt"]').ok("run", "--jobs", jobs)
    assert space.ok("audit", "--strict")["findings"] == []
    assert types(space, "--type", "files.*") == []


def test_a_file_that_is_read_and_later_written_is_the_arenas_own(space):
    reading(space, f"{READ}\nif step == 'run': open('key.txt', 'w').write(task.id)").ok("run")
    assert space.ok("audit", "--strict")["findings"] == []


QUIZ = """\
from evalledger import Evaluation, Task

class Quiz(Evaluation):
    def tasks(self):
        return [Task(id=line, query=line) for line in open("tasks.txt").read().split()]

    async def solve(self, task, system, trial):
        return open("key.txt").read()

    def grade(self, task, output):
        return 1
"""


def test_an_evaluation_is_watched_too_and_its_list_of_tasks_draws_no_warning(space):
    reading(space)
    (space.folder / "quiz.py").write_text(QUIZ)
    (space.folder / "tasks.txt").write_text("a b")
    text = 'study = "quiz"\n[evaluation]\nclass = "quiz.py:Quiz"\n[[systems]]\nname = "one"\n'
    (space.folder / "campaign.toml").write_text(text)
    space.ok("run")
    [message] = warnings(space, "audit")
    assert "key.txt" in message and "tasks.txt" not in message


def test_a_forger_can_neither_change_a_noticed_file_nor_excuse_it_after_the_close(space):
    reading(space).ok("run")
    forger = Forger(space)
    assert not forger.errors()
    noticed = forger.find("files.noticed")
    noticed.data["files"].append({**noticed.data["files"][0], "sha256": "0" * 64})
    assert "files.same" in forger.errors()
    noticed.data["files"][1]["sha256"] = None
    forger.events.remove(noticed)
    forger.events.append(noticed)
    assert "files.in_time" in forger.errors()
