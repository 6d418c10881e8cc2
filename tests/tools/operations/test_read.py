import json

import pytest

from evalledger.tools.operations.read import EvidenceError, InputError, open_ledger
from support.manual import blocks


def test_the_manuals_projection(reported, capsys):
    [code] = blocks("docs/reports.md", "python")
    with reported.entered():
        exec(code, {})
    assert len(code.splitlines()) <= 12
    assert capsys.readouterr().out == "[('clarify', 0), ('curate', 0)]\n"


def test_events_attachments_and_reports(reported):
    with open_ledger(reported.ledger, trust=reported.fingerprint, at=reported.then) as ledger:
        [event] = ledger.events("campaign/", type="campaign.registered")
        assert (event.role, event.data["cells"]) == ("operator", 12)
        assert json.loads(ledger.attachment(event, "plan"))["manifest"]["study_id"] == "sums"
        assert ledger.attachment(event, "nothing") is None
        # Apart from saying how far it reads, and what came later, it is the report made then.
        report = ledger.report("sums")
        assert "as of event" in report["standing"].pop(0)
        assert (
            report["findings"].pop()["rule"] == report["cautions"].pop()["rule"] == "report.later"
        )
        assert report == json.loads((reported.folder / "then.json").read_text())
    with pytest.raises(InputError, match="closed"):
        list(ledger.events())


def test_an_untrusted_ledger_opens_only_on_request(reported):
    with pytest.raises(EvidenceError, match=r"trust\.missing"), open_ledger(reported.ledger):
        pytest.fail("an untrusted ledger was opened")
    with open_ledger(reported.ledger, allow_inconclusive=True) as ledger:
        assert ledger.verdict == "inconclusive"
