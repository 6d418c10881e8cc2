"""The size of a ledger of long transcripts, beside that of its zipped archive."""

import string
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path
from random import Random

from evalledger.domain.common.canonical import canonical
from evalledger.ledger.format.attachments import Attachment
from evalledger.tools.operations.export import export_archive
from evalledger.tools.operations.ledgers import auditing, writing

from .campaign import Cells
from .lines import Line
from .setting import Ledger, Setting
from .systems import EVENTS_PER_TRIAL, start_systems

_TRANSCRIPT_BYTES = 120_000
# The default setting of 40 gives 200 cells.
_CELLS_FOR_EACH = 5


def transcripts(setting: Setting) -> Iterator[Line]:
    cells = setting.tasks * _CELLS_FOR_EACH
    with setting.scratch() as folder:
        ledger, archive = Ledger.within(folder), folder / "archive.zip"
        start_systems(ledger.location, ledger.home, cells * EVENTS_PER_TRIAL, setting.tasks)
        texts = _conversations()
        with writing(ledger.location, ledger.home) as writer:
            for start, output, grade in islice(Cells.of(writer), cells):
                text = {name: Attachment.erasable(next(texts)) for name in output.attachments}
                for draft in (start, replace(output, attachments=text), grade):
                    writer.append(draft)
        with auditing(ledger.location, ledger.home, cached=False) as audited:
            export_archive(audited, archive)
        sizes = Path(ledger.location).stat().st_size / 1e6, archive.stat().st_size / 1e6
    name = f"A ledger of {cells:,} transcripts of 120 KB"
    yield Line(name, "its zipped archive", "MB", [sizes], "at most", 1.5)


def _conversations() -> Iterator[bytes]:
    """Yield synthetic transcripts: phrases of made-up words, the common ones much repeated."""
    random = Random(0)
    words = [
        "".join(random.choices(string.ascii_lowercase, k=random.randint(2, 9))) for _ in range(800)
    ]
    phrases = [" ".join(random.choices(words, k=random.randint(1, 6))) for _ in range(2000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(phrases) + 1)))
    while True:
        messages: list[dict[str, str]] = []
        size = 0
        while size < _TRANSCRIPT_BYTES:
            content = " ".join(random.choices(phrases, cum_weights=weights, k=30))
            messages.append({"role": ("user", "assistant")[len(messages) % 2], "content": content})
            size += len(canonical(messages[-1]))
        yield canonical({"input": {"query": "?"}, "target": None, "output": "", "trace": messages})
