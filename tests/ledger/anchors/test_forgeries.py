"""A forger with every key edits a recorded anchor, or the history under it."""

import pytest

from evalledger.ledger.anchors.recorded import AnchorRecorded
from evalledger.ledger.audit.anchors import with_anchors
from evalledger.ledger.errors import RefusedError
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.format.signing import Signer
from evalledger.ledger.write.writer import EventDraft
from evalledger.tools.operations.anchors.settings import read_trust
from support.forger import Forger
from support.workspace import Workspace


@pytest.fixture(scope="module")
def owner(tmp_path_factory, outside):
    space = outside.serve(Workspace(tmp_path_factory.mktemp("owner")).init())
    space.ok("seal", "--anchor")
    return space


@pytest.fixture
def forger(owner):
    return Forger(owner)


@pytest.fixture
def event(forger):
    """The anchor, made sound again for the forger's spelling of the events before it."""
    event = forger.find("anchor.recorded")
    root = forger.audit().replay.root(3)
    event.data["root"] = root.hex()
    forger.attach(event, "seal", sealed(forger, 3, root))
    assert forger.errors() == set()
    return event


def sealed(forger, size, root, *, origin=None, key=None):
    key = key or forger.signers[forger.log_key]
    return bytes(Seal.sign(origin or forger.origin, size, root, key))


def reviewed(forger, outside):
    trust = read_trust(outside.policy, [outside.authority.root_file])
    audited = with_anchors(forger.audit(), trust)
    assert audited.anchors.attestations == ()
    return {finding.rule.id for finding in audited.findings}


def test_history_cannot_change_under_an_anchor(forger, outside):
    forger.find("key.granted").data["holder"] = "someone else"
    assert forger.errors() == {"anchor.history"}
    assert "anchor.required" in reviewed(forger, outside)


def test_old_answers_do_not_fit_a_new_seal(forger, outside):
    event = forger.find("anchor.recorded")
    cosignature = forger.files[event.attachments["seal"]].splitlines(keepends=True)[-1]
    forger.find("key.granted").data["holder"] = "someone else"
    root = forger.audit().replay.root(3)
    event.data["root"] = root.hex()
    forger.attach(event, "seal", sealed(forger, 3, root) + cosignature)
    assert forger.errors() == set()
    assert reviewed(forger, outside) == {"anchor.intact", "anchor.required"}


def test_an_anchor_cannot_cover_what_came_after_it(forger, event):
    forger.insert(event, before=forger.find("key.granted", nth=1))
    assert forger.errors() == {"anchor.history"}


def test_the_attached_seal_is_the_stated_one_and_the_logs_own(forger, event):
    root = bytes.fromhex(event.data["root"])
    for seal in (
        sealed(forger, 2, forger.audit().replay.root(2)),
        sealed(forger, 3, root, key=Signer.generate()),
        sealed(forger, 3, root, origin="another"),
        b"not a seal",
    ):
        forger.attach(event, "seal", seal)
        assert forger.errors() == {"anchor.seal"}
    del event.attachments["seal"]
    assert forger.errors() == {"anchor.seal"}


def test_an_anchor_has_outside_evidence_that_cannot_be_erased(forger, event):
    event.attachments["timestamp1"] = Attachment.erasable(b"").name
    assert forger.errors() == {"anchor.evidence"}
    del event.attachments["timestamp1"]
    assert forger.errors() == {"anchor.evidence"}


def test_an_absent_seal_is_inconclusive(forger, event, outside):
    del forger.files[event.attachments["seal"]]
    assert with_anchors(forger.audit(), read_trust(outside.policy, ())).verdict() == "inconclusive"


def test_the_writer_applies_the_same_rules(owner):
    with owner.writing() as writer, pytest.raises(RefusedError, match=r"anchor\.evidence"):
        seal = writer.seal()
        fact = AnchorRecorded(size=seal.size, root=seal.root.hex())
        writer.append(
            EventDraft("notices", fact, attachments={"seal": Attachment.plain(bytes(seal))})
        )
