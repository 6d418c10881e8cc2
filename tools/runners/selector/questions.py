"""The lines that ``selector decide`` reads: ``{"features": ..., "eligible": ...}``."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, cast

from pydantic import Field, model_validator

from ....domain.formats.agentinputlab.features import FEATURE_NAMES
from ....domain.formats.agentinputlab.selector.choice import Choice, Selector
from ....domain.formats.agentinputlab.selector.values import FEATURE_COUNT, Share
from ....ledger.errors import InputError
from ....ledger.format.model import Frozen


class Question(Frozen):
    """One task's features, and optionally the families that may be chosen for it."""

    features: Annotated[list[Share], Field(min_length=FEATURE_COUNT, max_length=FEATURE_COUNT)]
    eligible: list[str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_a_vector(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        line = dict(cast("dict[str, Any]", value))
        # Other keys are the user's own, unless one of them may be a misspelt "eligible".
        if "eligible" in line:
            line = {key: line[key] for key in cls.model_fields if key in line}
        if isinstance(line.get("features"), dict):
            if line["features"].keys() != set(FEATURE_NAMES):
                raise ValueError(f"features must be exactly {', '.join(FEATURE_NAMES)}")
            line["features"] = [line["features"][name] for name in FEATURE_NAMES]
        return line


def answer(selector: Selector, lines: Iterable[bytes]) -> Iterator[Choice]:
    """Yield the selector's choice for each line that is not blank, or raise InputError."""
    for number, line in enumerate(lines, 1):
        if text := line.removeprefix(b"\xef\xbb\xbf").strip():
            place = f"standard input, line {number}"
            question = Question.from_json(text, place)
            try:
                yield selector.decide(question.features, question.eligible)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
