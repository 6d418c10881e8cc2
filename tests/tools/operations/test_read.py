import json
import subprocess
import sys

import pytest
from eventsourcing.system import Follower, NotificationLogReader

import evalledger
from evalledger.projections.render import flat_table
from evalledger.tools.operations.read import EvidenceError, InputError, open_ledger
from support.extras import optional
from support.manual import EXAMPLES, blocks
from support.reports import HOSTILE
from support.systems import NEW, small_comparison
from support.workspace import Workspace


def test_the_manuals_projection(reported, capsys):
    _, code = blocks("docs/notebooks.md", "python")
    with reported.entered():
        exec(code, {})
    assert len(code.splitlines()) <= 12
    assert capsys.readouterr().out == "[('clarify', 0), ('curate', 0)]\n"


def test_events_attachments_and_reports(reported):
    with open_ledger(reported.ledger, trust=reported.fingerprint, at=reported.then) as ledger:
        [event] = ledger.events("campaign/", type="campaign.registered")
        assert (event.role, event.data["cells"]) == ("operator", 12)
        assert json.loads(ledger.attachment(event, "plan"))["manifest"]["study_id"] == "sums"
        assert ledger.attachment(event, "nothing") is None
        # Apart from saying how far it reads, and what came later, it is the report made then.
        report = ledger.report("sums")
        assert "as of event" in report["standing"].pop(0)
        assert (
            report["findings"].pop()["rule"] == report["cautions"].pop()["rule"] == "report.later"
        )
        then = json.loads((reported.folder / "then.json").read_text())
        assert report.pop("summary")["context"] == then.pop("summary")["context"]
        assert report == then
    with pytest.raises(InputError, match="closed"):
        list(ledger.events())


def test_an_untrusted_ledger_opens_only_on_request(reported):
    with pytest.raises(EvidenceError, match=r"trust\.missing"), open_ledger(reported.ledger):
        pytest.fail("an untrusted ledger was opened")
    with open_ledger(reported.ledger, allow_inconclusive=True) as ledger:
        assert ledger.verdict == "inconclusive"


def test_the_manuals_table_and_follower(tmp_path):
    table, _ = blocks("docs/notebooks.md", "python")
    follower = (EXAMPLES / "follower.py").read_text("utf-8")
    space = Workspace(tmp_path)
    space.ok("init", "--example")
    file = space.folder / "campaign.toml"
    example = file.read_text()

    def printed(code):
        with space.entered():
            return subprocess.check_output([sys.executable, "-c", code], text=True).split()

    for tasks, total in ((1, "1"), (2, "3")):
        file.write_text(example.replace("tasks = 60", f"tasks = {tasks}"))
        space.ok("run")
        assert printed(follower) == [total]
    assert printed(table)[1] == "no_op"


def test_a_table_has_every_metric_and_tag_with_one_type_to_a_column(tmp_path):
    space = small_comparison(tmp_path)
    space.ok("run", "campaign.toml")
    with space.entered(), open_ledger() as ledger:
        cells, report = ledger.table("quiz", "cells"), ledger.report("quiz")
        with pytest.raises(InputError, match="did you mean cells"):
            ledger.table("quiz", "cels")
    for row in report["systems"]:
        own = [c[f"metrics.{row['metric']}"] for c in cells if c["system"] == row["system"]]
        assert sum(own) / len(own) == pytest.approx(row["mean"])
    assert {f"tags.{row['tag']}" for row in report["slices"]} <= cells[0].keys()
    assert report["slices"] and {each["system"] for each in cells} == {"old", NEW}
    assert {(each["verdict"], each["criteria"]) for each in cells} == {("passed", "met")}
    assert optional("pyarrow").table(cells).to_pydict() == cells.by_column()


def test_every_table_is_the_same_in_parquet(reported, tmp_path):
    pyarrow = optional("pyarrow.parquet")
    tables = {
        reported.first: ["arms", "cells", "attempts", "systems", "findings", "cautions"],
        reported.imported: ["metrics", "records"],
        None: ["subjects"],
    }
    with reported.entered(), open_ledger() as ledger:
        for subject, names in tables.items():
            for table in (ledger.table(subject, name) for name in names):
                read = pyarrow.parquet.read_table(pyarrow.BufferReader(table.as_parquet()))
                assert read.to_pylist() == list(table) != []
    path = tmp_path / "records.parquet"
    report = reported.ok("report", reported.imported, "-o", path, "--table", "records")
    written = pyarrow.parquet.read_table(path)
    assert set(HOSTILE) <= set(written["task"].to_pylist())
    assert json.loads(written.schema.metadata[b"evalledger"])["summary"] == report["summary"]


def test_without_pyarrow_nothing_is_written(reported, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    outputs = ["-o", tmp_path / "a.md", "-o", tmp_path / "a.parquet"]
    assert "evalledger[parquet]" in reported.ok("report", *outputs, code=2)["error"]
    assert not list(tmp_path.iterdir())


def test_a_retracted_record_is_marked(space):
    (space.folder / "scores.csv").write_text("task_id,score\nfirst,1\nsecond,0\n")
    run = space.ok("import", "scores.csv")["id"]
    space.ok("retract", run, "--task", "second", "--reason", "its key was wrong")
    with space.entered(), open_ledger() as ledger:
        assert ledger.table(run, "records").by_column()["retracted"] == [False, True]


@pytest.mark.parametrize(
    ("values", "column"),
    [
        ([1, None, 0.5], [1.0, None, 0.5]),
        (["Infinity", 2.0], [float("inf"), 2.0]),
        (["Infinity"], ["Infinity"]),
        ([2**70], [float(2**70)]),
        (["a", 1, True, ["b"]], ["a", "1", "true", '["b"]']),
    ],
)
def test_a_mixed_column_gets_one_type(values, column):
    made = flat_table._of_one_type(values)
    assert made == column and list(map(type, made)) == list(map(type, column))


class Collector(Follower):
    def policy(self, followed, processing):
        self.seen.append((followed.originator_id, followed.event))


@pytest.mark.parametrize("source", ["evalledger.db", "all.zip"])
def test_a_stock_follower_gets_each_verified_event_once(space, source):
    # The library's transcoder takes these two keys for its own.
    settings = {"_type_": "uuid_hex", "_data_": "no id"}
    with space.entered(), evalledger.record("quiz", range(12), settings=settings) as run:
        for task in range(12):
            run.result(task, 1)
    space.ok("export", "all.zip")
    follower = Collector()
    follower.seen = []
    for size in (3, None, None):
        with space.entered(), open_ledger(source, at=size) as ledger:
            log, events = ledger.notification_log(), list(ledger.events())
            follower.follow("ledger", log)
            follower.pull_and_process("ledger")
            assert follower.seen == [(each.stream, each) for each in events]
            ids = [each.id for each in NotificationLogReader(log, 2).read(start=2)]
            assert ids == list(range(2, len(events) + 1))
            assert [each.id for each in log.select(1, 10, stop=2)] == [1, 2]
            assert log.select(1, 1, topics=["another:Topic"]) == [] != log.select(1, 1)
    with pytest.raises(InputError, match="closed"):
        log.select(2, 1)
