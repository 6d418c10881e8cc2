"""How a handler's run can end, and what a receipt says of each ending."""

from typing import Literal

from ..formats.chainlesschain.digests import PREFIX, plain_digest
from ..formats.chainlesschain.values import Status

Reason = Literal[
    "completed",
    "operation-failed",
    "max-tokens",
    "max-tool-calls",
    "max-wall-clock-ms",
    "tool-not-allowed",
    "unsettled-tools",
    "tool-broker-unavailable",
    "parent-aborted",
]

OUTCOMES: dict[Reason, tuple[Status, str]] = {
    "completed": ("succeeded", "none"),
    "operation-failed": ("failed", "infrastructure"),
    "max-tokens": ("aborted", "budget"),
    "max-tool-calls": ("aborted", "budget"),
    "max-wall-clock-ms": ("aborted", "budget"),
    "tool-not-allowed": ("aborted", "sandbox"),
    "unsettled-tools": ("aborted", "sandbox"),
    "tool-broker-unavailable": ("aborted", "sandbox"),
    "parent-aborted": ("aborted", "sandbox"),
}
"""The status and the failure class of each reason."""


def outcome_digest(reason: Reason) -> str:
    """Return what a receipt holds in place of the digest that a failed handler never gave."""
    return plain_digest(f"{PREFIX}budget-outcome/v1\0{reason}\0{OUTCOMES[reason][1]}".encode())


def reason_behind(digest: str) -> Reason | None:
    """Recover the reason from an outcome digest. Any other digest gives None."""
    return next((reason for reason in OUTCOMES if outcome_digest(reason) == digest), None)
