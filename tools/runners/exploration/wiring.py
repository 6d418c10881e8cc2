"""Put a host together: its roles and their keys, its broker, and its claim on the work."""

from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ....domain.formats.chainlesschain.plan import ExplorationPlan
from ....domain.formats.chainlesschain.values import Role
from ....ledger.errors import InputError
from ....ledger.format.signing import Signer
from ....ledger.write.writer import Writer
from ...operations.claims import claim_work
from ...operations.home import Home
from ...operations.ledgers import grant_new_key, user_name
from .broker import Broker
from .host import Host
from .remote import RemoteRole
from .role import RoleService, handlers_of
from .role_clients import RoleClients, RoleEnd
from .spec import Exploration, RoleProcess
from .supervisor import Clock


@contextmanager
def hosted(
    spec: Exploration,
    plan: ExplorationPlan,
    memory: bytes | None,
    writer: Writer,
    home: Home,
    *,
    clock: Clock | None = None,
    isolate: bool = True,
) -> Generator[Host]:
    """Open or resume an exploration. No process that it starts outlives the block."""
    writer.signer("runner")
    broker = Broker(spec.tools)
    with ExitStack() as stack:
        ends: dict[Role, RoleEnd] = {}
        for role, implementation in spec.roles.items():
            ask_broker = broker.ask_for(role)
            if isinstance(implementation, RoleProcess):
                folder = Path(implementation.folder) if implementation.folder else None
                ends[role] = RemoteRole(implementation.command, folder, ask_broker)
            else:
                handlers = handlers_of(implementation, spec.prepare if role == "grader" else None)
                key = _own_key(writer, home, role)
                ends[role] = RoleService(
                    role, key, handlers, ask_broker, clock or Clock(), isolate=isolate
                )
            stack.enter_context(closing(ends[role]))
        host = Host(writer, plan, RoleClients(ends), broker)
        # A second host would take the first one's open steps for dead, and abandon them.
        stack.enter_context(claim_work(writer.store, writer.fingerprint, host.id))
        host.begin(memory)
        yield host


def _own_key(writer: Writer, home: Home, role: Role) -> Signer:
    """Return this user's key for a role. An admin who has none is granted one."""
    host_key = writer.signer("runner")
    with writer.view() as ledger:
        held = home.signer(ledger.keys.valid(role, ledger.size))
        holder = ledger.keys.grants[host_key.id].holder or user_name()
    if held:
        return held
    if writer.holds("admin"):
        return grant_new_key(writer, home, role, holder)
    raise InputError(
        f"you hold no valid {role} key of this ledger. Ask its admin to grant you one, "
        "or run that role as a process of its own"
    )
