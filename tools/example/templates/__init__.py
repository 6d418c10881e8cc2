"""The files that ``evalledger init --template`` writes. Each is kept as TEMPLATE-NAME.txt."""

from importlib.resources import files
from typing import Literal

TemplateName = Literal["class", "openai", "command"]

_FILES: dict[TemplateName, tuple[str, ...]] = {
    "class": ("campaign.toml", "evaluation.py"),
    "openai": ("campaign.toml", "evaluation.py"),
    "command": ("campaign.toml", "harness.py", "ids.txt"),
}


def template_files(template: TemplateName) -> dict[str, str]:
    """Return the text of each of a template's files, by its name."""
    folder = files(__name__)
    return {
        name: folder.joinpath(f"{template}-{name.removesuffix('.txt')}.txt").read_text("utf-8")
        for name in _FILES[template]
    }
