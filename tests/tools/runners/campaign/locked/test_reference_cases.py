"""agentinputlab's campaigns and cases, through our commands."""

import json

import pytest

from evalledger.domain.campaign import aggregates, gate_events
from evalledger.domain.formats.agentinputlab.cell_payload import cell_payload
from evalledger.ledger.write.writer import EventDraft
from evalledger.projections.common.cells import cell_records
from evalledger.tools.cli.studies import loaded_study
from evalledger.tools.operations.ledgers import grant_new_key
from evalledger.tools.runners.campaign.preflight import prepare
from support.agentinputlab import CAMPAIGNS, ROOT, cases, plan_of, read, run_dir
from support.builders import MANIFEST, bind, lay_out, transcripts_of

CAUSES = {
    "arm_identity": ["arm clarify: the manifest and the config differ"],
    "model_slot_and_revision": ["source_revision should be", "model slot other"],
    "unbound_target": ["no such target"],
    "official_native": ["official_native", "arm no_op", "arm clarify"],
    "fingerprint": ["atomic_bridge builder: demo_arena:bridge: its fingerprint"],
    "builder_kind": ["its builder_kind is arm_payload"],
    "builder_blocker": ["atomic_bridge builder: key <redacted> expired"],
    "no_unit_hook": ["give it preflight_units()"],
    "unknown_unit": ["benchmark tau3.banking_knowledge:base: unknown unit missing-1"],
    "gate_inventory_unlocked": ["unit_inventory_sha256_env"],
    "gate_undeclared": ["does not declare AILAB_TOOLSANDBOX_GATE_RECEIPT"],
    "gate_for_other_manifest": ["manifest_hash is not that of this run"],
}


def without_policy(case):
    return case["campaign"] != "policy"


def approve(space):
    """Sign an approval of each gated target. The probes are made up: they are not under test."""
    with space.entered(), loaded_study(space.folder / "manifest.json") as study:
        plan = prepare(study).plan
    with space.writing() as writer:
        approver = grant_new_key(writer, space.home, "approver", "a test")
        for target in plan.gated:
            same, unit = ["0" * 64] * 2, plan.cells.inventories[target][0]
            probes = [
                gate_events.Probe(unit=unit, model_slot=slot, checkpoints=same, baselines=same)
                for slot in plan.manifest.model_slots
            ]
            fact = gate_events.GateRequested(
                study_id=plan.manifest.study_id, target=target, probes=probes, failure=None
            )
            stream = f"gate/{gate_events.scope_of(plan, target)}"
            request = writer.append(EventDraft(stream, fact, {}, {"plan": plan.attachment}))
            answer, refs = gate_events.GateApproved(reason=""), {"request": [request.id]}
            writer.append(
                EventDraft(f"{stream}/{approver.public.id}", answer, refs, signer=approver)
            )


def recorded_payloads(space, campaign_id):
    payloads = {}
    with space.auditing() as audited:
        assert audited.intact
        plan = aggregates.plan_of(audited.context, campaign_id)
        for record in cell_records(audited, campaign_id):
            cell, result = record.terms.cell, record.result
            payloads[cell.cell_id] = cell_payload(
                record.terms,
                result.checkpoint,
                result.payloads,
                result.pairs.values(),
                gate=plan.locks.resolved_gate_bindings.get(cell.target_key),
            )
    return payloads


def spelled(value):
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize("campaign", [c for c in CAMPAIGNS if c != "policy" and transcripts_of(c)])
def test_a_transcript_gives_upstreams_cell_payload(space, campaign):
    lay_out(space, campaign)
    if campaign in ("gated", "webarena"):
        approve(space)
    ran = space.ok("run", *MANIFEST)

    ours = recorded_payloads(space, ran["id"])
    assert ours.keys() == {e["cell_id"] for e in transcripts_of(campaign)}
    theirs = {
        path.stem: json.loads(path.read_bytes())["result"]["payload"]
        for path in run_dir(campaign).glob("results/*.json")
    }
    if campaign == "retail_aborted":
        (payload,) = ours.values()
        assert {"user_simulator", "nl_assertion_judge"} < set(payload["observed_dependency_hashes"])
    else:
        assert spelled(ours) == spelled(theirs)


@pytest.mark.parametrize("case", cases("preflight", without_policy))
def test_a_preflight_case_is_blocked_for_upstreams_causes(space, case):
    lay_out(space, case["campaign"], **read(case["path"]))
    blockers = space.ok("preflight", *MANIFEST, code=1)["blockers"]
    assert len(blockers) == len(case["blockers"])
    for blocker, cause in zip(blockers, CAUSES[case["name"]], strict=True):
        assert cause in blocker


@pytest.mark.parametrize("case", cases("gate"))
def test_a_gate_receipt_is_checked_and_never_stands_for_the_approval(space, case):
    lay_out(space, "gated")
    bind(space, "AILAB_TOOLSANDBOX_GATE_RECEIPT", "gate.json", (ROOT / case["path"]).read_bytes())
    (blocker,) = space.ok("preflight", *MANIFEST, code=1)["blockers"]
    if case["required"] == "refuse":
        assert blocker.startswith("external gate binding: ")
    else:
        assert "no approval is in force" in blocker
        approve(space)
        assert space.ok("preflight", *MANIFEST)["ready"]


@pytest.mark.parametrize("case", cases("cell", without_policy))
def test_a_cell_case_gives_no_result(space, case):
    transcript = read(case["path"])
    lay_out(space, case["campaign"], transcripts=[transcript])
    ids = [cell.cell_id for cell in plan_of(case["campaign"])]
    shard = f"{ids.index(transcript['cell_id'])}/{len(ids)}"
    ran = space.ok("run", *MANIFEST, "--shard", shard, "--max-attempts", 1, code=3)
    assert (ran["completed_now"], ran["aborted_now"]) == (0, 1)
    with space.auditing() as audited:
        ((_, abort),) = next(cell_records(audited, ran["id"])).aborts
    assert abort.category == ("parity" if "drift" in case["name"] else "protocol")


def test_one_set_of_builders_gives_equal_results_under_both_tools(space):
    from agentinputlab.experiments.cli import main as upstream

    lay_out(space, "smoke")
    builders = (space.folder / "demo_arena.py").read_text()
    (space.folder / "replaying.py").write_text(builders)
    (space.folder / "demo_arena.py").write_text(TYPED_BUILDERS)

    ours = recorded_payloads(space, space.ok("run", *MANIFEST)["id"])
    with space.entered():
        assert upstream(["run", "manifest.json", "--execute", "--output-root", "theirs"]) == 0
    theirs = {
        path.stem: json.loads(path.read_bytes())["result"]["payload"]
        for path in space.folder.glob("theirs/**/results/*.json")
    }
    assert len(ours) == 4
    assert spelled(ours) == spelled(theirs)


def test_builders_that_reach_upstream_through_another_package_get_its_classes(space):
    lay_out(space, "smoke")
    (elsewhere := space.folder / "elsewhere").mkdir()
    (elsewhere / "team_kit.py").write_text(
        "from agentinputlab.experiments.drivers.external_arena import ExternalUnitPreflightRequest"
    )
    with (space.folder / "demo_arena.py").open("a") as builders:
        builders.write(
            "import team_kit\n"
            "Checkpoints.preflight_units = lambda self, request: [type(request).__name__]"
        )
    space.env["PYTHONPATH"] = str(elsewhere)
    out, _ = space.start("preflight", *MANIFEST).communicate()
    assert "ExternalUnitPreflightRequest" in out


TYPED_BUILDERS = """
from types import MappingProxyType, SimpleNamespace

import replaying
from agentinputlab import benchmarks as replay
from agentinputlab.observability.models import ResourceExitReason, ResourceReceipt, ResourceUsage
from agentinputlab.contracts.enums import SemanticFamily
from agentinputlab.experiments.drivers import external_arena as arena
from agentinputlab.contracts.state import ContextBlock, FrozenAgentState


class checkpoint(replaying.Checkpoints):
    def preflight(self, parameters):
        assert isinstance(parameters, MappingProxyType)
        return ()

    def preflight_units(self, request):
        assert isinstance(request, arena.ExternalUnitPreflightRequest)
        return ()

    def build(self, request):
        assert isinstance(request, arena.ExternalCheckpointBuildRequest)
        state = FrozenAgentState(
            query=f"What about {request.checkpoint_id}?", context=(ContextBlock("a rule", score=1),)
        )
        fields = {"visible_state": state, "eligible_families": tuple(
            map(SemanticFamily, super().build(request)["eligible_families"])
        )}
        return arena.ExternalArenaCheckpoint(**super().build(request) | fields)


class payload(replaying.Payloads):
    def build(self, request):
        assert isinstance(request, arena.ExternalArmPayloadBuildRequest)
        given = [request.checkpoint.identity_hash, request.pre_action, request.arm_parameters]
        named = (request.arm_id, request.release_id, request.family, request.profile_kind)
        return arena.ExternalArmPayload(*named, given)


class bridge(replaying.Bridges):
    def build(self, request):
        assert isinstance(request, arena.ExternalBridgeBuildRequest)
        plain = super().build(request)

        def evaluate_pair(pair):
            assert isinstance(pair, replay.AtomicReplayRequest)
            answer = plain["evaluate_pair"](pair)
            arms = tuple(replay.AtomicReplayArmReceipt(**e) for e in answer["receipt"]["arms"])
            return replay.AtomicReplayPairResult(
                replay.AtomicReplayReceipt(**answer["receipt"] | {"arms": arms}),
                tuple(
                    replay.AtomicReplayArmResult(**e | {"usage": ResourceUsage(**e["usage"])})
                    for e in answer["arms"]
                ),
                tuple(
                    ResourceReceipt(**e | {"exit_reason": ResourceExitReason(e["exit_reason"])})
                    for e in answer["resource_receipts"]
                ),
            )

        return SimpleNamespace(**plain | {"evaluate_pair": evaluate_pair})
"""
