"""Other programs' files: recognised by content, checked without a ledger, and recorded in one.

Start with ``interface``, which says what a format supplies, and ``examine``, which ``check`` and
``import`` call. ``registry`` lists the formats, and ``source`` reads a user's file.
"""

from .interface import Checked, Format, Options, Recorded
from .source import Source

__all__ = ["Checked", "Format", "Options", "Recorded", "Source"]
