"""Export the sealed events of an audited ledger as an archive."""

from collections.abc import Iterator
from pathlib import Path

from ...ledger.audit.anchors import archive_anchors
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.format.attachments import is_erasable
from ...ledger.format.leaf import Leaf
from ...ledger.rules.erasures import ERASURES, NOTICES
from ...ledger.store.archive import SEAL, attachment_path, write_archive


def export_archive(audited: Audited, destination: Path, *, withhold: bool = False) -> int:
    """Write the events under the newest seal, with their attachments.

    A ledger that breaks a protocol's rules is exported as it is: that is evidence too. With
    ``withhold`` the erasable attachments stay behind; returns how many did.

    Raises:
        EvidenceError: Its bytes are not those that were recorded.
    """
    audited.require_whole()
    audited.sound()
    if (seal := audited.seal) is None:
        raise InputError("nothing is sealed, so there is nothing to export; run: evalledger seal")
    names: dict[str, None] = {}
    erased = audited.replay.stream(NOTICES).state(ERASURES)

    def is_left_out(name: str) -> bool:
        return is_erasable(name) and (withhold or name in erased)

    def leaves() -> Iterator[bytes]:
        for _, raw in audited.leaves(range(seal.size)):
            names.update(dict.fromkeys(Leaf.parse(raw).body.attachments.values()))
            yield raw

    def files() -> Iterator[tuple[str, bytes]]:
        yield SEAL, bytes(seal)
        yield from archive_anchors(audited).items()
        for name in names:
            if not is_left_out(name) and (stored := audited.source.attachment(name)) is not None:
                yield attachment_path(name), stored

    write_archive(destination, leaves(), files())
    return sum(is_left_out(name) and name not in erased for name in names)
