"""From a live discovery campaign to a policy campaign, and a forger's attempts on both."""

import re
import shlex

import pytest

from evalledger.domain.campaign.plan import CampaignPlan
from evalledger.domain.common.canonical import digest
from evalledger.domain.formats.agentinputlab.selector.discovery import (
    Discovery,
    FamilyOutcome,
    assemble,
)
from evalledger.domain.formats.agentinputlab.types import group_hash
from evalledger.domain.selector.events import DiscoveryFrozen
from evalledger.projections.selector.repeat import deepened
from evalledger.tools.example.helpdesk import HelpDesk
from evalledger.tools.usercode.arena import Arm
from support.forger import Forger
from support.later_schemas import later_catalog
from support.shared import ROOT
from support.workspace import Workspace

PAGE = (ROOT / "docs" / "selectors.md").read_text("utf-8")
FILES = dict(re.findall(r"```toml\n# (\S+)\n(.*?)```", PAGE, re.S))
TEST = "cell/helpdesk-selector-"


@pytest.fixture(scope="module")
def tested_once(tmp_path_factory):
    """Run the guide's example, on fewer tasks."""
    space = Workspace(tmp_path_factory.mktemp("tested"))
    space.ok("init", "--example")
    for name, text in FILES.items():
        (space.folder / name).write_text(re.sub(r"tasks = \d+", "tasks = 6", text))
    for line in re.findall(r"^evalledger (.*)", PAGE, re.M):
        if not line.startswith("init"):
            space.ok(*shlex.split(line, comments=True))
    return space


@pytest.fixture
def tested(tested_once, tmp_path):
    return tested_once.copy(tmp_path / "tested")


@pytest.fixture
def forger(tested_once):
    return Forger(tested_once)


def variant(space, old, new):
    text = (space.folder / "confirm.toml").read_text()
    assert old in text
    (space.folder / "variant.toml").write_text(text.replace(old, new, 1))
    return "variant.toml"


def test_the_opening_says_what_a_selector_learnt_from_and_that_it_was_frozen_first(tested):
    discovery, test = (each["id"] for each in tested.ok("list", "--kind", "campaign"))
    [selector] = tested.ok("list", "--kind", "selector", "--status", "frozen")
    context = " ".join(tested.ok("report", test)["summary"]["context"])
    assert f"was trained on the results of {discovery}" in context
    assert "before this test was planned" in context and "Nothing was retracted" in context
    assert f"its test, {test}" in tested.ok("report", selector["id"])["summary"]["finding"]
    tested.ok("retract", discovery, "--reason", "its scorer was wrong")
    for each in (test, selector["id"]):
        last = tested.ok("report", each)["summary"]["context"][-1]
        assert last.startswith("Results in the training data were retracted")


def test_the_guide_ends_in_a_report_on_the_selector(tested_once):
    report = tested_once.ok("report", "helpdesk-selector")
    [policy], arms = report["policy"], {row["arm"]: row for row in report["arms"]}
    assert (policy["selector"], policy["tasks"]) == ("ridge_t_learner.v1/frozen-1", 6)
    assert policy["against_no_op"]["effect"] == pytest.approx(arms["selector"]["effect"])
    lead = arms["selector"]["mean"] - arms["locked_best"]["mean"]
    assert policy["against_locked_best"]["effect"] == pytest.approx(lead)
    assert [stage["stage"] for stage in policy["history"]] == ["fitted", "calibrated", "frozen"]
    assert tested_once.ok("audit", "--deep")["findings"] == []


def test_a_policy_arm_gets_the_very_input_of_the_family_that_it_chose(forger):
    arena = HelpDesk(tasks=6)
    tasks = {task.id: task for task in arena.tasks()}
    for locked in forger.all("payloads.locked", TEST):
        task = tasks[forger.find("cell.started", locked.stream).data["unit"]]
        for payload in locked.data["payloads"][1:]:
            family = payload["selector_decision"]["selected_family"]
            given = forger.read(locked, "payloads")[payload["arm_id"]]
            assert given == arena.treat(task, Arm(family, family))


def test_citations_lead_from_a_decision_to_the_cells_that_trained_it(forger):
    by_id, types = {each.id: each for each in forger.events}, []
    event = forger.find("payloads.locked", TEST)
    for name in ("selector", "calibrated", "fitted", "discovery"):
        [event] = (by_id[each] for each in event.refs[name])
        types.append(event.type)
    assert types == [
        "selector.frozen",
        "selector.calibrated",
        "selector.fitted",
        "discovery.frozen",
    ]
    assert len(forger.all("cell.completed", event.refs["cells"][0])) == 12


def test_preflight_refuses_each_task_of_a_training_group(tested):
    result = tested.ok("preflight", variant(tested, '"test"', '"discovery_calibration"'), code=1)
    assert len(result["blockers"]) == 6
    assert all("used for training or calibration" in each for each in result["blockers"])


RENAMED = """

from dataclasses import replace

class Renamed(HelpDesk):
    def tasks(self):
        for task in super().tasks():
            if task.split == "discovery_train":
                yield replace(task, id=f"new-{task.id}", group=f"new-{task.group}", split="test")
"""


def test_renamed_training_tasks_are_refused_and_else_marked(tested, monkeypatch):
    source = (tested.folder / "arena.py").read_text()
    (tested.folder / "arena.py").write_text(source + RENAMED)
    file = variant(tested, ":HelpDesk", ":Renamed")
    blockers = tested.ok("preflight", file, code=1)["blockers"]
    assert len(blockers) == 6 and all("has the content of task" in each for each in blockers)
    assert "tasks.trained" not in tested.run("audit", "--json").rules
    monkeypatch.setattr("evalledger.tools.runners.campaign.preflight.trained_on", lambda *_: [])
    campaign = tested.ok("run", file)["id"]
    assert "tasks.trained" in tested.run("report", campaign, "--json").rules


def test_a_renamed_arena_cannot_hide_its_training_tasks(tested):
    file = tested.folder / variant(tested, 'id = "helpdesk"', 'id = "other"')
    assert "Set arena.id to the same" in tested.run("preflight", file).err
    text = file.read_text().replace("selector_confirmation", "transfer")
    file.write_text(text.replace('"test"', '"discovery_train"').replace("tasks = 6", "tasks = 1"))
    assert tested.ok("run", file, code=3)["cells"]["completed"] == 0
    assert "policy.same_arena" in tested.run("audit", "--json").rules


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("/frozen-1", "/cal-1", "only calibrated"),
        ("/frozen-1", "/frozen-9", "no frozen selector"),
        ('"disc-1"', '"disc-9"', "evalledger selector policy disc-9"),
        ('"disc-1"', '"disc-1"\nfamily = "clarify"', "either selector or locked_best"),
        ('id = "selector"', 'id = "clarify"', "rename it"),
    ],
)
def test_a_policy_arm_that_cannot_run_says_why(tested, old, new, cause):
    result = tested.run("preflight", variant(tested, old, new))
    assert result.code == 2
    assert cause in result.err


def test_discover_takes_only_discovery_campaigns_and_records_a_freeze_once(tested):
    refused = tested.run("selector", "discover", "helpdesk-selector", "--json")
    assert refused.rules == {"discovery.sources"}
    assert tested.ok("selector", "discover")["new"] is False
    assert tested.ok("selector", "discover", "--metric", "success")["id"] == "disc-2"
    assert "choose one of" in tested.run("selector", "discover", "--metric", "nope").err
    assert tested.run("selector", "discover", "--represent", "clarify=other").code == 2


def test_a_selector_cannot_be_frozen_after_its_test_began(forger):
    frozen = forger.find("selector.frozen")
    forger.drop(frozen)
    forger.insert(frozen, after=forger.find("cell.completed", TEST))
    assert "policy.frozen_first" in forger.errors()


def test_a_decision_must_cite_its_selector(forger):
    forger.find("payloads.locked", TEST).refs.pop("selector")
    assert forger.errors() == {"policy.frozen_first"}


def test_a_test_cannot_run_on_a_training_group(forger):
    trained = forger.read(forger.find("checkpoint.built"), "state")["group_id"]
    checkpoint = forger.find("checkpoint.built", TEST).data["checkpoint"]
    checkpoint["group_sha256"] = group_hash("helpdesk", trained)
    assert "policy.unseen_groups" in forger.errors()


def test_a_later_schema_of_the_checkpoint_keeps_the_guard(tested_once):
    forger = Forger(tested_once, catalog=later_catalog())
    forger.find("checkpoint.built", TEST).schema = 2
    assert forger.errors() == {"campaign.schema"}
    test_a_test_cannot_run_on_a_training_group(forger)


@pytest.mark.parametrize("arm", [1, 2])
def test_a_choice_that_the_policy_would_not_make_is_caught(forger, arm):
    decision = forger.find("payloads.locked", TEST).data["payloads"][arm]["selector_decision"]
    other = "curate" if decision["selected_family"] != "curate" else "clarify"
    decision.update(selected_family=other, selected_release_id=f"{other}.{other}", abstained=False)
    assert "policy.decision" in forger.errors()


def test_a_plan_cannot_bar_fewer_groups_than_its_policy(forger):
    registered = forger.find("campaign.registered", nth=1)
    forger.drop(*forger.events[forger.events.index(registered) + 1 :])
    content = forger.read(registered, "plan")
    for binding in content["locks"]["resolved_policy_bindings"].values():
        binding["group_partition"].update(
            excluded_member_count=0,
            excluded_member_hashes=[],
            excluded_members_sha256=digest({"member_hashes": []}),
        )
    plan = CampaignPlan.parse(content, "plan")
    registered.stream = f"campaign/{plan.campaign_id}"
    for event in (registered, forger.all("preflight.passed")[-1]):
        forger.attach(event, "plan", plan.attachment.stored)
    assert forger.errors() == {"policy.binding"}


def refreeze(forger, change):
    """End the history at the freeze, with one outcome changed and all that follows from it."""
    event = forger.find("discovery.frozen")
    forger.drop(*forger.events[forger.events.index(event) + 1 :])
    freeze = Discovery.parse(forger.read(event, "discovery"), "freeze")
    outcomes = [FamilyOutcome.make(**change(each.undigested())) for each in freeze.outcomes]
    forged = assemble(freeze.model_copy(update={"outcomes": outcomes}))
    forger.attach(event, "discovery", forged.to_json())
    event.data = DiscoveryFrozen.of(forged, event.data["campaigns"], imported=False).plain()


@pytest.mark.parametrize(
    "change",
    [
        lambda o: o | {"metrics": o["metrics"] | {"valid_success": 0.5}},
        lambda o: o | {"group_id": group_hash("elsewhere", o["group_id"])},
        lambda o: o | {"benchmark_id": "elsewhere"},
    ],
    ids=["scores", "groups", "arenas"],
)
def test_a_freeze_cannot_differ_from_its_cells(forger, change):
    refreeze(forger, change)
    assert forger.errors() == {"discovery.sources"}


def test_a_freeze_that_was_made_here_must_have_campaigns(forger):
    refreeze(forger, lambda outcome: outcome)
    event = forger.find("discovery.frozen")
    event.data["campaigns"], event.refs = [], {}
    assert forger.errors() == {"discovery.sources"}


def test_the_deep_audit_compares_costs_too(forger):
    refreeze(forger, lambda outcome: outcome | {"cost": 1.0})
    assert forger.errors() == set()
    assert {each.rule.id for each in deepened(forger.audit()).findings} == {"selector.repeats"}


def test_the_deep_audit_does_without_the_states(forger):
    for event in forger.all("checkpoint.built"):
        del forger.files[event.attachments["state"]]
    found = {each.rule.id for each in deepened(forger.audit()).findings}
    assert not {rule for rule in found if rule.startswith(("selector", "policy", "discovery"))}


@pytest.mark.parametrize("what", ["cell", "task", "campaign"])
def test_retracted_results_train_nothing_more_and_what_they_trained_is_marked(tested, forger, what):
    started = forger.find("cell.started")
    target = started.stream if what == "cell" else "helpdesk-discovery"
    tasks = ("--task", started.data["unit"]) if what == "task" else ()
    tested.ok("retract", target, *tasks, "--reason", "a bug")
    for step in (
        ("discover",),
        ("discover", "helpdesk-discovery"),
        ("fit", "rule"),
        ("calibrate", "ridge_t_learner", "--set", "max_harm_rate=1"),
    ):
        refused = tested.run("selector", *step, "--json")
        assert (refused.code, refused.rules) == (1, {"discovery.standing"})
    assert "discovery.retracted" in tested.run("report", "helpdesk-selector", "--json").rules


@pytest.mark.parametrize("before", ["discovery.frozen", "selector.fitted", "selector.calibrated"])
def test_a_key_holder_cannot_train_on_retracted_results(tested, before):
    tested.ok("retract", "helpdesk-discovery", "--reason", "a bug")
    forger = Forger(tested)
    notice = forger.find("result.retracted")
    forger.drop(notice)
    forger.insert(notice, after=forger.events[forger.events.index(forger.find(before)) - 1])
    assert forger.errors() == {"discovery.standing"}


def test_a_selector_that_was_frozen_after_its_tasks_had_been_tried_is_marked(tested):
    tested.ok("selector", "fit", "rule")
    tested.ok("selector", "calibrate", "rule", "--set", "max_harm_rate=1")
    tested.ok("selector", "freeze", "rule")
    file = tested.folder / variant(tested, "ridge_t_learner/", "rule/")
    file.write_text(file.read_text().replace("tasks = 6", "tasks = 7"))
    finding, related = tested.ok("report", tested.ok("run", file)["id"])["findings"]
    assert (finding["rule"], finding["severity"]) == ("policy.fresh_tasks", "warning")
    assert related["rule"] == "tasks.related"
    assert "6 of these 7 tasks" in finding["message"]


def test_policy_arms_run_in_worker_processes(tested):
    ran = tested.ok("run", variant(tested, "helpdesk-selector", "again"), "--jobs", 2)
    first, again = (
        tested.ok("report", each)["policy"] for each in ("helpdesk-selector", ran["id"])
    )
    assert again == first
    assert tested.run("audit", "--json").rules == {"tasks.related"}
