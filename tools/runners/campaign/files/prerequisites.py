"""A manifest's prerequisites, bound by what they hold and never by where they are.

So a campaign resumes after its files move, or on another machine that has the same ones.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .....domain.common.canonical import digest
from .....domain.common.redaction import screen
from .....domain.formats.agentinputlab.manifest import Manifest, Prerequisite
from .....ledger.errors import InputError
from .....ledger.format.model import Frozen
from ....usercode.sources import is_file
from .environment_files import EnvironmentFiles

_CREDENTIAL_NAME = re.compile(
    "(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|COOKIE|AUTHORIZATION)[0-9]*(_|$)"
    "|(^|_)(AUTH|PAT|PASS|PWD|DSN|KEYS|SECRETS|CREDENTIALS)(_|$)"
)
_URL_WITH_USER = re.compile(r"://[^/\s@]++@")
_PRESENT = digest({"present": True})


class _Pins(Frozen):
    """The two metadata keys that pin a checkout: to a commit, or to a variable that holds one."""

    checkout_expected_revisions: dict[str, str] = {}
    checkout_expected_revision_from_env: dict[str, str] = {}

    @property
    def folders(self) -> set[str]:
        return {*self.checkout_expected_revisions, *self.checkout_expected_revision_from_env}

    def commits(self, folder: str, env_files: EnvironmentFiles) -> Iterator[str]:
        if folder in self.checkout_expected_revisions:
            yield self.checkout_expected_revisions[folder]
        if folder in self.checkout_expected_revision_from_env:
            yield env_files.value(self.checkout_expected_revision_from_env[folder])


def bind_prerequisites(
    manifest: Manifest, env_files: EnvironmentFiles
) -> tuple[dict[str, str], list[str]]:
    """Return a digest for each prerequisite that is met, and a blocker for each other."""
    digests: dict[str, str] = {}
    blockers: list[str] = []
    given = {key: value for key, value in manifest.metadata.items() if key in _Pins.model_fields}
    try:
        pins = _Pins.parse(given, "the manifest's metadata")
    except InputError as error:
        blockers.append(str(error))
        pins = _Pins()
    folders = {each.name for each in manifest.prerequisites if each.kind == "directory_env"}
    for name in sorted(pins.folders - folders):
        blockers.append(f"the metadata pins {name}; declare it as a directory_env prerequisite")
    for each in manifest.prerequisites:
        try:
            digests[f"{each.kind}/{each.name}"] = _bind(each, pins, env_files)
        except InputError as error:
            blockers.append(f"prerequisite {each.name} ({each.description}): {error}")
    return digests, blockers


def _bind(needed: Prerequisite, pins: _Pins, env_files: EnvironmentFiles) -> str:
    name = needed.name
    match needed.kind:
        case "env":
            return _value_digest(name, env_files.value(name))
        case "executable":
            if (found := shutil.which(name, path=env_files.environment.get("PATH"))) is None:
                raise InputError("there is no such program on the PATH; install it")
            return _content(Path(found).absolute(), "the program", env_files)
        case "file_env":
            content = _content(env_files.file(name), "the file", env_files)
            env_files.check("the file", content, needed.sha256_env)
            return content
        case "directory_env":
            if not os.path.isdir(folder := env_files.path(name)):  # noqa: PTH112
                raise InputError(f"{name} does not name a folder; check its path")
            if name in pins.folders or name.endswith("_CHECKOUT"):
                return _checkout_digest(folder, list(pins.commits(name, env_files)), env_files)
            files = {ascii(each): path for each, path in env_files.watch.add_tree(folder).items()}
            return digest({each: _content(path, each, env_files) for each, path in files.items()})


def _value_digest(name: str, value: str) -> str:
    # An unsalted digest would confirm a guessed password, and a rotated key is no new campaign.
    if _CREDENTIAL_NAME.search(name) or screen(value) or _URL_WITH_USER.search(value):
        return _PRESENT
    return digest({"value": os.fsencode(value).hex()})


def _content(path: Path, what: str, env_files: EnvironmentFiles) -> str:
    if not is_file(path) or (content := env_files.watch.add(path)) is None:
        raise InputError(f"{what} cannot be read as a file; check it and its permissions")
    return content


def _checkout_digest(folder: Path, pinned: list[str], env_files: EnvironmentFiles) -> str:
    if _git(folder, "rev-parse", "--show-prefix"):
        raise InputError("it lies inside a Git checkout; name the checkout's top folder")
    head = _git(folder, "rev-parse", "HEAD")
    if other := [commit for commit in pinned if commit != head]:
        raise InputError(f"it is at commit {head}; check out {other[0]}, which the manifest pins")
    for name in filter(None, _git(folder, "ls-files", "-z").split("\0")):
        if is_file(folder / name):
            env_files.watch.add(folder / name)
    if _git(folder, "status", "--porcelain", "--untracked-files=all"):
        raise InputError("the checkout has changes or untracked files; commit or remove them")
    return digest({"commit": head})


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=300)
    except (OSError, subprocess.SubprocessError):
        raise InputError(
            f"git {arguments[0]} failed there; install git, and name a checkout that has a commit"
        ) from None
    return os.fsdecode(done.stdout).rstrip("\r\n")
