"""What a run has spent so far, as its systems report it."""

import threading
from collections.abc import Mapping


class Spend:
    """Adds up cost and tokens. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._usd = self._tokens = 0.0

    def add(self, usage: Mapping[str, float]) -> None:
        """Count the usage of one output."""
        with self._lock:
            self._usd += usage.get("cost_usd", 0) + usage.get("compute_cost_usd", 0)
            self._tokens += usage.get("input_tokens", 0) + usage.get("output_tokens", 0)

    def in_words(self) -> str:
        """Return a phrase such as "$1.20 and 3,400 tokens". Empty if nothing was reported."""
        parts: list[str] = []
        if self._usd >= 0.01:
            parts.append(f"${self._usd:,.2f}")
        elif self._usd:
            parts.append("less than $0.01")
        if self._tokens:
            parts.append(f"{self._tokens:,.0f} tokens")
        return " and ".join(parts)
