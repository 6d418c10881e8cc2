"""Count a ledger's events by type. Each run counts only the events that are new."""

from uuid import NAMESPACE_URL, uuid5

from eventsourcing.application import AggregateNotFoundError
from eventsourcing.domain import Aggregate, event
from eventsourcing.system import Follower

from evalledger import open_ledger


class Tally(Aggregate):
    def __init__(self, name):
        self.count = 0

    @staticmethod
    def create_id(name):
        return uuid5(NAMESPACE_URL, name)

    @event("Counted")
    def add_one(self):
        self.count += 1


class EventsByType(Follower):
    def policy(self, followed, processing):
        try:
            tally = self.repository.get(Tally.create_id(followed.event.type))
        except AggregateNotFoundError:
            tally = Tally(followed.event.type)
        tally.add_one()
        processing.collect_events(tally)


counts = EventsByType({"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": "counts.db"})
with open_ledger("evalledger.db") as ledger:
    counts.follow(ledger.fingerprint, ledger.notification_log())
    counts.pull_and_process(ledger.fingerprint)
print(counts.repository.get(Tally.create_id("cell.completed")).count)
counts.close()
