"""An audit that processes share gives what one process gives."""

import multiprocessing
from functools import partial

import pytest

from evalledger.ledger.audit import audit_pass as walk
from evalledger.ledger.audit import run as audit
from evalledger.ledger.audit.audit_pass import AuditPass
from evalledger.ledger.audit.workers import AuditWorkers
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.leaf import sign_leaf
from evalledger.ledger.store.source import ReadSet
from evalledger.ledger.write.writer import EventDraft, body_for
from support.counter import Counted, audited, counting, reopen
from support.tamper import edit_body, execute


@pytest.fixture
def counted(space, monkeypatch):
    """Signed events of which most break a rule, one lacks its attachment, and one has another."""
    monkeypatch.setattr(audit, "_WORTH_WORKERS", 8)
    monkeypatch.setattr(audit, "PAGE", 8)
    with counting(space) as writer:
        runner = writer.signer("runner")
        for number in range(1, 82):
            text = Attachment.erasable(b"text")
            draft = EventDraft(
                f"counter/{number % 3}", Counted(value=number % 5), {}, {"text": text}
            )
            with writer.view() as view:
                leaf = sign_leaf(body_for(draft, view, view.size), runner)
            files = {40: [], 50: [Attachment(text.name, b"x" * 40)]}.get(number, [text])
            writer.store.append([leaf], files, ReadSet(view.size, (), ()))
        writer.seal()
    return space


def compare(space, monkeypatch, worker_reads=None, **options):
    """Let a worker run to its end first. Return how many pages each way the main process took."""
    taken = {"check": 0, "follow": 0}

    def spy(name, original, self, page):
        taken[name] += 1
        return original(self, page)

    def wait(_):
        for child in set(multiprocessing.active_children()) - others:
            child.join(120)

    others = set(multiprocessing.active_children())
    workers = AuditWorkers(1, partial(reopen, worker_reads or space.ledger))
    with audited(space, **options) as alone:
        for name in taken:
            method = partial(spy, name, getattr(AuditPass, name))
            monkeypatch.setattr(
                AuditPass, name, lambda self, page, method=method: method(self, page)
            )
        with audited(space, workers=workers, progress=wait, **options) as shared:
            assert shared.findings == alone.findings
            assert shared.replay.streams == alone.replay.streams
            assert shared.replay.stream_at == alone.replay.stream_at
            assert (shared.root, shared.keys) == (alone.root, alone.keys)
            assert shared.failed_streams == alone.failed_streams
    return taken, {finding.rule.id for finding in alone.findings}, alone.findings


def test_a_workers_findings_are_listed_and_counted_in_order(counted, monkeypatch):
    execute(counted.ledger, "UPDATE events SET topic = 'other' WHERE rowid = 60")
    taken, rules, findings = compare(counted, monkeypatch)
    assert taken == {"check": 3, "follow": 8}
    assert rules == {"counter.next", "attachment.absent", "attachment.bytes", "store.index"}
    assert sum(each.rule.id == "counter.next" for each in findings) == walk.LISTED_PER_RULE + 1


def test_workers_share_an_audit_of_the_past(counted, monkeypatch):
    taken, rules, _ = compare(counted, monkeypatch, until=45)
    assert taken["follow"] == 8
    assert "attachment.bytes" not in rules


def test_an_event_with_a_bad_signature_takes_no_effect_though_it_was_followed(counted, monkeypatch):
    edit_body(counted.ledger, 30, lambda body: body["data"].update(note="edited"))
    taken, rules, _ = compare(counted, monkeypatch)
    assert "event.signature" in rules
    assert taken["check"] > 11


def test_a_worker_that_read_other_rows_is_not_believed(counted, monkeypatch, tmp_path):
    sound = counted.copy(tmp_path / "sound")
    execute(counted.ledger, "UPDATE events SET topic = 'other' WHERE rowid = 60")
    taken, rules, _ = compare(counted, monkeypatch, sound.ledger)
    assert "store.index" in rules
    assert taken["follow"] == 8


def test_a_worker_that_cannot_open_the_ledger_is_not_missed(counted, monkeypatch, tmp_path):
    taken, _, _ = compare(counted, monkeypatch, tmp_path / "absent.db")
    assert taken == {"check": 11, "follow": 0}


def test_pages_that_a_worker_took_and_never_reported_are_checked(counted, monkeypatch):
    def lost(_):
        raise EOFError

    monkeypatch.setattr("multiprocessing.connection.Connection.recv", lost)
    monkeypatch.setattr("multiprocessing.connection.Connection.close", lambda _: None)
    taken, _, _ = compare(counted, monkeypatch)
    assert taken == {"check": 3 + 11, "follow": 8}
