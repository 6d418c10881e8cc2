"""What an audit costs, and how that changes with processes and with the ledger's size."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from nacl.bindings import crypto_sign_open

from evalledger.ledger.audit.run import Trust, audit
from evalledger.ledger.audit.workers import AuditWorkers
from evalledger.ledger.format.leaf import open_envelope, pae
from evalledger.ledger.rules.aggregate import Catalog
from evalledger.ledger.store.source import LedgerSource
from evalledger.projections.cautions.gather import with_cautions
from evalledger.tools.operations.ledgers import auditing, whole_ledger_catalog
from evalledger.tools.operations.locations import open_source

from .audited import audit_output, passed, run_command
from .lines import Line, Pair, alternate, seconds
from .setting import Ledger, Setting

Signed = Sequence[tuple[bytes, bytes]]
"""Each event's signature and message, with the key that signed it."""

# A child's peak memory starts at its parent's, so a small process stands in between.
_WATCH = """
import resource, subprocess, sys
if subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode:
    sys.exit(1)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def paired(setting: Setting) -> Iterator[Line]:
    ledger = setting.ledger(setting.events)
    signed = _signatures(ledger)
    alone: list[Pair] = []
    shared: list[Pair] = []
    ceiling: list[Pair] = []
    serial: list[Pair] = []
    for _ in range(setting.rounds):
        bare = _rate(signed, partial(_verify, signed))
        ceiling.append((_rate(signed, partial(_verify_in_two_processes, signed)), bare))
        before = time.process_time()
        one = _rate(signed, partial(audit_output, ledger, cached=False))
        whole = time.process_time() - before
        alone.append((one, bare))
        shared.append((_rate(signed, partial(audit_output, ledger, jobs=2, cached=False)), one))
        serial.append((_seconds_of_a_process_that_checks_no_page(ledger), whole))
    bare_loop = "signatures alone"
    yield Line("Audit of a paired campaign", bare_loop, "events/s", alone, "at least", 0.3)
    yield Line("Audit, 2 processes", "1 process", "events/s", shared, "at least", 1.8)
    yield Line("Signatures alone, 2 processes", "1 process", "events/s", ceiling, "at least", None)
    yield Line("Audit work that is not shared", "all of it", "CPU s", serial, "at most", 0.1)


def systems(setting: Setting) -> Iterator[Line]:
    ledger = setting.ledger(setting.events, "systems")
    signed = _signatures(ledger)
    ours = partial(_rate, signed, partial(audit_output, ledger, cached=False))
    rounds = alternate(setting.rounds, ours, partial(_rate, signed, partial(_verify, signed)))
    name = "Audit of a comparison of systems"
    yield Line(name, "signatures alone", "events/s", rounds, "at least", 0.4)


def scale(setting: Setting) -> Iterator[Line]:
    """One round, since the large audit takes longer than all the rest."""
    large, small = (_cost(setting.ledger(size)) for size in (setting.large, setting.small))
    name, baseline = f"at {setting.large:,} events", f"at {setting.small:,}"
    most = 1.1 * setting.large / setting.small
    yield Line(f"Audit time {name}", baseline, "CPU s", [(large[0], small[0])], "at most", most)
    yield Line(f"Audit memory {name}", baseline, "MB", [(large[1], small[1])], "at most", 1.5)


def excerpts(setting: Setting) -> Iterator[Line]:
    """The same imported run is cut from two ledgers, of which one is 100 times as large."""

    def milliseconds(ledger: Ledger, excerpt: Path) -> float:
        def check() -> None:
            with auditing(str(excerpt), ledger.home) as audited:
                assert audited.verdict() == "passed", audited.findings

        return 1000 * median(seconds(check) for _ in range(5))

    sizes = (setting.events, max(1, setting.events // 100))
    with setting.copy(sizes[0]) as large, setting.copy(sizes[1]) as small:
        timers = [
            partial(milliseconds, each, _excerpt_of_a_new_run(each)) for each in (large, small)
        ]
        rounds = alternate(setting.rounds, *timers)
    name = f"Audit of an excerpt that withholds {sizes[0]:,} events"
    yield Line(name, f"{sizes[1]:,} withheld", "ms", rounds, "at most", 1.2)


def _excerpt_of_a_new_run(ledger: Ledger) -> Path:
    folder = Path(ledger.location).parent
    rows = "".join(f"synthetic-{number},{number % 3 % 2}\n" for number in range(1000))
    (folder / "scores.csv").write_text(f"task,score\n{rows}", "utf-8")
    run_command(ledger, "import", str(folder / "scores.csv"))
    listed = json.loads(run_command(ledger, "list", "--json"))
    [run] = [each["id"] for each in listed if each["kind"] == "run"]
    run_command(ledger, "export", str(folder / "excerpt.zip"), "--only", run)
    return folder / "excerpt.zip"


def _signatures(ledger: Ledger) -> Signed:
    with passed(ledger, jobs=2, cached=False) as audited:
        keys = {key_id: grant.key.raw for key_id, grant in audited.keys.grants.items()}
        envelopes = (open_envelope(row.leaf) for row in audited.source.rows())
        return [(signature + pae(body), keys[key_id]) for body, key_id, signature in envelopes]


def _verify(signed: Signed) -> None:
    for message, key in signed:
        crypto_sign_open(message, key)


def _verify_in_two_processes(signed: Signed) -> None:
    """Show what a second process can gain on this machine, at best."""
    other = get_context("fork").Process(target=_verify, args=(signed[1::2],))
    other.start()
    _verify(signed[::2])
    other.join()


def _rate(signed: Signed, work: Callable[[], object]) -> float:
    return len(signed) / seconds(work)


def _seconds_of_a_process_that_checks_no_page(ledger: Ledger) -> float:
    """Return the main process's processor time in an audit whose pages all go to a worker.

    What it still does is the serial work, and the keeping of states that each process repeats.
    """
    workers = AuditWorkers(1, partial(_reopen, ledger.location), patience=60)
    with closing(open_source(ledger.location)) as source:
        before = time.process_time()
        audited = audit(
            source, whole_ledger_catalog(), Trust(ledger.home.trusted()), workers=workers
        )
        with_cautions(audited, lambda _stream: True)
        return time.process_time() - before


def _reopen(location: str) -> tuple[LedgerSource, Catalog]:
    return open_source(location), whole_ledger_catalog()


def _cost(ledger: Ledger) -> Pair:
    """Return the CPU seconds and the peak megabytes of the command, which also writes its cache."""
    shutil.rmtree(ledger.home.cache, ignore_errors=True)
    used = run_command(ledger, "audit", "--jobs", "1", wrapper=[sys.executable, "-c", _WATCH])
    cpu_seconds, memory = map(float, used.split())
    return cpu_seconds, memory / 1e6
