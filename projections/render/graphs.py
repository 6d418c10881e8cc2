"""A lineage, drawn in layers from the top down."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from markupsafe import Markup

from ..common.pictures import Graph, Node
from .svg import Href, add, canvas, link, markup, write

MOST_NODES = 80
_WIDTH, _HEIGHT, _ACROSS, _DOWN = 156, 44, 168, 80


def draw_graph(graph: Graph, href: Href) -> Markup:
    """Draw a graph as SVG whose boxes link to their events."""
    nodes = graph.nodes[:MOST_NODES]
    places = _places(nodes)
    width = max(x for x, _ in places.values()) + _ACROSS + 24
    height = max(y for _, y in places.values()) + _HEIGHT + 2
    root = canvas(width, height, graph.title, "graph")
    for node in nodes:
        x, y = places[node.name]
        for left, top in (places[name] for name in node.parents if name in places):
            if top < y:
                add(root, "path", "edge", d=_edge(left + _WIDTH / 2, top + _HEIGHT, x, y))
                add(root, "path", "arrow", d=f"M{x + _WIDTH / 2},{y}l-4,-7h8z")
    for node in nodes:
        x, y = places[node.name]
        mark = link(root, href(node.behind), f"{node.label}: {node.detail}")
        style = "node" if node.chosen else "node aside"
        add(mark, "rect", style, x=x, y=y, width=_WIDTH, height=_HEIGHT, rx=6)
        write(mark, node.label, x + _WIDTH / 2, y + 18, "name", 19)
        write(mark, node.detail, x + _WIDTH / 2, y + 35, "detail", 23)
    return markup(root)


def _edge(start: float, top: float, x: float, y: float) -> str:
    end, bend = x + _WIDTH / 2, (top + y - 7) / 2
    if y - top < _DOWN:
        return f"M{start},{top}C{start},{bend} {end},{bend} {end},{y - 7}"
    # An edge that skips a layer runs down the gap between two columns.
    gap = start + _ACROSS / 2
    return (
        f"M{start},{top}Q{start},{top + 10} {gap - 8},{top + 10}q8,0 8,8V{y - 24}"
        f"Q{gap},{y - 16} {end},{y - 12}v5"
    )


def _places(nodes: Sequence[Node]) -> dict[str, tuple[float, float]]:
    """Put each node one layer below its lowest parent, and near its parents' columns."""
    depth: dict[str, int] = {}
    layers: defaultdict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        depth[node.name] = 1 + max((depth[p] for p in node.parents if p in depth), default=-1)
        layers[depth[node.name]].append(node)
    widest = max(map(len, layers.values()))
    places: dict[str, tuple[float, float]] = {}

    def pull(node: Node) -> float:
        return fmean([places[name][0] for name in node.parents if name in places] or [0])

    for level, layer in sorted(layers.items()):
        for column, node in enumerate(sorted(layer, key=pull)):
            places[node.name] = (
                1 + (column + (widest - len(layer)) / 2) * _ACROSS,
                1 + level * _DOWN,
            )
    return places
