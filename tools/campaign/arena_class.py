"""Finding and making the ``Arena`` that a campaign file names."""

import sys
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from ...domain.common.canonical import canonical
from ...ledger import strictjson
from ...ledger.errors import InputError
from ..arena import Arena
from .runtime import users_code
from .sources import import_root, source_files


@dataclass(frozen=True)
class ArenaClass:
    """``file.py:Class``, relative to ``folder``, or ``module:Class``. Calling it makes one."""

    name: str
    folder: Path
    parameters: dict[str, Any]

    def __call__(self) -> Arena:
        module, attribute = self._module(), self.name.rpartition(":")[2]
        made = getattr(module, attribute, None)
        if not (isinstance(made, type) and issubclass(made, Arena)):
            raise InputError(
                f"{self.name} is not a subclass of evalledger.tools.arena.Arena; check arena.class"
            )
        parameters = strictjson.loads(canonical(self.parameters), "arena.parameters")
        with users_code(f"making {attribute} from [arena.parameters]"):
            return made(**parameters)

    def terms(self) -> dict[str, Any]:
        """Return what the plan says of it."""
        return {"arena_class": self.name.rpartition(":")[2]}

    def files(self) -> dict[str, Path]:
        """Return the arena's source files, by names that are the same on any machine."""
        if (path := self._path()) is not None:
            return source_files(path, path.parent)
        module = self._module()
        if module.__file__ is None:
            return {}
        path = Path(module.__file__)
        return source_files(path, import_root(module.__name__, path))

    def _path(self) -> Path | None:
        place = self.name.rpartition(":")[0]
        if not place.endswith(".py"):
            return None
        path = (self.folder / place.replace("\\", "/")).resolve()
        if not path.is_file():
            raise InputError(f"there is no file {path}; check arena.class")
        return path

    def _module(self) -> ModuleType:
        path, place = self._path(), self.name.rpartition(":")[0]
        folder = str(path.parent if path else self.folder)
        if folder not in sys.path:
            sys.path.insert(0, folder)
        invalidate_caches()
        with users_code(f"importing {place}"):
            if path is None:
                return import_module(place)
            # Compiled afresh: cached bytecode might not be the source whose digest is recorded.
            module = ModuleType(f"_arena_{path.stem}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
            return module
