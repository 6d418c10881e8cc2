import gzip
import json

import pytest

from support.forger import Forger
from support.shared import data
from support.workspace import Workspace

EVALS = data("evals")
PAIRS = json.loads((EVALS / "expected.json").read_text("utf-8"))["pairs"]
COUNTS = ("n", "both", "only_a", "only_b", "neither", "missing_in_a", "missing_in_b")
BASELINE = EVALS / "tau2-bench/gpt-4.1-airline-baseline.json.gz"
SEEDS = EVALS / "tables/swe-gated-agent-seeds.csv"


@pytest.fixture
def user(tmp_path):
    return Workspace(tmp_path)


@pytest.mark.parametrize("pair", [p for p in PAIRS if "a_where" not in p], ids=lambda p: p["b"])
def test_a_published_pair_gives_its_counts_and_p(user, pair):
    files, note = (EVALS / pair["a"], EVALS / pair["b"]), pair.get("note", "")
    if note:
        assert "compare.tasks" in user.run("compare", *files, "--json").rules
    policy = ["--missing-as-zero", "--tasks", 300] if "300" in note else ["--common"] * bool(note)
    found = user.ok("compare", *files, *policy)
    assert [found[key] for key in COUNTS] == [pair[key] for key in COUNTS]
    assert found["p"] == pytest.approx(pair["mcnemar_exact_p"], rel=1e-9)
    assert found["difference"] == pytest.approx(pair["diff_b_minus_a"])
    assert found["interval"][0] < found["difference"] < found["interval"][1]


def test_the_policy_for_absent_tasks_can_reverse_the_order(user):
    files = [EVALS / f"swe-bench/pro-{name}.json" for name in ("gpt-5", "claude-4-sonnet")]
    found = user.ok("compare", *files, "--missing-as-zero", "--tasks", 730)
    assert (found["n"], found["difference"]) == (730, pytest.approx(-25 / 730))


@pytest.mark.parametrize("labels", [[], ["--b", "agent"], ["--a", "baseline", "--b", "agent"]])
def test_seeds_are_reduced_before_two_systems_in_a_table_are_paired(user, labels):
    found = user.ok("compare", SEEDS, "--where", "split=eval", *labels)
    assert (found["n"], found["only_a"]) == (8, None)
    assert found["interval"][0] < -0.125 < 0 < found["interval"][1]
    assert found["difference"] == pytest.approx(-0.125)


def test_more_trials_of_the_same_outcomes_do_not_narrow_the_interval(user):
    def interval(trials):
        rows = [
            f"t{task},{trial},{task % 2},{int(task % 3 > 0)}"
            for task in range(30)
            for trial in range(trials)
        ]
        (user.folder / "t.csv").write_text("\n".join(["task,trial,old,new", *rows]))
        return user.ok("compare", "t.csv")["interval"]

    assert interval(8) == interval(1)


@pytest.mark.parametrize(
    ("edit", "rule", "words", "n"),
    [
        (
            lambda r: r["info"]["user_info"].update(llm="o3"),
            "compare.setting",
            "user simulator",
            20,
        ),
        (lambda r: r["tasks"][0].update(ticket="easier"), "compare.content", "in 1 task", 19),
        (
            lambda r: r["simulations"][0]["reward_info"].update(reward_basis=["DB"]),
            "compare.setting",
            "COMMUNICATE+DB in A, and DB in B",
            20,
        ),
    ],
)
def test_a_different_test_is_refused_and_the_difference_named(user, edit, rule, words, n):
    results = json.loads(gzip.decompress(BASELINE.read_bytes()))
    edit(results)
    (user.folder / "other.json").write_text(json.dumps(results))
    [finding] = user.ok("compare", BASELINE, "other.json", code=1)["findings"]
    assert finding["rule"] == rule and words in finding["message"]
    allowed = user.ok("compare", BASELINE, "other.json", "--common")
    assert (allowed["n"], allowed["findings"][0]["rule"]) == (n, "compare.allowed")


def test_the_same_file_under_two_names_is_pointed_out(user):
    (user.folder / "copy.json").write_bytes(gzip.decompress(BASELINE.read_bytes()))
    assert user.run("compare", BASELINE, "copy.json", "--json").rules == {"results.same_file"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([BASELINE], "name a second"),
        ([BASELINE, "absent.json"], "no such file"),
        ([EVALS / "tables/webarena-human-ratings.csv"], "'mean,Bob'"),
        ([SEEDS, "--a", "nobody"], "'pass@1,baseline'"),
        ([SEEDS, "--common", "--missing-as-zero"], "choose one"),
        ([EVALS / "lm-eval/polymer-infinity"] * 2, "no finite score"),
    ],
)
def test_what_cannot_be_paired_says_why(user, arguments, words):
    assert words in user.ok("compare", *arguments, code=2)["error"]


def test_runs_on_the_ledger_compare_as_their_files_do_unless_they_are_forged(space):
    files = [BASELINE, EVALS / "tau2-bench/gpt-4.1-airline-finetuned.json.gz"]
    ids = [space.ok("import", file)["id"] for file in files]
    by_id, by_file = space.ok("compare", *ids), space.ok("compare", *files)
    assert by_id | {"a": "", "b": ""} == by_file | {"a": "", "b": ""}
    forger = Forger(space)
    forger.find("results.recorded").data["scores"]["reward"] = [1.0] * 20
    forged = forger.write(space.folder / "forged")
    assert "n" not in space.ok("compare", *ids, "--ledger", forged, code=1)
