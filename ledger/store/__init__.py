"""Where a ledger is kept. Only this package imports ``eventsourcing``."""
