"""Holding evidence to a reviewer's requirements. Nothing is met unless the evidence shows it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from operator import methodcaller

from ...ledger.audit.audited import Audited
from ...ledger.format.signing import PublicKey
from ..common.document import Block, Heading, Text, counted
from .audit_evidence import audit_evidence
from .evidence import Evidence
from .models import (
    RequirementOutcome,
    RequirementResult,
    Requirements,
    all_of,
    met,
    not_met,
    unknown,
)
from .work import Work

_OWNERS_WORD = "that rests on the owner's signed word"


def apply_to_excerpt(
    requirements: Requirements, audited: Audited, reviewed_by: Collection[PublicKey] = ()
) -> list[RequirementResult]:
    """Apply requirements to the subject of an audited excerpt, which must still be open."""
    return apply_requirements(requirements, audit_evidence(audited), reviewed_by)


def apply_requirements(
    requirements: Requirements, evidence: Evidence, reviewed_by: Collection[PublicKey] = ()
) -> list[RequirementResult]:
    """Return one result for each requirement, and for each of the ``figures``.

    ``reviewed_by`` holds the keys whose reviews of this very evidence were verified.
    """
    results: list[RequirementResult] = []
    for name, ask in _questions(requirements, evidence, reviewed_by):
        if evidence.verdict == "failed":
            judged = unknown(f"the {evidence.form} failed its checks")
        else:
            judged = ask()
        if judged.outcome == "met" and evidence.verdict != "passed":
            judged = unknown(f"the {evidence.form} could not be fully checked")
        results.append(RequirementResult(name=name, outcome=judged.outcome, reason=judged.reason))
    return results


def requirement_blocks(results: Sequence[RequirementResult]) -> list[Block]:
    """Return a section with one line for each requirement, in the colour of its outcome."""
    count = sum(each.outcome == "met" for each in results)
    blocks: list[Block] = [Heading(f"Requirements: {count} of {len(results)} met")]
    if not results:
        blocks.append(Text("The requirements file requires nothing.", "inconclusive"))
    for each in results:
        if each.outcome == "met":
            blocks.append(Text(each.sentence(), "passed"))
        else:
            blocks.append(
                Text(each.sentence(), "failed" if each.outcome == "not_met" else "inconclusive")
            )
    return blocks


def _questions(
    wanted: Requirements, evidence: Evidence, reviewed_by: Collection[PublicKey]
) -> Iterator[tuple[str, Callable[[], RequirementOutcome]]]:
    if wanted.replayed:
        yield "replayed", partial(_replayed, evidence)
    if wanted.approved:
        yield "approved", partial(_approved, evidence)
    if wanted.anchored_first:
        yield "anchored_first", partial(_of_all_work, evidence, methodcaller("anchored_first"))
    if wanted.criteria_met:
        yield "criteria_met", partial(_of_results, evidence, methodcaller("criteria_met"))
    if wanted.unretracted:
        yield "unretracted", partial(_unretracted, evidence)
    for name, limit in (("max_missing", wanted.max_missing), ("max_retried", wanted.max_retried)):
        if limit is not None:
            yield name, partial(_of_all_work, evidence, methodcaller(name, limit))
    if wanted.max_related is not None:
        yield "max_related", partial(_max_related, evidence, wanted.max_related)
    if wanted.reviewers:
        yield "reviewers", partial(_reviewers, evidence, wanted.reviewers, reviewed_by)
    for criterion in wanted.figures:
        yield "figures", partial(_of_results, evidence, methodcaller("figure", criterion))


def _no_subject(evidence: Evidence) -> RequirementOutcome:
    return unknown(f"the {evidence.form} shows no work that this could be asked of")


def _of_all_work(
    evidence: Evidence, ask: Callable[[Work], RequirementOutcome]
) -> RequirementOutcome:
    """Ask of every subject that is shown, so that a good one cannot answer for another."""
    if not evidence.work:
        return _no_subject(evidence)
    return all_of([ask(each) for each in evidence.work])


def _of_results(
    evidence: Evidence, ask: Callable[[Work], RequirementOutcome]
) -> RequirementOutcome:
    judged = _of_all_work(evidence, ask)
    if evidence.undone:
        return judged.noting(f"that is as recorded, but {evidence.undone}")
    return judged


def _replayed(evidence: Evidence) -> RequirementOutcome:
    if evidence.form == "receipt":
        return unknown("a receipt cannot show that the rules were obeyed; ask for an excerpt")
    if not evidence.work:
        return _no_subject(evidence)
    return met("the rules were replayed on its events, and none is broken")


def _approved(evidence: Evidence) -> RequirementOutcome:
    judged = _of_all_work(evidence, methodcaller("approved"))
    if judged.outcome != "met" or evidence.hidden is None:
        return judged
    if evidence.form == "ledger":
        return unknown(evidence.hidden)  # A withdrawal may be among its later events.
    return judged.noting(f"no withdrawal is shown, but {evidence.hidden}")


def _unretracted(evidence: Evidence) -> RequirementOutcome:
    if evidence.undone:
        return not_met(evidence.undone)
    if evidence.hidden:
        return unknown(evidence.hidden)
    if not evidence.work:
        return _no_subject(evidence)
    return _on_whose_word(met("nothing of it is retracted or superseded"), evidence)


def _max_related(evidence: Evidence, limit: int) -> RequirementOutcome:
    if evidence.hidden:
        return unknown(evidence.hidden)
    if evidence.related is None:
        return unknown("other attempts are counted only for a campaign or a run")
    if evidence.lost_history and evidence.related <= limit:
        return unknown("other attempts may lie in the history that is recorded as lost")
    attempts = counted(evidence.related, "other attempt")
    reason = f"the ledger holds {attempts} at its tasks, and the limit is {limit:,}"
    if evidence.related > limit:
        return not_met(reason)
    return _on_whose_word(met(reason), evidence)


def _on_whose_word(judged: RequirementOutcome, evidence: Evidence) -> RequirementOutcome:
    if evidence.form == "excerpt":
        return judged.noting(_OWNERS_WORD)
    return judged


def _reviewers(
    evidence: Evidence, accepted: Sequence[str], reviewed_by: Collection[PublicKey]
) -> RequirementOutcome:
    if evidence.form != "excerpt":
        return unknown(f"a review is of an excerpt, and this is a {evidence.form}")
    for key in map(PublicKey.parse, accepted):
        if key in reviewed_by:
            return met(f"{key} signed a review of this excerpt")
    return not_met("no review by one of those keys was given with --review")
