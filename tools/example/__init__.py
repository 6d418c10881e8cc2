"""A toy help desk, used by ``evalledger demo`` and ``evalledger init --example``."""

import re
from importlib.resources import files


def starter_source() -> str:
    """Return ``helpdesk.py`` with absolute imports, so that a copy runs from any folder."""
    source = files(__name__).joinpath("helpdesk.py").read_text(encoding="utf-8")
    source = re.sub(r"(?m)^from \.\.", "from evalledger.tools.", source)
    return re.sub(r"(?m)^from \.", "from evalledger.tools.example.", source)


def starter_files() -> dict[str, str]:
    """Return a campaign file and its arena, by name."""
    campaign = files(__name__).joinpath("campaign.toml").read_text(encoding="utf-8")
    return {"campaign.toml": campaign, "arena.py": starter_source()}
