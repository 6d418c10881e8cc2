import pytest

from evalledger.domain.formats.agentinputlab.arenas import (
    BUILT_IN,
    ArenaEntry,
    arena_problems,
    known_arenas,
)
from evalledger.domain.formats.agentinputlab.config import ArenaConfig, DriverFingerprint
from evalledger.domain.formats.agentinputlab.gate_receipt import (
    GateReceipt,
    binding_problems,
    expected_scope,
    receipt_problems,
)
from evalledger.domain.formats.agentinputlab.manifest import Manifest
from evalledger.domain.formats.agentinputlab.preflight import manifest_blockers
from evalledger.ledger.errors import InputError
from support.agentinputlab import (
    CAMPAIGNS,
    ROOT,
    cases,
    config_of,
    file_digest,
    manifest_of,
    read,
    run_dir,
)


@pytest.mark.parametrize("case", cases("config"))
def test_config_cases_get_their_verdict(case):
    try:
        config = ArenaConfig.from_json((ROOT / case["path"]).read_bytes(), "config")
        problems = arena_problems(config.benchmark_targets.values())
    except InputError as error:
        problems = [str(error)]
    assert ("refuse" if problems else "accept") == case["required"]


def test_a_config_has_a_size_limit():
    with pytest.raises(InputError, match="4 MiB"):
        ArenaConfig.from_json(b" " * (4 * 2**20 + 1), "config")


def test_an_arena_of_ones_own_must_be_declared_and_cannot_replace_a_built_in():
    [target] = config_of("smoke").benchmark_targets.values()
    target = target.model_copy(update={"benchmark_id": "ours"})
    assert "neither built in nor declared" in arena_problems([target])[0]
    assert arena_problems([target], [ArenaEntry(id=target.benchmark_id)]) == []
    entry = ArenaEntry(id=target.benchmark_id, extra_slots=["judge"])
    assert "lacks the dependency slots judge" in arena_problems([target], [entry])[0]
    with pytest.raises(InputError, match="already defined"):
        known_arenas([ArenaEntry(id="webarena.external")])


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_the_fingerprint_equals_that_of_the_run(name):
    stored = read(run_dir(name) / "run_identity.json")["driver_fingerprint"]
    stored = stored.get("operator_driver_fingerprint", stored)
    parsed = DriverFingerprint.parse(stored, name)
    made = config_of(name).fingerprint(
        file_digest(f"campaigns/{name}/config.json"),
        policy_bindings=parsed.resolved_policy_bindings,
        gate_bindings=parsed.resolved_gate_bindings,
    )
    assert made.plain() == stored
    assert manifest_blockers(manifest_of(name), config_of(name)) == []
    assert manifest_blockers(manifest_of(name), parsed) == []


FIRST_STEP = {
    "arm_identity": ["differ in release_id"],
    "model_slot_and_revision": ["source_revision", "model slot other"],
    "unbound_target": ["no such target"],
    "official_native": ["official_native", "arm no_op", "arm clarify"],
    "gate_inventory_unlocked": ["a gated arena needs"],
}


@pytest.mark.parametrize("case", cases("preflight"))
def test_the_first_step_blocks_what_it_can_see_and_nothing_else(case):
    files = read(case["path"])
    config = files.get("config") or read(f"campaigns/{case['campaign']}/config.json")
    blockers = manifest_blockers(
        Manifest.parse(files["manifest"], "manifest"), ArenaConfig.parse(config, "config")
    )
    causes = FIRST_STEP.get(case["name"], [])
    assert all(cause in blocker for cause, blocker in zip(causes, blockers, strict=True))


def test_a_missing_baseline_an_unlocked_arm_and_a_bad_builder_name_are_all_reported():
    value = read("campaigns/smoke/manifest.json")
    value["arms"][0]["arm_id"] = "control"
    value["metadata"] = {"required_payload_builder": "no colon"}
    blockers = manifest_blockers(Manifest.parse(value, "manifest"), config_of("smoke"))
    causes = ["needs the config's baseline", "module:attribute", "no such arm"]
    causes += ["leave out the baseline", "lacks its arms control"]
    assert all(cause in blocker for cause, blocker in zip(causes, blockers, strict=True))


def scope_of(name):
    [target] = config_of(name).benchmark_targets.values()
    return expected_scope(
        target,
        BUILT_IN[target.benchmark_id],
        manifest_hash=manifest_of(name).hash,
        config_sha256=file_digest(f"campaigns/{name}/config.json"),
        inventory_sha256=file_digest(f"campaigns/{name}/units.json"),
    )


@pytest.mark.parametrize("case", cases("gate"))
def test_gate_cases_get_their_verdict(case):
    try:
        receipt = GateReceipt.from_json((ROOT / case["path"]).read_bytes(), "gate")
        problems = receipt_problems(receipt, scope_of(case["campaign"]))
    except InputError as error:
        problems = [str(error)]
    assert ("refuse" if problems else "accept") == case["required"]


@pytest.mark.parametrize("name", ["gated", "webarena"])
def test_a_receipt_gives_its_binding_and_comes_back_from_it(name):
    path = f"campaigns/{name}/gate_receipt.json"
    receipt = GateReceipt.parse(read(path), path)
    binding = receipt.binding(file_digest(path))
    fingerprint = read(run_dir(name) / "run_identity.json")["driver_fingerprint"]
    assert [binding.plain()] == list(fingerprint["resolved_gate_bindings"].values())
    assert binding.receipt() == receipt
    assert binding_problems(binding, scope_of(name)) == []
    approval = binding.approval.model_copy(update={"approver_id": "another"})
    swapped = binding.model_copy(update={"approval": approval})
    assert binding_problems(swapped, scope_of(name)) == [
        "the gate binding's receipt_sha256 does not recompute"
    ]
