"""The job of docs/ci.md, with nothing but its secrets."""

import re
from pathlib import Path

import pytest

from support.manual import blocks, follow, write_tutorial
from support.workspace import Workspace


@pytest.fixture
def job(space, tmp_path):
    job = Workspace(tmp_path / "job")
    job.env |= {"FINGERPRINT": space.fingerprint, "EVALLEDGER_LEDGER": str(space.ledger)}
    for role in ("operator", "runner", "log"):
        printed = space.run("key", "grant", role, "--holder", "ci").out
        key_file = Path(re.search(r"/\S+\.pem", printed)[0])
        job.env[f"{role.upper()}_KEY"] = key_file.read_text()
        key_file.unlink()
    write_tutorial(job.folder, trials=1)
    (job.folder / "excerpt.zip").write_text("left by an earlier job")
    return job


def run_with(job, old, new):
    campaign = job.folder / "campaign.toml"
    campaign.write_text(campaign.read_text().replace(old, new))
    script = blocks("docs/ci.md", "sh")[1]
    return follow("docs/ci.md", job, [f"set +e; (set -e\n{script})", 'echo "exit $?"'])


@pytest.mark.parametrize(("mark", "code"), [("0.1", 0), ("0.9", 4)])
def test_the_job_is_gated_by_its_criteria_and_leaves_an_excerpt(space, job, tmp_path, mark, code):
    assert run_with(job, "at_least = 0.1", f"at_least = {mark}").endswith(f"exit {code}\n")
    assert ("<failure" in (job.folder / "junit.xml").read_text()) == bool(code)
    reviewer = Workspace(tmp_path / "reviewer")
    audit = reviewer.ok("audit", job.folder / "excerpt.zip", "--trust", space.fingerprint)
    assert audit["verdict"] == "passed"


@pytest.mark.parametrize(
    ("key", "cause", "code"), [("gated = true", "no approval", 1), ("gatd = 1", "known key", 2)]
)
def test_a_job_that_cannot_run_says_why_and_keeps_the_exit_code(job, key, cause, code):
    printed = run_with(job, "{ class", f"{{ {key}, class")
    assert cause in printed and printed.endswith(f"exit {code}\n")
    assert not (job.folder / "excerpt.zip").exists()
