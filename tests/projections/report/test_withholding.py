"""No figure from events that failed the audit, by any way out."""

import json

import jsonschema
import pytest

from evalledger.tools.operations.read import EvidenceError, open_ledger
from support.forger import Forger
from support.reports import written
from support.tamper import edit_body

# The first campaign's effect and baseline mean, the score that is forged into it, and that
# effect as a headline gives it.
FIGURES = ("0.455", "0.4545", "0.545", "0.8125", "45.5 points")


@pytest.fixture(scope="module")
def forged(reported, tmp_path_factory):
    forger = Forger(reported)
    forger.find("pair.recorded").data["pair"]["treatment"]["usage"]["cost_usd"] = 0.8125
    forger.drop(forger.find("checkpoint.built"))
    return ["--ledger", forger.write(tmp_path_factory.mktemp("forged") / "archive")]


def stated(*texts):
    return [figure for figure in FIGURES for text in texts if figure in text]


def test_the_honest_report_has_these_figures(reported):
    assert set(stated(*written(reported, reported.first).values())) == set(FIGURES[:3])


def test_no_form_of_its_report_has_them(reported, forged):
    forms = written(reported, reported.first, "--table", "cells", *forged, code=1)
    assert stated(*forms.values()) == []
    assert all("did not pass the audit" in forms[form] for form in ("html", "md", "csv", "json"))
    jsonschema.Draft202012Validator(reported.ok("report", "--schema")).validate(
        json.loads(forms["json"])
    )


def test_the_whole_ledger_gives_only_the_sound_subjects_figures(reported, forged):
    forms = written(reported, *forged, code=1)
    assert stated(*forms.values()) == []
    subjects = json.loads(forms["json"])["subjects"]
    assert [each["id"] for each in subjects if each["withheld"]] == [reported.first]
    assert "with clarify, 50 points better" in forms["html"]


def test_related_work_names_it_without_them(reported, forged):
    forms = written(reported, reported.second, *forged, code=1)
    assert stated(*forms.values()) == []
    assert json.loads(forms["json"])["related"][0]["id"] == reported.first


def test_diff_has_none(reported, forged):
    for arguments in ([reported.first, "--from", 6], [reported.first, reported.second]):
        assert reported.ok("diff", *arguments, *forged, code=1)["changes"] is None
    assert stated(reported.run("diff", "--from", 6, "--json", *forged).out) == []


def test_a_projection_gets_no_event(reported, forged):
    options = {"trust": reported.fingerprint, "allow_inconclusive": True}
    with pytest.raises(EvidenceError, match="failed"), open_ledger(forged[1], **options):
        pytest.fail("a failed ledger was opened")


def test_one_edited_byte_withholds_every_subject(reported, tmp_path):
    copy = reported.copy(tmp_path)
    edit_body(copy.ledger, 8, lambda body: body.update(time="2027-01-05T09:30:00.000000Z"))
    forms = written(copy, code=1)
    assert stated(*forms.values()) == [] and "0.500" not in forms["html"]
    assert all(each["withheld"] for each in json.loads(forms["json"])["subjects"])
    assert "<pre>" not in forms["html"]
