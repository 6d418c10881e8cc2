"""``evalledger review``."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from ...ledger.audit.run import Trust
from ...ledger.errors import EvidenceError
from ...ledger.store.files import write_output
from ...projections.common.document import finding_lines
from ...projections.requirements.apply import apply_to_excerpt, requirement_blocks
from ...projections.requirements.models import RequirementResult
from ..operations import reviews
from ..operations.anchors.settings import read_trust
from ..operations.home import Home, parse_fingerprint, read_seal
from ..operations.ledgers import auditing_excerpt
from ..operations.requirements import read_requirements
from .options import JsonOption, PolicyOption, SinceOption, TrustOption, TsaRootOption
from .output import finish
from .reading import audited_ledger
from .requirements import RequireOption
from .sample import require_not_an_input


def review(
    excerpt: Annotated[Path, typer.Argument(metavar="EXCERPT", help="An excerpt's zip.")],
    key: Annotated[
        str,
        typer.Option(
            metavar="FILE", help="Your private key, or the public key of one in ssh-agent."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The review to write.")
    ],
    require: RequireOption = None,
    recheck: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What your `recheck -o` of it wrote.")
    ] = None,
    whole: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="Also audit the whole ledger, or its archive."),
    ] = None,
    trust: TrustOption = None,
    since: SinceOption = None,
    policy: PolicyOption = None,
    tsa_root: TsaRootOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit an excerpt, and sign what held with your own key. Nothing is signed unless all did.

    Example: evalledger review result.zip --key me.pem --recheck recheck.json -o review.json
    """
    require_not_an_input(output, excerpt, whole, require, recheck, since, policy, key)
    home, file = Home(), reviews.describe_file(excerpt)
    signer = home.named_signer(key)
    requirements = read_requirements(require) if require else None
    rechecked = reviews.read_recheck(recheck) if recheck else None
    named = [parse_fingerprint(each) for each in trust or ()]
    expected = Trust(named or home.trusted(), bool(named), read_seal(since) if since else None)

    with auditing_excerpt(excerpt, expected, read_trust(policy, tsa_root)) as audited:
        reviews.require_passed(audited, str(excerpt))
        taken_in = reviews.reviewed_recheck(rechecked, audited) if rechecked else None
        ledger = None
        if whole is not None:
            with audited_ledger(whole, [audited.fingerprint or ""]) as everything:
                ledger = reviews.reviewed_ledger(everything, audited)
        results: list[RequirementResult] = []
        if requirements is not None:
            # This very review counts for a requirement that names its key.
            results = apply_to_excerpt(requirements, audited, [signer.public])
        data = {"verdict": "passed", "requirements": [each.plain() for each in results]}
        outcomes = [each.outcome for each in results]
        if set(outcomes) - {"met"}:
            blocks = [*requirement_blocks(results), "No review was signed."]
            finish({**data, "path": None}, blocks, as_json=as_json, outcomes=outcomes)
        if reviews.describe_file(excerpt) != file:
            raise EvidenceError(f"{excerpt} changed while it was audited, so no review was signed")
        bundle = reviews.sign_review(
            audited,
            file,
            signer,
            policies=[reviews.describe_file(require)] if require else [],
            requirements=results,
            recheck=taken_in,
            whole=ledger,
        )
    write_output(output, bundle)

    signed = reviews.open_review(bundle, [signer.public], str(output))
    findings = [*audited.findings, *signed.findings(audited.keys)]
    data |= {
        **signed.as_json(audited.keys),
        "path": str(output),
        "findings": [each.as_json() for each in findings],
    }
    check = f"evalledger verify {quote(excerpt.name)} --review {quote(output.name)}"
    lines = [
        f"Wrote {output}. Anyone can check it with:",
        f"  {check} --reviewer {signer.public} --trust {audited.fingerprint}",
    ]
    blocks = [*signed.blocks(), *finding_lines(signed.findings(audited.keys)), *lines]
    finish(data, blocks, as_json=as_json)
