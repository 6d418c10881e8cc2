"""``evalledger verify``. Nothing here opens a ledger or loads a database's library.

A receipt is verified in less time than the imports take, so what only an option needs is imported
where that option is used.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...ledger.audit.trust import Trust
from ...ledger.errors import InputError
from ...ledger.findings import Verdict, verdict_of
from ...ledger.store.files import write_output
from ...projections.common.document import Block, Heading, Lead, Text, counted, finding_lines
from ...projections.report.assurance import verdict_line
from ..operations.anchors.settings import read_trust
from ..operations.home import Home, parse_fingerprint, read_seal
from ..operations.requirements import read_requirements
from .claims import EvidenceClaimOption, parse_claims
from .exit_codes import UNREADABLE, exit_code
from .options import JsonOption, PolicyOption, SinceOption, StrictOption, TrustOption, TsaRootOption
from .output import print_json, show
from .requirements import RequireOption
from .verify_file import FileVerifier, VerifiedFile, form_of_file
from .verify_reviews import ReviewerOption, ReviewOption, reviews_by_file
from .wildcards import expand_wildcards

# None is a file that could not be read.
_WORST_FIRST: tuple[Verdict | None, ...] = ("failed", None, "inconclusive", "passed")


def verify(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Receipts or excerpts.")],
    trust: TrustOption = None,
    since: SinceOption = None,
    policy: PolicyOption = None,
    tsa_root: TsaRootOption = None,
    require: RequireOption = None,
    claim: EvidenceClaimOption = None,
    review: ReviewOption = None,
    reviewer: ReviewerOption = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the outcomes as JUnit XML.")
    ] = None,
    strict: StrictOption = False,
    as_json: JsonOption = False,
) -> None:
    """Verify receipts and audit excerpts, and hold them to your requirements.

    Example: evalledger verify result.zip --trust FINGERPRINT --require requirements.toml
    """
    files = expand_wildcards(files)
    named = [parse_fingerprint(each) for each in trust or ()]
    kept = read_seal(since) if since else None
    verifier = FileVerifier(
        trust=Trust(named or Home().trusted(), insisted=bool(named), since=kept),
        anchors=read_trust(policy, tsa_root),
        strict=strict,
        requirements=read_requirements(require) if require else None,
        claims=parse_claims(claim),
    )
    reviews = reviews_by_file(files, review, reviewer, verifier.requirements)
    results: list[VerifiedFile] = []
    for path in files:
        try:
            results.append(verifier.verify(path, reviews.get(path, ())))
        except InputError as error:
            if len(files) == 1 and junit is None:
                raise
            results.append(VerifiedFile(path, form_of_file(path), None, str(error)))

    if junit is not None:
        write_output(junit, _as_junit(results, strict=strict).encode())
    verdicts = {each.verdict for each in results}
    worst = _WORST_FIRST[min(map(_WORST_FIRST.index, verdicts))]
    with suppress(BrokenPipeError):
        if as_json:
            print_json(_json(results, worst))
        elif len(results) == 1:
            show(_blocks(results[0], in_full=True))
        else:
            show(_blocks_of_several(results))
    if worst is None:
        raise typer.Exit(UNREADABLE)
    outcomes = (each.outcome for result in results for each in result.requirements or ())
    raise typer.Exit(exit_code(worst, outcomes))


def _as_junit(results: Sequence[VerifiedFile], *, strict: bool) -> str:
    from ...projections.requirements.junit import CheckedSuite, render_suites

    suites: list[CheckedSuite] = []
    for each in results:
        unreadable = each.summary if each.verdict is None else None
        required = each.requirements or ()
        suites.append(CheckedSuite(str(each.path), each.findings, required, unreadable))
    return render_suites(suites, strict=strict)


def _json(results: Sequence[VerifiedFile], worst: Verdict | None) -> dict[str, object]:
    entries = [each.as_json() for each in results]
    if len(entries) == 1:
        return {**entries[0], "receipts": entries}
    return {
        "verdict": worst,
        "findings": [finding for each in entries for finding in each["findings"]],
        "cautions": [caution for each in entries for caution in each.get("cautions", ())],
        "receipts": entries,
    }


def _blocks(result: VerifiedFile, *, in_full: bool) -> list[Block]:
    heading = Heading(f"{result.form.capitalize()} {result.path}")
    if result.verdict is None:
        return [heading, Text(f"Unreadable: {result.summary}", "failed")]
    passed = "the receipt holds" if result.form == "receipt" else "no rule is broken"
    outcome = [
        *finding_lines(result.findings),
        verdict_line(result.verdict, result.findings, passed),
    ]
    vouched = [block for each in result.reviews for block in each.blocks()]
    if not in_full:
        return [heading, Text(result.summary), *outcome, *vouched]
    blocks = [Lead(result.summary), heading, *result.about, *outcome]
    if result.claims:
        from .checked_claims import claim_blocks

        blocks += claim_blocks(result.claims)
    blocks += vouched
    if result.requirements is not None:
        from ...projections.requirements.apply import requirement_blocks

        blocks += requirement_blocks(result.requirements)
    return blocks


def _blocks_of_several(results: Sequence[VerifiedFile]) -> list[Block | str]:
    """Describe each file briefly, and end with one line for each that falls short."""
    forms = {each.form for each in results}
    noun = forms.pop() if len(forms) == 1 else "file"
    passed = sum(each.verdict == "passed" for each in results)
    short = [Text(f"{each.path}: {why}", "failed") for each in results if (why := _shortfall(each))]
    tally = f"{passed:,} of {counted(len(results), noun)} passed"
    if any(each.requirements is not None for each in results):
        tally += f", and {len(results) - len(short):,} met every requirement"
    if cautioned := sum(any(f.severity == "warning" for f in each.findings) for each in results):
        tally += f". Read the warnings on {cautioned:,} of them"
    return [
        *(block for each in results for block in _blocks(each, in_full=False)),
        "",
        f"{tally}. Verify one alone to read what it shows, and what it cannot.",
        *short,
    ]


def _shortfall(result: VerifiedFile) -> str:
    """Say why a file falls short, or return an empty text if it does not."""
    if result.verdict is None:
        return f"unreadable: {result.summary}"
    unmet = [each for each in result.requirements or () if each.outcome != "met"]
    if result.verdict == "passed":
        return "; ".join(each.sentence() for each in unmet)
    # Under --strict, the cause may be a mere warning.
    causes = [each for each in result.findings if verdict_of([each]) == result.verdict]
    causes = causes or [each for each in result.findings if each.severity == "warning"]
    more = f" (and {len(causes) - 1:,} more)" if len(causes) > 1 else ""
    cause = f"{result.verdict} [{causes[0].rule.id}]: {causes[0].message}{more}"
    return "; ".join([cause, *(each.sentence() for each in unmet if each.outcome == "not_met")])
