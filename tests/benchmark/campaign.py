"""A campaign of any length, made of the events that the runner records on the toy help desk.

The runner works each task under the first seed. Every other cell repeats one of those under its
own seed, with its own request digests and salts, so that each rule has its usual work to do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evalledger.domain.campaign.aggregates import any_plan_of, id_in
from evalledger.domain.campaign.cell_events import CellStarted, PairRecorded, cell_stream
from evalledger.domain.campaign.cell_text import payloads_of
from evalledger.domain.campaign.plan import CampaignPlan
from evalledger.domain.campaign.systems_plan import SystemsPlan
from evalledger.domain.catalog import CATALOG
from evalledger.domain.formats.agentinputlab.plan import PlannedCell
from evalledger.ledger.errors import InputError
from evalledger.ledger.format import strictjson
from evalledger.ledger.format.attachments import SALT_SIZE, Attachment
from evalledger.ledger.format.leaf import Leaf, sign_leaf
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.rules.judge import event_of
from evalledger.ledger.store.source import Database, ReadSet
from evalledger.ledger.write.writer import EventDraft, Writer, body_for
from evalledger.tools.example.demo.campaign import toy_study
from evalledger.tools.example.demo.stage import Stage
from evalledger.tools.operations.claims import claim_as_runner
from evalledger.tools.operations.home import Home
from evalledger.tools.operations.ledgers import create_ledger, writing
from evalledger.tools.runners.campaign.runner import run_campaign

from .systems import Trials

TASKS = 40
EVENTS_PER_CELL = 9
_BATCH = 500


def start(location: str, home: Home, room: int, tasks: int = TASKS) -> None:
    """Open a ledger, plan a campaign with room for that many events, and run its first seed."""
    create_ledger(location, home)
    seeds = 2 + room // (tasks * EVENTS_PER_CELL)
    with TemporaryDirectory() as scratch, writing(location, home) as writer:
        stage = Stage(location, home, writer, Path(scratch), tasks)
        study = toy_study(stage, tasks, seeds=list(range(1, seeds + 1)))
        with claim_as_runner(writer.store) as presence:
            run_campaign(writer, study, presence, shard=(0, seeds))


@dataclass(frozen=True)
class Cells:
    """The cells that a started ledger still lacks."""

    plan: CampaignPlan
    recorded: dict[str, list[EventDraft]]
    """By task, what the runner recorded."""
    done: int
    events_per_cell = EVENTS_PER_CELL

    @classmethod
    def of(cls, writer: Writer) -> "Cells | Trials":
        with writer.view() as view:
            [campaign] = view.streams_under("campaign/")
            plan = any_plan_of(view, id_in(campaign))
            streams = list(view.streams_under("cell/"))
        if isinstance(plan, SystemsPlan):
            first = next(_stored(writer.store, streams[0]))
            return Trials(plan, first.fact.plain()["worker"], first.refs, len(streams))
        tasks = len(plan.cells) // len(plan.manifest.seeds)
        drafts = [list(_stored(writer.store, stream)) for stream in streams[:tasks]]
        units = [each[0].fact.plain()["unit"] for each in drafts]
        return cls(plan, dict(zip(units, drafts, strict=True)), len(streams))

    def __iter__(self) -> Iterator[list[EventDraft]]:
        seeds, tasks = len(self.plan.manifest.seeds), len(self.recorded)
        for number in range(self.done, seeds * tasks):
            seed, task = divmod(number, tasks)
            yield list(self._repeat(self.plan.cells.cell_at(task * seeds + seed)))

    def _repeat(self, cell: PlannedCell) -> Iterator[EventDraft]:
        drafts, terms = self.recorded[cell.unit_id], self.plan.terms(cell)
        facts: list[Any] = [draft.fact for draft in drafts]
        inputs = strictjson.loads(text_of(drafts[2].attachments["payloads"]), "the payloads")
        requests = terms.request_digests(facts[1].checkpoint, payloads_of(inputs, facts[2], terms))
        facts[0] = CellStarted.of(cell, 1, facts[0].worker)
        facts[2] = facts[2].model_copy(update={"requests": requests})
        stream = cell_stream(self.plan.campaign_id, cell)
        for draft, fact in zip(drafts, facts, strict=True):
            if isinstance(fact, PairRecorded):
                request = {"request_sha256": requests[fact.pair.treatment_arm_id]}
                fact = PairRecorded(attempt=1, pair=fact.pair.model_copy(update=request))
            salted = {
                name: Attachment.erasable(text_of(a)) for name, a in draft.attachments.items()
            }
            yield EventDraft(stream, fact, draft.refs, salted)


def grow(location: str, home: Home, size: int) -> None:
    """Add whole cells until the ledger has at least ``size`` events, and seal it.

    Each event is signed as if appended by itself. None is judged here: the audits that are timed
    do that, and the benchmark stops if one fails.
    """
    with writing(location, home) as writer:
        lacked = Cells.of(writer)
        cells, runner, log = iter(lacked), writer.signer("runner"), writer.signer("log")
        with writer.view() as view:
            edge, origin = view.edge.copy(), view.origin or ""
            while (lacking := size - edge.size) > 0:
                leaves: list[Leaf] = []
                files: list[Attachment] = []
                basis = ReadSet(edge.size, (), ())
                for cell in islice(cells, min(_BATCH, -(-lacking // lacked.events_per_cell))):
                    for version, draft in enumerate(cell, 1):
                        fields = body_for(draft, view, view.size) | {
                            "version": version,
                            "prev": leaves[-1].id if version > 1 else None,
                            "seen": {"size": edge.size, "root": edge.root().hex()},
                        }
                        leaves.append(sign_leaf(fields, runner))
                        files += draft.attachments.values()
                        edge.append(leaves[-1].hash)
                if not leaves:
                    raise InputError(f"the campaign has no room for {size:,} events")
                writer.store.append(leaves, files, basis)
        writer.store.add_seal(Seal.sign(origin, edge.size, edge.root(), log))


def _stored(database: Database, stream: str) -> Iterator[EventDraft]:
    for index, raw in database.stream_rows(stream, 0, database.size()):
        leaf = Leaf.parse(raw)
        body = leaf.body
        if found := CATALOG.find(body.type, body.schema_version):
            files = {
                name: Attachment(digest, database.attachment(digest) or b"")
                for name, digest in body.attachments.items()
            }
            yield EventDraft(stream, event_of(leaf, index, found[1]).fact, body.refs, files)


def text_of(attachment: Attachment) -> bytes:
    return attachment.stored[SALT_SIZE:]
