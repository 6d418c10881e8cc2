"""lm-evaluation-harness: a results file, and beside it one samples file for each task.

Each task under each filter is a part of the run, since a document has a row for every filter.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ....domain.run.metrics import compute
from ....domain.run.part import Part
from ....domain.run.values import Formula, Method, Stated
from ....ledger.errors import InputError
from ..interface import Options
from ..scores import Draft, run_format
from ..scores.draft import RepeatedError
from ..scores.foreign import (
    Foreign,
    dig,
    digest_of,
    items,
    members,
    name_of,
    number,
    number_or_numeral,
    settings_of,
)
from ..source import Source
from ..tables.json_rows import json_lines

_STAMP = r"\d{4}-\d\d-\d\dT\d\d[-:_]\d\d[-:_]\d\d(?:\.\d+)?"
_SAMPLES = re.compile(rf"samples_(?P<task>.+?)(?:_(?P<stamp>{_STAMP}))?\.jsonl(?:\.gz)?")
# The harness averages these unless a task says otherwise.
_MEANS = ("acc", "acc_norm", "acc_mutual_info", "acc_bytes", "exact_match")
_NOT_SCORES = ("doc_id", "target", "doc", "arguments", "resps", "filtered_resps")
_PERPLEXITIES = {
    "perplexity": "perplexity",
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
    "bits_per_byte": "bits_per_byte",
}
_TEXT = _NOT_SCORES[1:]


class _SampleCounts(Foreign):
    original: int | None = None
    effective: int | None = None


class _LmEvalResults(Foreign):
    results: dict[str, dict[str, Any]]
    group_subtasks: dict[str, list[str]] | None = None
    configs: dict[str, dict[str, Any]] | None = None
    config: dict[str, Any] | None = None


class _Row(Foreign):
    doc_id: int | str
    filter: str | None = None
    metrics: list[str] | None = None
    doc_hash: str | None = None


def _recognises(source: Source) -> bool:
    results = source.members.get("results")
    is_by_task = all(isinstance(entry, dict) for entry in members(results).values())
    has_own_keys = not source.members.keys().isdisjoint(("configs", "n-samples"))
    return has_own_keys and isinstance(results, dict) and is_by_task


def _holds_samples(source: Source) -> bool:
    return {"doc_id", "filtered_resps"} <= source.first_row.keys()


def _read(source: Source, options: Options) -> Draft:
    draft = Draft("lm-eval", source, options)
    results = _LmEvalResults.parse(source.members, str(source))
    _describe(draft, source.members, results.config or {})
    groups = {name: tasks for name, tasks in (results.group_subtasks or {}).items() if tasks}
    groups |= {name: [] for name in members(source.members.get("groups")) if name not in groups}
    files = _sample_files(draft, source)
    # The formula of each task's figure, and why it is unknown, by task and "metric,filter".
    known: dict[tuple[str, str], tuple[Formula, str | None]] = {}
    for task, entry in results.results.items():
        if task in groups:
            continue
        sizes = members(source.members.get("n-samples")).get(task, {})
        size = _SampleCounts.parse(sizes, f"{source}: n-samples.{task}")
        keys = _metric_keys(entry)
        parts = {
            name: draft.part(_part_name(task, name), tasks=size.effective, dataset=size.original)
            for name in dict.fromkeys(name for _, name in keys.values())
        }
        metrics = list(dict.fromkeys(metric for metric, _ in keys.values()))
        absent = (
            f"no samples_{task}_<timestamp>.jsonl of this run lies beside the results; "
            "put it there, or run the harness with --log_samples"
        )
        if task in files:
            draft.companions.append(files[task])
            absent = _add_samples(draft, files[task], task, parts, metrics)
        config = (results.configs or {}).get(task, {})
        for key, (metric, name) in keys.items():
            formula = Formula(score=name_of(metric), pools=[[parts[name]]])
            unknown = absent or _other_aggregation(config, metric)
            if (rows := draft.parts[parts[name]]) and formula.score not in rows.score_names:
                unknown = unknown or f"the rows of {task} hold no number for it"
            known[task, key] = formula, unknown
            if (method := _perplexity(config, metric, rows)) and not absent:
                formula, unknown = formula.with_method(method), None
            stated = draft.written(f"{metric} of {task}", entry[key], _count(size.effective))
            draft.figure(metric, formula, {"task": task, "filter": name}, stated, unknown)
        _grader_of(draft, [parts[name] for name in parts], source.members, task)
    for group in groups:
        for key in _metric_keys(results.results.get(group, {})):
            _add_group(draft, group, groups, key, results.results[group][key], known)
    return draft


def _count(value: int | None) -> int | None:
    return value if value is not None and value >= 0 else None


def _part_name(task: str, filter_name: str) -> str:
    return task if filter_name == "none" else f"{task}, {filter_name}"


def _metric_keys(entry: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """Return the metric and the filter of each key such as ``exact_match,strict-match``."""
    split = {key: key.partition(",") for key in entry if "," in key}
    return {key: (m, name) for key, (m, _, name) in split.items() if not m.endswith("_stderr")}


def _describe(draft: Draft, results: dict[str, Any], config: dict[str, Any]) -> None:
    # Model arguments are left out whole, since keys are passed among them.
    draft.system = name_of(results.get("model_name") or config.get("model") or "")
    draft.settings = settings_of(
        {key: config.get(key) for key in ("model", "model_sha", "limit", "random_seed")}
        | {key: results.get(key) for key in ("lm_eval_version", "git_hash", "date")}
    )
    draft.conditions["harness"] = "lm-evaluation-harness"
    if results.get("date"):
        draft.identity = f"{results['date']} {draft.system}"


def _grader_of(draft: Draft, parts: Sequence[int], results: dict[str, Any], task: str) -> None:
    """Mark each row with the task's version, which rises when grading changes, and its shots."""
    shots = dig(results, "n-shot", task)
    if shots is None:
        shots = dig(results, "configs", task, "num_fewshot")
    settings = {"version": dig(results, "versions", task), "shots": shots}
    marks = [f"{name} {value}" for name, value in settings.items() if value is not None]
    for index in parts if marks else ():
        part = draft.parts[index]
        part.graders = dict.fromkeys(range(len(part)), name_of("; ".join(marks)))


def _sample_files(draft: Draft, source: Source) -> dict[str, Source]:
    """Return the samples of each task. Only a file's name says its task and its run."""
    runs: dict[str | None, dict[str, Source]] = {}
    for file in Source(source.path.parent).children():
        if not file.is_folder and (name := _SAMPLES.fullmatch(file.path.name)):
            runs.setdefault(name["stamp"], {})[name["task"]] = file
    if stamp := re.search(_STAMP, source.path.name):
        return runs.get(stamp[0]) or runs.get(None, {})
    if len(runs) > 1:
        raise InputError(
            f"{source}: samples of {len(runs)} runs lie beside it, and its name has no timestamp "
            "to choose by. Move it into a folder with its own samples"
        )
    if runs:
        draft.remark("note", "the samples were joined by folder: the name has no timestamp")
    return {task: file for files in runs.values() for task, file in files.items()}


def _add_samples(
    draft: Draft, file: Source, task: str, parts: dict[str, int], metrics: Sequence[str] | None
) -> str | None:
    """Add a file's rows. Return why they give no figure, if they do not."""
    filters = list(parts) or ["none"]
    seen: Counter[int | str] = Counter()
    for line, record in json_lines(file):
        row = _Row.parse(record, f"{file}, line {line}")
        name = row.filter
        if name is None:
            # Early releases write the rows of one filter after those of another, unlabelled.
            name = filters[min(seen[row.doc_id], len(filters) - 1)]
            seen[row.doc_id] += 1
        if name not in parts:
            parts[name] = draft.part(_part_name(task, name))
            if metrics is not None:
                draft.remark("header", f"{task}: the results state nothing for the filter {name}")
        names = metrics or row.metrics or [key for key in record if key not in _NOT_SCORES]
        # The harness writes a float32 as text.
        read = number_or_numeral if metrics or row.metrics else number
        scores = {name_of(key): read(record.get(key)) for key in names}
        for key in names:
            # A weighted perplexity has a pair: the log-likelihood, and the words or bytes.
            if key in _PERPLEXITIES and len(pair := items(record.get(key))) == 2:
                scores[key], scores[f"{key} length"] = map(number, pair)
        try:
            draft.add(
                parts[name],
                row.doc_id,
                "",
                {key: score for key, score in scores.items() if score is not None},
                content=_content(row, record),
                transcript={key: record.get(key) for key in _TEXT},
            )
        except RepeatedError as error:
            raise RepeatedError(f"{file}, line {line}", error.key) from None
    for index in parts.values():
        if draft.parts[index].plan.tasks is None:
            draft.replan(index, tasks=len(draft.parts[index].tried))
    if len(filters) > 1 and seen and min(seen.values()) < len(filters):
        return "the rows name no filter, and not every document has one for each filter"
    if len(filters) > 1 and seen:
        draft.remark("note", f"{task}: rows name no filter, and were taken in the results' order")
    return None


def _content(row: _Row, record: dict[str, Any]) -> str | None:
    if row.doc_hash and re.fullmatch(r"[0-9a-f]{64}", row.doc_hash):
        return row.doc_hash
    return digest_of(record["doc"]) if members(record.get("doc")) else None


def _perplexity(config: dict[str, Any], metric: str, rows: Part) -> Method | None:
    """Return the method of a metric that the harness aggregates as a perplexity."""
    listed = (members(each) for each in items(config.get("metric_list")))
    given = next((each.get("aggregation") for each in listed if each.get("metric") == metric), None)
    kind = given or _PERPLEXITIES.get(metric)
    if kind == "perplexity" and metric in rows.score_names:
        return Method(kind="perplexity")
    if kind in ("weighted_perplexity", "bits_per_byte") and f"{metric} length" in rows.score_names:
        return Method(kind=kind, key=f"{metric} length")
    return None


def _other_aggregation(config: dict[str, Any], metric: str) -> str | None:
    listed = [members(each) for each in items(config.get("metric_list"))]
    aggregation = next((e.get("aggregation") for e in listed if e.get("metric") == metric), None)
    if aggregation is None and listed and all(e.get("aggregation") == "mean" for e in listed):
        # A metric that is a function, as HumanEval's is, is listed by its code and not its name.
        return None
    if aggregation in ("mean", "nanmean") or (aggregation is None and metric in _MEANS):
        return None
    return "the harness does not take it as a mean of the rows"


def _add_group(
    draft: Draft,
    group: str,
    groups: dict[str, list[str]],
    key: str,
    value: object,
    known: dict[tuple[str, str], tuple[Formula, str | None]],
) -> None:
    metric, _, filter_name = key.partition(",")
    seen = {group}
    children = [
        [known[task, key] for task in _leaves(child, groups, seen) if (task, key) in known]
        for child in groups[group]
    ]
    pools = [[formula.parts[0] for formula, _ in child] for child in children if child]
    parts = [part for pool in pools for part in pool]
    unknown = next((cause for child in children for _, cause in child if cause), None)
    if not parts:
        pools = [parts := [draft.part(_part_name(group, filter_name))]]
        unknown = "the results do not say which tasks the group has"
    stated = draft.written(
        f"{metric} of {group}", value, sum(draft.parts[part].planned or 0 for part in parts)
    )
    ways = {"by size": [parts], "by subtask": pools, "by task": [[part] for part in parts]}
    formulas = {way: Formula(score=name_of(metric), pools=each) for way, each in ways.items()}
    way = _weighting(draft, formulas, None if unknown else stated)
    if way != "by size":
        draft.remark("note", f"{group}: {metric} is weighted {way}, which gives the stated figure")
    draft.figure(metric, formulas[way], {"group": group, "filter": filter_name}, stated, unknown)


def _leaves(name: str, groups: dict[str, list[str]], seen: set[str]) -> list[str]:
    found: list[str] = []
    waiting = [name]
    while waiting:
        if (name := waiting.pop(0)) not in seen:
            seen.add(name)
            waiting += groups.get(name, [])
            if name not in groups:
                found.append(name)
    return found


def _weighting(draft: Draft, formulas: dict[str, Formula], stated: Stated | None) -> str:
    """Return the first weighting that gives the stated figure: a results file names none."""
    if stated is None:
        return "by size"
    for way, formula in formulas.items():
        value, _ = compute(formula, draft.parts)
        if value is not None and stated.printed.agrees(value):
            return way
    return "by size"


def _read_samples(source: Source, options: Options) -> Draft:
    draft = Draft("lm-eval-samples", source, options)
    draft.conditions["harness"] = "lm-evaluation-harness"
    name = _SAMPLES.fullmatch(source.path.name)
    task = name["task"] if name else "samples"
    parts: dict[str, int] = {}
    _add_samples(draft, source, task, parts, None)
    for filter_name, index in parts.items():
        for metric in draft.parts[index].score_names:
            if metric.endswith(" length"):
                continue
            method = _perplexity({}, metric, draft.parts[index])
            formula = Formula(score=metric, pools=[[index]]).with_method(method)
            draft.figure(metric, formula, {"task": task, "filter": filter_name})
    draft.remark("note", "these are means of rows; check the results file for the stated figures")
    return draft


FORMAT = run_format(_recognises, _read)
SAMPLES = run_format(_holds_samples, _read_samples)
