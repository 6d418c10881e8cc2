"""A published number, held against the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...domain.run.assessment import MISMATCH, NOT_RECOMPUTABLE, abbreviate_list
from ...domain.run.metrics import means, measure
from ...domain.run.printed import Printed, print_like
from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ...projections.common.document import Block, Heading, Table
from ...projections.requirements.campaigns import CampaignWork
from ...projections.requirements.evidence import Evidence
from ...projections.requirements.models import RequirementOutcome
from ...projections.requirements.runs import RunWork
from ...projections.requirements.work import NamedFigure
from ..importers.scores.claims import as_rate, choose
from .claims import TypedClaim


@dataclass(frozen=True)
class CheckedClaim:
    """A claim, and the value that the evidence gives."""

    claim: TypedClaim
    value: float | None
    reason: str = ""
    """Why there is no value."""

    @property
    def status(self) -> Literal["match", "mismatch", "not_recomputable"]:
        """What came of it, in the words of ``check``."""
        if self.value is None:
            return "not_recomputable"
        return "match" if Printed.of(self.claim.number).agrees(self.value) else "mismatch"

    @property
    def shown_value(self) -> str:
        """The value, in the claim's own unit."""
        return "-" if self.value is None else print_like(self.value, self.claim.number)

    def findings(self) -> list[Finding]:
        """Return the finding for a claim that does not match, or that cannot be checked."""
        claimed = f"{self.claim.name}: claimed {self.claim.number}, but"
        if self.status == "mismatch":
            return [MISMATCH.broken(f"{claimed} the evidence gives {self.shown_value}")]
        if self.status == "not_recomputable":
            return [NOT_RECOMPUTABLE.broken(f"{claimed} {self.reason}")]
        return []

    def as_json(self) -> dict[str, object]:
        """Return it as an item of the ``claims`` field."""
        name, number = self.claim
        return {"name": name, "stated_as": number, "recomputed": self.value, "status": self.status}


def check_claims(claims: Sequence[TypedClaim], evidence: Evidence) -> list[CheckedClaim]:
    """Hold each claim against the one campaign or run that the evidence shows.

    Raises:
        InputError: A name fits no figure of it, or several.
    """
    work = evidence.work[0] if len(evidence.work) == 1 else None
    reason = f"the {evidence.form} does not show the result of exactly one campaign or run"
    if evidence.verdict == "failed":
        reason = f"the {evidence.form} failed its checks"
    elif claims and isinstance(work, CampaignWork):
        figures = work.named_figures()
        if not isinstance(figures, RequirementOutcome):
            return [_of_campaign(claim, figures) for claim in claims]
        reason = figures.reason
    elif isinstance(work, RunWork) and work.is_closed:
        return [_of_run(claim, work) for claim in claims]
    return [CheckedClaim(claim, None, reason) for claim in claims]


def claim_blocks(claims: Sequence[CheckedClaim]) -> list[Block]:
    """Return a table of the claims, or nothing if none was made."""
    rows = [[*each.claim, each.shown_value, each.status.replace("_", " ")] for each in claims]
    if not rows:
        return []
    return [Heading("Claims"), Table(("Figure", "Claimed", "Evidence", "Status"), rows)]


def _of_campaign(claim: TypedClaim, figures: Sequence[NamedFigure]) -> CheckedClaim:
    typed = _spaceless(claim.name)
    found = [each for each in figures if typed in _names_of(each)]
    if len(found) != 1:
        found = [each for each in figures if typed.casefold() in map(str.casefold, _names_of(each))]
    if len(found) != 1:
        problem = "fits several figures" if found else "is no figure of this result"
        choices = (repr(",".join([each.metric, *each.labels])) for each in found or figures)
        raise InputError(
            f"--claim {claim.name}: {problem}; name one of {abbreviate_list(choices, 8)}"
        )
    [figure] = found
    is_percent = not claim.number.endswith("%") and 1 < abs(Printed.of(claim.number).value) <= 100
    if figure.is_share and is_percent:
        claim = claim._replace(number=f"{claim.number}%")
    return CheckedClaim(claim, figure.value, "no cell has a value for it")


def _names_of(figure: NamedFigure) -> list[str]:
    """Return each way to name a figure: its metric, and then none, some or all of its labels."""
    metrics = [figure.metric, "score"] if figure.metric == VALID_SUCCESS else [figure.metric]
    endings = [list(figure.labels[:count]) for count in range(len(figure.labels) + 1)]
    if len(figure.labels) > 1:
        # A target is an arena and a split, and people name the split.
        endings.append([figure.labels[0], figure.labels[1].rpartition(":")[2]])
    return [_spaceless(",".join([metric, *ending])) for metric in metrics for ending in endings]


def _spaceless(name: str) -> str:
    return ",".join(part.strip() for part in name.split(","))


def _of_run(claim: TypedClaim, run: RunWork) -> CheckedClaim:
    parts = run.contents.parts
    figures = [each.figure for each in run.contents.measures] or means(parts)
    name = _spaceless(claim.name)
    is_label = any(run.system in each.labels.values() for each in figures)
    if run.system and not is_label:
        name = name.removesuffix(f",{_spaceless(run.system)}")
    figure = choose(figures, parts, name, f"--claim {claim.name}")
    if figure.unknown is not None:
        return CheckedClaim(claim, None, figure.unknown)
    claim = claim._replace(number=as_rate(claim.number, figure.formula, parts))
    value = measure(figure, parts).recomputed
    if value is None or isinstance(value, str):
        return CheckedClaim(claim, None, "its records give no finite value")
    return CheckedClaim(claim, value)
