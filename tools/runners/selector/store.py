"""agentinputlab's selector store, a folder of content-addressed files::

    <card>/<revision>/<bundle hash>/bundle.json
    selector_discovery/<revision>/<discovery hash>/discovery.json
    selector_policy/<discovery revision>/<policy hash>/policy_manifest.json

The last line is our addition. agentinputlab keeps no policy in its store, and passes over it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ....domain.formats.agentinputlab.selector.bundle import STAGES, Bundle
from ....domain.formats.agentinputlab.selector.discovery import Discovery
from ....domain.formats.agentinputlab.selector.policy import PolicyManifest
from ....domain.formats.agentinputlab.selector.values import MAX_FILE_BYTES
from ....domain.selector import rules
from ....domain.selector.ancestry import Ancestry, judge, trace
from ....domain.selector.discoveries import check_policy
from ....ledger.errors import InputError, RefusedError
from ....ledger.findings import Finding
from ....ledger.format.attachments import MAX_ATTACHMENT
from ....ledger.store.files import read_file, write_file

Item = Bundle | Discovery | PolicyManifest

_FILES: dict[str, tuple[type[Item], int]] = {
    "bundle.json": (Bundle, MAX_FILE_BYTES),
    "discovery.json": (Discovery, MAX_ATTACHMENT),
    "policy_manifest.json": (PolicyManifest, MAX_FILE_BYTES),
}


@dataclass
class SelectorStore:
    """Bundles, freezes and policy manifests that belong together, by their place in a store."""

    items: dict[Path, Item] = field(default_factory=dict[Path, Item])

    def add(self, *items: Item) -> None:
        """Add items. One that is here already is kept once."""
        self.items |= {place_of(item): item for item in items}

    @property
    def bundles(self) -> list[Bundle]:
        """The bundles, each after those that it rests on."""
        return sorted(
            (each for each in self.items.values() if isinstance(each, Bundle)),
            key=lambda b: (b.base is not None, STAGES.index(b.stage), str(b.identity)),
        )

    @property
    def freezes(self) -> list[Discovery]:
        """The discovery freezes."""
        return [each for each in self.items.values() if isinstance(each, Discovery)]

    @property
    def policies(self) -> list[PolicyManifest]:
        """The policy manifests."""
        return [each for each in self.items.values() if isinstance(each, PolicyManifest)]

    def check(self) -> Iterator[Finding]:
        """Apply the rules that a ledger would, as far as these files go."""
        for folder, count in Counter(place.parent.parent for place in self.items).items():
            if count > 1:
                yield rules.REVISION.broken(f"{folder} has {count} contents; keep the original")
        bundles, freezes = self.bundles, {each.revision: each for each in self.freezes}
        for freeze in self.freezes:
            if fault := freeze.fault():
                yield rules.TABLE.broken(f"discovery {freeze.revision}: {fault}")
        for policy in self.policies:
            yield from check_policy(policy, freezes.get(policy.discovery.revision), imported=True)
        for bundle in bundles:
            ancestry = trace(bundle, bundles, freezes.values())
            yield from judge(bundle, ancestry, imported=not _is_broken(bundle, ancestry, bundles))


def _is_broken(bundle: Bundle, ancestry: Ancestry, bundles: list[Bundle]) -> bool:
    """Tell a broken history from a partial copy, which has no earlier stage of the card at all."""
    return ancestry.predecessor is None and any(
        each.model.card == bundle.model.card
        and STAGES.index(each.stage) < STAGES.index(bundle.stage)
        for each in bundles
    )


def read_bundle(path: Path) -> Bundle:
    """Read one ``bundle.json``, or raise InputError."""
    return Bundle.from_json(read_file(path, MAX_FILE_BYTES), str(path))


def read_store(folder: Path) -> Iterator[Item]:
    """Read every file of a store.

    Raises:
        InputError: A file is not valid, or does not lie under its own card, revision and hash.
    """
    for name, (kind, limit) in _FILES.items():
        for path in sorted(folder.glob(f"*/*/*/{name}")):
            item = kind.from_json(read_file(path, limit), str(path))
            if path != folder / place_of(item):
                raise InputError(
                    f"{path}: its content belongs at {place_of(item)}, so it was changed or moved; "
                    "restore the original"
                )
            yield item


def write_store(folder: Path, store: SelectorStore) -> list[Path]:
    """Add the files that ``folder`` lacks, and return the place of every one.

    Raises:
        RefusedError: A revision there has other content. Nothing is written then.
    """
    items = (*store.freezes, *store.policies, *store.bundles)
    files = {folder / place_of(each): each.to_json() for each in items}
    for path, data in files.items():
        revision = path.parent.parent
        held = revision.glob(f"*/{path.name}")
        if any(other != path or read_file(other, MAX_ATTACHMENT) != data for other in held):
            raise RefusedError(f"{revision} already holds other content; export to another folder")
    for path, data in files.items():
        write_file(path, data)
    return list(files)


def place_of(item: Item) -> Path:
    """Return the path of an item's file, relative to the store's folder."""
    if isinstance(item, Discovery):
        return Path("selector_discovery", item.revision, item.identity.sha256, "discovery.json")
    if isinstance(item, PolicyManifest):
        return Path("selector_policy", item.discovery.revision, item.sha256, "policy_manifest.json")
    return Path(item.identity.selector_id, item.identity.revision, item.sha256, "bundle.json")
