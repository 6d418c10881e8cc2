import json
import shutil

import pytest

from evalledger.domain.campaign.aggregates import plan_of
from evalledger.domain.campaign.cell_events import CheckpointBuilt
from evalledger.domain.campaign.cell_text import parse_state
from evalledger.domain.campaign.import_rules import sources_of
from evalledger.domain.common.canonical import canonical
from evalledger.domain.formats.agentinputlab.cell_payload import cell_payload
from evalledger.ledger.errors import StorageError
from evalledger.ledger.write.writer import Writer
from evalledger.projections.common.cells import cell_records
from support.agentinputlab import EXPECTED, cases, read, run_dir
from support.agentinputlab import ROOT as DATA
from support.forger import Forger
from support.past_runs import case_run, copy_run, edit, edit_result, rebind, shard_run
from support.shared import ROOT
from support.workspace import Workspace

WHOLE = ["smoke", "gated", "webarena", "policy", "discovery"]


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """A ledger with every whole run in it. Tests must not write to it."""
    space = Workspace(tmp_path_factory.mktemp("past")).init()
    space.ids = {name: space.ok("import", run_dir(name))["id"] for name in WHOLE}
    return space


def size(space):
    return space.ok("audit")["size"]


def warned(answer):
    return {each["rule"] for each in answer["findings"] if each["severity"] == "warning"}


def test_whole_runs_are_closed_campaigns_that_pass_the_audit(past):
    assert "campaign.unchecked" in {
        each["rule"] for each in past.ok("audit", "--strict")["findings"]
    }
    listed = {each["id"]: (each["kind"], each["status"]) for each in past.ok("list")}
    assert listed == dict.fromkeys(past.ids.values(), ("campaign", "closed"))


def test_a_second_import_adds_nothing(past):
    before = size(past)
    for name in WHOLE:
        again = past.ok("import", run_dir(name))
        assert (again["id"], again["new"]) == (past.ids[name], False)
    assert size(past) == before


def test_the_events_give_back_every_cell_payload(past):
    with past.auditing() as audited:
        for name, campaign_id in past.ids.items():
            gates = plan_of(audited.context, campaign_id).locks.resolved_gate_bindings
            records = list(cell_records(audited, campaign_id))
            assert len(records) == EXPECTED["runs"][name]["verify"]["planned_cells"]
            for record in records:
                cell, result = record.terms.cell, record.result
                [built] = [e for e in record.events if isinstance(e.fact, CheckpointBuilt)]
                state = built.attachments.get("state")
                assert state is None or state.startswith("hmac-sha256:")
                payload = cell_payload(
                    record.terms,
                    result.checkpoint,
                    result.payloads,
                    result.pairs.values(),
                    gate=gates.get(cell.target_key),
                    training=state and audited.context.read(state, parse_state),
                )
                stored = read(run_dir(name) / "results" / f"{cell.cell_id}.json")
                assert canonical(payload) == canonical(stored["result"]["payload"])


def test_the_source_keeps_what_a_discovery_freeze_names(past):
    [wanted] = read(EXPECTED["discovery"]["path"])["source_runs"]
    with past.auditing() as audited:
        [source] = sources_of(audited.context, past.ids["discovery"]).values()
    for name in ("identity_hash", "plan_hash", "result_set_hash"):
        assert getattr(source, name) == wanted[name]


def test_the_report_gives_the_paired_summary(past):
    rows = past.ok("report", past.ids["smoke"])["arms"]
    names = {"count": "n", "mean": "mean", "mean_effect_vs_no_op": "effect"}
    for arm_id, figures in read("campaigns/smoke/report_paired.json")["arms"].items():
        [row] = [row for row in rows if row["arm"] == arm_id]
        for name, value in figures.items():
            assert row[names.get(name, name.removesuffix("_vs_no_op"))] == value


def test_the_report_gives_the_stateful_figures(past):
    def same(ours, theirs):
        stated = {name: value for name, value in theirs.items() if name.endswith("_vs_no_op")}
        assert len(stated) >= 3
        for name, value in stated.items():
            assert ours["by_group"][name.removesuffix("_vs_no_op").removesuffix("_effect")] == value

    rows = {row["release"]: row for row in past.ok("report", past.ids["gated"])["arms"]}
    [suite] = read("campaigns/gated/report_stateful.json")["suites"].values()
    for release, figures in suite["treatments"].items():
        assert rows[release]["groups"] == figures["checkpoint_group_count"]
        same(rows[release], figures)
        for stratum in rows[release]["by_model"]:
            same(stratum, figures["model_strata"][stratum["model"]])


@pytest.mark.parametrize("case", cases("run"))
def test_bad_evidence_is_refused_and_a_flag_is_kept(case, space, tmp_path):
    run, before = case_run(case, tmp_path / "run"), size(space)
    if case["required"] == "refuse":
        space.ok("check", run, code=1)
        space.ok("import", run, code=1)
        assert size(space) == before
    else:
        space.ok("check", run, code=3)
        answer = space.ok("import", run)
        assert answer["verdict"] == "inconclusive"
        assert "import.doubt" in warned(space.ok("report", answer["id"]))
        assert not space.ok("import", run)["new"]


def test_shards_merge_into_the_campaign_of_the_whole_run(past, space, tmp_path):
    first = space.ok("import", shard_run("smoke", 1, 2, tmp_path / "b"))
    assert (first["verdict"], first["status"]) == ("inconclusive", "open")
    assert space.ok("report", first["id"])["cells"]["missing"] == 2
    second = space.ok("import", shard_run("smoke", 0, 2, tmp_path / "a"))
    assert (second["verdict"], second["status"]) == ("passed", "closed")
    assert first["id"] == second["id"] == past.ids["smoke"]
    assert space.ok("report", first["id"])["arms"] == past.ok("report", first["id"])["arms"]
    assert not space.ok("import", run_dir("smoke"))["new"]


def test_shards_with_other_prerequisites_merge_with_a_warning(space, tmp_path):
    shards = [shard_run("smoke", index, 2, tmp_path / "runs" / str(index)) for index in range(2)]
    rebind(shards[1], "RUN_LABEL", value_bytes=3)
    assert "agentinputlab.prerequisites" in warned(space.ok("import", tmp_path / "runs"))
    assert warned(space.ok("audit")) == {"import.prerequisites"}


def test_shards_from_two_machines_merge_without_one(space, tmp_path):
    shards = [shard_run("smoke", index, 2, tmp_path / "runs" / str(index)) for index in range(2)]
    rebind(shards[1], "AILAB_EXTERNAL_ARENA_DRIVER_CONFIG", resolved_path_sha256="0" * 64)
    assert space.ok("import", tmp_path / "runs", "--strict")["status"] == "closed"
    space.ok("audit", "--strict")


@pytest.mark.parametrize(
    ("name", "category", "later"),
    [("shard_resumed", "RuntimeError", True), ("retail_aborted", "KeyError", False)],
)
def test_aborted_attempts_stay_listed(name, category, later, space):
    answer = space.ok("import", run_dir(name))
    assert answer["cells"] == space.ok("check", run_dir(name), code=3)["cells"]
    assert not space.ok("import", run_dir(name))["new"]
    [attempt] = space.ok("report", answer["id"])["attempts"]
    assert (attempt["category"], attempt["completed_later"]) == (category, later)


def test_a_run_can_be_imported_at_each_moment_of_its_life(space, tmp_path):
    run = copy_run("shard_resumed", tmp_path / "run")
    log = (run / "events.jsonl").read_bytes().splitlines(keepends=True)
    index = read(run / "result_index.json")["results"]
    files = {path: path.read_bytes() for path in (run / "results").iterdir()}
    for length in range(len(log) + 1):
        done = {json.loads(line)["cell_id"] for line in log[:length] if b"finished" in line}
        (run / "events.jsonl").write_bytes(b"".join(log[:length]))
        edit(
            run / "result_index.json", lambda v, d=done: v.update(results={c: index[c] for c in d})
        )
        for path, content in files.items():
            path.write_bytes(content) if path.stem in done else path.unlink(missing_ok=True)
        campaign_id = space.ok("import", run)["id"]
    report = space.ok("report", campaign_id)
    assert [each["category"] for each in report["attempts"]] == ["RuntimeError"]
    assert (report["cells"]["completed"], report["cells"]["retried"]) == (2, 1)
    assert warned(report) == {"campaign.unfinished"}


def test_a_result_that_was_dropped_and_run_again_shows_as_a_retry(space, tmp_path):
    log = copy_run("webarena", tmp_path / "run") / "events.jsonl"
    log.write_bytes(log.read_bytes() * 2)
    report = space.ok("report", space.ok("import", log.parent)["id"])
    assert [each["category"] for each in report["attempts"]] == ["uncounted"]
    assert report["cells"]["retried"] == 1


def test_a_second_run_with_another_result_is_refused_whole(space, tmp_path):
    rerun = copy_run("smoke", tmp_path / "rerun")
    edit_result(rerun, lambda r: r["result"]["payload"]["arms"][1]["usage"].update(tool_calls=99))
    changed = min((rerun / "results").iterdir()).stem
    position = [cell["cell_id"] for cell in read(rerun / "plan.json")["cells"]].index(changed)
    space.ok("import", shard_run("smoke", position, 4, tmp_path / "shard"))
    before = size(space)
    assert "another ledger" in json.dumps(space.ok("import", rerun, code=1))
    assert size(space) == before


@pytest.mark.parametrize("commits", [1, 2])
def test_an_import_that_was_cut_short_is_finished_by_the_next(
    commits, space, tmp_path, monkeypatch
):
    run = copy_run("smoke", tmp_path / "run")
    (run / "events.jsonl").write_text("")
    monkeypatch.setattr("evalledger.tools.importers.agentinputlab.record._CELLS_PER_COMMIT", 2)
    decide, calls = Writer.decide, []

    def failing(writer, decision):
        calls.append(decision)
        if len(calls) > commits:
            raise StorageError("the disk is full")
        return decide(writer, decision)

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "decide", failing)
        assert space.run("import", run).code != 0
    again = space.ok("import", run)
    assert (again["new"], again["status"]) == (True, "closed")
    assert warned(space.ok("audit")) == {"import.doubt"}


@pytest.fixture(scope="module")
def policy_ledger(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("policy")).init()
    space.ok("import", run_dir("policy"))
    return space


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"identity_hash": "0" * 64}, "import.identity"),
        ({"shard": {"index": 0, "count": 2}, "results": 0}, "import.identity"),
        ({"shard": {"index": 2, "count": 2}}, "import.identity"),
        ({"results": 7}, "import.results"),
    ],
)
def test_the_audit_recomputes_a_source(change, rule, policy_ledger):
    forger = Forger(policy_ledger)
    forger.find("import.source_read").data.update(change)
    assert forger.errors() == {rule}


def test_a_source_cannot_be_added_after_the_close(policy_ledger):
    forger = Forger(policy_ledger)
    forger.insert(forger.find("import.source_read"))
    assert forger.errors() == {"import.campaign"}


def test_the_audit_holds_an_imported_decision_to_its_binding(policy_ledger):
    forger = Forger(policy_ledger)
    decision = forger.find("payloads.locked").data["payloads"][2]["selector_decision"]
    decision["selected_release_id"] = "other"
    assert forger.errors() == {"policy.decision"}


def test_the_guides_commands_run(tmp_path):
    space = Workspace(tmp_path)
    shutil.copytree(DATA / "campaigns" / "smoke" / "run", tmp_path / "runs")
    guide = (ROOT / "docs" / "agentinputlab.md").read_text("utf-8")
    for line in guide.split("```sh\n")[1].split("```")[0].splitlines():
        result = space.run(*line.split()[1:])
        assert result.code == 0, result.out + result.err
    assert "0.500" in result.out


def test_the_report_says_that_a_gate_receipt_is_unsigned(past):
    findings = past.ok("report", past.ids["gated"])["findings"]
    [note] = [each["message"] for each in findings if each["rule"] == "import.unchecked"]
    assert "who approved its gate receipt" in note


def test_shards_among_other_campaigns_are_whole_once_imported(space, tmp_path):
    for index in range(2):
        shard_run("smoke", index, 2, tmp_path / "runs" / str(index))
    copy_run("webarena", tmp_path / "runs" / "other")
    assert space.ok("import", tmp_path / "runs")["verdict"] == "passed"
    copy_run("retail_aborted", tmp_path / "runs" / "unfinished")
    assert space.ok("import", tmp_path / "runs")["verdict"] == "inconclusive"


def test_an_import_that_lacks_a_key_leaves_nothing_behind(space):
    before = size(space)
    with space.writing() as writer:
        key_id = writer.signer("runner").id
    (space.folder / "home" / "keys" / f"{key_id}.pem").unlink()
    assert "runner" in space.run("import", run_dir("smoke")).err
    assert size(space) == before


def test_a_stray_file_whose_name_is_no_text_is_a_doubt(space, tmp_path):
    run = copy_run("webarena", tmp_path / "run")
    (run / "results" / "caf\udce9.json").write_text("{}")
    assert "import.doubt" in warned(space.ok("report", space.ok("import", run)["id"]))
