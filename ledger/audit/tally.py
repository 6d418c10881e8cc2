"""The findings of an audit, of which only the first few of each rule are listed."""

from collections import Counter
from collections.abc import Iterable

from ..findings import Finding, Rule

LISTED_PER_RULE = 50


class Findings:
    """Lists the first findings of each rule, and counts the rest."""

    def __init__(self) -> None:
        self.listed: list[Finding] = []
        self.counts: Counter[Rule] = Counter()
        self.failed_streams: set[str] = set()
        self.absent: dict[str, tuple[int, str]] = {}
        """Where each absent attachment was first named. A later event may have erased it."""

    def add(self, found: Iterable[Finding], index: int | None, stream: str | None) -> None:
        """Record findings about the event at ``index``, unless they name their own index."""
        for finding in found:
            self.counts[finding.rule] += 1
            if finding.fails and stream is not None:
                self.failed_streams.add(stream)
            if self.counts[finding.rule] <= LISTED_PER_RULE:
                position = index if finding.index is None else finding.index
                self.listed.append(finding.at(position, stream))

    def extend(self, later: "Findings") -> None:
        """Merge in the findings of later events."""
        for finding in later.listed:
            self.add([finding], finding.index, finding.stream)
        self.counts += later.counts - Counter(finding.rule for finding in later.listed)
        self.failed_streams |= later.failed_streams
        for name, place in later.absent.items():
            self.absent.setdefault(name, place)

    def all(self) -> list[Finding]:
        """Return the listed findings, and a count of the others for each rule."""
        return self.listed + [
            rule.broken(
                f"and {count - LISTED_PER_RULE:,} more findings of this rule",
                count - LISTED_PER_RULE,
            )
            for rule, count in self.counts.items()
            if count > LISTED_PER_RULE
        ]
