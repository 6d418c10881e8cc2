"""Explorations and workloads, both run here and imported."""

from contextlib import suppress

from evalledger.ledger.errors import RefusedError
from evalledger.tools.runners.workload import Ports
from support import workloads
from support.explorations import Troupe
from support.shared import data
from support.workspace import Workspace


def explorations(space):
    troupe = Troupe()
    troupe.scripts["runner"] = {"tools": ["pm.read"]}
    troupe.scripts["runner", "round-2"] = {"tools": ["pm.delete"]}
    with troupe.hosting(space) as host:
        host.round("task-a", "a")
        host.round("task-b", "b")
        troupe.clock.now = lambda: 1 / 0
        with suppress(ZeroDivisionError):
            host.round("task-b", "b")
        del troupe.clock.now
        host.round("task-b", "b")
        host.merge()
        host.enter_deep()
        host.round("task-a")
        host.evaluate()
    other = Workspace(space.folder / "other").init()
    with Troupe(id="elsewhere").hosting(other) as host:
        host.round("task-a", "a")
    other.ok("exploration", "export", "elsewhere", "-o", "case.json")
    space.ok("import", other.folder / "case.json")


def workload(space):
    with space.writing() as writer:
        ports = Ports(writer, workloads.Tuning(), "search")
        with suppress(RefusedError):
            ports.benchmark.open(workloads.PLAN.model_copy(update={"max_evaluations": 1}))
        workloads.search(ports)
        failing = Ports(writer, workloads.Plain(evaluate=lambda _: 1 / 0), "failing")
        with suppress(ZeroDivisionError):
            workloads.begin(failing)
    # Only AgentEvolve writes such a file. It is not ours to keep, so it is erased.
    case = space.ok("import", data("agent-evolve", "valid", "prepared-only.json"))["id"]
    space.ok("erase", case, "--reason", "another project's file")
