"""``files/<campaign id>``: the files that a campaign's code read, and its plan does not name.

They cannot join the plan, whose id would then depend on what has run. So each is recorded with its
digest when it is first read, and must stay the same from then on.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Annotated

from ...ledger.findings import Finding, Rulebook, Scope, Weight
from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Frozen
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact
from ..formats.agentinputlab.types import Sha
from .aggregates import campaign_of

RULES = Rulebook("Files that a plan does not name")
SAME = RULES.add("files.same", "A file that was noticed keeps its digest, unless it is written.")
IN_TIME = RULES.add("files.in_time", "No file is noticed after its campaign has ended.")
UNDECLARED = RULES.add(
    "files.undeclared",
    "A campaign's code reads no file in its folder that the plan leaves out, but to list tasks.",
    Weight.WARNS,
    scope=Scope.AUDIT | Scope.VERIFY,
)

_NAMES_SHOWN = 5


class NoticedFile(Frozen):
    """One file, by its path from the campaign's folder."""

    name: str
    sha256: Sha | None
    """It is null if the code writes the file, which makes it an output or a cache."""
    for_tasks: bool = False
    """True if only ``tasks()`` read it. The plan has the digest of what that gave."""

    def adds_to(self, earlier: "NoticedFile | None") -> bool:
        """Say whether this is news, given what was last noticed of the same file."""
        if earlier is None:
            return True
        if earlier.sha256 is None:
            return False
        return self.sha256 is None or (earlier.for_tasks and not self.for_tasks)

    def contradicts(self, earlier: "NoticedFile | None") -> bool:
        """Say whether the same file was read before with other content."""
        if earlier is None or earlier.sha256 is None or self.sha256 is None:
            return False
        return self.sha256 != earlier.sha256


class FilesNoticed(Fact):
    """A runner saw the campaign's code use these files."""

    TYPE = "files.noticed"
    ROLE = "runner"

    files: Annotated[list[NoticedFile], Verbatim]

    def summary(self) -> str:
        return f"noticed files that the plan does not name: {_listed([f.name for f in self.files])}"


class FilesProbed(FilesNoticed):
    """The same, seen by the operator while asking for approval."""

    TYPE = "files.probed"
    ROLE = "operator"


KnownFiles = Mapping[str, NoticedFile]


def files_stream(campaign_id: str) -> str:
    """Return the name of the stream that holds a campaign's undeclared files."""
    return f"files/{campaign_id}"


def has_ended(context: Context, campaign_id: str) -> bool:
    """Say whether it is too late to notice a file, or to excuse one as written."""
    return campaign_of(context, campaign_id).status in ("closed", "abandoned")


def _admit(event: Event[FilesNoticed], known: KnownFiles, context: Context) -> Iterator[Finding]:
    if has_ended(context, event.stream.subject):
        yield IN_TIME.broken("the campaign has ended")
    listed: dict[str, NoticedFile] = {}
    for file in event.fact.files:
        if file.contradicts(known.get(file.name)) or file.contradicts(listed.get(file.name)):
            yield SAME.broken(f"{file.name} was read before with other content")
        listed[file.name] = file


def _evolve(known: KnownFiles, event: Event[FilesNoticed]) -> KnownFiles:
    updated = dict(known)
    for file in event.fact.files:
        if file.adds_to(updated.get(file.name)):
            updated[file.name] = file
    return updated


def _review(_stream: str, known: KnownFiles, _context: Context) -> Iterator[Finding]:
    return _warning(known)


def warning_about(events: Iterable[Event[FilesNoticed]]) -> Iterator[Finding]:
    """Yield the warning, if any, that the events of one campaign's stream of files call for."""
    return _warning(reduce(_evolve, events, dict[str, NoticedFile]()))


def _warning(known: KnownFiles) -> Iterator[Finding]:
    names = sorted(each.name for each in known.values() if each.sha256 and not each.for_tasks)
    if names:
        yield UNDECLARED.broken(
            f"its code read {len(names):,} file(s) that the plan does not name, so the plan and "
            f"any approval do not cover them: {_listed(names)}. List them under `files` in the "
            "campaign file",
            len(names),
        )


def _listed(names: list[str]) -> str:
    shown = ", ".join(names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        shown += f" and {len(names) - _NAMES_SHOWN:,} more"
    return shown


UNDECLARED_FILES = Aggregate[KnownFiles](
    "undeclared files",
    "files/[a-z0-9][a-z0-9_.:-]*",
    (FilesNoticed, FilesProbed),
    {},
    _admit,
    _evolve,
    RULES,
    _review,
)
