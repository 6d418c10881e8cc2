"""``evalledger list``."""

from ...projections.common.document import Table
from ...projections.report.kinds import all_subjects
from .options import (
    JsonOption,
    LedgerOption,
    TrustOption,
)
from .output import finish
from .reading import audited_ledger, caution


def list_subjects(
    trust: TrustOption = None, ledger: LedgerOption = None, as_json: JsonOption = False
) -> None:
    """List the campaigns, runs and other subjects of a ledger.

    Example: evalledger list --ledger results.zip --trust FINGERPRINT
    """
    with audited_ledger(ledger, trust) as audited:
        subjects = [subject for _, subject in all_subjects(audited)]
        verdict = caution(audited)
    rows = [(each.id, each.kind, each.status) for each in subjects]
    data = [dict(zip(("id", "kind", "status"), row, strict=True)) for row in rows]
    shown = Table(("Id", "Kind", "Status"), rows) if rows else "Nothing is recorded yet."
    finish(data, [shown], as_json=as_json, verdict=verdict)
