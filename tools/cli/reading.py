"""How every command that reads a ledger gets at it: through an audit."""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec

from ...ledger.anchors.check import AnchorTrust
from ...ledger.audit.audited import Audited
from ...ledger.findings import Verdict, Weight
from ...ledger.store.cache import CacheUnusable
from ...projections.common.document import finding_lines
from ...projections.report.assurance import verdict_line
from ..operations.home import Home
from ..operations.ledgers import auditing
from ..operations.locations import locate
from .output import progress, show

# The main process reads every row and passes it on, so more would gain little.
_MOST_JOBS = 8

P = ParamSpec("P")


@contextmanager
def audited_ledger(
    ledger: str | None,
    trust: Sequence[str] | None = None,
    *,
    since: Path | None = None,
    anchors: AnchorTrust | None = None,
    until: int | None = None,
    jobs: int | None = None,
    cached: bool = True,
    rehash: bool = True,
) -> Generator[Audited]:
    """Audit the ledger that a command's options name, and keep it open for reading."""
    with ExitStack() as stack:
        with progress("Auditing") as update:
            audited = stack.enter_context(
                auditing(
                    locate(ledger),
                    Home(),
                    trust=trust or (),
                    since=since,
                    anchors=anchors,
                    until=until,
                    jobs=jobs or min(os.cpu_count() or 1, _MOST_JOBS),
                    cached=cached,
                    rehash=rehash,
                    progress=update,
                )
            )
        yield audited


def again_if_the_cache_fails(command: Callable[P, None]) -> Callable[P, None]:
    """Wrap a command that reads with ``rehash=False``, and writes nothing.

    Such a command may find only midway that the cache, or an old event, is damaged. The cache is
    cleared then, so its second try audits everything.
    """

    @wraps(command)
    def wrapped(*arguments: P.args, **options: P.kwargs) -> None:
        with suppress(CacheUnusable):
            return command(*arguments, **options)
        return command(*arguments, **options)

    return wrapped


def caution(audited: Audited) -> Verdict:
    """Say on standard error if the audit did not pass or was not whole, and return its verdict."""
    verdict = audited.verdict()
    if audited.last_check:
        note = (
            f"Every byte was last checked on {audited.last_check}. Only newer events and those "
            "shown here were checked now. To check all again: evalledger audit"
        )
        show([note], sys.stderr)
    if verdict != "passed":
        grave = (Weight.FAILS, Weight.INCONCLUSIVE)
        findings = [each for each in audited.findings if each.rule.weight in grave]
        show([*finding_lines(findings)[:10], verdict_line(verdict, audited.findings)], sys.stderr)
    return verdict
