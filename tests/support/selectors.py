"""The reference selector store, read in place."""

from functools import cache

from evalledger.domain.formats.agentinputlab.selector.bundle import Bundle
from evalledger.domain.formats.agentinputlab.selector.discovery import Discovery
from support.agentinputlab import EXPECTED, ROOT, lines

STORE = ROOT / "selectors" / "store"
REVISIONS = {"fitted": "fit-1", "calibrated": "cal-1", "frozen": "frozen-1"}


def path_of(kind, stage):
    return ROOT / EXPECTED["selectors"][kind][stage]["path"]


def load(path):
    return Bundle.from_json((ROOT / path).read_bytes(), str(path))


def bundle(kind, stage):
    return load(path_of(kind, stage))


@cache
def discovery():
    return Discovery.from_json((ROOT / EXPECTED["discovery"]["path"]).read_bytes(), "freeze")


def decisions(kind):
    return lines(f"selectors/decisions/{kind}.jsonl")
