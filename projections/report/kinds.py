"""Every kind of subject that ``list`` and ``report`` know."""

from collections.abc import Iterator
from dataclasses import replace

from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError
from ..campaign.report import CAMPAIGN
from ..common.resolver import matching, resolve
from ..common.retracted import Retracted, retractions
from ..common.subjects import ReportType, Subject
from ..exploration import report as exploration
from ..run.report import RUNS
from ..selector.history import DISCOVERY, SELECTOR
from ..workload.report import WORKLOADS

KINDS: list[ReportType] = [
    CAMPAIGN,
    DISCOVERY,
    SELECTOR,
    WORKLOADS,
    RUNS,
    exploration.KIND,
]


def all_subjects(audited: Audited) -> Iterator[tuple[ReportType, Subject]]:
    """Yield every subject in the ledger with its kind, marking those retracted whole."""
    retracted = Retracted(retractions(audited)).whole
    issued = audited.excerpt and audited.excerpt.issued
    for kind in KINDS:
        for subject in kind.subjects(audited):
            # The run that supersedes an excerpt's subject is withheld.
            if issued and (issued.subject, issued.status) == (subject.id, "superseded"):
                subject = replace(subject, status=issued.status)
            gone = f"{subject.kind}/{subject.id}" in retracted
            yield kind, replace(subject, status="retracted") if gone else subject


def find_subject(audited: Audited, typed: str) -> tuple[ReportType, Subject]:
    """Find a subject by its id, the start of its id, or its stream.

    Raises:
        InputError: There is none, or several.
        EvidenceError: There is none, and the ledger is damaged.
    """
    found = {subject.id: (kind, subject) for kind, subject in all_subjects(audited)}
    for kind in KINDS:
        typed = typed.removeprefix(f"{kind.name}/")
    if not matching(typed, found) and audited.verdict() == "failed":
        raise EvidenceError(f"{typed!r} is not among the sound events", audited.findings)
    return found[resolve(typed, found, "id")]
