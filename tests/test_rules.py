"""The register of rules, its page, and the plugin that holds each rule to having a real case."""

import ast
import os
import subprocess
import sys
from collections import Counter

import pytest

from evalledger.ledger.findings import Rulebook, Scope, Weight
from evalledger.projections.report.rule_table import rule_table
from evalledger.projections.report.rulebooks import RULEBOOKS, RULES
from support.shared import ROOT

SCOPES = {rule.id: rule.scope for rule in RULES}


def test_no_two_rules_share_an_id():
    counts = Counter(rule.id for rule in RULES)
    assert [rule_id for rule_id, count in counts.items() if count > 1] == []


def calls_in_the_source(*names):
    """Yield the file and the node of each call of a class with one of these names."""
    for layer in ("ledger", "domain", "projections", "tools"):
        for path in (ROOT / layer).rglob("*.py"):
            source = path.read_text("utf-8")
            if not any(f"{name}(" in source for name in names):
                continue
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in names:
                    yield path, node


def test_every_rulebook_is_registered():
    defined = [ast.literal_eval(call.args[0]) for _, call in calls_in_the_source("Rulebook")]
    registered = [rulebook.title for rulebook in RULEBOOKS]
    assert sorted(defined) == sorted(registered), "list it in projections/report/rulebooks.py"


def test_no_rule_or_finding_is_made_outside_a_rulebook():
    paths = {path for path, _ in calls_in_the_source("Rule", "Finding")}
    assert paths == {ROOT / "ledger" / "findings.py"}


def test_every_rule_is_applied_somewhere():
    assert [rule_id for rule_id, scope in SCOPES.items() if not scope] == []


def test_a_rule_has_the_scope_of_its_rulebook_unless_it_names_one():
    rulebook = Rulebook("Examples")
    assert rulebook.add("a", "").scope == Scope.WRITER | Scope.AUDIT
    assert rulebook.add("b", "", scope=Scope.VERIFY).scope == Scope.VERIFY
    assert rulebook.add("c", "", Weight.WARNS).scope == Scope.AUDIT


@pytest.mark.parametrize("rule_id", ["claim.mismatch", "compare.tasks", "agentinputlab.plan"])
def test_the_page_does_not_say_that_the_audit_applies_what_it_does_not(rule_id):
    (row,) = (line for line in rule_table().splitlines() if line.startswith(f"| `{rule_id}` "))
    assert "audit" not in row.split("|")[-2]


def test_the_rule_table_is_current():
    assert (ROOT / "docs" / "rules.md").read_text("utf-8") == rule_table(), "run: make docs"


# A small suite of its own, in which only two rules are registered.
CONFTEST = """
import sys, types
from evalledger.ledger.rules import checks

register = types.SimpleNamespace(RULES=[checks.TRUST_GIVEN, checks.TRUSTED])
sys.modules["evalledger.projections.report.rulebooks"] = register
pytest_plugins = ["support.fired_rules"]
"""
FIRES = """
from evalledger.ledger.audit.trust import Trust, check_trust

def test_fires():
    assert list(check_trust("a" * 64, Trust({arguments})))
"""
FIRES_FIRST = FIRES.format(arguments="[]")
FIRES_SECOND = FIRES.format(arguments="['b' * 64], True")
PRETENDS = """
from evalledger.ledger.rules import checks

def test_pretends():
    assert checks.TRUSTED.broken("made by the test").rule.id == "trust.fingerprint"
"""
SKIPS = "import pytest\ndef test_skips(): pytest.skip('no program')"
SKIPS_MODULE = "import pytest\npytest.skip('no data', allow_module_level=True)"
WORKERS = ["-p", "xdist.plugin", "-n", "2", "--dist", "loadfile"]


@pytest.mark.parametrize(
    ("second", "options", "code", "is_listed"),
    [
        pytest.param(FIRES_SECOND, WORKERS, 0, False, id="each worker fires one"),
        pytest.param(PRETENDS, WORKERS, 1, True, id="unfired under workers"),
        pytest.param(PRETENDS, [], 1, True, id="unfired in one process"),
        pytest.param(PRETENDS, ["test_first.py"], 0, False, id="one file"),
        pytest.param(PRETENDS, ["-k", "fires"], 0, False, id="keyword"),
        pytest.param(SKIPS, [], 0, True, id="skipped test"),
        pytest.param(SKIPS_MODULE, WORKERS, 0, True, id="skipped module"),
    ],
)
def test_only_a_whole_run_fails_for_an_unfired_rule(tmp_path, second, options, code, is_listed):
    (tmp_path / "pytest.ini").write_text("[pytest]")
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_first.py").write_text(FIRES_FIRST)
    (tmp_path / "test_second.py").write_text(second)
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    paths = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment |= {"PYTHONPATH": os.pathsep.join(paths), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--tb=no", *options],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == code, result.stdout + result.stderr
    assert " failed" not in result.stdout
    assert ("\ntrust.fingerprint\n" in result.stdout) == is_listed
