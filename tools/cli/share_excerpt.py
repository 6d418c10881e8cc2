"""``evalledger export --only``, which ends by saying what the excerpt discloses."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from ...ledger.audit.audited import Audited
from ...ledger.audit.run import Trust
from ...projections.common.document import counted
from ...projections.excerpt.disclosure import Disclosure, disclosure_of
from ...projections.recheck.sample import draw_sample
from ...projections.report.assurance import identity
from ...projections.report.excerpts import other_attempts
from ..operations.excerpts import LedgerMoved, WrittenExcerpt, export_excerpt
from ..operations.home import Home
from ..operations.ledgers import auditing_excerpt
from ..operations.locations import locate
from .output import finish
from .reading import audited_ledger

_ATTEMPTS = 3
_MOST_QUOTED = 10


def export_only(
    destination: Path,
    typed: str,
    ledger: str | None,
    trust: Sequence[str] | None,
    since: Path | None,
    *,
    withhold: bool,
    seed: str | None,
    size: int | None,
    as_json: bool,
) -> NoReturn:
    """Write an excerpt, audit it as its reader will, and say what it discloses."""
    attempts_left = _ATTEMPTS
    while True:
        try:
            with audited_ledger(ledger, trust, since=since) as whole:
                sampled = () if seed is None else draw_sample(whole, typed, seed, size).streams
                written = export_excerpt(
                    whole,
                    locate(ledger),
                    Home(),
                    typed,
                    destination,
                    withhold=withhold,
                    keep_text=set(sampled),
                )
                disclosure = disclosure_of(written.selection, whole)
            break
        except LedgerMoved:
            attempts_left -= 1
            if not attempts_left:
                raise
    with auditing_excerpt(destination, Trust([whole.fingerprint or ""])) as audited:
        verdict = audited.verdict()
    unsealed = max(0, whole.count - audited.count)

    lines = [
        f"Wrote an excerpt of {written.selection.subject.id} to {destination}. It shows "
        f"{len(audited.indexes()):,} of {counted(audited.count, 'event')}. "
        "Anyone can check it with:",
        f"  evalledger audit {destination} --trust {audited.fingerprint}",
    ]
    if verdict != "passed":
        lines.append(f"That audit's verdict will be: {verdict}. Run it to see why.")
    if written.unvouched:
        lines.append(
            f"That audit will warn that nobody signed what is withheld: {written.unvouched}."
        )
    if unsealed:
        lines.append(f"Left out, as not yet sealed: {unsealed:,}. To take them in: evalledger seal")
    if sampled:
        lines.append(
            f"It keeps the text of the {counted(len(sampled), 'cell')} that the seed draws. The "
            "reviewer needs the seal that they held before they told you the seed, as --since."
        )
    lines += ["", "It discloses:"]
    lines += [
        f"  - {each}" for each in disclosed(written, disclosure, audited, "add --withhold-erasable")
    ]
    data = {
        "path": str(destination),
        **identity(audited),
        "unsealed": unsealed,
        "withheld": written.text_withheld,
        "discloses": {**asdict(disclosure), "erasable_attachments": written.text_shown},
    }
    finish(data, lines, as_json=as_json)


def disclosed(
    written: WrittenExcerpt, disclosure: Disclosure, audited: Audited, to_withhold: str
) -> Iterator[str]:
    """List what an excerpt tells its reader. ``to_withhold`` says how to keep text out of it."""
    subject = written.selection.subject
    yield f"the {subject.kind} {subject.id}, with its plan, settings, task ids and scores"
    text = f"users' text, such as tasks and outputs, in {counted(written.text_shown, 'attachment')}"
    if written.text_withheld and not written.text_shown:
        withheld = counted(written.text_withheld, "attachment")
        yield f"none of users' text, such as tasks and outputs: that of {withheld} is withheld"
    elif written.text_withheld:
        yield f"{text}; that of {written.text_withheld:,} more is withheld"
    elif written.text_shown:
        yield f"{text}; to keep that back, {to_withhold}"
    if disclosure.work:
        yield f"the work that it rests on or shares a stream with: {', '.join(disclosure.work)}"
    if disclosure.plans:
        yield (
            "the plans and any approvals of campaigns that share its preflight stream: "
            + ", ".join(disclosure.plans)
        )
    yield f"every key of the ledger, and the holders' names: {', '.join(disclosure.holders)}"
    for reason in disclosure.reasons[:_MOST_QUOTED]:
        yield f"the reason for a retraction, an erasure or a revocation: {reason}"
    if len(disclosure.reasons) > _MOST_QUOTED:
        yield f"{len(disclosure.reasons) - _MOST_QUOTED:,} more reasons, which --json lists"
    for mention in disclosure.mentions:
        yield f"THE NAME OF OTHER WORK: {mention}"
    yield "how many events the ledger has, and where the withheld ones stand"
    if audited.excerpt and audited.excerpt.related is not None:
        yield f"that the ledger holds {other_attempts(audited.excerpt.related)}"
