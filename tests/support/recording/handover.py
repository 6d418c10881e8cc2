"""The files that a reviewer is given, and the commands whose answers a release pins."""

import re
import shutil
import subprocess

from support.campaigns import write_campaign
from support.harnesses import write_harness
from support.recording.systems import PYTHON, write_quiz
from support.requirements import FAIL_ONCE, figure
from support.systems import NEW, write_comparison
from support.workspace import Workspace

REQUIREMENTS = """\
replayed = true
approved = true
anchored_first = true
criteria_met = true
unretracted = true
max_missing = 0
max_retried = 0
max_related = 0
reviewers = ["{reviewer}"]

"""
ANCHORS = "--policy policy.txt --tsa-root tsa-root.crt"
RECHECK = "recheck quiz campaign.toml --seed mine --sample 5 --ledger excerpt.zip"


def commands(fingerprint, reviewer):
    """Return each pinned command by name, with the exit code that it is meant to show."""
    trust = f"--trust {fingerprint} {ANCHORS}"
    require = f"{trust} --require requirements.toml"
    review = f"--review review.json --reviewer {reviewer}"
    return {
        "check": ("check a.csv --tasks 30 --claim score=50%", 0),
        "check-false-claim": ("check a.csv --claim score=60%", 1),
        "check-absent": ("check absent.csv", 2),
        "compare": ("compare a.csv b.csv", 0),
        "compare-not-met": ("compare a.csv b.csv --at-least 0.3", 4),
        "compare-ranked": ("compare a.csv b.csv c.csv", 0),
        "run": ("run met/campaign.toml", 0),
        "run-not-met": ("run not-met/campaign.toml", 4),
        "run-paired": ("run paired/campaign.toml", 0),
        "run-command": ("run command/campaign.toml", 0),
        "verify": (f"verify excerpt.zip {require} {review}", 0),
        "verify-false-claim": (f"verify excerpt.zip {trust} --claim accuracy,old=60%", 1),
        "verify-receipt": (f"verify receipt.json {require}", 3),
        "verify-unreviewed": (f"verify excerpt.zip {require}", 4),
        "verify-several": (f"verify without-text.zip receipt.json {trust}", 0),
        "audit-excerpt": (f"audit excerpt.zip {trust}", 0),
        "recheck": (f"{RECHECK} --trust {fingerprint}", 0),
    }


def write_anchors(outside, folder):
    """Write whom a reviewer trusts, without the addresses of the servers."""
    (folder / "policy.txt").write_bytes(re.sub(rb" http\S+", b"", outside.policy.read_bytes()))
    shutil.copy(outside.authority.root_file, folder / "tsa-root.crt")


def write_inputs(space, outside, inputs, scratch):
    """Write all that the pinned commands read, and return the reviewer's public key."""
    write_quiz(Workspace(inputs))
    write_anchors(outside, inputs)
    _write_own_work(inputs)
    space.ok("export", inputs / "excerpt.zip", "--only", "quiz")
    space.ok("export", inputs / "without-text.zip", "--only", "quiz", "--withhold-erasable")
    space.ok("receipt", "quiz", "-o", inputs / "receipt.json")

    reviewer = Workspace(shutil.copytree(inputs, scratch / "reviewer"))
    key = reviewer.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    public = reviewer.run("key", "public", key).out.strip()
    requirements = REQUIREMENTS.format(reviewer=public) + figure(NEW, 0.9)
    (inputs / "requirements.toml").write_text(requirements)
    # Whoever signs the first review cannot yet require one.
    (reviewer.folder / "own.toml").write_text(re.sub(r"reviewers = .*\n", "", requirements))
    reviewer.ok("trust", "add", space.fingerprint)
    reviewer.ok(*RECHECK.split(), "-o", "recheck.json")
    checks = ["--require", "own.toml", "--recheck", "recheck.json", "--whole", space.ledger]
    options = [*checks, *ANCHORS.split(), "-o", inputs / "review.json"]
    reviewer.ok("review", "excerpt.zip", "--key", key, *options)
    return public


def _write_own_work(inputs):
    """Write three result files, and the campaigns that ``run`` is given."""
    passes = {"a": lambda n: n % 2, "b": lambda n: n % 5, "c": lambda n: n % 3}
    for name, passed in passes.items():
        rows = "".join(f"t{n},{int(bool(passed(n)))}\n" for n in range(30))
        (inputs / f"{name}.csv").write_text("task_id,score\n" + rows)
    write_comparison(Workspace(inputs / "met"), solve=FAIL_ONCE)
    write_comparison(Workspace(inputs / "not-met"), grade="return True")
    write_campaign(Workspace(inputs / "paired"), tasks=2)
    write_harness(Workspace(inputs / "command"), program=PYTHON)
