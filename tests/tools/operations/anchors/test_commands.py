"""An owner anchors a ledger, a reviewer checks it, and the owner then tries to rewrite it."""

import shutil
import socket
import zipfile

import pytest

from evalledger.ledger.anchors.check import check_anchors
from evalledger.ledger.audit.anchors import receipt_anchors, recorded_anchors
from evalledger.tools.operations.anchors.settings import read_trust
from evalledger.tools.operations.ledgers import grant_new_key
from support.anchors import Cosigner, Log, answering
from support.workspace import Workspace


def record(space, *holders):
    with space.writing() as writer:
        for holder in holders:
            grant_new_key(writer, space.home, "approver", holder)


def anchored(result):
    return {each["kind"]: each["size"] for each in result["anchors"]}


def rules(result):
    return {each["rule"] for each in result["findings"]}


@pytest.fixture
def owner(space, outside):
    return outside.serve(space)


@pytest.fixture
def reviewer(tmp_path):
    return Workspace(tmp_path / "reviewer")


@pytest.fixture
def closed_port():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("name", ["archive", "archive.zip"])
def test_a_reviewer_checks_both_kinds_offline(owner, reviewer, outside, name, monkeypatch):
    assert owner.ok("seal", "--anchor")["anchored_by"] == ["witness.example", outside.tsa_url]
    monkeypatch.setattr(socket, "socket", None)
    owner.ok("export", reviewer.folder / name)
    audit = ["audit", name, "--trust", owner.fingerprint]
    result = reviewer.ok(*audit, *outside.options, "--strict")
    assert (anchored(result), rules(result)) == ({"witnesses": 3, "timestamp": 3}, set())
    assert "cosigned by witness.example" in " ".join(result["standing"])

    unnamed = reviewer.ok(*audit, "--strict")
    assert (anchored(unnamed), rules(unnamed)) == ({}, {"anchor.unchecked"})
    assert "could have rewritten" in " ".join(unnamed["standing"])


def test_events_after_the_last_anchor_are_pointed_out(owner, outside):
    assert rules(owner.ok("audit", *outside.options, code=3)) == {"anchor.required"}
    owner.ok("seal", "--anchor")
    record(owner, "later")
    assert rules(owner.ok("audit", *outside.options)) == {"anchor.reach"}
    owner.ok("seal", "--anchor")
    result = owner.ok("audit", *outside.options, "--strict")
    assert anchored(result) == {"witnesses": 5, "timestamp": 5}
    recorded = owner.ok("anchor", "show")["recorded"]
    assert recorded == [{"index": 3, "size": 3}, {"index": 5, "size": 5}]


def test_openssl_checks_the_anchors_folder(owner, outside):
    owner.ok("seal", "--anchor")
    owner.ok("export", "a.zip")
    owner.ok("export", "again", "--ledger", "a.zip")
    folder = owner.folder / "again" / "anchors"
    assert sorted(each.name for each in folder.iterdir()) == ["3-3-1.tsr", "3-3.seal"]
    seal = zipfile.ZipFile(owner.folder / "a.zip").read("anchors/3-3.seal")
    (folder / "text").write_bytes(b"".join(seal.splitlines(keepends=True)[:3]))
    options = ["-data", folder / "text", "-in", folder / "3-3-1.tsr", "-CAfile", "root.pem"]
    assert b"OK" in outside.authority.openssl("ts", "-verify", *options)


def test_a_receipts_anchors_stand_without_the_ledger(owner, outside):
    for holder in "abcd":
        record(owner, holder)
        owner.ok("seal", "--anchor")
    with owner.auditing() as audited:
        nodes, read = audited.replay.tree.node, audited.source.attachment
        files = receipt_anchors(recorded_anchors(audited), {0, 1, 2, 5}, audited.seal, nodes, read)
    trust = read_trust(outside.policy, [outside.authority.root_file])
    report = check_anchors(files, audited.seal, trust, needed=6)
    assert (sorted(each.size for each in report.attestations), report.findings) == (
        [6, 6, 10, 10],
        (),
    )


@pytest.mark.parametrize(
    ("kept", "added"), [(1, ""), (1, "XYZ"), (0, "AB")], ids=["cut", "restored", "rewritten"]
)
def test_a_kept_seal_catches_and_the_witness_refuses(owner, reviewer, outside, kept, added):
    # The copy has every key, and no memory of the seals that came after it.
    record(owner, *"a"[:kept])
    other = owner.copy(owner.folder.with_name("other"))
    record(owner, *"ab"[kept:])
    owner.ok("seal", "--anchor", "-o", reviewer.folder / "kept.seal")
    record(other, *added)
    other.ok("export", reviewer.folder / "other")
    audit = ["audit", "other", "--trust", owner.fingerprint]
    reviewer.ok(*audit)

    assert "seal.since" in rules(reviewer.ok(*audit, "--since", "kept.seal", code=1))
    refused = other.ok("seal", "--anchor", "-o", "new.seal", code=1)
    assert "anchor.history" in rules(refused)
    assert not (other.folder / "new.seal").exists()
    assert other.ok("anchor", "show")["recorded"] == []
    reviewer.ok(*audit, "--policy", outside.policy, code=3)

    origin = owner.ok("anchor", "show")["origin"]
    fetched = reviewer.ok("anchor", "fetch", origin, "--policy", outside.policy, "-o", "w.seal")
    assert fetched["size"] == 5
    reviewer.ok(*audit, "--since", "w.seal", code=1)

    (reviewer.folder / "other" / "anchors").mkdir()
    shutil.copy(reviewer.folder / "kept.seal", reviewer.folder / "other" / "anchors" / "earlier")
    assert "anchor.history" in rules(reviewer.ok(*audit, code=1))


def test_a_ledger_opened_afresh_under_the_same_name_is_refused(owner, outside, tmp_path):
    owner.ok("seal", "--anchor", "-o", tmp_path / "kept.seal")
    afresh = Workspace(tmp_path / "afresh").init("--origin", owner.ok("anchor", "show")["origin"])
    afresh.ok("anchor", "set", "--policy", outside.policy)
    assert "HTTP 403" in afresh.run("seal", "--anchor").out
    assert "anchor.history" in rules(outside.serve(afresh).ok("seal", "--anchor", code=1))
    afresh.ok("audit", "--since", tmp_path / "kept.seal", code=1)


def test_an_unreachable_party_costs_only_its_own_anchor(owner, outside, closed_port):
    roots = outside.options[2:]
    owner.ok("anchor", "set", "--tsa", closed_port, *roots)
    result = owner.ok("seal", "--anchor", code=3)
    assert (rules(result), result["anchored_by"]) == ({"anchor.answered", "anchor.obtained"}, [])
    assert owner.ok("audit", "--strict")["size"] == 3

    away = f"witness away {Cosigner('away').verifier} {closed_port}\n"
    here = outside.policy.read_text().removesuffix("quorum w\n")
    for needed, code in [("any", 0), ("all", 3)]:
        (owner.folder / "p").write_text(f"{away}{here}group g {needed} away w\nquorum g")
        owner.ok("anchor", "set", "--policy", "p")
        assert owner.ok("seal", "--anchor", code=code)["anchored_by"] == ["witness.example"]
        owner.ok("audit", "--policy", "p", code=code)


def test_being_overtaken_by_another_writer_is_not_taken_for_a_fork(owner, outside):
    def respond(body):
        if not raced:
            raced.append(record(owner, "meanwhile"))
            with owner.auditing() as audited:
                outside.service.add_checkpoint(b"old 0\n\n" + bytes(audited.seal))
        answer = outside.service.add_checkpoint(body)
        return answer.status, answer.body

    raced = []
    with answering(respond) as url:
        (owner.folder / "p").write_text(f"witness w {outside.service.verifier} {url}\nquorum w")
        owner.ok("anchor", "set", "--policy", "p")
        result = owner.ok("seal", "--anchor")
    assert (result["size"], result["findings"]) == (4, [])


def test_nothing_is_contacted_unless_asked(owner, outside, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    owner.ok("anchor", "set", "--policy", outside.policy)
    assert owner.ok("seal")["anchored_by"] == []
    owner.ok("anchor", "clear")
    assert "nobody is named" in owner.ok("seal", "--anchor", code=2)["error"]


def test_settings_that_could_not_work_are_refused(owner, outside):
    before = owner.ok("anchor", "show")["addresses"]
    (owner.folder / "p").write_text(f"{Cosigner('a').policy_line}\nquorum a\n")
    for options, cause in [
        ([], "name witnesses"),
        (["--tsa", outside.tsa_url], "go together"),
        (["--tsa", "tsa.example", *outside.options[2:]], "not an address"),
        (["--tsa", outside.tsa_url, "--tsa-root", "p"], "not a certificate"),
        (["--policy", "p"], "too few witnesses have an address"),
        (["--policy", "absent"], "cannot read"),
    ]:
        assert cause in owner.ok("anchor", "set", *options, code=2)["error"]
    assert owner.ok("anchor", "show")["addresses"] == before


def test_fetch_reports_witnesses_that_disagree_or_are_away(reviewer, closed_port):
    log, a, b = Log("abc"), Cosigner("a"), Cosigner("b")
    one, other = log.seal(), log.fork("abX").seal()
    with (
        answering(lambda _: (200, bytes(one) + a.line(one))) as first,
        answering(lambda _: (200, bytes(other) + b.line(other))) as second,
    ):
        for url, code, rule in [(second, 1, "anchor.history"), (closed_port, 3, "anchor.obtained")]:
            policy = f"{a.policy_line} {first}\n{b.policy_line} {url}\ngroup g all a b\nquorum g"
            (reviewer.folder / "p").write_text(policy)
            fetch = ["anchor", "fetch", one.origin, "--policy", "p", "-o", "seal"]
            assert rule in rules(reviewer.ok(*fetch, code=code))


def test_a_proof_leads_from_one_kept_seal_to_the_next(space, tmp_path):
    fork = space.copy(tmp_path / "fork")
    for place, holders in [(space, "a"), (space, "bc"), (fork, "X")]:
        record(place, *holders)
        place.ok("seal", "-o", space.folder / f"{holders}.seal")
    record(space, "d")
    key = ["--log-key", space.ok("anchor", "show")["log_keys"][0]]

    assert space.ok("anchor", "prove", "a.seal", "-o", "newest")["size"] == 7
    space.ok("anchor", "prove", "a.seal", "bc.seal", "-o", "proof")
    assert space.ok("anchor", "verify", "a.seal", "proof", *key, "-o", "next")["size"] == 6
    assert (space.folder / "next").read_bytes() == (space.folder / "bc.seal").read_bytes()

    space.ok("anchor", "verify", "X.seal", "proof", *key, code=1)
    space.ok("anchor", "verify", "a.seal", "proof", "--log-key", Log("").verifier, code=1)
    space.ok("anchor", "verify", "a.seal", "bc.seal", *key, code=2)
    space.ok("anchor", "prove", "X.seal", "-o", "none", code=1)
    space.ok("anchor", "prove", "bc.seal", "a.seal", "-o", "none", code=2)
    assert not (space.folder / "none").exists()
    for command in (("prove", "a.seal"), ("verify", "a.seal", "proof", *key)):
        assert "overwrite" in space.ok("anchor", *command, "-o", space.ledger, code=2)["error"]


def test_a_served_witness_remembers_what_it_cosigned_when_killed(space, tmp_path):
    key = space.ok("witness", "init", "w", "--name", "w.example")["key"]
    assert (space.folder / "w" / "key.pem").stat().st_mode & 0o077 == 0
    space.ok("witness", "init", "w", "--name", "again", code=2)
    space.ok("witness", "show", "absent", code=2)
    space.ok("witness", "add", "w", key, code=2)
    log_key = space.ok("anchor", "show")["log_keys"][0]
    space.ok("witness", "add", "w", log_key)
    backup = space.copy(tmp_path / "backup")
    record(space, "a")
    for place, code, stop, status in [(space, 0, "kill", -9), (backup, 1, "terminate", 0)]:
        with space.start("witness", "serve", "w", "--port", 0) as server:
            try:
                url = server.stdout.readline().split()[3].removesuffix(".")
                (place.folder / "p").write_text(f"witness w {key} {url}\nquorum w\n")
                place.ok("anchor", "set", "--policy", "p")
                place.ok("seal", "--anchor", code=code)
            finally:
                getattr(server, stop)()
        assert (url.rpartition(":")[0], server.returncode) == ("http://127.0.0.1", status)
    assert [each["size"] for each in space.ok("witness", "show", "w")["logs"]] == [4]
    space.ok("witness", "remove", "w", log_key)
    assert space.ok("witness", "show", "w")["logs"] == []


def test_fetch_asks_at_a_monitoring_address_and_says_how_old_the_seal_is(reviewer):
    seal, a = Log("abc").seal(), Cosigner("a")
    with (
        answering(lambda _: (404, b"")) as submission,
        answering(lambda _: (200, bytes(seal) + a.line(seal))) as monitoring,
    ):
        (reviewer.folder / "p").write_text(f"{a.policy_line} {submission}\nquorum a")
        fetch = ["anchor", "fetch", seal.origin, "--policy", "p", "-o", "seal"]
        assert "--monitor a=URL" in reviewer.ok(*fetch, code=3)["findings"][0]["message"]
        fetched = reviewer.ok(*fetch, "--monitor", f"a={monitoring}")
        assert (fetched["size"], fetched["cosigned_at"]) == (3, "2027-01-15T08:00:00Z")
        assert "hour" in reviewer.run(*fetch, "--monitor", f"a={monitoring}").out
        for wrong in (monitoring, f"b={monitoring}", "a=file:///x"):
            reviewer.ok(*fetch, "--monitor", wrong, code=2)
