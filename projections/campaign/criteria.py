"""A campaign's criteria, in JSON and in sentences."""

from collections.abc import Sequence

from ...domain.campaign.criteria import Criterion, CriterionResult, overall_outcome
from ...domain.campaign.plan import AnyPlan, CampaignPlan
from ...domain.campaign.systems_plan import MetricTerms
from ..common.document import counted
from ..common.subjects import CriterionDecision


def criteria_json(plan: AnyPlan, results: Sequence[CriterionResult]) -> dict[str, object]:
    """Return the ``criteria`` field: each criterion with its result, and the outcome of all."""
    pairs = zip(plan.criteria, results, strict=True)
    return {
        "outcome": overall_outcome(each.outcome for each in results) if results else None,
        "items": [{**criterion.plain(), **result.plain()} for criterion, result in pairs],
    }


def criterion_sentences(
    plan: AnyPlan, results: Sequence[CriterionResult], status: str, lacking: int
) -> list[str]:
    """Say what came of each criterion, given the status and how many cells lack a result."""
    pairs = zip(plan.criteria, results, strict=True)
    said = [_sentence(plan, criterion, result, status) for criterion, result in pairs]
    if lacking and any(each.value is not None for each in results):
        said.append(f"Criteria count the {counted(lacking, 'cell')} without a result at the worst.")
    return said


def criterion_decisions(
    plan: AnyPlan,
    results: Sequence[CriterionResult],
    status: str,
    without_retracted: Sequence[CriterionResult] | None = None,
) -> list[CriterionDecision]:
    """Return what a report opens with. Each sentence says so if it rests on retracted cells."""
    decisions: list[CriterionDecision] = []
    for place, (criterion, result) in enumerate(zip(plan.criteria, results, strict=True)):
        sentence = _sentence(plan, criterion, result, status)
        if without_retracted is not None and result.value is not None:
            left = without_retracted[place].outcome.replace("_", " ")
            sentence += f" That is as recorded. If retracted cells have no result, it is {left}."
        decisions.append(CriterionDecision(criterion_terms(criterion), result.outcome, sentence))
    return decisions


def hold_to_mark(
    interval: Sequence[float] | None, at_least: float
) -> tuple[dict[str, object], CriterionDecision]:
    """Hold the interval of B minus A to a mark that no plan sealed. Also return its JSON."""
    criterion = Criterion(metric="the score", system="B", against="A", at_least=at_least)
    value = interval[0] if interval else None
    result = CriterionResult(value=value, outcome=criterion.outcome_of(value))
    sentence = _worded(criterion.claim(), criterion, result, "There is no interval.")
    sentence += " This mark was not sealed before the results."
    item = {"system": "B", "against": "A", "at_least": at_least, **result.plain()}
    decision = CriterionDecision(criterion_terms(criterion), result.outcome, sentence)
    return {"outcome": result.outcome, "items": [item]}, decision


def criterion_terms(criterion: Criterion) -> str:
    """State a criterion in full, with the number that it is judged by."""
    return f"{criterion.claim()}, by {criterion.basis()}"


def _sentence(plan: AnyPlan, criterion: Criterion, result: CriterionResult, status: str) -> str:
    terms = _terms_of(plan, criterion)
    claim = _plain_claim(criterion, terms)
    reason = f"The campaign is {status}."
    if status == "closed":
        reason = "A metric without a range needs every cell's value, and 10 groups for an interval."
    return _worded(claim, criterion, result, reason, terms if claim != criterion.claim() else None)


def _worded(
    claim: str,
    criterion: Criterion,
    result: CriterionResult,
    why_unknown: str,
    terms: MetricTerms | None = None,
) -> str:
    """With ``terms``, the claim speaks of better and worse, so the value is given that way too."""
    if result.value is None:
        return f"Unknown: whether {claim}. {why_unknown}"
    value = _beside_mark(result.value, criterion)
    if terms is not None and (effect := float(value)):
        side = "better" if (effect > 0) == (terms.better == "higher") else "worse"
        value += f" ({_amount(abs(effect), terms)} {side})"
    basis = f"{criterion.basis().capitalize()} is {value}, against a mark of {criterion.mark:g}."
    if result.outcome == "met":
        return f"Met: {claim}. {basis}"
    return f"Not met: it is not shown that {claim}. {basis}"


def _beside_mark(value: float, criterion: Criterion) -> str:
    """Round a value, but not so far that it seems to have another outcome."""
    for digits in range(4, 17):
        written = f"{value:.{digits}g}"
        if criterion.outcome_of(float(written)) == criterion.outcome_of(value):
            return written
    return repr(value)


def _terms_of(plan: AnyPlan, criterion: Criterion) -> MetricTerms | None:
    """Return what is known of a criterion's metric. An arena declares nothing of its own ones."""
    if not isinstance(plan, CampaignPlan):
        return plan.metrics_by_name[criterion.metric]
    if criterion.metric == "valid_success":
        return MetricTerms(range=[0, 1])
    return None


def _plain_claim(criterion: Criterion, terms: MetricTerms | None) -> str:
    """Say "b is at most 2 points worse than a" where the mark limits how bad an effect may be."""
    if terms is None or criterion.against is None:
        return criterion.claim()
    higher_is_better = terms.better == "higher"
    if higher_is_better != (criterion.at_least is not None):
        return criterion.claim()
    gain = criterion.mark if higher_is_better else -criterion.mark
    if gain == 0:
        comparison = "no worse"
    elif gain > 0:
        comparison = f"at least {_amount(gain, terms)} better"
    else:
        comparison = f"at most {_amount(-gain, terms)} worse"
    claim = f"{criterion.system} is {comparison} than {criterion.against} in {criterion.metric}"
    if criterion.split is not None:
        claim += f" on {criterion.split}"
    if criterion.model is not None:
        claim += f" with {criterion.model}"
    return claim


def _amount(size: float, terms: MetricTerms) -> str:
    if terms.unit:
        return f"{size:.12g} {terms.unit}"
    if terms.value_range != (0, 1):
        return f"{size:.12g}"
    points = f"{size * 100:.12g}"
    if points == "1":
        return "1 point"
    return f"{points} points"
