"""The folders of ``tests/released``, and how today's answers are held to theirs."""

import json
import re
import tomllib

import pytest

from evalledger.domain.catalog import CATALOG
from support.shared import ROOT

RELEASED = ROOT / "tests" / "released"
RELEASES = sorted(path.parent for path in RELEASED.glob("*/archive.zip"))
KNOWN_TYPES = {(fact.TYPE, fact.SCHEMA) for each in CATALOG.aggregates for fact in each.facts}
_SENTENCES = re.compile(
    r"\.(cautions|claim|consequences|context|error|finding|headline|limits|message|notes|result"
    r"|sentence|standing|summary|title|what|withheld|criteria\.name|requirements\.reason)$"
)
"""The fields that are written for people, and so may be reworded."""


class Rounded(float):
    """A corrected figure, which the errata give to six digits."""


ERRATA = tomllib.loads((RELEASED / "errata.toml").read_text(), parse_float=Rounded)


def expected(release, name):
    """What the release printed, with the corrections that ``errata.toml`` lists."""
    printed = json.loads((release / "expected" / f"{name}.json").read_bytes())
    for erratum in ERRATA.get(release.name, ()):
        for place, value in erratum.get("corrected", {}).get(name, {}).items():
            holder, key = locate(printed, place)
            assert holder[key] != value, f"{name}: {place} needs no correction"
            holder[key] = None if value == {} else value
        for place, added in erratum.get("added", {}).get(name, {}).items():
            holder, key = locate(printed, place)
            holder[key] = WithAdded(holder[key], added)
    return printed


def locate(printed, place):
    """Follow a place such as ``arms[1].p``, and return what holds it, and its key there."""
    steps = [int(n) if n else name for n, name in re.findall(r"\[(\d+)\]|([^.\[]+)", place)]
    for step in steps[:-1]:
        printed = printed[step]
    return printed, steps[-1]


class WithAdded:
    """A released list, and the items that it has gained, which may stand anywhere in it."""

    def __init__(self, released, added):
        self.released, self.added = released, added

    def differences(self, new, place):
        rest = list(new)
        for item in self.added:
            found = [each for each in rest if not any(differences(item, each))]
            if found:
                rest.remove(found[0])
            else:
                yield f"{place}: {item!r} was not added"
        yield from differences(self.released, rest, place)


def differences(old, new, place=""):
    """A later release may add fields and reword sentences. All else must be as it was."""
    if isinstance(old, WithAdded) and isinstance(new, list):
        yield from old.differences(new, place)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, ...), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{number}]")
    elif _is_sentence(old, place) and isinstance(new, str) and new:
        return
    elif isinstance(old, bool) != isinstance(new, bool):  # To Python, True is 1.
        yield f"{place}: {old!r} became {new!r}"
    elif isinstance(old, Rounded):
        if new != pytest.approx(old, rel=1e-5):
            yield f"{place}: {old!r} became {new!r}"
    elif new != (pytest.approx(old, rel=1e-9) if isinstance(old, float) else old):
        yield f"{place}: {old!r} became {new!r}"


def _is_sentence(value, place):
    field = re.sub(r"\[\d+\]", "", place)
    return isinstance(value, str) and " " in value and bool(_SENTENCES.search(field))
