"""Checking, importing and exporting ChainlessChain case files."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from ...domain.common.canonical import canonical
from ...domain.exploration.events import ExplorationImported
from ...domain.exploration.state import PREFIX
from ...domain.exploration.view import exploration_id
from ...domain.formats.chainlesschain.case import Case
from ...domain.formats.chainlesschain.case_check import verify_case
from ...ledger.errors import EvidenceError, InputError
from ...ledger.format.attachments import Attachment
from ...ledger.rules.aggregate import Context
from ...ledger.write.writer import EventDraft, Writer
from ...projections.common.document import counted
from .interface import Checked, Recorded
from .source import Source

FORMAT_NAME = "chainlesschain"
_MAX_CASE = 32 << 20


@dataclass(frozen=True, kw_only=True)
class _CheckedCase(Checked):
    case: Case | None

    def record(self, writer: Writer) -> Recorded:
        if (case := self.case) is None:
            # Its version is unsupported: it has not failed, but cannot be recorded either.
            raise InputError("this version of case file cannot be imported", self.findings)
        evidence = case.bundle()["evidenceDigest"]
        name = exploration_id(case.plan.plan_id, evidence)
        fact = ExplorationImported(evidence_digest=evidence, stage=case.journal.stage)
        files = {"case": Attachment.plain(canonical(case.file()))}

        def decision(context: Context) -> Iterator[EventDraft]:
            if context.head(PREFIX + name) is None:
                yield EventDraft(PREFIX + name, fact, attachments=files)

        return Recorded(name, new=bool(writer.decide(decision)))


def check_case(source: Source) -> Checked:
    """Verify a case file and summarise it. What is wrong with it becomes a finding."""
    if source.size > _MAX_CASE:
        raise InputError(f"{source} is larger than 32 MiB, which no case file is")
    try:
        case = verify_case(source.json())
    except EvidenceError as error:
        return _CheckedCase(format=FORMAT_NAME, findings=error.findings, case=None)
    journal = case.journal
    summary = {
        "stage": journal.stage,
        "stopReason": journal.stop,
        "dispositions": [checkpoint.disposition for checkpoint in journal.checkpoints],
        "aggregateMetrics": journal.totals.plain(),
        "deepHead": journal.head(None),
        "receipts": len(case.receipts),
        "evidenceDigest": case.bundle()["evidenceDigest"],
    }
    lines = [
        f"Exploration {case.plan.plan_id}: {counted(len(journal.checkpoints), 'round')}, "
        f"stage {journal.stage}" + (f", stopped ({journal.stop})." if journal.stop else "."),
        f"The file's own keys signed {counted(len(case.receipts), 'receipt')}, for {case.spent}.",
        "Not shown: who holds those keys, and whether rounds were cut or reordered.",
    ]
    return _CheckedCase(
        format=FORMAT_NAME,
        findings=list(case.warnings()),
        fields={"summary": summary},
        lines=lines,
        case=case,
    )


def case_text(case: Case) -> bytes:
    """Return the case as a file, having verified it as its reader will."""
    text = json.dumps(case.file(), indent=2, ensure_ascii=False) + "\n"
    verify_case(json.loads(text))
    return text.encode()
