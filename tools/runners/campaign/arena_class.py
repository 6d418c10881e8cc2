"""Finding and making the ``Arena`` that a campaign file names."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any, TypeGuard

from ....domain.common.canonical import canonical
from ....ledger.errors import InputError
from ....ledger.format import strictjson
from ...usercode.arena import Arena
from ...usercode.sources import import_root, source_files
from .runtime import users_code

_ARENA = "evalledger.tools.arena.Arena"


@dataclass(frozen=True)
class ArenaClass:
    """``file.py:Class``, relative to ``folder``, or ``module:Class``. Calling it makes one."""

    name: str
    folder: Path
    parameters: dict[str, Any]

    def __call__(self) -> Arena:
        module, attribute = self._module(), self.name.rpartition(":")[2]
        made = getattr(module, attribute, None)
        if not _is_arena(made):
            wrong = "does not exist" if made is None else f"is not a subclass of {_ARENA}"
            found = [name for name, each in vars(module).items() if _is_arena(each)]
            hint = f"did you mean {found[-1]}?" if found else "check arena.class"
            raise InputError(f"{self.name} {wrong}; {hint}")
        _check_methods(made)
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


def _is_arena(value: object) -> TypeGuard[type[Arena]]:
    return isinstance(value, type) and issubclass(value, Arena) and value is not Arena


def _check_methods(made: type[Arena]) -> None:
    """Refuse now what would otherwise register a campaign and then abort its every cell."""
    for name in ("tasks", "treat", "run"):
        wanted = list(inspect.signature(getattr(Arena, name)).parameters)
        method = inspect.getattr_static(made, name)
        if name in made.__abstractmethods__:
            fault = "is missing"
        elif inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
            fault = "is async (call asyncio.run inside it instead)"
        elif inspect.isfunction(method) and not _takes(method, wanted):
            fault = "takes other arguments"
        else:
            continue
        raise InputError(f"{made.__name__}.{name} {fault}; write: def {name}({', '.join(wanted)})")


def _takes(method: Callable[..., object], arguments: list[str]) -> bool:
    try:
        inspect.signature(method, follow_wrapped=False).bind(*arguments)
    except TypeError:
        return False
    return True
