"""Small helpers for SVG that stands inside a page."""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element, SubElement, tostring

from markupsafe import Markup

from ..common.document import printable
from ..common.links import SourceEvents

Href = Callable[[SourceEvents | None], str | None]
"""Returns the address within the page that shows some events."""

_LONG_FRACTION = re.compile(r"-?\d+\.\d{3,}(?:[eE][-+]?\d+)?")


def add(parent: Element, tag: str, style: str = "", **attributes: object) -> Element:
    """Add a child element. An underscore in an attribute's name becomes a hyphen."""
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    return SubElement(parent, tag, {"class": style, **named} if style else named)


def write(parent: Element, text: str, x: float, y: float, style: str, most: int = 80) -> None:
    """Add text at a position, cut to ``most`` characters."""
    add(parent, "text", style, x=x, y=y).text = clipped(printable(text), most)


def clipped(text: str, most: int) -> str:
    """Cut the middle, since names that look alike tend to differ at an end."""
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[: most - 1 - half]}…{text[-half:]}"


def link(parent: Element, address: str | None, tooltip: str) -> Element:
    """Add a group with a tooltip, which is a link if it has an address."""
    element = add(parent, "a", href=address) if address else add(parent, "g")
    add(element, "title").text = printable(tooltip)
    return element


def canvas(width: float, height: float, title: str, style: str) -> Element:
    """Make the root element of a picture."""
    size = {"viewBox": f"0 0 {width} {height}", "width": str(width), "height": str(height)}
    return Element("svg", {"class": style, "role": "group", "aria-label": printable(title), **size})


def markup(root: Element) -> Markup:
    """Serialise a picture. ElementTree escapes its text, and the style sheet sets its fonts."""
    for element in root.iter():
        for name, value in list(element.items()):
            if name.startswith("font-") or not value:
                del element.attrib[name]
            elif name != "aria-label":
                element.set(name, _LONG_FRACTION.sub(lambda m: f"{float(m[0]):.1f}", value))
    return Markup(tostring(root, encoding="unicode"))
