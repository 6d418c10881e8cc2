"""Other programs' files: recognised by content, checked without a ledger, and recorded in one."""

from .interface import Checked, Format, Options, Recorded
from .source import Source

__all__ = ["Checked", "Format", "Options", "Recorded", "Source"]
