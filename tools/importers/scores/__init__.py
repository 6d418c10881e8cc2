"""What all readers of per-task scores share. A reader fills a :class:`Draft`; the rest is here."""

from ....domain.run.values import Formula
from .checked import run_format
from .draft import Draft

__all__ = ["Draft", "Formula", "run_format"]
