"""What each release stored still opens, audits and gives the same figures.

The folders beside this file are never edited. ``record.py`` adds one.
"""

import gzip
import json
import shutil
import zipfile

import pytest

from evalledger import __version__
from evalledger.ledger.store import cache
from support.excerpts import body_of
from support.pinned import run_pinned
from support.releases import KNOWN_TYPES, RELEASED, RELEASES, differences, expected
from support.sizes import FULL
from support.workspace import Workspace

PINNED = sorted(RELEASED.glob("*/expected/pinned-*.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def anchors(release):
    return ["--policy", release / "policy.txt", "--tsa-root", release / "tsa-root.crt"]


def opened(release, folder, form, request):
    """The owner's folder, without keys, with the ledger in one of its three forms."""
    space = Workspace(folder)
    shutil.copytree(release / "home", space.home.folder)
    if form == "sqlite":
        space.ledger.write_bytes(gzip.decompress((release / "evalledger.db.gz").read_bytes()))
    elif form == "postgres":
        server = request.getfixturevalue("postgres")
        with server.connect() as connection:
            connection.execute("DROP SCHEMA IF EXISTS released CASCADE")
            connection.execute(gzip.decompress((release / "postgres.sql.gz").read_bytes()))
        space.env["EVALLEDGER_LEDGER"] = server.url("released")
    else:
        space.env["EVALLEDGER_LEDGER"] = str(release / "archive.zip")
    return space


@pytest.mark.parametrize("form", ["sqlite", "postgres", "archive"])
def test_the_ledger_passes_its_audit(release, tmp_path, form, request):
    space = opened(release, tmp_path, form, request)
    audit = space.ok("audit", "--since", release / "seal", *anchors(release))
    old = expected(release, "audit")
    del old["standing"]  # Sentences, whose number depends on the options.
    assert list(differences(old, audit)) == []


def test_every_report_gives_the_same_figures(release, tmp_path, request, monkeypatch):
    if not FULL:  # The stored view spares each report a replay of the whole ledger.
        monkeypatch.setattr(cache, "SMALLEST", 10)
    space = opened(release, tmp_path, "sqlite", request)
    subjects = expected(release, "list")
    assert list(differences(subjects, space.ok("list"))) == []
    for number, subject in enumerate(subjects):
        report = space.ok("report", subject["id"], "-o", "report.html")
        assert list(differences(expected(release, f"report-{number}"), report)) == []
        assert subject["id"] in (tmp_path / "report.html").read_text("utf-8")
    for command, printed in expected(release, "commands").items():
        assert list(differences(printed, space.ok(*command.split()), command)) == []


def test_the_same_files_make_the_same_plan_so_that_an_open_campaign_resumes(release, space):
    shutil.copytree(release / "planned", space.folder, dirs_exist_ok=True)
    assert space.ok("preflight")["id"] == expected(release, "plan")


def test_the_home_still_remembers_its_seal(release, tmp_path, request):
    home = opened(release, tmp_path, "archive", request).home
    remembered = home.remembered(expected(release, "audit")["fingerprint"])
    assert remembered.note.text in (release / "seal").read_bytes()


@pytest.mark.parametrize("path", PINNED, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_pinned_command_gives_the_same_exit_code_and_json(path, tmp_path):
    release = path.parents[1]
    pinned = expected(release, path.stem)
    answer = run_pinned(release / "inputs", pinned.pop("command"), tmp_path)
    assert list(differences(pinned, answer)) == []


def test_the_receipts_verify_under_their_fingerprint_only(release, tmp_path):
    space, fingerprint = Workspace(tmp_path), expected(release, "audit")["fingerprint"]
    receipts = list((release / "receipts").iterdir())
    assert receipts
    for receipt in receipts:
        shutil.copy(receipt, tmp_path)
        verified = space.ok("verify", receipt.name, "--trust", fingerprint, *anchors(release))
        assert list(differences(expected(release, f"verify-{receipt.stem}"), verified)) == []
        assert space.ok("verify", receipt, "--trust", "0" * 64, code=1)["verdict"] == "failed"


def test_the_example_that_it_wrote_still_runs(release, space):
    shutil.copytree(release / "example", space.folder, dirs_exist_ok=True)
    campaign = space.folder / "campaign.toml"
    campaign.write_text(campaign.read_text().replace("tasks = 60", "tasks = 2"))
    assert space.ok("report", space.ok("run")["id"])["cells"]["completed"] == 2


def event_types(release):
    with zipfile.ZipFile(release / "archive.zip") as archive:
        bodies = map(body_of, archive.read("events.jsonl").splitlines())
    return {(body["type"], body["schema"]) for body in bodies}


def test_every_released_event_type_is_still_known(release):
    assert len(event_types(release)) > 60
    assert event_types(release) <= KNOWN_TYPES


def test_this_version_has_recorded_every_event_type_unless_it_is_in_development():
    unrecorded = KNOWN_TYPES - set().union(*map(event_types, RELEASES))
    recorded = RELEASED / __version__ in RELEASES and not unrecorded
    assert recorded or ".dev" in __version__, "end the version with .dev0, or run: make record"


@pytest.mark.parametrize("release", [each for each in RELEASES if each.name != "0.1.0"])
def test_a_release_pins_the_commands_that_programs_call(release):
    pinned = [json.loads(path.read_bytes()) for path in PINNED if release in path.parents]
    assert {each["command"].split()[0] for each in pinned} >= {"check", "compare", "verify", "run"}
    assert {each["exit"] for each in pinned} == {0, 1, 2, 3, 4}
    words = {word for each in pinned for word in each["command"].split()}
    assert words >= {"excerpt.zip", "requirements.toml", "review.json"}
