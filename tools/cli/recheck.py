"""``evalledger recheck``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ...domain.campaign.plan import CampaignPlan
from ...ledger.store.files import write_output
from ...projections.common.document import Block, finding_lines
from ...projections.recheck.sample import draw_sample
from ...projections.recheck.sentences import recheck_blocks
from ..operations.locations import locate
from ..runners.recheck.sampled_run import recheck_sample
from .names import typed_id
from .options import (
    JsonOption,
    LedgerOption,
    SampleSizeOption,
    SeedOption,
    SinceOption,
    TrustOption,
)
from .output import finish, progress
from .reading import audited_ledger
from .sample import require_not_an_input
from .studies import prints_to_stderr


def recheck(
    subject: Annotated[str, typer.Argument(metavar="ID", help="A closed campaign.")],
    seed: SeedOption,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="CAMPAIGN_FILE", help="Your own copy. Its code will be run."),
    ] = None,
    size: SampleSizeOption = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Solve again too, and compare the scores as pairs.")
    ] = False,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="If CAMPAIGN_FILE is a manifest: its config."),
    ] = None,
    since: SinceOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the JSON, for `review`."),
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit, then grade or run a random sample of a campaign's cells again with your own code.

    It writes nothing to the evidence, and exits with 1 if the sample disagrees with the record.

    Example: evalledger recheck launch campaign.toml --seed "a phrase of mine" --ledger result.zip
    """
    require_not_an_input(output, locate(ledger), file, config, since)
    with audited_ledger(ledger, trust, since=since) as audited:
        sample = draw_sample(audited, typed_id(audited, subject), seed, size)
        if file is not None:
            require_not_an_input(output, *(file.parent / name for name in sample.plan.sources))
        with prints_to_stderr(), progress("Rechecking") as update:
            result = recheck_sample(
                sample, audited, file, config=config, rerun=rerun, progress=update
            )
    is_paired = isinstance(sample.plan, CampaignPlan)
    heading, *rest = recheck_blocks(result, is_paired=is_paired)
    blocks: list[Block | str] = [heading, *finding_lines(audited.findings), *rest]
    if output is not None:
        write_output(output, f"{json.dumps(result.plain(), indent=2)}\n".encode())
        blocks.append(f"Wrote {output}.")
    finish(result.plain(), blocks, as_json=as_json, verdict=result.verdict)
