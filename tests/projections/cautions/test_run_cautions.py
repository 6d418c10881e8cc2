"""A run's cautions are the same in the audit, the report, ``verify`` and the verifier page."""

from collections import Counter
from random import Random

import pytest

from evalledger.domain.run.events import ResultsCarried, RunExtended
from evalledger.domain.run.metrics import means
from evalledger.domain.run.part import Part
from evalledger.domain.run.values import Figure, Formula
from evalledger.ledger.errors import RefusedError
from evalledger.ledger.write.writer import Writer
from evalledger.tools.importers import Options
from evalledger.tools.importers.live.stream import LiveStream, Summary
from evalledger.tools.importers.scores import Draft, batches
from evalledger.tools.operations.anchors.settings import AnchorSettings, save_settings
from support.anchors import Cosigner
from support.browser import drop_on_verifier, offline_page
from support.cautions import cautions, live, lose, receipt_cautions, write_coins
from support.sizes import sized
from support.workspace import Workspace


def table(space, *options, scores=(1, 0, 1, 1), code=0):
    rows = "".join(f"é{n},{score}\n" for n, score in enumerate(scores))
    (space.folder / "s.csv").write_text(f"task_id,score\n{rows}", "utf-8")
    (space.folder / "ids").write_text("é3\né1\né2\né0\n", "utf-8")
    return space.ok("import", "s.csv", *options, code=code)["id"]


def repeated_row(space, first):
    (space.folder / "s.csv").write_text(f"task_id,score\na,{first}\nb,0\na,1\n")
    return space.ok("import", "s.csv", "--tasks", 2, "--repeats", "last")["id"]


def after_a_loss(space):
    lose(space, lambda: live(space, [0, 0]))
    return live(space, [1, 1])


def superseded(space):
    first = table(space, "--tasks", 4)
    table(space, "--tasks", 4, scores=(1, 0, 0, 0))
    return first


def streamed(space, summarise, **plan):
    draft = Draft("python", "quiz", Options())
    draft.part(**plan)
    with space.entered():
        stream = LiveStream(str(space.ledger), "quiz", draft)
    stream.add("a", 0, {"score": 1}, error=False)
    stream.close(summarise)
    return stream.id


def carried_and_grown(space):
    draft, earlier = Draft("python", "quiz", Options()), Part()
    draft.part(ids=["a"])
    earlier.add("b", "0", {"score": 1})
    with space.entered():
        stream = LiveStream(str(space.ledger), "quiz", draft)
    stream.add("a", 0, {"score": 1}, error=False)
    stream.amend(lambda _: [RunExtended(part=0, tasks=["b", "c"])])
    stream.amend(lambda _: batches.results_facts(0, earlier, ResultsCarried))
    stream.close(lambda parts: Summary("finished", means(parts)))
    return stream.id


def sealed_late(space):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "seal_if_possible", lambda _: None)
        run = live(space, [1, 0])
    space.ok("seal")
    return run


def mismatch(space):
    (space.folder / "s.csv").write_text("task_id,score\na,1\nb,0\n")
    space.run("import", "s.csv", "--tasks", 2, "--claim", "mean=0.9")
    return space.ok("list")[0]["id"]


A_SUM = [Figure(name="mean", formula=Formula(score="score", statistic="sum"))]
CASES = {
    "clean": (lambda s: live(s, [1, 0, 0, 0, 0, 0]), {}),
    "4 of 12": (lambda s: live(s, [1] * 4, planned=12), {"run.missing": 8}),
    "errors": (lambda s: live(s, [1, 1, None]), {"run.unscored": 1}),
    "far above": (lambda s: live(s, [0, 1, 0, 1, 0, 50]), {"run.outlier": 1}),
    "far below": (lambda s: live(s, [3, 4, 5, 4, -900]), {"run.outlier": 1}),
    "a long tail": (lambda s: live(s, [3, 4, 9, 20, 70]), {}),
    "counts": (lambda s: live(s, [{"tool_errors": n} for n in (0, 0, 1, 0, 1, 2)]), {}),
    "a cold start": (lambda s: live(s, [{"Latency": n} for n in (0.3, 0.4, 0.9, 0.5, 2.5)]), {}),
    "a stray 2": (lambda s: live(s, [{"sums": n} for n in (0, 0, 1, 0, 1, 2)]), {"run.outlier": 1}),
    "a bonus": (lambda s: live(s, [0, 1, 0, 1, 1.5]), {"run.outlier": 1}),
    "a ratio": (lambda s: live(s, [0.7, 1, 0.9, 1, 1.5]), {}),
    "a wild count": (lambda s: live(s, [{"steps": n} for n in (0, 1, 0, 90)]), {"run.outlier": 1}),
    "redrawn": (lambda s: live(s, [1] * 12, retried=range(6)), {"run.retries": 6}),
    "slow ones redrawn": (
        lambda s: live(s, [2] * 6 + [9] * 6, retried=range(6)),
        {"run.retries": 6},
    ),
    "a rate of harm": (lambda s: live(s, [0] * 12, retried=range(6)), {"run.retries": 6}),
    "past the margin": (lambda s: live(s, [1] * 60, retried=range(4)), {"run.retries": 4}),
    "on the margin": (lambda s: live(s, [1] * 60, retried=range(3)), {}),
    "chosen by score": (
        lambda s: table(s, "--tasks", 3, "--where", "score=1"),
        {"run.remarked": 1},
    ),
    "best of two rows": (lambda s: repeated_row(s, 0), {"run.remarked": 1}),
    "a row twice": (lambda s: repeated_row(s, 1.0), {}),
    "a row after a blank": (lambda s: repeated_row(s, ""), {}),
    "after a loss": (after_a_loss, {"loss.declared": 1}),
    "one retry": (lambda s: live(s, [1] * 12, retried=[0]), {}),
    "no plan": (table, {"run.unplanned": 1}),
    "a stated size": (lambda s: table(s, "--tasks", 4), {}),
    "stated ids": (lambda s: table(s, "--tasks", "ids"), {}),
    "superseded": (superseded, {"run.superseded": 1}),
    "mismatch": (mismatch, {"run.agrees": 1}),
    "sealed late": (sealed_late, {"run.sealed_late": 1}),
    "carried and grown": (carried_and_grown, {"run.carried": 1, "run.grew": 2, "run.missing": 1}),
    "no size": (
        lambda s: streamed(s, lambda p: Summary("finished", means(p))),
        {"run.unplanned": 1},
    ),
    "a subset": (
        lambda s: streamed(s, lambda p: Summary("finished", means(p)), tasks=1, dataset=500),
        {"run.subset": 499},
    ),
    "the whole set": (
        lambda s: streamed(s, lambda p: Summary("finished", means(p)), tasks=1, dataset=1),
        {},
    ),
    "cancelled": (
        lambda s: streamed(s, lambda _: Summary("cancelled", []), tasks=1),
        {"run.stopped": 1},
    ),
    "a sum": (
        lambda s: streamed(s, lambda _: Summary("finished", A_SUM), tasks=1),
        {"run.misnamed": 1},
    ),
    "left out": (lambda s: table(s, "--tasks", "ids", scores=[1] * 5), {"run.remarked": 1}),
}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    owner = Workspace(tmp_path_factory.mktemp("page"))
    owner.ok("verifier")
    with offline_page() as (page, _, complaints):
        page.goto((owner.folder / "verify.html").as_uri())
        yield page
    assert complaints == []


@pytest.mark.parametrize("case", CASES)
def test_every_reader_gives_the_same_cautions(space, page, case):
    make, expected = CASES[case]
    run = make(space)
    for found in (
        cautions(space, "audit"),
        cautions(space, "report", run),
        receipt_cautions(space, run),
    ):
        assert {rule: each["count"] for rule, each in found.items()} == expected

    assert warned_on(page, space) == set(expected)


def warned_on(page, space):
    """Return the rules of which the verifier page warns, given the receipt ``r.json``."""
    receipt = (space.folder / "r.json").read_bytes()
    verdict, lines, text = drop_on_verifier(page, receipt, space.fingerprint)
    assert verdict == "passed", text
    return {rule for rule, line in lines if "warning [" in line}


def test_the_page_and_verify_agree_on_random_runs(space, page):
    draw, outcomes = Random(14), Counter()
    for number in range(sized(6, full=30)):
        pool = draw.choice([[0, 1], [1, 1, 1, 0.9], [2, 3, 5, 8, 8, 8, 8, 900], [-3, 0, 4]])
        scores = draw.choices(pool, k=draw.randint(4, 30))
        run = live(space, scores, retried=range(draw.randint(0, 5)), name=f"r{number}")
        found = receipt_cautions(space, run)
        assert warned_on(page, space) == found.keys(), scores
        outcomes.update(found.keys() or ["none"])
    assert outcomes.keys() == {"run.retries", "run.outlier", "none"}


@pytest.mark.parametrize("during", [True, False])
def test_a_close_that_may_count_a_suspect_runners_cells(space, page, during):
    campaign = write_coins(space).ok("run")["id"]
    start = space.ok("log", "--type", "cell.started")[0]["index"]
    start = start if during else len(space.ok("log")) - 1
    space.ok("key", "rotate", "runner", "--reason", "stolen", "--suspect-from", start)
    expected = {"keys.suspect"} if during else set()
    assert receipt_cautions(space, campaign).keys() == warned_on(page, space) == expected


@pytest.mark.parametrize(("retried", "expected"), [(range(6), {"run.retries"}), ((), set())])
def test_compare_gives_the_cautions_of_both_runs(space, retried, expected):
    old, new = live(space, [0] * 12, name="old"), live(space, [1] * 12, retried=retried)
    compared = space.ok("compare", old, new, "--strict", code=len(expected))
    assert {each["rule"] for each in compared["findings"]} == expected


def test_the_best_of_several_live_runs_is_a_caution_but_another_benchmark_is_not(space):
    first = live(space, [0, 0])
    live(space, [0, 1], name="other")
    assert cautions(space, "audit") == {} and space.ok("report", first)["related"] == []
    assert first in cautions(space, "report", live(space, [1, 1]))["tasks.related"]["message"]


def test_a_live_run_does_not_start_without_a_required_anchor(space):
    # The policy names no address, so nobody is asked and no anchor can be had.
    policy = f"{Cosigner('witness.example').policy_line}\nquorum witness.example\n"
    settings = AnchorSettings(policy=policy, authorities=[], roots=[], required=True)
    save_settings(space.home, space.fingerprint, settings)
    with pytest.raises(RefusedError, match="must be anchored first"):
        live(space, [1])
    assert space.ok("list")[0]["status"] == "failed"


def test_a_live_run_cites_the_anchor_over_its_plan(space, outside):
    live(outside.serve(space), [1])
    [result] = (each for each in space.ok("log") if each["type"] == "results.recorded")
    assert len(result["refs"]["anchor"]) == 1


@pytest.mark.parametrize(("mode", "expected"), [("r", {"files.undeclared"}), ("a", set())])
def test_a_receipt_names_the_files_that_a_plan_left_out(space, page, mode, expected):
    (space.folder / "key.txt").touch()
    campaign = write_coins(space, run=f"open('key.txt', '{mode}').close()\nreturn 1").ok("run")
    assert receipt_cautions(space, campaign["id"]).keys() == warned_on(page, space) == expected


@pytest.mark.parametrize(("fail", "passed"), [(0, 1), (0, 100), (1, 5)])
def test_passes_and_fails_are_compared_alike_in_any_spelling(space, fail, passed):
    rows = "".join(f"t{n},{fail},{passed if n < 5 else fail}\n" for n in range(20))
    (space.folder / "s.csv").write_text(f"task_id,a,b\n{rows}")
    compared = space.ok("compare", "s.csv", "--score-column=a", "--score-column=b")
    assert compared["p"] == 2 / 2**5 and compared["interval"][0] < 0


@pytest.mark.parametrize(("contents", "noted"), [("aab", {"run.copies"}), ("abc", set())])
def test_tasks_of_a_run_that_ask_the_same_are_noted(space, contents, noted):
    draft = Draft("python", "quiz", Options())
    draft.part(tasks=3)
    with space.entered():
        stream = LiveStream(str(space.ledger), "quiz", draft)
    for task, content in enumerate(contents):
        stream.add(task, 0, {"score": 1}, error=False, content=content * 64)
    stream.close(lambda parts: Summary("finished", means(parts)))
    assert space.run("audit", "--json").rules == noted


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--where", "ok=y"], ["Its importer kept only the rows where ok=y."]),
        (["--pass-mark", "0"], ["Its importer counted each score of 0 or more as a pass."]),
        (["--group-column=ok"], ["Its importer gave each group in the column ok the same weight."]),
        ([], []),
    ],
)
def test_a_report_opens_with_its_importers_choices(space, options, said):
    (space.folder / "s.csv").write_text("task_id,score,ok\na,1,y\nb,0,n\n")
    run = space.ok("import", "s.csv", "--score-column=score", *options)["id"]
    context = space.ok("report", run)["summary"]["context"]
    assert [each for each in context if "importer" in each] == said


@pytest.mark.parametrize("chooses", [True, False])
def test_a_reviewer_is_told_of_an_importers_choices(space, page, chooses):
    (space.folder / "s.csv").write_text("task_id,score,ok\na,0.2,y\nb,0.3,y\n")
    options = ("--pass-mark", 0.1, "--where", "ok=y") * chooses
    run = space.ok("import", "s.csv", "--score-column=score", "--tasks", 2, *options)["id"]
    figure = '[[figures]]\nmetric = "score"\nsystem = "s"\nat_least = 0.1\non = "estimate"'
    (space.folder / "need.toml").write_text(figure)
    space.ok("receipt", run, "-o", "r.json")
    verified = space.ok("verify", "r.json", "--require", "need.toml")
    warned_on(page, space)
    said = (verified["summary"], verified["requirements"][0]["reason"], page.inner_text("body"))
    choices = "only the rows where ok=y, counting each score of 0.1 or more as a pass"
    assert [choices in each for each in said] == [chooses] * 3


@pytest.mark.parametrize(("theirs", "is_same"), [("0.9", False), (None, False), ("0.1", True)])
def test_a_lower_pass_mark_for_one_side_makes_another_test(space, theirs, is_same):
    runs = []
    for name, mark in (("theirs", theirs), ("ours", "0.1")):
        (space.folder / f"{name}.csv").write_text(
            f"task_id,model,score\na,{name},0.5\nb,{name},0\n"
        )
        options = ("--pass-mark", mark) if mark else ()
        runs.append(space.ok("import", f"{name}.csv", "--tasks", 2, *options)["id"])
    for options in ((), ("--rank",)):
        compared = space.run("compare", *runs, *options, "--json")
        assert (compared.code, compared.rules - {"results.note"}) == (
            (0, set()) if is_same else (1, {"compare.setting"})
        )


@pytest.mark.parametrize("options", [(), ("--rank",)])
def test_compare_says_with_which_filter_its_scores_were_read(space, options):
    for name in "ab":
        (space.folder / f"{name}.csv").write_text(f"task_id,score,ok\nx,1,y\ny,0,y\nz,0,{name}\n")
    chosen = ("--score-column=score", "--where", "ok=y")
    runs = [space.ok("import", f"{name}.csv", *chosen)["id"] for name in "ab"]
    said = "was read, keeping only the rows where ok=y"
    assert said not in space.run("compare", "a.csv", "b.csv", *options, chosen[0]).out
    for sources in (("a.csv", "b.csv", *chosen), runs):
        assert space.run("compare", *sources, *options).out.count(said) == 2


def test_a_receipt_names_the_version_that_a_run_replaces(space, page):
    first = table(space, "--tasks", 4, scores=(1, 0, 0, 0))
    assert receipt_cautions(space, table(space, "--tasks", 4)) == {}
    assert warned_on(page, space) == set()
    for said in (space.ok("verify", "r.json")["summary"], page.inner_text("strong")):
        assert f", which replaces {first}, " in said


def test_the_tally_of_several_files_counts_those_with_warnings(space):
    for name, planned in (("a", 1), ("b", 1), ("c", 2)):
        space.ok("receipt", live(space, [1], planned, name=name), "-o", f"{name}.json")
    assert "Read the warnings" not in space.run("verify", "a.json", "b.json").out
    assert "Read the warnings on 1 of them" in space.run("verify", "a.json", "c.json").out
