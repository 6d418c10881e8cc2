"""What the plans of both designs share, and all that the life cycle of a campaign asks of one."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import cached_property
from hashlib import sha256
from typing import Annotated, TypeVar

from pydantic import Field

from ...ledger.format.attachments import Attachment
from ...ledger.format.model import Frozen, added, added_fields
from ...ledger.rules.aggregate import Fact
from ..common.canonical import canonical
from ..common.validators import Distinct
from ..formats.agentinputlab.types import Sha
from .criteria import Criterion

F = TypeVar("F", bound=Fact)

CARRY_A_PLAN = frozenset({"gate.requested", "preflight.passed", "campaign.registered"})
"""The event types that have a plan attached."""

MAX_CRITERIA = 100

MaxAttempts = Annotated[int, Field(ge=1, le=1000)]


class RunConditions(Frozen):
    """How often a cell may be tried, and whose keys count."""

    max_attempts: MaxAttempts = 3
    approvers: Annotated[list[Sha], Distinct] = []
    """The only approver keys that count; if empty, any. Likewise for runners."""
    runners: Annotated[list[Sha], Distinct] = []


class BasePlan(Frozen):
    """All that is fixed before a campaign runs. The campaign's id comes from its digest.

    Each design also has ``sources``, ``imported``, ``gated`` and ``cells``. Declare a new field of
    a released design with ``added``, in any record inside it too, or every id would change.
    """

    conditions: RunConditions = Field(default_factory=RunConditions)
    criteria: Annotated[list[Criterion], Field(max_length=MAX_CRITERIA)] = added([], schema=2)
    schemas: dict[str, Annotated[int, Field(ge=2)]] = added({}, schema=2)
    """By event type, the schema of the campaign's events. A type that is not here has schema 1."""

    @property
    @abstractmethod
    def study_id(self) -> str:
        """The name that the user gave the study."""

    @abstractmethod
    def arms_by_target(self) -> dict[str, list[str]]:
        """Return the arms or systems that the close lists, by target key."""

    @abstractmethod
    def problems(self) -> list[str]:
        """Say why this plan cannot run, as far as its own content shows."""

    @property
    def preflight_id(self) -> str:
        """The digest that names the stream of its preflights, which no other plan shares."""
        return self.sha256

    def schema_of(self, event_type: str) -> int:
        """Return the schema that this campaign's events of a type must have.

        A plan that uses an added field is carried by a later schema. A release that cannot read
        the plan then finds an unknown event, which is inconclusive, and not a broken one.
        """
        return self._all_schemas.get(event_type, 1)

    def fact_class(self, first: type[F]) -> type[F]:
        """Return the class in which this campaign records a type, given that of its schema 1."""
        return first.in_schema(self.schema_of(first.TYPE))

    @cached_property
    def _all_schemas(self) -> dict[str, int]:
        needed = self._schemas_needed()
        named = {name: max(schema, needed.get(name, 1)) for name, schema in self.schemas.items()}
        return needed | named

    def _schemas_needed(self) -> dict[str, int]:
        """Return the schemas that the plan's own content calls for, by event type."""
        in_use = [each.schema for each in added_fields(self) if not each.is_default]
        needed = dict.fromkeys(CARRY_A_PLAN, max(in_use, default=1))
        if self.criteria:
            needed["campaign.closed"] = 2
        return needed

    @cached_property
    def attachment(self) -> Attachment:
        """The plan's canonical JSON, as events carry it."""
        return Attachment.plain(canonical(self.plain()))

    @cached_property
    def sha256(self) -> str:
        """The digest of that JSON."""
        return sha256(self.attachment.stored).hexdigest()

    @property
    def campaign_id(self) -> str:
        """The study's id and the start of the plan's digest."""
        return f"{self.study_id}-{self.sha256[:12]}"

    def counts_runner(self, key_id: str) -> bool:
        """Say whether this key may sign the campaign's cells."""
        return not self.conditions.runners or key_id in self.conditions.runners

    def counts_approver(self, key_id: str) -> bool:
        """Say whether this key's answers to the campaign's gates count."""
        return not self.conditions.approvers or key_id in self.conditions.approvers

    @abstractmethod
    def criterion_problems(self, criterion: Criterion) -> Iterator[str]:
        """Say what a criterion names that this plan does not have."""

    def criteria_problems(self) -> Iterator[str]:
        """Say the same of each of the plan's own criteria."""
        for number, criterion in enumerate(self.criteria, 1):
            for problem in self.criterion_problems(criterion):
                yield f"criterion {number}: {problem}"


def unknown_name(what: str, name: str | None, known: Collection[str]) -> Iterator[str]:
    """Yield a problem, with a suggestion, if a name is given and is not among the known."""
    if name is None or name in known:
        return
    if close := get_close_matches(name, list(known), n=1):
        yield f"the plan has no {what} {name!r} (did you mean {close[0]!r}?)"
    else:
        yield f"the plan has no {what} {name!r}; it has: {', '.join(list(known)[:20])}"
