"""What an audit has learnt of an excerpt, besides its findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..rules.excerpts import ExcerptIssued


@dataclass(frozen=True)
class Excerpt:
    """The subject of an excerpt, how much it withholds, and the owner's word on that."""

    subject: str | None
    """The subject's id. Without ``issued`` it is only an unsigned label, if there is one."""
    issued: ExcerptIssued | None
    """The owner's signed word, if it is the seal's last event. Rely on it only if not failed."""
    withheld: int
    """How many events are withheld."""
    withheld_within: int
    """How many of those stand between the subject's first event and its last."""
    text_kept: Sequence[str] = ()
    """The streams whose text is declared to be there, if other text is withheld."""

    @property
    def related(self) -> Mapping[str, int] | None:
        """The other attempts at the subject's tasks by status, or None if nobody vouches."""
        if self.issued is None:
            return None
        return self.issued.related
