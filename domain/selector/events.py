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
    return f"discovery/{revision}"


def selector_stream(card: str) -> str:
    return f"selector/{card}"


class DiscoveryFrozen(Fact):
    """Attaches ``discovery``. Cites the close of its ``campaigns``, and their ``cells``."""

    TYPE = "discovery.frozen"
    ROLE = "operator"

    revision: Segment
    discovery_hash: Sha256
    table_hash: Sha256
    train_groups: Count
    calibration_groups: Count
    campaigns: Annotated[list[Text], Verbatim]
    """Empty for an imported freeze whose runs the ledger does not hold."""
    imported: bool

    @classmethod
    def of(cls, freeze: Discovery, campaigns: list[str], *, imported: bool) -> Self:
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
        return _origin(self.imported, [] if self.campaigns else ["cells"])

    def summary(self) -> str:
        return (
            f"training table {self.table_hash[:8]} frozen as {self.revision}: {self.train_groups} "
            f"train and {self.calibration_groups} calibration groups{self.origin}"
        )


class PolicyFrozen(Fact):
    """Attaches ``policy``. Cites its ``discovery``."""

    TYPE = "policy.frozen"
    ROLE = "operator"

    revision: Segment
    policy_hash: Sha256
    best_family: CoreFamily
    excluded_groups: Count
    imported: bool

    @classmethod
    def of(cls, policy: PolicyManifest, *, imported: bool) -> Self:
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
    """Attaches ``bundle`` and, unless it is frozen or imported, the ``config`` that made it."""

    ROLE = "operator"

    card: Segment
    revision: Segment
    bundle_hash: Sha256
    imported: bool
    lacks: Annotated[list[Text], Verbatim]
    """The ancestors that an import came without."""

    @property
    def name(self) -> str:
        return f"{self.card}/{self.revision}"

    @property
    def origin(self) -> str:
        return _origin(self.imported, self.lacks)

    def _said(self, verb: str, detail: str) -> str:
        return f"{self.name} {verb}{detail}{self.origin}"


class SelectorFitted(StageReached):
    """Cites its ``discovery``, and a guardrail its ``base``."""

    TYPE = "selector.fitted"

    discovery: Segment | None
    base: Annotated[Text | None, Verbatim]

    def summary(self) -> str:
        data = f" on the train split of {self.discovery}" if self.discovery else ""
        return self._said("fitted", data + (f", around {self.base}" if self.base else ""))


class Threshold(Frozen):
    name: Text
    before: float | None
    after: float


class SelectorCalibrated(StageReached):
    """Cites the ``fitted`` stage and its ``discovery``."""

    TYPE = "selector.calibrated"

    fitted: Segment | None
    thresholds: Annotated[list[Threshold], Verbatim]

    def summary(self) -> str:
        changes = [
            f"{each.name} {each.after:g}"
            if each.before is None
            else f"{each.name} {each.before:g} to {each.after:g}"
            for each in self.thresholds
            if each.before != each.after
        ]
        source = f" from {self.fitted}" if self.fitted else ""
        return self._said("calibrated", f"{source}: {', '.join(changes) or 'no threshold moved'}")


class SelectorFrozen(StageReached):
    """Cites the ``calibrated`` stage."""

    TYPE = "selector.frozen"

    calibrated: Segment | None

    def summary(self) -> str:
        return self._said("frozen", f" from {self.calibrated}" if self.calibrated else "")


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
    return f" (imported without its {' and '.join(lacks)})" if lacks else " (imported)"
