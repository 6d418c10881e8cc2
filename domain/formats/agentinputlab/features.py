"""Five scores, read from a task's visible text, that say which treatment it may need.

The word lists, weights and order of operations are those of agentinputlab's extractor. Digests
cover the resulting floats, so none of them can change without a new extractor revision.
"""

import re
from dataclasses import dataclass
from itertools import filterfalse
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from ....ledger.format.model import Frozen
from ...common.canonical import digest, digest_of_valid
from .state import VisibleState
from .types import CORE_FAMILIES, CoreFamily, Num, Sha

SCHEMA_ID = "family_defect_features.v1"
EXTRACTOR_ID = "visible_state_heuristic"
EXTRACTOR_REVISION = "v1"
_TOKENIZATION = "unicode_word_cjk_v1"
_CONTEXT_LIMIT = 8192

FEATURE_BY_FAMILY: dict[CoreFamily, str] = {
    "clarify": "ambiguity_score",
    "decompose": "multi_step_score",
    "acquire": "retrieval_need_score",
    "curate": "context_pressure",
    "reformulate": "reformulation_need_score",
}
FEATURE_NAMES = tuple(FEATURE_BY_FAMILY.values())
"""In the order of a feature vector."""

SCHEMA_HASH = digest(
    {
        "schema_id": SCHEMA_ID,
        "ordered_features": FEATURE_NAMES,
        "tokenization_revision": _TOKENIZATION,
    }
)
EXTRACTOR_HASH = digest(
    {
        "extractor_id": EXTRACTOR_ID,
        "extractor_revision": EXTRACTOR_REVISION,
        "config": {
            "schema_id": SCHEMA_ID,
            "tokenization_revision": _TOKENIZATION,
            "context_soft_limit_tokens": _CONTEXT_LIMIT,
        },
    }
)


class _Terms(NamedTuple):
    """ASCII terms count as whole words. The others count wherever they stand in the text."""

    words: frozenset[str]
    others: frozenset[str]


def _terms(listed: str) -> _Terms:
    terms = frozenset(listed.split())
    words = frozenset(filter(str.isascii, terms))
    return _Terms(words, terms - words)


_VAGUE = _terms(
    "appropriate best better few it maybe nearby optimal reasonable recent several some something "
    "that them there they this those various 合适 最好 最近 一些 这个 那个 它 他们"
)
_STEPS = _terms(
    "after and before compare contrast finally first next then versus vs "
    "之后 以及 并且 然后 比较 首先"
)
_SOURCES = _terms(
    "according cite citation current evidence latest paper reference report research source "
    "statistics study today verify when where who year "
    "今天 何时 哪里 引用 数据 最新 来源 研究 论文 证据"
)
_QUESTIONS = _terms("how what when where which who why 什么 为什么 何时 哪里 如何 谁")
_PRONOUNS = _terms("it that them there they this those")
_PUNCTUATION = frozenset("?!.,:;-_'\"、。！（），：；？")

_TOKEN = re.compile(r"[A-Za-z0-9_]+|[\u3400-\u4dbf\u4e00-\u9fff]|[^\W_]+")
_SENTENCE_END = re.compile(r"[.!?。！？]+")
_LIST_ITEM = re.compile(r"(?:^|\s)(?:\d+[.)]|[-*])\s")


class PreAction(Frozen):
    """The scores of one state, and the digests that tie them to it. Holds no text."""

    state_hash: Sha
    feature_hash: Sha
    feature_schema_id: Literal["family_defect_features.v1"]
    feature_schema_hash: Sha
    provenance_hash: Sha
    defect_scores: dict[CoreFamily, Annotated[Num, Field(ge=0, le=1)]]

    @model_validator(mode="after")
    def _follows_the_schema(self) -> Self:
        if self.feature_schema_hash != SCHEMA_HASH:
            raise ValueError(f"feature_schema_hash is not that of {SCHEMA_ID}")
        if len(self.defect_scores) != len(CORE_FAMILIES):
            raise ValueError(f"defect_scores should have each of {', '.join(CORE_FAMILIES)}")
        return self

    @property
    def features(self) -> dict[str, float]:
        """The scores by feature name, in vector order."""
        return {name: self.defect_scores[family] for family, name in FEATURE_BY_FAMILY.items()}


@dataclass(frozen=True)
class FeatureObservation:
    """The features of one state, with the counts that they came from."""

    features: dict[str, float]
    state_hash: str
    provenance: dict[str, Any]

    def plain(self) -> dict[str, Any]:
        """Return the fields that ``feature_hash`` covers."""
        return {
            "features": self.features,
            "state_hash": self.state_hash,
            "extractor_id": EXTRACTOR_ID,
            "extractor_revision": EXTRACTOR_REVISION,
            "access_domains": ["visible_pre_action"],
            "provenance": self.provenance,
        }

    @property
    def feature_hash(self) -> str:
        """The digest of the features, with their provenance."""
        return digest_of_valid(self.plain())


def observe(state: VisibleState) -> FeatureObservation:
    """Score a state. Its ``task_id`` and ``metadata`` enter the state's digest only."""
    instruction, query = _tokens(state.instruction), _tokens(state.query)
    counts = {
        "query_tokens": len(query),
        "instruction_tokens": len(instruction),
        "message_tokens": sum(len(_tokens(message.content)) for message in state.messages),
        "context_tokens": sum(len(_tokens(block.text)) for block in state.context),
        "messages": len(state.messages),
        "context_blocks": len(state.context),
        "tools": len(state.tool_names),
    }
    features, signals = _score(state, instruction + query, counts)
    provenance = {
        "schema_id": SCHEMA_ID,
        "schema_hash": SCHEMA_HASH,
        "extractor_hash": EXTRACTOR_HASH,
        "tokenization_revision": _TOKENIZATION,
        "input_fields": [
            "query",
            "instruction",
            "context.text",
            "messages.content",
            "tool_names.count",
        ],
        "ignored_fields": ["task_id", "metadata"],
        "counts": counts,
        "signals": signals,
    }
    return FeatureObservation(features, state.hash, provenance)


def pre_action(state: VisibleState) -> PreAction:
    """Score a state, and return the scores and digests that an event may hold."""
    seen = observe(state)
    return PreAction(
        state_hash=seen.state_hash,
        feature_hash=seen.feature_hash,
        feature_schema_id=SCHEMA_ID,
        feature_schema_hash=SCHEMA_HASH,
        provenance_hash=digest_of_valid(seen.provenance),
        defect_scores={family: seen.features[name] for family, name in FEATURE_BY_FAMILY.items()},
    )


def _score(
    state: VisibleState, request: list[str], counts: dict[str, int]
) -> tuple[dict[str, float], dict[str, int]]:
    text = "\n".join(part for part in (state.instruction, state.query) if part)
    folded, words = text.casefold(), set(request)
    sentences = len(_SENTENCE_END.findall(text))

    def hits(terms: _Terms) -> int:
        count = len(words & terms.words)
        if not folded.isascii():
            count += sum(term in folded for term in terms.others)
        return count

    dangling = bool(words & _PRONOUNS.words) and not state.messages and not state.context
    vague = hits(_VAGUE) + dangling
    choice = " or " in f" {folded} " or "either" in words or "或者" in text or "还是" in text
    steps = hits(_STEPS) + max(0, sentences - 1) + bool(_LIST_ITEM.search(text))

    sources, questions = hits(_SOURCES), hits(_QUESTIONS)
    asks = questions > 0 or "?" in text or "？" in text
    supplied = min(0.6, counts["context_tokens"] / 256)
    load = len(request) + counts["message_tokens"] + counts["context_tokens"]

    visible = "".join(text.split())
    noisy = sum(each not in _PUNCTUATION for each in filterfalse(str.isalnum, visible))
    noise = min(0.5, noisy / max(1, len(visible)) * 2)
    fragment = 1 <= len(request) <= 3 and sentences == 0
    keywords = len(request) >= 4 and sentences == 0 and questions == 0
    long = len(request) >= 64

    scores = (
        (vague + 0.5 * choice) / 3,
        steps / 4,
        _clamp((sources + 0.5 * asks) / 3) - supplied,
        load / _CONTEXT_LIMIT,
        0.45 * fragment + 0.35 * keywords + 0.35 * long + noise,
    )
    signals = {
        "ambiguity": vague + choice,
        "multi_step": steps,
        "retrieval": sources + asks,
        "reformulation": fragment + keywords + long + (noisy > 0),
    }
    return dict(zip(FEATURE_NAMES, map(_clamp, scores), strict=True)), signals


def _tokens(text: str) -> list[str]:
    return list(map(str.casefold, _TOKEN.findall(text)))


def _clamp(value: float) -> float:
    return max(0.0, min(1.0, value))
