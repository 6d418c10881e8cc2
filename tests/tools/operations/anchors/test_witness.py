import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPConnection

import pytest

from evalledger.ledger.anchors.cosignature import cosigners
from evalledger.ledger.anchors.policy import Witness
from evalledger.ledger.errors import InputError, StorageError
from evalledger.ledger.format.note import SignedNote, Verifier
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.format.signing import Signer
from evalledger.tools.operations.anchors import transport
from evalledger.tools.operations.anchors.clients import ForkError, ask_witness, newest_seal
from evalledger.tools.operations.anchors.transport import UnavailableError, check_address, exchange
from evalledger.tools.operations.anchors.witness import WitnessService
from evalledger.tools.web.witness_server import MAX_REQUEST, WitnessServer
from support.anchors import ORIGIN, Cosigner, Log, answering, running
from support.shared import data

LOG = Log("abcdefg")
KEY = Signer.generate()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(transport, "RETRY_PAUSES", (0, 0, 0))


@pytest.fixture
def service(tmp_path):
    service = WitnessService.create(tmp_path / "witness.db", "witness.example", KEY)
    service.add_log(LOG.verifier)
    return service


@pytest.fixture
def witness(service):
    with running(WitnessServer(service)) as url:
        yield Witness("w", service.verifier, url)


def ask(witness, log, size=None):
    return ask_witness(witness, log.seal(size), log.tree.node)


def post(witness, body, headers=None):
    connection = HTTPConnection(witness.url.removeprefix("http://"), timeout=60)
    connection.request("POST", "/add-checkpoint", body, headers or {})
    return connection.getresponse()


def test_the_recorded_exchanges_get_the_stated_answers(service, witness):
    recorded = json.loads(data("transparency", "witness", "add-checkpoint.json").read_bytes())
    service.add_log(Verifier.parse(recorded["log_vkey"]))
    for step in recorded["steps"]:
        response = post(witness, step["request"].encode())
        assert response.status == step["status"]
        if response.status == 409:
            assert response.read().decode() == step["response"]
            assert response.headers["Content-Type"] == "text/x.tlog.size"
        if response.status == 200:
            note = SignedNote.parse(step["request"].partition("\n\n")[2].encode() + response.read())
            assert list(cosigners(note, [service.verifier])) == [service.verifier]


def test_it_follows_a_growing_log_and_publishes_the_newest_seal(witness):
    with pytest.raises(UnavailableError, match="has no seal"):
        newest_seal(witness, ORIGIN)
    for size in (0, 1, 3, 3, 4, 7):
        line = ask(witness, LOG, size)
        assert bytes(newest_seal(witness, ORIGIN)) == bytes(LOG.seal(size)) + bytes(line)


@pytest.mark.parametrize("history", ["abc", "abcXY", "abcXYZW", "VWXYZ", "TUVWXYZ"])
def test_it_refuses_any_other_history_also_after_a_restart(service, witness, tmp_path, history):
    ask(witness, LOG, 5)
    with running(WitnessServer(WitnessService(tmp_path / "witness.db", KEY))) as url:
        restarted = Witness("w", service.verifier, url)
        with pytest.raises(ForkError):
            ask(restarted, LOG.fork(history))
        assert newest_seal(restarted, ORIGIN).root == LOG.tree.root(5)


def test_of_racing_forks_exactly_one_is_cosigned(service):
    service.add_checkpoint(bytes(LOG.proof(0, 3)))
    requests = [bytes(LOG.fork(f"abc{letter}").proof(3)) for letter in "ABCDEFGH"]
    with ThreadPoolExecutor(8) as pool:
        statuses = [answer.status for answer in pool.map(service.add_checkpoint, requests)]
    assert sorted(statuses) == [200] + [409] * 7


def test_a_new_log_key_must_be_added_and_is_bound_by_the_old_history(service, witness):
    ask(witness, LOG, 5)
    rotated = Log("abcdefg")
    with pytest.raises(UnavailableError, match="HTTP 403"):
        ask(witness, rotated)
    service.remove_log(LOG.verifier)
    with pytest.raises(UnavailableError, match="HTTP 404"):
        ask(witness, LOG)
    service.add_log(rotated.verifier)
    with pytest.raises(ForkError):
        ask(witness, rotated.fork("Xbcdefg"))
    ask(witness, rotated)
    assert service.logs() == {rotated.verifier: 7}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"old 00\n\n" + bytes(LOG.seal()), 400),
        (b"old 8\n\n" + bytes(LOG.seal()), 400),
        (b"old 0\n" + b"AAAA\n" * 64 + b"\n" + bytes(LOG.seal()), 400),
        (b"old 0\n" + b"A" * 43 + b"=\n\n" + bytes(LOG.seal()), 422),
        (b"old 0\n\n" + bytes(Seal.sign(ORIGIN, 0, bytes(32), LOG.key)), 422),
    ],
    ids=lambda _: "",
)
def test_a_bad_request_changes_nothing(service, witness, body, status):
    assert post(witness, body).status == status
    assert service.logs() == {LOG.verifier: 0}


def test_it_listens_on_loopback_and_reads_no_long_request(service, witness):
    with WitnessServer(service) as server:
        assert server.url.startswith("http://127.0.0.1:")
    assert post(witness, None, {"Content-Length": str(MAX_REQUEST + 1)}).status == 413
    assert post(witness, None, {"Content-Length": "-1"}).status == 400
    assert post(witness, iter([b"old 0"])).status == 411
    with pytest.raises(InputError, match="choose another"):
        WitnessServer(service, port=int(witness.url.rpartition(":")[2]))


def test_a_witness_that_lost_its_memory_or_key_cosigns_nothing(witness, tmp_path):
    with pytest.raises(InputError, match="another key"):
        WitnessService(tmp_path / "witness.db", Signer.generate())
    (tmp_path / "witness.db").unlink()
    with pytest.raises(UnavailableError, match="HTTP 503"):
        ask(witness, LOG)
    with pytest.raises(StorageError, match="new key"):
        WitnessService(tmp_path / "witness.db", KEY)


LIAR = Cosigner("liar")


@pytest.mark.parametrize(
    ("answer", "error", "cause"),
    [
        ((200, LIAR.line(LOG.seal(3))), UnavailableError, "does not match"),
        ((200, Cosigner("liar").line(LOG.seal())), UnavailableError, "no cosignature"),
        ((200, b"<html>"), UnavailableError, "of no use"),
        ((200, bytes(transport.MAX_ANSWER + 1)), UnavailableError, "more than"),
        ((409, b"soon"), UnavailableError, "without a size"),
        ((409, b"7\n"), ForkError, "other events as the first 7"),
    ],
    ids=lambda _: "",
)
def test_the_client_believes_no_answer_unchecked(answer, error, cause):
    with answering(lambda _: answer) as url, pytest.raises(error, match=cause):
        ask(Witness("w", LIAR.verifier, url), LOG)


@pytest.mark.parametrize("said", [b"", b"Conflict\n"])
def test_a_conflict_without_a_size_at_the_same_size_is_a_fork(service, said):
    def like_transparency_dev(body):
        answer = service.add_checkpoint(body)
        if answer.status == 422 and body.startswith(b"old 7\n"):
            return 409, said
        return answer.status, answer.body

    with answering(like_transparency_dev) as url:
        witness = Witness("w", service.verifier, url)
        ask(witness, LOG)
        with pytest.raises(ForkError, match="other events as the first 7"):
            ask(witness, LOG.fork("abcdefX"))
        ask(witness, LOG)


def test_an_empty_conflict_at_the_size_that_the_witness_states_is_a_fork():
    refusing = answering(lambda body: (409, b"" if body.startswith(b"old 2\n") else b"2\n"))
    with refusing as url, pytest.raises(ForkError, match="other events as the first 2"):
        ask(Witness("w", LIAR.verifier, url), LOG)


def test_an_empty_conflict_at_another_size_is_not_yet_a_fork():
    answers = iter([(409, b""), (200, LIAR.line(LOG.seal()))])
    with answering(lambda _: next(answers)) as url:
        assert ask(Witness("w", LIAR.verifier, url), LOG).claims(LIAR.verifier)


@pytest.mark.parametrize(
    ("statuses", "headers", "last", "unused"),
    [
        ([429, 500, 503, 200], {}, 200, 0),
        ([502] * 5, {}, 502, 1),
        ([403, 200], {}, 403, 1),
        ([429, 200], {"Retry-After": "0"}, 200, 0),
        ([429, 200], {"Retry-After": "3600"}, 429, 1),
    ],
)
def test_a_busy_or_failing_server_is_asked_again_a_few_times(statuses, headers, last, unused):
    left = list(statuses)
    with answering(lambda _: (left.pop(0), b""), **headers) as url:
        assert exchange(url, b"?").status == last
    assert len(left) == unused


def test_a_server_that_trickles_its_headers_is_given_up(monkeypatch):
    def trickle(server):
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while True:
                connection.sendall(b"x")
                time.sleep(0.01)

    monkeypatch.setattr(transport, "TIMEOUT", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(trickle, server)
        with pytest.raises(UnavailableError, match="timed out"):
            exchange(f"http://127.0.0.1:{server.getsockname()[1]}")


def test_slow_clients_do_not_shut_the_witness(witness):
    address = ("127.0.0.1", int(witness.url.rpartition(":")[2]))
    with ExitStack() as stack:
        for start in [
            b"P",
            b"POST /add-checkpoint HTTP/1.1\r\nHost: w\r\nContent-Length: 9\r\n\r\n",
        ]:
            for _ in range(64):
                stack.enter_context(socket.create_connection(address)).sendall(start)
        assert ask(witness, LOG).claims(witness.verifier)


def test_the_client_gives_up_on_a_size_that_keeps_moving():
    sizes = iter(range(1, 8))
    moving = answering(lambda _: (409, b"%d\n" % next(sizes)))
    with moving as url, pytest.raises(UnavailableError, match="4 times"):
        ask(Witness("w", LIAR.verifier, url), LOG)


def test_a_fetched_seal_must_bear_the_witnesses_cosignature():
    uncosigned = answering(lambda _: (200, bytes(LOG.seal())))
    with uncosigned as url, pytest.raises(UnavailableError, match="of no use"):
        newest_seal(Witness("w", LIAR.verifier, url), ORIGIN)


def test_a_redirect_is_not_followed():
    visits = []
    with (
        answering(lambda body: visits.append(body) or (200, b"")) as elsewhere,
        answering(lambda _: (302, b""), Location=elsewhere) as url,
    ):
        assert exchange(url).status == 302
    assert visits == []


def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnavailableError):
        exchange(f"http://127.0.0.1:{silent.getsockname()[1]}", b"?")


@pytest.mark.parametrize(
    "url", ["", "tsa.example", "file:///x", "http://", "http://a:b", "http://a b", "http://u:p@a"]
)
def test_only_a_plain_web_address_is_accepted(url):
    with pytest.raises(InputError):
        check_address(url)


def test_an_unreadable_address_is_quoted_unless_it_may_hold_a_password():
    with pytest.raises(InputError, match=r"'http://a:80\.' cannot be read"):
        check_address("http://a:80.")
    with pytest.raises(InputError, match=r"^an address cannot be read"):
        check_address("http://u:secret@a:80.")
