"""Check whatever lies at a path: one result, or a folder of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...domain.run.assessment import SAME_FILE, UNCLEAR, UNREADABLE, abbreviate_list, remarked
from ...ledger.errors import InputError
from ...ledger.findings import Finding, verdict_of
from ...ledger.receipts.receipt import begins_a_receipt
from ...ledger.store.archive import EVENTS, SEAL
from ...ledger.store.sqlite_reader import begins_a_ledger
from .archives import unpacked
from .interface import Checked, Options, Recorded
from .registry import recognise
from .scores.checked import CheckedRun
from .source import Source
from .tables import table
from .tables.delimited import follows_text
from .tables.rows import UnclearColumnsError
from .tables.wrapped import record_lists, summary_figures

if TYPE_CHECKING:
    from ...ledger.write.writer import Writer

# In a folder, a name decides only whether a file that cannot be read is worth a finding.
_DATA_SUFFIXES = {".json", ".jsonl", ".eval", ".csv", ".tsv", ".xlsx", ".parquet"}
# DeepEval hides its result. Every other hidden file is passed over.
_HIDDEN_RESULTS = (".latest_test_run.json", ".deepeval/.latest_test_run.json")


@dataclass(frozen=True, kw_only=True)
class CheckedFolder(Checked):
    """The results that were found in a folder, each under its path within it."""

    results: Sequence[tuple[str, Checked]]
    unreadable: Sequence[InputError]

    def refusals(self) -> list[Finding]:
        """Return the refusals of every result. Raise InputError if one could not be read."""
        if self.unreadable:
            raise InputError(f"{self.unreadable[0]}. Nothing was imported")
        return [_in_file(name, each) for name, result in self.results for each in result.refusals()]

    def record(self, writer: "Writer") -> Recorded:
        """Record each result that can be imported."""
        recorded = [
            (name, result.record(writer))
            for name, result in self.results
            if type(result).record is not Checked.record
        ]
        if not recorded:
            return super().record(writer)
        # Several results may add up to one id, and the last of them says what is resolved.
        ids = {name: each.id for name, each in recorded}
        resolved = {each.id: each.resolved for _, each in recorded}
        still_broken = {
            finding.rule
            for name, result in self.results
            for finding in result.findings
            if finding.rule not in resolved.get(ids.get(name, ""), ())
        }
        return Recorded(
            recorded[0][1].id,
            any(each.new for _, each in recorded),
            [_in_file(name, finding) for name, each in recorded for finding in each.findings],
            {"imports": [{"file": n, "id": r.id, "new": r.new, **r.fields} for n, r in recorded]},
            [f"{name}: {'' if r.new else 'already '}recorded as {r.id}" for name, r in recorded],
            [rule for rules in resolved.values() for rule in rules if rule not in still_broken],
        )


def examine(path: Path, options: Options) -> Checked:
    """Recognise a file or a folder by its content, and check it.

    Raises:
        InputError: It cannot be read, is in no known format, or the options do not fit it.
    """
    # The error is raised outside the block, once what was read has been let go.
    with suppress(MemoryError):
        return _examine(Source(path), options)
    raise InputError(f"{path}: needs more memory than is free; split it, or allow more memory")


def _examine(source: Source, options: Options) -> Checked:
    if command := _command_for(source):
        raise InputError(f"{source}: is evidence of a ledger; check it with: evalledger {command}")
    if format := recognise(source):
        checked = format.check(source, options)
    elif source.is_folder:
        checked = _folder(source, options)
    elif source.head.startswith(b"PK\x03\x04"):
        return _zipped(source, options)
    elif any(options.rows or each.may_be_the_tasks for each in record_lists(source)):
        # No name says that these records are scores, so a folder's walk passes them over.
        checked = table.FORMAT.check(source, options)
    else:
        raise _why_unrecognised(source)
    if options.claims and not checked.metrics:
        raise InputError(f"{source}: has no figure to set against --claim; leave that out")
    if options.where and checked.format != "folder" and "columns" not in checked.fields:
        raise InputError(f"{source}: is {checked.format}, and --where filters only plain tables")
    if options.needs_a_table and checked.format != "folder" and "columns" not in checked.fields:
        raise InputError(
            f"{source}: is {checked.format}, and --group-column, --tag-column, --match, --repeats "
            "and --rows apply only to plain tables"
        )
    return checked


def _zipped(source: Source, options: Options) -> Checked:
    """Check a zip as the folder that it holds."""
    with unpacked(source) as folder:
        try:
            return _moved(examine(folder, options), folder, source.path)
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(source))) from None


def _moved(checked: Checked, folder: Path, archive: Path) -> Checked:
    """Return a result as if it had been read inside the zip, and not in a temporary folder."""

    def renamed(text: str) -> str:
        return text.replace(str(folder), str(archive))

    findings = [replace(each, message=renamed(each.message)) for each in checked.findings]
    checked = replace(checked, findings=findings)
    if isinstance(checked, CheckedRun):
        return replace(checked, path=archive / checked.path.relative_to(folder))
    if isinstance(checked, CheckedFolder):
        return replace(
            checked,
            results=[(name, _moved(each, folder, archive)) for name, each in checked.results],
            unreadable=[InputError(renamed(str(error))) for error in checked.unreadable],
        )
    return checked


def _command_for(source: Source) -> str | None:
    """Name the command that reads a ledger, an archive or a receipt, if this is one."""
    if source.is_folder:
        return "audit" if source.child(EVENTS) and source.child(SEAL) else None
    # A zip's first name starts at byte 30.
    zipped = source.head.startswith(b"PK") and source.head.startswith(EVENTS.encode(), 30)
    if zipped or begins_a_ledger(source.head):
        return "audit"
    return "verify" if begins_a_receipt(source.start) else None


def _why_unrecognised(source: Source) -> InputError:
    if not source.start:
        return InputError(f"{source}: the file is empty; name one that holds results")
    if source.start.startswith(("{", "[")):
        try:
            source.json()
        except InputError as error:
            return error
        if figures := summary_figures(source):
            return InputError(
                f"{source}: is only a summary ({abbreviate_list(figures)}), with no scores of "
                "single tasks to recompute it from. Name the file that has a record for each task"
            )
        return InputError(
            f"{source}: JSON, but not a result in any known format. Save the scores as a list of "
            "objects with a task_id and a score; `evalledger check --help` lists the formats"
        )
    if source.head[257:262] == b"ustar":
        return InputError(f"{source}: unpack this archive, and name the folder")
    if source.head.startswith((b"PK", b"\xd0\xcf\x11\xe0")):
        return InputError(f"{source}: unpack this archive, or save this workbook as CSV")
    if "\0" in source.start:
        return InputError(
            f"{source}: holds zero bytes, so it is binary or damaged; save it as text"
        )
    if follows_text(source):
        return InputError(
            f"{source}: other text stands before the JSON; remove any comment or Markdown fence"
        )
    if source.start.startswith("version https://git-lfs"):
        return InputError(f"{source}: only a Git LFS pointer; fetch the file with git lfs pull")
    return InputError(
        f"{source}: not a result in any known format. Save the scores as a CSV table with a "
        "task_id and a score column; `evalledger check --help` lists the formats"
    )


def _folder(folder: Source, options: Options) -> Checked:
    found = list(_walk(folder, replace(options, claims=())))
    taken = {p.resolve() for _, each in found if isinstance(each, Checked) for p in each.companions}
    found = [(path, each) for path, each in found if path.resolve() not in taken]
    results = [(path, each) for path, each in found if isinstance(each, Checked)]
    errors = [each for _, each in found if isinstance(each, InputError)]
    if not results:
        summaries = (Source(path) for path, each in found if each is None and path.is_file())
        errors = errors or [_why_unrecognised(each) for each in summaries if summary_figures(each)]
        if errors:
            raise errors[0]
        raise InputError(
            f"{folder}: holds no result in a known format. Save the scores as a CSV table with a "
            "task_id and a score column; `evalledger check --help` lists the formats"
        )
    if options.claims and len(results) > 1:
        raise InputError(f"{folder}: holds {len(results)} results; name the one that is claimed")

    unreadable = [error for error in errors if not isinstance(error, UnclearColumnsError)]
    findings = [(UNREADABLE if e in unreadable else UNCLEAR).broken(str(e)) for e in errors]
    if skipped := [str(path.relative_to(folder.path)) for path, each in found if each is None]:
        findings.append(
            remarked("note", f"in no known format, and passed over: {abbreviate_list(skipped)}")
        )
    if options.claims:
        results = [(results[0][0], examine(results[0][0], options))]
    if len(results) == 1 and not unreadable:
        return replace(results[0][1], findings=[*results[0][1].findings, *findings])

    named = [(path.relative_to(folder.path).as_posix(), each) for path, each in results]
    findings += _same_files(folder, [path for path, _ in results])
    return CheckedFolder(
        format="folder",
        findings=[*(_in_file(name, f) for name, each in named for f in each.findings), *findings],
        metrics=[{**metric, "file": name} for name, each in named for metric in each.metrics],
        fields={
            "results": [
                {"file": name, "format": each.format, "verdict": verdict_of(each.findings)}
                | dict(each.fields)
                for name, each in named
            ]
        },
        lines=[_line(name, each) for name, each in named],
        results=named,
        unreadable=unreadable,
    )


def _walk(folder: Source, options: Options) -> Iterator[tuple[Path, Checked | InputError | None]]:
    """Yield each path under a folder with its result, its error, or None if it is no result."""
    taken: set[Path] = set()
    hidden = filter(None, map(folder.child, _HIDDEN_RESULTS))
    for path in [child.path for child in (*folder.children(), *hidden)]:
        if path.resolve() in taken:
            continue
        is_data = not _DATA_SUFFIXES.isdisjoint(suffix.lower() for suffix in path.suffixes)
        try:
            source = Source(path)
            if _command_for(source):
                yield path, None
            elif format := recognise(source):
                checked = format.check(source, options)
                taken.update(companion.resolve() for companion in checked.companions)
                yield path, checked
            elif source.is_folder:
                yield from _walk(source, options)
            elif source.document is None and is_data:
                yield path, _why_unrecognised(source)
            else:
                yield path, None
        except InputError as error:
            if is_data or path.is_dir():
                yield path, error
            else:
                yield path, None


def _line(name: str, checked: Checked) -> str:
    line = f"{name}: {checked.format}, {verdict_of(checked.findings)}"
    if checked.fields.get("plan_stated") is False:
        line += "; no plan is stated, so missing tasks cannot be detected"
    return line


def _same_files(folder: Source, paths: Sequence[Path]) -> Iterator[Finding]:
    names: dict[str, list[str]] = {}
    for source in map(Source, paths):
        if not source.is_folder:
            name = str(source.path.relative_to(folder.path))
            names.setdefault(source.unpacked_sha256, []).append(name)
    for same in names.values():
        if len(same) > 1:
            yield SAME_FILE.broken(f"{abbreviate_list(same)} have the same content")


def _in_file(name: str, finding: Finding) -> Finding:
    return replace(finding, message=f"{name}: {finding.message}")
