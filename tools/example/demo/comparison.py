"""The demo's lead: three toy systems, held against a pass mark that was sealed first."""

import tomllib

from ...runners.campaign.files.from_systems import systems_study_of
from ...runners.campaign.files.systems_file import SystemsFile
from ..templates import template_files
from .campaign import run_study
from .stage import Stage

COMPARISON = "launch"


def comparison(stage: Stage) -> list[str]:
    """Run the comparison that ``init --template class`` writes."""
    files, folder = template_files("class"), stage.scratch / COMPARISON
    folder.mkdir()
    (folder / "evaluation.py").write_text(files["evaluation.py"], "utf-8")
    file = SystemsFile.parse(tomllib.loads(files["campaign.toml"]), "the demo")
    cells = run_study(stage, systems_study_of(file, folder, [])).tally.completed
    return [f"Comparison: sealed a pass mark, then ran three toy systems in {cells:,} cells."]
