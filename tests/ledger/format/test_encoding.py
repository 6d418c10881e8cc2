"""Base64 has one spelling."""

from base64 import b64decode, b64encode
from itertools import product

import pytest

from evalledger.ledger.format.encoding import from_base64


def is_canonical(text):
    try:
        return b64encode(b64decode(text)) == text
    except ValueError:
        return False


def is_accepted(text):
    try:
        return from_base64(text) == b64decode(text)
    except ValueError:
        return False


@pytest.mark.parametrize("size", range(9))
def test_exactly_the_text_that_encoding_gives_is_accepted(size):
    # "A" has no spare bit set, and "B" has one.
    texts = [bytes(each) for each in product(b"AB=\n", repeat=size)]
    assert list(filter(is_accepted, texts)) == list(filter(is_canonical, texts))
