"""Running, resuming and reporting a campaign, as a user does."""

import random
import resource
import shutil
import signal

import pytest

from evalledger.ledger.store.archive import Archive
from support.campaigns import means, small_campaign, types, write_campaign
from support.workspace import Workspace

MEANS = {"no_op": (4, 0.5, None), "clarify": (4, 1.0, 0.5), "curate": (4, 0.25, -0.25)}
CELL = ["cell.started", "checkpoint.built", "payloads.locked", *["pair.recorded"] * 2]
LOG_RUNS = """\
if step == "run" and arm != "no_op":
    with open("runs", "a") as runs:
        runs.write(f"{task.id} {arm}\\n")
"""


def test_a_campaign_goes_from_preflight_to_its_close(space):
    campaign_id = write_campaign(space).ok("run")["id"]
    cells = [*CELL, "cell.completed"] * 4
    assert types(space)[3:] == [
        "preflight.passed",
        "campaign.registered",
        *cells,
        "campaign.closed",
    ]
    [listed] = space.ok("list")
    assert (listed["id"], listed["kind"], listed["status"]) == (campaign_id, "campaign", "closed")
    report = space.ok("report", "su", "--strict")
    assert means(report) == MEANS
    assert report["cells"] == {
        "planned": 4,
        "completed": 4,
        "aborted": 0,
        "missing": 0,
        "retried": 0,
    }
    assert [report["arms"][2][f"{each}_rate"] for each in ("win", "tie", "harm")] == [0, 0.75, 0.25]
    assert report["arms"][1]["interval"][0] < 0 < report["arms"][1]["interval"][1]
    size = space.ok("audit")["size"]
    assert space.ok("run")["completed_now"] == 0 and space.ok("audit")["events"] == size


def test_the_plan_is_sealed_and_the_start_is_durable_before_the_arena_runs(space):
    hook = """\
import sqlite3
seen = sqlite3.connect("evalledger.db")
assert seen.execute("SELECT max(size) FROM seals").fetchone() == (5,)
assert seen.execute("SELECT count(*) FROM events WHERE topic LIKE 'cell.started%'").fetchone()[0]
seen.close()"""
    assert write_campaign(space, tasks=1, hook=hook).ok("run")["aborted_now"] == 0


def test_text_stays_out_of_bodies_and_unchanged_in_erasable_attachments(space):
    write_campaign(space, tasks=1).ok("run")
    assert "password" not in space.run("log", "--json").out
    built = space.ok("log", "--type", "checkpoint.*")[0]
    assert built["attachments"]["state"].startswith("hmac-sha256:")
    shown = space.ok("show", built["id"][:10], "--attachment", "state")
    assert "password: please reset it" in shown["content"]


def test_the_host_composes_valid_success(space):
    hook = "return Outcome(0.8, 0.5, 0.25) if (step, arm) == ('run', 'clarify') else None"
    write_campaign(space, tasks=1, hook=hook).ok("run")
    assert means(space.ok("report", "sums"))["clarify"][1] == 0.8 * 0.5 * 0.75


def test_the_arena_gets_copies_and_treat_never_sees_the_world(space):
    hook = """\
assert task.context == [] and (task.world is None) == (step == "treat")
task.context.append("changed")"""
    assert write_campaign(space, hook=hook).ok("run")["aborted_now"] == 0


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        (
            "raise ValueError('bad key sk-abcdefgh12345')",
            "ValueError: bad key <redacted> (arena.py",
        ),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise ValueError('\\ud800\\x1b[2J')", "ud800"),
        ("return float('nan')", "success is nan"),
        ("return Outcome(1, metrics={'cost': float('inf')})", "cost is inf"),
        ("return 7", "outside 0 to 1"),
        ("return 'yes'", "return a number"),
        ("return Outcome(1, trace={1, 2})", "not plain JSON"),
        ("return Outcome(1, usage={'tokens': 1})", "tokens is not a known key"),
        ("return Outcome(1, metrics={'token': 1})", "credential"),
        ("return Outcome(1, metrics={str(n): n for n in range(3000)})", "limit is 32,768"),
        ("hook.n = getattr(hook, 'n', 0) + 1; return Outcome(1, trace=hook.n)", "cell.parity"),
    ],
)
def test_an_arena_that_fails_aborts_its_cell_on_the_record(space, hook, words):
    write_campaign(
        space, 2, f"if (step, task.id) == ('run', 't01'):\n    {hook}", "max_attempts = 2"
    )
    ran = space.run("run")
    assert ran.code == 3 and words in ran.out and "\x1b" not in ran.out
    report = space.ok("report", "sums")
    assert (report["status"], report["cells"]["completed"], report["cells"]["aborted"]) == (
        "closed",
        1,
        1,
    )
    assert [each["attempt"] for each in report["attempts"]] == [1, 2]
    assert [each["rule"] for each in report["findings"]] == ["campaign.lost_cells"]
    assert b"abcdefgh12345" not in space.ledger.read_bytes()


def test_an_arena_that_is_down_does_not_use_up_the_attempts(space):
    hook = "import os\nif os.path.exists('down'): raise OSError('no route')"
    (write_campaign(space, 12, hook).folder / "down").touch()
    assert space.ok("run", code=3)["cells"] == {
        "planned": 12,
        "completed": 0,
        "aborted": 10,
        "missing": 2,
    }
    assert space.run("audit", "--json").rules == {"campaign.unfinished"}
    (space.folder / "down").unlink()
    assert space.ok("run")["status"] == "closed"
    report = space.ok("report", "sums")
    assert (report["cells"]["retried"], report["arms"][0]["first_attempts"]["n"]) == (10, 2)


@pytest.mark.parametrize(("tasks", "first_down", "completed"), [(2, "t00", 0), (8, "t04", 4)])
def test_a_short_outage_does_not_close_the_campaign(space, tasks, first_down, completed):
    hook = f"import os\nif os.path.exists('down') and task.id >= '{first_down}': raise OSError"
    (write_campaign(space, tasks, hook).folder / "down").touch()
    ran = space.ok("run", code=3)
    assert (ran["status"], ran["completed_now"], ran["aborted_now"]) == (
        "open",
        completed,
        tasks - completed,
    )
    (space.folder / "down").unlink()
    assert space.ok("run")["cells"]["completed"] == tasks


def test_code_that_is_found_through_sys_path_is_part_of_the_plan(space):
    arena = write_campaign(space).folder / "arena.py"
    arena.write_text("import sys; sys.path.insert(0, 'src'); import agent\n" + arena.read_text())
    (space.folder / "src").mkdir()
    (space.folder / "src" / "agent.py").write_text("A = 1\n")
    assert space.start("run", "--shard", "0/2").wait() == 0
    (space.folder / "src" / "agent.py").write_text("A = 22\n")
    assert "the file src/agent.py" in space.start("run").communicate()[1]


def test_costs_whose_sum_overflows_still_have_a_mean(space):
    write_campaign(space, hook="return Outcome(1, usage={'cost_usd': 1.7e308})").ok("run")
    assert space.ok("report", "sums")["arms"][0]["cost_usd"] == 1.7e308


def test_measured_parity_pairs_each_treatment_with_its_own_baseline(space):
    hook = """\
if (step, arm) == ("run", "no_op"):
    hook.n = getattr(hook, "n", 0) + 1
    return hook.n % 2"""
    write_campaign(space, hook=hook, keys='parity = "measured"').ok("run")
    report = space.ok("report", "sums")
    assert means(report) == {
        "no_op": (4, 0.5, None),
        "clarify": (4, 1, 0),
        "curate": (4, 0.25, 0.25),
    }
    assert [arm["baseline_mean"] for arm in report["arms"]] == [None, 1, 0]
    lines = [line.split()[:5] for line in space.run("report", "sums").out.splitlines()]
    assert ["clarify", "4", "1.000", "1.000", "+0.000"] in lines
    assert ["curate", "4", "0.250", "0.000", "+0.250"] in lines
    assert (report["parity"]["differing"], report["parity"]["noise"]) == (
        4,
        pytest.approx(0.5**0.5),
    )


def test_one_treatment_never_tests_parity(space):
    path = write_campaign(space).folder / "campaign.toml"
    path.write_text(path.read_text().removesuffix('[[arms]]\nid = "curate"\n'))
    space.ok("run")
    assert "parity was never tested" in space.run("report", "sums").out


def test_shards_add_up_to_one_campaign(space):
    assert write_campaign(space).ok("run", "--shard", "1/3")["status"] == "open"
    assert space.ok("report", "sums")["cells"]["missing"] == 3
    assert [space.ok("run", "--shard", f"{n}/3")["status"] for n in (0, 2)] == ["open", "closed"]
    assert means(space.ok("report", "sums")) == MEANS
    assert "count from 0" in space.run("run", "--shard", "3/3").err


def test_changed_code_is_named_and_needs_the_open_campaign_abandoned(space):
    (space.folder / "sums_helper.py").write_text("A = 1\n")
    first = write_campaign(space, hook="import sums_helper").ok("run", "--shard", "0/2")["id"]
    (space.folder / "sums_helper.py").write_text("A = 2\n")
    refused = space.run("run")
    assert refused.code == 1 and "the file sums_helper.py" in refused.err and first in refused.err
    assert space.ok("abandon", "sums", "--reason", "a bug")["id"] == first
    assert space.ok("run")["id"] != first
    assert [each["status"] for each in space.ok("list")] == ["abandoned", "closed"]
    assert space.run("audit", "--strict", "--json").rules == {
        "campaign.abandoned",
        "campaign.lost_cells",
        "tasks.related",
    }
    (space.folder / "sums_helper.py").write_text("A = 1\n")
    assert "was abandoned" in space.run("run").err
    assert space.run("abandon", first).code == 1


def test_a_file_that_changes_during_the_run_stops_it(space):
    write_campaign(space, hook="open('arena.py', 'a').write('# edited\\n')")
    result = space.run("run")
    assert result.code == 1 and "arena.py changed during the run" in result.err
    assert types(space, "--type", "cell.started") == ["cell.started"]


def test_a_report_is_the_same_later_from_an_archive_and_without_caches(space):
    def page(*options):
        assert space.run("report", "sums", "-o", "page.html", *options).code == 0
        return (space.folder / "page.html").read_bytes(), space.ok("report", "sums", *options)

    write_campaign(space, tasks=24).ok("run", "--shard", "0/2")
    then, size = page(), space.ok("seal")["size"]
    space.ok("run")
    now = page()
    earlier_page, earlier = page("--at", size)
    assert f"as of event {size} of ".encode() in earlier_page
    assert "as of event" in earlier["standing"].pop(0)
    assert now[1] != then[1] == earlier
    low, high = now[1]["arms"][1]["interval"]
    assert 0 < low < 0.5 < high < 1
    space.ok("export", "out.zip")
    for folder in ("cache", "seals"):
        shutil.rmtree(space.folder / "home" / folder, ignore_errors=True)
    assert page() == now == page("--ledger", "out.zip")
    # Four for each cell, and the digests of the tasks.
    assert len(Archive(space.folder / "out.zip").members("attachments/hmac-sha256")) == 24 * 4 + 1


def test_users_text_stays_text(space):
    hook = "raise ValueError('<script>alert(1)</script> [bold] \\x1b]0;x\\x07')"
    write_campaign(space, 1, hook).run("run")
    shown = space.run("report", "sums", "-o", "page.html").out
    assert "[bold]" in shown and "\x1b" not in shown
    assert "&lt;script&gt;" in (page := (space.folder / "page.html").read_text())
    assert "<script>alert" not in page


def test_what_the_arena_prints_does_not_spoil_the_json(space):
    write_campaign(space, 1, "import os; print('hello'); os.system('echo child')")
    out, err = space.start("run", "--json").communicate()
    assert out.startswith("{") and "hello" not in out and "hello" in err and "child" in err


@pytest.mark.parametrize("role", ["runner", "operator", "log"])
def test_a_missing_key_is_named_and_no_cell_runs(space, role):
    with write_campaign(space).writing() as writer:
        path = space.home.key_path(writer.signer(role).id)
    path.rename(space.folder / "away")
    result = space.run("run")
    assert result.code == 2 and f"{role} key" in result.err
    (space.folder / "away").rename(path)
    assert "cell.started" not in space.run("log").out
    assert space.ok("run")["status"] == "closed"


def test_ctrl_c_records_the_attempt_and_the_same_command_resumes(space):
    hook = (
        LOG_RUNS
        + """\
import os
if (step, task.id, arm) == ("run", "t01", "curate") and not os.path.exists("once"):
    open("once", "w").close()
    os.kill(os.getpid(), 2)"""
    )
    process = write_campaign(space, hook=hook).start(
        "run", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    _, err = process.communicate()
    assert process.returncode == 130 and "interrupted" in err and "Traceback" not in err
    assert space.ok("report", "sums")["attempts"][0]["category"] == "interrupted"
    space.ok("run")
    assert means(space.ok("report", "sums")) == MEANS
    assert (space.folder / "runs").read_text().count("t01 clarify") == 1


def test_a_full_disk_loses_nothing(space):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    process = write_campaign(space).start("run", preexec_fn=small_disk)
    _, err = process.communicate()
    assert process.returncode == 2 and "free space" in err and "Traceback" not in err
    assert space.ok("run")["status"] == "closed"
    assert means(space.ok("report", "sums", "--strict")) == MEANS


def test_a_campaign_killed_many_times_ends_as_an_undisturbed_one(tmp_path):
    # The process kills itself after a chosen number of calls, anywhere in our code or SQLite's.
    hook = (
        LOG_RUNS
        + """\
import os, sys
if "CALLS" in os.environ and not sys.getprofile():
    left = iter(range(int(os.environ["CALLS"])))
    sys.setprofile(lambda *_: next(left, None) is None and os.kill(os.getpid(), 9))"""
    )
    calm = small_campaign(tmp_path / "calm", tasks=14, hook=hook, keys="max_attempts = 20")
    rough = write_campaign(Workspace(tmp_path / "rough").init(), 14, hook, "max_attempts = 20")
    calm.ok("run")
    chance = random.Random(3)
    for _ in range(8):
        rough.env["CALLS"] = str(chance.randrange(25_000))
        assert rough.start("run").wait() == -9
    del rough.env["CALLS"]
    rough.ok("run")
    report = rough.ok("report", "sums")
    # A kill looks just like an arm that exits whenever it is about to lose.
    assert {each["rule"] for each in report["cautions"]} <= {"campaign.retries"}
    assert means(report) == means(calm.ok("report", "sums"))
    assert len(report["attempts"]) == len(types(rough, "--type", "cell.started")) - 14 >= 4
    assert len((rough.folder / "runs").read_text().splitlines()) <= 28 + len(report["attempts"])


def test_two_runners_share_a_campaign_and_run_no_pair_twice(space):
    write_campaign(space, 16, LOG_RUNS + "import time; time.sleep(0.01)")
    for process in [space.start("run"), space.start("run")]:
        assert process.wait() in (0, 3), process.communicate()
    report = space.ok("report", "sums", "--strict")
    assert (report["status"], report["attempts"]) == ("closed", [])
    assert len((space.folder / "runs").read_text().splitlines()) == 32
