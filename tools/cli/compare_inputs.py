"""Reading the files, runs and campaigns that ``evalledger compare`` is given."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ...domain.run.aggregate import PREFIX, RUN
from ...domain.run.assessment import abbreviate_list, assess, remarked
from ...domain.run.cautions import UNPLANNED
from ...domain.run.part import Part
from ...domain.run.values import Figure
from ...ledger.audit.audited import Audited, selects
from ...ledger.errors import EvidenceError, InputError
from ...ledger.findings import Finding, Weight
from ...ledger.rules.losses import DECLARED
from ...projections.cautions.retractions import nothing_left_of
from ...projections.cautions.rules import FAVOURABLE
from ...projections.common.cautions import cautions_of
from ...projections.common.importer_choices import choice_clauses
from ...projections.common.resolver import matching, resolve
from ...projections.common.retracted import Retracted
from ...projections.common.subjects import Subject
from ...projections.ranking.entrants import Entrant, campaign_entrants, file_entrant, run_entrant
from ...projections.report.kinds import all_subjects, find_subject
from ...projections.report.listing import summary_of
from ...projections.report.withholding import withheld
from ...projections.run import comparison
from ...projections.run.outline import contents_of, system_of
from ...projections.run.report import RUNS
from ..importers import Options
from ..importers.examine import examine
from ..importers.scores.checked import CheckedRun
from ..importers.scores.claims import choose, labelled, selector
from ..operations.locations import locate
from .names import typed_id
from .reading import audited_ledger
from .results import options_of


@dataclass(frozen=True)
class NamedResult:
    """One file or run, with its scores and the findings about it."""

    name: str
    parts: Sequence[Part]
    figures: Sequence[Figure]
    conditions: Mapping[str, str]
    content: str | None
    retracted: Retracted
    findings: Sequence[Finding]
    """What ``check`` finds in it."""
    system: str = ""
    """The one that a file states."""
    choices: str = ""
    """How its reader shaped the scores, as clauses."""

    def notes(self) -> list[Finding]:
        """Return a note on the filter and the pass mark with which it was read, if any."""
        return [remarked("note", f"{self.name} was read{self.choices}")] if self.choices else []

    def warnings(self) -> list[Finding]:
        """Return the warnings of ``check``. A mismatch is only a warning here."""
        found = (replace(each, message=f"{self.name}: {each.message}") for each in self.findings)
        return [
            remarked("header", each.message) if each.fails else each
            for each in found
            if each.severity != "note"
        ]

    def scores(self, metric: str | None, labels: str | None) -> list[Figure]:
        """Return one figure for each set of scores that fits what the user named."""
        if metric:
            name = ",".join(filter(None, (metric, labels)))
            found = [choose(self.figures, self.parts, name, f"{self.name}: --metric {name}")]
        else:
            found = labelled(self.figures, labels or "")
        return comparison.task_means(found)

    def each_system(self, metric: str | None) -> list[comparison.ComparedScores]:
        """Return one set of scores for each system, or raise InputError if one has several."""
        by_system: dict[str, list[Figure]] = {}
        for figure in self.scores(None, None):
            by_system.setdefault(system_of(figure, self.system), []).append(figure)
        if metric:
            labels = list(by_system) if len(by_system) > 1 else [""]
            by_system = {label: self.scores(metric, label) for label in labels}
        return [self.side(fitting, None) for fitting in by_system.values() or [[]]]

    def side(self, fitting: Sequence[Figure], flag: str | None) -> comparison.ComparedScores:
        """Return the scores of the one figure that fits, or raise InputError."""
        if len(fitting) == 1:
            return comparison.ComparedScores(
                self.name, self.parts, fitting[0], self.conditions, self.content, self.retracted
            )
        choices = abbreviate_list(
            (repr(selector(each)) for each in fitting or self.scores(None, None)), 8
        )
        if not choices:
            raise InputError(f"{self.name}: holds no scores of single tasks to compare")
        how = f"by their label with {flag} or in full " if flag else ""
        raise InputError(
            f"{self.name}: say which scores to compare, {how}with --metric. It has {choices}"
            + (". To rank all its systems, add --rank" if flag and len(fitting) > 2 else "")
        )


def load_results(
    names: Sequence[str], options: Options, ledger: str | None, trust: Sequence[str] | None
) -> tuple[list[NamedResult], list[Finding]]:
    """Return the results, and whatever keeps the audit of their ledger from passing."""
    ids = _ids_among(names, options, ledger)
    if not ids:
        return [_from_file(name, options) for name in names], []
    with audited_ledger(ledger, trust) as audited:
        results = [_from_ledger(n, audited) if n in ids else _from_file(n, options) for n in names]
    return results, _grave(audited)


def load_entrants(
    names: Sequence[str],
    options: Options,
    metric: str | None,
    ledger: str | None,
    trust: Sequence[str] | None,
) -> tuple[list[Entrant], list[Finding], list[Finding]]:
    """Return every system of these sources, the warnings about them, and the audit's errors."""
    ids = _ids_among(names, options, ledger)
    entrants: list[Entrant] = []
    warnings: list[Finding] = []
    with audited_ledger(ledger, trust) if ids else nullcontext() as audited:
        for name in names:
            if audited and name in ids:
                own, cautions = _recorded_entrants(name, metric, audited)
            else:
                result = _from_file(name, options)
                own = [file_entrant(each, result.system) for each in result.each_system(metric)]
                cautions = [*result.warnings(), *result.notes()]
            if all(each.source != own[0].source for each in entrants):
                entrants += own
                warnings += cautions
    if len(entrants) < 2:
        raise InputError(f"{names[0]}: that is one set of scores; name more files or runs to rank")
    return entrants, warnings, _grave(audited) if audited else []


def _recorded_entrants(
    typed: str, metric: str | None, audited: Audited
) -> tuple[list[Entrant], list[Finding]]:
    """Return every system of a run or a campaign, and the cautions about it."""
    kind, subject = find_subject(audited, typed_id(audited, typed))
    summary = summary_of(kind, subject, audited)
    if summary.withheld:
        raise EvidenceError(f"{subject.id} has no figures: {summary.withheld}", audited.findings)
    entrants: list[Entrant] = []
    cautions = [*_cautions(subject, audited), *nothing_left_of(subject, audited)]
    if subject.kind == "campaign":
        entrants = campaign_entrants(summary, audited, metric)
    elif subject.kind == "run":
        result = _from_ledger(subject.id, audited)
        sides = result.each_system(metric)
        cautions += result.notes()
        entrants = [run_entrant(summary, each.parts, each.figure, audited) for each in sides]
    if not entrants:
        raise InputError(
            f"{subject.id}: this {subject.kind} has no {metric or 'score'} for each task to rank "
            f"by; see: evalledger report {subject.id}"
        )
    return entrants, cautions


def _cautions(subject: Subject, audited: Audited) -> list[Finding]:
    own = selects(subject.streams)
    return cautions_of(e for e in audited.findings if own(e.stream or "") or e.rule == DECLARED)


def _grave(audited: Audited) -> list[Finding]:
    grave = (Weight.FAILS, Weight.INCONCLUSIVE)
    return [each for each in audited.findings if each.rule.weight in grave]


def _ids_among(names: Sequence[str], options: Options, ledger: str | None) -> list[str]:
    """Return the names that are no files, and so are looked up in the ledger."""
    ids = [name for name in names if not Path(name).exists()]
    if not ids:
        return ids
    if "://" not in (location := locate(ledger)) and not Path(location).expanduser().exists():
        raise InputError(f"{ids[0]}: no such file, and no ledger at {location} to look it up in")
    if len(ids) == len(names) and options != options_of(None, None, None, None, None, None, None):
        raise InputError("--tasks, --where and the columns apply to files; give them to `import`")
    return ids


def _from_file(name: str, options: Options) -> NamedResult:
    checked = examine(Path(name), replace(options, pairs_by_group=True))
    if not isinstance(checked, CheckedRun):
        raise InputError(f"{name}: is a {checked.format}; name one file of scores")
    draft = checked.draft
    _require_ids(name, draft.settings)
    return NamedResult(
        name,
        draft.parts,
        draft.figures,
        draft.conditions,
        checked.file.content,
        Retracted(()),
        checked.findings,
        draft.system,
        choice_clauses(draft.settings),
    )


def _refuse_campaign(typed: str, audited: Audited) -> None:
    """Say how to compare a campaign's systems, if that is what the user named."""
    if matching(typed, (each.id for _, each in all_subjects(audited) if each.kind == "campaign")):
        raise InputError(
            f"{typed} is a campaign, and only files and runs are paired. "
            "Add --rank to rank its systems, or see: evalledger report, evalledger diff"
        )


def _from_ledger(typed: str, audited: Audited) -> NamedResult:
    subjects = {subject.id: subject for subject in RUNS.subjects(audited)}
    if not matching(typed.removeprefix(PREFIX), subjects):
        _refuse_campaign(typed, audited)
    subject = subjects[resolve(typed.removeprefix(PREFIX), subjects, "file or run")]
    run = audited.replay.stream(PREFIX + subject.id).state(RUN)
    if run.opened is None or withheld(subject, audited):
        raise EvidenceError(f"the events of {subject.id} did not pass the audit", audited.findings)
    contents = contents_of(subject.id, audited)
    figures = [each.figure for each in contents.measures]
    content = run.closed.file.content if run.closed and run.closed.file else None
    retracted = Retracted.of(audited, *subject.streams)
    _require_ids(subject.id, run.opened.settings)
    ending, remarks = (run.closed.ending, run.closed.remarks) if run.closed else ("killed", [])
    findings = assess(contents.parts, contents.measures, ending, remarks).findings
    # As for a file, a lack of a plan draws no warning. Retractions have their own in a comparison.
    known = {UNPLANNED, FAVOURABLE, *(each.rule for each in findings)}
    findings = [*findings, *(c for c in _cautions(subject, audited) if c.rule not in known)]
    conditions = run.opened.conditions
    system, choices = run.opened.system, choice_clauses(run.opened.settings)
    return NamedResult(
        subject.id,
        contents.parts,
        figures,
        conditions,
        content,
        retracted,
        findings,
        system,
        choices,
    )


def _require_ids(name: str, settings: Mapping[str, str]) -> None:
    if not comparison.has_task_ids(settings):
        raise InputError(f"{name}: names only the tasks that failed, so its tasks cannot be paired")
