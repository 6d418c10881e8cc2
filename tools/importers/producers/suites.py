"""Harnesses that state their figures in one file, and keep the rows in others: HELM, lighteval."""

import re
from typing import Any

from ....domain.run.values import Formula
from ..scores.foreign import (
    dig,
    digest_of,
    items,
    members,
    name_of,
    number,
    objects,
    settings_of,
    written,
)
from ..scores.listing import NOT_STATED, Entries, Listing, Statement, TrialRecord
from ..source import Source
from ..tables.binary import parquet_records

# HELM keeps these beside its scores. They count things, or are no means over the instances.
_HELM_BOOKKEEPING = re.compile(
    r"num_.*|.*_(runtime|tokens|cost|length)|finish_reason_.*|prompt_truncated|batch_size|"
    r"training_.*|logprob.*|max_prob|.*perplexity|bits_per_byte|ece_.*|platt_.*|selective_.*|"
    r"predicted_index|.*_annotation_success|.*_valid_annotations?"
)
_LIGHTEVAL_RESULTS = re.compile(r"results_(.+?)\.json(\.gz)?")


def _holds_helm_instances(file: Source) -> bool:
    first = members(next(iter(items(file.document)), None))
    return {"instance_id", "stats"} <= first.keys() and "train_trial_index" in first


def is_helm(source: Source) -> bool:
    """Whether this is the folder of a HELM run, or its ``per_instance_stats.json``."""
    file = source.child("per_instance_stats.json") if source.is_folder else source
    return file is not None and _holds_helm_instances(file)


def read_helm(listing: Listing) -> Entries:
    """Read the unperturbed instances, with a part for each split."""
    source, options = listing.source, listing.draft.options
    folder = source if source.is_folder else Source(source.path.parent)
    file = listing.read_too(source.child("per_instance_stats.json") or source)
    named = {name.casefold() for name in options.score_columns}
    found: dict[tuple[str, str, str], dict[str, float | None]] = {}
    for row in objects(file.document, str(file)):
        for stat in objects(row.get("stats"), f"{file}: stats"):
            name, split = _helm_key(stat)
            is_score = name.casefold() in named or not _HELM_BOOKKEEPING.fullmatch(name)
            if name and is_score and not row.get("perturbation") and "mean" in stat:
                key = (split, str(row.get("instance_id")), str(row.get("train_trial_index")))
                found.setdefault(key, {})[name] = number(stat["mean"])
    for (split, task, _), scores in found.items():
        yield TrialRecord(task, scores, split)
    # A file under another name may lie beside the figures of another run.
    if not file.path.name.startswith("per_instance_stats.json"):
        return
    if spec := folder.child("run_spec.json"):
        run = listing.read_too(spec).members
        listing.draft.system = name_of(dig(run, "adapter_spec", "model") or "")
        listing.draft.settings = settings_of({"task": run.get("name")})
    scored = {(name, split) for (split, _, _), scores in found.items() for name in scores}
    if stats := folder.child("stats.json"):
        for stat in objects(listing.read_too(stats).json(), str(stats)):
            if (key := _helm_key(stat)) in scored:
                yield Statement(key[0], key[0], stat.get("mean", NOT_STATED), key[1])


def _helm_key(stat: dict[str, Any]) -> tuple[str, str]:
    """Return a statistic's name and split. A perturbed one has no name."""
    about = members(stat.get("name"))
    name = "" if about.get("perturbation") else str(about.get("name") or "")
    return name, "/".join(str(about[key]) for key in ("split", "sub_split") if about.get(key))


def is_lighteval(source: Source) -> bool:
    """Whether this is lighteval's results file."""
    return "config_general" in source.members and bool(members(source.members.get("results")))


def read_lighteval(listing: Listing) -> Entries:
    """Read each task's figures, and its rows from the details of the same date."""
    report = listing.source.members
    listing.draft.system = name_of(dig(report, "config_general", "model_name") or "")
    results = {task: members(entry) for task, entry in report["results"].items()}
    overall = results.pop("all", {})
    details = _lighteval_details(listing.source)
    known: dict[str, list[str]] = {}
    for task, entry in results.items():
        if ":_average" in task:
            continue
        file = details.get(_plain(task))
        scored: set[str] = set()
        for at, row in enumerate(parquet_records(listing.read_too(file)) if file else ()):
            values = members(row.get("metric") or row.get("metrics"))
            scores = {
                name: number(each) for name, each in values.items() if number(each) is not None
            }
            scored.update(scores)
            asked = dig(row, "doc", "query") or row.get("example")
            task_id = dig(row, "doc", "id")
            content = digest_of(str(asked)) if asked else None
            yield TrialRecord(
                at if task_id in (None, "") else task_id, scores, task, content=content
            )
        for name in (name for name in entry if not name.endswith("_stderr")):
            unknown = None
            if file is None:
                unknown = "this file is only a summary, and the details of the task are not with it"
            elif name not in scored:
                unknown = "the details hold no number for it"
            else:
                known.setdefault(name, []).append(task)
            yield Statement(name, name, entry[name], task, reducer="each", unknown=unknown)
    for name, tasks in known.items():
        stating = [task for task in results if name in results[task] and ":_average" not in task]
        if name in overall and len(tasks) > 1 and tasks == stating:
            pools = [[listing.part(task)] for task in tasks]
            formula = Formula(score=name_of(name), pools=pools, reducer="each")
            listing.draft.figure(name, formula, {"part": "all"}, written(overall[name]))


def _plain(task: str) -> str:
    """Return a task's name without the signs that some file systems forbid."""
    return re.sub(r"[\W_]+", "_", task)


def _lighteval_details(source: Source) -> dict[str, Source]:
    """Find the details beside the results, or in the ``details`` folder of the same output."""
    name = _LIGHTEVAL_RESULTS.fullmatch(source.path.name)
    if name is None:
        return {}
    date, home = name[1], source.path.resolve().parent
    folders = [home, home / date, home / "details", home / "details" / date]
    for root in (each for each in (home, *home.parents) if each.name == "results"):
        folders.append(root.parent / "details" / home.relative_to(root) / date)
    pattern = re.compile(rf"details_(.+)_{re.escape(date)}\.parquet")
    files = [file for folder in folders if folder.is_dir() for file in Source(folder).children()]
    return {_plain(m[1]): file for file in files if (m := pattern.fullmatch(file.path.name))}
