"""Inspect logs, as ``.eval`` or ``.json``. The live hook reads Inspect's records through here."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from ....domain.run.assessment import abbreviate_list
from ....domain.run.metrics import compute
from ....domain.run.part import Part
from ....domain.run.reducers import REDUCER
from ....domain.run.values import Ending, Figure, Formula
from ..interface import Options
from ..scores import Draft, run_format
from ..scores.foreign import (
    dig,
    items,
    members,
    name_of,
    settings_of,
    written,
)
from ..source import Source
from .inspect_groups import STATISTICS, tag_of, tagged_formula
from .inspect_records import Header, InspectResults, Sample, number_of_word, to_float
from .inspect_settings import conditions_of
from .inspect_zip import opened
from .usage import inspect_usage

_HEADERS = ("header.json", "_journal/start.json")
_ENDINGS: dict[str, Ending] = {"success": "finished", "cancelled": "cancelled", "error": "failed"}


def begin(header: Header, format: str, place: object, options: Options) -> Draft:
    """Return a draft of what is known before the first sample."""
    spec = header.eval
    draft = Draft(format, place, options)
    draft.system = name_of(spec.model)
    draft.check_version("Inspect", header.version, 2)
    draft.identity = spec.eval_id or (spec.run_id and f"{spec.run_id} {spec.task_id}")
    draft.ending = _ENDINGS.get(header.status, "killed")
    # Model and task arguments are left out whole, since keys are passed among them.
    draft.settings = settings_of(
        {
            "task": spec.task,
            "task_version": spec.task_version,
            "dataset": spec.dataset.name,
            "eval_id": spec.eval_id,
            "started": spec.created,
            "inspect_ai": (spec.packages or {}).get("inspect_ai"),
            "commit": (spec.revision or {}).get("commit"),
        }
    )
    draft.conditions = conditions_of(spec)
    ids = spec.dataset.sample_ids or ()
    draft.part(ids=ids, trials=spec.config.epochs or 1, dataset=spec.dataset.samples)
    return draft


def read_log(
    header: Header, samples: Iterable[Sample], format: str, place: object, options: Options
) -> Draft:
    """Return the draft of a whole log."""
    draft = begin(header, format, place, options)
    edited: list[str] = []
    invalid: list[str] = []
    lists: dict[str, None] = {}
    voters: dict[tuple[str, str], set[str]] = {}
    spellings: dict[str, dict[str, float | None]] = {}
    entries = (header.results and header.results.scores) or ()
    keys = {tag_of(metric.given) for entry in entries for metric in entry.metrics.values()}
    for sample in samples:
        metadata = members(sample.metadata)
        transcript = None
        if options.keep_text:
            transcript = sample.model_dump(include={"input", "target", "messages", "attachments"})
        draft.add(
            0,
            sample.id,
            sample.epoch,
            sample.numbers(),
            error=sample.error is not None,
            content=sample.content(header.eval),
            grader=sample.grader(),
            transcript=transcript,
            tags={key: str(metadata[key]) for key in metadata if key in keys},
        )
        trial = name_of(sample.id), name_of(sample.epoch)
        voters[trial] = sample.voters()
        draft.retried += [(0, *trial)] * len(items(sample.error_retries))
        if usage := inspect_usage(sample.model_usage, header.eval.model):
            draft.usage[trial] = usage
        if sample.completed_at:
            draft.completed_at[trial] = sample.completed_at
        for name, value in sample.values():
            if isinstance(value, list):
                lists[name] = None
            if isinstance(value, str):
                spellings.setdefault(name, {})[value] = to_float(value)
        if any(score.history for score in (sample.scores or {}).values()):
            edited.append(str(sample.id))
        if sample.invalidation:
            invalid.append(str(sample.id))
    if edited:
        draft.remark(
            "edited", f"scores were edited after grading, in the samples {abbreviate_list(edited)}"
        )
    if invalid:
        draft.remark(
            "edited", f"the samples {abbreviate_list(invalid)} are marked invalid, and still count"
        )
    for name, seen in spellings.items():
        if words := [repr(value) for value in seen if number_of_word(value) is None]:
            draft.remark("note", f"{name}: as in Inspect, {abbreviate_list(words)} count as 0")
    for name in lists:
        draft.remark("note", f"{name}: as in Inspect, a list counts as 0")
    if "majority" in {*(header.eval.config.epochs_reducer or ()), *(e.reducer for e in entries)}:
        _exclude(draft.parts[0], voters)
    _complete_plan(draft, header, {task: None for task, _ in voters})
    # Inspect votes on the values as they were spelt, which a number does not keep apart.
    ambiguous = {name for name, seen in spellings.items() if len(set(seen.values())) < len(seen)}
    only_words = {
        name for name, seen in spellings.items() if all(number_of_word(v) is None for v in seen)
    }
    add_figures(draft, header, ambiguous, only_words)
    return draft


def _exclude(part: Part, voters: Mapping[tuple[str, str], set[str]]) -> None:
    """Mark the epochs that Inspect leaves out of a vote: those excluded, or never scored."""
    for score in part.score_names:
        for row, value in enumerate(part.column(score)):
            key = part.tasks[row], part.trials[row]
            has_voted = any(f"{score}/".startswith(f"{scorer}/") for scorer in voters[key])
            if value is None and not has_voted and row not in part.errors:
                part.excluded.setdefault(score, set()).add(key)


def early_stops(header: Header) -> set[tuple[str, str]]:
    """Return the samples and epochs that early stopping skipped."""
    stops = items(dig(header.results and header.results.early_stopping, "early_stops"))
    return {(name_of(dig(stop, "id")), name_of(dig(stop, "epoch"))) for stop in stops}


def _complete_plan(draft: Draft, header: Header, tasks: dict[str, None]) -> None:
    """Add the samples that came or were skipped while the task ran, and check their total."""
    part, total = draft.parts[0], header.results and header.results.total_samples
    stops = early_stops(header)
    tasks |= dict.fromkeys(sorted(task for task, _ in stops))
    # The header lists only the first samples of a SampleSource, but its total counts them all.
    added = [task for task in tasks if task not in part.listed]
    if part.listed and added and total == (len(part.listed) + len(added)) * part.plan.trials:
        part.extend(added)
        draft.remark("note", f"the samples {abbreviate_list(added)} were added while the task ran")
    for task, epoch in stops if draft.options.tasks is None else ():
        is_planned = epoch.isdecimal() and 1 <= int(epoch) <= part.plan.trials
        if is_planned and (task in part.listed or not part.listed) and not part.holds(task, epoch):
            part.skipped.add((task, epoch))
    if part.plan.tasks is None:
        draft.replan(0, tasks=total // part.plan.trials if total else len(part.tried))
    elif total and total != part.planned:
        draft.remark("header", f"total_samples is {total:,}; the plan calls for {part.planned:,}")


def add_figures(
    draft: Draft, header: Header, ambiguous: Collection[str] = (), only_words: Collection[str] = ()
) -> None:
    """Add what the header states, and the mean of each score that it leaves out."""
    part, results = draft.parts[0], header.results or InspectResults()
    reducers = header.eval.config.epochs_reducer
    if reducers is None:
        default = "mean"
    elif reducers:
        default = reducers[0]
    else:
        default = "each"
    custom = set(_custom_metrics([header.eval.scorers, header.eval.metrics]))
    stated: set[str] = set()
    for entry in results.scores or ():
        scorer, reducer = entry.scorer or entry.name, entry.reducer or default
        labels = {"scorer": scorer, "key": entry.name, "reducer": reducer}
        score = name_of(f"{scorer}/{entry.name}")
        if entry.name == scorer and score not in part.score_names:
            score = name_of(scorer)
            del labels["key"]
        known = re.fullmatch(REDUCER, reducer) is not None
        for name, metric in entry.metrics.items():
            statistic = STATISTICS.get(metric.name.removeprefix("inspect_ai/"))
            unknown = None
            tagged = None
            if metric.name not in custom and "grouped" not in custom:
                tagged = tagged_formula(metric.name, metric.given, part)
            if not part:
                unknown = "the log holds no samples"
            elif not known:
                unknown = f"the reducer {reducer} is code that the log does not hold"
            elif tagged and reducer not in ("mode", "majority"):
                statistic = tagged[0]
            elif statistic is None or metric.name in custom or metric.group not in (None, name):
                unknown = "it is computed by code that the log does not hold"
            elif metric.given:
                unknown = "it was computed with options of its own"
            elif reducer in ("mode", "majority") and score in ambiguous:
                unknown = f"{reducer} tells apart values that are worth the same"
            formula = Formula(
                score=score, reducer=reducer if known else "mean", statistic=statistic or "mean"
            )
            if tagged and not unknown:
                formula = formula.with_method(tagged[1])
            given = written(metric.value, header.records)
            # Inspect rightly gives NaN where there is nothing to compute it from.
            if not given and not unknown and compute(formula, [part])[0] is not None:
                draft.written(f"{name} of {score}", metric.value)
            if given and not unknown and (option := _unlogged(part, formula, score in only_words)):
                value, _ = compute(formula, [part])
                if value is not None and not given.printed.agrees(value):
                    unknown = f"the log does not hold {option}; the default gives {value:.4g}"
                    stated.add(score)
            draft.figure(name, formula, labels, given, unknown)
    stated |= {figure.formula.score for figure in draft.figures if _is_plain(figure)}
    reducer = default if re.fullmatch(REDUCER, default) else "mean"
    for score in part.score_names:
        if score not in stated and any(value is not None for value in part.column(score)):
            taken = any(f.name == "accuracy" and f.formula.score == score for f in draft.figures)
            labels = {"scorer": score, "reducer": reducer}
            formula = Formula(score=score, reducer=reducer)
            draft.figure("mean" if taken else "accuracy", formula, labels)


def _is_plain(figure: Figure) -> bool:
    return figure.unknown is None and figure.formula.method is None


def _unlogged(part: Part, formula: Formula, only_words: bool) -> str | None:
    """Name the option that a reducer may have been given, if it matters to these scores."""
    if only_words:
        return "what the reducer takes these words to be worth"
    counts = formula.reducer.startswith(("at_least", "pass_"))
    if counts and any(score not in (None, 0, 1) for score in part.column(formula.score)):
        return f"the score that counts as a pass for {formula.reducer}"
    return None


def _custom_metrics(value: object) -> Iterator[str]:
    """Yield the names of the metrics that are not Inspect's own, however they are nested."""
    name = members(value).get("name")
    if isinstance(name, str) and "metrics" not in members(value):
        if not name.startswith("inspect_ai/"):
            yield name
        return
    for inner in items(value) or members(value).values():
        yield from _custom_metrics(inner)


def _is_zip(source: Source) -> bool:
    if not source.head.startswith(b"PK\x03\x04"):
        return False
    with opened(source) as log:
        return any(name in log.entries for name in _HEADERS)


def _read_zip(source: Source, options: Options) -> Draft:
    with opened(source) as log:
        log.require_bounded()
        first = next(name for name in _HEADERS if name in log.entries)
        header = Header.parse(log.json(first), f"{source}, {first}")
        samples = (
            Sample.parse(log.json(name), f"{source}, {name}")
            for name in log.entries
            if name.startswith("samples/") and name.endswith(".json")
        )
        return read_log(header, samples, "inspect-eval", source, options)


def _is_json(source: Source) -> bool:
    spec = members(source.members.get("eval"))
    return "plan" in source.members and {"task", "model"} <= spec.keys()


def _read_json(source: Source, options: Options) -> Draft:
    samples = (
        Sample.parse(sample, f"{source}, sample {position}")
        for position, sample in enumerate(items(source.members.get("samples")), 1)
    )
    header = Header.parse(source.members, str(source))
    return read_log(header, samples, "inspect-json", source, options)


EVAL = run_format(_is_zip, _read_zip)
JSON = run_format(_is_json, _read_json)
