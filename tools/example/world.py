"""The toy shop: its knowledge base, its database and a simulated customer."""

import re
from typing import Any

ACTIONS = ("cancel", "expedite", "hold", "return")
"""What a customer can ask for. A return ends in the remedy that the item's policy gives."""

USUAL_REMEDY = "refund"
REMEDIES = {
    "backpack": "refund",
    "blender": "repair",
    "headphones": "replace",
    "kettle": "replace",
    "lamp": "refund",
    "sofa": "credit",
    "television": "repair",
    "umbrella": "refund",
}
ITEMS = tuple(REMEDIES)

ARTICLES = (
    # Nobody took these down, and being short they rank above the articles that replaced them.
    "Archived policy for a faulty lamp: credit.",
    "Archived policy for a faulty sofa: repair.",
    "Archived policy for a faulty umbrella: replace.",
    *(f"Since March, policy for a faulty {item}: {how}." for item, how in REMEDIES.items()),
)


def words(text: str) -> list[str]:
    """Split text into lower-case words and order numbers such as ``#1042``."""
    return re.findall(r"#\d+|\w+", text.lower())


def search(query: str, limit: int) -> list[str]:
    """Return the knowledge base's best articles on the items that ``query`` names."""
    named = set(words(query)).intersection(ITEMS)
    return sorted((a for a in ARTICLES if any(item in a for item in named)), key=len)[:limit]


class Desk:
    """One conversation, on its own copy of a task's database. The agent's tools are its methods."""

    def __init__(self, world: dict[str, Any]) -> None:
        self._world = world
        self._status: dict[str, str] = {o["id"]: o["status"] for o in world["orders"]}
        self._patience: int = world["customers"][world["caller"]]["patience"]
        self.log: list[str] = []
        """One line for each step that the agent took."""

    @property
    def customer_left(self) -> bool:
        return self._patience < 0

    def orders(self) -> dict[str, str]:
        """Return the item of each of the caller's orders, by order number. This takes no step."""
        caller = self._world["caller"]
        return {o["id"]: o["item"] for o in self._world["orders"] if o["customer"] == caller}

    def search(self, query: str, limit: int) -> list[str]:
        self.log.append(f"search {query}")
        return search(query, limit)

    def ask(self, action: str) -> str | None:
        """Ask which order ``action`` is meant for. A customer out of patience leaves instead."""
        self._patience -= 1
        meant = [w["order"] for w in self._world["wanted"] if w["action"] == action]
        answer = meant[0] if meant and not self.customer_left else None
        self.log.append(f"ask which order to {action}: {answer or 'no answer'}")
        return answer

    def update(self, order: str, status: str) -> None:
        self.log.append(f"update {order} to {status}")
        self._status[order] = status

    def unmet(self) -> list[dict[str, str]]:
        """Return the customer's wishes that the database does not show."""
        return [dict(w) for w in self._world["wanted"] if self._status[w["order"]] != w["status"]]

    def touched_another_order(self) -> bool:
        """Tell whether an order changed that the customer wanted left alone."""
        wanted = {w["order"] for w in self._world["wanted"]}
        others = (o for o in self._world["orders"] if o["id"] not in wanted)
        return any(self._status[o["id"]] != o["status"] for o in others)
