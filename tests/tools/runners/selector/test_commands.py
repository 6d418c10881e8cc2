import json
import shutil

import pytest

from evalledger.domain.formats.agentinputlab.selector.bundle import STAGES
from evalledger.domain.formats.agentinputlab.selector.models import KINDS
from evalledger.domain.selector.ancestry import Ancestry
from evalledger.domain.selector.events import stage_fact
from evalledger.ledger.errors import RefusedError
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.write.writer import EventDraft
from support.agentinputlab import EXPECTED, ROOT, cases
from support.selectors import STORE, decisions, discovery, load, path_of
from support.workspace import Workspace

REFUSED_BY = {
    "skip_calibration": "selector.order",
    "fitted_with_predecessor": "selector.order",
    "same_revision": "selector.revision",
    "revision_taken": "selector.revision",
    "binding_changed": "selector.bindings",
    "calibration_refits": "selector.calibration",
    "freeze_changes_gate": "selector.freezing",
    "wrong_predecessor_hash": "selector.calibration",
}


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("kind", KINDS)
def test_decide_reproduces_every_reference_line(kind, tmp_path):
    for stage in STAGES:
        lines = [line for line in decisions(kind) if line["stage"] == stage]
        typed = "".join(json.dumps(line) + "\n" for line in lines)
        answers = Workspace(tmp_path).ok("selector", "decide", path_of(kind, stage), stdin=typed)
        for answer, line in zip(answers, lines, strict=True):
            wanted = {k: line["decision"][k] for k in ("family", "release_id", "selection_score")}
            assert {key: answer[key] for key in wanted} == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"features": [0, 0, 0, 0]}', "at least 5"),
        ('{"features": [2, 0, 0, 0, 0]}', "less than or equal to 1"),
        ('{"features": [0, 0, 0, 0, 0], "eligable": []}', "did you mean eligible"),
        ('{"features": {"ambiguity_score": 1}}', "must be exactly"),
        ("features", "not valid JSON"),
    ],
)
def test_decide_names_the_line_that_is_wrong(line, cause, tmp_path):
    typed = '\ufeff{"features": [1, 0, 0, 0, 0]}\r\n\n' + line
    result = Workspace(tmp_path).run("selector", "decide", path_of("rule", "frozen"), stdin=typed)
    assert (result.code, result.out) == (2, "")
    assert "line 3" in result.err
    assert cause in result.err


def test_the_stated_configs_make_the_reference_store_again(discovered):
    kinds = [kind for kind in KINDS if kind != "gbdt_t_learner"]
    for kind in kinds:
        stated, config = EXPECTED["selectors"][kind], discovered.folder / "config.json"
        base = ["--base", "ridge_t_learner"] if kind == "cost_risk_guardrail" else []
        config.write_text(json.dumps(stated["fit_config"]))
        discovered.ok("selector", "fit", kind, "--config", config, *base)
        config.write_text(json.dumps(stated["calibration_config"]))
        discovered.ok("selector", "calibrate", kind, "--config", config)
        discovered.ok("selector", "freeze", kind)
    discovered.ok("selector", "export", "store")
    wanted = {path: data for path, data in files(STORE).items() if "gbdt" not in str(path)}
    assert files(discovered.folder / "store") == wanted


def test_a_step_that_is_asked_for_twice_is_recorded_once(discovered):
    for step in (
        ["fit"],
        ["calibrate", "ridge_t_learner"],
        ["freeze", "ridge_t_learner"],
        ["policy"],
    ):
        first, second = (discovered.ok("selector", *step) for _ in range(2))
        assert first["new"]
        assert second == first | {"new": False}


def test_there_is_no_latest(discovered):
    discovered.ok("selector", "fit")
    second = discovered.ok("selector", "fit", "--set", "ridge=1")
    result = discovered.run("selector", "calibrate", "ridge_t_learner")
    assert result.code == 2
    assert "ridge_t_learner.v1/fit-1, ridge_t_learner.v1/fit-2" in result.err
    assert (
        discovered.ok("selector", "calibrate", second["bundle_hash"][:8])["stage"] == "calibrated"
    )


def test_a_stage_cannot_be_skipped_nor_a_revision_reused(discovered):
    discovered.ok("selector", "fit", "rule", "--revision", "mine")
    assert discovered.run("selector", "freeze", "rule/mine", "--json").rules == {"selector.order"}
    again = ["selector", "fit", "rule", "--revision", "mine", "--set", "margin=0.2", "--json"]
    assert discovered.run(*again).rules == {"selector.revision"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "forest"], "choose one of rule"),
        (["fit", "--set", "ridge"], "NAME=VALUE"),
        (["fit", "--set", "ridge=-1"], "ridge: should be greater"),
        (["fit", "--revision", "../up"], "revision"),
        (["fit", "--discovery", "other"], "name one of disc-1"),
        (["fit", "cost_risk_guardrail"], "--base"),
        (["calibrate", "rule"], "no fitted selector 'rule'"),
        (["import", "evalledger.db"], "evalledger.db"),
    ],
)
def test_wrong_usage_says_what_to_do(discovered, arguments, cause):
    result = discovered.run("selector", *arguments)
    assert result.code == 2
    assert cause in result.err


def test_a_report_shows_each_stage_and_the_calibrations_that_were_not_frozen(discovered):
    discovered.ok("selector", "fit")
    discovered.ok("selector", "calibrate", "ridge_t_learner", "--set", "gain_grid=0.9")
    discovered.ok("selector", "calibrate", "ridge_t_learner", "--set", "gain_grid=0.04,0.07")
    frozen = discovered.ok("selector", "freeze", "ridge_t_learner/cal-2")
    report = discovered.ok("report", frozen["id"])
    assert [each["id"].split("/")[1] for each in report["history"]] == [
        "fit-1",
        "cal-2",
        "frozen-1",
    ]
    assert "min_gain 0 to 0.07" in report["history"][1]["summary"]
    [other] = report["other_calibrations"]
    assert (other["thresholds"]["min_gain"], other["frozen"]) == (0.9, False)
    assert discovered.ok("report", "disc-1")["train_groups"] == 14


def test_a_store_is_imported_once_and_exported_as_it_came(stocked):
    assert stocked.ok("selector", "import", STORE)["new"] is False
    stocked.ok("selector", "export", "out")
    written = files(stocked.folder / "out")
    assert {p: data for p, data in written.items() if p.name != "policy_manifest.json"} == files(
        STORE
    )
    assert len(stocked.ok("selector", "export", "one", "cost_risk_guardrail")["files"]) == 6


def test_an_export_does_not_replace_a_revision(discovered):
    discovered.ok("selector", "fit", "rule")
    shutil.copytree(STORE, discovered.folder / "store")
    assert discovered.run("selector", "export", "store").code == 1
    assert files(discovered.folder / "store") == files(STORE)


@pytest.mark.parametrize("case", cases("transition", lambda c: c["name"] != "no_predecessor"))
def test_a_transition_gets_its_verdict(stocked, case):
    after = ["--after", load(case["predecessor"]).identity] if case["predecessor"] else []
    result = stocked.run("selector", "import", ROOT / case["path"], *after, "--json")
    if case["required"] == "accept":
        assert result.code == 0
    else:
        assert result.code == 1
        assert REFUSED_BY[case["name"]] in result.rules


def test_a_lone_bundle_is_imported_and_shown_without_its_ancestors(tmp_path):
    space = Workspace(tmp_path).init()
    name = space.ok("selector", "import", path_of("rule", "frozen"))["id"]
    assert space.ok("list")[0]["status"] == "frozen, imported without its calibrated bundle"
    report = space.ok("report", name)
    assert report["lacks"] == ["calibrated bundle"]
    assert [each["rule"] for each in report["findings"]] == ["selector.ancestors"]


@pytest.mark.parametrize("case", cases("transition", lambda c: c["name"] == "no_predecessor"))
def test_a_stage_that_is_made_here_must_name_its_predecessor(stocked, case):
    orphan = load(case["path"])
    ancestry = Ancestry(discovery=discovery())
    draft = EventDraft(
        f"selector/{orphan.model.card}",
        stage_fact(orphan, ancestry, imported=False),
        attachments={"bundle": Attachment.plain(orphan.to_json())},
    )
    with stocked.writing() as writer, pytest.raises(RefusedError):
        writer.append(draft)
