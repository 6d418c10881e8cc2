"""The small types that the arena protocol's records are made of."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import AfterValidator, Field, WithJsonSchema

from ....ledger.format.model import Sha256, in_words
from ....ledger.format.strictjson import MAX_DEPTH
from ...common.canonical import digest_of_valid

CoreFamily = Literal["reformulate", "decompose", "acquire", "clarify", "curate"]
EligibleFamily = Literal[CoreFamily, "composite"]
Family = Literal[EligibleFamily, "no_op"]
Profile = Literal["official_native", "controlled_adapter", "factorial_adapter"]
ArmKind = Literal["release", "policy"]

CORE_FAMILIES: tuple[CoreFamily, ...] = get_args(CoreFamily)
FAMILIES: tuple[Family, ...] = get_args(Family)

BASELINE_RELEASE = "baseline.no_op"
REPLAY_CONTRACT = "agentinputlab.atomic_external_pair.v1"


def _unicode(value: str) -> str:
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError("holds half of a surrogate pair") from None
    return value


def _text(value: str) -> str:
    if not value or value != value.strip():
        raise ValueError("should not be empty, or begin or end with white space")
    if value.isascii():
        return value
    return _unicode(value)


def _printable(value: str) -> str:
    # What is printable has no surrogate, and no white space but the space.
    if value and value.isprintable() and value == value.strip():
        return value
    _text(value)
    raise ValueError("should hold printable characters only")


def _no_dots(value: str) -> str:
    if ".." in value:
        raise ValueError("should not hold '..'")
    return value


def _number(value: object) -> object:
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("should be a number")
    try:
        if math.isfinite(value):
            return float(value) if isinstance(value, float) else value
    except OverflowError:
        pass
    raise ValueError("should be a finite number")


def _amount(value: object) -> object:
    if type(value) is float and 0 <= value < math.inf:
        return value
    number = cast("float", _number(value))
    if number < 0:
        raise ValueError("should not be negative")
    return number


def _json_copy(value: object, depth: int = 0) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _unicode(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return _number(value)
    if depth >= MAX_DEPTH:
        raise ValueError(f"is nested deeper than {MAX_DEPTH} levels")
    if isinstance(value, (list, tuple)):
        return [_json_copy(item, depth + 1) for item in cast("Sequence[object]", value)]
    if not isinstance(value, (dict, Mapping)):
        raise ValueError(f"should be JSON data, but holds a {type(value).__name__}")
    members: dict[str, Any] = {}
    for key, item in cast("Mapping[Any, object]", value).items():
        if not isinstance(key, str):
            raise ValueError("should be JSON data, but has a key that is not a string")
        if not key.isascii():
            _unicode(key)
        members[key] = _json_copy(item, depth + 1)
    return members


def _json(value: object) -> Any:
    return _json_copy(value)


Sha = Sha256
GroupHash = Annotated[str, Field(pattern=r"^group_[0-9a-f]{64}$")]
Prose = Annotated[str, AfterValidator(_unicode)]
"""Any string that UTF-8 can hold, also an empty one."""
Text = Annotated[str, AfterValidator(_text)]
Printable = Annotated[str, AfterValidator(_printable)]
_IDENT = in_words(
    r"^[a-z0-9][a-z0-9_.:-]*$", "lower-case letters, digits and _.:-, with a letter or digit first"
)
Ident = Annotated[str, Field(pattern=_IDENT)]
Segment = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$"), AfterValidator(_no_dots)]
ENV_NAME = r"^[A-Z_][A-Z0-9_]*$"
EnvName = Annotated[str, Field(pattern=ENV_NAME)]
ENTRYPOINT = r"^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_.]*$"
Entrypoint = Annotated[str, Field(pattern=ENTRYPOINT)]
Seed = Annotated[int, Field(ge=0)]
Version1 = Annotated[int, Field(ge=1, le=1)]

Num = Annotated[float, Field(allow_inf_nan=False)]
"""A finite number. An integer becomes a float, so both spellings give one digest."""
Spelled = Annotated[Any, AfterValidator(_number)]
"""A finite number that keeps its spelling: ``1`` and ``1.0`` give different digests."""
Amount = Annotated[Any, AfterValidator(_amount), WithJsonSchema({"type": "number", "minimum": 0})]
"""Such a number that is not negative."""

Json = Annotated[Any, AfterValidator(_json)]
"""Any JSON data. It is copied, so whoever supplied it cannot change it afterwards."""
JsonObject = Annotated[dict[str, Any], AfterValidator(_json)]


def group_hash(benchmark_id: str, group_id: str) -> str:
    """Name a group of tasks that are not independent. It has no salt, so it can be guessed."""
    return "group_" + digest_of_valid({"benchmark_id": benchmark_id, "group_id": group_id})


def target_key(benchmark_id: str, split: str) -> str:
    """Return the key under which a config lists one split of an arena."""
    return f"{benchmark_id}:{split}"
