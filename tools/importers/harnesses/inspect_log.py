"""Inspect logs, as ``.eval`` or ``.json``. The live hook reads Inspect's records through here."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....domain.run.metrics import compute
from ....domain.run.part import Part
from ....domain.run.reducers import REDUCER
from ....domain.run.values import Ending, Figure, Formula
from ....ledger.format.model import Count
from ..interface import Options
from ..scores import Draft, run_format
from ..scores.foreign import (
    Foreign,
    digest_of,
    items,
    members,
    name_of,
    number,
    settings_of,
    written,
)
from ..source import Source
from .inspect_groups import STATISTICS, tag_of, tagged_formula
from .inspect_zip import opened

_HEADERS = ("header.json", "_journal/start.json")
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ENDINGS: dict[str, Ending] = {"success": "finished", "cancelled": "cancelled", "error": "failed"}


class _Dataset(Foreign):
    name: str | None = None
    samples: int | None = None
    sample_ids: list[int | str] | None = None


class _InspectConfig(Foreign):
    epochs: int | None = None
    epochs_reducer: list[str] | None = None


class _Spec(Foreign):
    task: str
    model: str
    task_version: int | str | None = None
    eval_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    created: str | None = None
    dataset: _Dataset = _Dataset()
    config: _InspectConfig = _InspectConfig()
    packages: dict[str, Any] | None = None
    revision: dict[str, Any] | None = None
    model_roles: dict[str, Any] | None = None
    scorers: list[dict[str, Any]] | None = None
    metrics: Any = None


class _Metric(Foreign):
    name: str
    value: Any = None
    group: str | None = None
    params: dict[str, Any] | None = None
    options: dict[str, Any] | None = None

    @property
    def given(self) -> dict[str, Any]:
        """The options with which the metric was computed."""
        options = self.params or self.options or {}
        return {key: value for key, value in options.items() if value is not None}


class _Entry(Foreign):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, _Metric]


class _InspectResults(Foreign):
    total_samples: Count | None = None
    completed_samples: Count | None = None
    early_stopping: Any = None
    scores: list[_Entry] | None = None


class Header(Foreign):
    """All of an Inspect log but its samples."""

    version: Any = None
    status: str = "started"
    eval: _Spec
    results: _InspectResults | None = None

    @property
    def records(self) -> int | None:
        """The fewest records from which the stated results can have been computed."""
        results = self.results or _InspectResults()
        whole = self.status == "success" and not results.early_stopping
        return results.total_samples if whole else results.completed_samples


class _Score(Foreign):
    value: Any
    history: list[Any] | None = None


class Sample(Foreign):
    """One epoch of one sample."""

    id: int | str
    epoch: int = 1
    input: Any = None
    choices: Any = None
    target: Any = None
    messages: Any = None
    attachments: Any = None
    scores: dict[str, _Score] | None = None
    error: Any = None
    invalidation: Any = None
    metadata: Any = None

    def values(self) -> Iterator[tuple[str, object]]:
        """Yield each score under its scorer's name, or as ``scorer/key`` if it has several."""
        for scorer, score in (self.scores or {}).items():
            if keyed := members(score.value):
                yield from ((name_of(f"{scorer}/{key}"), value) for key, value in keyed.items())
            else:
                yield name_of(scorer), score.value

    def numbers(self) -> dict[str, float | None]:
        """Return each score as the number that Inspect takes it for."""
        return {name: _to_float(value) for name, value in self.values()}

    def content(self) -> str:
        """Return a digest of what the sample asked."""
        # Messages get a random id in every run.
        asked = [
            {key: members(message).get(key) for key in ("role", "content")}
            for message in items(self.input)
        ]
        return digest_of([asked or self.input, self.choices, self.target])


def _to_float(value: object) -> float | None:
    if not isinstance(value, str):
        converted = number(value)
        return None if converted is None or math.isnan(converted) else converted
    return _number_of_word(value) or 0.0


def _number_of_word(value: str) -> float | None:
    if value in _LETTERS or value.lower() in _WORDS:
        return _LETTERS.get(value, _WORDS.get(value.lower()))
    try:
        return float(value) if math.isfinite(float(value)) else None
    except ValueError:
        return None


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
    grader = members((spec.model_roles or {}).get("grader")).get("model")
    draft.conditions = settings_of({"harness": "Inspect", "grading model": grader})
    for scorer in spec.scorers or ():
        digest = digest_of(scorer.get("options") or {})
        draft.conditions[name_of(f"options of {scorer.get('name')}")] = digest[:16]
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
            content=sample.content(),
            transcript=transcript,
            tags={key: str(metadata[key]) for key in metadata if key in keys},
        )
        for name, value in sample.values():
            if isinstance(value, str):
                spellings.setdefault(name, {})[value] = _to_float(value)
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
        if words := [repr(value) for value in seen if _number_of_word(value) is None]:
            draft.remark("note", f"{name}: as in Inspect, {abbreviate_list(words)} count as 0")
    _check_total(draft, header)
    # Inspect votes on the values as they were spelt, which a number does not keep apart.
    ambiguous = {name for name, seen in spellings.items() if len(set(seen.values())) < len(seen)}
    only_words = {
        name for name, seen in spellings.items() if all(_number_of_word(v) is None for v in seen)
    }
    add_figures(draft, header, ambiguous, only_words)
    return draft


def _check_total(draft: Draft, header: Header) -> None:
    part, total = draft.parts[0], header.results and header.results.total_samples
    if part.plan.tasks is None:
        draft.replan(0, tasks=total // part.plan.trials if total else len(part.tried))
    elif total and total != part.planned:
        draft.remark("header", f"total_samples is {total:,}; the plan calls for {part.planned:,}")


def add_figures(
    draft: Draft, header: Header, ambiguous: Collection[str] = (), only_words: Collection[str] = ()
) -> None:
    """Add what the header states, and the mean of each score that it leaves out."""
    part, results = draft.parts[0], header.results or _InspectResults()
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
