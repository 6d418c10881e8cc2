"""The rules that every event, attachment and seal must meet, whatever its protocol."""

from ..findings import Rulebook, Scope, Weight

RULES = Rulebook("Events, attachments and seals", scope=Scope.LEDGER | Scope.VERIFY)
_add = RULES.add

READABLE = _add(
    "evidence.readable",
    "A database, archive or receipt can be read to its end.",
    scope=Scope.AUDIT | Scope.VERIFY,
)
FORM = _add("event.form", "A leaf is an envelope in the one spelling, around a strict JSON body.")
ORIGIN = _add("event.origin", "Every event names the origin of event 0.")
KEY = _add("event.key", "The signing key was granted before the event, and not yet revoked.")
SIGNATURE = _add("event.signature", "The signature matches the stored bytes.")
ROLE = _add("event.role", "The signing key has the role that the event's type needs.")
CHAIN = _add("event.chain", "`version` and `prev` continue the event's stream.")
SEEN = _add("event.seen", "`seen` is a size and root that the ledger had before the event.")
REFS = _add("event.refs", "Every id in `refs` is that of an earlier event.")
DATA = _add("event.data", "`data` has the fields of its type and schema, on a stream of that type.")
KNOWN = _add(
    "event.unknown", "The type and schema are ones that this version knows.", Weight.INCONCLUSIVE
)
DECIDABLE = _add(
    "event.undecidable",
    "What an event's rules need can be read.",
    Weight.INCONCLUSIVE,
    scope=Scope.LEDGER,
)
REPLAY = _add(
    "event.replay",
    "An event's rules can be applied to it and to its attachments.",
    scope=Scope.LEDGER,
)
INDEX = _add(
    "store.index",
    "What is stored beside a leaf, unsigned, agrees with the leaf.",
    scope=Scope.LEDGER,
)
BYTES = _add("attachment.bytes", "An attachment's bytes have the digest that names it.")
PRESENT = _add(
    "attachment.absent",
    "An attachment is present, unless an event erased it.",
    Weight.INCONCLUSIVE,
    scope=Scope.AUDIT,
)
ERASED = _add(
    "attachment.erased",
    "No attachment was erased, along with the checks that need it.",
    Weight.WARNS,
    scope=Scope.AUDIT,
)
SEAL_SIGNED = _add(
    "seal.signature", "A seal is signed by a log key that is valid after the events it covers."
)
SEAL_ROOT = _add("seal.root", "A seal's size and root are those of the events.", scope=Scope.LEDGER)
SEALED = _add(
    "seal.tail", "Every event is covered by a seal.", Weight.INCONCLUSIVE, scope=Scope.AUDIT
)
SINCE = _add("seal.since", "The ledger extends the seal that was kept from earlier.")
TRUSTED = _add(
    "trust.fingerprint",
    "Event 0 has the fingerprint that the reader expects.",
    scope=Scope.AUDIT | Scope.VERIFY,
)
TRUST_GIVEN = _add(
    "trust.missing",
    "The reader has a fingerprint to expect.",
    Weight.INCONCLUSIVE,
    scope=Scope.AUDIT | Scope.VERIFY,
)

INTEGRITY = frozenset(
    {FORM, ORIGIN, KEY, SIGNATURE, CHAIN, SEEN, INDEX, SEAL_SIGNED, SEAL_ROOT, SINCE, TRUSTED}
)
"""If one of these is broken, the events may not be the ones that were recorded."""
