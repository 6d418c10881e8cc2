import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from evalledger.ledger.errors import InputError
from evalledger.tools.operations.keyfiles import load_key
from support.ssh_agent import ssh_agent
from support.systems import small_comparison
from support.workspace import Workspace


@pytest.fixture
def agent():
    with ssh_agent() as started:
        started.add(ec.generate_private_key(ec.SECP256R1()))  # Other kinds of key are passed over.
        yield started


def test_a_gate_answer_and_a_review_are_signed_with_keys_that_are_on_no_disk(tmp_path, agent):
    owner = small_comparison(tmp_path / "owner", evaluation_keys="gated = true")
    outsider = Workspace(tmp_path / "outsider")
    outsider.env |= agent.env
    outsider.ok("trust", "add", owner.fingerprint)
    approver, reviewer = agent.add(), agent.add()
    (outsider.folder / "approver.pub").write_text(f"{approver} me@laptop\n")

    owner.ok("key", "grant", "approver", approver, "--holder", "compliance")
    owner.ok("gate", "request", "-o", outsider.folder / "request.json")
    answer = ("gate", "approve", "request.json", "-o", owner.folder / "answer.json")
    assert "no approver key" in outsider.ok(*answer, "--key", reviewer, code=2)["error"]
    outsider.ok(*answer, "--key", "approver.pub")
    owner.ok("gate", "submit", "answer.json")
    owner.ok("run")
    owner.ok("export", outsider.folder / "result.zip", "--only", "quiz")

    outsider.ok("review", "result.zip", "--key", reviewer, "-o", "review.json")
    checked = outsider.ok("verify", "result.zip", "--review", "review.json", "--reviewer", reviewer)
    assert checked["reviews"][0]["independent"]
    assert not (outsider.folder / "home" / "keys").exists()


def test_every_role_finds_its_key_in_the_agent(tmp_path, agent):
    space = small_comparison(tmp_path)
    for path in (space.folder / "home" / "keys").glob("*.pem"):
        agent.add(load_key(path).private)
        path.unlink()
    assert "no private key is at hand" in space.ok("run", code=2)["error"]
    space.env |= agent.env
    space.ok("run", "--concurrency", 4)
    space.ok("key", "grant", "approver")
    assert space.ok("audit")["verdict"] == "passed"
    assert space.run("key", "list").out.count("in ssh-agent") == 4


def test_a_key_that_the_agent_lacks_or_has_lost_is_refused(tmp_path, agent):
    space = Workspace(tmp_path)
    public = agent.add()
    with space.entered(), pytest.raises(InputError, match="names no ssh-agent"):
        space.home.named_signer(public)
    space.env |= agent.env
    with space.entered():
        signer = space.home.named_signer(public)
        assert signer.public.signed(b"x" * 40_000, signer.sign(b"x" * 40_000))
        agent.ssh_add("-D")
        with pytest.raises(InputError, match="does not hold it"):
            signer.sign(b"x")
