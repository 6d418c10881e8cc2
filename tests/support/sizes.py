"""The one switch that gives the long randomised and exhaustive tests their full size."""

import os

FULL = bool(os.environ.get("FULL"))


def sized(usual, *, full):
    """Return ``full`` under ``make test FULL=1``, and else ``usual``."""
    return full if FULL else usual
