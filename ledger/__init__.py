"""A signed, sealed event log that knows nothing of evaluation."""
