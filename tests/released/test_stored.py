"""What each release stored still opens, audits and gives the same figures.

The folders beside this file are never edited. ``record.py`` adds one.
"""

import gzip
import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

from evalledger.domain.catalog import CATALOG
from support.workspace import Workspace

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/archive.zip"))


class Rounded(float):
    """A corrected figure, which the errata give to six digits."""


ERRATA = tomllib.loads(Path(__file__).with_name("errata.toml").read_text(), parse_float=Rounded)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def expected(release, name):
    """What the release printed, with the corrections that ``errata.toml`` lists."""
    printed = json.loads((release / "expected" / f"{name}.json").read_bytes())
    for erratum in ERRATA[release.name]:
        for place, value in erratum.get("corrected", {}).get(name, {}).items():
            holder, key = locate(printed, place)
            assert holder[key] != value, f"{name}: {place} needs no correction"
            holder[key] = None if value == {} else value
        for place, added in erratum.get("added", {}).get(name, {}).items():
            holder, key = locate(printed, place)
            holder[key] = WithAdded(holder[key], added)
    return printed


def locate(printed, place):
    """Follow a place such as ``arms[1].p``, and return what holds it, and its key there."""
    steps = [int(n) if n else name for n, name in re.findall(r"\[(\d+)\]|([^.\[]+)", place)]
    for step in steps[:-1]:
        printed = printed[step]
    return printed, steps[-1]


class WithAdded:
    """A released list, and the items that it has gained, which may stand anywhere in it."""

    def __init__(self, released, added):
        self.released, self.added = released, added

    def differences(self, new, place):
        rest = list(new)
        for item in self.added:
            found = [each for each in rest if not any(differences(item, each))]
            if found:
                rest.remove(found[0])
            else:
                yield f"{place}: {item!r} was not added"
        yield from differences(self.released, rest, place)


def differences(old, new, place=""):
    """A later release may add fields and reword sentences. All else must be as it was."""
    exact = place.endswith((".method", ".by", ".reason"))
    if isinstance(old, WithAdded) and isinstance(new, list):
        yield from old.differences(new, place)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, ...), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{number}]")
    elif isinstance(old, str) and " " in old and isinstance(new, str) and not exact:
        return
    elif isinstance(old, Rounded):
        if new != pytest.approx(old, rel=1e-5):
            yield f"{place}: {old!r} became {new!r}"
    elif new != (pytest.approx(old, rel=1e-9) if isinstance(old, float) else old):
        yield f"{place}: {old!r} became {new!r}"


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


def test_every_report_gives_the_same_figures(release, tmp_path, request):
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


def test_no_private_key_is_kept(release):
    for path in (each for each in release.rglob("*") if each.is_file()):
        stored = path.read_bytes()
        assert b"PRIVATE KEY" not in (gzip.decompress(stored) if path.suffix == ".gz" else stored)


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


def test_a_changed_or_lost_figure_is_noticed():
    old = {"arms": [{"mean": 0.5, "n": 2}], "id": "a", "message": "two words"}
    assert list(differences(old, old | {"added": 1, "message": "other words"})) == []
    assert len(list(differences(old, {"arms": [{"mean": 0.5001}], "id": "b"}))) == 4
    assert len(list(differences(old, old | {"arms": []}))) == 1


def test_an_erratum_allows_only_what_it_names():
    old = {"findings": WithAdded([{"rule": "a"}], [{"rule": "b"}]), "p": Rounded(0.123456)}

    def count(rules, p=0.1234561):
        return len(list(differences(old, {"findings": [{"rule": r} for r in rules], "p": p})))

    assert count("ab") == count("ba") == 0
    assert count("a") == count("b") == count("abb") == count("ab", p=0.1235) == 1


def test_every_erratum_has_a_reason_and_names_files_that_exist(release):
    for erratum in ERRATA[release.name]:
        assert erratum["reason"] and erratum.keys() <= {"reason", "corrected", "added"}
        for name in (*erratum.get("corrected", ()), *erratum.get("added", ())):
            assert expected(release, name)


KNOWN = {(fact.TYPE, fact.SCHEMA) for each in CATALOG.aggregates for fact in each.facts}


@pytest.fixture(scope="module")
def released_types(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("types")
    return {
        (event["type"], event["schema"])
        for release in RELEASES
        for event in Workspace(tmp_path).ok(
            "log",
            "--ledger",
            release / "archive.zip",
            "--trust",
            expected(release, "audit")["fingerprint"],
        )
    }


def test_every_released_event_type_is_still_known(released_types):
    assert len(released_types) > 60
    assert released_types <= KNOWN
