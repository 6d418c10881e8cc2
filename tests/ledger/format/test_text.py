import io

import pytest

from evalledger.ledger.format.text import decode_text, encoding_of, sample_of

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
# Statistical detectors misread several of these.
SHORT = ["", "a", "é", "é\n", "café", "1é", "É’ñ", "naïve;Über;€5\r\n", "a\x1b[0mé\x1a"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", SHORT)
def test_a_short_text_is_the_same_however_it_was_saved(text, encoding, caplog):
    assert decode_text(text.encode(encoding)) == text
    assert caplog.records == []


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["a", "café", "id\n日本語😊\n"])
def test_utf16_is_read_in_either_byte_order(text, encoding, mark):
    assert decode_text((mark + text).encode(encoding)) == text


def test_a_text_cannot_declare_another_encoding():
    text = '<?xml version="1.0" encoding="koi8-r"?>é'
    assert decode_text(text.encode("cp1252")) == text


@pytest.mark.parametrize("data", [b"a\x81", b"\xef\xbb\xbfcaf\xe9", b"\xff\xfea\0b"])
def test_bytes_that_fit_no_encoding_or_not_their_mark_are_refused(data, caplog):
    with pytest.raises(UnicodeDecodeError):
        decode_text(data)
    assert caplog.records == []


@pytest.mark.parametrize("encoding", [*UNICODE, "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("before", [0, 2**20 - 1, 3 * 2**20])
def test_a_large_stream_is_read_wherever_its_first_accent_stands(encoding, before):
    text = ("q,1\n" * 2**20)[:before] + "é,1\n" * 2**19
    data = text.encode(encoding)
    sample = sample_of(io.BytesIO(data))
    assert len(sample) < 2**20 + 100
    assert data.decode(encoding_of(sample)) == text
