"""A role in a process of its own, which talks to the host on its standard input and output."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from ....domain.formats.chainlesschain.digests import Json
from ....domain.formats.chainlesschain.values import Role
from ....ledger.errors import InputError
from ....ledger.format.signing import Signer
from ...usercode.lines import lines_to_parent
from ...usercode.link import Ask, Link
from ...usercode.process import LineChild
from .role import RoleService
from .runtime import Handler
from .supervisor import Clock

_LEAVE_SECONDS = 5.0
_FOR_ITS_KEY = ("EVALLEDGER_HOME", "EVALLEDGER_PASSPHRASE")


class RemoteRole:
    """Starts a role's command, and passes calls between it and the host."""

    def __init__(self, command: Sequence[str], folder: Path | None, broker: Ask) -> None:
        try:
            self._child = LineChild(command, folder, keep=_FOR_ITS_KEY)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot start a role with `{shlex.join(command)}`: {error}. Mend its command"
            ) from None
        self._link = Link(self._child.lines, broker)
        self._link.start()

    def ask(self, op: str, args: Json) -> Future[Any]:
        """Send a call to the role's process, and return the future of its reply."""
        return self._link.ask(op, args)

    def close(self) -> None:
        """Ask the process to exit, and end it if it does not."""
        self._child.end(patience=_LEAVE_SECONDS)


def serve(role: Role, signer: Signer, load: Callable[[], Mapping[str, Handler]]) -> None:
    """Answer the host until it hangs up. ``load`` runs once standard output is safe from it."""
    link = Link(lines_to_parent(), lambda op, args: service.ask(op, args))
    service = RoleService(role, signer, load(), link.ask, Clock())
    try:
        link.start()
        link.gone.wait()
    finally:
        service.close()
