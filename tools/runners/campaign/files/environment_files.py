"""Files that a manifest names through environment variables, each with its checksum."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from .....domain.formats.agentinputlab.manifest import Manifest
from .....ledger.errors import InputError
from .....ledger.format import strictjson
from .....ledger.store.files import read_file
from ....usercode.file_guard import FileChangeGuard
from ....usercode.sources import is_file

MAX_BOUND_BYTES = 32 << 20


@dataclass(frozen=True)
class EnvironmentFiles:
    """Where a study's variables are looked up, and what watches the files that they name."""

    environment: Mapping[str, str]
    watch: FileChangeGuard

    def value(self, variable: str) -> str:
        if not (value := self.environment.get(variable)):
            raise InputError(f"the environment variable {variable} is not set; set it")
        return value

    def path(self, variable: str) -> Path:
        try:
            return Path(self.value(variable)).expanduser().absolute()
        except RuntimeError:
            raise InputError(f"{variable} begins with an unknown home folder; mend it") from None

    def file(self, variable: str) -> Path:
        # Blockers are signed, so they name the variable and never this machine's path.
        if not is_file(path := self.path(variable)):
            raise InputError(f"{variable} does not name a file; check its path")
        return path

    def check(self, what: str, found: str, checksum_variable: str | None) -> None:
        """Raise InputError unless the variable, if there is one, holds the digest ``found``."""
        if checksum_variable is None:
            return
        if not re.fullmatch("[0-9a-f]{64}", stated := self.value(checksum_variable)):
            raise InputError(f"{checksum_variable} should be a SHA-256 in 64 lower-case hex digits")
        if stated != found:
            raise InputError(
                f"{what} has the SHA-256 {found}, not that in {checksum_variable}; "
                "put the file back, or set the checksum anew if the change is meant"
            )

    def read(self, variable: str, checksum_variable: str | None, limit: int) -> "BoundFile":
        """Return a file's bytes once they match their checksum, and watch it from now on."""
        path, what = self.file(variable), f"the file in {variable}"
        self.watch.add(path)
        try:
            data = read_file(path, limit)
        except InputError as error:
            raise InputError(str(error).replace(str(path), what)) from None
        found = sha256(data).hexdigest()
        self.check(what, found, checksum_variable)
        return BoundFile(data, found, what)


@dataclass(frozen=True)
class BoundFile:
    data: bytes
    sha256: str
    place: str
    """What to call it in a message."""

    def json(self) -> Any:
        return strictjson.loads(self.data, self.place)


def bound_file(
    manifest: Manifest, env_files: EnvironmentFiles, variable: str, checksum_variable: str
) -> BoundFile:
    """Read a file that the manifest must declare, such as a gate receipt or a policy.

    Raises:
        InputError: It is not declared, not there, over 32 MiB, or not what its checksum says.
    """
    if not manifest.binds_file(variable, checksum_variable):
        raise InputError(
            f"the manifest does not declare {variable}; add a file_env prerequisite "
            f"with that name and the sha256_env {checksum_variable}"
        )
    return env_files.read(variable, checksum_variable, MAX_BOUND_BYTES)
