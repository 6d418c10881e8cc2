"""A forger who holds every key, and re-signs, re-chains and re-seals an edited history.

    forger = Forger(space)
    forger.find("pair.recorded").data["arm"] = "other"
    assert "cell.pair_arm" in forger.errors()

What it writes has perfect signatures, chains and seals, so only the replayed rules can catch it.
"""

import copy
import json
from dataclasses import dataclass, field
from pathlib import Path

from evalledger.domain.catalog import CATALOG
from evalledger.ledger.audit.run import Trust, audit
from evalledger.ledger.format.attachments import Attachment, content_of, is_erasable
from evalledger.ledger.format.leaf import Leaf, envelope, open_envelope
from evalledger.ledger.format.merkle import TreeEdge, leaf_hash
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.store.archive import attachment_path, write_archive
from evalledger.ledger.store.source import StoredLeaf
from evalledger.tools.operations.keyfiles import load_key


@dataclass(eq=False)
class Forged:
    """An event to edit in place. ``refs`` hold the old ids, which are mapped to the new."""

    id: str
    stream: str
    type: str
    key: str
    data: dict
    refs: dict = field(default_factory=dict)
    attachments: dict = field(default_factory=dict)
    schema: int = 1
    time: str = "2027-01-05T09:30:00.000000Z"
    override: dict = field(default_factory=dict)
    """Body fields to write in place of the right ones, such as ``prev``."""


class Forger:
    def __init__(self, space, signers=(), catalog=CATALOG):
        """``signers`` are any keys that are not in the workspace's home."""
        held = [*map(load_key, (space.folder / "home" / "keys").glob("*.pem")), *signers]
        self.signers = {signer.id: signer for signer in held}
        self.events, self.files, self.catalog = [], {}, catalog
        with space.auditing() as audited:
            self.origin, self.grants = audited.replay.origin, audited.keys
            self.log_key = self.key_of("log", audited.count)
            for row in audited.source.rows():
                leaf = Leaf.parse(row.leaf)
                body = leaf.body
                fields = (body.data, body.refs, body.attachments, body.schema_version, body.time)
                self.events.append(Forged(leaf.id, body.stream, body.type, body.key, *fields))
                self.files |= {n: audited.source.attachment(n) for n in body.attachments.values()}
                if len(self.events) == 1:
                    self._first = row.leaf
        self.fingerprint = self.events[0].id

    def key_of(self, role, index=None):
        """Return the id of a key with this role."""
        grants = [each for each in self.grants.grants.values() if each.role == role]
        return [each for each in grants if index is None or each.valid_at(index)][-1].key.id

    def all(self, type=None, stream=""):
        return [e for e in self.events if type in (None, e.type) and e.stream.startswith(stream)]

    def find(self, type, stream="", nth=0):
        return self.all(type, stream)[nth]

    def drop(self, *events):
        """Remove events, and every citation of them."""
        gone = {event.id for event in events}
        self.events = [each for each in self.events if each not in events]
        for each in self.events:
            each.refs = {n: [r for r in cited if r not in gone] for n, cited in each.refs.items()}

    def insert(self, event, *, before=None, after=None):
        """Put an event, new or moved, at a place; by default, at the end."""
        self.events = [each for each in self.events if each is not event]
        anchor = before or after
        place = self.events.index(anchor) + (before is None) if anchor else len(self.events)
        self.events.insert(place, event)
        return event

    def repeat(self, event, **place):
        """Insert a copy; by default, right after the original."""
        twin = copy.deepcopy(event)
        twin.id = leaf_hash(f"{event.id} {len(self.events)}".encode()).hex()
        return self.insert(twin, **(place or {"after": event}))

    def add(self, stream, fact, refs=None, *, role=None, **place):
        new_id = leaf_hash(f"new {len(self.events)}".encode()).hex()
        key = self.key_of(role or fact.ROLE)
        event = Forged(new_id, stream, fact.TYPE, key, fact.plain(), refs or {}, {}, fact.SCHEMA)
        return self.insert(event, **place)

    def sign_as(self, event, role):
        event.key = self.key_of(role)

    def read(self, event, name):
        """Return an event's JSON attachment."""
        digest = event.attachments[name]
        return json.loads(content_of(digest, self.files[digest]))

    def attach(self, event, name, content):
        """Give an event another attachment, of the kind that it had: bytes, or data as JSON."""
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        erasable = is_erasable(event.attachments.get(name, ""))
        attachment = (Attachment.erasable if erasable else Attachment.plain)(content)
        self.files[attachment.name] = attachment.stored
        event.attachments[name] = attachment.name

    def forge(self):
        """Return the new history as something that can be audited."""
        edge, leaves, heads, new_ids = TreeEdge(), [], {}, {}
        for event in self.events:
            version, prev = heads.get(event.stream, (0, None))
            body = {
                "origin": self.origin,
                "stream": event.stream,
                "version": version + 1,
                "prev": prev,
                "seen": {"size": edge.size, "root": edge.root().hex()},
                "type": event.type,
                "schema": event.schema,
                "key": event.key,
                "time": event.time,
                "refs": {n: [new_ids.get(r, r) for r in cited] for n, cited in event.refs.items()},
                "attachments": event.attachments,
                "data": event.data,
                **event.override,
            }
            if not leaves and body == json.loads(open_envelope(self._first)[0]):
                leaves.append(self._first)  # Keep the fingerprint.
            else:
                text = json.dumps(body, separators=(",", ":"))
                leaves.append(envelope(text.encode(), self.signers[event.key]))
            new_ids[event.id] = edge.append(leaf_hash(leaves[-1]))[0].hex()
            heads[event.stream] = (version + 1, new_ids[event.id])
        seal = Seal.sign(self.origin, edge.size, edge.root(), self.signers[self.log_key])
        return Memory(leaves, bytes(seal), {k: v for k, v in self.files.items() if v is not None})

    def audit(self, since=None):
        return audit(self.forge(), self.catalog, Trust([self.fingerprint], True, since))

    def rules(self):
        """Return the ids of all the rules that the audit names."""
        return {finding.rule.id for finding in self.audit().findings}

    def errors(self):
        """Return the ids of the rules that make the audit fail."""
        return {finding.rule.id for finding in self.audit().findings if finding.fails}

    def write(self, folder):
        """Write the forgery as an archive, for the command line."""
        return self.forge().write(Path(folder))


@dataclass
class Memory:
    """An archive in memory."""

    leaves: list
    seal: bytes
    files: dict

    def rows(self, start=0):
        return map(StoredLeaf, self.leaves[start:])

    def seals(self):
        return [self.seal]

    def attachment(self, name):
        return self.files.get(name)

    def close(self):
        pass

    def write(self, destination):
        files = [(attachment_path(name), data) for name, data in self.files.items()]
        write_archive(destination, self.leaves, [("seal", self.seal), *files])
        return destination
