import shutil

import pytest

from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.seal import Seal
from support.forger import Forger
from support.stores import roll_back
from support.workspace import Workspace

GRANT = ("key", "grant", "approver", "--holder", "someone")
RECOVER = ("recover", "--reason", "the disk failed")


def go_past_a_backup(space):
    space.ok("copy", "old.zip")
    space.ok(*GRANT)
    space.ok(*GRANT)
    space.ok("seal", "-o", "lost.seal")


@pytest.fixture
def recovered(space):
    go_past_a_backup(space)
    space.ledger.unlink()
    space.ok(*RECOVER, "old.zip")
    return space


def test_a_ledger_goes_on_from_an_older_state_and_every_audit_says_so(store, tmp_path):
    space = store.space
    go_past_a_backup(space)
    roll_back(store, 3)
    assert "evalledger recover" in space.ok(*GRANT, code=1)["error"]
    assert "evalledger recover" in " ".join(space.run("audit").out.split())
    done = space.ok(*RECOVER)
    assert ([each["size"] for each in done["lost"]], done["events"]) == ([5], [3])
    assert "nothing to record" in space.ok(*RECOVER, code=2)["error"]
    reviewer = Workspace(tmp_path / "reviewer")
    for number in range(2):  # First shorter than the lost seal, and then longer.
        space.ok("export", archive := space.folder / f"{number}.zip")
        audit = ("audit", archive, "--trust", space.fingerprint)
        [warning] = reviewer.ok(*audit)["findings"]
        assert warning["rule"] == "loss.declared" and "the disk failed" in warning["message"]
        since = reviewer.run(*audit, "--since", space.folder / "lost.seal", "--json")
        assert (since.code, since.rules) == (1, {"seal.since", "loss.declared"})
        space.ok(*GRANT)
        space.ok(*GRANT)
    assert space.ok("audit")["verdict"] == "passed"


def test_one_command_goes_on_from_an_archive(recovered):
    recovered.ok(*GRANT)
    assert recovered.run("audit", "--json").rules == {"loss.declared"}
    assert "exists already" in recovered.ok(*RECOVER, "old.zip", code=2)["error"]
    mistyped = recovered.ok(*RECOVER, "odl.zip", "--ledger", "new.db", code=2)
    assert "there is no backup at odl.zip" in mistyped["error"]


def test_a_second_recovery_from_the_same_backup_names_the_first_loss_again(recovered):
    def lost_after_going_back_to(backup):
        recovered.ledger.unlink()
        return [each["size"] for each in recovered.ok(*RECOVER, backup)["lost"]]

    assert lost_after_going_back_to("old.zip") == [4, 5]
    recovered.ok("copy", "newer.zip")
    recovered.ok(*GRANT)
    assert lost_after_going_back_to("newer.zip") == [6]
    assert len(recovered.ok("audit")["findings"]) == 3


def test_a_backup_that_was_put_in_the_ledgers_place_gets_advice_that_works(space):
    space.ok("copy", "backup.db")
    space.ok(*GRANT)
    shutil.copy(space.folder / "backup.db", space.ledger)
    assert "recover BACKUP --ledger NEW" in space.ok(*RECOVER, code=2)["error"]
    assert "first rename that" in space.ok(*RECOVER, "backup.db", code=2)["error"]
    space.ledger.rename(space.folder / "aside.db")
    space.ok(*RECOVER, "backup.db")


def test_the_log_that_a_killed_writer_left_is_named_when_it_is_in_the_way(space):
    space.ok("copy", "a.zip")
    (space.folder / "evalledger.db-wal").write_bytes(b"the last events")
    space.ledger.write_bytes(space.ledger.read_bytes()[:5000])
    assert "applies evalledger.db-wal" in space.ok("audit", code=1)["error"]
    space.ledger.unlink()
    refusal = space.ok("copy", "a.zip", "evalledger.db", "--restore", code=2)["error"]
    assert "remove it if that is lost" in refusal


def test_a_report_and_an_excerpt_show_the_loss_too(recovered):
    (recovered.folder / "s.csv").write_text("task,score\na,1\n")
    run = recovered.ok("import", "s.csv")["id"]
    assert "loss.declared" in {each["rule"] for each in recovered.ok("report", run)["cautions"]}
    recovered.ok("export", "excerpt.zip", "--only", run)
    audit = recovered.run("audit", "excerpt.zip", "--json")
    assert audit.code == 0 and "loss.declared" in audit.rules


def test_nothing_is_called_lost_while_the_newest_copy_is_in_its_place(space):
    shutil.copy(space.ledger, space.folder / "old.db")
    go_past_a_backup(space)
    space.ok(*RECOVER, "--ledger", "old.db", code=1)
    space.ok(*RECOVER, "old.zip", "--ledger", "new.db", code=1)
    assert not (space.folder / "new.db").exists()
    space.ok(*RECOVER, "--lost", "lost.seal", code=2)
    space.ok("audit", "--strict")


def test_a_colleague_goes_on_once_the_admin_has_recorded_their_seal(tmp_path):
    owner = Workspace(tmp_path / "owner").init()
    owner.ok("copy", "old.zip")
    owner.ok(*GRANT)
    colleague = Workspace(tmp_path / "colleague", str(owner.ledger))
    colleague.ok("trust", "add", owner.fingerprint)
    colleague.home.remember(owner.fingerprint, owner.home.remembered(owner.fingerprint))
    owner.ok(*GRANT)
    owner.ledger.unlink()
    owner.ok(*RECOVER, "old.zip")
    colleague.ok("audit", code=1)
    assert "admin key" in colleague.ok(*RECOVER, code=2)["error"]
    owner.ok(*RECOVER, "--lost", colleague.home.seal_path(owner.fingerprint))
    assert colleague.ok(*RECOVER)["events"] == []
    assert len(colleague.ok("audit")["findings"]) == 2


def test_the_seal_of_another_ledger_is_refused(space, tmp_path):
    Workspace(tmp_path / "other").init().ok("seal", "-o", space.folder / "other.seal")
    assert "is of the ledger" in space.ok(*RECOVER, "--lost", "other.seal", code=2)["error"]


def test_a_forged_record_of_a_loss_is_found(recovered):
    def errors(change):
        forger = Forger(recovered)
        change(forger, forger.find("history.lost"))
        return forger.errors()

    def name_a_seal_that_is_not_lost(forger, event):
        root = forger.audit().replay.root(3)
        event.data.update(size=3, root=root.hex())
        seal = Seal.sign(forger.origin, 3, root, forger.signers[forger.log_key])
        forger.attach(event, "seal", bytes(seal))

    def make_it_erasable(forger, event):
        erasable = Attachment.erasable((recovered.folder / "lost.seal").read_bytes())
        forger.files[erasable.name] = erasable.stored
        event.attachments["seal"] = erasable.name

    assert errors(lambda *_: None) == set()
    assert errors(name_a_seal_that_is_not_lost) == {"loss.real"}
    assert errors(make_it_erasable) == {"loss.seal"}
    assert errors(lambda _, event: event.data.update(size=4)) == {"loss.seal"}
    assert errors(lambda _, event: event.attachments.clear()) == {"loss.seal"}
    assert errors(lambda forger, event: forger.attach(event, "seal", b"?")) == {"loss.seal"}


def test_the_first_release_finds_a_recovered_ledger_inconclusive(recovered, first_release):
    assert first_release.audit(recovered, code=3)["verdict"] == "inconclusive"
