"""Views folded from verified events: the audit, results, statistics and reports."""
