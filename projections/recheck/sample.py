r"""Drawing cells that a campaign's owner could not foresee.

A completed cell's rank is the SHA-256 of these four lines of UTF-8, and the lowest are taken:

    evalledger.sample/1\n<seed>\n<id of campaign.closed>\n<the cell's stream>\n

So a larger sample with the same seed begins with the smaller one.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from heapq import nsmallest

from ...domain.campaign.aggregates import any_plan_of, campaign_of, cells_of
from ...domain.campaign.campaign_events import CampaignClosed, campaign_stream
from ...domain.campaign.cell_state import Cell
from ...domain.campaign.plan import AnyPlan
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError
from ...ledger.rules.aggregate import Event, Fact
from ..report.kinds import find_subject

DEFAULT_SIZE = 59
"""The least that gives 95% confidence of finding a false cell, if 5% of very many are false."""


@dataclass(frozen=True)
class CellSample:
    """The cells that a seed draws from a closed campaign."""

    plan: AnyPlan
    seed: str
    close: Event[Fact]
    completed: Mapping[str, Cell]
    """Every cell that could have been drawn, by stream."""
    streams: Sequence[str]
    """The cells that were drawn, lowest rank first."""


def lowest_ranked(streams: Iterable[str], seed: str, close_id: str, size: int) -> list[str]:
    """Return the ``size`` streams of the lowest rank, in that order."""

    def rank(stream: str) -> bytes:
        return sha256(f"evalledger.sample/1\n{seed}\n{close_id}\n{stream}\n".encode()).digest()

    return nsmallest(size, streams, key=rank)


def draw_sample(audited: Audited, typed: str, seed: str, size: int | None = None) -> CellSample:
    """Draw from the campaign that ``typed`` names. If it has fewer cells, all are taken.

    Raises:
        EvidenceError: The audit failed.
        InputError: The seed is blank, or that is not a closed campaign with a result.
    """
    if not seed.strip() or not seed.isprintable():
        raise InputError(
            "the seed must be a line of printable text; choose one that is hard to guess"
        )
    if audited.verdict() == "failed":
        errors = [each for each in audited.findings if each.fails]
        raise EvidenceError("the audit failed, so no sample was drawn", errors)
    _, subject = find_subject(audited, typed)
    if subject.kind != "campaign":
        raise InputError(f"{subject.id} is a {subject.kind}; only a campaign has cells to draw")
    events = audited.events(campaign_stream(subject.id))
    close = next((each for each in events if isinstance(each.fact, CampaignClosed)), None)
    if close is None:
        status = campaign_of(audited.context, subject.id).status
        raise InputError(f"{subject.id} is {status}; a sample is drawn from a closed campaign")
    cells = cells_of(audited.context, subject.id)
    completed = {stream: cell for stream, cell in cells.items() if cell.scores is not None}
    if not completed:
        raise InputError(f"no cell of {subject.id} has a result, so there is nothing to draw")
    streams = lowest_ranked(completed, seed, close.id, size or DEFAULT_SIZE)
    return CellSample(any_plan_of(audited.context, subject.id), seed, close, completed, streams)


def why_not_random(sample: CellSample, audited: Audited) -> str | None:
    """Say why the owner could have chosen this sample, or None if nothing suggests that.

    An excerpt that keeps only some text was made by someone who knew the seed. They could have
    signed one close after another, until the seed drew only honest cells.
    """
    issued = audited.excerpt and audited.excerpt.issued
    if not issued or not issued.text_withheld:
        return None
    if audited.since is not None and audited.since.size > sample.close.index:
        return None
    return (
        "This excerpt withholds text, so its owner may have known the seed, and could have signed "
        "another close to move the sample. With --since, give a seal that covers the close, and "
        "that you held before you told them the seed."
    )
