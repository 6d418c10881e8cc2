"""The fields that we read of Inspect's header and samples, and what their values mean."""

import math
from collections.abc import Iterator
from typing import Any

from ....ledger.format.model import Count
from ..scores.foreign import Foreign, digest_of, items, members, name_of, number

_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ATTACHMENT = "attachment://"
_REMOVED = "<base64-data-removed>"


class _Dataset(Foreign):
    name: str | None = None
    samples: int | None = None
    sample_ids: list[int | str] | None = None


class _InspectConfig(Foreign):
    epochs: int | None = None
    epochs_reducer: list[str] | None = None
    log_images: bool | None = None
    message_limit: Any = None
    turn_limit: Any = None
    token_limit: Any = None
    time_limit: Any = None
    working_limit: Any = None
    cost_limit: Any = None


class InspectSpec(Foreign):
    """What was evaluated, and how."""

    task: str
    model: str
    task_version: int | str | None = None
    task_args: Any = None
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


class InspectResults(Foreign):
    """What Inspect states at the end of a task."""

    total_samples: Count | None = None
    completed_samples: Count | None = None
    early_stopping: Any = None
    scores: list[_Entry] | None = None


class Header(Foreign):
    """All of an Inspect log but its samples."""

    version: Any = None
    status: str = "started"
    eval: InspectSpec
    results: InspectResults | None = None

    @property
    def records(self) -> int | None:
        """The fewest records from which the stated results can have been computed."""
        results = self.results or InspectResults()
        whole = self.status == "success" and not results.early_stopping
        return results.total_samples if whole else results.completed_samples


class _Score(Foreign):
    value: Any
    reason: Any = None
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
    error_retries: Any = None
    invalidation: Any = None
    metadata: Any = None
    events: Any = None
    completed_at: str | None = None
    model_usage: Any = None

    def values(self) -> Iterator[tuple[str, object]]:
        """Yield each score under its scorer's name, or as ``scorer/key`` if it has several."""
        for scorer, score in (self.scores or {}).items():
            if keyed := members(score.value):
                yield from ((name_of(f"{scorer}/{key}"), value) for key, value in keyed.items())
            else:
                yield name_of(scorer), score.value

    def numbers(self) -> dict[str, float | None]:
        """Return each score as the number that Inspect takes it for."""
        return {name: to_float(value) for name, value in self.values()}

    def voters(self) -> set[str]:
        """Return the scorers that gave a score or abstained, and were not excluded."""
        return {
            scorer
            for scorer, score in (self.scores or {}).items()
            if score.reason != "excluded"
            or members(score.value)
            or to_float(score.value) is not None
        }

    def grader(self) -> str | None:
        """Name the models that were called while the sample was scored, if any was."""
        spans: set[str] = set()
        models: set[str] = set()
        in_step = False
        for event in map(members, items(self.events)):
            kind, is_scorer = event.get("event"), event.get("type") == "scorer"
            if kind == "span_begin" and (is_scorer or str(event.get("parent_id")) in spans):
                spans.add(str(event.get("id")))
            elif kind == "step" and is_scorer:
                # Older logs have steps in place of spans.
                in_step = event.get("action") == "begin"
            elif kind == "model" and (in_step or str(event.get("span_id")) in spans):
                models.add(str(event.get("model")))
        return name_of(", ".join(sorted(models))) or None

    def content(self, spec: InspectSpec) -> str:
        """Return a digest of what the sample asked, which is the same live and in its log."""
        # Messages get a random id in every run.
        asked = [
            {key: members(message).get(key) for key in ("role", "content")}
            for message in items(self.input)
        ]
        whole = self._as_sent(asked or self.input, has_images=spec.config.log_images is not False)
        return digest_of([whole, self.choices, self.target])

    def _as_sent(self, value: object, *, has_images: bool) -> object:
        """Put attachments back in their places, and drop images if the log does."""
        if inner := members(value):
            return {key: self._as_sent(each, has_images=has_images) for key, each in inner.items()}
        if listed := items(value):
            return [self._as_sent(each, has_images=has_images) for each in listed]
        if not isinstance(value, str):
            return value
        if value.startswith(_ATTACHMENT):
            return members(self.attachments).get(value.removeprefix(_ATTACHMENT), value)
        if not has_images and value.startswith("data:") and ";base64," in value[:200]:
            return _REMOVED
        return value


def to_float(value: object) -> float | None:
    """Return the number that Inspect's metrics take a score for, or None if it is unscored."""
    if isinstance(value, list | tuple):
        return 0.0
    if not isinstance(value, str):
        converted = number(value)
        return None if converted is None or math.isnan(converted) else converted
    return number_of_word(value) or 0.0


def number_of_word(value: str) -> float | None:
    """Return what a score in words is worth, or None if Inspect does not know the word."""
    if value in _LETTERS or value.lower() in _WORDS:
        return _LETTERS.get(value, _WORDS.get(value.lower()))
    try:
        return float(value) if math.isfinite(float(value)) else None
    except ValueError:
        return None
