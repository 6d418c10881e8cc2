"""Telling whether two keys have the same holder."""

import unicodedata


def plain_holder(holder: str) -> str:
    """Return a name without the case, spacing and marks by which one holder could pass as two."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", holder).casefold()))
