"""Digests of the code that users name: a module, and what it imports from its own tree.

Imports are found by reading, not by running, so the answer does not depend on what has run.
Line ends and a byte order mark are ignored, so a checkout on Windows has the same plan.
"""

import ast
import os
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path
from types import ModuleType

from ...ledger.errors import InputError
from .file_guard import FileChangeGuard
from .own_arenas import EXAMPLES, example_files


def source_files(module: Path, root: Path) -> dict[str, Path]:
    """Return the module and all that it imports from under ``root``, by relative name.

    Among installed packages only the module's own is followed, not those that it depends on.
    """
    installed = root.name in ("site-packages", "dist-packages")
    own = root / module.relative_to(root).parts[0] if installed else root
    found: dict[str, Path] = {}
    # Importing a module first runs the packages that hold it.
    packages = (root / each / "__init__.py" for each in module.relative_to(root).parents[:-1])
    waiting = [module, *filter(Path.is_file, packages)]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(root).as_posix()
        if name not in found:
            found[name] = path
            waiting += (each for each in _imported(path, root) if each.is_relative_to(own))
    return dict(sorted(found.items()))


def loaded_files(folder: Path, besides: Mapping[str, Path]) -> dict[str, Path]:
    """Return the other modules under ``folder`` that this process has loaded.

    Code may extend ``sys.path`` or import by name, and reading it cannot follow either.
    """
    known = {path.resolve() for path in besides.values()}
    root = folder.resolve()
    # A prefix such as /usr may hold the folder itself, and then says nothing of its files.
    prefixes = (Path(each).resolve() for each in (sys.prefix, sys.base_prefix))
    installed = [each for each in prefixes if each.is_relative_to(root)]
    found: dict[str, Path] = {}
    for path in _loaded_under(root):
        theirs = "site-packages" in path.parts or any(map(path.is_relative_to, installed))
        if not theirs and path not in known and path.is_file():
            found[path.relative_to(root).as_posix()] = path
    return found


def _loaded_under(root: Path) -> Iterator[Path]:
    """Yield the real path of each loaded module under a real folder, ours and the script apart."""
    # A process may have thousands of modules, so most are ruled out by comparing text.
    start = os.path.normcase(root)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and name.partition(".")[0] not in ("evalledger", "__main__"):
            real = _known_real_path(file) or os.path.realpath(file)
            if os.path.normcase(real).startswith(start) and Path(real).is_relative_to(root):
                yield Path(real)


@cache
def _known_real_path(file: str) -> str | None:
    """Resolve a loaded module's path once, or return None if it depends on the current folder."""
    return os.path.realpath(file) if Path(file).is_absolute() else None


def module_sources(module: ModuleType, name: str | None = None) -> dict[str, Path]:
    """Return the source files of an imported module, or the zip archive that it came from.

    ``name`` is the name that it was imported under, where that may not be its own.
    """
    file: str | None = getattr(module, "__file__", None)
    if not file:
        return {}
    if archive := getattr(getattr(module, "__loader__", None), "archive", None):
        return {Path(archive).name: Path(archive).absolute()}
    path = Path(file)
    if path.is_relative_to(EXAMPLES):
        return example_files(source_files(path, EXAMPLES.parent).values())
    # Go up one folder for each package in the module's name, to where it is imported from.
    depth = (name or module.__name__).count(".") + (path.name == "__init__.py")
    return source_files(path, path.parents[min(depth, len(path.parents) - 1)])


def is_file(path: Path) -> bool:
    """Like ``Path.is_file``, and false too where the path may not be looked at."""
    try:
        return path.is_file()
    except OSError:
        return False


def bind_sources(files: Mapping[str, Path], watch: FileChangeGuard) -> dict[str, str]:
    """Watch the files from now on, and return their digests."""
    for path in files.values():
        watch.add(path)
    # A file's name need not be valid text.
    return {
        n.encode(errors="backslashreplace").decode(): source_digest(p) for n, p in files.items()
    }


def source_digest(path: Path) -> str:
    """Return a file's digest, whatever its line ends, or raise InputError."""
    try:
        with path.open("rb") as file:
            if b"\x00" in file.read(8192) or path.stat().st_size > 32 << 20:
                file.seek(0)
                return file_digest(file, sha256).hexdigest()
        text = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    return sha256(text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")).hexdigest()


def imports(path: Path, package: str) -> bool:
    """Whether a statement anywhere in the file imports from that top-level package."""
    names: list[str] = []
    for node in _nodes(path):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return any(name.partition(".")[0] == package for name in names)


def _nodes(path: Path) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(path.read_bytes()))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return iter(())  # Importing it will say what is wrong.


def _imported(path: Path, root: Path) -> Iterator[Path]:
    for node in _nodes(path):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(root, alias.name.split("."))
        elif isinstance(node, ast.ImportFrom) and node.level <= len(path.parents):
            base = path.parents[node.level - 1] if node.level else root
            parts = node.module.split(".") if node.module else []
            if base.is_relative_to(root):
                for alias in node.names:
                    yield from module_files(base, [*parts, alias.name])


def module_files(folder: Path, parts: list[str]) -> Iterator[Path]:
    """Yield the files in ``folder`` that importing a dotted name would run."""
    for part in parts:
        candidates = (folder / part / "__init__.py", folder / f"{part}.py")
        yield from (path for path in candidates if path.is_file())
        folder /= part
