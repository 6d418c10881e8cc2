"""The ledger's own rules, against someone who holds every key."""

import pytest

from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.format.signing import Signer
from evalledger.ledger.rules.erasures import AttachmentErased
from evalledger.ledger.rules.keys import KeyGranted, KeyRevoked
from support.forger import Forger


@pytest.fixture
def forger(space):
    return Forger(space)


def grant(role="approver", signer=None):
    return KeyGranted(public_key=str((signer or Signer.generate()).public), role=role, holder="x")


def revocation(key, suspect_from=None):
    return KeyRevoked(key=key, reason="lost", suspect_from=suspect_from)


def test_an_untouched_history_passes_with_its_fingerprint(forger):
    assert forger.rules() == set()


def test_a_harmless_rewrite_passes_alone_and_fails_since_an_earlier_seal(space, forger):
    space.ok("seal", "-o", "kept")
    forger.find("key.granted").data["holder"] = "someone else"
    forger.write(space.folder / "forged")
    assert space.ok("audit", "forged")["verdict"] == "passed"
    caught = space.run("audit", "forged", "--since", "kept", "--json")
    assert (caught.code, caught.rules) == (1, {"seal.since"})


def test_a_cut_tail_under_a_new_seal_fails_since_an_earlier_seal(space, forger):
    kept = Seal.parse(space.ok("seal")["seal"].encode())
    forger.drop(forger.events[-1])
    assert forger.rules() == set()
    assert [each.rule.id for each in forger.audit(since=kept).findings] == ["seal.since"]


@pytest.mark.parametrize(
    ("override", "rule"),
    [
        ({"version": 9}, "event.chain"),
        ({"prev": None}, "event.chain"),
        ({"seen": {"size": 0, "root": "0" * 64}}, "event.seen"),
        ({"seen": {"size": 3, "root": "0" * 64}}, "event.seen"),
        ({"refs": {"on": ["0" * 64]}}, "event.refs"),
        ({"refs": {"on": ["no prefix"]}}, "event.form"),
        ({"origin": "other"}, "event.origin"),
        ({"version": 3.0}, "event.form"),
        ({"schema": True}, "event.form"),
        ({"time": "2027-13-05T09:30:00.000000Z"}, "event.form"),
        ({"more": 1}, "event.form"),
        ({"key": "0" * 64}, "event.form"),
        ({"data": {"n": 2**53}}, "event.form"),
        ({"data": {"n": float("nan")}}, "event.form"),
        ({"data": {"text": "x" * 40_000}}, "event.form"),
        ({"data": {}}, "event.data"),
        ({"stream": "elsewhere", "version": 1, "prev": None}, "event.data"),
    ],
)
def test_a_wrong_field_is_named(forger, override, rule):
    forger.events[-1].override = override
    assert forger.errors() == {rule}


def test_a_ledger_is_opened_once_and_first(forger):
    forger.repeat(forger.events[0])
    assert forger.errors() == {"keys.opened"}
    forger.drop(*forger.all("ledger.opened"))
    assert "keys.opened" in forger.errors()


def test_a_key_signs_only_between_its_grant_and_its_revocation(forger):
    second = Signer.generate()
    forger.signers[second.id] = second
    early, _, inside, _, late = (
        forger.add("keys", fact)
        for fact in (grant(), grant("admin", second), grant(), revocation(second.id), grant())
    )
    early.key = inside.key = late.key = second.id
    found = [(each.rule.id, each.index) for each in forger.audit().findings]
    assert found == [("event.key", 3), ("event.key", 7)]


def test_an_event_in_the_wrong_role_takes_no_effect(forger):
    intruder = Signer.generate()
    forger.add("keys", grant("admin", intruder), role="operator")
    audited = forger.audit()
    assert [each.rule.id for each in audited.findings] == ["event.role"]
    assert intruder.id not in audited.keys.grants


def test_only_a_valid_key_is_revoked(forger):
    forger.add("keys", revocation(forger.key_of("runner")))
    assert forger.rules() == set()
    forger.add("keys", revocation(forger.key_of("runner")))
    forger.add("keys", revocation("0" * 64))
    assert [each.rule.id for each in forger.audit().findings] == ["keys.revocable"] * 2


def test_a_role_from_the_future_is_inconclusive(forger):
    forger.add("keys", grant("notary"))
    assert (forger.rules(), forger.audit().verdict()) == ({"keys.unknown_role"}, "inconclusive")


def test_suspicion_reaches_the_keys_that_a_suspect_key_granted(forger):
    stolen, planted = Signer.generate(), Signer.generate()
    forger.signers |= {stolen.id: stolen, planted.id: planted}
    forger.add("keys", grant("admin", stolen))
    forger.add("keys", grant()).key = stolen.id
    forger.add("keys", grant("admin", planted)).key = stolen.id
    forger.add("keys", grant()).key = planted.id
    forger.add("keys", revocation(stolen.id, suspect_from=5))
    audited = forger.audit()
    found = [(each.rule.id, each.index) for each in audited.findings]
    assert found == [("keys.suspect", 5), ("keys.suspect", 6)]
    assert (audited.verdict(), audited.verdict(strict=True)) == ("passed", "failed")


@pytest.mark.parametrize("make", [Attachment.plain, Attachment.erasable])
def test_an_attachment_is_present_wrong_absent_or_erased(forger, make):
    attachment = make(b"text")
    forger.events[-1].attachments["note"] = attachment.name
    forger.files[attachment.name] = attachment.stored
    assert forger.rules() == set()
    forger.files[attachment.name] += b"!"
    assert forger.errors() == {"attachment.bytes"}
    del forger.files[attachment.name]
    assert (forger.rules(), forger.audit().verdict()) == ({"attachment.absent"}, "inconclusive")
    forger.add("notices", AttachmentErased(attachment=attachment.name, reason="asked"))
    if make == Attachment.plain:
        assert forger.errors() == {"erasure.erasable"}
    else:
        assert (forger.rules(), forger.audit().verdict()) == ({"attachment.erased"}, "passed")


def test_many_findings_of_one_rule_are_counted(forger):
    for _ in range(60):
        forger.add("keys", grant(), role="runner")
    findings = forger.audit().findings
    assert len(findings) == 51
    assert "10 more" in findings[-1].message
