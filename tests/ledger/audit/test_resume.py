"""An audit goes on from the cache only if nothing has changed, and prints the same either way."""

import gc
import shutil

import pytest

from benchmark.campaign import grow, start
from evalledger.ledger.audit import audit_pass, resume
from evalledger.ledger.audit.audit_pass import AuditPass
from evalledger.ledger.format.attachments import is_erasable
from evalledger.ledger.store import cache
from evalledger.tools.operations import caches
from support.stored_view import change_view, small_pages
from support.tamper import edit_body, execute
from support.workspace import Workspace

ERASABLE = "(SELECT min(name) FROM attachments WHERE name LIKE 'hmac%')"
PLAIN = "(SELECT min(name) FROM attachments WHERE name LIKE 'sha256%')"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("resume"))
    start(str(space.ledger), space.home, 200, tasks=3)
    return space


@pytest.fixture
def space(built, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST", 10)
    small_pages(monkeypatch)
    space = built.copy(tmp_path / "space")
    space.size = space.ok("audit")["size"]
    [space.kept] = space.home.cache.glob("*.view")
    return space


@pytest.fixture
def audit(monkeypatch):
    """Audit with and without the cache. Return the result, and how many events were checked."""
    checked, original = [], AuditPass.check
    monkeypatch.setattr(
        AuditPass, "check", lambda w, page: checked.extend(page) or original(w, page)
    )

    def run(space, *arguments):
        fresh = space.run("audit", *arguments, "--json", "--no-cache")
        checked.clear()
        assert space.run("audit", *arguments, "--json") == fresh
        return fresh, len(checked)

    return run


def test_only_new_events_are_checked(space, audit):
    assert audit(space)[1] == 0
    grow(str(space.ledger), space.home, space.size + 18)
    result, checked = audit(space)
    assert (result.code, result.json["size"], checked) == (0, space.size + 18, 18)
    with space.auditing() as resumed, space.auditing(cached=False) as fresh:
        assert resumed.replay.streams == fresh.replay.streams
        assert list(resumed.events()) == list(fresh.events())


@pytest.mark.parametrize(
    ("statement", "rule"),
    [
        ("UPDATE events SET topic = 'other' WHERE rowid = 9", "store.index"),
        ("UPDATE events SET nodes = zeroblob(32) WHERE rowid = 10", "store.index"),
        ("UPDATE events SET originator_id = 'keys2' WHERE rowid = 2", "store.index"),
        ("DELETE FROM events WHERE rowid > 20", "seal.root"),
        (
            f"UPDATE attachments SET content = name WHERE name = {ERASABLE}",
            "attachment.bytes",
        ),
        (f"UPDATE attachments SET content = x'00' WHERE name = {PLAIN}", "attachment.bytes"),
        (f"DELETE FROM attachments WHERE name = {ERASABLE}", "attachment.absent"),
    ],
)
def test_a_change_to_old_bytes_is_found(space, audit, statement, rule):
    execute(space.ledger, statement)
    result, checked = audit(space)
    assert rule in result.rules
    assert checked >= 20


def test_an_old_leaf_that_was_edited_is_found(space, audit):
    edit_body(space.ledger, 12, lambda body: body.update(time="2020-01-01T00:00:00.000000Z"))
    assert "event.signature" in audit(space)[0].rules


def test_seals_and_trust_are_never_taken_from_the_cache(space, audit):
    result, checked = audit(space, "--trust", "0" * 64)
    assert ("trust.fingerprint" in result.rules, checked) == (True, 0)
    execute(space.ledger, "DELETE FROM seals")
    result, checked = audit(space)
    assert ("seal.tail" in result.rules, checked) == (True, 0)


def test_an_attachment_that_comes_back_is_checked(space, audit):
    [row] = execute(space.ledger, f"SELECT * FROM attachments WHERE name = {ERASABLE}")
    execute(space.ledger, f"DELETE FROM attachments WHERE name = {ERASABLE}")
    assert [audit(space)[1], audit(space)[1]] == [space.size, 0]
    execute(space.ledger, "INSERT INTO attachments VALUES (?, ?)", row)
    result, checked = audit(space)
    assert (result.code, checked) == (0, space.size)


def test_the_past_is_not_reported_from_a_later_cache(space):
    with space.auditing(until=20) as past, space.auditing(until=20, cached=False) as fresh:
        assert (past.count, past.replay.streams) == (20, fresh.replay.streams)


@pytest.mark.parametrize("harm", ["empty", "cut", "flipped", "secret", "code", "folder"])
def test_a_damaged_or_foreign_cache_is_ignored(space, audit, monkeypatch, harm):
    if harm == "secret":
        (space.home.folder / "cache.secret").write_bytes(b"x" * 32)
    elif harm == "code":
        monkeypatch.setattr(caches, "code_version", lambda: b"another")
    elif harm == "folder":
        shutil.rmtree(space.home.cache)
        space.home.cache.write_text("a file is in the way")
    else:
        gc.collect()  # This closes the view.
        data = space.kept.read_bytes()
        flipped = data.replace(b"campaign.registered", b"campaign.registereD")
        assert flipped != data
        assert list(space.home.cache.iterdir()) == [space.kept]
        space.kept.write_bytes({"empty": b"", "cut": data[:-5000], "flipped": flipped}[harm])
    result, checked = audit(space)
    assert (result.code, checked) == (0, space.size)


def test_no_cache_writes_nothing(space):
    shutil.rmtree(space.home.cache)
    space.ok("audit", "--no-cache")
    assert not space.home.cache.exists()


def test_an_archive_is_resumed_but_never_from_a_cache_inside_it(space, audit):
    archive = space.folder / "archive"
    space.ok("export", archive)
    assert [audit(space, archive)[1], audit(space, archive)[1]] == [space.size, 0]
    space.env["EVALLEDGER_HOME"] = str(shutil.copytree(space.home.folder, archive / "home"))
    assert audit(space, archive)[1] == space.size


@pytest.fixture
def read(monkeypatch):
    """Run a command. Return the result, and how many rows it checked or hashed again."""
    rows, original = [], audit_pass.row_bytes
    for module in (audit_pass, resume):
        monkeypatch.setattr(module, "row_bytes", lambda page: rows.extend(page) or original(page))

    def run(space, *arguments):
        rows.clear()
        return space.run(*arguments, "--json"), len(rows)

    return run


LOOKING = [("log", "-n", 5), ("log", "--type", "cell.*"), ("why", 20), ("why", 4, "--forward")]


@pytest.mark.parametrize("command", LOOKING, ids=str)
def test_a_command_that_looks_checks_only_what_is_new_and_says_so(space, read, command):
    grow(str(space.ledger), space.home, space.size + 18)
    (first, new), (second, none) = read(space, *command), read(space, *command)
    shutil.rmtree(space.home.cache)
    whole, every = read(space, *command)
    assert (new, none, every) == (18, 0, space.size + 18)
    assert first.json == second.json == whole.json
    assert "Every byte was last checked on 20" in first.err
    assert "last checked" not in whole.err


def test_an_edited_event_is_never_printed_from_the_view(space, read):
    edit_body(space.ledger, 20, lambda body: body.update(time="2020-01-01T00:00:00.000000Z"))
    assert read(space, "log", "-n", 2)[0].code == 0
    result, rows = read(space, "log", "--from", 19)
    assert (result.code, rows, "2020-01-01" in result.out) == (1, space.size, False)
    assert read(space, "log", "-n", 2)[0].code == 1


@pytest.mark.parametrize(
    "audit", [["audit"], ["audit", "--no-cache"], ["report", "helpdesk", "--at", 30]], ids=str
)
@pytest.mark.parametrize(
    ("harm", "code"), [("UPDATE attachments SET content = name", 1), ("DELETE FROM attachments", 3)]
)
def test_damage_that_an_audit_found_is_not_forgotten_by_the_next_look(space, audit, harm, code):
    execute(space.ledger, f"{harm} WHERE name = ?", [text_of(space, 10)])
    assert [space.run(*each).code for each in (["log"], audit, ["log"])] == [0, code, code]


def text_of(space, index):
    """Return the name of the first erasable attachment from this event on."""
    with space.auditing(cached=False) as audited:
        events = audited.events_at(range(index, audited.count))
        return next(n for each in events for n in each.attachments.values() if is_erasable(n))


def test_a_look_that_meets_an_edited_transcript_audits_everything(space):
    with space.auditing() as audited:
        task = next(audited.events("cell/")).fact.unit
    showing = ("show", "helpdesk", "--task", task)
    assert space.run(*showing).code == 0
    execute(space.ledger, "UPDATE attachments SET content = name WHERE name LIKE 'hmac%'")
    assert [space.run(*each).code for each in (showing, ["log"])] == [1, 1]


def test_no_check_is_remembered_that_lacked_an_old_attachment(space, audit):
    grow(str(space.ledger), space.home, space.size + 18)
    execute(space.ledger, "CREATE TABLE kept AS SELECT * FROM attachments")
    with space.auditing(cached=False) as audited:
        [registered] = audited.events("campaign/")
    execute(
        space.ledger, "DELETE FROM attachments WHERE name = ?", [registered.attachments["plan"]]
    )
    assert space.run("log").code == 3
    execute(space.ledger, "INSERT OR IGNORE INTO attachments SELECT * FROM kept")
    assert audit(space)[0].code == 0


def test_a_look_notices_what_another_user_erased_and_drops_the_old_view(space, read):
    gc.collect()  # This closes the view.
    before = space.kept.read_bytes()
    space.ok("erase", text_of(space, 10), "--reason", "asked")
    space.kept.write_bytes(before)
    change_view(space, "INSERT INTO records VALUES ('made from the text', '')")
    [listed] = read(space, "list")[0].json
    assert "attachment.erased" in [each["rule"] for each in listed["cautions"]]
    assert change_view(space, "SELECT 1 FROM records WHERE name = 'made from the text'") == []
    assert read(space, "list")[1] == 0


def test_a_view_that_could_not_be_deleted_vouches_for_nothing(space, read, monkeypatch):
    assert read(space, "log")[1] == 0
    # Taking the folder's permissions away would not stop a superuser.
    monkeypatch.setattr(resume.os, "access", lambda path, _: path != space.home.cache)
    assert read(space, "log")[1] == space.size


def test_a_servers_ledger_is_the_same_from_any_folder(space, monkeypatch):
    places = set()
    for folder in (space.folder, space.home.cache):
        monkeypatch.chdir(folder)
        places.add(caches.cache_for(space.home, "postgresql:///ledgers").location)
    assert len(places) == 1


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("DELETE FROM events WHERE rowid > 20", 1),
        ("UPDATE seals SET note = replace(CAST(note AS TEXT), 'evalledger', 'other')", 1),
        ("UPDATE seals SET note = 'x' WHERE size = (SELECT min(size) FROM seals)", 1),
        ("SELECT 1", 0),
    ],
)
def test_a_look_holds_the_view_to_the_ledgers_end_and_seals(space, read, statement, code):
    execute(space.ledger, statement)
    assert read(space, "log", "-n", 1)[0].code == code


def test_a_copy_is_hashed_whole_before_the_view_vouches_for_it(space, read):
    space.ok("copy", "backup.db")
    execute(space.folder / "backup.db", "UPDATE events SET topic = 'other' WHERE rowid = 9")
    assert read(space, "log", "-n", 1, "--ledger", "backup.db")[0].code == 1


def test_a_look_that_meets_a_damaged_page_audits_everything(space, read):
    expected = read(space, "why", 20)[0].json
    change_view(space, "UPDATE records SET content = 'x' WHERE instr(content, 'cell.started')")
    result, rows = read(space, "why", 20)
    assert (result.code, result.json, rows) == (0, expected, space.size)


def test_the_view_drops_the_pages_that_it_no_longer_needs(space):
    def counted():
        return change_view(space, "SELECT count(*) FROM records WHERE name LIKE 'audit of%'")

    for more in (18, 36):
        grow(str(space.ledger), space.home, space.size + more)
        space.ok("audit")
    assert counted() == [(1,)]
    assert change_view(space, "SELECT max(notification_id) FROM tracking") == [(space.size + 36,)]
