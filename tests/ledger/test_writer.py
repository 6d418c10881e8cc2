import json
import random
import shutil
import subprocess
import sys

import pytest

from evalledger.ledger.attachments import Attachment
from evalledger.ledger.errors import EvidenceError, InputError, RefusedError
from evalledger.ledger.keys import KeyRevoked
from evalledger.ledger.leaf import sign_leaf
from evalledger.ledger.writer import Draft, Signed, body_for
from support import counter
from support.counter import COUNTERS, Counted, audited, count, counting


def refused(writer, draft):
    with pytest.raises(RefusedError) as refusal:
        writer.append(draft)
    return {each.rule.id for each in refusal.value.findings}


def test_a_batch_with_one_refused_event_stores_nothing(space):
    file = Attachment.plain(b"kept out")
    with counting(space) as writer:
        batch = [Draft("counter/a", Counted(value=n), {}, {"file": file}) for n in (1, 2, 4)]
        with pytest.raises(RefusedError, match="3 is due"):
            writer.decide(lambda _: batch)
        assert (writer.store.size(), writer.store.attachment(file.name)) == (3, None)
        assert [each.index for each in writer.decide(lambda _: batch[:2])] == [3, 4]


def test_what_a_decision_only_read_is_checked_again_under_the_lock(space):
    with counting(space) as first, counting(space) as second:
        calls = []

        def decision(_):
            if not calls:
                calls.append(count(second, "stop"))
            return [Draft("counter/a", Counted(value=1))]

        with pytest.raises(RefusedError, match="stopped"):
            first.decide(decision)


def test_a_key_revoked_while_its_holder_decides_signs_nothing(space):
    with counting(space) as first, counting(space) as second:
        runner = first.signer("runner")

        def decision(_):
            if second.store.size() == 3:
                second.append(
                    Draft("keys", KeyRevoked(key=runner.id, reason="", suspect_from=None))
                )
            return [Draft("counter/a", Counted(value=1), signer=runner)]

        with pytest.raises(RefusedError, match="revoked at event 3"):
            first.decide(decision)


def test_a_new_stream_under_a_prefix_that_was_read_is_a_conflict(space):
    with counting(space) as first, counting(space) as second:
        seen = []

        def decision(context):
            seen.append(len(context.under(COUNTERS, "counter/x/")))
            if len(seen) < 3:
                count(second, "x/1" if len(seen) == 1 else "elsewhere")
            return [Draft("counter/a", Counted(value=1))]

        event = first.decide(decision)[0]
        assert (seen, event.index, event.seen) == ([0, 1], 5, 4)
        assert count(first, "a").version == 2


@pytest.mark.parametrize("note", ["x" * 33_000, 2**53, float("nan"), "\ud800", {1}])
def test_what_an_audit_could_not_read_is_never_signed(space, note):
    with counting(space) as writer:
        with pytest.raises(InputError, match="cannot be recorded"):
            writer.append(Draft("counter/a", Counted.model_construct(value=1, note=note)))
        assert writer.store.size() == 3


def test_a_rule_that_fails_or_cannot_read_refuses(space):
    with counting(space) as writer:
        assert refused(writer, Draft("counter/a", Counted(value=1, note="crash"))) == {
            "event.replay"
        }
        assert refused(writer, Draft("counter/a", Counted(value=1, note="read"))) == {
            "event.replay"
        }


def test_an_event_signed_elsewhere_is_judged_and_taken_once(space):
    file = Attachment.erasable(b"text")
    draft = Draft("counter/a", Counted(value=1), {}, {"file": file})
    with counting(space) as writer:
        runner = writer.signer("runner")
        with writer.view() as view:
            leaf = sign_leaf(body_for(draft, view, view.size), runner)
        count(writer, "meanwhile")
        assert refused(writer, Signed(leaf)) == {"attachment.bytes"}
        assert writer.append(Signed(leaf, [file])).seen == 3
        assert "event.chain" in refused(writer, Signed(leaf, [file]))


def test_a_restored_backup_is_neither_appended_to_nor_passed(space, tmp_path):
    shutil.copy(space.ledger, tmp_path / "backup")
    with counting(space) as writer:
        count(writer, "a")
        writer.seal()
    shutil.copy(tmp_path / "backup", space.ledger)
    with counting(space) as writer, pytest.raises(EvidenceError, match="would fork"):
        count(writer, "a")
    assert space.run("audit", "--json").rules == {"seal.since"}


def start_counting(space, name, steps):
    command = [sys.executable, "-P", counter.__file__, space.ledger, space.home.folder, name]
    return subprocess.Popen([*command, str(steps)], stdout=subprocess.PIPE, text=True)


def test_writers_that_race_and_are_killed_lose_and_repeat_nothing(space):
    chance, acknowledged = random.Random(1), set()
    for _ in range(2):
        writers = [start_counting(space, name, 100_000) for name in "abc"]
        for process in writers:
            lines = [process.stdout.readline() for _ in range(chance.randint(5, 40))]
            process.kill()
            lines += process.communicate()[0].splitlines(keepends=True)
            acknowledged |= {line.strip() for line in lines if len(line) == 65}
    with counting(space) as writer:
        writer.seal()
    with audited(space) as result:
        assert (result.verdict(), result.findings) == ("passed", [])
        assert len(acknowledged) >= 30
        assert acknowledged <= {event.id for event in result.events("counter/")}


def test_securesystemslib_verifies_our_leaves(space):
    from securesystemslib.dsse import Envelope
    from securesystemslib.exceptions import VerificationError
    from securesystemslib.signer import SSlibKey

    with space.auditing() as result:
        keys = [
            SSlibKey(key_id, "ed25519", "ed25519", {"public": grant.key.raw.hex()})
            for key_id, grant in result.keys.grants.items()
        ]
        leaves = [raw for _, raw in result.leaves(range(result.count))]
    assert len(leaves) == 3
    for raw in leaves:
        envelope = Envelope.from_dict(json.loads(raw))
        assert len(envelope.verify(keys, 1)) == 1
        envelope.payload += b" "
        with pytest.raises(VerificationError):
            envelope.verify(keys, 1)
