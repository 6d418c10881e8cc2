"""Every kind of subject that ``list`` and ``report`` know."""

from collections.abc import Iterator
from dataclasses import replace

from ...domain.campaign.aggregates import CAMPAIGNS, id_in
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


def campaigns_of_study(audited: Audited, typed: str) -> list[str]:
    """Return the ids of the campaigns of the study with exactly this name, newest first.

    There are none if it is also the whole id of something, since a whole id always means itself.
    """
    replay, name = audited.replay, typed.removeprefix("campaign/")
    registered: dict[int, str] = {}
    for stream in replay.streams_under("campaign/"):
        if id_in(stream).rpartition("-")[0] != name:
            continue
        if registration := replay.stream(stream).state(CAMPAIGNS).registration:
            registered[registration.index] = id_in(stream)
    if not registered or _is_whole_id(typed, audited):
        return []
    return [registered[index] for index in sorted(registered, reverse=True)]


def _is_whole_id(typed: str, audited: Audited) -> bool:
    streams = (typed, *(f"{kind.name}/{typed}" for kind in KINDS))
    return any(audited.newest(stream)[1] for stream in streams)
