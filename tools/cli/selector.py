"""``evalledger selector``."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NoReturn, cast

import typer

from ...domain.formats.agentinputlab.selector.models import KINDS
from ...domain.formats.agentinputlab.selector.values import MAX_FILE_BYTES
from ...domain.selector.events import DiscoveryFrozen
from ...ledger.errors import InputError, RefusedError
from ...ledger.format import strictjson
from ...ledger.store.files import read_file, write_output
from ...projections.common.document import Block, Fields, Table, counted, number
from ..importers import Source
from ..importers import selector_files as importing
from ..operations.home import Home
from ..operations.ledgers import writing
from ..operations.locations import locate
from ..runners.selector import training
from ..runners.selector.exporting import gather
from ..runners.selector.library import kind_named, require_sound
from ..runners.selector.questions import answer
from ..runners.selector.store import read_bundle, write_store
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import audited_ledger, caution
from .wildcards import expand_wildcards

app = typer.Typer(
    help="Train a model that picks a treatment per task: discover, fit, calibrate, freeze, policy.",
    rich_markup_mode=None,
)

Name = Annotated[
    str,
    typer.Argument(
        metavar="SELECTOR", help="KIND/REVISION, a bundle hash, or the kind if only one fits."
    ),
]
Revision = Annotated[
    str | None, typer.Option(metavar="NAME", help="What to call it. By default, it is numbered.")
]
Discovery = Annotated[
    str | None, typer.Option(metavar="REVISION", help="The freeze, if the ledger has several.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings, as a JSON object.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=JSON", help="One setting; repeatable.")
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Also write it to this file.")]


@app.command(short_help="Freeze a training table from discovery campaigns")
def discover(
    campaigns: Annotated[
        list[str] | None, typer.Argument(help="Closed discovery campaigns, if there are several.")
    ] = None,
    metric: Annotated[str, typer.Option(help="What a selector should raise.")] = "valid_success",
    represent: Annotated[
        list[str] | None,
        typer.Option(metavar="FAMILY=RELEASE", help="For a family that has several; repeatable."),
    ] = None,
    revision: Revision = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Freeze a training table from the cells of discovery campaigns, live or imported.

    Example: evalledger selector discover helpdesk
    """
    from ..runners.selector.discovering import gather_outcomes, record_freeze

    chosen = {family: release for family, _, release in (e.partition("=") for e in represent or ())}
    with writing(locate(ledger), Home()) as writer:
        with audited_ledger(ledger) as audited:
            found = gather_outcomes(
                audited, campaigns or (), revision=revision, metric=metric, chosen=chosen
            )
        new = record_freeze(writer, found)
    fact = DiscoveryFrozen.of(found.freeze, found.campaigns, imported=False)
    data = {"id": fact.revision, **fact.model_dump(exclude={"revision", "imported"}), "new": new}
    sentence = fact.summary() if new else f"Already recorded: {fact.summary()}"
    finish(
        data,
        [sentence, f"Next: evalledger selector fit --discovery {fact.revision}"],
        as_json=as_json,
    )


@app.command(short_help="Fit a selector on the train split")
def fit(
    kind: Annotated[str, typer.Argument(help=f"One of {', '.join(KINDS)}.")] = "ridge_t_learner",
    discovery: Discovery = None,
    base: Annotated[
        str | None, typer.Option(metavar="SELECTOR", help="The selector that a guardrail wraps.")
    ] = None,
    config: Config = None,
    settings: Set = None,
    revision: Revision = None,
    output: Output = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a selector on the train split of a discovery freeze.

    Example: evalledger selector fit knn_utility --set k=3
    """
    chosen, given = kind_named(kind), _settings(config, settings)
    with writing(locate(ledger), Home()) as writer:
        step = training.fit(
            writer, chosen, given, discovery=discovery, base=base, revision=revision
        )
    _finish_step(step, output, f"selector calibrate {step.bundle.identity}", as_json)


@app.command(short_help="Choose its thresholds on the calibration split")
def calibrate(
    selector: Name,
    config: Config = None,
    settings: Set = None,
    revision: Revision = None,
    output: Output = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose a fitted selector's thresholds on the calibration split.

    Example: evalledger selector calibrate knn_utility --set max_harm_rate=0.05
    """
    given = _settings(config, settings)
    with writing(locate(ledger), Home()) as writer:
        step = training.calibrate(writer, selector, given, revision=revision)
    _finish_step(step, output, f"selector freeze {step.bundle.identity}", as_json)


@app.command(short_help="Declare it final")
def freeze(
    selector: Name,
    revision: Revision = None,
    output: Output = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Declare a calibrated selector final, so that a campaign may test it.

    Example: evalledger selector freeze knn_utility/cal-1
    """
    with writing(locate(ledger), Home()) as writer:
        step = training.freeze(writer, selector, revision=revision)
    source = step.bundle.discovery
    _finish_step(step, output, f"selector policy {source.revision if source else ''}", as_json)


@app.command(short_help="Freeze the best single family and the barred groups")
def policy(
    discovery: Annotated[
        str | None, typer.Argument(help="The freeze, if the ledger has several.")
    ] = None,
    output: Output = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Freeze the policy manifest: the best single family, and the groups that tests must avoid.

    Example: evalledger selector policy disc-1
    """
    with writing(locate(ledger), Home()) as writer:
        manifest, new = training.freeze_policy(writer, discovery)
    if output:
        write_output(output, manifest.to_json())
    best = manifest.locked_best_eligible_global.selected_family
    data = {
        "id": manifest.discovery.revision,
        "policy_hash": manifest.sha256,
        "best_family": best,
        "excluded_groups": len(manifest.excluded),
        "new": new,
    }
    lines = [
        f"The policy of {manifest.discovery.revision} {'is' if new else 'was already'} frozen.",
        f"The best single family is {best}. "
        f"{counted(len(manifest.excluded), 'group')} are barred from its tests.",
    ]
    finish(data, lines, as_json=as_json)


@app.command(short_help="Run a bundle file on lines of features")
def decide(
    bundle_file: Path,
    ledger: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: JsonOption = False,
) -> None:
    """Decide for each line of {"features": [five numbers], "eligible": [families] or null}.

    The lines come on standard input. No ledger is needed.

    Example: evalledger selector decide bundle.json < tasks.jsonl
    """
    choices = list(answer(read_bundle(bundle_file).selector, sys.stdin.buffer))
    rows = [(c.family, c.release_id or "", number(c.selection_score), c.rationale) for c in choices]
    table = Table(("Family", "Release", "Score", "Why"), rows)
    data = [asdict(each) | {"scores": dict(sorted(each.scores.items()))} for each in choices]
    finish(data, [table], as_json=as_json)


@app.command("import", short_help="Record a selector store, or single files")
def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Stores, bundles, freezes, policies.")],
    after: Annotated[
        str | None,
        typer.Option(metavar="SELECTOR", help="The stage that a lone bundle must follow."),
    ] = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record agentinputlab's selector files, all of them or none.

    Example: evalledger selector import store policy_manifest.json
    """
    checked = importing.check([Source(path) for path in expand_wildcards(paths)], after)
    if refusals := checked.refusals():
        raise RefusedError(f"nothing was imported: {refusals[0].message}", refusals)
    with writing(locate(ledger), Home()) as writer:
        recorded = checked.record(writer)
    data = {"id": recorded.id, "new": recorded.new, **checked.fields, **recorded.fields}
    finish(data, recorded.lines or ["The ledger holds all of it already."], as_json=as_json)


@app.command(short_help="Write a selector store")
def export(
    folder: Path,
    selectors: Annotated[
        list[str] | None, typer.Argument(help="Only these, with what they rest on.")
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write selectors, freezes and policies to a folder, in the layout of agentinputlab's store.

    Example: evalledger selector export store knn_utility/frozen-1
    """
    with audited_ledger(ledger, trust) as audited:
        require_sound(audited, ["selector/", "discovery/"], "nothing was exported")
        files = write_store(folder, gather(audited.context, selectors or ()))
        verdict = caution(audited)
    data = {"path": str(folder), "files": [str(path) for path in files]}
    finish(
        data, [f"{folder} holds {counted(len(files), 'file')}."], as_json=as_json, verdict=verdict
    )


def _settings(config: Path | None, assignments: Sequence[str] | None) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if config is not None:
        value = strictjson.loads(read_file(config, MAX_FILE_BYTES), str(config))
        if type(value) is not dict:
            raise InputError(f"{config}: should be a JSON object of settings")
        settings.update(cast("dict[str, Any]", value))
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write NAME=VALUE, such as ridge=0.1")
        # A grid may be written without its brackets.
        listed = name.endswith("_grid") and not text.startswith("[")
        value = f"[{text}]" if listed else text
        settings[name] = strictjson.loads(value.encode(errors="replace"), f"--set {name}")
    return settings


def _finish_step(
    step: training.TrainingStep, output: Path | None, then: str, as_json: bool
) -> NoReturn:
    bundle = step.bundle
    if output:
        write_output(output, bundle.to_json())
    evaluation = bundle.content.calibration_receipt.get("evaluation")
    data = {
        "id": str(bundle.identity),
        "stage": bundle.stage,
        "bundle_hash": bundle.sha256,
        "model_hash": bundle.model.sha256,
        "thresholds": bundle.selector.thresholds(),
        "evaluation": evaluation,
        "new": step.new,
    }
    pairs = [("Bundle", bundle.sha256)]
    if bundle.stage == "calibrated" and evaluation:
        pairs.append(
            (
                "On the calibration split",
                f"treats {evaluation['coverage']:.0%} of {counted(evaluation['count'], 'task')}, "
                f"harms {evaluation['harm_rate']:.0%}, gains {evaluation['mean_gain']:+.3f}",
            )
        )
    sentence = step.event.fact.summary()
    blocks: list[Block | str] = [
        sentence if step.new else f"Already recorded: {sentence}",
        Fields(pairs),
    ]
    finish(data, [*blocks, f"Next: evalledger {then}".rstrip()], as_json=as_json)
