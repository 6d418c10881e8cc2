"""What a study's name means in a command that writes nothing to the ledger.

A command that signs something never picks one of several campaigns: it asks.
"""

import sys

from ...ledger.audit.audited import Audited
from ...projections.report.kinds import campaigns_of_study
from .output import show


def typed_id(audited: Audited, typed: str) -> str:
    """Return the newest campaign of the study with exactly this name, or else what was typed.

    It says on standard error which campaign was taken.
    """
    campaigns = campaigns_of_study(audited, typed)
    if not campaigns:
        return typed
    which = "only campaign"
    if len(campaigns) > 1:
        which = f"newest of {len(campaigns):,} campaigns"
    show([f"Taking {campaigns[0]}, the {which} of the study {typed}."], sys.stderr)
    return campaigns[0]
