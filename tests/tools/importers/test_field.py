"""Files in the shapes that harnesses and people write give their right answers."""

import json

import pytest

from support.shared import data
from support.workspace import Workspace

FIELD = data("field")
EXPECTED = json.loads((FIELD / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("entry", EXPECTED, ids=lambda entry: entry["kind"])
def test_a_file_gives_its_answer(tmp_path, entry):
    result = Workspace(tmp_path).run("check", FIELD / entry["file"], *entry["args"], "--json")
    assert result.code == entry["want"]["exit"], result.out + result.err
    assert entry["want"].get("message_names", "") in result.out + result.err
    for wanted in entry["want"].get("metrics", ()):
        found = [{key: metric[key] for key in wanted} for metric in result.json["metrics"]]
        assert pytest.approx(wanted) in found


def test_every_file_that_is_read_is_reported_as_it_was_checked(space):
    for entry in (each for each in EXPECTED if each["want"]["exit"] != 2):
        options = [each for each in entry["args"] if each != "--strict"]
        imported = space.ok("import", FIELD / entry["file"], *options)
        report = space.run("report", imported["id"], "--json").json
        assert report["metrics"] == imported["metrics"], entry["file"]
    assert space.ok("audit")["verdict"] == "passed"
