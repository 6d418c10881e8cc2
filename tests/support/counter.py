"""A tiny protocol for testing the ledger alone: counters that count up until they are stopped."""

import sys
from contextlib import closing, contextmanager
from pathlib import Path

from evalledger.ledger.audit.run import Trust, audit
from evalledger.ledger.errors import RefusedError
from evalledger.ledger.findings import Rulebook
from evalledger.ledger.rules.aggregate import Aggregate, Catalog, Fact
from evalledger.ledger.rules.erasures import ERASURES
from evalledger.ledger.rules.keys import KEYS
from evalledger.ledger.write.writer import EventDraft, Writer
from evalledger.tools.operations.home import Home
from evalledger.tools.operations.locations import open_source, open_store

RULES = Rulebook("Counters")
NEXT = RULES.add("counter.next", "A counter goes up by one.")
STOPPED = RULES.add("counter.stopped", "Nothing counts once `counter/stop` has.")


class Counted(Fact):
    TYPE = "counter.counted"
    ROLE = "runner"

    value: int
    note: object = None


def admit(event, count, context):
    if event.fact.value != count + 1:
        yield NEXT.broken(f"{count + 1} is due")
    if event.stream != "counter/stop" and context.state(COUNTERS, "counter/stop"):
        yield STOPPED.broken("stopped")
    if event.fact.note == "crash":
        raise KeyError("a rule with a bug")
    if event.fact.note == "read":
        context.read(event.attachments.get("file"), bytes)


COUNTERS = Aggregate("counters", "counter/.+", (Counted,), 0, admit, lambda n, _: n + 1, RULES)
CATALOG = Catalog([KEYS, ERASURES, COUNTERS])


def count(writer, name):
    stream = f"counter/{name}"
    return writer.decide(
        lambda c: [EventDraft(stream, Counted(value=c.state(COUNTERS, stream) + 1))]
    )[0]


def refused(writer, draft):
    import pytest  # Not at the top, since tests start this module as many short processes.

    with pytest.raises(RefusedError) as refusal:
        writer.append(draft)
    return {each.rule.id for each in refusal.value.findings}


@contextmanager
def counting(space):
    with closing(open_store(str(space.ledger))) as store:
        yield Writer(store, CATALOG, space.home)


@contextmanager
def audited(space, **options):
    with closing(open_source(str(space.ledger))) as source:
        yield audit(source, CATALOG, Trust(space.home.trusted()), **options)


def reopen(path):
    return open_source(str(path)), CATALOG


if __name__ == "__main__":
    # Counts on its own stream and a shared one, and prints each id once that is acknowledged.
    with closing(open_store(sys.argv[1])) as store:
        writer = Writer(store, CATALOG, Home(Path(sys.argv[2])))
        for step in range(int(sys.argv[4])):
            print(count(writer, sys.argv[3] if step % 2 else "shared").id, flush=True)
            if step % 10 == 9:
                writer.seal()
