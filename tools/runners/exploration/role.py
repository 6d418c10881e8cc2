"""One role: it runs its handler, measures it, and alone signs what came of it.

It signs nothing that the host hands it. The host gives a request and, later, a place in the
ledger; the fact is the role's own. Calls and replies are JSON, so a role works the same inside
the host as in a process of its own.
"""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from ....domain.common.redaction import redact
from ....domain.exploration.answers import CONTENTS, PAYLOADS, ending, read_answer
from ....domain.exploration.events import MAX_MESSAGE, ROLE_FACTS
from ....domain.formats.chainlesschain.digests import Json, own_digest
from ....domain.formats.chainlesschain.plan import Authority, RoleManifest, key_digest
from ....domain.formats.chainlesschain.receipts import (
    signature_text,
    signed_bytes,
    unsigned_receipt,
)
from ....domain.formats.chainlesschain.requests import binding
from ....domain.formats.chainlesschain.values import Metrics, Role, time_text
from ....ledger.errors import InputError
from ....ledger.format.attachments import Attachment
from ....ledger.format.encoding import to_base64
from ....ledger.format.leaf import sign_leaf
from ....ledger.format.signing import Signer
from ...usercode.background import in_background
from ...usercode.function_digest import code_digest
from ...usercode.link import Ask
from .executors import HandlerExecutor, ProcessExecutor, ThreadExecutor
from .role_clients import EXECUTOR
from .runtime import Handler
from .supervisor import Clock, Ending, Supervisor

_PLACE = ("origin", "stream", "version", "prev", "seen", "refs")


@dataclass(frozen=True)
class _Unsigned:
    request: Json
    ending: Ending
    answer: Json


class RoleService:
    """Answers the host's calls to one role: it runs the role's handlers and signs their outcomes.

    ``handlers`` holds ``handler`` and, for a grader, perhaps ``prepare``.
    """

    def __init__(
        self,
        role: Role,
        signer: Signer,
        handlers: Mapping[str, Handler],
        broker: Ask,
        clock: Clock,
        *,
        isolate: bool = True,
    ) -> None:
        self._role: Role = role
        self._signer, self._handlers, self._broker, self._clock = signer, handlers, broker, clock
        self._isolate = isolate
        self._authority = Authority.parse(
            {
                "role": role,
                "authorityId": f"{role}.{signer.id[:12]}",
                "revision": 1,
                "handlerArtifactDigest": code_digest(handlers),
                "publicKeyDigest": key_digest(signer.public.raw),
            },
            f"the {role} authority",
        )
        self._lock = threading.Lock()
        self._executors: dict[int, HandlerExecutor] = {}
        self._cancelled: dict[str, threading.Event] = {}
        self._unsigned: dict[str, _Unsigned] = {}

    def ask(self, op: str, args: Json) -> Future[Any]:
        """Start the call named ``op`` in a thread, and return the future of its reply."""
        calls = {
            "describe": self._describe,
            "ready": self._ready,
            "prepare": self._prepare,
            "perform": self._perform,
            "sign": self._sign,
            "cancel": self._cancel,
        }
        return in_background(lambda: calls[op](args))

    def close(self) -> None:
        """Cancel every step, and stop every handler that is running."""
        with self._lock:
            for cancelled in self._cancelled.values():
                cancelled.set()
            for executor in self._executors.values():
                executor.end()

    def _describe(self, _: Json) -> Json:
        return {
            "authority": self._authority.plain(),
            "key": str(self._signer.public),
            "prepares": "prepare" in self._handlers,
        }

    def _ready(self, job: Json) -> None:
        self._executor(job[EXECUTOR]).ready()

    def _cancel(self, job: Json) -> None:
        self._cancellation(job["step"]).set()

    def _prepare(self, job: Json) -> Json:
        ended = self._supervise("prepare", job, Metrics.of())
        return {"reason": ended.reason, "used": ended.used.plain(), "error": ended.error}

    def _perform(self, job: Json) -> None:
        prepared: Json | None = job["prepared"]
        used = Metrics.of()
        if prepared:
            used = Metrics.parse(prepared["used"], "prepare")
        if prepared and prepared["reason"] != "completed":
            ended = Ending(prepared["reason"], used, error=prepared["error"])
        else:
            ended = self._supervise("handler", job, used)
        answer: Json = {}
        if ended.reason == "completed":
            try:
                answer = read_answer(self._role, job["request"], ended.value, ended.used.tokens)
            except InputError as error:
                ended = replace(ended, reason="operation-failed", error=str(error), kept={})
        self._unsigned[job["step"]] = _Unsigned(job["request"], ended, answer)

    def _supervise(self, name: str, job: Json, used: Metrics) -> Ending:
        self._require_own(RoleManifest.parse(job["manifest"], "the manifest"), job["request"])
        step = job["step"]
        supervisor = Supervisor(
            Metrics.parse(job["limits"], "the limits"),
            used,
            lambda op, args: self._broker(op, {**args, "step": step}),
            self._clock,
            self._cancellation(step),
        )
        return supervisor.run(self._executor(job[EXECUTOR]), name, job["request"])

    def _require_own(self, manifest: RoleManifest, request: Json) -> None:
        if not (
            manifest.authorities[self._role] == self._authority
            and own_digest(manifest.plain(), "manifestDigest") == request["executionManifestDigest"]
            and own_digest(request, "requestDigest") == request["requestDigest"]
        ):
            raise InputError(f"the request is not bound to a manifest that names this {self._role}")

    def _sign(self, job: Json) -> Json:
        """Sign the outcome of a step, once, and return the leaf with its attachments."""
        role = self._role
        if (work := self._unsigned.pop(job["step"], None)) is None:
            raise InputError(f"the {role} role has no outcome to sign for {job['step']}")
        ended, answer, kind = work.ending, dict(work.answer), ROLE_FACTS[role]
        bill = answer.pop("providerSettlement", None)
        payload: Json = {
            **binding(role, work.request),
            **answer,
            **ending(role, work.request, ended.reason),
            "metrics": ended.used.plain(),
            "issuedAt": time_text(self._clock.now()),
        }
        receipt = unsigned_receipt(self._authority, PAYLOADS[role].parse(payload, "the receipt"))
        data: Json = {
            "payload": payload,
            "signature": signature_text(self._signer.sign(signed_bytes(receipt))),
            "reason": ended.reason,
            "message": ended.error and redact(ended.error, MAX_MESSAGE).partition("\n")[0],
        }
        if role == "execution":
            data["settlement"] = bill
        contents = {name: ended.kept.get(payload[field]) for name, field in CONTENTS[role].items()}
        if ended.error:
            contents["error"] = ended.error.encode(errors="replace")
        files = {name: Attachment.erasable(text) for name, text in contents.items() if text}
        body = {
            **{name: job["place"][name] for name in _PLACE},
            "type": kind.TYPE,
            "schema": kind.SCHEMA,
            "attachments": {name: file.name for name, file in files.items()},
            "data": kind.parse(data, kind.TYPE).plain(),
        }
        return {
            "leaf": sign_leaf(body, self._signer).raw.decode(),
            "files": {file.name: to_base64(file.stored).decode() for file in files.values()},
        }

    def _executor(self, number: int) -> HandlerExecutor:
        """Return an executor. Rounds that overlap use different ones, so one can be ended alone."""
        with self._lock:
            if number not in self._executors:
                self._executors[number] = self._new_executor()
            return self._executors[number]

    def _new_executor(self) -> HandlerExecutor:
        if self._isolate:
            return ProcessExecutor(self._handlers, f"the {self._role} handler")
        return ThreadExecutor(self._handlers)

    def _cancellation(self, step: str) -> threading.Event:
        with self._lock:
            return self._cancelled.setdefault(step, threading.Event())


def handlers_of(handler: Handler, prepare: Handler | None) -> Mapping[str, Handler]:
    """Return a role's functions under the names by which ``RoleService`` calls them."""
    if prepare:
        return {"handler": handler, "prepare": prepare}
    return {"handler": handler}
