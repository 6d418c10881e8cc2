"""What a bundle rests on: finding it among other bundles, and judging the bundle by it.

A file does not name all of its ancestors. A frozen bundle, for one, names the fitted bundle and
not the calibrated one. An import therefore has to look for them, and its event cites what it found.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...ledger.findings import Finding
from ..formats.agentinputlab.selector.bundle import Bundle
from ..formats.agentinputlab.selector.discovery import Discovery
from ..formats.agentinputlab.selector.models import Guardrail
from . import rules
from .lifecycle import check_base, check_bindings, check_transition, stage_before


@dataclass(frozen=True)
class Ancestry:
    """The bundles and the discovery freeze from which a bundle was directly made."""

    predecessor: Bundle | None = None
    discovery: Discovery | None = None
    base: Bundle | None = None
    """The bundle that a fitted guardrail wraps. Later stages reach it through their predecessor."""


def trace(bundle: Bundle, bundles: Iterable[Bundle], freezes: Iterable[Discovery]) -> Ancestry:
    """Find the ancestors that ``bundle`` names, whether or not it is true to them."""
    known = list(bundles)
    named = bundle.discovery
    discovery = next((each for each in freezes if named and each.revision == named.revision), None)
    base = None
    if bundle.stage == "fitted" and bundle.base is not None:
        base = next((each for each in known if str(each.identity) == str(bundle.base)), None)
    return Ancestry(_predecessor(bundle, known), discovery, base)


def _predecessor(bundle: Bundle, known: list[Bundle]) -> Bundle | None:
    needed = stage_before(bundle.stage)
    fitted = _fitted_hash(bundle)
    candidates = [each for each in known if each.stage == needed and _fitted_hash(each) == fitted]
    # Among sibling calibrations, the one that was frozen is the one that it does not differ from.
    return min(candidates, key=lambda each: len(list(check_transition(bundle, each))), default=None)


def _fitted_hash(bundle: Bundle) -> object:
    if bundle.stage == "fitted":
        return bundle.sha256
    return bundle.content.calibration_receipt.get("predecessor_bundle_hash")


def missing(bundle: Bundle, ancestry: Ancestry) -> list[str]:
    """Name the direct ancestors that ``ancestry`` lacks."""
    needed = stage_before(bundle.stage)
    wraps = needed is None and isinstance(bundle.selector, Guardrail)
    absent = {
        f"{needed} bundle": needed is not None and ancestry.predecessor is None,
        "base bundle": wraps and ancestry.base is None,
        "discovery freeze": needed is None and ancestry.discovery is None,
    }
    return [name for name, is_absent in absent.items() if is_absent]


def judge(bundle: Bundle, ancestry: Ancestry, *, imported: bool) -> Iterator[Finding]:
    """Name the rules that ``bundle`` breaks. Only an import may lack ancestors."""
    if absent := " and ".join(missing(bundle, ancestry)):
        if imported:
            yield rules.ANCESTORS.broken(
                f"{bundle.identity} came without its {absent}, so how it was made is unchecked"
            )
        else:
            yield rules.STAGES_IN_ORDER.broken(f"{bundle.identity} does not rest on a {absent}")
    if ancestry.predecessor is not None:
        yield from check_transition(bundle, ancestry.predecessor)
    if ancestry.discovery is not None:
        yield from check_bindings(bundle, ancestry.discovery)
    if ancestry.base is not None:
        yield from check_base(bundle, ancestry.base)
