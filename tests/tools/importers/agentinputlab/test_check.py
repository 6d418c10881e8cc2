import json
import shutil

import pytest

from evalledger.domain.common.canonical import digest
from evalledger.ledger.errors import InputError
from evalledger.ledger.findings import verdict_of
from evalledger.tools.importers import Options, Source
from evalledger.tools.importers.agentinputlab import formats
from evalledger.tools.importers.agentinputlab.results import read_result
from evalledger.tools.importers.agentinputlab.run import read_run
from evalledger.tools.importers.agentinputlab.single import secrets_in
from evalledger.tools.importers.registry import recognise
from support.agentinputlab import CAMPAIGNS, EXPECTED, ROOT, cases, read, run_dir
from support.past_runs import case_run, copy_run, edit, edit_identity, edit_result, shard_run

VERDICTS = {"accept": "passed", "refuse": "failed", "flag": "inconclusive"}


def check(path):
    source = Source(path)
    return recognise(source).check(source, Options())


def told(path, verdict):
    """Return what a check says, apart from its notes, having asserted its verdict."""
    findings = check(path).findings
    text = "\n".join(f"{f.rule.id}: {f.message}" for f in findings if f.severity != "note")
    assert verdict_of(findings) == verdict, text
    return text


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_each_run_gives_agentinputlabs_own_figures(name):
    checked = check(ROOT / "campaigns" / name / "run")
    [summary] = checked.fields["runs"]
    assert summary == {"path": str(run_dir(name)), **EXPECTED["runs"][name]["verify"]}
    whole = summary["complete"] and not summary["is_shard"]
    assert verdict_of(checked.findings) == ("passed" if whole else "inconclusive")


@pytest.mark.parametrize("case", cases("run"))
def test_each_edited_run_gets_its_verdict(case, tmp_path):
    assert told(case_run(case, tmp_path / "run"), VERDICTS[case["required"]])


@pytest.mark.parametrize("case", cases("config") + cases("manifest"))
def test_each_lone_file_gets_its_verdict(case):
    assert check(ROOT / case["path"]).format == f"agentinputlab-{case['kind']}"
    told(ROOT / case["path"], VERDICTS[case["required"]])


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_a_lone_manifest_gives_its_digest(name):
    checked = check(ROOT / "campaigns" / name / "manifest.json")
    assert not checked.findings
    assert checked.fields["manifest_hash"] == EXPECTED["runs"][name]["verify"]["manifest_hash"]


def test_the_result_set_digest_is_that_of_the_discovery_freeze():
    [source] = read(EXPECTED["discovery"]["path"])["source_runs"]
    assert read_run(Source(run_dir("discovery"))).result_set_hash == source["result_set_hash"]


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    else:
        yield path, value


def another(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if isinstance(value, str) and value:
        return value[:-1] + ("0" if value[-1] != "0" else "1")
    return "x"


@pytest.mark.parametrize("name", ["smoke", "webarena", "policy"])
def test_only_what_a_run_cannot_show_survives_an_edit(name):
    """Change each value of a result file in turn."""
    run = read_run(Source(run_dir(name)))
    cell = run.cells[min(run.results)]
    original = read(run_dir(name) / "results" / f"{cell.cell_id}.json")
    survivors = set()
    for path, value in leaves(original):
        edited = holder = json.loads(json.dumps(original))
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] = another(value)
        if not read_result(edited, cell, run.plan, run.driver)[1]:
            keys = [key for key in path if isinstance(key, str)]
            survivors.add(keys[-2] if keys[-2] in ("usage", "defect_scores") else keys[-1])
    opaque = {"identity_sha256", "payload_sha256", "request_sha256", "group_sha256"}
    opaque |= {"provenance_hash", "feature_hash", "defect_scores", "usage"}
    assert opaque >= survivors >= {"payload_sha256"}


def test_an_edited_training_state_is_refused(tmp_path):
    run = copy_run("discovery", tmp_path / "run")
    edit_result(run, lambda r: r["result"]["payload"]["selector_record"]["state"].update(query="x"))
    assert "state's digests" in told(run, "failed")


@pytest.mark.parametrize(
    ("arm", "change", "cause"),
    [
        (1, {"selected_family": "curate"}, "locked to clarify"),
        (2, {"selected_release_id": "other"}, "representative"),
        (2, {"selector_bundle_hash": "0" * 64}, "another selector"),
        (2, {"selected_family": "no_op", "abstained": False}, "abstained should"),
        (2, {"confidence": 2.0}, "confidence"),
    ],
)
def test_a_decision_that_its_binding_rules_out_is_refused(arm, change, cause, tmp_path):
    def decide(value):
        entry = value["result"]["payload"]["arms"][arm]
        entry["decision"].update(change)
        entry["selector_decision_sha256"] = digest(entry["decision"])

    run = copy_run("policy", tmp_path / "run")
    edit_result(run, decide)
    assert cause in told(run, "failed")


def test_a_policy_run_on_a_training_group_is_refused(tmp_path):
    run = copy_run("policy", tmp_path / "run")
    bindings = read(run / "run_identity.json")["driver_fingerprint"]["resolved_policy_bindings"]
    group = bindings["eligibility_aware_selector"]["group_partition"]["excluded_member_hashes"][0]
    edit_result(
        run, lambda r: r["result"]["payload"]["checkpoint_identity"].update(group_sha256=group)
    )
    assert "trained or calibrated on" in told(run, "failed")


def bound_file(fingerprint):
    return fingerprint["frozen_binding_receipt"]["bindings"][1]["identity"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("gated", lambda f: f["resolved_gate_bindings"].clear(), "no gate receipt"),
        ("gated", lambda f: f.update(config_sha256="0" * 64), "driver_config_sha256"),
        ("gated", lambda f: f["arms"].pop("clarify"), "no such arm"),
        ("gated", lambda f: f["arms"]["clarify"].pop("policy_kind"), "policy_kind is missing"),
        ("gated", lambda f: f.update(driver_id="sk-EXAMPLEEXAMPLE"), "credential"),
        ("policy", lambda f: f["resolved_policy_bindings"].clear(), "policy bindings"),
        ("smoke", lambda f: bound_file(f).update(content_sha256="0" * 64), "the driver used"),
        ("smoke", lambda f: f["frozen_binding_receipt"]["bindings"].pop(), "manifest declares"),
    ],
)
def test_a_fingerprint_is_checked_inside_too(name, change, cause, tmp_path):
    run = copy_run(name, tmp_path / "run")
    edit_identity(run, lambda value: change(value["driver_fingerprint"]))
    assert cause in told(run, "failed")


def test_a_run_of_another_driver_cannot_be_read(tmp_path):
    run = copy_run("webarena", tmp_path / "run")
    edit_identity(run, lambda value: value.update(driver_fingerprint={"id": "static"}))
    with pytest.raises(InputError, match="external arena driver"):
        check(run)


def test_shards_are_inconclusive_alone_and_pass_together(tmp_path):
    first = shard_run("smoke", 0, 2, tmp_path / "a")
    assert "only shard 0 of 2, and 2 cells" in told(first, "inconclusive")
    shard_run("smoke", 1, 2, tmp_path / "b" / "deeper")
    (tmp_path / "b" / "job.log").write_text("done")
    assert told(tmp_path, "passed") == ""
    assert check(tmp_path).fields["cells"]["completed"] == 4


def test_two_results_for_one_cell_are_refused(tmp_path):
    copy_run("webarena", tmp_path / "a")
    rerun = copy_run("webarena", tmp_path / "b")
    told(tmp_path, "passed")
    edit_result(rerun, lambda r: r["result"]["payload"]["arms"][1]["usage"].update(tool_calls=99))
    assert "agentinputlab.one_result" in told(tmp_path, "failed")


def test_a_folder_of_different_campaigns_is_left_to_be_walked(tmp_path):
    copy_run("webarena", tmp_path / "a")
    copy_run("gated", tmp_path / "b")
    assert not formats.RUN.recognises(Source(tmp_path))


def test_an_unfinished_run_says_so():
    assert "unfinished: 1 of its 1 cells" in told(run_dir("retail_aborted"), "inconclusive")


@pytest.mark.parametrize(
    ("rewrite", "cause"),
    [
        (lambda lines: lines + lines, "finished 2 times"),
        (lambda lines: lines + lines[:1], "started again"),
        (lambda lines: lines[1:], "lacks the start"),
        (lambda lines: [*lines, lines[0][:40]], "line 3: not valid JSON"),
        (lambda lines: [*lines, lines[0].replace(b"3161", b"0000")], "does not plan"),
    ],
)
def test_a_log_that_disagrees_with_the_index_is_flagged(rewrite, cause, tmp_path):
    log = copy_run("webarena", tmp_path / "run") / "events.jsonl"
    log.write_bytes(b"".join(rewrite(log.read_bytes().splitlines(keepends=True))))
    assert cause in told(log.parent, "inconclusive")


@pytest.mark.parametrize("name", ["plan.json", "events.jsonl", "results", "results/*"])
def test_a_symbolic_link_is_refused(name, tmp_path):
    run = copy_run("webarena", tmp_path / "run")
    [path] = run.glob(name)
    path.symlink_to(path.rename(tmp_path / "outside"))
    with pytest.raises(InputError, match="symbolic link"):
        check(run)


@pytest.mark.parametrize(
    "name", ["manifest.json", "plan.json", "run_identity.json", "result_index.json"]
)
def test_a_damaged_control_file_is_named(name, tmp_path):
    run = copy_run("webarena", tmp_path / "run")
    for text in ("[]", "{}", "null"):
        (run / name).write_text(text)
        assert name in told(run, "failed")
    (run / name).write_text('{"cut": ')
    with pytest.raises(InputError, match=f"{name}: not valid JSON"):
        check(run)
    (run / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        check(run)


def test_converted_line_ends_are_named_as_the_cause(tmp_path):
    run = copy_run("webarena", tmp_path / "run")
    for path in run.rglob("*.json*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "line end converted" in told(run, "failed")


def test_a_credential_in_a_manifest_is_warned_of(tmp_path):
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(read("campaigns/smoke/manifest.json")))
    edit(path, lambda manifest: manifest["metadata"].update(api_key="EXAMPLE"))
    assert "$.metadata.api_key" in told(path, "passed")


@pytest.mark.parametrize("name", ["plan.json", "run_identity.json", "results/*"])
def test_one_file_of_a_run_points_to_its_directory(name):
    [path] = run_dir("webarena").glob(name)
    with pytest.raises(InputError, match="name the whole run directory"):
        check(path)


def test_a_run_that_lost_its_identity_and_plan_is_still_known_for_one(tmp_path):
    run = copy_run("webarena", tmp_path / "run")
    for name in ("run_identity.json", "plan.json"):
        (run / name).unlink()
    with pytest.raises(InputError, match="json is missing"):
        check(run)


def test_a_credential_in_a_result_is_refused(tmp_path):
    def decide(value):
        entry = value["result"]["payload"]["arms"][2]
        entry["decision"]["reason"] = "sk-EXAMPLEEXAMPLE"
        entry["selector_decision_sha256"] = digest(entry["decision"])

    run = copy_run("policy", tmp_path / "run")
    edit_result(run, decide)
    assert "looks like a credential" in told(run, "failed")


def test_a_credential_in_an_inventory_is_warned_of():
    plan = read_run(Source(run_dir("gated"))).plan
    assert not secrets_in(plan.manifest, plan.inventories)
    [finding] = secrets_in(plan.manifest, dict.fromkeys(plan.inventories, ("sk-EXAMPLEEXAMPLE",)))
    assert "a unit id of" in finding.message


def test_a_run_in_a_tar_file_must_be_unpacked(space):
    archive = shutil.make_archive(str(space.folder / "run"), "gztar", run_dir("webarena"))
    assert "unpack this archive" in space.run("check", archive).err
