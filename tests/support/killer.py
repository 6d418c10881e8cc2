"""Four runners work on campaigns in the current folder, and are killed at random moments.

    python killer.py KILLS SEED

Runners are forked, so that a kill costs no start-up. Each notes in ``acknowledged-<pid>`` every
event and seal that it was told is durable, and in ``errors`` anything that stopped it.
"""

import io
import json
import os
import random
import signal
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from evalledger.ledger.write.writer import Writer
from evalledger.tools.cli.main import run

RUNNERS = 4


def acknowledged(pid):
    return Path(f"acknowledged-{pid}")


def note(path, line):
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    # The line feed comes first, so that a line cut by a kill spoils no other.
    os.write(descriptor, f"\n{line};".encode())
    os.close(descriptor)


def noted(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line[:-1]) for line in lines if line.endswith(";")]


def note_acknowledgements():
    decide, seal_if_possible = Writer.decide, Writer.seal_if_possible

    def deciding(writer, decision):
        events = decide(writer, decision)
        for event in events:
            note(acknowledged(os.getpid()), json.dumps({"index": event.index, "id": event.id}))
        if random.random() < 0.1:  # Or few kills would fall inside a seal.
            writer.seal_if_possible()
        return events

    def sealing(writer):
        seal = seal_if_possible(writer)
        note(acknowledged(os.getpid()), json.dumps({"size": seal.size, "root": seal.root.hex()}))
        return seal

    Writer.decide, Writer.seal_if_possible = deciding, sealing


def runner():
    """Run campaign after campaign, each a copy of campaign.toml under a name of its own."""
    template = Path("campaign.toml").read_text()
    while True:
        number = len(list(Path().glob("closed-*")))
        (file := Path(f"campaign-{os.getpid()}.toml")).write_text(
            template.replace('"sums"', f'"sums{number}"')
        )
        with redirect_stdout(io.StringIO()) as output:
            code = run(["run", str(file), "--json"])
        said = json.loads(output.getvalue())
        if code not in (0, 3):
            note("errors", json.dumps(said))
        elif said["status"] == "closed":
            Path(f"closed-{number}").touch()


def fork():
    if pid := os.fork():
        return pid
    try:
        runner()
    except BaseException as error:
        note("errors", json.dumps(repr(error)))
    os._exit(1)


def main(kills, seed):
    chance = random.Random(seed)
    import_module("evalledger.tools.cli.campaigns")
    on_postgres = "EVALLEDGER_LEDGER" in os.environ
    import_module(f"evalledger.ledger.store.{'postgres' if on_postgres else 'sqlite'}")
    note_acknowledgements()
    runners = [fork() for _ in range(RUNNERS)]
    try:
        for _ in range(kills):
            # Let it get to work, or a slow machine would kill only runners that are starting up.
            victim, enough = chance.choice(runners), chance.randrange(-100, 800)
            (told := acknowledged(victim)).touch()
            deadline = time.monotonic() + 120
            while told.stat().st_size < enough:
                assert time.monotonic() < deadline, noted(Path("errors"))
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.05))
            runners.remove(victim)
            os.kill(victim, signal.SIGKILL)
            os.waitpid(victim, 0)
            runners.append(fork())
    finally:
        for pid in runners:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
