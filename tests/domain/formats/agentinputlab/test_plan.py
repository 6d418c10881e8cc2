import pytest

from evalledger.domain.formats.agentinputlab.manifest import Manifest
from evalledger.domain.formats.agentinputlab.plan import MAX_CELLS, CellPlan
from evalledger.ledger.errors import InputError
from support.agentinputlab import CAMPAIGNS, ROOT, cases, manifest_of, plan_of, read, run_dir

KEY = "toolsandbox.common_support:test"


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_manifests_and_plans_equal_those_that_agentinputlab_wrote(name):
    plan, stored = plan_of(name), read(run_dir(name) / "plan.json")
    assert plan.manifest.plain() == read(run_dir(name) / "manifest.json")
    if stored["shard_count"]:
        assert plan.hash == stored["parent_plan_hash"]
        plan = plan.shard(stored["shard_index"], stored["shard_count"])
    assert plan.plain() == stored


@pytest.mark.parametrize("case", cases("manifest"))
def test_unsound_manifests_are_refused(case):
    assert case["required"] == "refuse"
    with pytest.raises(InputError, match=r"^manifest: "):
        Manifest.from_json((ROOT / case["path"]).read_bytes(), "manifest")


def test_a_changed_copy_of_a_manifest_has_its_own_digest():
    manifest = manifest_of("smoke")
    assert manifest.hash != manifest.model_copy(update={"seeds": [99]}).hash


@pytest.mark.parametrize("name", ["gated", "discovery", "smoke"])
def test_each_cell_is_found_in_exactly_one_shard(name):
    plan = plan_of(name)
    shards = [plan.shard(index, 3) for index in range(3)]
    assert sum(map(len, shards)) == len(plan)
    for position, cell in enumerate(plan):
        where = (cell.target_key, cell.unit_id, cell.model_slot, cell.seed)
        assert plan.position(*where) == position
        found = [shard.find(*where) for shard in shards]
        assert found == [cell if index == position % 3 else None for index in range(3)]


def test_an_unplanned_cell_is_not_found():
    plan = plan_of("gated")
    planned = [KEY, "g41", "large", 0]
    assert plan.find(*planned)
    for field, value in enumerate(["other:test", "g0", "tiny", 1]):
        assert plan.find(*planned[:field], value, *planned[field + 1 :]) is None


@pytest.mark.parametrize(("index", "count"), [(2, 2), (-1, 2), (0, 0), (8, 9)])
def test_an_impossible_or_empty_shard_is_refused(index, count):
    with pytest.raises(InputError, match="shard"):
        plan_of("gated").shard(index, count)


def test_a_shard_cannot_be_split():
    with pytest.raises(InputError, match="split again"):
        plan_of("gated").shard(0, 2).shard(0, 2)


@pytest.mark.parametrize(
    "inventories", [{}, {KEY: []}, {KEY: ["a", "a"]}, {KEY: [" a"]}, {KEY: ["a"], "x:y": ["a"]}]
)
def test_an_unsound_inventory_is_refused(inventories):
    with pytest.raises(InputError):
        CellPlan(manifest_of("gated"), inventories)


def test_an_inventory_cannot_replace_the_manifests_own_units():
    manifest = manifest_of("smoke")
    with pytest.raises(InputError, match="differs"):
        CellPlan(manifest, {manifest.benchmarks[0].key: ["other"]})


def test_a_plan_is_counted_without_expanding_it_and_has_a_limit():
    manifest = manifest_of("gated").model_copy(update={"seeds": list(range(500))})
    units = [f"u{number:04}" for number in range(1001)]
    plan = CellPlan(manifest, {KEY: units[:1000]})
    assert len(plan) == MAX_CELLS
    assert plan.position(KEY, "u0999", "large", 499) == MAX_CELLS - 1
    with pytest.raises(InputError, match="1,001,000 cells"):
        CellPlan(manifest, {KEY: units})
