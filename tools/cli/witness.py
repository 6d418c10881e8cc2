"""``evalledger witness``."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.format.note import is_name
from ...ledger.format.signing import Signer
from ...ledger.store.files import staged
from ...projections.common.document import Fields, Table
from ..operations.anchors.transport import is_loopback
from ..operations.anchors.witness import WitnessService
from ..operations.home import Home
from ..operations.keyfiles import save_key
from . import output
from .anchor import parse_log_key
from .options import JsonOption

app = typer.Typer(
    help="Run a witness for other people's ledgers. It sees their seals, never their events.\n\n"
    "Example: evalledger witness init witness --name witness.example.org",
    rich_markup_mode=None,
)

_KEY, _MEMORY = "key.pem", "witness.db"
_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The witness's folder.")]
_LogKey = Annotated[str, typer.Argument(metavar="LOG_KEY", help="From the owner's `anchor show`.")]


@app.command()
def init(
    folder: _Folder,
    name: Annotated[str, typer.Option(help="What its cosignatures will call it.")],
    as_json: JsonOption = False,
) -> None:
    """Make a witness's key and memory in a new folder.

    Example: evalledger witness init witness --name witness.example.org
    """
    if not is_name(name) or not name.isprintable():
        raise InputError(f"the name {name!r} should be like witness.example.org: no space or +")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; choose another name")
    with staged(folder, replace=False) as staging:
        signer = Signer.generate()
        save_key(staging / _KEY, signer)
        vkey = str(WitnessService.create(staging / _MEMORY, name, signer).verifier)
    lines = [
        f"Made a witness in {folder}. Owners and reviewers put this line in their policies:",
        f"  witness {name} {vkey} URL",
        f"Accept a ledger with: evalledger witness add {folder} LOG_KEY",
    ]
    output.finish({"key": vkey}, lines, as_json=as_json)


@app.command()
def add(folder: _Folder, log_key: _LogKey, as_json: JsonOption = False) -> None:
    """Accept the seals that a log key signs. A running witness needs no restart.

    Example: evalledger witness add witness LOG_KEY
    """
    log = parse_log_key(log_key)
    _open(folder).add_log(log)
    lines = [f"Seals of {log.name} under this key will be cosigned."]
    output.finish({"origin": log.name, "log_key": str(log)}, lines, as_json=as_json)


@app.command()
def remove(folder: _Folder, log_key: _LogKey, as_json: JsonOption = False) -> None:
    """Stop accepting a log key. The ledger's last seal is kept, and binds any later key.

    Example: evalledger witness remove witness LOG_KEY
    """
    log = parse_log_key(log_key)
    _open(folder).remove_log(log)
    lines = [f"Seals of {log.name} under this key will be refused."]
    output.finish({"origin": log.name, "log_key": str(log)}, lines, as_json=as_json)


@app.command()
def show(folder: _Folder, as_json: JsonOption = False) -> None:
    """Give the witness's key, and how far it has followed each ledger.

    Example: evalledger witness show witness
    """
    service = _open(folder)
    logs = service.logs()
    data = {
        "key": str(service.verifier),
        "logs": [{"origin": k.name, "log_key": str(k), "size": size} for k, size in logs.items()],
    }
    table = Table(("Events", "Log key"), [(f"{size:,}", str(log)) for log, size in logs.items()])
    blocks = [Fields([("Key", str(service.verifier))]), table if logs else "No ledger is accepted."]
    output.finish(data, blocks, as_json=as_json)


@app.command()
def serve(
    folder: _Folder,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 7380,
    as_json: JsonOption = False,
) -> None:
    """Answer the C2SP witness protocol over HTTP, until interrupted.

    Example: evalledger witness serve witness --port 7380
    """
    from ..web.witness_server import WitnessServer

    service = _open(folder)
    with WitnessServer(service, host, port) as server, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if not is_loopback(host):
            output.show(["Other machines can reach this; put a TLS proxy before it."], sys.stderr)
        if as_json:
            output.print_json({"url": server.url, "key": str(service.verifier)})
        else:
            output.show([f"{service.verifier.name} is at {server.url}", "Stop it with Ctrl-C."])
        sys.stdout.flush()
        server.serve_forever()


def _open(folder: Path) -> WitnessService:
    if not (folder / _KEY).exists():
        raise InputError(f"there is no witness in {folder}; make one with: evalledger witness init")
    return WitnessService(folder / _MEMORY, Home().named_signer(str(folder.absolute() / _KEY)))
