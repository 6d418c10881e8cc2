"""Finding the classes and functions that users name, and reporting what their code raises."""

import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeGuard, TypeVar

from ...domain.common.canonical import canonical
from ...domain.common.redaction import redact
from ...ledger.errors import EvalledgerError, InputError
from ...ledger.format import strictjson
from .reads import notice_reads
from .retry_after import asked_wait
from .sources import module_sources, source_files

_Base = TypeVar("_Base")
# A line in one of these places would tell users nothing about their own code.
_NOT_USERS_CODE = (
    str(Path(__file__).parent),
    str(Path(__file__).parents[1] / "runners"),
    inspect.getfile(contextmanager),
    "<",
)


class UserCodeError(InputError):
    """A user's code failed. ``detail`` holds its traceback, if it has one, as JSON data."""

    def __init__(self, message: str, detail: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.detail = detail


@contextmanager
def reporting_errors(what: str, *passed_on: type[Exception]) -> Generator[None]:
    """Turn whatever the block raises, an exit or a cancellation too, into a UserCodeError.

    Only Ctrl-C and the ``passed_on`` errors stay as they are.
    """
    try:
        yield
    except (UserCodeError, KeyboardInterrupt, *passed_on):
        raise
    except EvalledgerError as error:
        raise UserCodeError(f"{what}: {error}") from None
    except BaseException as error:
        message = f"{what} raised {type(error).__name__}"
        # The scheduler reads this from the message, so it stands where no cut can reach it.
        if (seconds := asked_wait(error)) is not None:
            message += f" (retry after {seconds:.3f} s)"
        message += f": {error}"
        if place := _place_of(error):
            message += f" ({Path(place.filename).name}, line {place.lineno})"
        # A traceback repeats the message, and so any credential in it.
        lines = [redact(line) for line in traceback.format_exception(error)[-40:]]
        raise UserCodeError(message, {"traceback": "".join(lines)}) from None


def _place_of(error: BaseException) -> traceback.FrameSummary | None:
    """Return the user's last line before an error, or else a library's."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if not each.filename.startswith(_NOT_USERS_CODE)]
    libraries = tuple(sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib"))
    own = [each for each in theirs if not each.filename.startswith(libraries)]
    return next(reversed(own or theirs), None)


@dataclass(frozen=True)
class UserClass(Generic[_Base]):
    """A user's subclass of ``base``. Calling this makes an instance. It can be pickled."""

    base: type[_Base]
    section: str
    """The table of the campaign file that names it, such as ``arena``."""
    name: str
    """``file.py:Class``, relative to ``folder``, or ``module:Class``."""
    folder: Path
    parameters: dict[str, Any]
    """The keyword arguments of its constructor."""
    may_be_async: tuple[str, ...] = ()
    """Those abstract methods of ``base`` that the caller can await."""

    def __call__(self) -> _Base:
        """Import the class, check its methods and make an instance, or raise InputError."""
        notice_reads(self.folder)
        found = self._find_class()
        self._check_methods(found)
        place = f"{self.section}.parameters"
        parameters = strictjson.loads(canonical(self.parameters), place)
        with reporting_errors(f"making {self._class_name} from [{place}]"):
            return found(**parameters)

    def terms(self) -> dict[str, Any]:
        """Return what the plan says of it."""
        return {f"{self.section}_class": self._class_name}

    def files(self) -> dict[str, Path]:
        """Return its source files, by names that are the same on any machine."""
        if (path := self._path()) is not None:
            return source_files(path, path.parent)
        return module_sources(self._import())

    @property
    def _place(self) -> str:
        return self.name.rpartition(":")[0]

    @property
    def _class_name(self) -> str:
        return self.name.rpartition(":")[2]

    def _path(self) -> Path | None:
        """Return the file that is named, or None if a module is."""
        if not self._place.endswith(".py"):
            return None
        path = (self.folder / self._place.replace("\\", "/")).resolve()
        if not path.is_file():
            raise InputError(f"there is no file {path}; check {self.section}.class")
        return path

    def _import(self) -> ModuleType:
        path = self._path()
        with reporting_errors(f"importing {self._place}"):
            if path is None:
                look_in(self.folder, first=True)
                return import_module(self._place)
            look_in(path.parent, first=True)
            # Compiled afresh: cached bytecode might not be the source whose digest is recorded.
            module = ModuleType(f"_{self.section}_{path.stem}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
            return module

    def _find_class(self) -> type[_Base]:
        module = self._import()
        found = getattr(module, self._class_name, None)
        if self._is_subclass(found):
            return found
        fault = f"is not a subclass of evalledger.{self.base.__name__}"
        if found is None:
            fault = "does not exist"
        if others := [name for name, each in vars(module).items() if self._is_subclass(each)]:
            raise InputError(f"{self.name} {fault}; did you mean {others[-1]}?")
        raise InputError(f"{self.name} {fault}; check {self.section}.class")

    def _is_subclass(self, value: object) -> TypeGuard[type[_Base]]:
        return isinstance(value, type) and value is not self.base and issubclass(value, self.base)

    def _check_methods(self, found: type[_Base]) -> None:
        """Refuse now what would otherwise register a campaign and then abort its every cell."""
        for name, declared in vars(self.base).items():
            if not getattr(declared, "__isabstractmethod__", False):
                continue
            wanted = list(inspect.signature(declared).parameters)
            method = inspect.getattr_static(found, name)
            is_async = inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method)
            if getattr(method, "__isabstractmethod__", False):
                fault = "is missing"
            elif is_async and name not in self.may_be_async:
                fault = "is async (call asyncio.run inside it instead)"
            elif inspect.isfunction(method) and not _takes(method, wanted):
                fault = "takes other arguments"
            else:
                continue
            signature = f"def {name}({', '.join(wanted)})"
            raise InputError(f"{found.__name__}.{name} {fault}; write: {signature}")


def import_named(name: str) -> Any:
    """Import what ``module:attribute`` names. Call this inside ``reporting_errors``."""
    module, _, attributes = name.partition(":")
    return reduce(getattr, attributes.split("."), import_module(module))


def function_named(name: object) -> Callable[..., Any]:
    """Import the function that ``module:function`` names, or raise InputError."""
    if not isinstance(name, str) or name.count(":") != 1 or ".py:" in name:
        raise InputError(
            f"{name!r:.80} does not name a function; write it as module:function, such as agent:run"
        )
    with reporting_errors(f"cannot load {name}: importing it"):
        function = import_named(name)
    if not callable(function):
        raise InputError(f"{name} is not a function")
    return function


def look_in(folder: Path, *, first: bool) -> None:
    """Let the modules in ``folder`` be imported: ``first``, or only if none such is installed."""
    if str(folder) not in sys.path:
        sys.path.insert(0 if first else len(sys.path), str(folder))
    invalidate_caches()


@contextmanager
def importing_from(folder: Path) -> Generator[None]:
    """Look in ``folder`` first until the block ends, here and in the processes of handlers."""
    entry = str(folder.absolute())
    sys.path.insert(0, entry)
    try:
        yield
    finally:
        sys.path.remove(entry)


def _takes(method: Callable[..., object], arguments: list[str]) -> bool:
    try:
        inspect.signature(method, follow_wrapped=False).bind(*arguments)
    except TypeError:
        return False
    return True
