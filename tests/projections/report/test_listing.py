"""Each subject in brief: what it says, and what it never says."""

import pytest

import evalledger
from evalledger.projections.common.plain_words import Scale
from evalledger.projections.report.build import build_report
from evalledger.projections.report.listing import SubjectSummary, summaries
from evalledger.tools.operations.ledgers import auditing
from support.forger import Forger
from support.systems import NEW, small_comparison

WIDE = "task,base,agent\n" + "".join(f"a{n}x,{n % 2},{int(n > 0)}\n" for n in range(4))


def by_id(space):
    with space.auditing() as audited:
        return {each.id: each for each in summaries(audited)}


def scores(summary):
    return {each.system: each.value for each in summary.scores}


def test_a_comparison_has_its_systems_scores_and_criteria(tmp_path):
    space = small_comparison(tmp_path / "space")
    space.ok("run", "campaign.toml")
    [summary] = by_id(space).values()
    assert (summary.study, summary.harness, summary.tasks) == ("quiz", "Quiz", 4)
    assert scores(summary) == {"old": 0.5, NEW: 1.0}
    assert [each.outcome for each in summary.criteria] == ["met"]
    assert summary.headline == f"Criteria met. accuracy: old 0.500, {NEW} 1.000"
    assert SubjectSummary.model_validate_json(summary.model_dump_json()) == summary


def test_a_paired_campaign_has_the_figures_and_cautions_of_its_report(reported):
    with reported.auditing() as audited:
        for summary in summaries(audited)[:2]:
            report = build_report(audited, summary.id).data
            standing = (report["without_retracted"] or report)["arms"]
            assert scores(summary) == {arm["arm"]: arm["mean"] for arm in standing}
            assert [each.as_json() for each in summary.cautions] == report["cautions"]
            best = max((a for a in report["arms"] if not a["baseline"]), key=lambda a: a["effect"])
            low, high = best["interval"]
            effect, low, high = map(Scale().difference, (best["effect"], low, high))
            said = f"with {best['arm']}, {effect} (95% interval: {low} to {high})"
            assert said in summary.headline


def test_a_retracted_task_counts_in_no_score(space):
    (space.folder / "wide.csv").write_text(WIDE)
    space.ok("import", "wide.csv", "--score-column", "base", "--score-column", "agent")
    [summary] = by_id(space).values()
    assert (summary.tasks, scores(summary)) == (4, {"base": 0.5, "agent": 0.75})
    space.ok("retract", summary.id, "--task", "*/a0x", "--reason", "its key was wrong")
    assert scores(by_id(space)[summary.id]) == {"base": pytest.approx(2 / 3), "agent": 1.0}
    space.ok("retract", summary.id, "--reason", "it leaked")
    assert by_id(space)[summary.id].scores == []


@pytest.mark.parametrize("has_error", [False, True])
def test_a_run_that_passed_with_warnings_is_marked(space, has_error):
    with space.entered(), evalledger.record("quiz", ["a", "b"]) as run:
        run.result("a", 1)
        if has_error:
            run.error("b")
        else:
            run.result("b", 0)
    report = space.ok("report", run.id)
    assert report["results_verdict"] == "passed"
    assert ("some tries ended in an error" in by_id(space)[run.id].headline) == has_error
    assert ("doubts about these results" in report["summary"]["finding"]) == has_error


def test_work_that_fails_its_audit_has_no_figure(reported, tmp_path):
    forger = Forger(reported)
    forger.drop(forger.find("checkpoint.built"))
    with auditing(str(forger.write(tmp_path / "forged")), reported.home) as audited:
        found = {each.id: each for each in summaries(audited)}
    failed, sound = found[reported.first], found[reported.second]
    assert failed.withheld and not failed.scores and failed.headline.startswith("No figures")
    assert sound.withheld is None and sound.scores
