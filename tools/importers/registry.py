"""The formats, in the order in which they are offered a source."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name

from ...ledger.errors import InputError
from .interface import Format
from .source import Source

ENTRY_POINTS = "evalledger.formats"

# Each is "module:name" within this package, and is imported only when its turn comes.
SPECIFIC: list[str] = [
    # Protocols with streams of their own.
    "chainlesschain:FORMAT",
    "agentinputlab.formats:RUN",
    "agentinputlab.formats:PART",
    "agentinputlab.formats:CONFIG",
    "agentinputlab.formats:MANIFEST",
    "selectors:FORMAT",
    "agent_evolve:FORMAT",
    # Harnesses whose results become runs.
    "harnesses.inspect_log:EVAL",
    "harnesses.inspect_log:JSON",
    "harnesses.tau:FORMAT",
    "harnesses.tau2:FORMAT",
    "harnesses.lm_eval:FORMAT",
    "harnesses.lm_eval:SAMPLES",
    "harnesses.tau2:SUBMISSION",
    "producers.formats:HARBOR",
    "producers.formats:TERMINAL_BENCH",
    "producers.formats:BROWSERGYM",
    "producers.formats:DEEPEVAL",
    "producers.formats:PROMPTFOO",
    "producers.formats:ALPACA_EVAL",
    "producers.formats:MT_BENCH",
    "producers.formats:EVALPLUS",
    "producers.formats:BFCL",
    "producers.formats:OPENAI_EVALS",
    "producers.formats:HELM",
    "producers.formats:LIGHTEVAL",
    "harnesses.swe_bench:FORMAT",
]

# These take nearly any rows, so other packages' formats go before them.
GENERIC: list[str] = ["tasklist:FORMAT", "tables.table:FORMAT"]


def recognise(source: Source) -> Format | None:
    """Return the first format that knows ``source`` by its content."""
    return next((each for each in _formats() if each.recognises(source)), None)


def _formats() -> Iterator[Format]:
    for name in SPECIFIC:
        yield resolve_name(f"{__package__}.{name}")
    yield from _plugged_in()
    for name in GENERIC:
        yield resolve_name(f"{__package__}.{name}")


@cache
def installed_formats() -> list[EntryPoint]:
    """Find other packages' formats. That reads a file of every package, so it is done once."""
    return sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name)


def _plugged_in() -> Iterator[Format]:
    for point in installed_formats():
        place = f"the format {point.name!r} ({point.value})"
        try:
            loaded = point.load()
        except Exception as error:
            raise InputError(
                f"{place} does not load: {error}. Mend or uninstall its package"
            ) from error
        if not isinstance(loaded, Format):
            raise InputError(f"{place} is not a Format. Mend or uninstall its package")
        yield loaded
