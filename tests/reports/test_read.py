import json

import pytest

from evalledger.tools.read import EvidenceError, InputError, open_ledger
from support.manual import blocks


def test_the_manuals_projection(studied, capsys):
    [code] = blocks("docs/reports.md", "python")
    with studied.entered():
        exec(code, {})
    assert len(code.splitlines()) <= 12
    assert capsys.readouterr().out == "[('clarify', 0), ('curate', 0)]\n"


def test_events_attachments_and_reports(studied):
    with open_ledger(studied.ledger, trust=studied.fingerprint, at=studied.then) as ledger:
        [event] = ledger.events("campaign/", type="campaign.registered")
        assert (event.role, event.data["cells"]) == ("operator", 12)
        assert json.loads(ledger.attachment(event, "plan"))["manifest"]["study_id"] == "sums"
        assert ledger.attachment(event, "nothing") is None
        assert ledger.report("sums") == json.loads((studied.folder / "then.json").read_text())
    with pytest.raises(InputError, match="closed"):
        list(ledger.events())


def test_an_untrusted_ledger_opens_only_on_request(studied):
    with pytest.raises(EvidenceError, match=r"trust\.missing"), open_ledger(studied.ledger):
        pytest.fail("an untrusted ledger was opened")
    with open_ledger(studied.ledger, allow_inconclusive=True) as ledger:
        assert ledger.verdict == "inconclusive"
