"""Gather the anchors of an audited ledger, to check them or to put them in an export."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from ..anchors.check import AnchorTrust, check_anchors
from ..anchors.consistency import ConsistencyProof
from ..anchors.recorded import ANCHORS, SEAL, AnchorRecorded
from ..errors import InputError
from ..format.merkle import Nodes
from ..format.note import MAX_NOTE
from ..format.seal import Seal
from ..rules.aggregate import Context, Event
from ..rules.erasures import NOTICES
from ..rules.excerpts import EXCERPTS
from ..store.archive import Archive
from .audited import Audited

FOLDER = "anchors"
MAX_FOLDER = 256 << 20


def with_anchors(audited: Audited, trust: AnchorTrust) -> Audited:
    """Return the audit with what its anchors show under ``trust``, and their findings."""
    if audited.seal is None:
        return audited
    files = recorded_files(audited.context, recorded_anchors(audited)) | loose_anchors(audited)
    # No anchor can cover the event that records it, so those at the end are not waited for. Nor
    # is an `excerpt.issued`, which is always the last event of its excerpt.
    issued = audited.replay.stream(NOTICES).state(EXCERPTS)
    exempt = {event.index for event in (*recorded_anchors(audited), *issued)}
    last = next((index for index in reversed(audited.indexes()) if index not in exempt), 0)
    root_at = audited.replay.root
    report = check_anchors(files, audited.seal, trust, root_at=root_at, needed=last + 1)
    return replace(audited, anchors=report, findings=[*audited.findings, *report.findings])


def recorded_anchors(audited: Audited) -> list[Event[AnchorRecorded]]:
    """Return the recorded anchors of sealed history, oldest first."""
    sealed = audited.seal.size if audited.seal else 0
    events = audited.replay.stream(NOTICES).state(ANCHORS)
    return [event for event in events if event.fact.size <= sealed]


def loose_anchors(audited: Audited) -> dict[str, bytes]:
    """Return the files of an archive's ``anchors/`` folder that no event records."""
    if not (files := _archive_folder_files(audited)):
        return {}
    known = set(recorded_files(audited.context, recorded_anchors(audited)).values())
    return {name: data for name, data in files.items() if data not in known}


def archive_anchors(audited: Audited) -> dict[str, bytes]:
    """Return the files of an archive's ``anchors/`` folder, by their paths in the archive."""
    files = recorded_files(audited.context, recorded_anchors(audited))
    return _archive_folder_files(audited) | {
        f"{FOLDER}/{name}": data for name, data in files.items()
    }


def receipt_anchors(
    events: Sequence[Event[AnchorRecorded]],
    indexes: Collection[int],
    seal: Seal,
    nodes: Nodes,
    read: Callable[[str], bytes | None],
) -> dict[str, bytes]:
    """Return the anchor files for a receipt of the events at ``indexes``.

    These are the anchors that are among those events, the first anchor that covers all of them, and
    the newest anchor. Each comes with a consistency proof that leads to ``seal``.
    """
    events = [each for each in events if each.fact.size <= seal.size]
    last = max(indexes, default=0)
    covering = [each for each in events if each.fact.size > last]
    chosen = [*(each for each in events if each.index in indexes), *covering[:1], *events[-1:]]
    files = _attachment_files(chosen, read)
    for size in (each.fact.size for each in chosen):
        files[f"{size}.proof"] = bytes(ConsistencyProof.make(nodes, size, seal))
    return files


def recorded_files(context: Context, events: Iterable[Event[AnchorRecorded]]) -> dict[str, bytes]:
    """Return the attachments of these events, named as ``check_anchors`` expects."""
    return _attachment_files(events, lambda name: context.read_if_kept(name, bytes))


def _attachment_files(
    events: Iterable[Event[AnchorRecorded]], stored: Callable[[str], bytes | None]
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for event in events:
        stem = f"{event.fact.size}-{event.index}"
        stamps = (digest for name, digest in sorted(event.attachments.items()) if name != SEAL)
        named = {f"{stem}-{number}.tsr": digest for number, digest in enumerate(stamps, 1)}
        if SEAL in event.attachments:
            named[f"{stem}.seal"] = event.attachments[SEAL]
        read = {name: stored(digest) for name, digest in named.items()}
        # The audit has reported what is absent, and a timestamp is of no use without its seal.
        if read.get(f"{stem}.seal") is not None:
            files |= {name: data for name, data in read.items() if data is not None}
    return files


def _archive_folder_files(audited: Audited) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    total = 0
    if isinstance(archive := audited.source, Archive):
        for name in archive.members(FOLDER):
            files[name] = archive.read(name, MAX_NOTE) or b""
            if (total := total + len(files[name])) > MAX_FOLDER:
                raise InputError(f"{FOLDER}/ holds more than 256 MiB; ask for the archive again")
    return files
