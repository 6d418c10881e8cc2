"""Checking a seal against the events that it claims to cover."""

from collections.abc import Callable

from ..findings import Finding
from ..format.note import NoteError
from ..format.seal import Seal
from . import checks
from .history import History


def open_seal(data: bytes, history: History, size: int) -> Seal | Finding:
    """Return the seal if a valid log key signed it and it matches the ``size`` events."""
    try:
        seal = Seal.parse(data)
        if seal.size > size:
            return checks.SEAL_ROOT.broken(
                f"a seal covers {seal.size} events, and only {size} are here"
            )
        log_keys = history.keys.valid("log", seal.size)
        seal.verify(history.origin or "", (grant.key for grant in log_keys))
    except NoteError as error:
        return checks.SEAL_SIGNED.broken(f"a seal is not good: {error}")
    if history.root(seal.size) != seal.root:
        return checks.SEAL_ROOT.broken(f"the first {seal.size} events are not those in the seal")
    return seal


def check_extends(
    kept: Seal, origin: str | None, root: Callable[[int], bytes | None]
) -> Finding | None:
    """Return a finding unless the ledger begins with the events of a seal that was kept."""
    if kept.origin != origin:
        return checks.SINCE.broken(f"the kept seal is of the ledger {kept.origin}, not {origin}")
    found = root(kept.size)
    if found is None:
        return checks.SINCE.broken(
            f"the kept seal covers {kept.size} events, and fewer are here: "
            "this is an older copy, or its end was cut off"
        )
    if found != kept.root:
        return checks.SINCE.broken(
            f"the first {kept.size} events are not those in the kept seal: history was rewritten"
        )
    return None
