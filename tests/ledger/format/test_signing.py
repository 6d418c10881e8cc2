"""Signing with libsodium gives the bytes that earlier releases got from OpenSSL."""

import pytest

from evalledger.ledger.format.signing import Signer


@pytest.mark.parametrize("size", [0, 1, 64, 40_000])
def test_a_signature_is_the_one_that_openssl_makes(size):
    signer, message = Signer.generate(), b"m" * size
    signature = signer.sign(message)
    assert signature == signer.private.sign(message)
    assert signer.public.signed(message, signature)
    assert not signer.public.signed(message + b"m", signature)
