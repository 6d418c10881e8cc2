"""``excerpt.issued``, on the ``notices`` stream: the owner's signed word on an excerpt.

A hash does not say what it hides. So this event lists what an excerpt must show, and counts the
related work that it withholds. The excerpt's audit holds the excerpt to that list, and an audit
of the whole ledger holds the list to the ledger.
"""

from collections.abc import Iterator
from typing import Annotated

from ..findings import Finding, Rulebook, Scope, Weight
from ..format.attachments import is_erasable
from ..format.free_text import Verbatim
from ..format.model import Count, Frozen, Sha256
from .aggregate import Aggregate, Context, Event, Fact
from .erasures import NOTICES
from .keys import STREAM as KEYS_STREAM

CONTENTS = "contents"

RULES = Rulebook("Excerpts", scope=Scope.AUDIT)
LISTED = RULES.add(
    "excerpt.contents",
    "An `excerpt.issued` has a plain attachment of contents, which names the newest key event.",
    scope=Scope.LEDGER,
)
CANDID = RULES.add(
    "excerpt.understated",
    "An `excerpt.issued` leaves out no event or notice of its subject, and no related work.",
)
FORM = RULES.add(
    "excerpt.form", "A line of withheld events has the one spelling, and is a whole subtree."
)
COMPLETE = RULES.add(
    "excerpt.complete", "An excerpt shows exactly the streams that its `excerpt.issued` lists."
)
VOUCHED = RULES.add(
    "excerpt.issued",
    "The last event under an excerpt's seal is its `excerpt.issued`.",
    Weight.WARNS,
)
TEXT = RULES.add(
    "excerpt.text_withheld",
    "An excerpt withholds no text, along with the checks that need it.",
    Weight.WARNS,
)
TIED = RULES.add(
    "excerpt.since",
    "If the reader names a kept seal, the excerpt's lines give the root at that size.",
    Weight.INCONCLUSIVE,
)


class ExcerptContents(Frozen):
    """What an excerpt must show. It is an attachment, because the lists can be long."""

    heads: dict[str, Sha256]
    """For each shown stream but ``notices``, the id of its last shown event.

    That is its newest, except that a shared ``preflight/`` or ``selector/`` stream ends where the
    subject stops reading it.
    """
    notices: list[Sha256]
    """The ids of the notices that touch those streams, and so must be shown."""
    text_kept: list[str]
    """The streams whose erasable attachments are there even if other text is withheld."""


class ExcerptIssued(Fact):
    """An operator gave out an excerpt of one subject, and says what it leaves out.

    It carries ``contents``, which is :class:`ExcerptContents`.
    """

    TYPE = "excerpt.issued"
    ROLE = "operator"

    subject: Annotated[str, Verbatim]
    """The id of the work that the excerpt is about."""
    kind: Annotated[str, Verbatim]
    """What that is, such as a campaign or a run."""
    status: Annotated[str, Verbatim]
    """The subject's status in the whole ledger, where withheld work may have superseded it."""
    related: Annotated[dict[str, Count], Verbatim]
    """How many other attempts at the subject's tasks the ledger holds, by their status."""
    attempts: Count = 0
    """How many are at the same study, or of the same system: those that draw a caution."""
    refusals: Count = 0
    """How many refusals by approvers the subject got round."""
    text_withheld: bool
    """Whether erasable attachments are left out. Their absence then gives one warning."""

    def summary(self) -> str:
        return f"issued an excerpt of the {self.kind} {self.subject}"


Issues = tuple[Event[ExcerptIssued], ...]


def read_contents(event: Event[ExcerptIssued], context: Context) -> ExcerptContents:
    """Return the contents that an event attaches. Errors are those of ``Context.read``."""
    return context.read(event.attachments.get(CONTENTS), _parse_contents)


def _parse_contents(data: bytes) -> ExcerptContents:
    return ExcerptContents.from_json(data, "the excerpt's contents")


def admit(event: Event[ExcerptIssued], _: Issues, context: Context) -> Iterator[Finding]:
    """Check that the contents are kept for ever, and begin with the keys as they stand."""
    name = event.attachments.get(CONTENTS)
    if name is None or is_erasable(name):
        yield LISTED.broken("it has no plain attachment named contents")
    elif read_contents(event, context).heads.get(KEYS_STREAM) != context.head(KEYS_STREAM):
        yield LISTED.broken("it names another event than the newest of the keys stream")


def evolve(issued: Issues, event: Event[ExcerptIssued]) -> Issues:
    """Add the event to those recorded so far."""
    return (*issued, event)


EXCERPTS = Aggregate[Issues]("excerpts", NOTICES, (ExcerptIssued,), (), admit, evolve, RULES)
