import pytest

from evalledger.ledger.format.note import NoteError, SignedNote, Verifier
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.format.signing import PublicKey, Signer
from support.shared import data


def verifier(*path):
    return Verifier.parse(data("transparency", *path).read_text().strip())


def test_the_specifications_note_verifies_and_is_written_back_unchanged():
    raw, key = data("transparency/note/c2sp.note").read_bytes(), verifier("note/c2sp.vkey")
    assert SignedNote.parse(raw).verify([key]) == [key]
    assert bytes(SignedNote.parse(raw)) == raw
    with pytest.raises(NoteError, match="does not match"):
        SignedNote.parse(b"x" + raw).verify([key])


@pytest.mark.parametrize("size", range(16))
def test_another_logs_checkpoints_verify(size):
    key = verifier("tiled-log/log.vkey")
    seal = Seal.parse(data("transparency", "tiled-log", f"checkpoint.{size}").read_bytes())
    assert (seal.size, seal.note.verify([key])) == (size, [key])


SIGNER = Signer.generate()
SEAL = bytes(Seal.sign("lab/1", 10, b"r" * 32, SIGNER))


def test_a_seal_is_good_for_its_own_origin_and_key_only():
    Seal.parse(SEAL).verify("lab/1", [SIGNER.public])
    for origin, key in (("lab/2", SIGNER.public), ("lab/1", Signer.generate().public)):
        with pytest.raises(NoteError):
            Seal.parse(SEAL).verify(origin, [key])


@pytest.mark.parametrize(
    "damaged",
    [
        b"",
        SEAL[:-1],
        SEAL + b"\n",
        SEAL.replace(b"\n", b"\r\n"),
        SEAL.replace(b"\n10\n", b"\n010\n"),
        SEAL.replace(b"\n10\n", b"\n1_0\n"),
        SEAL.replace(b"cnI=\n", b"cnJ=\n"),
        SEAL.replace(b"lab/1\n", b"lab\t1\n"),
        SEAL.replace("—".encode(), b"-"),
        b"\xff" + SEAL,
        SEAL + SEAL.split(b"\n\n")[1] * 100,
    ],
    ids=range(11),
)
def test_a_seal_in_any_other_spelling_is_refused(damaged):
    with pytest.raises(NoteError):
        Seal.parse(damaged)


@pytest.mark.parametrize(
    "raw",
    ["00" * 32, "01" + "00" * 31, "ec" + "ff" * 30 + "7f", "01" + "00" * 30 + "80", "ff" * 32],
)
def test_a_key_that_anyone_can_sign_for_is_weak(raw):
    key = PublicKey(bytes.fromhex(raw))
    assert key.weak
    assert not key.signed(b"anything", b"\x01" + bytes(63))
    assert not SIGNER.public.weak
