"""The audit of an excerpt: that of a ledger, on the events that are shown, and then the checks
that nothing was withheld which its ``excerpt.issued`` lists.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..errors import InputError
from ..findings import Finding
from ..format.attachments import is_erasable
from ..format.excerpt import EXCERPT, WithheldSubtree
from ..format.names import StreamName
from ..format.seal import Seal
from ..rules import excerpts as rules
from ..rules.aggregate import Catalog, Undecidable
from ..rules.erasures import ERASURES, NOTICES
from ..rules.excerpts import EXCERPTS, ExcerptContents, ExcerptIssued, read_contents
from ..rules.seals import open_seal
from ..store.archive import Archive
from ..store.source import StoredLeaf
from .audit_pass import PAGE, AuditPass
from .audited import Audited
from .excerpt import Excerpt
from .excerpt_replay import ExcerptHistory
from .final_checks import FinalChecks
from .tally import Findings
from .trust import Trust


def audit_excerpt(
    source: Archive, catalog: Catalog, trust: Trust, progress: Callable[[int], None] | None = None
) -> Audited:
    """Audit an excerpt, in a time and memory that follow its lines and not its ledger.

    Raises:
        InputError: The source cannot be read.
    """
    seals, replay = source.seals(), ExcerptHistory(source, catalog)
    audit_pass = AuditPass(source, catalog, None, replay)
    found = audit_pass.found
    for _ in _check_lines(source, audit_pass, replay):  # 1. Every rule, on what is shown.
        if progress:
            progress(replay.size)

    issued, contents = _owners_word(replay, seals) or (None, None)
    if issued is None or contents is None:  # 2. It shows all that its owner listed.
        unvouched = rules.VOUCHED.broken(
            "nobody vouches for what this excerpt withholds, which may be a retraction, a "
            "revocation or other attempts. Ask for one that an operator exports from the ledger"
        )
        found.add([unvouched], None, None)
    else:
        found.add(_check_complete(replay, contents), None, None)
        if issued.text_withheld:
            _excuse_withheld_text(found, replay, contents)

    if untied := _check_tied(trust.since, replay):  # 3. Seals and trust, as for any ledger.
        found.add([untied], None, None)
        trust = replace(trust, since=None)
    audited = FinalChecks(audit_pass).finish(seals, trust)

    subject = issued.subject if issued else source.label()
    excerpt = Excerpt(
        subject=subject,
        issued=issued,
        withheld=replay.size - len(replay.indexes()),
        withheld_within=_withheld_within(replay, subject),
        text_kept=contents.text_kept if contents else (),
    )
    is_whole = found.counts.keys().isdisjoint({rules.FORM, rules.COMPLETE, rules.LISTED})
    return replace(audited, excerpt=excerpt, intact=audited.intact and is_whole)


def _check_lines(source: Archive, audit_pass: AuditPass, replay: ExcerptHistory) -> Iterator[None]:
    """Check each leaf and pass over each withheld subtree. Yield after each page of leaves."""
    page: list[StoredLeaf] = []
    for number, line in enumerate(source.lines(), 1):
        try:
            subtree = WithheldSubtree.parse(line, replay.size + len(page))
        except InputError as error:
            # The later lines are not read, because their indexes are unknown.
            finding = rules.FORM.broken(f"line {number} of {EXCERPT}: {error}")
            audit_pass.found.add([finding], None, None)
            break
        if subtree is None:
            page.append(StoredLeaf(line))
        if page and (subtree is not None or len(page) == PAGE):
            audit_pass.check(page)
            page = []
            yield
        if subtree is not None:
            replay.skip(subtree)
    audit_pass.check(page)


def _owners_word(
    replay: ExcerptHistory, seals: list[bytes]
) -> tuple[ExcerptIssued, ExcerptContents] | None:
    """Return the seal's last event with its contents, if that is an ``excerpt.issued``."""
    issued = replay.stream(NOTICES).state(EXCERPTS)
    if not issued or not seals:
        return None
    seal = open_seal(seals[-1], replay, replay.size)
    if not isinstance(seal, Seal) or issued[-1].index != seal.size - 1:
        return None
    try:
        return issued[-1].fact, read_contents(issued[-1], replay)
    except (Undecidable, InputError):  # The event's own rules have reported this.
        return None


def _check_complete(replay: ExcerptHistory, contents: ExcerptContents) -> Iterator[Finding]:
    for stream, head in contents.heads.items():
        if replay.head(stream) != head:
            yield rules.COMPLETE.broken(
                f"{stream} does not end with the event {head[:12]}, as its owner signed that it "
                "does: something of it is withheld"
            )
    for stream in replay.streams:
        if stream != NOTICES and stream not in contents.heads:
            yield rules.COMPLETE.broken(f"{stream} is shown, and its owner did not list it")
    for notice in contents.notices:
        if replay.index_of(notice) is None:
            yield rules.COMPLETE.broken(
                f"the notice {notice[:12]} is withheld, though its owner signed that it touches "
                "this work. It may be a retraction"
            )


def _excuse_withheld_text(
    found: Findings, replay: ExcerptHistory, contents: ExcerptContents
) -> None:
    """Report the text that is declared withheld in one warning, and not as absent."""
    erased, kept = replay.stream(NOTICES).state(ERASURES), set(contents.text_kept)
    withheld = [
        name
        for name, (_, stream) in found.absent.items()
        if is_erasable(name) and name not in erased and stream not in kept
    ]
    for name in withheld:
        del found.absent[name]
    if withheld:
        finding = rules.TEXT.broken(
            f"the owner withholds the text of {len(withheld):,} attachments, such as tasks and "
            "outputs, so that text was not checked against the events"
        )
        found.add([finding], None, None)


def _check_tied(kept: Seal | None, replay: ExcerptHistory) -> Finding | None:
    """Return a finding if the excerpt can show neither that it extends ``kept`` nor the reverse."""
    if kept is None or kept.origin != replay.origin or kept.size > replay.size:
        return None
    if replay.root(kept.size) is not None:
        return None
    return rules.TIED.broken(
        f"the kept seal of {kept.size:,} events ends among withheld ones. Send the owner that "
        "seal, and ask for a new excerpt made with --since"
    )


def _withheld_within(replay: ExcerptHistory, subject: str | None) -> int:
    """Count the withheld events between the first and the last in streams named for the subject."""
    if subject is None:
        return 0
    own = [index for index, name in replay.placed() if StreamName(name).is_named_for(subject)]
    if not own:
        return 0
    shown = sum(own[0] <= index <= own[-1] for index in replay.indexes())
    return own[-1] - own[0] + 1 - shown
