"""How long a reader waits for a page of ``evalledger view``, with many subjects or many cells.

Each round starts the command anew and follows its links, so that no page has been asked for before.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from http.client import HTTPConnection
from io import StringIO
from pathlib import Path
from random import Random
from time import perf_counter
from unittest import mock
from urllib.parse import urljoin, urlsplit

from evalledger.ledger.errors import EvidenceError
from evalledger.tools.cli.main import run
from evalledger.tools.operations.ledgers import create_ledger

from .audited import COMMAND, run_command, sealed_size
from .campaign import grow
from .lines import Line, Pair, seconds
from .setting import Ledger, Setting
from .systems import EVENTS_PER_TRIAL

_LIMIT_MS = 1000.0
# The default setting of 40 gives 200 runs of 200 tasks.
_FOR_EACH = 5
_RUNS_IN_A_BENCHMARK = 50
_OF_EACH_KIND = 4


def many_subjects(setting: Setting) -> Iterator[Line]:
    runs = setting.tasks * _FOR_EACH
    yield from _lines(_ledger_of_runs(setting, runs), f"{runs:,} runs", setting.rounds)


def many_cells(setting: Setting) -> Iterator[Line]:
    size = f"{setting.small:,} cells"
    with setting.copy(setting.small * EVENTS_PER_TRIAL, "systems") as ledger:
        yield from _lines(ledger, size, setting.rounds)
        with _viewer(ledger) as port:
            grow(ledger.location, ledger.home, sealed_size(ledger) * 101 // 100 + 1)
            slowest = [(_slowest_page(port), _LIMIT_MS)]
    name = f"Slowest page at {size}, while 1% more are being checked"
    yield Line(name, "a second", "ms", slowest, "at most", None)


def _lines(ledger: Ledger, size: str, rounds: int) -> Iterator[Line]:
    run_command(ledger, "audit")
    starts: list[Pair] = []
    slowest: list[Pair] = []
    for _ in range(rounds):
        audit, began = seconds(lambda: run_command(ledger, "audit")), perf_counter()
        with _viewer(ledger) as port:
            starts.append((perf_counter() - began, audit))
            slowest.append((_slowest_page(port), _LIMIT_MS))
    yield Line(f"Starting view at {size}", "a repeated audit", "s", starts, "at most", None)
    yield Line(f"Slowest page at {size}", "a second", "ms", slowest, "at most", 1)


@contextmanager
def _viewer(ledger: Ledger) -> Generator[int]:
    """Run the command, and yield its port once it has verified the ledger."""
    command = [*COMMAND, "view", ledger.location, "--port", "0"]
    place = os.environ | {"EVALLEDGER_HOME": str(ledger.home.folder)}
    with subprocess.Popen(command, env=place, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            found = re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())
            if found is None:
                raise EvidenceError(f"{ledger.location} could not be served")
            yield int(found[1])
        finally:
            process.terminate()


def _slowest_page(port: int) -> float:
    """Ask for a few pages of every kind that links lead to, and return the longest wait in ms."""
    waiting, seen, kinds = deque(["/index.html"]), {"/index.html"}, Counter[str]()
    waits: dict[str, float] = {}
    while waiting:
        path, began = waiting.popleft(), perf_counter()
        text = _page(port, path)
        waits[path] = 1000 * (perf_counter() - began)
        links = re.findall(r'<a [^>]*href="([^"#]+)', text)
        links += (f"{each}?q=1" for each in re.findall(r'<form [^>]*action="([^"]+)', text))
        Random(0).shuffle(links)
        for link in (urljoin(path, each) for each in links):
            if link not in seen and kinds[_kind_of(link)] < _OF_EACH_KIND:
                kinds[_kind_of(link)] += 1
                seen.add(link)
                waiting.append(link)
    path = max(waits, key=waits.__getitem__)
    print(f"  of {len(waits)} pages, {path} took longest", file=sys.stderr)
    return waits[path]


def _kind_of(link: str) -> str:
    """Return an address without the ids and numbers in it."""
    address = urlsplit(link)
    path = re.sub(r"^/(work|benchmarks)/[^/]+/", r"\1/", address.path)
    return re.sub(r"tag\w+|\d+", "", path) + address.query[:2]


def _page(port: int, path: str) -> str:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        text = response.read().decode()
    if response.status != 200 or "Passed: " not in text:
        raise EvidenceError(f"{path} is not a page of a ledger that passed its audit")
    return text


def _ledger_of_runs(setting: Setting, runs: int) -> Ledger:
    """Return a ledger of imported synthetic runs with transcripts, which is built only once."""
    folder = setting.folder / f"runs-{runs}"
    if not folder.exists():
        with setting.scratch() as scratch:
            ledger = Ledger.within(scratch / "new")
            create_ledger(ledger.location, ledger.home)
            for number in range(runs):
                _import_run(ledger, scratch / f"system-{number}.json", number, tasks=runs)
            (scratch / "new").rename(folder)
    return Ledger.within(folder)


def _import_run(ledger: Ledger, file: Path, number: int, tasks: int) -> None:
    random, benchmark = Random(number), number // _RUNS_IN_A_BENCHMARK
    skill = random.uniform(0.3, 0.9)
    trials = [
        {
            "task_id": f"set{benchmark}-task{task}",
            "reward": float(random.random() < skill),
            "traj": [
                {"role": ("user", "assistant")[turn % 2], "content": f"Step {turn} of {task}. " * 8}
                for turn in range(10)
            ],
        }
        for task in range(tasks)
    ]
    file.write_text(json.dumps(trials), "utf-8")
    place = {"EVALLEDGER_HOME": str(ledger.home.folder), "EVALLEDGER_LEDGER": ledger.location}
    with mock.patch.dict(os.environ, place), redirect_stdout(StringIO()):
        if run(["import", str(file), "--keep-text"]):
            raise EvidenceError(f"{file} could not be imported")
