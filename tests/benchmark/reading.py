"""Commands that read or add a little, and how they grow with the ledger."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from evalledger.ledger.audit.audited import Audited
from evalledger.ledger.errors import EvidenceError
from evalledger.projections.render.forms import render
from evalledger.projections.report.build import build_report
from evalledger.tools.example.demo.campaign import STUDY
from evalledger.tools.operations.ledgers import grant_new_key, writing
from evalledger.tools.operations.receipts import make_receipt

from .audited import COMMAND, audit_output, run_command, sealed_size
from .campaign import grow
from .lines import Line, Pair, alternate, seconds
from .setting import Ledger, Setting


def build(setting: Setting) -> list[Line]:
    """Measure nothing, so that the ledgers can be made ahead of a quiet hour."""
    for size in (setting.events, setting.small, setting.large):
        setting.ledger(size)
    for size in (setting.events, 3 * setting.small):
        setting.ledger(size, "systems")
    return []


def growth(setting: Setting) -> Iterator[Line]:
    def findings(audited: Audited) -> str:
        return json.dumps([audited.root, *(each.as_json() for each in audited.findings)])

    def report(audited: Audited) -> str:
        built = build_report(audited, STUDY)
        return render(built, "json", audited)

    again = _after_growth(setting, findings)
    yield Line("Audit after 1% growth", "with no cache yet", "events/s", again, "at least", 5)
    again = _after_growth(setting, report)
    yield Line("Report after 1% growth", "with no cache yet", "events/s", again, "at least", 10)


def _after_growth(setting: Setting, output: Callable[[Audited], str]) -> list[Pair]:
    rounds: list[Pair] = []
    with setting.copy(setting.events) as ledger:
        outputs: set[str] = set()
        size = sealed_size(ledger)

        def read() -> None:
            outputs.add(audit_output(ledger, output))

        read()
        for _ in range(setting.rounds):
            grow(ledger.location, ledger.home, size + max(1, size // 100))
            size = sealed_size(ledger)
            outputs.clear()
            resumed = seconds(read)
            shutil.rmtree(ledger.home.cache, ignore_errors=True)
            rounds.append((size / resumed, size / seconds(read)))
            if len(outputs) != 1:
                raise EvidenceError("the cache changed the output; please report this")
    return rounds


def single(setting: Setting) -> Iterator[Line]:
    """Work on one event must not depend on how many others there are."""

    def receipt(ledger: Ledger) -> None:
        make_receipt(ledger.location, ledger.home, str(sealed_size(ledger) // 2))

    def grant(ledger: Ledger) -> None:
        with writing(ledger.location, ledger.home) as writer:
            grant_new_key(writer, ledger.home, "approver", "bench")

    def time(work: Callable[[Ledger], None], ledger: Ledger) -> float:
        return 1000 * median(seconds(partial(work, ledger)) for _ in range(3))

    ledgers = [setting.ledger(size) for size in (setting.large, setting.small)]
    for what, work in (("One receipt", receipt), ("One append and a seal", grant)):
        rounds = alternate(setting.rounds, *(partial(time, work, each) for each in ledgers))
        name, baseline = f"{what} at {setting.large:,} events", f"at {setting.small:,}"
        yield Line(name, baseline, "ms", rounds, "at most", 2)


def queries(setting: Setting) -> Iterator[Line]:
    """Whole commands on ledgers that were audited before."""

    def time(ledger: Ledger, *arguments: str) -> float:
        return 1000 * seconds(partial(run_command, ledger, *arguments))

    ledgers = [setting.ledger(size) for size in (setting.large, setting.small)]
    event = str(setting.small // 2)
    for arguments in (["list"], ["log", "-n", "5"], ["show", event], ["why", event]):
        timers = [partial(time, each, *arguments) for each in ledgers]
        for first_time in timers:
            first_time()
        name = f"{' '.join(arguments)} at {setting.large:,} events"
        rounds = alternate(setting.rounds, *timers)
        yield Line(name, f"at {setting.small:,}", "ms", rounds, "at most", 1.5)


def start_up(setting: Setting) -> Iterator[Line]:
    def time(*command: str) -> float:
        return 1000 * seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    ours = partial(time, *COMMAND, "--help")
    bare = partial(time, sys.executable, "-c", "import typer")
    yield Line(
        "--help", "import typer", "ms", alternate(3 * setting.rounds, ours, bare), "at most", 3
    )
