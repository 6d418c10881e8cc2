"""Resource receipts for one request to a child process. What was not measured is null."""

import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from .....domain.common.canonical import digest
from .....domain.formats.agentinputlab.exchange import ExitReason, ResourceReceipt
from ....usercode.arena import Outcome
from ..runtime import Json

_SUPERVISOR = {
    "name": "evalledger.process",
    "cpu_seconds": "of the command's process and the children it waited for, during this request",
    "peak_rss_bytes": "of the command's process alone, since it started",
    "oom_killed": "not observed",
}


@dataclass(frozen=True)
class SupervisedOutcome(Outcome):
    """An outcome, with the resource receipt of the process that gave it."""

    resources: Json | None = None


class ResourceMeter:
    """Measures what a process uses from now on."""

    def __init__(self, pid: int, command: list[str], limits: Json) -> None:
        self._pid, self._command, self._limits = pid, command, limits
        self._ticks, self._began = _cpu_ticks(pid), time.monotonic()

    def receipt(self, reason: ExitReason = "completed") -> Json:
        """Read the meter. After the process has ended, only the time is left to read."""
        wall, ticks, cpu = time.monotonic() - self._began, _cpu_ticks(self._pid), None
        if ticks is not None and self._ticks is not None:
            cpu = (ticks - self._ticks) / os.sysconf("SC_CLK_TCK")
        peak = re.search(rb"^VmHWM:\s*([0-9]+) kB", _proc(self._pid, "status"), re.MULTILINE)
        return ResourceReceipt(
            limit_hash=digest(self._limits),
            wall_seconds=wall,
            supervisor_identity=_SUPERVISOR,
            image_identity={"kind": "host_process", "command_sha256": digest(self._command)},
            cpu_seconds=cpu,
            peak_rss_bytes=int(peak[1]) * 1024 if peak else None,
            accelerator_seconds=None,
            accelerator_peak_memory_bytes=None,
            exit_code=None,
            oom_killed=False,
            timed_out=reason == "timed_out",
            exit_reason=reason,
        ).plain()


def _cpu_ticks(pid: int) -> int | None:
    # After the name in brackets, proc(5) has utime, stime, cutime and cstime as 12th to 15th.
    times = _proc(pid, "stat").rpartition(b")")[2].split()[11:15]
    return sum(map(int, times)) if times else None


def _proc(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
