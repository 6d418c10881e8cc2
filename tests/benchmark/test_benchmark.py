"""The benchmark runs, and small writes read little. Nothing here is timed."""

import json
import os
import subprocess
import sys

import pytest

from benchmark import audits, pages, reading, related
from benchmark.__main__ import app
from benchmark.audited import run_command
from benchmark.campaign import grow, start
from benchmark.lines import Line
from evalledger.ledger.format.leaf import Leaf
from support.shared import ROOT
from support.sizes import FULL
from support.tamper import edit_body
from support.workspace import Workspace

SIZES = ["--events=30", "--small=30", "--large=50", "--appends=12", "--rounds=1", "--tasks=1"]


def bench(folder, *arguments):
    command = [sys.executable, "-m", "benchmark", f"--folder={folder}", "--json"]
    done = subprocess.run(
        [*command, *SIZES, *arguments], capture_output=True, text=True, cwd=ROOT / "tests"
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)


def run_in_this_process(ledger, *arguments, wrapper=()):
    if wrapper:
        return run_command(ledger, *arguments, wrapper=wrapper)
    space = Workspace(ledger.home.folder.parent, ledger.location)
    result = space.run(*arguments)
    assert result.code == 0, result.err
    return result.out


@pytest.mark.skipif(
    not FULL and not os.environ.get("CI"),
    reason="the whole benchmark starts many processes, so it is tried only in CI or with FULL=1",
)
def test_the_benchmark_measures_every_line(tmp_path, monkeypatch, capsys):
    if not FULL:  # Some forty commands would each start Python, for times that nobody reads.
        for module in (audits, pages, reading, related):
            monkeypatch.setattr(module, "run_command", run_in_this_process)
    app([f"--folder={tmp_path}", "--json", *SIZES], standalone_mode=False)
    data = json.loads(capsys.readouterr().out)
    assert len({line["name"] for line in data["lines"]}) >= 24
    for line in data["lines"]:
        # MLflow is no part of the tests' installation.
        assert "MLflow" in line["baseline"] or line["ratio"] > 0, line


def test_the_benchmark_refuses_a_damaged_ledger(tmp_path, capsys):
    app([f"--folder={tmp_path}", "--json", *SIZES, "audit"], standalone_mode=False)
    assert all(line["ratio"] > 0 for line in json.loads(capsys.readouterr().out)["lines"])
    edit_body(tmp_path / "30/ledger.db", 12, lambda body: body.update(version=9))
    code, data = bench(tmp_path, "audit")
    assert (code, "delete its folder" in data["error"]) == (1, True)


def test_the_benchmark_leaves_no_schema_in_postgresql(tmp_path, postgres):
    _, data = bench(tmp_path, "appends", f"--postgres={postgres.url()}")
    assert sum("PostgreSQL" in line["name"] for line in data["lines"]) == 2
    with postgres.connect() as connection:
        left = connection.execute("SELECT 1 FROM pg_namespace WHERE nspname ~ '^bench_'")
        assert not left.fetchall()


@pytest.mark.parametrize(("bound", "met"), [("at least", False), ("at most", True)])
def test_a_line_is_judged_by_the_median_of_its_rounds_ratios(bound, met):
    line = Line("work", "baseline", "s", [(1, 4), (90, 1), (1, 2)], bound, 0.8)
    assert (line.ratio, line.met, "missed" in line.cells()[-1]) == (0.5, met, not met)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("long"))
    start(str(space.ledger), space.home, 100, tasks=2)
    grow(str(space.ledger), space.home, 100)
    return space, space.ok("log", "--type", "cell.completed")[0]["stream"]


@pytest.mark.parametrize(
    "command",
    [
        "key grant approver",
        "key rotate runner",
        "key revoke runner --reason lost",
        "abandon helpdesk",
        "retract helpdesk --reason wrong",
        "retract helpdesk --task test-0000a --reason leaked",
        "retract {stream} --reason flaky",
        "retract {cell} --reason flaky",
    ],
)
def test_a_small_write_reads_no_cell_but_the_one_that_it_names(
    long, command, tmp_path, monkeypatch
):
    space, stream = long[0].copy(tmp_path / "space"), long[1]
    read, parse = set(), Leaf.parse
    monkeypatch.setattr(Leaf, "parse", lambda raw: read.add(parse(raw).body.stream) or parse(raw))
    space.ok(*command.format(stream=stream, cell=stream.rpartition("/")[2]).split())
    assert "keys" in read
    assert {name for name in read if name.startswith("cell/")} <= {stream}


def test_a_retraction_of_a_damaged_stream_is_refused(long, tmp_path):
    space, stream = long[0].copy(tmp_path / "space"), long[1]
    edit_body(space.ledger, 8, lambda body: body.update(time="2020-01-01T00:00:00.000000Z"))
    assert "damaged" in space.ok("retract", stream, "--reason", "flaky", code=1)["error"]
