"""What an event rests on, or what rests on it, by ``prev`` and ``refs`` alone.

The result is a tree in which each event stands once. Many events of one type share a node.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from ...ledger.audit.audited import Audited
from ...ledger.audit.replay import EventOutline
from ...ledger.format.names import StreamName
from ...ledger.rules.erasures import NOTICES

FOLD_ABOVE = 3
DEPTH = 12


@dataclass(eq=False)
class LineageNode:
    """One event in a lineage, or many of one type that are shown as one."""

    type: str
    indexes: Sequence[int]
    """In order. More than one if the node is folded."""
    links: list["LineageLink"] = field(default_factory=list["LineageLink"])


@dataclass(frozen=True)
class LineageLink:
    """An edge from one node of a lineage to another."""

    kind: Literal["cites", "stream", "sibling", "further"]
    """By a name in ``refs``; by ``prev``; citing the same event; or beyond the tree's depth."""
    name: str
    node: LineageNode
    repeated: bool = False
    """The node stands elsewhere in the tree."""


def trace(audited: Audited, start: Iterable[int], *, forward: bool) -> list[LineageNode]:
    """Return the roots of the lineage of some events that took effect."""
    builder = _TreeBuilder(_Graph(audited), forward)
    roots = builder.place(start)
    for root in roots:
        builder.expand(root, DEPTH)
    return roots


class _Graph:
    """The edges between the events that took effect, each looked up only when it is followed."""

    def __init__(self, audited: Audited) -> None:
        self._replay = audited.replay
        self.streams_under = audited.replay.streams_under
        self.members = cache(audited.indexes_in)
        """Return the indexes of a stream's events."""

    def outline(self, index: int) -> EventOutline:
        """Return the stream and the type of an event that took effect."""
        outline = self._replay.outline(index)
        assert outline is not None
        return outline

    def cites(self, index: int) -> Iterator[tuple[str, int | str]]:
        """Yield each earlier event or prefix that an event cites, with its name in ``refs``."""
        for name, references in (self.outline(index).refs or {}).items():
            for reference in references:
                if reference.endswith("/"):
                    yield name, reference
                    continue
                cited = self._replay.index_of(reference)
                if cited is not None and cited < index and self._replay.outline(cited):
                    yield name, cited

    def is_cited(self, index: int) -> bool:
        """Say whether an event is cited by its id."""
        return any(True for _ in self._replay.citing(self._replay.id_at(index)))

    def cited_by(self, index: int, event_type: str | None = None) -> Iterator[tuple[str, int]]:
        """Yield the later events, of one type or of any, that cite this one by its id."""
        return self._citing(self._replay.id_at(index), index, event_type)

    def citers(self, index: int) -> Iterator[tuple[str, int]]:
        """Yield the later events that cite this one, by its id or by a prefix."""
        yield from self.cited_by(index)
        for prefix in StreamName(self.outline(index).stream).prefixes():
            yield from self._citing(prefix, index)

    def _citing(
        self, reference: str, after: int, event_type: str | None = None
    ) -> Iterator[tuple[str, int]]:
        for index in self._replay.citing(reference, event_type):
            if index > after:
                refs = self.outline(index).refs or {}
                yield from ((name, index) for name in refs if reference in refs[name])

    def led_nowhere(self, index: int, chosen: int) -> bool:
        """Say whether nothing cites an event, or continues it in a stream of its own."""
        stream = self.outline(index).stream
        continued = stream != self.outline(chosen).stream and self.members(stream)[-1] != index
        return not continued and not any(self.citers(index))


class _TreeBuilder:
    """Builds the tree of a lineage, in which each event has one place."""

    def __init__(self, graph: _Graph, forward: bool) -> None:
        self._graph = graph
        self._forward = forward
        self._placed: dict[int, LineageNode] = {}
        self._taken: dict[str, int] = {}
        """How many events of each stream have been taken, from the end where the tree leaves it."""

    def place(self, indexes: Iterable[int]) -> list[LineageNode]:
        """Make nodes for the events that have none, nearest first."""
        by_type: defaultdict[str, list[int]] = defaultdict(list)
        for index in sorted({each for each in indexes if each not in self._placed}):
            by_type[self._graph.outline(index).type].append(index)
        nodes: list[LineageNode] = []
        for name, alike in by_type.items():
            if len(alike) > FOLD_ABOVE:
                nodes.append(LineageNode(name, alike))
            else:
                nodes.extend(LineageNode(name, [index]) for index in alike)
        self._placed.update((index, node) for node in nodes for index in node.indexes)
        return sorted(nodes, key=lambda node: node.indexes[0], reverse=not self._forward)

    def expand(self, node: LineageNode, depth: int) -> None:
        # All that is cited goes first, so that a chain of stages is not flattened into its stream.
        for each, left in list(self._follow(node, depth)):
            along = self.place(self._along(each.indexes))
            each.links += [LineageLink("stream", "", other) for other in along]
            for other in along:
                self.expand(other, left - 1)

    def _follow(self, node: LineageNode, depth: int) -> Iterator[tuple[LineageNode, int]]:
        """Link all that citations reach. Yield each node, deepest first, with the depth left."""
        if depth == 0:
            rest = self.place(self._all_beyond(node.indexes))
            node.links += [LineageLink("further", "", each) for each in rest]
            return
        new: list[LineageNode] = []
        for name, cited in self._cited(node.indexes).items():
            shown = dict.fromkeys(self._placed[i] for i in sorted(cited) if i in self._placed)
            new += (placed := self.place(cited))
            node.links += [LineageLink("cites", name, each) for each in placed]
            node.links += [
                LineageLink("cites", name, each, True) for each in shown if each is not node
            ]
        node.links += [LineageLink("sibling", "", each) for each in self.place(self._beside(node))]
        for each in new:
            yield from self._follow(each, depth - 1)
        yield node, depth

    def _cited(self, indexes: Iterable[int]) -> dict[str, set[int]]:
        graph = self._graph
        found: defaultdict[str, set[int]] = defaultdict(set)
        prefixes: dict[tuple[str, str], int] = {}
        for index in sorted(indexes):
            citations = graph.cites(index)
            if self._forward:
                citations = graph.citers(index)
            for name, other in citations:
                if isinstance(other, int):
                    found[name].add(other)
                else:
                    prefixes[name, other] = index
        for (name, prefix), index in prefixes.items():
            for stream in graph.streams_under(prefix):
                found[name].update(self._take(stream, index))
        return found

    def _along(self, indexes: Iterable[int]) -> list[int]:
        # Notices have nothing to do with one another.
        streams = ((self._graph.outline(index).stream, index) for index in indexes)
        return [each for s, index in streams if s != NOTICES for each in self._take(s, index)]

    def _take(self, stream: str, index: int) -> list[int]:
        """Return a stream's events beyond ``index``, leaving out those returned before."""
        members, taken = self._graph.members(stream), self._taken.get(stream, 0)
        if self._forward:
            found = members[bisect_right(members, index) : len(members) - taken]
        else:
            found = members[taken : bisect_left(members, index)]
        self._taken[stream] = taken + len(found)
        return found

    def _beside(self, node: LineageNode) -> Iterator[int]:
        """Yield the like events that cite what a chosen one cites, and were passed over."""
        graph, chosen = self._graph, node.indexes[0]
        if self._forward or len(node.indexes) > 1 or not graph.is_cited(chosen):
            return
        earlier = [(name, cited) for name, cited in graph.cites(chosen) if isinstance(cited, int)]
        if earlier:
            name, predecessor = max(earlier, key=lambda edge: edge[1])
            for other_name, other in graph.cited_by(predecessor, node.type):
                if other_name == name and graph.led_nowhere(other, chosen):
                    yield other

    def _all_beyond(self, indexes: Iterable[int]) -> set[int]:
        found: set[int] = set()
        while indexes:
            cited = (each for group in self._cited(indexes).values() for each in group)
            reached = (*cited, *self._along(indexes))
            indexes = {each for each in reached if each not in found and each not in self._placed}
            found |= indexes
        return found
