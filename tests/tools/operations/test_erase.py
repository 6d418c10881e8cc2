import json
import random
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from evalledger.ledger.errors import StorageError
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.rules.erasures import AttachmentErased, Erasures
from evalledger.ledger.store import cache, sqlite_reader
from evalledger.ledger.store.sqlite import SqliteStore
from evalledger.ledger.write.writer import EventDraft
from support.forger import Forger
from support.receipts import grant


def holding(space, needle):
    files = [*space.folder.glob("evalledger.db*"), *(space.folder / "home").rglob("*")]
    return [each.name for each in files if each.is_file() and needle in each.read_bytes()]


def attach(space, *contents):
    files = [Attachment.erasable(each) for each in contents]
    with space.writing() as writer:
        for each in files:
            writer.append(EventDraft("keys", grant(), attachments={"text": each}))
    return files


def test_erased_text_is_nowhere_and_figures_and_old_receipts_stand(studied):
    query = json.loads(studied.ok("show", 6, "--attachment", "state")["content"])["state"]["query"]
    before = studied.ok("report", "helpdesk")["arms"]
    studied.ok("receipt", studied.cells["test-0000a"], "-o", "old")
    assert holding(studied, query.encode())
    erased = studied.ok("erase", "--containing", query, "--reason", "asked")
    assert len(erased["events"]) == len(erased["attachments"]) >= 2
    assert not holding(studied, query.encode())
    audit = studied.run("audit", "--json")
    assert (audit.code, audit.rules) == (0, {"attachment.erased"})
    assert studied.ok("report", "helpdesk")["arms"] == before
    studied.ok("verify", "old", "--strict")
    for options, last in (((), "checkpoint.built"), (("--erasable",), "attachment.erased")):
        studied.ok("receipt", 6, "-o", "new", *options)
        assert studied.ok("verify", "new")["events"][-1]["type"] == last
    assert "was erased at event" in studied.ok("show", 6, "--attachment", "state", code=2)["error"]


def test_no_copy_stays_in_split_pages_overflow_pages_or_the_log(space):
    draw = random.Random(1)
    sizes = [draw.choice([1, 5, 30, 90, 2000]) for _ in range(120)]
    # An open connection keeps the log from being deleted when ours closes.
    with closing(sqlite3.connect(space.ledger)) as other:
        other.execute("SELECT count(*) FROM events").fetchall()
        files = attach(
            space, *((b"kept.." if n % 3 else b"secret") * s for n, s in enumerate(sizes))
        )
        space.ok("erase", "--containing", "secret", "--reason", "asked")
        assert not holding(space, b"secret")
        assert not any(holding(space, each.stored[:32]) for each in files[::3])
    assert space.run("audit", "--json").rules == {"attachment.erased"}
    assert holding(space, files[1].stored[:32])


def test_it_clears_this_ledgers_cache_and_no_other(studied, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST", 10)
    studied.ok("export", "copy")
    studied.ok("report", "helpdesk", "--ledger", "copy")
    folder = studied.home.cache
    assert len(list(folder.glob("*.view"))) == 2
    (folder / f".{studied.fingerprint}.database.audit.00.partial").write_text("left by a crash")
    (other := folder / f"{'0' * 64}.database.audit").touch()
    (stuck := folder / f"{studied.fingerprint}.stuck").mkdir()
    assert "erase --finish" in studied.ok("erase", 6, "--reason", "asked", code=2)["error"]
    stuck.rmdir()
    studied.ok("erase", "--finish")
    assert list(folder.iterdir()) == [other]


def test_text_is_found_in_the_spellings_of_json(space):
    text = 'Zoë said "no"'
    spelled = [text, json.dumps(text), json.dumps(text, ensure_ascii=False)]
    spelled += [json.dumps(json.dumps(json.dumps(text))), r"\u005Ao\u00EB said \u0022no\u0022"]
    spelled += ["Zoe said no \\ \\u12"]
    files = attach(space, *(each.encode() for each in spelled))
    found = space.ok("erase", "--containing", text, "--reason", "x", "--dry-run")
    assert found["attachments"] == [each.name for each in files[:-1]]
    assert space.ok("audit")["findings"] == []


def test_it_says_where_the_text_stays(space):
    attach(space, b"to ada@example.org", b"from ada@example.org")
    with space.writing() as writer:
        config = {"config": Attachment.plain(b"owner: ada@example.org")}
        writer.append(EventDraft("keys", grant(holder="ada@example.org"), attachments=config))
    arguments = ("--containing", "ada@example.org", "--reason", "asked")
    assert [tuple(each.values()) for each in space.ok("erase", 3, *arguments)["remains"]] == [
        (4, "text", True),
        (5, None, False),
        (5, "config", False),
    ]
    stays = "stays in event 5, event 5's config, which cannot be erased"
    assert stays in space.run("erase", *arguments).out
    assert stays in space.ok("erase", *arguments, code=2)["error"]


def test_an_interrupted_erasure_is_reported_not_exported_and_finished_by_repeating_it(space):
    (file,) = attach(space, b"secret")
    with mock.patch.object(SqliteStore, "erase", side_effect=StorageError("disk full")):
        space.ok("erase", file.name, "--reason", "asked", code=2)
    assert space.run("audit", "--json").rules == {"erasure.done"}
    space.ok("export", "out")
    assert space.run("audit", "out", "--json").rules == {"attachment.erased"}
    assert space.ok("erase", file.name[:24], "--reason", "asked")["events"] == []
    assert not holding(space, b"secret")


def test_it_does_not_claim_success_while_a_reader_holds_the_old_pages(space, monkeypatch):
    (file,) = attach(space, b"secret")
    monkeypatch.setattr(sqlite_reader, "LOCK_SECONDS", 0.05)
    with closing(sqlite3.connect(space.ledger, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        refused = space.ok("erase", "--containing", "secret", "--reason", "asked", code=2)
    assert "may still hold" in refused["error"] and "evalledger erase --finish" in refused["error"]
    space.ok("erase", "--finish")
    assert not holding(space, b"secret") and not holding(space, file.stored[:32])


def test_a_subject_stands_for_its_cells_and_a_name_narrows_it(studied):
    def count(*arguments):
        return len(studied.ok("erase", *arguments, "--reason", "x", "--dry-run")["attachments"])

    assert count("helpdesk", "--name", "state") == 6 < count("helpdesk")
    assert count(studied.cells["test-0000a"], "--name", "state") == 1
    # An event's text takes the digests of the tasks along, which could confirm a guess at it.
    assert count(6) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "say what to erase"),
        (("helpdesk", "--containing", ""), "say what to erase"),
        ((3,), "no erasable attachment"),
        (("sha256:" + "0" * 64,), "plain attachment"),
        (("hmac-sha256:" + "0" * 64,), "there is no attachment"),
        (("--containing", "asked"), "reason quotes the text"),
    ],
)
def test_a_doubtful_request_erases_nothing(studied, arguments, cause):
    assert cause in studied.ok("erase", *arguments, "--reason", "asked", code=2)["error"]
    assert studied.ok("audit")["findings"] == []


def test_without_an_admin_key_nothing_is_removed(space):
    attach(space, b"secret")
    space.home.key_path(space.ok("key", "list")[0]["key"]).unlink()
    assert "admin key" in space.ok("erase", 3, "--reason", "x", code=2)["error"]
    assert space.ok("audit")["findings"] == []


def test_an_archive_without_the_text_is_inconclusive_and_says_so(studied):
    assert "inconclusive" in studied.run("export", "out", "--withhold-erasable").out
    assert [each.name for each in (studied.folder / "out/attachments").iterdir()] == ["sha256"]
    audit = studied.run("audit", "out", "--json")
    assert (audit.code, audit.rules) == (3, {"attachment.absent"})


def test_adding_an_erasure_leaves_earlier_states_as_they_were():
    states = [Erasures()]
    for number in range(40):
        states.append(states[-1].adding(str(number), number))
    for size, state in enumerate(states):
        assert list(state.items()) == [(str(number), number) for number in range(size)]


def test_the_forger_cannot_sign_an_erasure_and_keep_the_text_unremarked(space):
    (file,) = attach(space, b"secret")
    forger = Forger(space)
    forger.add("notices", AttachmentErased(attachment=file.name, reason="asked"))
    assert forger.rules() == {"erasure.done"}
