"""The last steps of an audit: absent attachments, unfinished work, seals and trust."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from ..errors import EvalledgerError, InputError
from ..findings import Finding, Weight
from ..format.names import StreamName
from ..format.seal import Seal
from ..rules import checks
from ..rules.aggregate import Undecidable
from ..rules.erasures import ERASURES, NOTICES
from ..rules.keys import STREAM, SUSPECT, Keys
from ..rules.seals import check_extends, open_seal
from .audit_pass import AuditPass
from .audited import Audited
from .replay import AuditHistory
from .stored_view import StoredView
from .tally import Findings
from .trust import Trust, check_trust


class FinalChecks:
    """The checks that need every event, or that depend on what the reader trusts."""

    def __init__(
        self, audit_pass: AuditPass, view: StoredView | None = None, last_check: str | None = None
    ) -> None:
        self.replay = audit_pass.replay
        self._view, self._last_check = view, last_check
        self._pass = audit_pass
        self._found = audit_pass.found

    def finish(self, seals: Sequence[bytes], trust: Trust) -> Audited:
        """Run the final checks, and return the audit's result."""
        audit_pass, replay = self._pass, self.replay
        count = replay.size if audit_pass.until is None else audit_pass.until
        keys = audit_pass.checker.keys_at_until or replay.keys
        found = self._review(keys, count)
        seal = self._check_seals(seals, count)
        not_extended = trust.since and check_extends(trust.since, replay.origin, replay.root)
        fingerprint = replay.id_at(0) if replay.size else None
        if not_extended:
            found.add([not_extended], None, None)
        found.add(check_trust(fingerprint, trust), None, None)
        return Audited(
            source=audit_pass.source,
            catalog=audit_pass.catalog,
            replay=replay,
            findings=found.all(),
            fingerprint=fingerprint,
            trusted=fingerprint in trust.fingerprints,
            seal=seal,
            since=None if not_extended else trust.since,
            count=count,
            keys=keys,
            intact=checks.INTEGRITY.isdisjoint(found.counts) and STREAM not in found.failed_streams,
            failed_streams=found.failed_streams,
            view=self._view,
            last_check=self._last_check,
        )

    def _review(self, keys: Keys, count: int) -> Findings:
        """Add what is absent, unfinished or suspect. An audit that rehashes works it out anew."""
        basis = (count, self.replay.root(self.replay.size), len(self._found.absent))
        if self._view and self._last_check and (stored := self._view.get("review", basis)):
            self._found = stored
            return stored
        self._report_absent_attachments()
        self._review_streams()
        for finding in _check_suspect_keys(self.replay, keys):
            self._found.add([finding], finding.index, finding.stream)
        if self._view:
            self._view.put([("review", basis, self._found)])
        return self._found

    def _report_absent_attachments(self) -> None:
        erased = self.replay.state(ERASURES, NOTICES)
        for name, (index, stream) in self._found.absent.items():
            if name in erased:
                finding = checks.ERASED.broken(
                    f"attachment {name} was erased at event {erased[name]}, so it was not checked"
                )
            else:
                finding = checks.PRESENT.broken(f"attachment {name} is absent; ask for it")
            self._found.add([finding], index, stream)

    def _review_streams(self) -> None:
        for name in self.replay.streams.to_review():
            stream = self.replay.stream(name)
            if stream.opaque:
                continue
            for aggregate, state in stream.states:
                if aggregate.review is not None:
                    try:
                        self._add_review(aggregate.review(name, state, self.replay), name)
                    except (Undecidable, InputError) as reason:
                        finding = checks.DECIDABLE.broken(f"it could not be reviewed: {reason}")
                        self._found.add([finding], None, name)
                    except (EvalledgerError, MemoryError, ImportError, OSError):
                        raise
                    except Exception as error:
                        # Events that broke a rule can leave a state that makes no sense.
                        if not self._found.failed_streams:
                            raise
                        finding = checks.DECIDABLE.broken(f"it could not be reviewed: {error!r}")
                        self._found.add([finding], None, name)

    def _add_review(self, findings: Iterable[Finding], stream: str) -> None:
        """List every warning about a subject, since its own report must show it."""
        for finding in findings:
            if finding.rule.weight is Weight.WARNS and stream != NOTICES:
                self._found.listed.append(finding.at(finding.index, stream))
            else:
                self._found.add([finding], None, stream)

    def _check_seals(self, seals: Sequence[bytes], count: int) -> Seal | None:
        """Report bad seals and unsealed events, and return the newest valid seal."""
        unchecked = seals
        if self._view and self._last_check:
            # The first few were good at the last check. The newest of those is needed again.
            good_count, digest = self._view.get("seals", None) or (0, b"")
            if good_count and _digest_of(seals[:good_count]) == digest:
                unchecked = seals[good_count - 1 :]
        opened = [open_seal(each, self.replay, self.replay.size) for each in unchecked]
        bad = [each for each in opened if isinstance(each, Finding)]
        good = [each for each in opened if isinstance(each, Seal)]
        newest = max(reversed(good), key=lambda seal: seal.size, default=None)
        sealed = newest.size if newest else 0
        self._found.add(bad, None, None)
        if self._view and not bad and len(unchecked) > 1:
            self._view.put([("seals", None, (len(seals), _digest_of(seals)))])
        if sealed < count and not bad:
            message = (
                f"{count - sealed:,} of {count:,} events are not sealed; "
                "whoever has the log key can run: evalledger seal"
            )
            self._found.add([checks.SEALED.broken(message)], sealed, None)
        return newest


def _digest_of(seals: Sequence[bytes]) -> bytes:
    return sha256(b"".join(sha256(each).digest() for each in seals)).digest()


def _check_suspect_keys(replay: AuditHistory, keys: Keys) -> Iterator[Finding]:
    for key_id, start in keys.suspects().items():
        if indexes := list(replay.signed_by(key_id, start)):
            streams = (StreamName(replay.stream_at[index]) for index in indexes)
            subjects = dict.fromkeys(StreamName.of(*stream.segments[:2]) for stream in streams)
            yield SUSPECT.broken(
                f"key {key_id[:8]} is suspect from event {start}, and signed {len(indexes):,} "
                f"events from there, in {', '.join(list(subjects)[:20])}. "
                f"List them with: evalledger log --key {key_id[:8]} --from {start}"
            ).at(indexes[0], replay.stream_at[indexes[0]])
