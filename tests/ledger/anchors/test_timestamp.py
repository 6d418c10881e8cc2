from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from asn1crypto import tsp, x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID as Usage

from evalledger.ledger.anchors.rfc3161 import Digest, TimestampError, parse_reply, request
from evalledger.ledger.anchors.timestamp import UnknownAuthorityError, parse_roots, verify_timestamp
from evalledger.ledger.errors import InputError
from evalledger.tools.operations.anchors.clients import ask_authority
from evalledger.tools.operations.anchors.transport import UnavailableError
from support.anchors import Log, answering
from support.authority import Authority, certify
from support.shared import data


def vector(name):
    return data("transparency", "rfc3161", name).read_bytes()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


def verify(reply, message, *roots):
    return verify_timestamp(parse_reply(reply), message, roots)


def signed_again(token, signer, *chain):
    """What someone with ``signer`` could make; ``openssl ts`` refuses unfit certificates."""
    return replace(
        token,
        certificate_digest=Digest("sha256", signer[1].fingerprint(hashes.SHA256())),
        signature=signer[0].sign(token.signed, ec.ECDSA(hashes.SHA256())),
        certificates=tuple(each[1].public_bytes(Encoding.DER) for each in (signer, *chain)),
    )


def test_sigstores_token_verifies():
    roots = parse_roots(vector("root.pem") + vector("tsa.pem"), "roots")
    stamp = verify(vector("response.tsr"), vector("message.bin"), *roots)
    assert stamp.authority == "CN=sigstore-tsa,O=sigstore.dev"
    assert stamp.time == datetime(2026, 5, 13, 19, 23, 34, tzinfo=UTC)  # With 1 s of accuracy.


def test_sigstores_token_chains_to_the_root_alone_once_it_carries_its_certificate():
    (root,), (signer,) = (parse_roots(vector(name), name) for name in ("root.pem", "tsa.pem"))
    with pytest.raises(UnknownAuthorityError, match="neither in it"):
        verify(vector("response.tsr"), vector("message.bin"), root)
    reply = tsp.TimeStampResp.load(vector("response.tsr"))
    carried = [x509.Certificate.load(signer.public_bytes(Encoding.DER))]
    reply["time_stamp_token"]["content"]["certificates"] = carried
    assert "sigstore-tsa" in verify(reply.dump(), vector("message.bin"), root).authority


@pytest.mark.filterwarnings("ignore:Parsed a serial number")
def test_no_damaged_byte_changes_what_a_token_says(authority):
    reply = authority.stamp(b"plan")
    truth = verify(reply, b"plan", authority.root[1])
    refused = 0
    for place in range(len(reply)):
        damaged = bytearray(reply)
        damaged[place] ^= 1 << place % 8
        try:
            assert verify(bytes(damaged), b"plan", authority.root[1]) == truth
        except TimestampError:
            refused += 1
    assert refused > 0.9 * len(reply)  # The rest are unsigned hints, which are not used.


@pytest.mark.parametrize("digest", ["-sha256", "-sha512"])
def test_a_token_holds_for_its_own_message_and_root_only(authority, digest):
    reply = authority.stamp(b"plan", digest)
    stamp = verify(reply, b"plan", authority.root[1])
    assert stamp.time - parse_reply(reply).time == timedelta(seconds=2.5)
    with pytest.raises(TimestampError, match="something else"):
        verify(reply, b"other plan", authority.root[1])
    with pytest.raises(UnknownAuthorityError, match="no root that was named"):
        verify(reply, b"plan", certify("Test authority root")[1])


def test_an_rsa_authority_with_old_certificate_ids_and_an_unsorted_chain(tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    authority = Authority(tmp_path, key=key)
    config = tmp_path / "tsa.cnf"
    config.write_text(config.read_text().replace("id_alg = sha256", "id_alg = sha1"))
    authority.send_along(authority.root[1], authority.middle[1])
    token = parse_reply(authority.stamp(b"plan"))
    assert token.certificate_digest.algorithm == "sha1"
    pss = key.sign(token.signed, padding.PSS(padding.MGF1(hashes.SHA256()), 32), hashes.SHA256())
    for each in (token, replace(token, scheme="rsassa_pss", signature=pss)):
        assert verify_timestamp(each, b"plan", [authority.root[1]]).authority == "CN=Test authority"
    with pytest.raises(UnknownAuthorityError):  # The root that it carries earns it nothing.
        verify_timestamp(token, b"plan", [certify("Another root")[1]])


def test_only_a_certificate_for_timestamps_that_was_valid_then_may_sign(authority):
    token = parse_reply(authority.stamp(b"plan"))
    root = authority.root
    website = certify("website", root, usage=Usage.SERVER_AUTH)
    stamper = {"usage": Usage.TIME_STAMPING}
    for chain in (
        [website],
        [certify("no usage", root)],
        [certify("issued by a website", website, **stamper), website],
        [
            certify("issued by a signer", authority.signer, **stamper),
            authority.signer,
            authority.middle,
        ],
        [certify("expired", root, days=(-9, -1), **stamper)],
        [certify("not yet valid", root, days=(1, 9), **stamper)],
    ):
        with pytest.raises(UnknownAuthorityError):
            verify_timestamp(signed_again(token, *chain), b"plan", [root[1]])
    fit = signed_again(token, certify("fit", root, **stamper))
    assert verify_timestamp(fit, b"plan", [root[1]]).authority == "CN=fit"


def test_a_token_outlives_its_certificate(authority):
    root = certify("old root", days=(-20, -5))
    signer = certify("old signer", root, days=(-20, -5), usage=Usage.TIME_STAMPING)
    token = signed_again(parse_reply(authority.stamp(b"plan")), signer)
    then = replace(token, time=token.time - timedelta(days=10))
    assert verify_timestamp(then, b"plan", [root[1]]).authority == "CN=old signer"


def test_refusals_weak_hashes_and_other_files_are_told_apart(authority):
    with pytest.raises(TimestampError, match=r"refused .*bad_alg"):
        parse_reply(authority.stamp(b"plan", "-sha384"))
    with pytest.raises(UnknownAuthorityError, match="sha1"):
        verify(authority.stamp(b"plan", "-sha1"), b"plan", authority.root[1])
    reply = authority.stamp(b"plan")
    for other in (b"", b"<html>", reply[:-1], reply + b"\n", request(b"plan", 1), b"0\x80" * 9000):
        with pytest.raises(TimestampError, match="not an RFC 3161"):
            parse_reply(other)
    with pytest.raises(InputError, match=r"root\.pem: not a certificate"):
        parse_roots((authority.folder / "signer.key").read_bytes(), "root.pem")


def test_openssl_answers_our_request_and_accepts_what_we_keep(authority):
    seal = Log("abc").seal()
    with answering(lambda query: (200, authority.reply(query))) as url:
        reply = ask_authority(url, seal, [authority.root[1]])
    (authority.folder / "reply").write_bytes(reply)
    (authority.folder / "text").write_bytes(seal.note.text)
    said = authority.openssl(
        "ts", "-verify", "-data", "text", "-in", "reply", "-CAfile", "root.pem"
    )
    assert b"Verification: OK" in said


def test_the_client_keeps_no_replayed_or_foreign_reply(authority):
    seal = Log("abc").seal()
    old = authority.stamp(seal.note.text)
    for respond, root, cause in [
        (lambda _: (200, old), authority.root, "another request"),
        (lambda query: (200, authority.reply(query)), certify("other"), "no root"),
        (lambda _: (500, b""), authority.root, "HTTP 500"),
    ]:
        with answering(respond) as url, pytest.raises(UnavailableError, match=cause):
            ask_authority(url, seal, [root[1]])
