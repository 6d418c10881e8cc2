"""Audits, reports and receipts, and how they grow with the ledger."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from statistics import median

from nacl.bindings import crypto_sign_open

from evalledger.ledger.audit.audited import Audited
from evalledger.ledger.errors import EvidenceError
from evalledger.ledger.findings import Finding
from evalledger.ledger.format.leaf import open_envelope, pae
from evalledger.ledger.format.seal import Seal
from evalledger.projections.render.forms import render
from evalledger.projections.report.build import build_report
from evalledger.tools.example.demo.campaign import STUDY
from evalledger.tools.operations.ledgers import auditing, grant_new_key, writing
from evalledger.tools.operations.locations import open_source
from evalledger.tools.operations.receipts import make_receipt

from .campaign import grow
from .lines import Line, Pair, alternate, seconds
from .setting import Ledger, Setting

_COMMAND = [sys.executable, "-P", "-m", "evalledger.tools.cli.main"]
# A child's peak memory starts at its parent's, so a small process stands in between.
_WATCH = """
import resource, subprocess, sys
if subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode:
    sys.exit(1)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def build(setting: Setting) -> list[Line]:
    """Measure nothing, so that the ledgers can be made ahead of a quiet hour."""
    for size in (setting.events, setting.small, setting.large):
        setting.ledger(size)
    return []


def audits(setting: Setting) -> Iterator[Line]:
    ledger = setting.ledger(setting.events)
    with _passed(ledger, cached=False) as audited:
        keys = {key_id: grant.key.raw for key_id, grant in audited.keys.grants.items()}
        envelopes = (open_envelope(row.leaf) for row in audited.source.rows())
        signed = [(signature + pae(body), keys[key_id]) for body, key_id, signature in envelopes]

    def bare() -> None:
        for message, key in signed:
            crypto_sign_open(message, key)

    def rate(work: Callable[[], object]) -> float:
        return len(signed) / seconds(work)

    one, two = (partial(_audit, ledger, jobs=jobs, cached=False) for jobs in (1, 2))
    rounds = [(rate(bare), rate(one), rate(two)) for _ in range(setting.rounds)]
    alone, shared = [(b, a) for a, b, _ in rounds], [(c, b) for _, b, c in rounds]
    yield Line("Audit, 1 process", "signatures alone", "events/s", alone, "at least", 0.5)
    yield Line("Audit, 2 processes", "1 process", "events/s", shared, "at least", 1.5)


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
        size = _size(ledger)

        def read() -> None:
            outputs.add(_audit(ledger, output))

        read()
        for _ in range(setting.rounds):
            grow(ledger.location, ledger.home, size + max(1, size // 100))
            size = _size(ledger)
            outputs.clear()
            resumed = seconds(read)
            shutil.rmtree(ledger.home.cache, ignore_errors=True)
            rounds.append((size / resumed, size / seconds(read)))
            if len(outputs) != 1:
                raise EvidenceError("the cache changed the output; please report this")
    return rounds


def scale(setting: Setting) -> Iterator[Line]:
    """One round, since the large audit takes longer than all the rest."""
    large, small = (_cost(setting.ledger(size)) for size in (setting.large, setting.small))
    name, baseline = f"at {setting.large:,} events", f"at {setting.small:,}"
    most = 1.1 * setting.large / setting.small
    yield Line(f"Audit time {name}", baseline, "CPU s", [(large[0], small[0])], "at most", most)
    yield Line(f"Audit memory {name}", baseline, "MB", [(large[1], small[1])], "at most", 2.5)
    yield Line(f"Audit memory {name}", "the limit", "MB", [(large[1], 400)], "at most", 1)


def single(setting: Setting) -> Iterator[Line]:
    """Work on one event must not depend on how many others there are."""

    def receipt(ledger: Ledger) -> None:
        make_receipt(ledger.location, ledger.home, str(_size(ledger) // 2))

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


def start_up(setting: Setting) -> Iterator[Line]:
    def time(*command: str) -> float:
        return 1000 * seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    ours = partial(time, *_COMMAND, "--help")
    bare = partial(time, sys.executable, "-c", "import typer")
    yield Line(
        "--help", "import typer", "ms", alternate(3 * setting.rounds, ours, bare), "at most", 3
    )


def _audit(
    ledger: Ledger,
    output: Callable[[Audited], str] = Audited.verdict,
    *,
    jobs: int = 1,
    cached: bool = True,
) -> str:
    with _passed(ledger, jobs=jobs, cached=cached) as audited:
        return output(audited)


@contextmanager
def _passed(ledger: Ledger, *, jobs: int = 1, cached: bool) -> Generator[Audited]:
    with auditing(ledger.location, ledger.home, jobs=jobs, cached=cached) as audited:
        if audited.verdict() != "passed":
            raise _stale(ledger, audited.findings)
        yield audited


def _stale(ledger: Ledger, findings: Sequence[Finding] = ()) -> EvidenceError:
    message = f"{ledger.location} did not pass its audit; delete its folder to have it built again"
    return EvidenceError(message, findings)


def _size(ledger: Ledger) -> int:
    with closing(open_source(ledger.location)) as source:
        return Seal.parse(source.seals()[-1]).size


def _cost(ledger: Ledger) -> Pair:
    """Return the CPU seconds and the peak megabytes of the command, which also writes its cache."""
    shutil.rmtree(ledger.home.cache, ignore_errors=True)
    command = [sys.executable, "-c", _WATCH, *_COMMAND, "audit", ledger.location, "--jobs", "1"]
    environment = {**os.environ, "EVALLEDGER_HOME": str(ledger.home.folder)}
    watched = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
    shutil.rmtree(ledger.home.cache, ignore_errors=True)
    if watched.returncode:
        raise _stale(ledger)
    time, memory = map(float, watched.stdout.split())
    return time, memory / 1e6
