import shutil

import pytest

from evalledger.ledger.errors import InputError
from evalledger.ledger.findings import verdict_of
from evalledger.tools.importers import Options, Source
from evalledger.tools.importers import selector_files as importing
from evalledger.tools.importers.registry import recognise
from evalledger.tools.runners.selector.store import place_of
from support.agentinputlab import ROOT, cases
from support.selectors import STORE, bundle, load, path_of


def check(path):
    return recognise(Source(path)).check(Source(path), Options())


def rules(path):
    return {finding.rule.id for finding in check(path).findings}


def test_a_whole_store_has_no_finding():
    checked = check(STORE)
    assert (checked.findings, len(checked.fields["bundles"])) == ([], 21)


@pytest.mark.parametrize("path", [path_of("rule", "frozen"), STORE.parent / "policy_manifest.json"])
def test_a_lone_file_passes_with_a_warning(path):
    assert rules(path) == {"selector.ancestors"}


@pytest.mark.parametrize("case", cases("bundle"))
def test_a_changed_bundle_gets_its_verdict(case):
    path = ROOT / case["path"]
    if case["name"] == "duplicate_key":
        with pytest.raises(InputError, match="given twice"):
            importing.check([Source(path)])
    elif case["required"] == "accept":
        assert verdict_of(check(path).findings) == "passed"
    else:
        assert rules(path) == {"selector.file"}


@pytest.mark.parametrize(
    "name", ["skip_calibration", "wrong_predecessor_hash", "calibration_refits", "revision_taken"]
)
def test_a_broken_history_in_a_store_fails(name, tmp_path):
    for each in (bundle("ridge_utility", "fitted"), load(f"cases/transition/{name}.json")):
        path = tmp_path / place_of(each)
        path.parent.mkdir(parents=True)
        path.write_bytes(each.to_json())
    assert verdict_of(check(tmp_path).findings) == "failed"


def test_a_file_must_lie_under_its_own_revision_and_hash(tmp_path):
    shutil.copytree(STORE / "rule.v1", tmp_path / "rule.v1", copy_function=shutil.copyfile)
    stored = tmp_path / place_of(bundle("rule", "frozen"))
    stored.write_bytes(bundle("rule", "frozen").changed(revision="frozen-2").to_json())
    assert rules(tmp_path) == {"selector.file"}
