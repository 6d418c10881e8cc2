"""Good and damaged receipts, built without the code that makes ours."""

import base64
import json
from dataclasses import dataclass

from nacl.bindings import crypto_core_ed25519_add

from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.merkle import MerkleTree, leaf_hash, prove_inclusion
from evalledger.ledger.format.signing import PublicKey, Signer
from evalledger.ledger.rules.erasures import AttachmentErased
from evalledger.ledger.rules.keys import KeyGranted, KeyRevoked
from support.forger import Forger

NEUTRAL = b"\x01" + bytes(31)
ORDER_8 = bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")
GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493


def b64(data):
    return base64.b64encode(data).decode()


def receipt_of(leaves, seal, without=()):
    tree = MerkleTree()
    for leaf in leaves:
        tree.append(leaf_hash(leaf))
    entries = []
    for index, leaf in enumerate(leaves):
        path = "".join(b64(each) + "\n" for each in prove_inclusion(tree.node, index, tree.size))
        proof = f"c2sp.org/tlog-proof@v1\nindex {index}\n{path}\n{seal.decode()}"
        entries += [] if index in without else [{"leaf": leaf.decode(), "proof": proof}]
    return {"format": "evalledger.receipt/1", "entries": entries}


def grant(key=None, role="grader", holder="x"):
    return KeyGranted(public_key=str(key or Signer.generate().public), role=role, holder=holder)


def revocation(key, suspect_from=None):
    return KeyRevoked(key=key, reason="lost", suspect_from=suspect_from)


class Anyone:
    """Signs for the neutral element, which needs no secret."""

    public = PublicKey(NEUTRAL)
    id = public.id

    def sign(self, _):
        return NEUTRAL + bytes(32)


class Stretched:
    """Adds the group order to the scalar of each signature."""

    def __init__(self, signer):
        self.signer, self.id = signer, signer.id

    def sign(self, message):
        signature = self.signer.sign(message)
        scalar = int.from_bytes(signature[32:], "little") + GROUP_ORDER
        return signature[:32] + scalar.to_bytes(32, "little")


class Maker(Forger):
    """Events 0 to 2 are those of `init`, 3 grants a second admin, and 4 is a notice by that key."""

    def __init__(self, space):
        super().__init__(space)
        self.admin, self.second = self.key_of("admin"), Signer.generate()
        self.signers[self.second.id] = self.second
        self.text = Attachment.erasable(b"what a user typed")
        self.granted = self.add("keys", grant(self.second.public, "admin", "<b>\u202e</b>"))
        fact = AttachmentErased(attachment=Attachment.erasable(b"").name, reason="asked")
        self.notice = self.add("notices", fact, {"on": [self.granted.id, "cell/x/"]})
        self.notice.key, self.notice.attachments = self.second.id, {"text": self.text.name}

    def receipt(self, without=()):
        forged = self.forge()
        return receipt_of(forged.leaves, forged.seal, without)


@dataclass
class Case:
    build: object
    """Given a Maker, returns a receipt or its bytes; or edits the history and returns nothing."""
    verdict: str | None
    rules: set

    def content(self, space):
        maker = Maker(space)
        built = self.build(maker)
        built = built if isinstance(built, dict | bytes) else maker.receipt()
        return built if isinstance(built, bytes) else json.dumps(built).encode()


def edited(position, part, old, new):
    def build(maker):
        receipt = maker.receipt()
        entry = receipt["entries"][position]
        assert old in entry[part]
        entry[part] = entry[part].replace(old, new, 1)
        return receipt

    return build


def rearranged(*order):
    def build(maker):
        receipt = maker.receipt()
        return receipt | {"entries": [receipt["entries"][each] for each in order]}

    return build


def overridden(**fields):
    return lambda maker: maker.notice.override.update(fields)


def edited_leaf(maker):
    receipt = maker.receipt()
    payload = json.loads(receipt["entries"][4]["leaf"])["payload"]
    other = b64(base64.b64decode(payload).replace(b"asked", b"taken"))
    receipt["entries"][4]["leaf"] = receipt["entries"][4]["leaf"].replace(payload, other)
    return receipt


def swapped_proof(maker):
    receipt = maker.receipt()
    one, other = receipt["entries"][1:3]
    one["leaf"], other["leaf"] = other["leaf"], one["leaf"]
    return receipt


def two_forks(maker):
    receipt = maker.receipt()
    maker.notice.data["reason"] = "another"
    receipt["entries"][4] = maker.receipt()["entries"][4]
    return receipt


def another_ledger(maker):
    maker.events[0].time = "2020-01-01T00:00:00.000000Z"


def signed_by_anyone(maker):
    maker.signers[Anyone.id] = Anyone()
    maker.granted.data["public_key"], maker.notice.key = str(Anyone.public), Anyone.id


def impostor(maker):
    signer = Signer.generate()
    maker.second.sign = signer.sign


def stretched(maker):
    maker.signers[maker.second.id] = Stretched(maker.second)


def sealed_by_admin(maker):
    maker.log_key = maker.admin


def revoked_log_key(maker):
    maker.add("keys", grant(role="log"))
    maker.add("keys", revocation(maker.log_key))


def suspect_granter(maker):
    maker.add("keys", revocation(maker.admin, 3)).key = maker.second.id


def opened_again(maker):
    maker.repeat(maker.events[0])


def retraction(maker):
    event = maker.repeat(maker.notice)
    event.type, event.key = "result.retracted", maker.key_of("operator")
    event.data = {"stream": "run/x", "tasks": [], "reason": "leaked answers"}


def skipping(index, version):
    """A receipt with two notices, from which one event is left out."""

    def build(maker):
        retraction(maker)
        return maker.receipt(without=[index]) | {"format": f"evalledger.receipt/{version}"}

    return build


def with_file(content):
    return lambda m: m.receipt() | {"attachments": {m.text.name: b64(content(m.text.stored))}}


def mixed_order():
    return PublicKey(crypto_core_ed25519_add(Signer.generate().public.raw, ORDER_8))


def text_of(maker):
    return json.dumps(maker.receipt()).encode()


def passes(build, *rules):
    return Case(build, "passed", set(rules))


def fails(build, *rules):
    return Case(build, "failed", set(rules))


def unreadable(build):
    return Case(build, None, set())


CASES = {
    "whole": passes(lambda m: None),
    "keys alone": passes(lambda m: m.receipt(without={3, 4})),
    "extra line": passes(edited(1, "proof", "index", "extra AAAA\nindex")),
    "byte order mark": passes(lambda m: b"\xef\xbb\xbf" + text_of(m) + b"\r\n"),
    "attachment": passes(with_file(bytes)),
    "suspect": passes(lambda m: m.add("keys", revocation(m.second.id, 4)), "keys.suspect"),
    "suspect later": passes(lambda m: m.add("keys", revocation(m.second.id, 5))),
    "suspect granter": passes(suspect_granter, "keys.suspect"),
    "retracted": passes(retraction, "retraction.in_receipt"),
    "skips a notice": passes(skipping(4, "1.1"), "retraction.in_receipt"),
    "skips a notice in the first format": fails(skipping(4, "1"), "event.chain"),
    "skips a key event": fails(skipping(1, "1.1"), "event.chain", "event.key"),
    "unknown type": Case(overridden(type="thing.happened"), "inconclusive", {"event.unknown"}),
    "unknown schema": Case(overridden(schema=99), "inconclusive", {"event.unknown"}),
    "unknown role": Case(
        lambda m: m.add("keys", grant(role="king")), "inconclusive", {"keys.unknown_role"}
    ),
    "another ledger": fails(another_ledger, "trust.fingerprint"),
    "edited leaf": fails(edited_leaf, "receipt.proof"),
    "swapped proof": fails(swapped_proof, "receipt.proof"),
    "two forks": fails(two_forks, "receipt.one_seal"),
    "missing grant": fails(lambda m: m.receipt(without={3}), "event.key", "event.refs"),
    "gap in keys": fails(lambda m: m.receipt(without={1}), "event.chain"),
    "weak key": fails(signed_by_anyone, "keys.weak", "event.signature"),
    "order 8": fails(lambda m: m.add("keys", grant(PublicKey(ORDER_8))), "keys.weak"),
    "mixed order": fails(lambda m: m.add("keys", grant(mixed_order())), "keys.weak"),
    "no point": fails(lambda m: m.add("keys", grant(PublicKey(b"\x02" + bytes(31)))), "keys.weak"),
    "not reduced": fails(lambda m: m.add("keys", grant(PublicKey(b"\xff" * 32))), "keys.weak"),
    "impostor": fails(impostor, "event.signature"),
    "stretched scalar": fails(stretched, "event.signature"),
    "wrong role": fails(lambda m: m.sign_as(m.notice, "runner"), "event.role"),
    "wrong stream": fails(overridden(stream="keys/x"), "event.data"),
    "wrong data": fails(lambda m: m.add("keys", grant()).data.update(holder=1), "event.data"),
    "revoked signer": fails(
        lambda m: m.add("keys", revocation(m.second.id), before=m.notice), "event.key"
    ),
    "granted twice": fails(lambda m: m.add("keys", grant(m.second.public)), "keys.granted_once"),
    "never granted": fails(lambda m: m.add("keys", revocation("0" * 64)), "keys.revocable"),
    "last log key": fails(
        lambda m: m.add("keys", revocation(m.log_key)), "keys.last", "seal.signature"
    ),
    "opened again": fails(opened_again, "keys.opened"),
    "sealed by admin": fails(sealed_by_admin, "seal.signature"),
    "revoked log key": fails(revoked_log_key, "seal.signature"),
    "other origin": fails(overridden(origin="other"), "event.origin"),
    "saw the future": fails(overridden(seen={"size": 5, "root": "0" * 64}), "event.seen"),
    "saw another past": fails(overridden(seen={"size": 3, "root": "0" * 64}), "event.seen"),
    "float version": fails(overridden(version=1.0), "event.form"),
    "30 February": fails(overridden(time="2027-02-30T09:30:00.000000Z"), "event.form"),
    "huge integer": fails(overridden(data={"n": 2**53}), "event.form"),
    "half a pair": fails(overridden(data={"n": "\ud800"}), "event.form"),
    "deep": fails(overridden(data={"n": json.loads("[" * 127 + "]" * 127)}), "event.form"),
    "just not deep": Case(
        overridden(type="x", data={"n": json.loads("[" * 126 + "]" * 126)}),
        "inconclusive",
        {"event.unknown"},
    ),
    "extra field": fails(overridden(more=1), "event.form"),
    "respelled leaf": fails(edited(2, "leaf", ":", ": "), "event.form", "receipt.proof"),
    "no event 0": fails(rearranged(1, 2), "receipt.order"),
    "out of order": fails(rearranged(0, 2, 1), "receipt.order"),
    "twice": fails(rearranged(0, 1, 1), "receipt.order"),
    "padded index": fails(edited(0, "proof", "index 0", "index 00"), "receipt.proof"),
    "index outside": fails(
        edited(4, "proof", "index 4", "index 9999999999999999999"), "receipt.proof"
    ),
    "longer path": fails(edited(4, "proof", "\n\n", f"\n{b64(bytes(32))}\n\n"), "receipt.proof"),
    "no signature line": fails(edited(4, "proof", "\u2014", "-"), "receipt.proof"),
    "altered attachment": fails(with_file(lambda stored: stored + b"!"), "attachment.bytes"),
    "stray attachment": fails(
        lambda m: m.receipt() | {"attachments": {Attachment.plain(b"").name: ""}},
        "attachment.bytes",
    ),
    "empty": unreadable(lambda m: b""),
    "cut": fails(lambda m: text_of(m)[:-9], "evidence.readable"),
    "a list": unreadable(lambda m: b"[]"),
    "no entries": fails(rearranged(), "evidence.readable"),
    "newer format": unreadable(lambda m: m.receipt() | {"format": "evalledger.receipt/2"}),
    "unsigned claim": fails(lambda m: m.receipt() | {"accuracy": "99%"}, "evidence.readable"),
    "duplicate key": fails(lambda m: b'{"entries": [], ' + text_of(m)[1:], "evidence.readable"),
    "not base64": fails(lambda m: m.receipt() | {"anchors": {"a.seal": "A"}}, "evidence.readable"),
}
