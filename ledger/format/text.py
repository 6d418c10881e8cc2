"""Turning the bytes of a user's file into text. Signed evidence never comes through here.

A byte order mark decides the encoding. Without one, the text is Unicode if it is valid as such,
and otherwise Windows-1252, which spreadsheets on Windows write. Nothing is guessed from statistics.
"""

import io
import json
from typing import IO

WINDOWS = "cp1252"

_BLOCK = 2**20
# The library names an encoding without its byte order mark. These codecs drop the mark.
_CODEC_OF_MARK = {
    "utf-8": "utf-8-sig",
    "utf-16le": "utf-16",
    "utf-16be": "utf-16",
    "utf-32le": "utf-32",
    "utf-32be": "utf-32",
}


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Return the text of a file, without its byte order mark.

    Raises:
        UnicodeDecodeError: The bytes are not text throughout.
    """
    return data.decode(encoding_of(sample_of(io.BytesIO(data))), errors)


def encoding_of(sample: bytes) -> str:
    """Return the name of the codec that reads these bytes, which end with a file or a line."""
    if not sample:
        return "utf-8"
    from bs4.dammit import UnicodeDammit

    # Latin-1 fits any bytes. It stands last so that the library never goes on to guess.
    candidates = [json.detect_encoding(sample), WINDOWS, "latin-1"]
    # The spaces complete a UTF-16 line end that was cut in half, and the library wants some text.
    padding = b" " * (4 - len(sample) % 4)
    found = UnicodeDammit(sample + padding, user_encodings=candidates)
    if mark := found.detector.sniffed_encoding:
        return _CODEC_OF_MARK[mark]
    if found.original_encoding == candidates[0]:
        return candidates[0]
    return WINDOWS


def sample_of(stream: IO[bytes]) -> bytes:
    """Return the first block of whole lines that is not plain ASCII; nothing if all are.

    Plain ASCII says nothing about the encoding, and a large file need not be held in memory.
    """
    while block := stream.read(_BLOCK) + stream.readline():
        if not block.isascii() or b"\0" in block:
            return block
    return b""
