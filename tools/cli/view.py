"""``evalledger view``."""

import signal
import sys
from collections.abc import Generator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ...ledger.anchors.check import AnchorTrust
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ..operations.anchors.settings import read_trust
from ..operations.home import Home
from ..operations.ledgers import auditing
from ..operations.locations import locate, shown
from .options import JsonOption, LedgerOption, PolicyOption, TrustOption, TsaRootOption
from .output import print_json, show
from .reading import audited_ledger, caution

if TYPE_CHECKING:
    from ..web.viewer.server import ViewerServer

_USUAL_PORT = 7381
_SLOW_TO_PREPARE_ABOVE = 10_000


def view(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[LEDGER]", help="A ledger, archive or excerpt, as for --ledger."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help=f"By default {_USUAL_PORT} if it is free. 0 takes any free port."
        ),
    ] = None,
    trust: TrustOption = None,
    policy: PolicyOption = None,
    tsa_root: TsaRootOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit a ledger, then serve its pages to this machine, and follow its new events.

    It only reads, and needs no key. To publish the same pages, see `report --site`.

    Example: evalledger view --port 8000
    """
    from ..web.viewer.following import LedgerFollower

    if source is not None and ledger is not None:
        raise InputError("two ledgers are named; give one, with or without --ledger")
    location, anchors = locate(ledger if source is None else source), read_trust(policy, tsa_root)

    audit_again = partial(auditing, location, Home(), trust=trust or (), anchors=anchors)
    with _listening(port) as server, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        first = _first_audit(location, trust, anchors)
        with closing(LedgerFollower(location, first, audit_again)) as server.follower:
            verdict, events = server.follower.read(lambda s: (caution(s.audited), s.audited.count))
            if as_json:
                print_json({"url": server.url, "verdict": verdict, "events": events})
            else:
                show([f"{shown(location)} is at {server.url}", "Stop the viewer with Ctrl-C."])
            sys.stdout.flush()
            server.serve_forever()


@contextmanager
def _first_audit(
    location: str, trust: Sequence[str] | None, anchors: AnchorTrust
) -> Generator[Audited]:
    with audited_ledger(location, trust, anchors=anchors) as audited:
        if audited.count > _SLOW_TO_PREPARE_ABOVE:
            show([f"Audited {audited.count:,} events. Preparing the largest reports."], sys.stderr)
        yield audited


def _listening(port: int | None) -> "ViewerServer":
    from ..web.viewer.server import ViewerServer

    try:
        return ViewerServer(_USUAL_PORT if port is None else port)
    except InputError:
        if port is not None:
            raise InputError(f"port {port} is taken or not allowed; try --port 0") from None
        return ViewerServer(0)
