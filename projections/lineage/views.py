"""A lineage as a tree of text, as JSON, and as a Mermaid flowchart."""

import re
from collections.abc import Iterator, Sequence

from ...domain.run.assessment import abbreviate_list
from ...ledger.audit.audited import Audited
from ...ledger.format.names import StreamName
from ..common.document import counted, printable
from ..common.events import short_stream
from ..common.retracted import retracted_streams
from .graph import LineageLink, LineageNode

_WORDS = {
    "stream": ("earlier in its stream", "later in its stream"),
    "sibling": ("sibling that led nowhere",) * 2,
    "further": ("further back", "further on"),
}


class LineageView:
    """Shows a lineage as a tree of text, as JSON or as a Mermaid chart."""

    def __init__(self, audited: Audited, roots: Sequence[LineageNode], *, forward: bool) -> None:
        self._roots, self._forward = roots, forward
        self._nodes = [node for root in roots for node in _nodes(root)]
        single = (node.indexes[0] for node in self._nodes if len(node.indexes) == 1)
        self._events = {event.index: event for event in audited.events_at(single)}
        self._stream_at = audited.replay.stream_at
        self._retracted = retracted_streams(audited)

    def lines(self) -> Iterator[str]:
        """Yield the lines of the tree, for a terminal."""
        for root in self._roots:
            yield from self._tree(root, "", "")

    def as_json(self) -> dict[str, object]:
        """Nodes and edges, each node named by the index of its first event."""
        return {
            "direction": "forward" if self._forward else "back",
            "roots": [root.indexes[0] for root in self._roots],
            "nodes": [self._node_json(node) for node in self._nodes],
            "edges": [
                {
                    "from": node.indexes[0],
                    "to": link.node.indexes[0],
                    "kind": link.kind,
                    "name": link.name or None,
                }
                for node in self._nodes
                for link in node.links
            ],
        }

    def mermaid(self) -> Iterator[str]:
        """Yield the lines of a Mermaid flowchart."""
        yield "flowchart TD"
        for node in self._nodes:
            yield f'  e{node.indexes[0]}["{_escaped(self._label(node))}"]'
        for node in self._nodes:
            for link in node.links:
                arrow = "-->" if link.kind == "cites" else "-.->"
                words = _escaped(self._relation(link))
                yield f'  e{node.indexes[0]} {arrow}|"{words}"| e{link.node.indexes[0]}'

    def _tree(self, node: LineageNode, start: str, indent: str) -> Iterator[str]:
        elsewhere = [f"{e.name} {_numbers(e.node)}" for e in node.links if e.repeated]
        line = start + self._label(node)
        if elsewhere:
            also = "also cited by" if self._forward else "also cites"
            line += f" [{also}: {abbreviate_list(elsewhere, 6)}]"
        yield line
        links = [link for link in node.links if not link.repeated]
        for link in links:
            fork, below = ("└─ ", "   ") if link is links[-1] else ("├─ ", "│  ")
            yield from self._tree(
                link.node, f"{indent}{fork}{self._relation(link)}: ", indent + below
            )

    def _relation(self, link: LineageLink) -> str:
        if link.kind == "cites":
            return f"cited as {link.name} by" if self._forward else link.name
        return _WORDS[link.kind][self._forward]

    def _label(self, node: LineageNode) -> str:
        streams, retracted = self._streams(node), self._retracted_in(node)
        if event := self._events.get(node.indexes[0]):
            mark = " [RETRACTED]" if retracted else ""
            return f"{_name(node)}{mark} ({short_stream(event.stream)}): {event.fact.summary()}"
        place = short_stream(_common(streams))
        if len(streams) > 1 and place:
            place = f"{counted(len(streams), 'stream')} under {place}"
        elif len(streams) > 1:
            place = counted(len(streams), "stream")
        label = f"{_name(node)} in {place}"
        if retracted:
            label += f" [{retracted:,} RETRACTED]"
        return label

    def _node_json(self, node: LineageNode) -> dict[str, object]:
        event = self._events.get(node.indexes[0])
        return {
            "index": node.indexes[0],
            "id": event and event.id,
            "type": node.type,
            "stream": _common(self._streams(node)),
            "summary": event and event.fact.summary(),
            "count": len(node.indexes),
            "indexes": list(node.indexes),
            "retracted": self._retracted_in(node),
        }

    def _streams(self, node: LineageNode) -> list[str]:
        return list({self._stream_at[index] or "" for index in node.indexes})

    def _retracted_in(self, node: LineageNode) -> int:
        return sum(self._stream_at[index] in self._retracted for index in node.indexes)


def _nodes(node: LineageNode) -> Iterator[LineageNode]:
    yield node
    for link in node.links:
        if not link.repeated:
            yield from _nodes(link.node)


def _numbers(node: LineageNode) -> str:
    first, last = node.indexes[0], node.indexes[-1]
    return str(first) if first == last else f"{first} to {last}"


def _name(node: LineageNode) -> str:
    count, numbers = len(node.indexes), _numbers(node)
    if count > 1:
        return f"{count:,} × {node.type} ({numbers})"
    return f"{numbers} {node.type}"


def _common(streams: Sequence[str]) -> str:
    """Return the one stream, or the prefix that all share."""
    if len(streams) == 1:
        return streams[0]
    shared = set(StreamName(streams[0]).prefixes())
    for stream in streams[1:]:
        shared.intersection_update(StreamName(stream).prefixes())
    return max(shared, key=len, default="")


def _escaped(text: str) -> str:
    # Mermaid reads HTML, Markdown and its own syntax inside a label.
    return re.sub(r"[^\w .,()/×+-]", lambda found: f"#{ord(found[0])};", printable(text))
