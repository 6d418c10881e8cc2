from contextlib import closing
from itertools import pairwise

import pytest

from evalledger.ledger.errors import StorageError
from evalledger.tools.operations import copying
from evalledger.tools.operations.locations import exists, open_source
from support.campaigns import write_campaign
from support.manual import follow
from support.postgres import PASSWORD
from support.shared import data
from support.stores import edit_body
from support.workspace import Workspace

GRANT = ("key", "grant", "approver", "--holder", "someone")


def grant(space, ledger=None):
    """Record one event, and return the result."""
    return space.run(*GRANT, "--ledger", ledger or space.ledger)


def test_every_byte_survives_a_tour_of_all_the_forms(space, postgres):
    write_campaign(space, tasks=2).ok("run")
    space.ok("export", "first.zip")
    stops = [space.ledger, postgres.new_url(), "b.db", "c", postgres.new_url(), "last.zip"]
    for source, destination in pairwise(stops):
        copied = space.ok("copy", source, destination)
        assert (copied["fingerprint"], copied["live"]) == (space.fingerprint, False)
        assert PASSWORD not in str(copied)
        assert space.ok("audit", destination, "--strict")["root"] == copied["root"]
    assert (space.folder / "last.zip").read_bytes() == (space.folder / "first.zip").read_bytes()
    with closing(open_source(str(space.ledger))) as a, closing(open_source(stops[1])) as b:
        assert list(a.rows()) == list(b.rows()) and a.seals() == b.seals() and len(a.seals()) > 1


def test_a_copy_takes_no_events_and_the_source_goes_on(store):
    space, copy = store.space, store.elsewhere("copy")
    space.ok("copy", copy)
    refusal = grant(space, copy)
    assert refusal.code == 1 and "is a copy" in refusal.err
    assert "only the live" in space.run("copy", copy, store.elsewhere("x"), "--move").err
    assert "would be two" in space.run("copy", store.elsewhere("x"), "--restore").err
    assert "exists already" in space.run("copy", copy).err
    assert grant(space).code == 0


def test_after_a_move_only_the_destination_takes_events(store):
    space, there = store.space, store.elsewhere("there")
    assert "takes no events" in space.run("copy", "x.zip", "--move").err
    assert space.ok("copy", there, "--move")["live"]
    assert "has moved" in grant(space).err
    assert space.run("copy", store.elsewhere("again"), "--move").code == 2
    assert grant(space, there).code == 0
    assert space.ok("audit", there)["size"] == 4
    assert "has moved" in grant(space).err


def test_a_move_gives_way_to_a_writer(store, monkeypatch):
    space, there, fill = store.space, store.elsewhere("there"), copying._fill
    monkeypatch.setattr(copying, "_fill", lambda *given: (fill(*given), grant(space)))
    assert "still the live ledger" in space.run("copy", there, "--move").err
    assert not exists(there) and grant(space).code == 0
    assert space.ok("copy", there)["events"] == 5 < space.ok("audit")["size"]


def test_a_move_that_fails_at_the_last_step_leaves_none_live_and_says_so(space, monkeypatch):
    def full(*_):
        raise StorageError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("evalledger.ledger.store.files._place_new", full)
        assert "use --restore" in space.run("copy", "there.db", "--move").err
    assert grant(space).code == 1
    space.ok("copy", "there.db", "--restore")
    assert grant(space, "there.db").code == 0


def test_only_a_backup_that_extends_the_remembered_seal_is_restored(store, tmp_path):
    space, there = store.space, store.elsewhere("there")
    space.ok("copy", "old.zip")
    grant(space)
    space.ok("copy", "new.zip")
    assert space.run("copy", "old.zip", there, "--restore", "--json").rules == {"seal.since"}
    assert not exists(there)
    space.ok("copy", "new.zip", there, "--restore")
    assert grant(space, there).code == 0
    stranger = Workspace(tmp_path / "stranger")
    assert (
        "remember no seal"
        in stranger.run("copy", space.folder / "old.zip", "a.db", "--restore").out
    )


def test_what_is_not_sealed_goes_to_a_database_and_is_named_for_an_archive(store):
    space = store.space
    grant(space)
    store.tamper("DELETE FROM seals WHERE size = 4")
    assert space.ok("copy", "a.zip")["unsealed_left_out"] == 1
    assert space.ok("copy", there := store.elsewhere("b"))["events"] == 4
    assert space.run("audit", there, "--json").rules == {"seal.tail"}


@pytest.mark.parametrize("damage", ["event", "attachment"])
def test_a_damaged_ledger_is_not_copied(store, damage):
    space, there = store.space, store.elsewhere("there")
    if damage == "event":
        edit_body(store, 2, lambda body: body["data"].update(holder="another"))
    else:
        write_campaign(space, tasks=1).ok("run")
        store.tamper("UPDATE attachments SET content = ?", (b"other",))
    assert "damaged" in space.ok("copy", there, code=1)["error"]
    assert not exists(there) and not list(space.folder.glob(".*partial*"))


def test_another_implementations_archive_is_judged_alike_in_a_database(store):
    archive = data("ledger", "good")
    space, there = store.space, store.elsewhere("there")
    before = space.run("audit", archive, "--json").json
    space.ok("copy", archive, there)
    after = space.run("audit", there, "--json").json
    assert [after[k] for k in ("root", "findings")] == [before[k] for k in ("root", "findings")]


def test_anchors_that_no_event_records_are_named_when_left_out(space):
    space.ok("export", "archive")
    (space.folder / "archive/anchors").mkdir()
    (space.folder / "archive/anchors/3.seal").write_bytes(
        (space.folder / "archive/seal").read_bytes()
    )
    assert space.ok("copy", "archive", "a.db")["anchors_left_out"] == 1


def test_the_manuals_example(tmp_path, postgres):
    newcomer = Workspace(tmp_path)
    newcomer.env["URL"] = postgres.new_url()
    printed = follow("docs/teams.md", newcomer)
    assert "now the live ledger" in printed and "Passed" in printed and PASSWORD not in printed
