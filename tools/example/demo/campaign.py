"""The demo's main campaign: five treatments on the toy help desk."""

import tomllib
from typing import Any

from ....domain.campaign.gate_events import GateApproved
from ....ledger.errors import RefusedError
from ....projections.campaign.gates import gates_in
from ...operations.claims import claim_as_runner
from ...operations.gates.answers import draft_answer
from ...operations.ledgers import grant_new_key
from ...runners.campaign.files.campaign_file import CampaignFile
from ...runners.campaign.files.from_toml import study_of
from ...runners.campaign.gate_request import request_gates
from ...runners.campaign.runner import RunResult, run_campaign
from ...runners.campaign.study import AnyStudy, Study
from .. import starter_files
from .stage import Stage

STUDY = "helpdesk"


def toy_study(
    stage: Stage, /, tasks: int, arena: dict[str, Any] | None = None, seed: int = 1, **keys: Any
) -> Study:
    """Return the example campaign, with some of its keys and its arena's keys replaced."""
    files = starter_files()
    (stage.scratch / "arena.py").write_text(files["arena.py"], "utf-8")
    value = tomllib.loads(files["campaign.toml"]) | keys
    value["arena"] |= {"id": STUDY, "parameters": {"tasks": tasks, "seed": seed}, **(arena or {})}
    return study_of(CampaignFile.parse(value, "the demo"), stage.scratch, [], stage.writer)


def run_study(stage: Stage, study: AnyStudy) -> RunResult:
    with claim_as_runner(stage.writer.store) as presence:
        ran = run_campaign(stage.writer, study, presence)
    if ran.blockers:
        raise RefusedError(f"the demo's campaign is blocked: {ran.blockers[0]}")
    return ran


def campaign(stage: Stage) -> list[str]:
    study, writer = toy_study(stage, stage.units, {"gated": True}), stage.writer
    approver = grant_new_key(writer, stage.home, "approver", "demo")
    request_gates(writer, study)
    with writer.view() as view:
        gate = gates_in(view)[-1]
    writer.append(draft_answer(gate, GateApproved(reason="for the demo"), approver))
    cells = run_study(stage, study).tally.completed
    return [
        "Gate: checked that the arena resets, and signed its approval with an approver's key.",
        f"Campaign: sealed its plan, then ran {cells:,} cells of five pairs each.",
    ]
