"""The quick digest of validated data is the digest of its canonical text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalledger.domain.common.canonical import digest, digest_of_valid

_SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
)
_JSON = st.recursive(
    _SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@given(_JSON)
def test_both_digests_agree_on_any_json(value):
    assert digest_of_valid(value) == digest(value)


@pytest.mark.parametrize("mantissa", ["1", "-1", "1.5", "9.999999999999998"])
def test_both_digests_agree_on_floats_of_every_size(mantissa):
    for exponent in range(-323, 308):
        value = [float(f"{mantissa}e{exponent}")]
        assert digest_of_valid(value) == digest(value), value


def test_both_digests_agree_on_escapes_and_on_the_order_of_keys():
    characters = [*map(chr, range(0x100)), "\u2028", "\uffff", "\U0001f600"]
    value = dict.fromkeys(reversed(characters), 2**63)
    assert digest_of_valid(value) == digest(value)
