import json

import pytest

from evalledger.ledger.errors import InputError
from evalledger.ledger.write.writer import EventDraft
from support.counter import Counted, counting, refused


@pytest.mark.parametrize("note", ["x" * 33_000, 2**53, float("nan"), "\ud800", {1}])
def test_what_an_audit_could_not_read_is_never_signed(space, note):
    with counting(space) as writer:
        with pytest.raises(InputError, match="cannot be recorded"):
            writer.append(EventDraft("counter/a", Counted.model_construct(value=1, note=note)))
        assert writer.store.size() == 3


def test_a_rule_that_fails_or_cannot_read_refuses(space):
    with counting(space) as writer:
        assert refused(writer, EventDraft("counter/a", Counted(value=1, note="crash"))) == {
            "event.replay"
        }
        assert refused(writer, EventDraft("counter/a", Counted(value=1, note="read"))) == {
            "event.replay"
        }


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
