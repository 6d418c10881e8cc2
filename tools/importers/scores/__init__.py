"""What all readers of per-task scores share.

Start with ``draft``, which a reader fills. ``checked`` recomputes its figures, and ``recording``
appends it to a ledger.
"""

from ....domain.run.values import Formula
from .checked import run_format
from .draft import Draft

__all__ = ["Draft", "Formula", "run_format"]
