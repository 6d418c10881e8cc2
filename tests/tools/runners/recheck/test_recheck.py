import random
from dataclasses import replace

import pytest

from evalledger.projections.recheck.cells import read_cells
from evalledger.projections.recheck.conclusion import conclude
from evalledger.projections.recheck.pairs import ScorePair, rerun_differences
from evalledger.projections.recheck.sample import draw_sample, lowest_ranked
from evalledger.tools.runners.recheck.own_copy import own_copy
from evalledger.tools.runners.recheck.second_run import run_again
from support.builders import MANIFEST, lay_out
from support.campaigns import small_campaign
from support.excerpts import restored
from support.forger import Forger
from support.harnesses import launched, small_harness
from support.rechecks import recheck, recorded, reviewer_of
from support.systems import NEW, small_comparison, solved

NOISY = "import random\nreturn Answer(n + (random.random() < 0.7), metrics={'latency': n})"


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("honest"), tasks=40)


@pytest.fixture(scope="module")
def inflated(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("inflated"), inflate=True, tasks=250, criteria="")


def rechecks(space, seeds, **options):
    """Recheck one campaign under many seeds, with one audit and one loading of the code."""
    with space.auditing() as audited:
        assert audited.verdict() == "passed"
        everything = draw_sample(audited, "quiz", "any", 10**6)
        cells = {each.stream: each for each in read_cells(everything, audited)}
        without_criteria = everything.plan.model_copy(update={"criteria": []})
        with own_copy(space.folder / "campaign.toml", everything.plan, audited.context) as study:
            for seed in range(seeds):
                streams = lowest_ranked(cells, f"seed {seed}", everything.close.id, 59)
                sample = replace(everything, streams=streams)
                drawn = [cells[each] for each in sample.streams]
                second = run_again(sample.plan, study.runtime, drawn, **options)
                sample = replace(sample, plan=without_criteria)
                yield conclude(sample, drawn, second, audited)


def test_inflating_a_tenth_of_500_scores_passes_the_audit_and_is_caught(inflated):
    whole = recheck(inflated, "--sample", 500, code=1)
    assert (whole["sampled"], len(whole["disagreed"]), whole["bound"]) == (500, 50, 0.1)
    first = whole["disagreed"][0]
    assert (first["recorded"], first["rechecked"]) == ({"accuracy": 1}, {"accuracy": 0})
    # A draw misses with a chance of 0.13%, so 11 misses in 1,000 are all but impossible.
    with inflated.auditing() as audited:
        false = {each["cell"] for each in whole["disagreed"]}
        sample = draw_sample(audited, "quiz", "any")
        draws = (lowest_ranked(sample.completed, str(n), sample.close.id, 59) for n in range(1000))
        assert sum(not false.isdisjoint(each) for each in draws) >= 990
    for result in rechecks(inflated, 20):
        assert {each.cell for each in result.disagreed} == false & {e.cell for e in result.cells}


def test_an_honest_runner_is_never_accused(honest):
    assert {each.verdict for each in rechecks(honest, 100)} == {"passed"}


def test_a_recheck_says_what_follows_and_changes_nothing(honest):
    before = honest.ledger.read_bytes(), solved(honest)
    result = recheck(honest)
    assert (result["sampled"], result["disagreed"], result["bound"]) == (59, [], 2 / 80)
    assert result["left_out"] == ["latency"]
    [margin] = result["criteria"]
    assert (margin["could_overturn"], margin["sample_to_settle"]) == (True, 76)
    [settled] = recheck(honest, "--sample", 76)["criteria"]
    assert settled["could_overturn"] is False
    text = honest.run("recheck", "quiz", "campaign.toml", "--seed", "mine").out
    for words in ("code that campaign.toml names", "at most 2 of the 80", "--sample 76", "latency"):
        assert words in text
    assert text.endswith("could still overturn a criterion.\n")
    assert (honest.ledger.read_bytes(), solved(honest)) == before


def test_rerunning_an_honest_noisy_system_rarely_raises_an_alarm(tmp_path):
    space = recorded(tmp_path, tasks=40, solve=NOISY)
    result = space.run("recheck", "quiz", "campaign.toml", "--seed", "a", "--rerun", "--json").json
    assert result["bound"] is None
    assert [each["system"] for each in result["systems"]] == ["old", NEW]
    assert sum(each["n"] for each in result["systems"]) == 59
    with space.auditing() as audited:
        plan = draw_sample(audited, "quiz", "a").plan

    # Both runs are drawn afresh each time, since one recorded campaign is one draw of its noise.
    def alarms(recorded_mean, draws):
        noise = random.Random(1)
        for _ in range(draws):
            pairs = [
                ScorePair(
                    noise.choice(["old", NEW]),
                    "accuracy",
                    f"t{n}",
                    float(noise.random() < recorded_mean),
                    float(noise.random() < 0.4),
                )
                for n in range(59)
            ]
            yield any(each.leaves_out_zero for each in rerun_differences(plan, pairs))

    assert sum(alarms(0.4, 60)) <= 3
    assert sum(alarms(0.95, 5)) >= 4


def test_invented_outputs_pass_a_regrading_and_fail_a_rerun(tmp_path):
    invent = "if os.environ.get('INFLATE') or n > 99: return Answer(n + 1, metrics={'latency': 1})"
    solve = f"{invent}\nif system.name != 'old': return Answer(-1, metrics={{'latency': 1}})"
    space = recorded(tmp_path, inflate=True, tasks=12, solve=solve, grade="pass")
    assert recheck(space)["bound"] == 0
    result = recheck(space, "--rerun", code=1)
    assert NEW in [each["system"] for each in result["disagreed"]]
    text = space.run("recheck", "quiz", "campaign.toml", "--seed", "a", "--rerun").out
    assert "leaves out zero" in text


def test_only_the_plans_tolerance_excuses_a_grade(tmp_path):
    judge = "return 0.8 if os.environ.get('INFLATE') else float(os.environ.get('SECOND', 0.8))"
    space = recorded(tmp_path, inflate=True, grade=judge)
    toml = space.folder / "campaign.toml"
    space.env["SECOND"] = "0.7"
    assert len(recheck(space, code=1)["disagreed"]) == 8
    toml.write_text(toml.read_text().replace("[0, 1] }", "[0, 1], tolerance = 0.1 }"))
    assert "metrics[0].tolerance" in recheck(space, code=2)["error"]
    space.env["INFLATE"] = "1"
    tolerant = space.run("run", "--json").json["id"]
    del space.env["INFLATE"]
    assert recheck(space, subject=tolerant)["tolerances"] == {"accuracy": 0.1}
    space.env["SECOND"] = "0.69"
    recheck(space, subject=tolerant, code=1)


def test_a_score_that_poses_as_a_measured_value_is_compared_all_the_same(tmp_path):
    space = recorded(tmp_path / "owner", inflate=True, criteria="")
    forger = Forger(space)
    for graded in forger.all("output.graded"):
        forger.find("output.recorded", graded.stream).data["metrics"] |= graded.data["scores"]
        graded.data["scores"] = {}
    assert not forger.errors()
    forger.write(space.folder / "forged")
    assert len(recheck(space, "--ledger", "forged", code=1)["disagreed"]) == 1


def test_other_code_is_refused_before_it_runs(honest, tmp_path):
    reviewer = reviewer_of(honest, tmp_path)
    evidence = ("--ledger", honest.ledger)
    unnamed = reviewer.ok("recheck", "quiz", "--seed", "a", *evidence, code=2)
    assert "campaign file that you name" in unnamed["error"]
    recheck(reviewer, *evidence)
    with (reviewer.folder / "quiz.py").open("a") as code:
        code.write("Path('ran').touch()\n")
    assert "quiz.py has the digest" in recheck(reviewer, *evidence, code=2)["error"]
    assert not (reviewer.folder / "ran").exists()


def test_no_code_runs_on_evidence_that_fails_its_audit(honest, tmp_path):
    forger = Forger(honest)
    forger.drop(forger.find("output.graded"))
    forger.write(tmp_path / "forged")
    assert "audit failed" in recheck(honest, "--ledger", tmp_path / "forged", code=1)["error"]


def test_erased_text_and_a_failing_grader_leave_it_inconclusive(tmp_path):
    space = recorded(tmp_path, grade="assert not os.environ.get('DOWN') or task.id != 't01'")
    drawn = recheck(space)["cells"]
    gone = drawn[0]["cell"]
    space.env["DOWN"] = "1"
    assert "AssertionError" in recheck(space, code=3)["unchecked"][0]["reason"]
    del space.env["DOWN"]
    space.ok("erase", gone, "--reason", "asked to")
    result = recheck(space, code=3)
    assert result["cells"] == drawn
    [unchecked] = result["unchecked"]
    assert (unchecked["cell"], unchecked["reason"]) == (gone, "its text was erased")
    assert result["bound"] == 1 / 8


def test_a_campaign_that_a_command_ran_is_only_listed(tmp_path):
    space = small_harness(tmp_path)
    space.run("run")
    before = launched(space)
    result = recheck(space, code=3)
    assert (result["sampled"], len(result["cells"]), result["bound"]) == (8, 8, None)
    text = space.run("recheck", "quiz", "--seed", "mine").out
    assert "cannot grade it again" in text
    assert "t3" in text
    assert launched(space) == before


LUCKY = "import os\nif step == 'run' and arm == 'curate' and os.environ.get('LIE'): return 1"


@pytest.mark.parametrize("parity", ["exact", "measured"])
@pytest.mark.parametrize("lies", [False, True])
def test_a_paired_arena_is_run_again(tmp_path, parity, lies):
    space = small_campaign(tmp_path, tasks=16, hook=LUCKY, keys=f'parity = "{parity}"')
    space.env["LIE"] = "1" * lies
    space.ok("run")
    space.env["LIE"] = ""
    result = recheck(space, subject="sums", code=int(lies))
    assert (result["bound"] is None) == (parity == "measured")
    if lies and parity == "exact":
        assert any(each["recorded"].get("curate: success") == 1 for each in result["disagreed"])
    elif lies:
        assert [each["system"] for each in result["disagreed"]] == ["curate"]
    listed = space.ok("sample", "sums", "--seed", "mine")["cells"][0]
    assert {"state", "payloads", "scores", "traces beside clarify"} <= listed.keys()


def test_a_manifests_builders_are_run_again(space):
    lay_out(space, "smoke")
    ran = space.ok("run", *MANIFEST)
    result = space.ok("recheck", ran["id"], "manifest.json", "--seed", "mine", "--sample", 2)
    assert (result["method"], result["disagreed"]) == ("repeat", [])
    with (space.folder / "demo_arena.py").open("a") as builders:
        builders.write("# changed\n")
    refused = space.ok("recheck", ran["id"], "manifest.json", "--seed", "mine", code=2)
    assert "demo_arena.py has the digest" in refused["error"]


def sampled_excerpt(owner, reviewer, name, *options):
    path = reviewer.folder / name
    owner.ok("export", path, "--only", "quiz", "--withhold-erasable", *options)
    return ("--ledger", path, "--sample", 5)


def test_two_homes_share_a_seal_a_seed_and_the_text_of_one_sample(tmp_path):
    owner = recorded(tmp_path / "owner", tasks=10)
    reviewer = reviewer_of(owner, tmp_path / "reviewer")
    owner.ok("seal", "-o", reviewer.folder / "kept.seal")
    evidence = sampled_excerpt(owner, reviewer, "sample.zip", "--seed", "mine", "--sample", 5)
    held = ("--since", "kept.seal")

    result = recheck(reviewer, *evidence, *held)
    assert result["cells"] == recheck(owner, "--sample", 5)["cells"]
    unheld = recheck(reviewer, *evidence, code=3)
    assert unheld["bound"] is None
    assert "--since" in unheld["inconclusive_because"][0]
    everything = recheck(reviewer, *evidence, *held, "--sample", 20, code=3)
    assert [each["reason"] for each in everything["unchecked"]] == ["its text was withheld"] * 15
    reviewer.ok("sample", "quiz", "--seed", "mine", *evidence, *held)
    reviewer.ok("sample", "quiz", "--seed", "mine", *evidence, code=3)


def test_an_owner_who_signs_another_close_after_learning_the_seed_is_caught(tmp_path):
    owner = recorded(tmp_path / "owner", inflate=True, tasks=10)
    reviewer = reviewer_of(owner, tmp_path / "reviewer")
    owner.ok("seal", "-o", reviewer.folder / "kept.seal")
    false = {each["cell"] for each in recheck(owner, code=1)["disagreed"]}
    forger = Forger(owner)
    for microsecond in range(1000):
        forger.find("campaign.closed").time = f"2027-01-05T09:30:00.{microsecond:06}Z"
        if false.isdisjoint(draw_sample(forger.audit(), "quiz", "mine", 5).streams):
            break
    owner.public = owner.secret = None
    cheat = restored(owner, forger, tmp_path / "cheat")
    evidence = sampled_excerpt(cheat, reviewer, "sample.zip", "--seed", "mine", "--sample", 5)

    assert recheck(reviewer, *evidence, code=3)["disagreed"] == []
    assert "audit failed" in recheck(reviewer, *evidence, "--since", "kept.seal", code=1)["error"]


def test_a_seal_from_before_the_close_does_not_fix_the_sample(tmp_path):
    owner = small_comparison(tmp_path)
    owner.ok("seal", "-o", "early.seal")
    owner.ok("run")
    evidence = sampled_excerpt(owner, owner, "s.zip", "--seed", "mine", "--since", "early.seal")
    assert (
        "covers the close"
        in recheck(owner, *evidence, "--since", "early.seal", code=3)["inconclusive_because"][0]
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("export", "x.zip", "--seed", "a"), "--only"),
        (("export", "x.zip", "--only", "quiz", "--seed", "a"), "--withhold-erasable"),
        (("export", "x.zip", "--sample", 3), "--seed"),
        (("sample", "quiz", "--seed", " "), "seed must be"),
        (("sample", "quiz", "--seed", "a", "-o", "x.pdf"), ".html"),
        (("recheck", "quiz", "gone.toml", "--seed", "a"), "no file gone.toml"),
        (("recheck", "quiz", "campaign.toml", "--seed", "a", "-o", "evalledger.db"), "evidence"),
        (("recheck", "quiz", "campaign.toml", "--seed", "a", "-o", "quiz.py"), "an input"),
    ],
)
def test_wrong_usage_is_explained(honest, arguments, words):
    assert words in honest.ok(*arguments, code=2)["error"]


def test_a_sample_lists_the_same_cells_and_keeps_their_text_as_text(tmp_path):
    output = "'<script>x</script>\\x1b[2J\\nPassed'"
    space = recorded(tmp_path, solve=f"return Answer({output}, metrics={{'latency': 1}})")
    listed = space.ok("sample", "quiz", "--seed", "mine", "--sample", 3, "-o", "page.html")["cells"]
    assert [e["cell"] for e in listed] == [e["cell"] for e in recheck(space)["cells"][:3]]
    assert listed[0]["scores"] == {"accuracy": 0, "latency": 1}
    page = (space.folder / "page.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;x" in page
    text = space.run("sample", "quiz", "--seed", "mine").out
    assert "\x1b" not in text
    assert f"    | {listed[0]['input']['query']}\n" in text
    assert "    | Passed\n" in text
