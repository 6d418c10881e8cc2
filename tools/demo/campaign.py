"""The demo's main campaign: five treatments on the toy help desk."""

import tomllib
from typing import Any

from ...ledger.errors import RefusedError
from ..campaign.campaign_file import CampaignFile
from ..campaign.from_toml import study_of
from ..campaign.presence import present
from ..campaign.runner import Ran, run_campaign
from ..campaign.study import Study
from ..example import starter_files
from .stage import Stage

STUDY = "helpdesk"


def toy_study(
    stage: Stage, /, tasks: int, arena: dict[str, Any] | None = None, **keys: Any
) -> Study:
    """Return the example campaign, with some of its keys and its arena's keys replaced."""
    files = starter_files()
    (stage.scratch / "arena.py").write_text(files["arena.py"], "utf-8")
    value = tomllib.loads(files["campaign.toml"]) | keys
    value["arena"] |= {"id": STUDY, "parameters": {"tasks": tasks}, **(arena or {})}
    return study_of(CampaignFile.parse(value, "the demo"), stage.scratch, [], stage.writer)


def run_study(stage: Stage, study: Study) -> Ran:
    with present(stage.location) as presence:
        ran = run_campaign(stage.writer, study, presence)
    if ran.blockers:
        raise RefusedError(f"the demo's campaign is blocked: {ran.blockers[0]}")
    return ran


def campaign(stage: Stage) -> list[str]:
    ran = run_study(stage, toy_study(stage, stage.units))
    return [
        f"Campaign: sealed its plan, then ran {ran.tally.completed:,} cells of five pairs each."
    ]
