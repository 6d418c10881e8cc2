"""The types of the three kinds of name that events use, so that one is never taken for another."""

from typing import NewType

EventId = NewType("EventId", str)
"""The hex SHA-256 under which an event stands in the Merkle tree."""

KeyId = NewType("KeyId", str)
"""The hex SHA-256 of a public key's 32 bytes."""


class StreamName(str):
    """The name of a stream: segments joined by ``/``, such as ``cell/<campaign id>/<cell id>``.

    It is a string, so it can be compared with one and printed as one. Read its parts through
    these properties, which also work on a prefix that ends in ``/``.
    """

    __slots__ = ()

    @classmethod
    def of(cls, *segments: str) -> "StreamName":
        """Join segments into a name."""
        return cls("/".join(segments))

    @property
    def segments(self) -> list[str]:
        """All its segments, in order."""
        return self.removesuffix("/").split("/")

    @property
    def kind(self) -> str:
        """The first segment, such as ``campaign``."""
        return self.partition("/")[0]

    @property
    def subject(self) -> str:
        """The second segment: the id of the campaign, run or gate. Empty if there is none."""
        return self.partition("/")[2].partition("/")[0]

    @property
    def without_kind(self) -> str:
        """All that follows the first segment. Empty if nothing does."""
        return self.partition("/")[2]

    @property
    def last(self) -> str:
        """The last segment."""
        return self.segments[-1]

    @property
    def parent(self) -> "StreamName":
        """The name without its last segment."""
        return StreamName.of(*self.segments[:-1])

    @property
    def prefix(self) -> str:
        """The prefix that stands for all the streams under this one."""
        return f"{self.removesuffix('/')}/"

    def is_named_for(self, subject_id: str) -> bool:
        """Say whether this is a subject's own stream, or lies under that or under its id."""
        return f"{self.without_kind}/".startswith(f"{subject_id}/")

    def prefixes(self) -> list[str]:
        """Return each prefix that this name lies under, the shortest first."""
        found: list[str] = []
        prefix = ""
        for segment in self.split("/")[:-1]:
            prefix += f"{segment}/"
            found.append(prefix)
        return found
