"""The host's side of a running handler: its tools, and the record of what it uses.

Everything is in the ledger before the handler may go on, so a crash forgets none of it.
"""

import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ....domain.common.canonical import canonical
from ....domain.exploration.events import (
    Activity,
    Phase,
    ToolCalled,
    ToolRefused,
    ToolReturned,
    UsageRecorded,
    payer,
)
from ....domain.formats.chainlesschain.digests import Json
from ....domain.formats.chainlesschain.values import Role, is_id
from ....ledger.format import strictjson
from ....ledger.format.attachments import Attachment
from ....ledger.write.writer import EventDraft
from ...usercode.background import in_background, settled
from ...usercode.link import Ask, PeerError
from .repository import ExplorationRepository
from .runtime import finish, tool_value

Tool = Callable[[Any], Any]
"""A function, plain or async, from JSON data to JSON data."""


@dataclass(frozen=True)
class _Session:
    """One running handler, and the tool calls that are recorded but have not begun."""

    step: str
    phase: Phase
    over: threading.Event = field(default_factory=threading.Event)
    admitted: dict[int, Json] = field(default_factory=dict[int, Json])


class Broker:
    """Runs the tools that handlers call, and records each call and all usage."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self.tools = dict(tools)
        self._sessions: dict[tuple[Role, str], tuple[ExplorationRepository, _Session]] = {}
        self._lock = threading.RLock()

    def ask_for(self, role: Role) -> Ask:
        """Return the function by which a role calls the broker, for its running steps only."""
        return partial(self._ask, role)

    @contextmanager
    def serving(
        self, repository: ExplorationRepository, role: Role, step: str, phase: Phase
    ) -> Generator[None]:
        """Answer a role's calls for one phase of a step, until the block ends."""
        session = _Session(step, phase)
        self._sessions[role, step] = repository, session
        try:
            yield
        finally:
            with self._lock:
                session.over.set()
                del self._sessions[role, step]

    def _ask(self, role: Role, op: str, args: Json) -> Future[Any]:
        try:
            with self._lock:
                if (role, args["step"]) not in self._sessions:
                    raise PeerError(f"the {role} role is not running in {args['step']}")
                repository, session = self._sessions[role, args["step"]]
                if op == "run":
                    return in_background(partial(self._run, repository, session, args["call"]))
                calls = {"usage": _record_usage, "admit": _admit, "load": _load}
                return settled(calls[op](repository, session, args))
        except Exception as error:
            return settled(error=error)

    def _run(self, repository: ExplorationRepository, session: _Session, number: int) -> Json:
        call = session.admitted.pop(number)
        if "invalid" in call:
            reply = {"error": call["invalid"]}
        else:
            reply = _call_tool(self.tools[call["tool"]], call["input"], session.over)
        fact = ToolReturned(
            step=session.step, phase=session.phase, call=number, failed="error" in reply
        )
        with self._lock:
            if not session.over.is_set():
                _record(repository, fact, reply=reply)
        return reply


def _call_tool(tool: Tool, given: Any, over: threading.Event) -> Json:
    try:
        output = finish(tool(given), over)
    except BaseException as error:
        return {"error": f"{type(error).__name__}: {error}".encode(errors="replace").decode()}
    try:
        return {"output": tool_value(output)}
    except ValueError as error:
        return {"error": f"the output {error}"}


def _record_usage(repository: ExplorationRepository, session: _Session, args: Json) -> None:
    fields = {name: args[name] for name in ("tokens", "elapsed_ms")}
    _record(repository, UsageRecorded(step=session.step, phase=session.phase, **fields))


def _admit(repository: ExplorationRepository, session: _Session, args: Json) -> Json:
    """Record a tool call or its refusal, and say how many calls now count."""
    call = {name: args[name] for name in ("tool", "input", "invalid") if name in args}
    name: str = args["tool"]
    tool = name if is_id(name) else None
    with repository.reading() as view:
        refusal = view.refusal(view.live.steps[session.step], session.phase, tool)
    fields: Json = {"step": session.step, "phase": session.phase, "elapsed_ms": args["elapsed_ms"]}
    if refusal:
        _record(repository, ToolRefused(tool=tool, reason=refusal, **fields), call=call)
    else:
        _record(repository, ToolCalled(tool=name, **fields), call=call)
    calls = repository.live.steps[session.step].meter(payer(session.phase)).calls
    if not refusal:
        session.admitted[calls] = call
    return {"calls": calls, "refused": refusal}


def _load(repository: ExplorationRepository, _: _Session, args: Json) -> Json:
    content = repository.content(args["digest"])
    if content is None:
        return {}
    return {"value": strictjson.loads(content, args["digest"])}


def _record(repository: ExplorationRepository, fact: Activity, **texts: Json) -> None:
    files = {name: Attachment.erasable(canonical(value)) for name, value in texts.items()}
    repository.writer.append(EventDraft(repository.stream, fact, attachments=files))
