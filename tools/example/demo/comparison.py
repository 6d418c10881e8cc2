"""The demo's lead: three toy systems, held against a pass mark that was sealed first."""

import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from ...runners.campaign.files.from_systems import systems_study_of
from ...runners.campaign.files.systems_file import SystemsFile
from ..templates import template_files
from .campaign import run_study
from .stage import Stage

COMPARISON = "launch"


def comparison(stage: Stage) -> list[str]:
    """Run the comparison that ``init --template class`` writes."""
    files = template_files("class")
    file = SystemsFile.parse(tomllib.loads(files["campaign.toml"]), "the demo")
    # Under the scratch folder, this module would count among the code of the later campaigns.
    with TemporaryDirectory() as folder:
        Path(folder, "evaluation.py").write_text(files["evaluation.py"], "utf-8")
        cells = run_study(stage, systems_study_of(file, Path(folder), [])).tally.completed
    return [f"Comparison: sealed a pass mark, then ran three toy systems in {cells:,} cells."]
