"""A model provider's bill for one execution, which the runner signs as its trace."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ...common.validators import Yes
from .digests import own_digest
from .values import CamelCaseRecord, Digest, Id, Int, Positive

# What JavaScript trims. Python's own list differs in six characters.
_WHITE_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def _short_text(text: str) -> str:
    units = len(text.encode("utf-16-be", "surrogatepass")) // 2
    if not 1 <= units <= 256 or "\0" in text or text != text.strip(_WHITE_SPACE):
        raise ValueError("should be 1 to 256 UTF-16 units, without NUL or outer white space")
    return text


Text = Annotated[str, AfterValidator(_short_text)]
Amount = Annotated[float, Field(ge=0)]


class TokenUsage(CamelCaseRecord):
    """The tokens that the provider counted, by kind."""

    input_tokens: Int
    output_tokens: Int
    cache_read_tokens: Int
    cache_creation_tokens: Int
    total_tokens: Positive


class Rate(CamelCaseRecord):
    """US dollars for a million tokens."""

    in_: Amount = Field(alias="in")
    out: Amount
    cache_read_multiplier: Amount
    cache_creation_multiplier: Amount
    pattern: Text


class Cost(CamelCaseRecord):
    """The estimated cost of each kind of token, and the rate that it was computed from."""

    currency: Literal["USD"]
    input: Amount
    output: Amount
    cache_read: Amount
    cache_creation: Amount
    total: Amount
    rate: Rate


class Settlement(CamelCaseRecord):
    """The provider's usage and cost for one run request."""

    schema_: Literal["chainlesschain.pm-exploration-provider-settlement/v1"] = Field(alias="schema")
    provider: Literal["volcengine"]
    model: Text
    operation_id: Id
    execution_request_digest: Digest
    request_digest: Digest
    response_digest: Digest
    usage: TokenUsage
    estimated_cost: Cost
    settlement_digest: Digest


class Persistence(CamelCaseRecord):
    """A claim that a settlement was stored durably."""

    schema_: Literal["chainlesschain.pm-exploration-provider-persistence/v1"] = Field(
        alias="schema"
    )
    settlement_digest: Digest
    persisted: Yes
    durable: Yes
    record_digest: Digest


class Bill(CamelCaseRecord):
    """A settlement, with the claim that it was stored, if there is one."""

    settlement: Settlement
    persistence: Persistence | None

    def faults(self, trace_digest: str, request_digest: str) -> Iterator[str]:
        """Say where it disagrees with itself, or with the execution that it is to belong to."""
        settlement = self.settlement
        yield from _arithmetic_faults(settlement.usage, settlement.estimated_cost)
        if own_digest(settlement.plain(), "settlementDigest") != settlement.settlement_digest:
            yield "the settlement's fields do not give its settlementDigest"
        if self.persistence and self.persistence.settlement_digest != settlement.settlement_digest:
            yield "the persistence record names another settlement"
        if settlement.settlement_digest != trace_digest:
            yield "the execution's traceDigest is not the settlement's digest"
        if settlement.execution_request_digest != request_digest:
            yield "the settlement names another run request"

    def unrecorded(self, recorded_tokens: int) -> Iterator[str]:
        """Say so if the provider billed more tokens than the runner recorded."""
        billed = self.settlement.usage.total_tokens
        if billed > recorded_tokens:
            yield f"the settlement bills {billed} tokens, but {recorded_tokens} were recorded"


def _arithmetic_faults(usage: TokenUsage, cost: Cost) -> Iterator[str]:
    cached = usage.cache_read_tokens + usage.cache_creation_tokens
    if usage.input_tokens + usage.output_tokens + cached != usage.total_tokens:
        yield "the settlement's totalTokens is not the sum of its four counts"
    rate = cost.rate
    # Upstream compares bits, so the order of operations matters. sum() would round differently.
    fresh = usage.input_tokens / 1e6 * rate.in_
    output = usage.output_tokens / 1e6 * rate.out
    read = usage.cache_read_tokens / 1e6 * rate.in_ * rate.cache_read_multiplier
    created = usage.cache_creation_tokens / 1e6 * rate.in_ * rate.cache_creation_multiplier
    for name, stated, computed in (
        ("input", cost.input, fresh),
        ("output", cost.output, output),
        ("cacheRead", cost.cache_read, read),
        ("cacheCreation", cost.cache_creation, created),
        ("total", cost.total, fresh + output + read + created),
    ):
        if stated != computed:
            yield f"the settlement's {name} cost is {stated!r}; its rate gives {computed!r}"
