"""Every report opens with its finding in plain words, and explains its terms."""

import csv
import html
import json
from xml.etree import ElementTree

import pytest

import evalledger
from evalledger.projections.common.document import Heading, Note, Table, Text
from evalledger.projections.common.plain_words import Scale, uncertainty
from evalledger.projections.common.synthetic import described_as_synthetic
from evalledger.projections.render.markdown import escaped
from evalledger.projections.report.terms import Glossary
from evalledger.tools.example.demo.exploration import tune_memory
from evalledger.tools.example.demo.stage import Stage
from evalledger.tools.example.search import PLAN, SettingsSearch, optimise
from support.campaigns import small_campaign
from support.forger import Forger
from support.reports import written
from support.systems import NEW, small_comparison, write_comparison


def opening(space, *arguments, code=0):
    summary = space.ok("report", *arguments, code=code)["summary"]
    return summary["finding"], " ".join(summary["context"])


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    space = small_comparison(tmp_path_factory.mktemp("compared"))
    space.id = space.ok("run", "campaign.toml")["id"]
    return space


def test_every_form_opens_with_the_finding(compared):
    forms = written(compared, compared.id)
    finding = json.loads(forms["json"])["summary"]["finding"]
    assert finding.startswith(
        f"{NEW} was compared with old on 4 tasks: its accuracy was 100 points out of 100, "
        "against 50 for old, which is 50 points better."
    )
    assert finding.endswith("could be chance. The pass mark that was sealed with the plan is met.")
    assert forms["terminal"].splitlines()[1] == finding
    assert forms["md"].split("\n\n")[1] == f"**{escaped(finding)}**"
    assert ElementTree.fromstring(forms["xml"])[0][0][0].get("value").startswith(finding)
    page = html.unescape(forms["html"])
    assert page.index("was compared with old") < page.index("no rule is broken")


def test_a_paired_finding_has_the_figures_that_are_left_after_a_retraction(reported):
    report = reported.ok("report", reported.first)
    treated = [arm for arm in report["without_retracted"]["arms"] if not arm["baseline"]]
    best = max(treated, key=lambda arm: arm["effect"])
    finding, context = opening(reported, reported.first)
    assert "10 of 12 planned" in finding and f"the best was {best['arm']}" in finding
    assert f"scored {best['mean'] * 100:g} points out of 100" in finding
    assert "no result for 1 of the 12 planned tries" in finding
    assert "Some results were retracted" in context and "Nothing" not in context
    assert "Nothing was retracted" in opening(reported, reported.second)[1]


def test_a_pass_mark_that_a_retraction_undoes_is_not_simply_met(compared, tmp_path):
    space = compared.copy(tmp_path / "space")
    space.ok("retract", compared.id, "--reason", "it leaked")
    finding, context = opening(space, compared.id)
    assert "no result stands" in finding and "without retracted results: not met" in finding
    assert "All of it was retracted" in context


def test_an_excerpt_has_only_its_owners_word_that_nothing_was_retracted(compared, tmp_path):
    space = compared.copy(tmp_path / "space")
    space.ok("export", "excerpt.zip", "--only", compared.id)
    assert "owner's signed word" in opening(space, compared.id, "--ledger", "excerpt.zip")[1]


def test_work_that_fails_its_audit_opens_with_no_figure_and_no_assurance(reported, tmp_path):
    forger = Forger(reported)
    forger.drop(forger.find("checkpoint.built"))
    forged = forger.write(tmp_path / "forged")
    finding, context = opening(reported, reported.first, "--ledger", forged, code=1)
    assert finding.startswith("No figures are given") and not context


@pytest.mark.parametrize(("holder", "also"), [("ann", False), (None, True)])
def test_it_says_who_approved_or_that_nobody_did(tmp_path, reported, holder, also):
    assert "Nobody signed an approval" in opening(reported, reported.second)[1]
    space = small_campaign(tmp_path, tasks=1, arena_keys="gated = true")
    space.ok("key", "grant", "approver", *(["--holder", holder] if holder else []))
    space.ok("gate", "request")
    space.ok("gate", "approve")
    campaign = space.ok("run")["id"]
    context = opening(space, campaign)[1]
    assert f"It was approved by {holder or ''}" in context
    assert ("who also signed its plan or results" in context) == also
    space.ok("gate", "revoke", "--reason", "a mistake")
    context = opening(space, campaign)[1]
    assert "taken back by" in context and "approved by" not in context


@pytest.mark.parametrize(
    ("scores", "settings", "said"),
    [
        ([1, 0, 1, 1], {}, "on 4 tasks, and scored 75 points out of 100"),
        ([1, 0, 1, 1], {"synthetic": True}, "on 4 synthetic (made-up) tasks"),
        ([0.2, 0.4, 0.2, 0.4], {"synthetic": False}, "on 4 tasks, and scored 0.3 in"),
        ([1, 0, 1], {}, "There is no score for 1 planned answer"),
    ],
)
def test_a_run_is_in_points_only_if_each_record_passed_or_failed(space, scores, settings, said):
    tasks = ["a", "b", "c", "d"]
    with space.entered(), evalledger.record("quiz", tasks, system="m", settings=settings) as run:
        for task, score in zip(tasks, scores, strict=False):
            run.result(task, score)
    finding, _ = opening(space, run.id)
    assert finding.startswith("m was run on") and said in finding


def test_the_bundled_search_and_exploration_say_that_their_tasks_are_synthetic(space, tmp_path):
    with space.entered():
        with evalledger.open_workload(SettingsSearch(3), "search") as ports:
            ranked = optimise(ports, PLAN)
        with space.writing() as writer:
            tune_memory(Stage(str(space.ledger), space.home, writer, tmp_path, 1))
    search, exploration = space.ok("list")
    assert search["synthetic"] and exploration["synthetic"]
    finding, _ = opening(space, "search")
    assert f"{len(ranked)} combinations of a system's settings on 3 synthetic" in finding
    assert f"the best success was {ranked[0].scores['success']:.4g}" in finding
    finding, _ = opening(space, exploration["id"])
    points = Scale().score(exploration["scores"][0]["value"])
    assert "6 rounds on 6 synthetic" in finding and points in finding
    assert "The tasks of all of these are synthetic" in opening(space)[1]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("A toy: synthetic tasks and a keyword-matching agent. It is no real model.", True),
        ("The tasks and the prices are synthetic.", True),
        ("Customers' tickets, not synthetic tasks.", False),
        ("Non-synthetic data.", False),
        ("Exams in synthetic biology.", False),
        ("Only the prices are synthetic.", False),
        (None, False),
    ],
)
def test_tasks_are_synthetic_only_if_a_description_plainly_says_so(description, expected):
    assert described_as_synthetic(description) == expected


@pytest.mark.parametrize(
    ("scale", "effect", "words"),
    [
        (Scale(), 0.01, "1 point better"),
        (Scale(), -0.0002, "0.02 points worse"),
        (Scale(), 0.9996, "99.96 points better"),
        (Scale(), 0.1 + 0.2 - 0.3, "no difference"),
        (Scale(in_points=False, unit="s", higher_is_better=False), -0.25, "0.25 s better"),
    ],
)
def test_rounding_hides_no_difference(scale, effect, words):
    assert scale.difference(effect) == words


@pytest.mark.parametrize(
    ("interval", "p", "ending"),
    [
        ([0.1, 0.3], 0.01, "unlikely to be chance."),
        ([0.01, 0.3], 0.2, "as several were tried, this could still be chance."),
        ([-0.1, 0.3], 0.4, "so this could be chance."),
        (None, None, "whether that is chance."),
    ],
)
def test_only_a_corrected_p_rules_out_chance(interval, p, ending):
    assert uncertainty(Scale(), interval, p).endswith(ending)


def test_a_term_is_explained_once_in_the_passage_where_it_first_appears():
    glossary = Glossary("campaign", "")
    first, table = Text("The best arm did no harm."), Table(["Arm", "p"], [])
    blocks = glossary.explained([first, Heading("Figures"), table])
    assert [type(each) for each in blocks] == [Text, Note, Heading, Table, Note]
    assert blocks[1].text.startswith("An arm is") and blocks[4].text.startswith("p says")
    assert glossary.explained([first, table]) == [first, table]
    assert Glossary("run", "").explained([first]) == [first]


@pytest.mark.parametrize(("clever", "named"), [("true", " (tied with twin):"), ("false", ":")])
def test_a_tie_for_the_best_is_said(space, clever, named):
    twin = f'[[systems]]\nname = "twin"\nparameters = {{ clever = {clever} }}'
    write_comparison(space, criteria=twin).ok("run")
    assert f"the best was {NEW}{named}" in opening(space, "quiz")[0]


def test_a_mark_in_points_has_its_value_in_points(compared):
    printed = compared.run("report", compared.id).out
    assert "The estimate is 0.5 (50 points better), against a mark of 0.5." in printed


def test_a_tables_rows_say_that_results_were_retracted(space):
    write_comparison(space, criteria="").ok("run")

    def marks():
        space.ok("report", "quiz", "-o", "table.csv")
        rows = csv.DictReader((space.folder / "table.csv").read_text().splitlines())
        return {row.get("retractions") for row in rows}

    assert marks() == {None}
    space.ok("retract", "quiz", "--task", "t01", "--reason", "leaked")
    assert marks() == {"some"}
    space.ok("retract", "quiz", "--reason", "wrong model")
    assert marks() == {"all"}


def test_a_name_that_fits_nothing_gets_a_next_step(compared):
    assert "Add --rank" in compared.ok("compare", "quiz", code=2)["error"]
    assert "no file or run" in compared.ok("compare", "other", code=2)["error"]
    assert "statuses in this ledger are: closed." in compared.run("list", "--status", "shut").out
    assert "statuses" not in compared.run("list", "--status", "closed", "--kind", "run").out


def test_an_approver_is_told_a_metrics_unit(space):
    write_comparison(space, evaluation_keys="gated = true")
    assert "latency, lower is better, in s" in space.run("gate", "request", "campaign.toml").out
