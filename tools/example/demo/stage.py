"""What each step of the demo is given."""

from dataclasses import dataclass
from pathlib import Path

from ....ledger.write.writer import Writer
from ...operations.home import Home


@dataclass(frozen=True)
class Stage:
    location: str
    home: Home
    writer: Writer
    scratch: Path
    """A folder that is removed afterwards."""
    units: int
    """How many tasks the main campaign has."""
