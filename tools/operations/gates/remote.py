"""Answering from a request file, with no access to the ledger.

A request file is a receipt of the gate's streams, with the plan attached. The answer is judged
against that excerpt by the ledger's own rules before it is handed out.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ....domain.campaign.gate_events import GateAnswer
from ....domain.campaign.gate_rules import REQUESTS
from ....domain.catalog import CATALOG
from ....ledger.audit.run import Trust
from ....ledger.errors import EvidenceError, InconclusiveError, InputError, RefusedError
from ....ledger.findings import verdict_of
from ....ledger.format.leaf import Leaf, sign_leaf
from ....ledger.format.names import EventId
from ....ledger.format.signing import Signer
from ....ledger.receipts.receipt import MAX_RECEIPT, Receipt
from ....ledger.receipts.verify import verify_receipt
from ....ledger.rules.aggregate import Event, Fact, Undecidable
from ....ledger.rules.history import EMPTY, History, Stream
from ....ledger.rules.judge import judge
from ....ledger.store.files import read_file, write_file
from ....ledger.write.writer import body_for
from ....projections.campaign.gates import Gate
from ..home import Home, parse_fingerprint
from .answers import answer_file, draft_answer, read_answers


class RequestFile(History):
    """The verified events of a request file, as far as the gate's rules need them."""

    def __init__(self, path: Path, home: Home, trust: Sequence[str]) -> None:
        super().__init__()
        receipt = Receipt.parse(read_file(path, MAX_RECEIPT), str(path))
        named = [parse_fingerprint(each) for each in trust]
        checked = verify_receipt(receipt, CATALOG, Trust(named or home.trusted(), bool(named)))
        if checked.seal is None:
            raise EvidenceError(f"{path} does not verify; ask for it again", checked.findings)
        if verdict_of(checked.findings) != "passed":
            raise InconclusiveError(f"{path} is not verified, so it is not used", checked.findings)
        self.origin, self.size = checked.seal.origin, checked.seal.size
        self._home, self._roots, self._files = home, dict(checked.roots), receipt.attachments
        self._fingerprint = checked.fingerprint
        self._indexes = {event.id: event.index for event in checked.events}
        self._streams: dict[str, Stream] = {}
        for event in checked.events:
            if found := CATALOG.find(event.fact.TYPE, event.fact.SCHEMA):
                if found[0] is REQUESTS:
                    self._check_request(event, path)
                self._streams[event.stream] = self.stream(event.stream).evolved(found[0], event)

    def _check_request(self, event: Event[Fact], path: Path) -> None:
        try:
            broken = list(REQUESTS.admit(event, self.state(REQUESTS, event.stream), self))
        except Undecidable:
            raise InputError(f"{path} lacks the plan; ask for one from: gate export") from None
        if broken:
            raise EvidenceError(f"the request in {path} is not sound", broken)

    def answer(self, gate: Gate, fact: GateAnswer, signer: Signer) -> list[Leaf]:
        """Sign an answer. It comes with the approver's earlier ones that this file lacks."""
        draft = draft_answer(gate, fact, signer)
        earlier_answers = (
            self._home.folder / "answers" / f"{self._fingerprint}-{gate.scope}-{signer.id}"
        )
        leaves: list[Leaf] = []
        for leaf in read_answers(earlier_answers) if earlier_answers.exists() else ():
            if leaf.body.prev == self.head(draft.stream):
                # The approver verified that root when they signed.
                self._roots.setdefault(leaf.body.seen.size, bytes.fromhex(leaf.body.seen.root))
                leaves.append(self._admit(leaf))
        if not leaves or leaves[-1].body.type != fact.TYPE:
            leaves.append(self._admit(sign_leaf(body_for(draft, self, self.size), signer)))
        write_file(earlier_answers, answer_file(leaves))
        return leaves

    def _admit(self, leaf: Leaf) -> Leaf:
        judgement = judge(leaf, max(self.size, leaf.body.seen.size), self, CATALOG)
        if broken := [each for each in judgement.findings if each.fails]:
            raise RefusedError(f"{leaf.body.type} was refused: {broken[0].message}", broken)
        self._streams[leaf.body.stream] = judgement.stream
        return leaf

    def stream(self, name: str) -> Stream:
        return self._streams.get(name, EMPTY)

    def streams_under(self, prefix: str) -> Iterable[str]:
        return [name for name in self._streams if name.startswith(prefix)]

    def root(self, size: int) -> bytes | None:
        return self._roots.get(size)

    def index_of(self, event_id: str) -> int | None:
        return self._indexes.get(EventId(event_id))

    def stored(self, name: str) -> bytes | None:
        return self._files.get(name)
