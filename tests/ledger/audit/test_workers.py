"""An audit that processes share gives what one process gives."""

import multiprocessing
import os
import signal
import time
from collections import Counter
from functools import partial
from itertools import cycle
from pathlib import Path

import pytest

from evalledger.ledger.audit import lookahead, tally, workers
from evalledger.ledger.audit import run as audit
from evalledger.ledger.audit.audit_pass import AuditPass
from evalledger.ledger.audit.lookahead import Lookahead
from evalledger.ledger.audit.worker_processes import started_workers
from evalledger.ledger.audit.workers import AuditWorkers
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.leaf import sign_leaf
from evalledger.ledger.store.source import ReadSet
from evalledger.ledger.write.writer import EventDraft, body_for
from evalledger.tools.operations import ledgers
from support.counter import Counted, audited, counting, reopen
from support.stored_view import small_pages
from support.tamper import edit_body, execute
from support.workspace import Workspace

PAGES = 21


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Signed events of which most break a rule, one lacks its attachment, and one has another.

    One stream is long enough for each process to replay it, and the others' states are sent.
    """
    space = Workspace(tmp_path_factory.mktemp("workers")).init()
    with counting(space) as writer:
        runner = writer.signer("runner")
        for number in range(1, 162):
            text = Attachment.erasable(b"text")
            stream = "counter/long" if number % 2 else f"counter/{number % 3 + number // 40}"
            draft = EventDraft(stream, Counted(value=number % 5), {}, {"text": text})
            with writer.view() as view:
                leaf = sign_leaf(body_for(draft, view, view.size), runner)
            files = {40: [], 50: [Attachment(text.name, b"x" * 40)]}.get(number, [text])
            writer.store.append([leaf], files, ReadSet(view.size, (), ()))
        writer.seal()
    return space


@pytest.fixture
def counted(built, tmp_path, monkeypatch):
    share_small_pages(monkeypatch)
    return built.copy(tmp_path / "space")


def share_small_pages(monkeypatch):
    monkeypatch.setattr(audit, "_WORTH_WORKERS", 8)
    monkeypatch.setattr(audit, "PAGE", 8)
    small_pages(monkeypatch)


def count_pages(monkeypatch):
    """Count the pages that the main process checks in order, and those that it checks ahead."""
    taken = Counter(in_order=0, ahead=0)
    for name, owner in (("in_order", AuditPass), ("ahead", Lookahead)):

        def check(self, page, name=name, original=owner.check):
            taken[name] += 1
            return original(self, page)

        monkeypatch.setattr(owner, "check", check)
    return taken


def assert_same(shared, alone):
    assert shared.findings == alone.findings
    assert list(shared.placed()) == list(alone.placed())
    assert list(shared.replay.streams) == list(alone.replay.streams)
    for name in alone.replay.streams:
        assert shared.newest(name) == alone.newest(name)
    assert (shared.root, shared.keys) == (alone.root, alone.keys)
    assert shared.failed_streams == alone.failed_streams


def compare(space, monkeypatch, worker_reads=None, count=1, progress=None, **options):
    """Return how the main process took its pages, the rules that were broken, and the findings."""
    helpers = AuditWorkers(count, partial(reopen, worker_reads or space.ledger), patience=120)
    with audited(space, **options) as alone:
        taken = count_pages(monkeypatch)
        with audited(space, workers=helpers, progress=progress, **options) as shared:
            assert_same(shared, alone)
            assert shared.replay.streams == alone.replay.streams
    return taken, {finding.rule.id for finding in alone.findings}, alone.findings


@pytest.mark.parametrize("count", [1, 2])
def test_workers_findings_are_listed_and_counted_in_order(counted, monkeypatch, count):
    execute(counted.ledger, "UPDATE events SET topic = 'other' WHERE rowid = 60")
    taken, rules, findings = compare(counted, monkeypatch, count=count)
    assert taken == {"in_order": 1, "ahead": 0}
    assert rules == {"counter.next", "attachment.absent", "attachment.bytes", "store.index"}
    assert sum(each.rule.id == "counter.next" for each in findings) == tally.LISTED_PER_RULE + 1
    assert lookahead.LONGEST_SENT < 81


def test_the_main_process_checks_pages_ahead_while_workers_are_busy(counted, monkeypatch):
    turns = cycle([True, False])

    def every_other(self):
        return self._pool.workers[0] if next(turns) else None

    monkeypatch.setattr(workers._SharedPass, "_worker_for_next_page", every_other)
    taken, _, _ = compare(counted, monkeypatch)
    assert taken == {"in_order": 1, "ahead": (PAGES - 1) // 2}


def test_workers_share_an_audit_of_the_past(counted, monkeypatch):
    taken, rules, _ = compare(counted, monkeypatch, until=45)
    assert taken["in_order"] == 1 + 15
    assert "attachment.bytes" not in rules


@pytest.mark.parametrize(
    ("harm", "rule"),
    [
        (
            lambda db: edit_body(db, 30, lambda body: body["data"].update(note="x")),
            "event.signature",
        ),
        (lambda db: execute(db, "UPDATE events SET state = 'x' WHERE rowid = 31"), "event.form"),
        (
            lambda db: execute(db, "UPDATE events SET originator_id = 'x' WHERE rowid = 31"),
            "store.index",
        ),
    ],
    ids=["signature", "form", "stream"],
)
def test_pages_that_were_checked_on_a_false_assumption_are_checked_again(
    counted, monkeypatch, harm, rule
):
    harm(counted.ledger)
    taken, rules, _ = compare(counted, monkeypatch)
    assert rule in rules
    assert taken["in_order"] == PAGES - 2


def test_a_worker_that_cannot_open_the_ledger_is_not_missed(counted, monkeypatch, tmp_path):
    taken, _, _ = compare(counted, monkeypatch, tmp_path / "absent.db")
    assert taken == {"in_order": PAGES, "ahead": 0}


def test_ctrl_c_does_not_reach_a_worker_that_is_still_starting(counted, capfd):
    with started_workers(1, partial(reopen, counted.ledger)) as pool:
        [process] = multiprocessing.active_children()
        time.sleep(0.1)
        os.kill(process.pid, signal.SIGINT)
        assert pool.all_have_started(120)
        assert len(pool) == 1
    assert capfd.readouterr().err == ""
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_the_pages_of_a_worker_that_dies_are_checked(counted, monkeypatch):
    others = set(multiprocessing.active_children())

    def kill_midway(size):
        if size >= 40:
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
                child.join()

    taken, _, _ = compare(counted, monkeypatch, progress=kill_midway)
    assert 1 < taken["in_order"] < PAGES


def test_every_protocol_gives_the_same_findings_from_an_archive_in_shared_pages(monkeypatch):
    """The released ledger has every event type, changes of keys, and rules that read far."""
    [archive] = (Path(__file__).parents[2] / "released" / "0.1.0").glob("*.zip")
    share_small_pages(monkeypatch)
    monkeypatch.setattr(ledgers, "AuditWorkers", partial(AuditWorkers, patience=120))
    auditing = partial(ledgers.auditing, str(archive), ledgers.Home(), cached=False)
    with auditing() as alone:
        taken = count_pages(monkeypatch)
        with auditing(jobs=3) as shared:
            assert_same(shared, alone)
            assert 1 < taken["in_order"] < alone.count // 16
