"""Reading a case file's records, and giving up at the first fault."""

from collections.abc import Iterable
from typing import NoReturn, TypeVar, cast

from ....ledger.errors import EvidenceError, InputError
from ....ledger.findings import Rule
from . import case_rules as rules
from .digests import Json
from .values import CamelCaseRecord

R = TypeVar("R", bound=CamelCaseRecord)


def parse(model: type[R], value: object, place: str, rule: Rule = rules.MALFORMED) -> R:
    """Parse ``value`` as ``model``, or raise EvidenceError with a finding of ``rule``."""
    try:
        return model.parse(value, place)
    except InputError as error:
        fail(rule, str(error))


def pick(model: type[R], value: object, place: str, rule: Rule = rules.REPLAY) -> R:
    """Parse the fields of ``model`` out of a larger record."""
    if isinstance(value, dict):
        names = {field.alias for field in model.model_fields.values()}
        value = {name: item for name, item in cast("Json", value).items() if name in names}
    return parse(model, value, place, rule)


def refuse(rule: Rule, place: str, problems: Iterable[str]) -> None:
    """Raise EvidenceError for the first of ``problems``, if there is any."""
    for problem in problems:
        fail(rule, f"{place}: {problem}")


def fail(rule: Rule, message: str) -> NoReturn:
    """Raise EvidenceError with one finding of ``rule``."""
    raise EvidenceError(message, [rule.broken(message)]) from None
