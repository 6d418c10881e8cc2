"""Finding a locked builder, and holding it to its lock."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

from .....domain.common.canonical import digest
from .....domain.common.redaction import screen
from .....domain.formats.agentinputlab.config import ArenaConfig
from .....domain.formats.agentinputlab.locks import BuilderLock
from .....domain.formats.agentinputlab.manifest import Manifest, ManifestArm
from .....domain.selector.arms import BUILDER
from .....ledger.errors import InputError
from ....usercode.loading import import_named
from ....usercode.sources import imports, loaded_files, module_sources
from ..runtime import ArenaFailure, users_code
from .dialects import UPSTREAM, plain

Kind = Literal["arena_checkpoint", "atomic_bridge", "arm_payload"]


@dataclass(frozen=True)
class Builder:
    """A builder that the arena config names, with the fingerprint that it must have."""

    kind: Kind
    lock: BuilderLock

    @property
    def label(self) -> str:
        """The builder's kind and entry point, as messages name it."""
        return f"{self.kind} builder: {self.lock.entrypoint}"

    def made(self) -> Any:
        """Call the factory anew, and return its product if that is the one which is locked.

        Raises:
            ArenaFailure: It cannot be made, or is of another shape, kind or fingerprint.
        """
        with users_code(self.label):
            builder = self._product()
            methods = ("fingerprint", "preflight", "build")
            if lacking := [name for name in methods if not callable(getattr(builder, name, None))]:
                raise InputError(f"its product is no builder; give it {lacking[0]}()")
            if (kind := plain(getattr(builder, "builder_kind", None))) != self.kind:
                raise InputError(f"its builder_kind is {kind}; name a builder of kind {self.kind}")
            fingerprint = plain(builder.fingerprint())
            if not isinstance(fingerprint, dict) or not fingerprint:
                raise InputError("fingerprint() should return a mapping that is not empty")
            if secret := screen(cast("object", fingerprint)):
                raise InputError(f"its fingerprint's {secret[0]} looks like a credential; drop it")
            if (found := digest(cast("object", fingerprint))) != self.lock.fingerprint_sha256:
                raise InputError(
                    f"its fingerprint has the digest {found}, not the one in the config; "
                    "put the builder back, or lock the new fingerprint_sha256"
                )
            return builder

    def files(self) -> dict[str, Path]:
        """Return the source of the factory and of its product's classes, as far as they load."""
        modules = {self.lock.entrypoint.partition(":")[0]}
        # Preflight makes it again, and reports any failure then.
        with suppress(ArenaFailure), users_code(self.label):
            own, *bases = type(cast("object", self._product())).__mro__
            modules.add(own.__module__)
            # A base class of upstream's only declares the methods.
            modules |= {b.__module__ for b in bases if b.__module__.partition(".")[0] != UPSTREAM}
        files: dict[str, Path] = {}
        for name in sorted(modules):
            module = sys.modules.get(name)
            if module is not None and name.partition(".")[0] not in sys.stdlib_module_names:
                files |= module_sources(module, name)
        return files

    def _product(self) -> Any:
        return import_named(self.lock.entrypoint)()


def builders_in_use(
    manifest: Manifest, config: ArenaConfig, chosen: Iterable[ManifestArm] = ()
) -> list[Builder]:
    """Return each distinct builder that the manifest's cells need. It must fit the config.

    Our own builder of policy arms stands for those of the arms in ``chosen``.
    """
    extra = (Builder("arm_payload", config.arms[arm.arm_id].payload_builder) for arm in chosen)
    used = [each for each in (*_uses(manifest, config), *extra) if each.lock.entrypoint != BUILDER]
    return list({(each.kind, digest(each.lock.plain())): each for each in used}.values())


def _uses(manifest: Manifest, config: ArenaConfig) -> Iterator[Builder]:
    for target in manifest.benchmarks:
        lock = config.benchmark_targets[target.key]
        yield Builder("arena_checkpoint", lock.checkpoint_builder)
        yield Builder("atomic_bridge", lock.bridge_builder)
        for arm in manifest.arms_of(target):
            yield Builder("arm_payload", config.arms[arm.arm_id].payload_builder)


def load_sources(builders: Iterable[Builder], folder: Path) -> tuple[dict[str, Path], bool]:
    """Return the builders' source files, and whether they were written for agentinputlab.

    They were if making them loads it, by whatever route, or if a source would import it later.
    Asking whether it is installed would let a stray package change what builders are given.
    """
    loaded_before = UPSTREAM in sys.modules
    files: dict[str, Path] = {}
    for builder in {each.lock.entrypoint: each for each in builders}.values():
        files |= builder.files()
    files |= loaded_files(folder, files)
    loaded = UPSTREAM in sys.modules and not loaded_before
    return files, loaded or any(imports(path, UPSTREAM) for path in files.values())
