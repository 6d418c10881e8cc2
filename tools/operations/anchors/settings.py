"""Whom this user asks to anchor a ledger: ``anchors/<fingerprint>.json`` in the user's home.

No ledger names an address, so opening someone else's never causes a request.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ....ledger.anchors.check import AnchorTrust
from ....ledger.anchors.policy import WitnessPolicy
from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from ....ledger.store.files import read_file, write_file
from ..home import Home

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

_MAX_FILE = 1 << 20


class AnchorSettings(Frozen):
    """Whom to ask for anchors. It copies the user's files, so moving them changes nothing."""

    policy: str | None
    authorities: list[str]
    roots: list[str]
    required: bool = False
    """No cell runs until its plan is anchored."""

    @classmethod
    def gather(
        cls,
        policy: Path | None,
        authorities: Sequence[str],
        roots: Sequence[Path],
        *,
        required: bool,
    ) -> "AnchorSettings":
        """Read the files, and raise InputError unless anchoring with them could succeed."""
        from cryptography.hazmat.primitives.serialization import Encoding

        from .transport import check_address

        if policy is None and not authorities:
            raise InputError("name witnesses with --policy, an authority with --tsa, or both")
        if bool(authorities) != bool(roots):
            raise InputError("--tsa and --tsa-root go together: the root checks what it answers")
        trust = read_trust(policy, roots)
        if trust.policy is not None:
            asked = [w.verifier for w in trust.policy.witnesses if w.url and check_address(w.url)]
            if not asked or not trust.policy.met_by(asked):
                raise InputError(
                    f"{policy}: too few witnesses have an address to make up the quorum; "
                    "write each as 'witness LABEL KEY URL'"
                )
        return cls(
            policy=read_file(policy, _MAX_FILE).decode(errors="replace") if policy else None,
            authorities=list(dict.fromkeys(map(check_address, authorities))),
            roots=[each.public_bytes(Encoding.PEM).decode() for each in trust.roots],
            required=required,
        )

    def trust(self) -> AnchorTrust:
        """Parse the stored policy and root certificates."""
        place = "the anchor settings"
        policy = None if self.policy is None else WitnessPolicy.parse(self.policy.encode(), place)
        return AnchorTrust(policy, [c for pem in self.roots for c in _roots(pem.encode(), place)])


def read_trust(policy: Path | None, roots: Sequence[Path] | None) -> AnchorTrust:
    """Read the policy and the root certificates that the user named, or raise InputError."""
    return AnchorTrust(
        read_policy(policy) if policy else None,
        [each for path in roots or () for each in _roots(read_file(path, _MAX_FILE), str(path))],
    )


def read_policy(path: Path) -> WitnessPolicy:
    """Read a witness policy file, or raise InputError."""
    return WitnessPolicy.parse(read_file(path, _MAX_FILE), str(path))


def settings_path(home: Home, fingerprint: str) -> Path:
    """Return the file that holds this user's anchor settings for a ledger."""
    return home.folder / "anchors" / f"{fingerprint}.json"


def load_settings(home: Home, fingerprint: str) -> AnchorSettings | None:
    """Return this user's anchor settings for a ledger, or None if there are none."""
    path = settings_path(home, fingerprint)
    if not path.exists():
        return None
    try:
        return AnchorSettings.from_json(read_file(path, 16 * _MAX_FILE), str(path))
    except InputError as error:
        raise InputError(f"{error}. Write it again with: evalledger anchor set") from None


def save_settings(home: Home, fingerprint: str, settings: AnchorSettings) -> None:
    """Replace this user's anchor settings for a ledger."""
    text = json.dumps(settings.plain(), indent=2) + "\n"
    write_file(settings_path(home, fingerprint), text.encode())


def _roots(data: bytes, place: str) -> "list[Certificate]":
    # Certificates are slow to import, and most commands never meet one.
    from ....ledger.anchors.timestamp import parse_roots

    return parse_roots(data, place)
