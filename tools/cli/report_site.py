"""``evalledger report --site``: a ledger's pages, or one subject's with its excerpt."""

import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...ledger.anchors.check import AnchorTrust
from ...ledger.audit.audited import Audited
from ...ledger.audit.run import Trust
from ...ledger.errors import InputError
from ...ledger.format.attachments import is_erasable
from ...projections.common.document import counted
from ...projections.excerpt.disclosure import disclosure_of
from ...projections.site.contents import SiteOptions
from ...projections.site.site import Site
from ..operations.excerpts import export_excerpt
from ..operations.home import Home
from ..operations.ledgers import auditing_excerpt
from ..operations.locations import file_at
from ..web.viewer.folder import new_site_folder, require_replaceable, write_pages
from .share_excerpt import disclosed

_EXCERPT = "excerpt.zip"


@dataclass(frozen=True)
class WrittenSite:
    """What the command says of a site that it wrote."""

    data: dict[str, object]
    lines: Sequence[str]


def check_site_options(folder: Path, at: int | None, outputs: Iterable[Path]) -> None:
    """Raise InputError, before the audit begins, if no such site can be written."""
    if at is not None:
        raise InputError("a site shows the ledger as it is now; leave out --at or --site")
    for path in outputs:
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{path} would lie inside the site {folder}; write it elsewhere")
    require_replaceable(folder)


def write_site(
    audited: Audited,
    location: str,
    subject_id: str | None,
    folder: Path,
    anchors: AnchorTrust,
    *,
    with_text: bool,
) -> WrittenSite:
    """Write the site of one subject, or without one, of the whole ledger."""
    if subject_id is None:
        return _write_ledger_site(audited, folder, with_text=with_text)
    return _write_subject_site(audited, location, subject_id, folder, anchors, with_text=with_text)


def _write_ledger_site(audited: Audited, folder: Path, *, with_text: bool) -> WrittenSite:
    """Write the pages of all the work in a ledger."""
    with new_site_folder(folder) as staging:
        pages = write_pages(Site(audited, SiteOptions(with_text)), staging)
    data = {"path": str(folder), "pages": pages, "text": with_text, "excerpt": None, "check": None}
    return WrittenSite(dict(data), _wrote(folder, pages, with_text))


def _write_subject_site(
    audited: Audited,
    location: str,
    subject_id: str,
    folder: Path,
    anchors: AnchorTrust,
    *,
    with_text: bool,
) -> WrittenSite:
    """Write a subject's excerpt, and pages that are made from it and so can show nothing else."""
    with new_site_folder(folder) as staging:
        path, written = staging / _EXCERPT, None
        if audited.excerpt is None:
            written = export_excerpt(
                audited, location, Home(), subject_id, path, withhold=not with_text
            )
        else:
            _copy_excerpt(audited, file_at(location), subject_id, path, with_text)
        trust = Trust([audited.fingerprint or ""] if audited.trusted else [])
        with auditing_excerpt(path, trust, anchors) as excerpt:
            options = SiteOptions(with_text, excerpt_file=_EXCERPT)
            pages = write_pages(Site(excerpt, options), staging)
    check = f"evalledger verify {shlex.quote(str(folder / _EXCERPT))} --trust {audited.fingerprint}"
    lines = [*_wrote(folder, pages, with_text), "Anyone can check its excerpt with:", f"  {check}"]
    if written is not None:
        if written.unvouched:
            lines.append(
                f"That will warn that nobody signed what is withheld: {written.unvouched}."
            )
        else:
            lines.append("As an export does, it recorded in the ledger what the excerpt withholds.")
        disclosure = disclosure_of(written.selection, audited)
        said = disclosed(written, disclosure, excerpt, "leave out --with-text")
        lines += ["It discloses:", *(f"  - {each}" for each in said)]
    data = {"path": str(folder), "pages": pages, "text": with_text}
    return WrittenSite({**data, "excerpt": str(folder / _EXCERPT), "check": check}, lines)


def _copy_excerpt(
    audited: Audited, source: Path, subject_id: str, destination: Path, with_text: bool
) -> None:
    """Copy an excerpt into a site, unless that would publish more than was asked for."""
    assert audited.excerpt is not None
    if audited.excerpt.subject != subject_id:
        raise InputError(
            f"this is an excerpt of {audited.excerpt.subject}, and no narrower one can be cut from "
            "it; name that, or leave the id out"
        )
    names = (name for event in audited.events() for name in event.attachments.values())
    texts = (audited.source.attachment(name) for name in names if is_erasable(name))
    if not with_text and any(texts):
        raise InputError(
            "this excerpt holds users' text, and the site would hold the excerpt. Add --with-text, "
            "or leave the id out to write the pages alone"
        )
    if source.is_dir():
        shutil.make_archive(str(destination.with_suffix("")), "zip", source)
    else:
        shutil.copyfile(source, destination)


def _wrote(folder: Path, pages: int, with_text: bool) -> list[str]:
    text = "It holds no tasks' text or transcripts; to publish those too, add --with-text."
    if with_text:
        text = "It holds users' text, such as tasks and transcripts. An erasure will not reach it."
    return [f"Wrote a site of {counted(pages, 'page')}. Open {folder / 'index.html'}", text]
