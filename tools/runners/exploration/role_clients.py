"""The four roles as the host reaches them, and the manifest that names them."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from ....domain.exploration.events import ExplorationOpened, RoleKeys
from ....domain.formats.chainlesschain.digests import Json, with_digest
from ....domain.formats.chainlesschain.plan import Authority, ExplorationPlan, RoleManifest
from ....domain.formats.chainlesschain.values import ROLES, Role
from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from ....ledger.rules.keys import WrittenKey
from ...usercode.link import PeerError

EXECUTOR = "lane"
"""The argument that numbers a call's executor. Roles of earlier releases expect this spelling."""

_GRACE_SECONDS = 360
"""How long past its budget a role may take: enough to start a handler's process."""


class RoleEnd(Protocol):
    """A role as the host calls it, in this process or in another."""

    def ask(self, op: str, args: Json) -> Future[Any]:
        """Make the call named ``op``, and return the future of its reply."""
        ...

    def close(self) -> None:
        """End the role's handlers, and its process if it has one."""
        ...


class _Description(Frozen):
    authority: Authority
    key: WrittenKey
    prepares: bool


class RoleClients:
    """Calls the four roles, and turns a role's own failure into an InputError."""

    def __init__(self, ends: Mapping[Role, RoleEnd]) -> None:
        self._ends = ends
        described = self.ask_each(ROLES, "describe", {})
        self._described = {
            role: _Description.parse(reply, f"the {role} role")
            for role, reply in zip(ROLES, described, strict=True)
        }
        for role, description in self._described.items():
            if (served := description.authority.role) != role:
                raise InputError(f"the {role} command serves the {served} role; mend it")
        self.prepares = self._described["grader"].prepares

    def manifest(
        self, plan: ExplorationPlan, tool_ids: Sequence[str], policy: str, seal: str
    ) -> RoleManifest:
        """Return the manifest that binds these roles and the tools to the plan."""
        authorities = [each.authority.plain() for each in self._described.values()]
        fields = {
            "planDigest": plan.plan_digest,
            "environmentDigest": plan.environment_digest,
            **dict(zip(("runner", "grader", "merger", "evaluator"), authorities, strict=True)),
            "toolIds": list(tool_ids),
            "toolPolicyDigest": policy,
            "preRunSealDigest": seal,
        }
        record = with_digest("execution-manifest/v2", "manifestDigest", fields)
        return RoleManifest.parse(record, "the manifest")

    def opening(self, plan: ExplorationPlan) -> ExplorationOpened:
        """Return the fact that opens the exploration, which names each role's key."""
        keys = {role: each.key for role, each in self._described.items()}
        return ExplorationOpened(terms=plan.terms, keys=RoleKeys.parse(keys, "the roles' keys"))

    def ask(self, role: Role, op: str, args: Json, budget_ms: int = 0) -> Any:
        """Return a role's reply, or raise InputError if the role itself has failed."""
        return _wait(role, self._ends[role].ask(op, args), budget_ms)

    def ask_each(self, roles: Sequence[Role], op: str, args: Json) -> list[Any]:
        """Make the same call of several roles at once, and return their replies in order."""
        replies = [self._ends[role].ask(op, args) for role in roles]
        return [_wait(role, reply, 0) for role, reply in zip(roles, replies, strict=True)]

    def cancel(self, step: str) -> None:
        """Tell every role to stop its work on a step, without waiting for it."""
        for end in self._ends.values():
            end.ask("cancel", {"step": step})


def _wait(role: Role, reply: Future[Any], budget_ms: int) -> Any:
    try:
        return reply.result(min(budget_ms / 1000 + _GRACE_SECONDS, threading.TIMEOUT_MAX / 2))
    except (PeerError, TimeoutError) as error:
        cause = str(error) or "it does not answer"
        raise InputError(
            f"the {role} role failed: {cause}. Mend it, then run the exploration again to resume"
        ) from None
