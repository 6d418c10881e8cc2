"""Judging one event. The writer and the audit both call :func:`judge`, and nothing else decides."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from ..errors import EvalledgerError, InputError
from ..findings import Finding
from ..format.leaf import Body, Leaf
from ..format.names import EventId, KeyId, StreamName
from ..format.signing import PublicKey
from . import checks
from .aggregate import Aggregate, Catalog, Event, Fact, Undecidable
from .erasures import NOTICES
from .history import History, Stream
from .keys import OPENED, STREAM, Keys, LedgerOpened


class Accepted(NamedTuple):
    """An event that takes effect, whatever rules of its protocol it breaks."""

    aggregate: Aggregate[Any]
    event: Event[Fact]


class Judgement(NamedTuple):
    """What :func:`judge` found in an event, and what the event does to its stream."""

    findings: list[Finding]
    stream: Stream
    """The event's stream after it."""
    event: Event[Fact] | None
    """None if it takes no effect."""


def judge(
    leaf: Leaf, index: int, history: History, catalog: Catalog, *, signature_checked: bool = False
) -> Judgement:
    """Apply every rule to the event at ``index``, given all that came before it."""
    body = leaf.body
    before = history.stream(body.stream)
    findings = check_place(
        body, index, before.version, before.head, history.root, partial=history.is_partial
    )
    if body.refs:
        findings += check_refs(body, history.index_of)
    outcome = authenticate(
        leaf, index, history.origin, history.keys, catalog, signature_checked=signature_checked
    )
    if isinstance(outcome, Finding):
        return _apply(leaf, before, outcome, findings)

    aggregate, event = outcome
    try:
        # A loop keeps the findings that came before an exception.
        for finding in aggregate.admit(event, history.state(aggregate, body.stream), history):
            findings.append(finding)
        for guard in catalog.guards(event.fact):
            findings += guard(event, history)
    except Undecidable as reason:
        findings.append(checks.DECIDABLE.broken(f"its rules were not all applied: {reason}"))
    except Exception as error:
        findings.append(_replay_failure(error))
    return _apply(leaf, before, outcome, findings)


def follow(leaf: Leaf, index: int, history: History, catalog: Catalog) -> Judgement:
    """Apply an event to its stream without its rules, because another process checks those."""
    outcome = authenticate(
        leaf, index, history.origin, history.keys, catalog, signature_checked=True
    )
    return _apply(leaf, history.stream(leaf.body.stream), outcome, [])


def _apply(
    leaf: Leaf, before: Stream, outcome: Accepted | Finding, findings: list[Finding]
) -> Judgement:
    if isinstance(outcome, Finding):
        return Judgement([*findings, outcome], before.past(leaf, unknown=not outcome.fails), None)
    try:
        return Judgement(findings, before.evolved(outcome.aggregate, outcome.event), outcome.event)
    except Exception as error:
        return Judgement([*findings, _replay_failure(error)], before.past(leaf), None)


def _replay_failure(error: Exception) -> Finding:
    """Turn an exception in a rule into a finding.

    Someone with a valid key can sign anything, and that must not end the audit.
    """
    if isinstance(error, InputError):
        return checks.REPLAY.broken(str(error))
    if isinstance(error, EvalledgerError | MemoryError | ImportError | OSError):
        # A fault of this machine or installation says nothing about the event.
        raise error
    return checks.REPLAY.broken(f"its rules fail on it with {type(error).__name__}: {error}")


def check_place(
    body: Body,
    index: int,
    version: int,
    head: str | None,
    root: Callable[[int], bytes | None],
    *,
    partial: bool = False,
) -> list[Finding]:
    """Check the two chains, given the stream's last version and id, and the ledger's roots.

    In ``partial`` evidence a notice may follow ones that are not shown, as they are of other work.
    """
    findings: list[Finding] = []
    broken_link = None
    if partial and body.stream == NOTICES and body.version > version + 1:
        if body.prev in (None, head):
            broken_link = f"it is version {body.version}, and `prev` says otherwise"
    elif body.version != version + 1:
        broken_link = f"it is version {body.version} where {version + 1} is due"
    elif body.prev != head:
        broken_link = "`prev` is not the id of the stream's previous event"
    if broken_link is not None:
        findings.append(checks.CHAIN.broken(broken_link))
    size = body.seen.size
    # Only the signer of the first event saw none.
    if size > index or (size == 0 and index > 0):
        message = f"its signer saw {size} events, and {index} came before it"
        findings.append(checks.SEEN.broken(message))
    elif root(size) != bytes.fromhex(body.seen.root):
        message = f"its signer saw other events than the first {size} here"
        findings.append(checks.SEEN.broken(message))
    return findings


def check_refs(body: Body, index_of: Callable[[str], int | None]) -> list[Finding]:
    """Check the ids in ``refs``, given the indexes of the earlier events."""
    return [
        checks.REFS.broken(f"it cites {cited[:12]} as {name}, which is no earlier event")
        for name, references in body.refs.items()
        for cited in references
        if not cited.endswith("/") and index_of(cited) is None
    ]


def authenticate(
    leaf: Leaf,
    index: int,
    origin: str | None,
    keys: Keys,
    catalog: Catalog,
    *,
    signature_checked: bool = False,
) -> Accepted | Finding:
    """Check origin, key, signature, type and role. A finding says why it takes no effect.

    ``keys`` may be from any later point too, since each grant carries its own indexes.
    """
    body = leaf.body
    if origin is not None and body.origin != origin:
        return checks.ORIGIN.broken(f"it was signed for the ledger {body.origin}, not {origin}")
    signer = _signer(body, index, keys)
    if isinstance(signer, Finding):
        return signer
    public_key, role = signer
    if not (signature_checked or leaf.signed_by(public_key)):
        return checks.SIGNATURE.broken(f"the signature of key {body.key[:8]} does not match")
    found = catalog.find(body.type, body.schema_version)
    if found is None:
        return checks.KNOWN.broken(
            f"{body.type} in schema {body.schema_version} is unknown; upgrade evalledger"
        )
    aggregate, model = found
    if role != model.ROLE:
        return checks.ROLE.broken(f"{body.type} needs the {model.ROLE} role, and {role} signed it")
    if not aggregate.owns(body.stream):
        return checks.DATA.broken(f"{body.type} does not belong on this stream")
    try:
        return Accepted(aggregate, event_of(leaf, index, model))
    except InputError as error:
        return checks.DATA.broken(str(error))


def event_of(leaf: Leaf, index: int, model: type[Fact]) -> Event[Fact]:
    """Parse the fact of a leaf that has been authenticated, or raise InputError."""
    body = leaf.body
    return Event(
        index,
        leaf.id,
        StreamName(body.stream),
        body.version,
        cast("EventId | None", body.prev),
        body.seen.size,
        KeyId(body.key),
        body.time,
        body.refs,
        body.attachments,
        model.parse(body.data, body.type),
    )


def _first_signer(body: Body) -> tuple[PublicKey, str] | Finding:
    if (body.stream, body.type) != (STREAM, LedgerOpened.TYPE):
        return OPENED.broken(f"the first event is {body.type}")
    try:
        admin = PublicKey.parse(str(body.data.get("admin")))
    except ValueError as error:
        return checks.DATA.broken(f"admin: {error}")
    if admin.id != body.key:
        return checks.KEY.broken("it is not signed by the admin key that it names")
    return admin, "admin"


def _signer(body: Body, index: int, keys: Keys) -> tuple[PublicKey, str] | Finding:
    if index == 0:
        return _first_signer(body)
    grant = keys.grants.get(body.key)
    if grant is None or grant.granted_at >= index:
        return checks.KEY.broken(f"key {body.key[:8]} had not been granted")
    if not grant.valid_at(index):
        return checks.KEY.broken(
            f"signed by the {grant.role} key {body.key[:8]}, revoked at event {grant.revoked_at}"
        )
    return grant.key, grant.role
