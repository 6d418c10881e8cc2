"""How long a command takes that has next to nothing to do."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from evalledger.tools.operations.ledgers import auditing

from .lines import Line, alternate, seconds
from .setting import Setting

_COMMAND = (sys.executable, "-m", "evalledger")
# pydantic imports its parts on first use, so `import pydantic` alone would load little of it.
_LIBRARIES = "import orjson, nacl.signing, typer; from pydantic import BaseModel, Field"


def one_receipt(setting: Setting) -> Iterator[Line]:
    """Verify the receipt of a campaign's newest event, beside importing the libraries alone."""
    ledger = setting.ledger(min(setting.small, 1000))
    with auditing(ledger.location, ledger.home) as audited:
        newest, fingerprint = audited.size - 1, audited.fingerprint
    with setting.scratch() as scratch:
        receipt = str(scratch / "receipt.json")
        make = ("receipt", str(newest), "--ledger", ledger.location, "-o", receipt)
        environment = {**os.environ, "EVALLEDGER_HOME": str(ledger.home.folder)}
        subprocess.run([*_COMMAND, *make], env=environment, check=True, capture_output=True)
        ours = partial(_milliseconds, *_COMMAND, "verify", receipt, "--trust", fingerprint)
        bare = partial(_milliseconds, sys.executable, "-c", _LIBRARIES)
        rounds = alternate(3 * setting.rounds, ours, bare)
    baseline = "import pydantic, orjson, PyNaCl and typer"
    yield Line("verify, one receipt", baseline, "ms", rounds, "at most", 1.7)


def _milliseconds(*command: str) -> float:
    return 1000 * seconds(lambda: subprocess.run(command, check=True, capture_output=True))
