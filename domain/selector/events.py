"""The events of the streams ``discovery/<revision>`` and ``selector/<card>``.

The files are attachments. An event's data says only what a reader needs in order to follow the
history without opening them, and a rule derives all of it again from the files.
"""

from typing import Annotated, Any, Self

from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Count, Frozen, Sha256
from ...ledger.rules.aggregate import Fact
from ..formats.agentinputlab.selector.bundle import Bundle
from ..formats.agentinputlab.selector.discovery import Discovery
from ..formats.agentinputlab.selector.policy import PolicyManifest
from ..formats.agentinputlab.types import CoreFamily, Segment, Text
from .ancestry import Ancestry, missing


def discovery_stream(revision: str) -> str:
    """Return the name of a discovery revision's stream."""
    return f"discovery/{revision}"


def selector_stream(card: str) -> str:
    """Return the name of the stream of one kind of selector."""
    return f"selector/{card}"


class DiscoveryFrozen(Fact):
    """The results of discovery campaigns were fixed as a training table.

    It carries ``discovery``, and cites the close of its ``campaigns`` and their ``cells``.
    """

    TYPE = "discovery.frozen"
    ROLE = "operator"

    revision: Segment
    discovery_hash: Sha256
    table_hash: Sha256
    train_groups: Count
    """How many groups of tasks the train split has."""
    calibration_groups: Count
    campaigns: Annotated[list[Text], Verbatim]
    """Empty for an imported freeze whose runs the ledger does not hold."""
    imported: bool

    @classmethod
    def of(cls, freeze: Discovery, campaigns: list[str], *, imported: bool) -> Self:
        """Return the fact that describes a freeze."""
        return cls(
            revision=freeze.revision,
            discovery_hash=freeze.identity.sha256,
            table_hash=freeze.training_table.table_hash,
            train_groups=len(freeze.groups("train")),
            calibration_groups=len(freeze.groups("calibration")),
            campaigns=campaigns,
            imported=imported,
        )

    @property
    def origin(self) -> str:
        """A remark for the end of a summary if it was imported, and else nothing."""
        if self.campaigns:
            return _origin(self.imported, [])
        return _origin(self.imported, ["cells"])

    def summary(self) -> str:
        return (
            f"training table {self.table_hash[:8]} frozen as {self.revision}: {self.train_groups} "
            f"train and {self.calibration_groups} calibration groups{self.origin}"
        )


class PolicyFrozen(Fact):
    """The best single family, and the groups that a test may not use, were fixed.

    It carries ``policy``, and cites its ``discovery``.
    """

    TYPE = "policy.frozen"
    ROLE = "operator"

    revision: Segment
    policy_hash: Sha256
    best_family: CoreFamily
    excluded_groups: Count
    imported: bool

    @classmethod
    def of(cls, policy: PolicyManifest, *, imported: bool) -> Self:
        """Return the fact that describes a policy manifest."""
        return cls(
            revision=policy.discovery.revision,
            policy_hash=policy.sha256,
            best_family=policy.locked_best_eligible_global.selected_family,
            excluded_groups=len(policy.excluded),
            imported=imported,
        )

    def summary(self) -> str:
        return (
            f"policy of {self.revision} frozen: the best single family is {self.best_family}, and "
            f"{self.excluded_groups} groups are barred from tests{_origin(self.imported, [])}"
        )


class StageReached(Fact):
    """What the events of a selector's three stages share.

    Each attaches ``bundle`` and, unless it is frozen or imported, the ``config`` that made it.
    """

    ROLE = "operator"

    card: Segment
    """The kind of selector."""
    revision: Segment
    bundle_hash: Sha256
    """The hash of the ``bundle`` that the event carries."""
    imported: bool
    lacks: Annotated[list[Text], Verbatim]
    """The ancestors that an import came without."""

    @property
    def name(self) -> str:
        """The selector's card and revision, as users type them."""
        return f"{self.card}/{self.revision}"

    @property
    def origin(self) -> str:
        """A remark for the end of a summary if it was imported, and else nothing."""
        return _origin(self.imported, self.lacks)

    def _summary_of(self, verb: str, detail: str) -> str:
        return f"{self.name} {verb}{detail}{self.origin}"


class SelectorFitted(StageReached):
    """A selector was trained. It cites its ``discovery``, and a guardrail its ``base``.

    Unless it is imported, it also carries the ``config`` that made it.
    """

    TYPE = "selector.fitted"

    discovery: Segment | None
    base: Annotated[Text | None, Verbatim]

    def summary(self) -> str:
        detail = ""
        if self.discovery:
            detail += f" on the train split of {self.discovery}"
        if self.base:
            detail += f", around {self.base}"
        return self._summary_of("fitted", detail)


class Threshold(Frozen):
    """One threshold of a selector, before and after it was calibrated."""

    name: Text
    before: float | None
    after: float


class SelectorCalibrated(StageReached):
    """A selector's thresholds were chosen. It cites ``fitted`` and its ``discovery``.

    Unless it is imported, it also carries the ``config`` that made it.
    """

    TYPE = "selector.calibrated"

    fitted: Segment | None
    thresholds: Annotated[list[Threshold], Verbatim]

    def summary(self) -> str:
        changes: list[str] = []
        for each in self.thresholds:
            if each.before is None:
                changes.append(f"{each.name} {each.after:g}")
            elif each.before != each.after:
                changes.append(f"{each.name} {each.before:g} to {each.after:g}")
        source = f" from {self.fitted}" if self.fitted else ""
        return self._summary_of(
            "calibrated", f"{source}: {', '.join(changes) or 'no threshold moved'}"
        )


class SelectorFrozen(StageReached):
    """A selector was fixed for testing. It cites the ``calibrated`` stage."""

    TYPE = "selector.frozen"

    calibrated: Segment | None

    def summary(self) -> str:
        return self._summary_of("frozen", f" from {self.calibrated}" if self.calibrated else "")


def stage_fact(bundle: Bundle, ancestry: Ancestry, *, imported: bool) -> StageReached:
    """Return the one fact that describes ``bundle``."""
    before = ancestry.predecessor
    previous = before.identity.revision if before else None
    shared: dict[str, Any] = {
        "card": bundle.identity.selector_id,
        "revision": bundle.identity.revision,
        "bundle_hash": bundle.sha256,
        "imported": imported,
        "lacks": missing(bundle, ancestry),
    }
    if bundle.stage == "fitted":
        revision = bundle.discovery.revision if bundle.discovery else None
        return SelectorFitted(
            **shared, discovery=revision, base=str(bundle.base) if bundle.base else None
        )
    if bundle.stage == "frozen":
        return SelectorFrozen(**shared, calibrated=previous)
    earlier = before.selector.thresholds() if before else {}
    thresholds = [
        Threshold(name=name, before=earlier.get(name), after=value)
        for name, value in bundle.selector.thresholds().items()
    ]
    return SelectorCalibrated(**shared, fitted=previous, thresholds=thresholds)


def _origin(imported: bool, lacks: list[str]) -> str:
    if not imported:
        return ""
    if not lacks:
        return " (imported)"
    return f" (imported without its {' and '.join(lacks)})"
