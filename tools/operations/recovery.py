"""Going on from a backup after sealed events were lost, with the loss on the record."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError
from ...ledger.format.attachments import Attachment
from ...ledger.format.seal import Seal
from ...ledger.rules.aggregate import Context
from ...ledger.rules.erasures import NOTICES
from ...ledger.rules.losses import LOSSES, LOST_SEAL, HistoryLost
from ...ledger.rules.seals import check_extends
from ...ledger.store.postgres_url import is_url
from ...ledger.store.source import Place
from ...ledger.write.writer import EventDraft
from .copying import copy_ledger
from .home import Home
from .ledgers import auditing, writing
from .locations import exists, file_at, place_of, shown, takes_events
from .places import Places


@dataclass(frozen=True)
class Recovered:
    """What a recovery did."""

    fingerprint: str
    lost: Sequence[Seal]
    events: Sequence[int]
    """The indexes of the new ``history.lost`` events; none if the loss was recorded already."""
    sealed: bool


class _HomeWithoutSeals(Home):
    """A user's keys without the remembered seals, which would stop the recovery itself."""

    def remembered(self, fingerprint: str) -> Seal | None:
        return None

    def remember(self, fingerprint: str, seal: Seal) -> None:
        pass

    def claim_place(self, fingerprint: str, place: Place) -> None:
        pass


def recover_ledger(
    location: str,
    backup: str | None,
    named: Sequence[Seal],
    reason: str,
    home: Home,
    progress: Callable[[int, int], None],
) -> Recovered:
    """Record which seals the ledger no longer extends, and let this user write to it again.

    Those are the remembered seal, any that are ``named``, and those of an admin's earlier
    recoveries, if the record of them is lost too. With ``backup``, the ledger is first made from
    that. The remembered seal is given up last, so an interruption hides nothing.

    Raises:
        InputError: Nothing is lost, or the admin's key is not at hand.
        EvidenceError: The ledger is damaged, or its newest copy is still in its place.
    """
    if backup is not None and exists(location):
        raise InputError(
            f"{shown(location)} exists already. To go on from the backup, first rename that, or "
            "name a new place with --ledger. To go on in it as it is, leave out the backup"
        )
    if backup is not None and not is_url(backup) and not file_at(backup).exists():
        raise InputError(f"there is no backup at {shown(backup)}; check the path")
    forgetful = _HomeWithoutSeals(home.folder)
    with auditing(backup or location, forgetful, cached=False) as audited:
        if not audited.intact or audited.fingerprint is None:
            raise EvidenceError("this copy is damaged; take another backup", audited.findings)
        fingerprint = audited.fingerprint
        kept = home.remembered(fingerprint)
        lost = _lost_seals(audited, kept, named)
        Places(home.folder).refuse_a_stray_copy(fingerprint, place_of(location), kept)
        if backup is None:
            _require_a_live_ledger(audited, location)
        if home.signer(audited.keys.valid("admin", audited.count)) is not None:
            lost += _lost_again(audited, home.lost_seals(fingerprint), lost)
        elif _unrecorded(audited.context, lost):
            raise InputError(
                "recording lost history takes the ledger's admin key. Send its holder the seal "
                f"that you remember, {home.seal_path(fingerprint)}, for: evalledger recover "
                "--lost SEAL_FILE. Then run this command again"
            )
        if backup is not None:
            copy_ledger(audited, backup, location, "recover", forgetful, progress)
    with writing(location, forgetful) as writer:
        events = writer.decide(lambda context: _drafts(context, lost, reason))
    Places(home.folder).record(fingerprint, place_of(location))
    for seal in sorted(lost, key=lambda each: each == kept):
        home.give_up(fingerprint, seal)
    with writing(location, home) as writer:
        sealed = writer.seal_if_possible() is not None
    return Recovered(fingerprint, lost, [event.index for event in events], sealed)


def _lost_seals(audited: Audited, kept: Seal | None, named: Sequence[Seal]) -> list[Seal]:
    origin = audited.replay.origin
    lost: dict[bytes, Seal] = {}
    # The remembered seal comes last, so that it stands for any equal one.
    for seal in filter(None, (*named, kept)):
        if seal.origin != origin:
            raise InputError(f"that seal is of the ledger {seal.origin}, and this is {origin}")
        if check_extends(seal, origin, audited.replay.root):
            lost[seal.note.text] = seal
    if not lost:
        raise InputError(
            "no seal that you remember or named is lost, so there is nothing to record. If "
            "someone holds a newer seal, give it with --lost. Otherwise go on in this ledger, "
            "or from a backup with: evalledger copy BACKUP DEST --restore"
        )
    return list(lost.values())


def _lost_again(audited: Audited, earlier: Sequence[Seal], lost: Sequence[Seal]) -> list[Seal]:
    """Return the ``earlier`` losses that this copy neither holds nor records."""
    replay, texts = audited.replay, {seal.note.text for seal in lost}
    return [
        seal
        for seal in _unrecorded(audited.context, earlier)
        if seal.note.text not in texts and check_extends(seal, replay.origin, replay.root)
    ]


def _require_a_live_ledger(audited: Audited, location: str) -> None:
    if not takes_events(audited.source):
        raise InputError(
            f"{shown(location)} is a backup, and takes no events. Go on from it in a new place: "
            "evalledger recover BACKUP --ledger NEW --reason TEXT"
        )


def _unrecorded(context: Context, lost: Sequence[Seal]) -> list[Seal]:
    recorded = context.state(LOSSES, NOTICES)
    return [seal for seal in lost if not any(event.fact.names(seal) for event in recorded)]


def _drafts(context: Context, lost: Sequence[Seal], reason: str) -> Iterator[EventDraft]:
    for seal in _unrecorded(context, lost):
        fact = HistoryLost(size=seal.size, root=seal.root.hex(), reason=reason)
        yield EventDraft(NOTICES, fact, attachments={LOST_SEAL: Attachment.plain(bytes(seal))})
