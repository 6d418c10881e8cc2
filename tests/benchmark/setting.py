"""What a run of the benchmark is given, and the ledgers that it works on."""

import shutil
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from evalledger.tools.operations.home import Home

from .campaign import grow, start
from .systems import start_systems

Design = Literal["paired", "systems"]


@dataclass(frozen=True)
class Ledger:
    location: str
    home: Home

    @classmethod
    def within(cls, folder: Path) -> "Ledger":
        return cls(str(folder / "ledger.db"), Home(folder / "home"))


@dataclass(frozen=True)
class Setting:
    folder: Path
    events: int
    small: int
    large: int
    appends: int
    rounds: int
    tasks: int
    postgres: str | None

    def ledger(self, events: int, design: Design = "paired") -> Ledger:
        """Return a ledger of about that size, which is built unless an earlier run left it."""
        folder, begin = self.folder / str(events), start
        if design == "systems":
            folder, begin = self.folder / f"systems-{events}", start_systems
        if not folder.exists():
            with self.scratch() as scratch:
                ledger = Ledger.within(scratch / "new")
                begin(ledger.location, ledger.home, 2 * events, self.tasks)
                grow(ledger.location, ledger.home, events)
                (scratch / "new").rename(folder)
        return Ledger.within(folder)

    @contextmanager
    def copy(self, events: int, design: Design = "paired") -> Generator[Ledger]:
        """Yield such a ledger that may be changed."""
        original = Path(self.ledger(events, design).location).parent
        with self.scratch() as scratch:
            yield Ledger.within(shutil.copytree(original, scratch / "copy"))

    @contextmanager
    def scratch(self) -> Generator[Path]:
        # Not the system's folder, which may be in memory and make every commit free.
        with TemporaryDirectory(dir=self.folder) as scratch:
            yield Path(scratch)
