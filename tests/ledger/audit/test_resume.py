"""An audit goes on from the cache only if nothing has changed, and prints the same either way."""

import shutil

import pytest

from benchmark.campaign import grow, start
from evalledger.ledger.audit.audit_pass import AuditPass
from evalledger.ledger.store import cache
from evalledger.tools.operations import caches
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
    space = built.copy(tmp_path / "space")
    space.size = space.ok("audit")["size"]
    [space.kept] = space.home.cache.iterdir()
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
    data = space.kept.read_bytes()
    if harm == "secret":
        (space.home.folder / "cache.secret").write_bytes(b"x" * 32)
    elif harm == "code":
        monkeypatch.setattr(caches, "code_version", lambda: b"another")
    elif harm == "folder":
        shutil.rmtree(space.home.cache)
        space.home.cache.write_text("a file is in the way")
    else:
        flipped = data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
        space.kept.write_bytes({"empty": b"", "cut": data[:-1], "flipped": flipped}[harm])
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
