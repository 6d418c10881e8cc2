"""A ledger with a public and a secret campaign, and ways to search and to doctor an excerpt."""

import json
import zipfile
from base64 import b64decode

from evalledger.ledger.format.merkle import leaf_hash
from support.campaigns import write_campaign
from support.forger import Forger
from support.workspace import Workspace

FAIL_ONCE = (
    "from pathlib import Path\n"
    "if step == 'run' and task.id == 't01' and not Path('failed').exists():\n"
    "    Path('failed').touch()\n"
    "    raise RuntimeError('timed out')"
)
SECRETS = ("skunkworks", "wolpertinger", "0.73125", "leaked to the press", "a customer asked")


def write_secret_campaign(space, tasks=2):
    """The same tasks under another study, with its own arm, score and text."""
    write_campaign(space, tasks=tasks, hook="if step == 'run': return Outcome(0.73125)")
    for name in ("arena.py", "campaign.toml"):
        path = space.folder / name
        text = path.read_text().replace("curate", "wolpertinger")
        path.write_text(text.replace('"sums"', '"skunkworks"'))


def two_campaigns(folder):
    """Run a gated public campaign and a secret one, retract from both, and revoke a key."""
    space = Workspace(folder).init()
    space.ok("key", "grant", "approver", "--holder", "compliance")
    write_campaign(space, tasks=3, hook=FAIL_ONCE, arena_keys="gated = true")
    space.ok("gate", "request")
    space.ok("gate", "approve")
    space.public = space.ok("run")["id"]
    space.ok("gate", "revoke", "--reason", "the study is over")
    write_secret_campaign(space)
    space.secret = space.ok("run")["id"]
    space.ok("retract", space.secret, "--task", "t00", "--reason", "leaked to the press")
    space.ok("retract", space.public, "--task", "t02", "--reason", "its answer was in the prompt")
    space.ok("erase", space.secret, "--name", "state", "--reason", "a customer asked")
    spare = space.ok("key", "grant", "grader", "--holder", "temp")["key"]
    space.ok("key", "revoke", spare, "--reason", "left the team")
    return space


def interleaved(space, folder, random):
    """Return a workspace with the same events, in which the two campaigns take random turns."""
    forger = Forger(space)
    start = forger.events.index(forger.find("gate.requested"))
    stop = forger.events.index(forger.find("result.retracted"))
    split = forger.events.index(forger.find("gate.revoked")) + 1
    lanes = [forger.events[start:split], forger.events[split:stop]]
    turns = [number for number, lane in enumerate(lanes) for _ in lane]
    random.shuffle(turns)
    forger.events[start:stop] = [lanes[number].pop(0) for number in turns]
    return restored(space, forger, folder)


def restored(space, forger, folder):
    """Return a workspace with the same keys, whose live ledger is the forger's history."""
    other = space.copy(folder)
    for stale in (*other.folder.glob("evalledger.db*"), *other.folder.glob("home/seals/*")):
        stale.unlink()
    forger.write(other.folder / "forged")
    other.ok("copy", "forged", "evalledger.db", "--restore")
    other.fingerprint, other.public, other.secret = space.fingerprint, space.public, space.secret
    return other


def body_of(line):
    """Return the decoded body of a leaf, or None for a line of withheld events."""
    envelope = json.loads(line)
    return json.loads(b64decode(envelope["payload"])) if "payload" in envelope else None


def lines_of(folder):
    return (folder / "excerpt.jsonl").read_bytes().splitlines()


def write_lines(folder, lines):
    (folder / "excerpt.jsonl").write_bytes(b"".join(line + b"\n" for line in lines))


def withhold(folder, chosen):
    """Replace each event whose body is ``chosen`` by its hash, which leaves the root as it was."""
    lines, count = lines_of(folder), 0
    for number, line in enumerate(lines):
        if (body := body_of(line)) and chosen(body):
            lines[number] = b'{"withheld":1,"root":"%s"}' % leaf_hash(line).hex().encode()
            count += 1
    assert count
    write_lines(folder, lines)


def decoded_text(path):
    """Return all that a zipped excerpt holds: names of files, their bytes, and decoded bodies."""
    with zipfile.ZipFile(path) as excerpt:
        parts = [name + excerpt.read(name).decode(errors="replace") for name in excerpt.namelist()]
        parts += [json.dumps(body_of(line)) for line in excerpt.read("excerpt.jsonl").splitlines()]
    return "\n".join(parts)
