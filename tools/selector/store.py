"""agentinputlab's selector store, a folder of content-addressed files::

<card>/<revision>/<bundle hash>/bundle.json
selector_discovery/<revision>/<discovery hash>/discovery.json
"""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...domain.selector import rules
from ...domain.selector.ancestry import Ancestry, judge, trace
from ...domain.selector.bundle import STAGES, Bundle
from ...domain.selector.discovery import Discovery
from ...domain.selector.values import MAX_FILE_BYTES
from ...ledger.errors import InputError, RefusedError, StorageError
from ...ledger.rules import Finding

DISCOVERIES = "selector_discovery"
MAX_DISCOVERY_BYTES = 256 * 2**20


@dataclass
class Store:
    """Bundles and discovery freezes that belong together."""

    bundles: list[Bundle] = field(default_factory=list[Bundle])
    freezes: list[Discovery] = field(default_factory=list[Discovery])

    def in_order(self) -> list[Bundle]:
        """Return the bundles so that each follows those that it rests on."""
        return sorted(
            self.bundles,
            key=lambda b: (b.base is not None, STAGES.index(b.stage), str(b.identity)),
        )

    def check(self) -> Iterator[Finding]:
        names = [str(each.identity) for each in self.bundles]
        names += [f"discovery {each.revision}" for each in self.freezes]
        for name, count in Counter(names).items():
            if count > 1:
                yield rules.REVISION.broken(f"{name} has {count} contents; keep the original")
        for freeze in self.freezes:
            if fault := freeze.fault():
                yield rules.TABLE.broken(f"discovery {freeze.revision}: {fault}")
        for bundle in self.in_order():
            ancestry = trace(bundle, self.bundles, self.freezes)
            yield from judge(bundle, ancestry, imported=not self._should_hold(bundle, ancestry))

    def _should_hold(self, bundle: Bundle, ancestry: Ancestry) -> bool:
        """Tell a broken history from a partial copy, which has no earlier stage of the card."""
        return ancestry.predecessor is None and any(
            each.model.card == bundle.model.card
            and STAGES.index(each.stage) < STAGES.index(bundle.stage)
            for each in self.bundles
        )


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than {limit >> 20} MiB, the limit for such a file")
    return data


def read_bundle(path: Path) -> Bundle:
    return Bundle.from_json(read_file(path), str(path))


def read_store(folder: Path) -> Store:
    """Read every file of a store.

    Raises:
        InputError: A file is not valid, or does not lie under its own card, revision and hash.
    """
    store = Store()
    for path in sorted(folder.glob("*/*/*/bundle.json")):
        store.bundles.append(read_bundle(path))
        _require_place(path, folder, store.bundles[-1])
    for path in sorted(folder.glob(f"{DISCOVERIES}/*/*/discovery.json")):
        store.freezes.append(Discovery.from_json(read_file(path, MAX_DISCOVERY_BYTES), str(path)))
        _require_place(path, folder, store.freezes[-1])
    return store


def write_store(folder: Path, store: Store) -> list[Path]:
    """Add the files that ``folder`` lacks, and return the place of every one.

    Raises:
        RefusedError: A revision there has other content. Nothing is written then.
    """
    files = {
        folder / place_of(each): each.to_json() for each in (*store.freezes, *store.in_order())
    }
    try:
        for path, data in files.items():
            held = path.parent.parent.glob(f"*/{path.name}")
            if any(other != path or other.read_bytes() != data for other in held):
                raise RefusedError(
                    f"{path.parent.parent} already holds other content; export to another folder"
                )
        for path, data in files.items():
            if not path.exists():
                write_file(path, data)
    except OSError as error:
        raise StorageError(f"{folder}: cannot be written: {error.strerror}") from None
    return list(files)


def write_file(path: Path, data: bytes) -> None:
    """Write a file so that a reader sees all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, "draft")
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def place_of(item: Bundle | Discovery) -> Path:
    if isinstance(item, Discovery):
        return Path(DISCOVERIES, item.revision, item.identity.sha256, "discovery.json")
    return Path(item.identity.selector_id, item.identity.revision, item.sha256, "bundle.json")


def _require_place(path: Path, folder: Path, item: Bundle | Discovery) -> None:
    if path != folder / place_of(item):
        raise InputError(
            f"{path}: its content belongs at {place_of(item)}, so it was changed or moved; "
            "restore the original"
        )
